"""An ensemble of format 6 as plain arrays, which predicts without Keras."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from keras_sae._prediction.ensembles import steps
from keras_sae._prediction.ensembles.steps import Chain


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
