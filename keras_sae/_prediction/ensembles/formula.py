"""An ensemble of format 6 as plain arrays, and the cap on a wide one's confidence."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from keras_sae._numerics.calibration import with_confidence_capped
from keras_sae._numerics.neighbors import nearest
from keras_sae._prediction.ensembles import steps
from keras_sae._prediction.ensembles.steps import Chain

_SAME_ROW_DISTANCE = 1e-3  # between two rows' projections on the stored axes


class Formula(NamedTuple):
    """ending(Σ of_rows(x) + of_codes(encoder(x))). Without a vote, the network has no chains."""

    of_rows: list[Chain]
    encoder: Chain
    of_codes: Chain
    ending: Chain

    def predict(self, x: np.ndarray) -> np.ndarray:
        """In float64, since a kernel member's weights reach thousands, and cancel."""
        x = x.astype(float)
        chains = list(self.of_rows)
        if self.of_codes:
            chains.append([*self.encoder, *self.of_codes])
        total = sum(steps.apply(chain, x) for chain in chains)
        return steps.apply(self.ending, np.asarray(total)).astype("float32")

    @classmethod
    def from_stored(cls, outline: list[list[str]], arrays: Mapping[str, np.ndarray]) -> Self:
        chains: list[Chain] = []
        for number, names in enumerate(outline):
            chains.append([_step(name, number, place, arrays) for place, name in enumerate(names)])
        *of_rows, encoder, of_codes, ending = chains
        return cls(of_rows, encoder, of_codes, ending)


def _step(kind: str, chain: int, place: int, arrays: Mapping[str, np.ndarray]) -> steps.Step:
    cls: Any = steps.BY_NAME[kind]
    return cls(*(arrays[f"formula_{chain}_{place}_{field}"].astype(float) for field in cls._fields))


def capped(
    probabilities: np.ndarray, x: np.ndarray, arrays: Mapping[str, np.ndarray]
) -> np.ndarray:
    """Other rows stay as they are, and so does every row's likeliest class."""
    found = nearest(x @ arrays["taught_axes"], arrays["taught_keys"], 1)
    is_known = found.distances[:, 0] < _SAME_ROW_DISTANCE
    caps = np.where(is_known, arrays["taught_sureness"][found.indices[:, 0]], np.inf)
    return with_confidence_capped(probabilities, caps)
