"""From a user's table to a fitted estimator's outputs, whatever its task."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from keras_sae import _tables
from keras_sae._numerics.calibration import tempered
from keras_sae._prediction.fitted import Fitted, rows_at_once
from keras_sae._prediction.json_values import decoded
from keras_sae._prediction.provenance import Provenance
from keras_sae._prediction.record import Record
from keras_sae._tables import Typed
from keras_sae._utils.warnings import action, warn

Table: TypeAlias = pd.DataFrame | pd.Series | ArrayLike | _tables.FileTable  # or texts, or paths

Output = Literal[
    "prepared",
    "codes",
    "prediction",
    "uncalibrated",
    "reconstruction_score",
    "unfamiliarity",
    "key",
]


class Predictor:
    """`unlabeled`, `reading`, `encoders` and `verbose` are the estimators' arguments."""

    task: ClassVar[_tables.TaskName]
    _stored_name: ClassVar[str]  # the estimator's, which a user's subclass inherits

    unlabeled: object
    reading: Mapping[str, Any] | None
    encoders: _tables.Encoders | None
    verbose: bool

    def prepare(self, X: Table) -> np.ndarray:
        """The float32 rows that `model_` takes, and so does an export of it."""
        return self._run(X, "prepared")

    def predict_frames(
        self, frames: Iterable[Table], *, codes: bool = False, unfamiliarity: bool = False
    ) -> Iterator[pd.DataFrame]:
        """Predict for a table that comes in chunks, in bounded memory.

        Yields DataFrames with the chunks' index and the columns of `keras-sae predict`. How the
        rows differ from the training rows is reported once, at the end.
        """
        wanted: list[Output] = ["prediction"]
        if unfamiliarity:
            wanted.append("unfamiliarity")
        if codes:
            wanted.append("codes")
        for index, typed in self._read(frames, least_rows=0):
            size = rows_at_once(self._record.outputs)
            for start in range(0, max(len(index), 1), size):  # an empty chunk gives the header
                rows = np.arange(start, min(start + size, len(index)))
                outputs = outputs_of(self._fitted, typed, rows, wanted)
                yield self._as_frame(outputs).set_axis(index[rows])

    def read_labels(self, y: Any, origin: _tables.Origin = _tables.NO_FILE) -> _tables.NewLabels:
        """Labels for other rows, read as `fit` read its own: `known`, `values` and `classes`."""
        raise NotImplementedError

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
    def provenance_(self) -> Provenance:
        """What the `labeling.Project` that fitted it noted of its table and its labels."""
        return self._record.provenance

    @property
    def _record(self) -> Record:
        return self._fitted.record

    @classmethod
    def _of(cls, fitted: Fitted) -> Self:
        arguments = decoded(fitted.record.arguments)
        predictor = cls()
        predictor.unlabeled = arguments.get("unlabeled")
        predictor.reading = arguments.get("reading")
        predictor.encoders = arguments.get("encoders")
        predictor.verbose = arguments.get("verbose", False)
        predictor._set_fitted(fitted)
        return predictor

    def _set_fitted(self, fitted: Fitted) -> None:
        """Set the attributes that a saved file brings back."""
        self._fitted = fitted
        record = fitted.record
        self.n_features_in_ = len(record.preparation.columns)
        if record.has_column_names:
            self.feature_names_in_ = np.array(list(self.columns_), object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _frames(self, prediction: np.ndarray) -> list[pd.DataFrame]:
        """The prediction's columns in `predict_frames`."""
        raise NotImplementedError

    def _check_is_fitted(self) -> None:
        """A bare predictor always is."""

    def _check_unnamed(self, table: pd.DataFrame) -> None:
        if table.shape[1] != self.n_features_in_:
            raise ValueError(
                f"The table has {table.shape[1]} columns, but the model has {self.n_features_in_}."
            )

    def _evidence(self) -> dict[str, Any] | None:
        """What thresholds and intervals rest on."""
        self._check_is_fitted()
        if self.provenance_.rests_on_chosen:
            warn(
                "This model knows its errors only from rows that `suggest` chose, so what it "
                f"promises may not hold. {how_to_audit()}"
            )
        return self._record.evidence

    def _run(self, X: Table, wanted: Output) -> np.ndarray:
        return self._outputs(X, [wanted])[wanted]

    def _outputs(self, X: Table, wanted: Sequence[Output]) -> dict[Output, np.ndarray]:
        [(index, typed)] = self._read([X], least_rows=1)
        return outputs_of(self._fitted, typed, np.arange(len(index)), wanted)

    def _read(
        self, frames: Iterable[Table], least_rows: int
    ) -> Iterator[tuple[pd.Index, _tables.Typed]]:
        """Each chunk's index and typed columns. The first chunk settles the notation for all."""
        self._check_is_fitted()
        preparation = self._record.preparation.with_encoders(self.encoders or {})
        drift = _tables.Drift(preparation.used)
        notation = None
        for frame in frames:
            table = self._used_columns(_tables.as_table(frame, least_rows))
            if notation is None:
                notation = preparation.notation_for(_tables.origin_of(frame), self.reading)
            yield table.index, preparation.read(table, notation, drift, bool(self.verbose))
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

    def _as_frame(self, outputs: Mapping[Output, np.ndarray]) -> pd.DataFrame:
        parts = self._frames(outputs["prediction"])
        if "unfamiliarity" in outputs:
            parts.append(pd.DataFrame({"unfamiliarity": outputs["unfamiliarity"]}))
        if "codes" in outputs:
            parts.append(pd.DataFrame(outputs["codes"]).add_prefix("code_"))
        return pd.concat(parts, axis=1)


def how_to_audit() -> str:
    return f"Label the random rows of {action('audit')}, and fit again or `evaluate`."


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
    return {name: np.concatenate(own) for name, own in parts.items()}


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
        case "key":
            return fitted.labeled_rows.keys_of(x) if fitted.labeled_rows else x[:, :0]
        case "reconstruction_score":
            return -fitted.reconstruction_error(x)
        case "unfamiliarity":
            return fitted.unfamiliarity(x)
