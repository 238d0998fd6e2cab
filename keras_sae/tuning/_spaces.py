"""The default search space of each builder. What the user has fixed is not declared."""

from collections.abc import Callable
from typing import Any

from keras_tuner import HyperParameters

from keras_sae import models

BUILDERS: dict[str, Callable[..., models.SupervisedAutoencoder]] = {
    "dense": models.dense_sae,
    "two_layer": models.two_layer_sae,
    "kernel": models.kernel_sae,
    "conv": models.conv_sae,
}


def _choice(name: str, values: list[Any], default: Any) -> Callable[[HyperParameters], Any]:
    return lambda hp: hp.Choice(name, values, default=default)


def _log_range(name: str, low: float, high: float, default: float) -> Callable[..., float]:
    return lambda hp: hp.Float(name, low, high, sampling="log", default=default)


def _dense_widths(hp: HyperParameters) -> list[int]:
    units = hp.Choice("units", [32, 64, 128, 256, 512], default=256)
    return [max(1, units // 2**index) for index in range(hp.Int("depth", 1, 3, default=1))]


def _two_layer_widths(hp: HyperParameters) -> list[int]:
    hidden = hp.Choice("hidden_units", [125, 250, 500, 1000], default=500)
    return [hidden, hp.Choice("units", [25, 50, 100, 200], default=100)]


def _conv_filters(hp: HyperParameters) -> list[int]:
    filters = hp.Choice("filters", [8, 16, 32], default=32)
    return [filters, 2 * filters]


def _conv_widths(hp: HyperParameters) -> list[int]:
    units = hp.Choice("units", [128, 256, 512], default=256)
    return [units, max(1, units // 4)]


# Regularisers are lists, not ranges, so that a search can turn each one off.
_COMMON = {
    "learning_rate": _log_range("learning_rate", 3e-4, 1e-2, 1e-3),
    "reconstruction_weight": _log_range("reconstruction_weight", 0.01, 30.0, 1.0),
    "contraction": _choice("contraction", [0.0, 0.01, 0.1, 1.0], 0.0),
    "noise": _choice("noise", [0.0, 0.03, 0.1, 0.3], 0.0),
    "l2": _choice("l2", [0.0, 1e-6, 1e-5, 1e-4], 0.0),
    "dropout": _choice("dropout", [0.0, 0.1, 0.3], 0.0),
}
_BY_KIND: dict[str, dict[str, Callable[[HyperParameters], Any]]] = {
    "dense": {
        "units": _dense_widths,
        "activation": _choice("activation", ["relu", "tanh", "sigmoid"], "relu"),
    },
    "two_layer": {"units": _two_layer_widths},
    "kernel": {
        "centers": _choice("centers", [250, 500, 1000], 1000),
        "bandwidth": _log_range("bandwidth", 0.35, 2.0, 1.0),
        "units": _choice("units", [32, 64, 128], 64),
    },
    "conv": {
        "filters": _conv_filters,
        "units": _conv_widths,
        "activation": _choice("activation", ["relu", "elu"], "relu"),
    },
}
# Builder options that are searched only if the user declares a hyperparameter of that name.
_ON_REQUEST = (
    "kernel_size",
    "labeled_share",
    "neighbors",
    "probes",
    "reconstruction_loss",
    "scaling",
    "tied",
    "transformed",
)


def choose(hp: HyperParameters, kind: str, fixed: dict[str, Any]) -> dict[str, Any]:
    """The builder's arguments for one trial."""
    space = {**_COMMON, **_BY_KIND[kind]}
    drawn = {name: draw(hp) for name, draw in space.items() if name not in fixed}
    return {**declared(hp, _ON_REQUEST), **drawn, **fixed}


def declared(hp: HyperParameters, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: hp.values[name] for name in names if name in hp.values}
