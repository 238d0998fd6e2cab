"""From a table to the matrix that the model takes.

scikit-learn's transformers do the work. They cannot be saved without pickle, so what is saved is
a summary of the training rows, from which they are fitted again to the same state.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from keras_sae._arguments import one_of
from keras_sae.estimators import _columns
from keras_sae.estimators._notation import Notation

MOST_COLUMNS = 10_000
_MOST_CATEGORIES = 50  # of one column; rarer ones count as unseen
_PERIODS_IN_DAYS = (365.2425, 7, 1)
_NO_CATEGORY = ""


class Preparation:
    """`columns` has an entry for each column of the training table, in its order.

    `writing` has that table's own marks for "missing", and its "notation".
    """

    def __init__(self, columns: list[dict[str, Any]], writing: dict[str, Any]) -> None:
        self.columns, self.writing = columns, writing
        self.used = [column for column in columns if column["kind"] != "ignore"]
        self.positions = [i for i, column in enumerate(columns) if column["kind"] != "ignore"]
        if not self.used:
            reasons = ", ".join(f"{c['name']!r} ({c['reason']})" for c in columns[:10])
            raise ValueError(f"No column is left to learn from. Left out: {reasons}")
        numbers = [part for column in self.used for part in column.get("parts", [])]
        categories = [column["categories"] for column in self.used if "categories" in column]
        self._transformer = _refitted(numbers, categories)

    @classmethod
    def learn(cls, table: pd.DataFrame, kinds: Mapping[Any, str], named: bool) -> "Preparation":
        check_width(table.shape[1])
        for name, kind in kinds.items():
            one_of(f"column_types[{name!r}]", kind, _columns.KINDS)
            if name not in table:
                raise ValueError(f"`column_types` names {name!r}, which is not a column.")
        read_as = {
            name: (kinds[name], "as asked") if name in kinds else _columns.infer(v, may_be_id=named)
            for name, v in table.items()
        }
        notation, columns = Notation(), []
        numbers = (table[name] for name, (kind, _) in read_as.items() if kind == "number")
        _columns.observe(notation, numbers, _columns.MISSING)
        for name, values in table.items():
            kind, reason = read_as[name]
            summary = {"kind": kind, "reason": reason}
            if kind != "ignore":
                summary = _summary(_columns.convert(values, kind, notation), kind)
            columns.append({"name": str(name), **summary})
        return cls(columns, {"missing": [], "notation": vars(notation)})

    def transform(self, table: pd.DataFrame) -> np.ndarray:
        """`table` has the used columns, in their order."""
        notation, numbers, categories = Notation(), [], []
        missing = (*_columns.MISSING, *self.writing["missing"])
        pairs = [(column, v) for column, (_, v) in zip(self.used, table.items(), strict=True)]
        written = (values for column, values in pairs if column["kind"] == "number")
        _columns.observe(notation, written, missing, Notation(**self.writing["notation"]))
        for column, values in pairs:
            converted = _columns.convert(values, column["kind"], notation, missing)
            if column["kind"] == "category":
                text, spellings = converted.fillna(_NO_CATEGORY), _as_pandas_reads(column)
                categories.append(np.array([spellings.get(value, value) for value in text], object))
            else:
                parts = _numeric_parts(converted)
                numbers += [parts[part["index"]] for part in column["parts"]]
        return self._transformer.transform(_frame(numbers, categories)).astype("float32")


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise ValueError(f"The table has {columns:,} columns; the limit is {MOST_COLUMNS:,}.")


def _as_pandas_reads(column: dict[str, Any]) -> dict[str, str]:
    """`read_csv` turns the category 007 into 7, and None into a gap. This leads back."""
    known = column["categories"]
    read = {name.lstrip("0"): name for name in known if name.isdigit() and name.strip("0")}
    read |= {_NO_CATEGORY: "None"} if "None" in known else {}
    return {value: name for value, name in read.items() if value not in known}


def _summary(values: pd.Series, kind: str) -> dict[str, Any]:
    if kind == "category":
        counts = values.fillna(_NO_CATEGORY).value_counts(sort=False).sort_index()
        commonest = counts.sort_values(ascending=False, kind="stable").index[:_MOST_CATEGORIES]
        found: dict[str, Any] = {"categories": sorted(commonest)}
        varies = len(counts) > 1
    else:
        parts = [_describe(index, part) for index, part in enumerate(_numeric_parts(values))]
        found = {"parts": [part for part in parts if part]}
        varies = bool(found["parts"])
    return {"kind": kind, **found} if varies else {"kind": "ignore", "reason": "constant"}


def _describe(index: int, values: np.ndarray) -> dict[str, Any] | None:
    known = values[~np.isnan(values)]
    has_gaps = len(known) < len(values)
    if len(known) == 0 or (np.ptp(known) == 0 and not has_gaps):
        return None
    spread = float(known.std()) if np.ptp(known) else 1.0
    return {"index": index, "mean": float(known.mean()), "spread": spread, "has_gaps": has_gaps}


def _numeric_parts(values: pd.Series) -> list[np.ndarray]:
    """A number is itself. A date is its age, and its place in the year, the week and the day."""
    if values.dtype.kind == "f":
        return [values.to_numpy(float)]
    days = ((values - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy(float)
    angles = [2 * np.pi * (days % period).round(6) / period for period in _PERIODS_IN_DAYS]
    return [days, *(wave(angle) for angle in angles for wave in (np.sin, np.cos))]


def _frame(numbers: list[np.ndarray], categories: list[np.ndarray]) -> pd.DataFrame:
    series = [*map(pd.Series, numbers), *(pd.Series(c, dtype=object) for c in categories)]
    return pd.DataFrame({str(index): values for index, values in enumerate(series)})


def _tame(z: np.ndarray) -> np.ndarray:
    """Past three deviations, grow by the logarithm: one wild value must not rule a distance."""
    kept = np.clip(z, -3, 3)
    return kept + np.arcsinh(z - kept)


def _refitted(numbers: list[dict[str, Any]], categories: list[list[str]]) -> ColumnTransformer:
    count = len(numbers)
    gaps = [index for index, part in enumerate(numbers) if part["has_gaps"]]
    scale = make_pipeline(SimpleImputer(), StandardScaler(), FunctionTransformer(_tame))
    one_hot = OneHotEncoder(categories=categories, handle_unknown="ignore", sparse_output=False)
    steps = [
        ("numbers", scale, list(range(count))),
        ("gaps", MissingIndicator(features="all"), gaps),
        ("categories", one_hot, list(range(count, count + len(categories)))),
    ]
    # Two rows, one deviation either side of the mean, have that mean and that deviation.
    two_rows = _frame(
        [part["mean"] + np.array([-1, 1]) * part["spread"] for part in numbers],
        [np.array(known[:2], object) for known in categories],
    )
    return ColumnTransformer(steps).fit(two_rows)
