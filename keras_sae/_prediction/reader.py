"""From a user's table, read as the training table was, to a fitted network's outputs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from keras_sae import _tables
from keras_sae._numerics.calibration import tempered
from keras_sae._prediction.fitted import Fitted, rows_at_once
from keras_sae._prediction.record import Record
from keras_sae._tables import Typed
from keras_sae._utils.warnings import warn

Table: TypeAlias = pd.DataFrame | pd.Series | ArrayLike | _tables.FileTable  # or texts, or paths

Output = Literal[
    "prepared",
    "codes",
    "prediction",
    "uncalibrated",
    "reconstruction_score",
    "unfamiliarity",
    "is_unfamiliar",
]


class FittedReader:
    """`reading`, `encoders` and `verbose` are the estimators' arguments."""

    task: ClassVar[_tables.TaskName]
    _stored_name: ClassVar[str]  # the estimator's, which a user's subclass inherits

    reading: Mapping[str, Any] | None
    encoders: _tables.Encoders | None
    verbose: bool

    def prepare(self, X: Table) -> np.ndarray:
        """The float32 rows that `model_` takes, and so does an export of it."""
        return self._run(X, "prepared")

    def read_table(self, X: Table) -> _tables.LearnedTable:
        """For a `labeling.Project`: the used columns of `X`, and how they were read."""
        [table] = self._read_tables([X], least_rows=1)
        return table

    @property
    def columns_(self) -> dict[str, str]:
        """How each column was read: "number", "category", "date", "text", "image" or "ignore"."""
        return self._record.preparation.kinds

    @property
    def left_out_(self) -> dict[str, str]:
        """Why each ignored column was."""
        return self._record.preparation.left_out

    @property
    def optional_columns_(self) -> list[str]:
        """The text columns that `fit` took in unasked. A table to predict for may lack them."""
        return self._record.preparation.optional

    @property
    def metadata_(self) -> dict[str, Any]:
        """What `save` was given."""
        return self._record.metadata

    @property
    def _record(self) -> Record:
        return self._fitted.record

    def _set_fitted(self, fitted: Fitted) -> None:
        """Set the attributes that a saved file brings back."""
        self._fitted = fitted
        record = fitted.record
        self.n_features_in_ = len(record.preparation.columns)
        if record.has_column_names:
            self.feature_names_in_ = np.array(list(self.columns_), object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _check_is_fitted(self) -> None:
        """A bare predictor always is."""

    def _check_unnamed(self, table: pd.DataFrame) -> None:
        if table.shape[1] != self.n_features_in_:
            raise ValueError(
                f"The table has {table.shape[1]} columns, but the model has {self.n_features_in_}."
            )

    def _run(self, X: Table, wanted: Output) -> np.ndarray:
        return self._outputs(X, [wanted])[wanted]

    def _outputs(self, X: Table, wanted: Sequence[Output]) -> dict[Output, np.ndarray]:
        [(index, typed)] = self._read([X], least_rows=1)
        return outputs_of(self._fitted, typed, np.arange(len(index)), wanted)

    def _read(
        self, frames: Iterable[Table], least_rows: int
    ) -> Iterator[tuple[pd.Index, _tables.Typed]]:
        """Each chunk's index and typed columns."""
        for read in self._read_tables(frames, least_rows):
            yield read.table.index, read.typed

    def _read_tables(
        self, frames: Iterable[Table], least_rows: int
    ) -> Iterator[_tables.LearnedTable]:
        """The first chunk settles the notation for all."""
        self._check_is_fitted()
        preparation = self._record.preparation.with_encoders(self.encoders or {})
        drift = _tables.Drift(preparation.used)
        notation = None
        for frame in frames:
            table = self._used_columns(_tables.as_table(frame, least_rows))
            if notation is None:
                notation = preparation.notation_for(_tables.origin_of(frame), self.reading)
            typed = preparation.read(table, notation, drift, bool(self.verbose))
            yield _tables.LearnedTable(preparation.of_used, typed, notation, table)
        drift.report()

    def _used_columns(self, table: pd.DataFrame) -> pd.DataFrame:
        """By name where both tables have names, and otherwise by position."""
        preparation = self._record.preparation
        if self._record.has_column_names and _tables.has_column_names(table):
            table = _with_optional_columns(table, preparation.optional)
            names = [column.name for column in preparation.used]
            if table.columns.tolist() == names:
                return table
            return table.iloc[:, _tables.positions(names, table.columns)]
        if table.shape[1] != 1 or self.n_features_in_ != 1:  # a list of texts needs no name
            self._check_unnamed(table)
        return table.iloc[:, preparation.positions]


def _with_optional_columns(table: pd.DataFrame, optional: list[str]) -> pd.DataFrame:
    """Those that the table lacks, as gaps."""
    absent = _tables.absent(optional, table.columns.tolist())
    if not absent:
        return table
    warn(f"The table lacks the text in {absent[0]!r}, so predictions may be poor.")
    return table.assign(**dict.fromkeys(absent))


def outputs_of(
    fitted: Fitted, typed: Typed, rows: np.ndarray, wanted: Sequence[Output]
) -> dict[Output, np.ndarray]:
    """Each wanted output, with an entry for each of `rows`."""
    parts: dict[Output, list[np.ndarray]] = {name: [] for name in wanted}
    for x in fitted.record.preparation.matrices(typed, rows, rows_at_once(fitted.values_a_row)):
        for name in wanted:
            parts[name].append(_output(fitted, x, name))
    outputs = {name: np.concatenate(own) for name, own in parts.items()}
    if "is_unfamiliar" in outputs:
        outputs["is_unfamiliar"] |= fitted.record.preparation.are_off_center(typed, rows)
    return outputs


def _output(fitted: Fitted, x: np.ndarray, name: Output) -> np.ndarray:
    match name:
        case "prepared":
            return x
        case "codes":
            return fitted.codes(x)
        case "prediction":
            return tempered(fitted.prediction(x), fitted.record.temperature)
        case "uncalibrated":
            return fitted.prediction(x)
        case "reconstruction_score":
            return -fitted.reconstruction_error(x)
        case "unfamiliarity":
            return fitted.unfamiliarity(x)
        case "is_unfamiliar":
            return fitted.is_unfamiliar(x)
