"""Le et al. (2018), Figure 4: the deep convolutional model on colour CIFAR-10, epoch by epoch."""

from functools import partial

import keras
import keras_tuner
import numpy as np

from keras_sae import datasets, models
from keras_sae.tuning import SAEHyperModel
from tuning.common import Experiment, Settings, accuracy, parser

Data = tuple[np.ndarray, np.ndarray]
# The weights of the prediction and of the reconstruction.
WEIGHTS = {"nn": (1.0, 0.0), "sae_1": (1.0, 1.0), "sae_0.1": (0.1, 1.0), "sae_0.01": (0.01, 1.0)}
BATCH_SIZE = 100
_PAPER: Settings = {
    "num_classes": 10,
    "filters": (32, 64),
    "units": (2048, 512, 128, 32),
    "activation": "relu",
    **dict.fromkeys(("contraction", "noise", "l2", "dropout"), 0.0),
}


def learning_rate(experiment: Experiment, train: Data) -> float:
    """Chosen for the plain network, and used for all, so that the SAEs get no more tuning."""
    hypermodel = SAEHyperModel((32, 32, 3), kind="conv", reconstruction_weight=0.0, **_PAPER)
    space = keras_tuner.HyperParameters()
    space.Choice("learning_rate", [3e-4, 1e-3, 3e-3])
    x, y = (part[: len(part) // 2] for part in train)
    fit: Settings = {"epochs": 3, "batch_size": BATCH_SIZE, "validation_split": 0.2}
    return experiment.search("search", hypermodel, space, 3, x, y, **fit)["learning_rate"]


def joint(weights: tuple[float, float], rate: float, epochs: int, *data: Data) -> Settings:
    model = models.conv_sae((32, 32, 3), **_PAPER)
    model.compile(keras.optimizers.Adam(rate), loss_weights=weights)
    return _curves(model, epochs, *data)


def two_stage(rate: float, epochs: int, train: Data, test: Data) -> Settings:
    """An autoencoder first, then a head on its frozen codes."""
    model = models.conv_sae((32, 32, 3), learning_rate=rate, **_PAPER)
    model.fit(train[0], None, BATCH_SIZE, epochs, verbose=0)
    codes = model.encode(train[0])
    head = models.dense_sae(
        codes.shape[1],
        num_classes=10,
        units=codes.shape[1],
        activation="linear",
        reconstruction_weight=0.0,
        learning_rate=1e-2,
    )
    return _curves(head, epochs, (codes, train[1]), (model.encode(test[0]), test[1]))


def _curves(model: models.SupervisedAutoencoder, epochs: int, train: Data, test: Data) -> Settings:
    scores: list[float] = []
    watch = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: scores.append(round(accuracy(model, *test), 2))
    )
    history = model.fit(*train, BATCH_SIZE, epochs, verbose=0, callbacks=[watch]).history
    return {"train": [round(100 * share, 2) for share in history["accuracy"]], "test": scores}


def main() -> None:
    options = parser(__doc__).parse_args()
    rows, test_rows, epochs, seeds = (50000, 10000, 100, 5) if options.full else (8000, 4000, 12, 1)
    experiment = Experiment("le_deep", options.out, options.full)
    (x, y), (x_test, y_test) = datasets.load("cifar10")
    data = (x[:rows], y[:rows]), (x_test[:test_rows], y_test[:test_rows])
    keras.config.set_dtype_policy("float32" if options.full else "mixed_bfloat16")
    rate = learning_rate(experiment, data[0])
    runs = {name: partial(joint, weights) for name, weights in WEIGHTS.items()}
    for seed in range(seeds):
        for name, run in {**runs, "two_stage": partial(two_stage)}.items():
            keras.utils.set_random_seed(seed)
            curves = experiment.settings(f"{name}_{seed}", partial(run, rate, epochs, *data))
            print(name, seed, curves["test"], flush=True)


if __name__ == "__main__":
    main()
