"""Which predictions are accepted, and what that is expected to cost each class."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_sae._prediction import Classifier
from keras_sae._prediction.evidence import Cutoff
from keras_sae.labeling._showing import shown


class Bar(NamedTuple):
    """The cutoff for all rows, or one for each stretch of a project's rows.

    Attributes:
        places: By id, which of several cutoffs is each row's. With -1, the row is not accepted.
    """

    cutoffs: list[Cutoff]
    places: pd.Series | None = None

    @property
    def confidence(self) -> float | None:
        """The least that is accepted, if all rows have the same."""
        return self.cutoffs[0].confidence if self.places is None else None

    def places_of(self, ids: pd.Index) -> np.ndarray:
        return np.zeros(len(ids), int) if self.places is None else self.places.loc[ids].to_numpy()


class Acceptance:
    """Judges one chunk of predictions after another, and keeps count of the `accepted` ones."""

    def __init__(self, model: Classifier, bar: Bar) -> None:
        self._classes = [shown(name) for name in model.classes_]
        self._has_tags = model.task == "multilabel"
        self._bar = bar
        self._judged = 0
        self.accepted = 0
        self._unfamiliar = 0
        self._accepted_by_class = np.zeros(len(self._classes), int)
        self._lost_by_chances = np.zeros(len(self._classes))
        self._lost_by_counting = np.zeros(len(self._classes))

    def are_accepted(
        self, confidence: pd.Series, is_unfamiliar: np.ndarray, is_judged: np.ndarray
    ) -> np.ndarray:
        places = self._bar.places_of(confidence.index)
        least = np.array([*(cutoff.confidence for cutoff in self._bar.cutoffs), np.inf])
        is_sure = is_judged & (confidence.to_numpy(float) >= least[places])
        for place, (_, losses) in enumerate(self._bar.cutoffs):
            if losses is not None:
                rows = (is_judged & (places == place)).sum()
                self._lost_by_counting += rows * losses[: len(self._classes)]
        self._judged += int(is_judged.sum())
        self.accepted += int((is_sure & ~is_unfamiliar).sum())
        self._unfamiliar += int((is_sure & is_unfamiliar).sum())
        return is_sure & ~is_unfamiliar

    def count(self, probabilities: np.ndarray, is_predicted: np.ndarray) -> None:
        """Of accepted rows, with a column for each class."""
        self._accepted_by_class += is_predicted.sum(0)
        self._lost_by_chances += (probabilities * ~is_predicted).sum(0)

    def by_class(self) -> dict[str, dict[str, float]]:
        """How many rows were "accepted" as each, and how many are expected to be "lost"."""
        losses = np.maximum(self._lost_by_chances, self._lost_by_counting)
        figures = zip(self._accepted_by_class.tolist(), losses.tolist(), strict=True)
        return {
            name: {"accepted": accepted, "lost": round(lost, 1)}
            for name, (accepted, lost) in zip(self._classes, figures, strict=True)
        }

    def summary(self) -> str:
        """It is "" if no row was judged."""
        if not self._judged:
            return ""
        start = f"Accepted {self.accepted:,} of {self._judged:,} predictions"
        start += f" ({self.accepted / self._judged:.0%})"
        if self._bar.confidence is not None:
            start += f": those with a confidence of {as_confidence(self._bar.confidence)} or more"
        lines = [f"{start}."]
        if self._unfamiliar:
            lines.append(f"That leaves out {self._unfamiliar:,} that are unlike anything seen.")
        lost = "without the tag" if self._has_tags else "as another class"
        lines.append(f"  Accepted    Lost  (the rows that are expected to be accepted {lost})")
        for name, own in self.by_class().items():
            lines.append(f"  {own['accepted']:>8,} {own['lost']:>7,.1f}  {name}")
        return "\n".join(lines)


def as_confidence(least: float) -> str:
    """Beside a rare class it may lie very near 1."""
    return f"{least:.3f}" if least < 0.999 else f"{least:.6f}"
