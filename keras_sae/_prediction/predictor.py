"""What every fitted estimator that predicts a target does, whatever its task."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._prediction import explaining
from keras_sae._prediction.fitted import Fitted, FittedNetwork, rows_at_once
from keras_sae._prediction.json_values import decoded
from keras_sae._prediction.provenance import Provenance
from keras_sae._prediction.reader import FittedReader, Output, Table, outputs_of
from keras_sae._utils.arguments import positive_int
from keras_sae._utils.progress import Bar
from keras_sae._utils.warnings import action, option, warn

_MOST_NAMED = 12  # classes, in a message


class Predictor(FittedReader):
    """`unlabeled` is the estimators' argument."""

    unlabeled: object

    def predict_frames(
        self,
        frames: Iterable[Table],
        *,
        codes: bool = False,
        unfamiliarity: bool = False,
        is_unfamiliar: bool = False,
    ) -> Iterator[pd.DataFrame]:
        """Predict for a table that comes in chunks, in bounded memory.

        Yields DataFrames with the chunks' index and the columns of `keras-sae predict`. How the
        rows differ from the training rows is reported once, at the end.
        """
        wanted: list[Output] = ["prediction"]
        if unfamiliarity:
            wanted.append("unfamiliarity")
        if is_unfamiliar:
            wanted.append("is_unfamiliar")
        if codes:
            wanted.append("codes")
        for index, typed in self._read(frames, least_rows=0):
            size = rows_at_once(self._record.outputs)
            for start in range(0, max(len(index), 1), size):  # an empty chunk gives the header
                rows = np.arange(start, min(start + size, len(index)))
                outputs = outputs_of(self._fitted, typed, rows, wanted)
                yield self._as_frame(outputs).set_axis(index[rows])

    def explain(self, X: Table, *, of: object = None, count: int = 5) -> pd.DataFrame:
        """The cells or words that decide each row's prediction, the strongest first.

        Each is found by taking it away. So a text takes about as long as ten to predict for.

        Args:
            X: The rows.
            of: The class, tag or target to explain. By default it is each row's likeliest class or
                tag, or the first target.
            count: The most reasons for a row.

        Returns:
            With the rows' index: what is `explained`; its `reasons`, each with a `column`, a
            `value` and an `effect`; and their `explanation` as a line of text.
        """
        self._check_is_fitted()
        if not isinstance(self._fitted, FittedNetwork):
            raise ValueError(
                "An earlier release wrote this model, which cannot explain itself. Fit it again."
            )
        table = self.read_table(X)
        output = self._place_of(of)
        found = explaining.explained(self._fitted, table, output, positive_int("count", count))
        is_slow = bool(self.verbose) and table.preparation.has_text
        outputs = []
        reasons = []
        with Bar("Explaining", len(table.table), is_slow) as bar:
            for own in found:
                outputs.append(own.output)
                reasons.append(own.reasons)
                bar.advance()
        columns = {
            "explained": self._output_names[outputs],
            "reasons": reasons,
            "explanation": ["; ".join(map(str, own)) for own in reasons],
        }
        return pd.DataFrame(columns, table.table.index)

    def is_unfamiliar(self, X: Table) -> np.ndarray:
        """A mask of the rows that are unlike anything seen. One to three in a hundred are usual."""
        return self._run(X, "is_unfamiliar")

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

    @property
    def _output_names(self) -> np.ndarray:
        """The classes, tags or targets."""
        raise NotImplementedError

    def _place_of(self, name: object) -> int | None:
        if name is None:
            return 0 if self.task == "regression" else None
        names = self._output_names
        (place,) = _tables.places_among(np.array([name], object), names, keeps_case=False)
        if place < 0:
            known = _tables.listed([str(own) for own in names], _MOST_NAMED)
            raise ValueError(f"{option('of', name)} is none of the model's outputs: {known}")
        return int(place)

    def _frames(self, prediction: np.ndarray) -> list[pd.DataFrame]:
        """The prediction's columns in `predict_frames`."""
        raise NotImplementedError

    def _evidence(self) -> dict[str, Any] | None:
        """What thresholds and intervals rest on."""
        self._check_is_fitted()
        if self.provenance_.rests_on_found:
            raise ValueError(
                f"This model's labels come from a search with {option('find')}, so they do not "
                "tell which predictions can be accepted. That takes an audit which it has not "
                f"trained on. {how_to_audit()}"
            )
        if self.provenance_.rests_on_chosen:
            warn(
                "This model knows its errors only from rows that `suggest` chose, so what it "
                f"promises may not hold. {how_to_audit()}"
            )
        return self._record.evidence

    def _as_frame(self, outputs: Mapping[Output, np.ndarray]) -> pd.DataFrame:
        parts = self._frames(outputs["prediction"])
        for name in ("unfamiliarity", "is_unfamiliar"):
            if name in outputs:
                parts.append(pd.DataFrame({name: outputs[name]}))
        if "codes" in outputs:
            parts.append(pd.DataFrame(outputs["codes"]).add_prefix("code_"))
        return pd.concat(parts, axis=1)


def how_to_audit() -> str:
    return f"Label the random rows of {action('audit')}, and fit again or `evaluate`."
