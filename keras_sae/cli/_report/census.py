"""What a classifier says of all the rows of a table. It needs no label."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_sae.cli import _decisions
from keras_sae.cli._held_out import Estimator, shown


class Census(NamedTuple):
    """The arrays have an entry for each row."""

    confidence: np.ndarray
    likeliest: np.ndarray  # the place of a class
    counts: dict[str, int]  # of the rows for which each class or tag is predicted
    probabilities: dict[int, np.ndarray]  # of some classes, by their places


def take(estimator: Estimator, x: pd.DataFrame, watched: list[int]) -> Census:
    """In blocks, since all rows by all classes may not fit in memory."""
    confidence = []
    likeliest = []
    kept = []
    counts = np.zeros(len(estimator.classes_), int)
    for predicted in estimator.predict_frames([x]):
        probabilities = _decisions.probabilities_in(predicted, estimator)
        confidence.append(_decisions.confidence(estimator, probabilities))
        likeliest.append(probabilities.argmax(1))
        kept.append(probabilities[:, watched])
        if hasattr(estimator, "thresholds_"):
            counts += (probabilities >= estimator.thresholds_).sum(0)
        else:
            counts += np.bincount(likeliest[-1], minlength=len(counts))
    return Census(
        confidence=np.concatenate(confidence).astype(float),
        likeliest=np.concatenate(likeliest),
        counts=dict(zip(map(shown, estimator.classes_), counts.tolist(), strict=True)),
        probabilities=dict(zip(watched, np.concatenate(kept).T, strict=True)),
    )
