"""How an estimator did on rows that it had not seen. Its thresholds and intervals rest on that."""

from typing import Any, NamedTuple, Self

import numpy as np

from keras_sae._numerics import thresholds
from keras_sae._utils.arguments import share

_MOST_ROWS = 5000  # bounds the size of a saved file


class Verdicts(NamedTuple):
    """For each row: the confidence of its prediction, whether that was right, and its weight."""

    confidence: np.ndarray
    is_right: np.ndarray
    weights: np.ndarray

    @classmethod
    def from_json(cls, stored: dict[str, Any] | None) -> Self:
        confidence, is_right, weights = (_required(stored)[name] for name in cls._fields)
        return cls(np.array(confidence), np.array(is_right, bool), np.array(weights))

    def to_json(self) -> dict[str, Any]:
        rows = _sample(np.flatnonzero(self.weights))
        return {name: values[rows].tolist() for name, values in self._asdict().items()}

    def least_confidence(self, accuracy: float) -> float:
        accuracy = share("accuracy", accuracy)
        if not len(self.confidence):
            raise ValueError(
                "The labels were too few to tell which predictions can be accepted. Label more "
                "rows, or calibrate the model on an audit."
            )
        return thresholds.least_confidence(*self, accuracy)


class Errors(NamedTuple):
    """A regression's absolute errors, with a column for each target."""

    errors: np.ndarray

    @classmethod
    def from_json(cls, stored: dict[str, Any] | None) -> Self:
        return cls(np.array(_required(stored)["errors"]))

    def to_json(self) -> dict[str, Any]:
        return {"errors": self.errors[_sample(np.arange(len(self.errors)))].tolist()}

    def bound(self, coverage: float) -> np.ndarray:
        return thresholds.error_bound(self.errors, share("coverage", coverage))


def _required(stored: dict[str, Any] | None) -> dict[str, Any]:
    if stored is None:
        raise ValueError(
            "An earlier release wrote this model, without its held-out results. Fit it again, or "
            "calibrate it on new labels."
        )
    return stored


def _sample(rows: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]
