"""The cap on a wide ensemble's confidence in the rows whose pseudo-labels it memorised."""

from collections.abc import Mapping

import numpy as np

from keras_sae._numerics.calibration import with_confidence_capped
from keras_sae._numerics.neighbors import nearest

_SAME_ROW_DISTANCE = 1e-3  # between two rows' projections on the stored axes


def capped(
    probabilities: np.ndarray, x: np.ndarray, arrays: Mapping[str, np.ndarray]
) -> np.ndarray:
    """Other rows stay as they are, and so does every row's likeliest class."""
    found = nearest(x @ arrays["taught_axes"], arrays["taught_keys"], 1)
    is_known = found.distances[:, 0] < _SAME_ROW_DISTANCE
    caps = np.where(is_known, arrays["taught_sureness"][found.indices[:, 0]], np.inf)
    return with_confidence_capped(probabilities, caps)
