"""What every fitted estimator that predicts a target does, whatever its task."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._prediction.fitted import Fitted, rows_at_once
from keras_sae._prediction.json_values import decoded
from keras_sae._prediction.provenance import Provenance
from keras_sae._prediction.reader import FittedReader, Output, Table, outputs_of
from keras_sae._utils.warnings import action, warn


class Predictor(FittedReader):
    """`unlabeled` is the estimators' argument."""

    unlabeled: object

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
    def provenance_(self) -> Provenance:
        """What the `labeling.Project` that fitted it noted of its table and its labels."""
        return self._record.provenance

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

    def _frames(self, prediction: np.ndarray) -> list[pd.DataFrame]:
        """The prediction's columns in `predict_frames`."""
        raise NotImplementedError

    def _evidence(self) -> dict[str, Any] | None:
        """What thresholds and intervals rest on."""
        self._check_is_fitted()
        if self.provenance_.rests_on_chosen:
            warn(
                "This model knows its errors only from rows that `suggest` chose, so what it "
                f"promises may not hold. {how_to_audit()}"
            )
        return self._record.evidence

    def _as_frame(self, outputs: Mapping[Output, np.ndarray]) -> pd.DataFrame:
        parts = self._frames(outputs["prediction"])
        if "unfamiliarity" in outputs:
            parts.append(pd.DataFrame({"unfamiliarity": outputs["unfamiliarity"]}))
        if "codes" in outputs:
            parts.append(pd.DataFrame(outputs["codes"]).add_prefix("code_"))
        return pd.concat(parts, axis=1)


def how_to_audit() -> str:
    return f"Label the random rows of {action('audit')}, and fit again or `evaluate`."
