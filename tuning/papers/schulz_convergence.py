"""Schulz et al.'s claim that the transformation speeds up pretraining by plain SGD."""

import math
from functools import partial

import keras
import numpy as np

from keras_sae import datasets, layers, models
from tuning.common import Experiment, Restartable, Settings, parser

# With a momentum this near 1, α and β stay at 0, which leaves the shortcut alone.
VARIANTS = {"transformed": 0.95, "shortcut_only": 1 - 1e-12, "plain": None}
STEPS_A_POINT = 100
BATCH_SIZE = 128
CONTRACTION = 60.0
DIVERGED = 10  # a run whose loss reaches this is stopped


def build(momentum: float | None) -> models.SupervisedAutoencoder:
    """The model around a transformed block, or with no momentum, around two plain layers."""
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


def curve(
    restartable: Restartable, x: np.ndarray, points: int, rate: float, seed: int = 0
) -> list[float]:
    """The mean loss of each `STEPS_A_POINT` steps. It ends in infinity if training diverges."""
    model = restartable.fresh(seed)
    model.optimizer.learning_rate = rate

    def stop_if_diverged(epoch: int, logs: dict[str, float]) -> None:
        model.stop_training = not logs["loss"] < DIVERGED  # true of NaN too

    fit = model.fit(
        x,
        batch_size=BATCH_SIZE,
        epochs=points,
        steps_per_epoch=STEPS_A_POINT,
        callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=stop_if_diverged)],
        verbose=0,
    )
    return [_as_point(loss) for loss in fit.history["loss"]]


def _as_point(loss: float) -> float:
    return round(loss, 5) if loss < DIVERGED else math.inf


def _for_json(loss: float) -> float | None:
    return loss if math.isfinite(loss) else None


def measure(momentum: float | None, x: np.ndarray, points: int, seeds: int) -> Settings:
    """Find the best learning rate, and give each seed's curve at that rate."""
    curve_at = partial(curve, Restartable(partial(build, momentum)), x, points)
    # The grid of rates grows by factors of 2 until the best lies inside it.
    best = 1.0
    curves = {best: curve_at(best)}
    while best in (min(curves), max(curves)):
        new_rate = best / 2 if best == min(curves) else best * 2
        curves[new_rate] = curve_at(new_rate)
        best = min(sorted(curves), key=lambda rate: curves[rate][-1])
    return {
        "learning_rate": best,
        "final_loss_by_rate": {rate: _for_json(curves[rate][-1]) for rate in sorted(curves)},
        "curves": [curves[best], *(curve_at(best, seed) for seed in range(1, seeds))],
    }


def main() -> None:
    options = parser(__doc__).parse_args()
    points = 100 if options.full else 10
    seeds = 5 if options.full else 3
    experiment = Experiment("schulz_convergence", options.out, options.full)
    (images, _), _ = datasets.load("mnist")
    x = images.reshape(-1, 784)
    for name, momentum in VARIANTS.items():
        found = experiment.settings(name, partial(measure, momentum, x, points, seeds))
        print(name, found["final_loss_by_rate"], flush=True)


if __name__ == "__main__":
    main()
