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
from tuning.common import Data, Experiment, Scores, fit_with_decay, parser

SIZES = (10, 20, 40, 80, 160, 320, 640, 1280, 2560, 5120)
CODE_UNITS = 4
NETWORKS = {"sae": (1.0, 0.0), "plain": (0.0, 0.0), "l2": (0.0, 0.1)}  # reconstruction weight, L2
ROWS = 10_000  # of training rows, and of test rows
ROWS_FOR_WEIGHTS = 5000  # of those test rows; the losses are taken on the others


class Network(NamedTuple):
    """The fixed output weights W_p and W_r, and what regularises the encoder."""

    head: np.ndarray
    decoder: np.ndarray
    reconstruction_weight: float
    l2: float

    def best_encoder(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The F of least norm that minimises the mean summed squared errors plus l2 · ‖F‖²."""
        weight = self.reconstruction_weight
        right = self.head @ self.head.T + weight * self.decoder @ self.decoder.T
        target = x.T @ (y @ self.head.T + weight * x @ self.decoder.T) / len(x)
        system = np.kron(x.T @ x / len(x), right) + self.l2 * np.eye(target.size)
        return np.linalg.lstsq(system, target.ravel(), rcond=1e-10)[0].reshape(target.shape)

    def losses(self, encoder: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Each row's prediction loss."""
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
    fit_with_decay(model, x, y, epochs=50, batch_size=250)
    head = model.head.get_weights()[0].astype("float64")
    decoder = model.decoder.get_weights()[0].astype("float64")
    return Network(head, decoder, weight, l2)


def standardised_susy() -> tuple[Data, Data]:
    """Training and test rows, with the class as a regression target."""
    (x, y), (x_test, y_test) = datasets.load("susy")

    def standardised(rows: np.ndarray, labels: np.ndarray) -> Data:
        return (rows[:ROWS] - x.mean(0)) / x.std(0), (labels[:ROWS, None] - y.mean()) / y.std()

    return standardised(x.astype("float64"), y), standardised(x_test, y_test)


def stability(network: Network, train: Data, test: Data, size: int, repeats: int) -> Scores:
    """Quartiles of the change in loss when one of `size` rows is replaced, and the median loss."""
    x, y = train
    rng = np.random.default_rng(size)
    changes = []
    levels = []
    for _ in range(repeats):
        rows = rng.choice(len(x), size + 1, replace=False)
        before = network.losses(network.best_encoder(x[rows[:-1]], y[rows[:-1]]), *test)
        after = network.losses(network.best_encoder(x[rows[1:]], y[rows[1:]]), *test)
        changes.append(np.abs(before - after).mean())
        levels.append(before.mean())
    low, median, high = map(float, np.percentile(changes, [25, 50, 75]))
    return {"low": low, "median": median, "high": high, "test_loss": float(np.median(levels))}


def main() -> None:
    options = parser(__doc__).parse_args()
    repeats = 2000 if options.full else 200
    experiment = Experiment("le_stability", options.out, options.full)
    train, (x_test, y_test) = standardised_susy()
    test = (x_test[ROWS_FOR_WEIGHTS:], y_test[ROWS_FOR_WEIGHTS:])
    for name, (weight, l2) in NETWORKS.items():
        sizes = experiment.missing(name, "rows", SIZES)
        if not sizes:
            continue
        network = trained(x_test[:ROWS_FOR_WEIGHTS], y_test[:ROWS_FOR_WEIGHTS], weight, l2)
        for size in sizes:
            experiment.record(name, rows=size, **stability(network, train, test, size, repeats))


if __name__ == "__main__":
    main()
