"""Which of a long text's sentences decide its label: multiple-instance learning.

A bag holds the vectors of one text's sentences. Attention is one direction, and a bag's vector is
the mean of its sentences under the softmax of their products with it (Ilse et al. 2018). So it
tells what the deciding sentences of all classes have in common, and nothing of any one class.

Vectors are those of several encoders side by side, at `spans`, and each encoder counts alike. The
constants were chosen on training rows of TREC and Banking77, hidden among other sentences.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from keras_sae._numerics.calibration import softmax
from keras_sae._numerics.dependence import distance_correlation_score
from keras_sae._numerics.geometry import unit_length

_TYPICAL_SHARPNESS = 3.0  # logits for each deviation of the short texts
_CONTRAST = 0.5
_SHRINKAGE = 0.4
_ROUNDS = 8
_LAST_ROUNDS = 2  # without the labels
_SHUFFLES = 3
_LEAST_SCORE = 3.0  # above that of shuffled labels, in deviations of chance


class Attention(NamedTuple):
    """A bag's own mean, times `contrast`, is taken off the direction."""

    direction: np.ndarray
    contrast: np.ndarray

    def pooled(self, bag: np.ndarray) -> np.ndarray:
        return softmax(bag @ (self.direction - self.contrast * bag.mean(0))) @ bag


def towards_typical(short: np.ndarray, spans: Sequence[slice]) -> Attention:
    """To the sentences that are more like these vectors of short texts than like their own text."""
    weights = 1 / np.square(_spreads(short, spans))
    deviation = (short @ (weights * short.mean(0))).std()
    weights *= _TYPICAL_SHARPNESS / max(float(deviation), 1e-3)
    return Attention(weights * short.mean(0), _CONTRAST * weights)


def from_labels(
    bags: Sequence[np.ndarray], y: np.ndarray, rival: np.ndarray, spans: Sequence[slice]
) -> Attention | None:
    """None unless the labels depend more on the bags under it than on their `rival` vectors.

    A search for sentences finds some that suit any labels, so it is repeated on shuffled ones.
    """
    spreads = _spreads(np.concatenate(bags), spans)
    sentences = _Sentences([bag / spreads for bag in bags])
    direction, score = sentences.search(y)
    least = max(_LEAST_SCORE, _score(rival / spreads, y))
    rng = np.random.default_rng(0)
    for _ in range(_SHUFFLES):
        _, by_chance = sentences.search(rng.permutation(y))
        if score - max(by_chance, 0) <= least:
            return None
    return Attention(direction / spreads, contrast=np.zeros_like(spreads))


class _Sentences:
    """Those of all bags, centred, in one matrix."""

    def __init__(self, bags: Sequence[np.ndarray]) -> None:
        sizes = [len(bag) for bag in bags]
        self._starts = np.cumsum([0, *sizes[:-1]])
        self._owners = np.repeat(np.arange(len(bags)), sizes)
        self._x = np.concatenate(bags, dtype="float32")
        self._x -= self._x.mean(0)
        covariance = self._x.T @ self._x / len(self._x)
        ridge = (_SHRINKAGE * covariance.diagonal().mean() + 1e-9) * np.eye(len(covariance))
        self._precision = scipy.linalg.inv((1 - _SHRINKAGE) * covariance + ridge).astype("float32")

    def search(self, y: np.ndarray) -> tuple[np.ndarray, float]:
        """The attention's direction, and how far the labels depend on the bags under it.

        Each round picks the sentences that are like those picked in texts with like labels, and
        then finds what sets the picked ones apart from the rest.
        """
        centered = (y - y.mean(0)).astype("float32")
        likeness = centered @ centered.T
        np.fill_diagonal(likeness, 0)
        logits = np.zeros(len(self._x), "float32")
        suitability = np.zeros_like(logits)
        for _ in range(_ROUNDS):
            suitability = self._products(likeness @ unit_length(self._means(logits + suitability)))
            suitability /= suitability.std() + 1e-9
            _, logits = self._discriminant(logits + suitability)
        # No text's own label may decide how it is read, or it would flatter the held-out score.
        for _ in range(_LAST_ROUNDS):
            direction, logits = self._discriminant(logits)
        return direction, _score(self._means(logits), y)

    def _means(self, logits: np.ndarray) -> np.ndarray:
        """Each bag's, under the softmax of its sentences' logits."""
        weights = np.exp(logits - np.maximum.reduceat(logits, self._starts)[self._owners])
        weights /= np.add.reduceat(weights, self._starts)[self._owners]
        return np.add.reduceat(weights[:, None] * self._x, self._starts)

    def _products(self, by_bag: np.ndarray) -> np.ndarray:
        """Of each sentence with its bag's row."""
        return np.einsum("ij,ij->i", self._x, by_bag[self._owners])

    def _discriminant(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fisher's, for the sentences that these pick; and each one's logit by the other bags."""
        by_bag = self._means(logits) @ self._precision
        without_own = (by_bag.sum(0) - by_bag) / (len(by_bag) - 1)
        return by_bag.mean(0), self._products(without_own)


def _spreads(x: np.ndarray, spans: Sequence[slice]) -> np.ndarray:
    """For each feature, that of its encoder's vectors."""
    spreads = np.ones(x.shape[1], "float32")
    for span in spans:
        spreads[span] = np.sqrt(x[:, span].var(0).sum()) or 1
    return spreads


def _score(x: np.ndarray, y: np.ndarray) -> float:
    return distance_correlation_score(unit_length(x - x.mean(0)), y)
