"""Putting chunks together as one table, in as little memory as changes no reading."""

from collections.abc import Collection, Iterable

import pandas as pd

from keras_sae._tables.frames import check_size
from keras_sae._tables.io.grid import Layout
from keras_sae._tables.parsing import numbers
from keras_sae._tables.parsing.cells import MISSING, as_text, folded

_CELLS_KEPT_AS_TEXT = 5_000_000  # bounds memory


def assembled(
    chunks: Iterable[pd.DataFrame], as_typed: Collection[str], layout: Layout
) -> pd.DataFrame:
    """One table, without its empty rows. The columns `as_typed` never become floats."""
    exempt = {folded(name) for name in as_typed}
    parts: list[dict[str, pd.Series]] = []
    rows = 0
    for chunk in chunks:
        rows += len(chunk)
        check_size(chunk.shape[1], rows)
        if chunk.columns.has_duplicates:
            repeated = chunk.columns[chunk.columns.duplicated()]
            raise ValueError(f"Two columns are named {repeated[0]!r}.")
        columns = _columns(chunk, is_delimited=bool(layout.delimiter))
        if rows * chunk.shape[1] > _CELLS_KEPT_AS_TEXT:
            for name in columns:
                if folded(name) not in exempt:
                    columns[name] = _compacted(columns[name])
        parts.append(columns)

    # Each column is taken out of the parts as it is joined, so that the table is never held twice.
    joined = {name: _joined([part.pop(name) for part in parts]) for name in list(parts[0])}
    return pd.DataFrame(joined, copy=False)


def _columns(chunk: pd.DataFrame, is_delimited: bool) -> dict[str, pd.Series]:
    """Without the empty rows. A delimited file's cells become pandas's strings, which are small."""
    is_empty = (chunk.isna() | chunk.isin([""])).all(axis=1)
    columns = {}
    for name, values in chunk[~is_empty].items():
        if is_delimited and values.dtype == object:
            values = values.astype("str")
        columns[name] = values
    return columns


def _compacted(values: pd.Series) -> pd.Series:
    """Floats take less memory than their digits. Only fractions, which cannot be ids or codes."""
    if values.dtype != "str":
        return values
    values = values.str.strip()
    text = values.mask(values.str.lower().isin(["", *MISSING]))
    if not text.dropna().str.fullmatch(numbers.PLAIN).all():
        return values
    is_fraction = text.str.contains(".", regex=False) & ~text.str.fullmatch(numbers.TWO_WAYS)
    if not is_fraction.any():
        return values
    return text.astype("float64[pyarrow]").astype(float)


def _joined(parts: list[pd.Series]) -> pd.Series:
    """One column from its parts: floats if all of them can be, and text if any must be."""
    if any(part.dtype == float for part in parts):
        parts = [_compacted(part) for part in parts]
    if any(part.dtype == "str" for part in parts):
        parts = [_as_strings(part) for part in parts]
    return pd.concat(parts)


def _as_strings(values: pd.Series) -> pd.Series:
    if values.dtype == "str":
        return values
    return values.map(as_text, na_action="ignore").astype("str")
