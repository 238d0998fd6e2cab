"""The default search space of each builder. What the user has fixed is not declared."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
from keras_tuner import HyperParameters

from keras_sae import models, zoo
from keras_sae._backend import structure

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
_WHITENED = {
    "learning_rate": _log_range("learning_rate", 3e-3, 2e-2, 1e-2),
    "l2": _log_range("l2", 1e-3, 0.1, 1e-2),
    "bandwidth": _log_range("bandwidth", 0.5, 3.0, 1.0),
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
    "whiten",
)


_FINE_TUNING = {
    "learning_rate": _log_range("learning_rate", 1e-4, 1e-2, 1e-3),
    "reconstruction_weight": _COMMON["reconstruction_weight"],
}


class Space(NamedTuple):
    builder: Callable[..., models.SupervisedAutoencoder]
    searched: dict[str, Callable[[HyperParameters], Any]]
    on_request: Sequence[str]

    def choose(self, hp: HyperParameters, fixed: dict[str, Any]) -> dict[str, Any]:
        """The builder's arguments for one trial."""
        # No trial may go on from the weights of another, so each trains a copy of a user's part.
        parts = {n: structure.copy(v) for n, v in fixed.items() if isinstance(v, keras.Layer)}
        settled = {*fixed, *["units"] * (fixed.get("encoder") is not None)}
        settled |= {"noise", "contraction"} if not _takes_noise(fixed.get("encoder")) else set()
        is_whitened = self.builder is models.kernel_sae and fixed.get("whiten")
        searched = {**self.searched, **(_WHITENED if is_whitened else {})}
        drawn = {name: draw(hp) for name, draw in searched.items() if name not in settled}
        return {**declared(hp, self.on_request), **drawn, **fixed, **parts}


def space_of(kind: Any) -> Space:
    for name, builder in BUILDERS.items():
        if kind in (name, builder):
            return Space(builder, {**_COMMON, **_BY_KIND[name]}, _ON_REQUEST)
    if callable(kind):
        parameters = inspect.signature(kind).parameters
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        searched = {name: draw for name, draw in _COMMON.items() if takes_any or name in parameters}
        return Space(kind, searched, [*parameters, *(_ON_REQUEST if takes_any else ())])
    if kind in zoo.names():
        return Space(functools.partial(_from_zoo, kind), _FINE_TUNING, ())
    raise ValueError(
        f"`kind` must be one of {list(BUILDERS)}, a name in `zoo.names()`, or a function that "
        f"builds a model. Received: kind={kind!r}"
    )


def declared(hp: HyperParameters, names: Sequence[str]) -> dict[str, Any]:
    return {name: hp.values[name] for name in names if name in hp.values}


def _takes_noise(encoder: Any) -> bool:
    return not isinstance(encoder, keras.Layer) or (
        not (isinstance(encoder, keras.Function) and isinstance(encoder.input, dict))
        and not any(map(structure.takes_no_scaled_values, structure.within(encoder)))
    )


def _from_zoo(
    name: str, input_shape: Any, *, learning_rate: float, reconstruction_weight: float, **head: Any
) -> models.SupervisedAutoencoder:
    model = zoo.load(name, input_shape=input_shape, **head)
    weights = {"reconstruction": reconstruction_weight}
    model.compile(keras.optimizers.Adam(learning_rate), loss_weights=weights)
    return model
