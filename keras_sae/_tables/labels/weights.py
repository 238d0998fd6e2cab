"""An estimator's `sample_weight`. A label whose weight is 0 counts as none."""

import numpy as np
from numpy.typing import ArrayLike

from keras_sae._tables.labels.fitting import Labels


def weighted(labels: Labels, sample_weight: ArrayLike | None) -> tuple[Labels, np.ndarray]:
    """The labels that count, and a weight for each. Those of unlabeled rows may be anything."""
    if sample_weight is None:
        return labels, np.ones(len(labels.values))
    given = np.asarray(sample_weight, float)
    if given.shape != labels.known.shape:
        raise ValueError(
            f"`sample_weight` needs a number for each of the {len(labels.known):,} rows. "
            f"Received: shape={given.shape}"
        )
    weights = given[labels.known]
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError("`sample_weight` must be finite and at least 0 in every labeled row.")
    counts = weights > 0
    if len(weights) and not counts.any():
        raise ValueError("The weight of every labeled row is zero.")
    kept = labels._replace(known=labels.known & (given > 0), values=labels.values[counts])
    return kept, weights[counts]
