"""Schulz et al.'s claim that the transformation speeds up pretraining by plain SGD."""

import math
from functools import partial

import keras
import numpy as np

from keras_sae import datasets, layers, models
from tuning.common import Experiment, Restartable, Settings, parser

# With a momentum this near 1, α and β stay at 0, which leaves the shortcut alone.
VARIANTS = {"transformed": 0.95, "shortcut_only": 1 - 1e-12, "plain": None}
STEPS_A_POINT, BATCH_SIZE, CONTRACTION = 100, 128, 60.0


def build(momentum: float | None) -> models.SupervisedAutoencoder:
    if momentum is None:
        block = keras.Sequential([keras.layers.Dense(units, "tanh") for units in (500, 100)])
    else:
        block = layers.TransformedTanh(500, 100, momentum=momentum)
    encoder = layers.ContractivePenalty(block, CONTRACTION / 784)
    head = keras.layers.Dense(10, "softmax")
    model = models.SupervisedAutoencoder(encoder, head, layers.TiedDecoder(), scaling="global")
    model.build((None, 784))
    model.compile("sgd")
    return model


def measure(momentum: float | None, x: np.ndarray, points: int, seeds: int) -> Settings:
    restartable = Restartable(partial(build, momentum))

    def curve(rate: float, seed: int = 0) -> list[float]:
        model = restartable.fresh(seed)
        model.optimizer.learning_rate = rate
        stop = keras.callbacks.LambdaCallback(
            on_epoch_end=lambda _, logs: setattr(model, "stop_training", not logs["loss"] < 10)
        )
        fit = model.fit(x, None, BATCH_SIZE, points, 0, [stop], steps_per_epoch=STEPS_A_POINT)
        return [round(loss, 5) if loss < 10 else math.inf for loss in fit.history["loss"]]

    # The grid of rates grows by factors of 2 until the best lies inside it.
    curves = {1.0: curve(1.0)}
    while (best := min(sorted(curves), key=lambda r: curves[r][-1])) in (min(curves), max(curves)):
        rate = best / 2 if best == min(curves) else best * 2
        curves[rate] = curve(rate)
    finals = {rate: curves[rate][-1] for rate in sorted(curves)}
    return {
        "learning_rate": best,
        "final_loss_by_rate": {r: v if math.isfinite(v) else None for r, v in finals.items()},
        "curves": [curves[best], *(curve(best, seed) for seed in range(1, seeds))],
    }


def main() -> None:
    options = parser(__doc__).parse_args()
    points, seeds = (100, 5) if options.full else (10, 3)
    experiment = Experiment("schulz_convergence", options.out, options.full)
    x = datasets.load("mnist")[0][0].reshape(-1, 784)
    for name, momentum in VARIANTS.items():
        found = experiment.settings(name, partial(measure, momentum, x, points, seeds))
        print(name, found["final_loss_by_rate"], flush=True)


if __name__ == "__main__":
    main()
