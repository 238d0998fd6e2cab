"""Variants of the recipe on MNIST, with no convolution, scored on 10,000 held-out training rows."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from keras_sae import datasets, layers, models
from tuning.common import Experiment, Settings, accuracy, parser
from tuning.experiments.semi_mnist import EPOCHS, mnist

DRAWS = 1
LABELS = 1000
ROWS = 50_000  # the other training rows are held out
_COMPONENTS = 100
_UNITS = (512, 256)

Tensor = Any  # of the backend


class Ladder(keras.layers.Layer):
    """The default encoder, with the ladder's denoising cost at each layer (Rasmus et al. 2015).

    A noisy pass goes up. Coming down, each layer's clean value is estimated from its noisy one,
    shrunk towards a mean by an amount, both of which the layer above sets.
    """

    def __init__(self, noise: float = 0.3, costs: tuple[float, ...] = (3.0, 0.3, 0.3)) -> None:
        super().__init__()
        self.costs = costs
        self.noise = keras.layers.GaussianNoise(noise)
        self.up = [keras.layers.Dense(units) for units in _UNITS]
        self.norms = [keras.layers.LayerNormalization() for _ in self.up]
        self.down = [keras.layers.Dense(units) for units in (_COMPONENTS, *_UNITS)]
        self.gates = [self.add_weight((2, units), "zeros") for units in (_COMPONENTS, *_UNITS)]

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        self.call(ops.zeros((1, input_shape[-1])), training=True)

    def call(self, x: Tensor, training: bool | None = None) -> Tensor:
        clean = self._levels(x, is_noisy=False)
        if training:
            noisy = self._levels(x, is_noisy=True)
            estimate = noisy[-1]
            for level in (2, 1, 0):
                mean = self.down[level](estimate)
                slope, offset = ops.unstack(self.gates[level])
                estimate = mean + (noisy[level] - mean) * ops.sigmoid(slope * mean + offset)
                error = ops.mean(ops.square(estimate - clean[level])) / ops.var(clean[level])
                self.add_loss(self.costs[level] * error)
        return ops.gelu(clean[-1])

    def _levels(self, x: Tensor, is_noisy: bool) -> list[Tensor]:
        """The input, and each layer's output before its activation."""
        levels = [self.noise(x, training=is_noisy)]
        for depth, (dense, norm) in enumerate(zip(self.up, self.norms, strict=True)):
            below = ops.gelu(levels[-1]) if depth else levels[-1]
            levels.append(self.noise(norm(dense(below)), training=is_noisy))
        return levels


def _ladder() -> Settings:
    return {"encoder": keras.Sequential([layers.PrincipalComponents(_COMPONENTS), Ladder()])}


# Each has a title, and makes its options only once the seed is set, since they may hold layers.
VARIANTS: dict[str, tuple[str, Callable[[], Settings]]] = {
    "defaults": ("The defaults", lambda: {}),
    "wide": ("Twice the width", lambda: {"units": (1024, 512)}),
    "averaged": ("Weight averaging", lambda: {"averages": True}),
    "noise": ("Input noise of 0.7", lambda: {"noise": 0.7}),
    "sharp": ("That noise, and `entropy=0.7`", lambda: {"noise": 0.7, "entropy": 0.7}),
    "ladder": ("The ladder's denoising", _ladder),
}


def error(draw: int, averages: bool = False, **options: Any) -> float:
    """On the held-out rows, in percent."""
    (x, y), _ = mnist()
    model = models.semi_supervised_sae((28, 28), num_classes=10, **options)
    if averages:
        model.compile(keras.optimizers.Adam(5e-3, use_ema=True, ema_momentum=0.998))
    model.fit(x[:ROWS], datasets.hide_labels(y[:ROWS], LABELS, seed=draw), epochs=EPOCHS, verbose=0)
    return 100 - accuracy(model, x[ROWS:], y[ROWS:])


def main() -> None:
    experiment = Experiment("semi_tries", parser(__doc__).parse_args().out)
    for draw in range(DRAWS):
        for name, (_, options) in VARIANTS.items():
            if experiment.missing(name, "draw", [draw]):
                keras.utils.set_random_seed(draw)
                experiment.record(name, draw=draw, error=error(draw, **options()))


if __name__ == "__main__":
    main()
