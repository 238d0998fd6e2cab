"""Le et al. (2018), Theorem 1: how much one replaced training row changes the prediction loss.

The theorem holds the output weights W_p and W_r fixed, and is about the exact minimiser F of
squared error in both outputs. That has a closed form, so nothing here depends on an optimizer:

    F = (XᵀX)⁻¹ Xᵀ(Y W_pᵀ + X W_rᵀ) (W_p W_pᵀ + W_r W_rᵀ)⁻¹

The fixed weights come from training each network on rows that the measurement never uses.
"""

from typing import NamedTuple

import keras
import numpy as np

from keras_sae import datasets, models
from tuning.common import Experiment, linear_decay, parser

SIZES = (10, 20, 40, 80, 160, 320, 640, 1280, 2560, 5120)
CODE_UNITS = 4
NETWORKS = {"sae": (1.0, 0.0), "plain": (0.0, 0.0), "l2": (0.0, 0.1)}  # reconstruction weight, L2


class Network(NamedTuple):
    head: np.ndarray
    decoder: np.ndarray
    reconstruction_weight: float
    l2: float

    def best_encoder(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The F of least norm that minimises the mean summed squared errors plus l2 · ‖F‖²."""
        weight, decoder = self.reconstruction_weight, self.decoder
        right = self.head @ self.head.T + weight * decoder @ decoder.T
        target = x.T @ (y @ self.head.T + weight * x @ decoder.T) / len(x)
        system = np.kron(x.T @ x / len(x), right) + self.l2 * np.eye(target.size)
        return np.linalg.lstsq(system, target.ravel(), rcond=1e-10)[0].reshape(target.shape)

    def losses(self, encoder: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.square(x @ encoder @ self.head - y).sum(1)


def trained(x: np.ndarray, y: np.ndarray, weight: float, l2: float) -> Network:
    keras.utils.set_random_seed(0)
    model = models.dense_sae(
        x.shape[1],
        num_targets=1,
        units=CODE_UNITS,
        activation="linear",
        scaling=None,
        reconstruction_weight=weight * x.shape[1],  # the paper sums over the features
        l2=l2,
        learning_rate=0.02,
    )
    model.fit(x, y, 250, 50, verbose=0, callbacks=[linear_decay(50)])
    head, decoder = (
        part.get_weights()[0].astype("float64") for part in (model.head, model.decoder)
    )
    return Network(head, decoder, weight, l2)


def main() -> None:
    options = parser(__doc__).parse_args()
    repeats = 2000 if options.full else 200
    experiment = Experiment("le_stability", options.out, options.full)
    (x, y), (x_test, y_test) = datasets.load("susy")
    x, x_test = ((v[:10000] - x.mean(0)) / x.std(0) for v in (x.astype("float64"), x_test))
    y, y_test = ((v[:10000, None] - y.mean()) / y.std() for v in (y, y_test))
    for name, strengths in NETWORKS.items():
        sizes = experiment.missing(name, "rows", SIZES)
        network = trained(x_test[:5000], y_test[:5000], *strengths) if sizes else None
        for size in sizes:
            assert network
            rng, changes, levels = np.random.default_rng(size), [], []
            for _ in range(repeats):
                rows = rng.choice(len(x), size + 1, replace=False)
                first, second = (
                    network.losses(network.best_encoder(x[r], y[r]), x_test[5000:], y_test[5000:])
                    for r in (rows[:-1], rows[1:])
                )
                changes.append(np.abs(first - second).mean())
                levels.append(first.mean())
            low, median, high = map(float, np.percentile(changes, [25, 50, 75]))
            loss = float(np.median(levels))
            experiment.record(name, rows=size, low=low, median=median, high=high, test_loss=loss)


if __name__ == "__main__":
    main()
