"""How an estimator did on rows that it had not seen. Its thresholds and intervals rest on that."""

from typing import Any, NamedTuple, Self

import numpy as np

from keras_sae._numerics import thresholds
from keras_sae._utils.arguments import share
from keras_sae._utils.warnings import warn

_MOST_ROWS = 5000  # bounds the size of a saved file
_UNEVEN_SHARE = 0.8  # of the commonest class; below it, no other counts as rare


class Cutoff(NamedTuple):
    """The least confidence at which a row is accepted.

    Attributes:
        losses: Where some classes are rare: for each class, the share of all rows that counting
            expects to be of it, and accepted as another.
    """

    confidence: float
    losses: np.ndarray | None = None


class Verdicts(NamedTuple):
    """For each row: the confidence of its prediction, whether that was right, and its weight.

    Attributes:
        labels: The place of each row's class; with tags, 1 if it has any. None before format 11.
        predictions: The same of its prediction.
    """

    confidence: np.ndarray
    is_right: np.ndarray
    weights: np.ndarray
    labels: np.ndarray | None = None
    predictions: np.ndarray | None = None

    @classmethod
    def from_json(cls, stored: dict[str, Any] | None) -> Self:
        types = {"is_right": bool, "labels": int, "predictions": int}
        stored = _required(stored)
        return cls(**{name: np.array(stored[name], types.get(name, float)) for name in stored})

    def to_json(self) -> dict[str, Any]:
        rows = _sample(np.flatnonzero(self.weights))
        return {name: values[rows].tolist() for name, values in self._asdict().items()}

    def cutoff(
        self, accuracy: float, shares: np.ndarray | None = None, kept: np.ndarray | None = None
    ) -> Cutoff:
        """From which predictions are right this often, and no rare class is waved through.

        Args:
            shares: Of the classes in the table, as the model estimates them.
            kept: For each class, its rows that cannot be lost, in units of one of these rows.
        """
        accuracy = share("accuracy", accuracy)
        if not len(self.confidence):
            raise ValueError(
                "The labels were too few to tell which predictions can be accepted. Label more "
                "rows, or calibrate the model on an audit."
            )
        least = thresholds.least_confidence(self.confidence, self.is_right, self.weights, accuracy)
        classes = max((len(own) for own in (shares, kept) if own is not None), default=2)
        uneven = self._as_uneven(accuracy, np.zeros(classes) if shares is None else shares)
        if uneven is None:
            return Cutoff(least)
        for_rare = uneven.least_confidence(1 - accuracy, kept)
        if for_rare > least:
            warn(
                f"Always answering the commonest class may be right {accuracy:.0%} of the time "
                f"too. So fewer rows are accepted: no other class is expected to lose over "
                f"{1 - accuracy:.0%} of its rows to a wrong answer. A larger audit accepts more."
            )
        least = max(least, for_rare)
        losses = uneven.lost(least) / len(self.confidence)
        return Cutoff(least, None if self.labels is None else losses)

    def _as_uneven(self, accuracy: float, shares: np.ndarray) -> thresholds.Uneven | None:
        """None unless a constant answer may be right this often."""
        is_uneven = shares.max() >= max(accuracy, _UNEVEN_SHARE)
        if self.labels is None or self.predictions is None:  # take each error for a rare row
            ids = (~self.is_right).astype(int)
            return thresholds.Uneven(self.confidence, ids, 0 * ids, 0, 2) if is_uneven else None
        counts = np.bincount(self.labels, minlength=len(shares))
        commonest = counts.argmax()
        may_suffice = thresholds.highest_share(counts.max(), counts.sum()) >= accuracy
        if not (may_suffice and counts.max() >= _UNEVEN_SHARE * counts.sum()):
            if not is_uneven:
                return None
            commonest = shares.argmax()
        return thresholds.Uneven(
            self.confidence, self.labels, self.predictions, int(commonest), len(counts)
        )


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
