"""Le et al. (2018), Figure 4: the deep convolutional model on colour CIFAR-10, epoch by epoch."""

from functools import partial
from typing import NamedTuple

import keras
import keras_tuner

from keras_sae import datasets, models
from keras_sae.tuning import SAEHyperModel
from tuning.common import Data, Experiment, Settings, accuracy, parser


class Protocol(NamedTuple):
    """The size of a run."""

    rows: int
    test_rows: int
    epochs: int
    seeds: int
    dtype_policy: str


SHORT = Protocol(rows=8000, test_rows=4000, epochs=12, seeds=1, dtype_policy="mixed_bfloat16")
FULL = Protocol(rows=50000, test_rows=10000, epochs=100, seeds=5, dtype_policy="float32")
# The weights of the prediction and of the reconstruction.
WEIGHTS = {"nn": (1.0, 0.0), "sae_1": (1.0, 1.0), "sae_0.1": (0.1, 1.0), "sae_0.01": (0.01, 1.0)}
BATCH_SIZE = 100
_SHAPE = (32, 32, 3)
_PAPER: Settings = {
    "num_classes": 10,
    "filters": (32, 64),
    "units": (2048, 512, 128, 32),
    "activation": "relu",
    "contraction": 0.0,
    "noise": 0.0,
    "l2": 0.0,
    "dropout": 0.0,
}


def learning_rate(experiment: Experiment, train: Data) -> float:
    """Chosen for the plain network, and used for all, so that the SAEs get no more tuning."""
    hypermodel = SAEHyperModel(_SHAPE, kind="conv", reconstruction_weight=0.0, **_PAPER)
    space = keras_tuner.HyperParameters()
    space.Choice("learning_rate", [3e-4, 1e-3, 3e-3])
    x, y = train
    half = len(x) // 2
    values = experiment.search(
        "search",
        hypermodel,
        space,
        trials=3,
        x=x[:half],
        y=y[:half],
        epochs=3,
        batch_size=BATCH_SIZE,
        validation_split=0.2,
    )
    return values["learning_rate"]


def joint(
    weights: tuple[float, float], rate: float, epochs: int, train: Data, test: Data
) -> Settings:
    """Both outputs at once, under these loss weights."""
    model = models.conv_sae(_SHAPE, **_PAPER)
    model.compile(keras.optimizers.Adam(rate), loss_weights=weights)
    return _curves(model, epochs, train, test)


def two_stage(rate: float, epochs: int, train: Data, test: Data) -> Settings:
    """An autoencoder first, then a head on its frozen codes."""
    x, y = train
    x_test, y_test = test
    model = models.conv_sae(_SHAPE, learning_rate=rate, **_PAPER)
    model.fit(x, batch_size=BATCH_SIZE, epochs=epochs, verbose=0)
    codes = model.encode(x)
    head = models.dense_sae(
        codes.shape[1],
        num_classes=10,
        units=codes.shape[1],
        activation="linear",
        reconstruction_weight=0.0,
        learning_rate=1e-2,
    )
    return _curves(head, epochs, (codes, y), (model.encode(x_test), y_test))


def _curves(model: models.SupervisedAutoencoder, epochs: int, train: Data, test: Data) -> Settings:
    """Train, and return each epoch's accuracies in percent."""
    on_test: list[float] = []
    watch = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, logs: on_test.append(round(accuracy(model, *test), 2))
    )
    fit = model.fit(*train, batch_size=BATCH_SIZE, epochs=epochs, verbose=0, callbacks=[watch])
    on_train = [round(100 * value, 2) for value in fit.history["accuracy"]]
    return {"train": on_train, "test": on_test}


def main() -> None:
    options = parser(__doc__).parse_args()
    protocol = FULL if options.full else SHORT
    experiment = Experiment("le_deep", options.out, options.full)
    (x, y), (x_test, y_test) = datasets.load("cifar10")
    train = (x[: protocol.rows], y[: protocol.rows])
    test = (x_test[: protocol.test_rows], y_test[: protocol.test_rows])
    keras.config.set_dtype_policy(protocol.dtype_policy)
    rate = learning_rate(experiment, train)
    runs = {
        name: partial(joint, weights, rate, protocol.epochs, train, test)
        for name, weights in WEIGHTS.items()
    }
    runs["two_stage"] = partial(two_stage, rate, protocol.epochs, train, test)
    for seed in range(protocol.seeds):
        for name, run in runs.items():
            keras.utils.set_random_seed(seed)
            curves = experiment.settings(f"{name}_{seed}", run)
            print(name, seed, curves["test"], flush=True)


if __name__ == "__main__":
    main()
