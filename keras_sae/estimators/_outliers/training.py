"""Training a denoising autoencoder on the normal rows, and its head on the labeled outliers.

    loss = mean((decoder(h) - x)²) + weight · L_p(head(h), is_outlier),    h = encoder(x + noise)

To undo the noise, the network must learn where rows are dense, and it moves any other row towards
there (Alain and Bengio 2014). Unlabeled rows count as normal, but for those that look oddest at
the time. The constants were chosen on the development halves of the tables.
"""

from typing import NamedTuple

import numpy as np

from keras_sae._prediction.network import Dense, Network, sigmoid
from keras_sae.estimators._backpropagation import (
    Adam,
    ForwardPass,
    constant,
    random_encoder,
    rate_at,
)

_UNITS = (256, 128)
_LEARNING_RATE = 0.007
_NOISE = 0.4  # in deviations
_HEAD_WEIGHT = 0.03
_BATCH_SIZE = 128
_LABELS_A_BATCH = 24  # of outliers, and as many again of rows that are labeled as normal

# More passes would let it learn a small table's outliers by heart.
_PASSES = 100
_LEAST_STEPS = 150
_MOST_STEPS = 2500

_REVIEWS = 25  # how often the oddest rows are chosen anew
_WORST_RECONSTRUCTED = 0.08  # the shares of the unlabeled rows that are left out
_MOST_SUSPECTED = 0.04


class Examples(NamedTuple):
    """Rows whose features vary by about 1, and the positions of each kind."""

    x: np.ndarray
    outliers: np.ndarray
    normal: np.ndarray
    unlabeled: np.ndarray


def trained(examples: Examples, rng: np.random.Generator) -> Network:
    x = examples.x
    encoder = random_encoder(x.shape[1], _UNITS, 1.0, rng)
    head = constant(_UNITS[-1], np.zeros(1))
    network = Network("multilabel", encoder, head, constant(_UNITS[-1], x.mean(0)))
    adam = Adam(network.weights)
    steps = int(np.clip(_PASSES * len(x) / _BATCH_SIZE, _LEAST_STEPS, _MOST_STEPS))
    trusted = np.r_[examples.normal, examples.unlabeled]
    for step in range(steps):
        if step and step % (steps // _REVIEWS) == 0:
            trusted = np.r_[examples.normal, _least_odd(network, examples)]
        normal = rng.choice(trusted, _BATCH_SIZE)
        normal = np.r_[normal, _some(examples.normal, rng)]
        rows = x[np.r_[normal, _some(examples.outliers, rng)]]
        noisy = rows + _NOISE * rng.standard_normal(rows.shape, "float32")
        adam.step(
            gradients(network, noisy, rows, len(normal)), rate_at(step, steps, _LEARNING_RATE)
        )
    return network


def gradients(network: Network, noisy: np.ndarray, x: np.ndarray, normal: int) -> list[np.ndarray]:
    """The first `normal` rows are reconstructed. Any others are outliers, and weigh as much."""
    forward = ForwardPass(network, noisy)
    by_reconstruction = (forward.reconstruction - x) * (2 / x[:normal].size)
    by_reconstruction[normal:] = 0
    by_scores = np.zeros_like(forward.scores)
    if normal < len(x):
        probabilities = sigmoid(forward.scores)
        by_scores[:normal] = probabilities[:normal] / normal
        by_scores[normal:] = (probabilities[normal:] - 1) / (len(x) - normal)
    return forward.gradients(_HEAD_WEIGHT * by_scores, by_reconstruction)


def for_unscaled_rows(network: Network, factors: np.ndarray) -> Network:
    """The same network for rows that have not been multiplied by these factors."""
    first, *others = network.encoder
    return network._replace(
        encoder=[Dense(factors[:, None] * first.kernel, first.bias), *others],
        decoder=Dense(network.decoder.kernel / factors, network.decoder.bias / factors),
    )


def _some(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(rows, _LABELS_A_BATCH) if len(rows) else rows


def _least_odd(network: Network, examples: Examples) -> np.ndarray:
    if not len(examples.unlabeled):
        return examples.unlabeled
    x = examples.x[examples.unlabeled]
    codes = network.codes(x)
    errors = np.square(network.decoder.apply(codes) - x).mean(1)
    suspicion = network.head.apply(codes)[:, 0]
    is_kept = errors <= np.quantile(errors, 1 - _WORST_RECONSTRUCTED, method="higher")
    is_kept &= suspicion <= np.quantile(suspicion, 1 - _MOST_SUSPECTED, method="higher")
    return examples.unlabeled[is_kept]
