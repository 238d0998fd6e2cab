"""From prepared rows and their few labels to a network and its score."""

from dataclasses import replace

import numpy as np

from keras_sae._prediction.network import Network
from keras_sae._tables import Preparation
from keras_sae.estimators._outliers import training
from keras_sae.estimators._outliers.oddness import Oddness

_LEAST_FACTOR = 0.01  # so that the network can be unscaled
_CATEGORY_FACTOR = 2.0  # as if a category were two deviations from its absence
_HELD_OUT = 0.3  # the share of the rows that a rehearsal goes without


def fitted(
    preparation: Preparation, x: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> Oddness:
    """`labels` is 1 for an outlier, 0 for a normal row, and otherwise NaN.

    A network knows its training rows better than new ones, and by their standard would call many
    new rows odd. So the standard comes from a rehearsal, and from rows that it has not seen.
    """
    factors = _factors(preparation, x)
    others = rng.permutation(np.flatnonzero(labels != 1))
    held_out = others[: round(_HELD_OUT * len(others))]
    kept = np.setdiff1d(np.arange(len(x)), held_out)
    rehearsal = _trained(x[kept], labels[kept], factors, rng)
    has_outliers = len(others) < len(x)
    oddness = Oddness.fitted(rehearsal, preparation, x[held_out], factors, has_outliers)
    return replace(oddness, network=_trained(x, labels, factors, rng))


def _trained(
    x: np.ndarray, labels: np.ndarray, factors: np.ndarray, rng: np.random.Generator
) -> Network:
    kinds = (labels == 1, labels == 0, np.isnan(labels))
    examples = training.Examples(x * factors, *map(np.flatnonzero, kinds))
    return training.for_unscaled_rows(training.trained(examples, rng), factors)


def _factors(preparation: Preparation, x: np.ndarray) -> np.ndarray:
    """For each feature, so that one amount of noise suits them all."""
    factors = np.maximum(preparation.metric(), _LEAST_FACTOR)
    if preparation.has_vectors:
        factors[:] = 1
    for span in preparation.category_spans():
        factors[span] = _CATEGORY_FACTOR
    for span in preparation.vector_spans():
        factors[span] = 1 / (np.sqrt(x[:, span].var(0).mean()) or 1)
    return factors
