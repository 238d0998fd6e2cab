"""The default search space of each builder. What the user has fixed is not declared."""

from collections.abc import Callable
from typing import Any

import keras
from keras_tuner import HyperParameters

from keras_sae import models

BUILDERS: dict[str, Callable[..., models.SupervisedAutoencoder]] = {
    "dense": models.dense_sae,
    "two_layer": models.two_layer_sae,
    "kernel": models.kernel_sae,
    "conv": models.conv_sae,
    "semi_supervised": models.semi_supervised_sae,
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


def _semi_supervised_widths(hp: HyperParameters) -> list[int]:
    units = hp.Choice("units", [128, 256, 512, 1024], default=512)
    return [units, max(1, units // 2)]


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
    "semi_supervised": {
        "learning_rate": _log_range("learning_rate", 1e-3, 1e-2, 5e-3),
        "units": _semi_supervised_widths,
        "radius": _log_range("radius", 0.1, 0.6, 0.25),
        "entropy": _choice("entropy", [0.0, 0.1, 0.3], 0.3),
        "contraction": lambda hp: hp.values.get("contraction", 0.0),  # `radius` does its work
    },
}
# Builder options that are searched only if the user declares a hyperparameter of that name.
_ON_REQUEST = (
    "adversarial",
    "balance",
    "components",
    "kernel_size",
    "labeled_share",
    "neighbor_noise",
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
    parts = {name: fixed[name] for name in ("encoder", "decoder") if fixed.get(name) is not None}
    if "encoder" in parts:
        space.pop("units")
    fixed = fixed | {name: _copy(part) for name, part in parts.items()}
    drawn = {name: draw(hp) for name, draw in space.items() if name not in fixed}
    return {**declared(hp, _ON_REQUEST), **drawn, **fixed}


def _copy(part: keras.Layer) -> keras.Layer:
    """No trial may go on from the weights of another, so each trains a copy of the user's part."""
    if isinstance(part, keras.Sequential | keras.Function):
        copy = keras.models.clone_model(part, recursive=True)
    else:
        copy = part.from_config(part.get_config())
    if part.built:
        if not copy.built:
            copy.build_from_config(part.get_build_config())
        copy.set_weights(part.get_weights())
    return copy


def declared(hp: HyperParameters, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: hp.values[name] for name in names if name in hp.values}
