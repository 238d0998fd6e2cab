"""An audit: random rows whose labels no model trains on, so that they tell its accuracy."""

import numpy as np

from keras_sae._utils.warnings import warn
from keras_sae.cli._training_data import Training

GET_AN_AUDIT = "Label the random rows of `keras-sae suggest --audit`, and fit again or `evaluate`."

LEAST_LABELS = 10  # to calibrate on


def draw(data: Training, count: int, seed: int) -> np.ndarray:
    """Among the rows that have no label, and were in no sheet."""
    is_open = ~(data.is_labeled | data.origins.is_suggested | data.origins.is_audit)
    if not is_open.any():
        raise ValueError("Every row has a label already, or was skipped.")
    return np.random.default_rng(seed).permutation(np.flatnonzero(is_open))[:count]


def to_hold_out(data: Training) -> np.ndarray:
    """A mask of the audit's labels, or of none where they, or the others, are too few."""
    is_audited = data.origins.is_audit & data.is_labeled
    others = data.is_labeled.sum() - is_audited.sum()
    if is_audited.any() and min(is_audited.sum(), others) < LEAST_LABELS:
        warn(
            f"The audit's {is_audited.sum():,} label(s) are trained on. Holding them out takes "
            f"{LEAST_LABELS} of them, and as many others."
        )
        return np.zeros_like(is_audited)
    return is_audited


def warn_of_gaps(data: Training) -> None:
    skipped = (data.origins.is_audit & ~data.is_labeled).sum()
    if skipped:
        warn(
            f"{skipped:,} row(s) of the audit have no label. If those are the hard ones, the score "
            "is too high."
        )
