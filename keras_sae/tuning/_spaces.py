"""The default search space of each builder. What the user has fixed is not declared.

The hyperparameters' names, and the order in which they are declared, are stored in each search.
"""

import functools
import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import keras
from keras_tuner import HyperParameters

from keras_sae import _zoo, models, zoo
from keras_sae._backend import structure
from keras_sae._utils.arguments import FilePath

Builder: TypeAlias = Callable[..., models.SupervisedAutoencoder]
Arguments: TypeAlias = dict[str, Any]  # a builder's keywords
# Declares the hyperparameters behind one argument, and returns its value in this trial.
_Draw: TypeAlias = Callable[[HyperParameters], object]

_BUILDERS: dict[str, Builder] = {
    "dense": models.dense_sae,
    "two_layer": models.two_layer_sae,
    "kernel": models.kernel_sae,
    "conv": models.conv_sae,
    "semi_supervised": models.semi_supervised_sae,
}


@dataclass(frozen=True)
class _Choice:
    """Draws one of the values."""

    name: str
    values: Sequence[float | str]
    default: float | str

    def __call__(self, hp: HyperParameters) -> float | str:
        return hp.Choice(self.name, self.values, default=self.default)


@dataclass(frozen=True)
class _LogRange:
    """Draws from a range, evenly on a logarithmic scale."""

    name: str
    low: float
    high: float
    default: float

    def __call__(self, hp: HyperParameters) -> float:
        return hp.Float(self.name, self.low, self.high, sampling="log", default=self.default)


def _dense_widths(hp: HyperParameters) -> list[int]:
    units = hp.Choice("units", [32, 64, 128, 256, 512], default=256)
    depth = hp.Int("depth", 1, 3, default=1)
    return [max(1, units // 2**index) for index in range(depth)]


def _two_layer_widths(hp: HyperParameters) -> list[int]:
    hidden = hp.Choice("hidden_units", [125, 250, 500, 1000], default=500)
    units = hp.Choice("units", [25, 50, 100, 200], default=100)
    return [hidden, units]


def _conv_filters(hp: HyperParameters) -> list[int]:
    filters = hp.Choice("filters", [8, 16, 32], default=32)
    return [filters, 2 * filters]


def _conv_widths(hp: HyperParameters) -> list[int]:
    units = hp.Choice("units", [128, 256, 512], default=256)
    return [units, max(1, units // 4)]


def _semi_supervised_widths(hp: HyperParameters) -> list[int]:
    units = hp.Choice("units", [128, 256, 512, 1024], default=512)
    return [units, max(1, units // 2)]


def _contraction_on_request(hp: HyperParameters) -> float:
    """Off unless the user declares it, since `radius` does its work."""
    return hp.values.get("contraction", 0.0)


# Regularisers are lists, not ranges, so that a search can turn each one off.
_COMMON: dict[str, _Draw] = {
    "learning_rate": _LogRange("learning_rate", 3e-4, 1e-2, 1e-3),
    "reconstruction_weight": _LogRange("reconstruction_weight", 0.01, 30.0, 1.0),
    "contraction": _Choice("contraction", [0.0, 0.01, 0.1, 1.0], 0.0),
    "noise": _Choice("noise", [0.0, 0.03, 0.1, 0.3], 0.0),
    "l2": _Choice("l2", [0.0, 1e-6, 1e-5, 1e-4], 0.0),
    "dropout": _Choice("dropout", [0.0, 0.1, 0.3], 0.0),
}
_BY_KIND: dict[str, dict[str, _Draw]] = {
    "dense": {
        "units": _dense_widths,
        "activation": _Choice("activation", ["relu", "tanh", "sigmoid"], "relu"),
    },
    "two_layer": {"units": _two_layer_widths},
    "kernel": {
        "centers": _Choice("centers", [250, 500, 1000], 1000),
        "bandwidth": _LogRange("bandwidth", 0.35, 2.0, 1.0),
        "units": _Choice("units", [32, 64, 128], 64),
    },
    "conv": {
        "filters": _conv_filters,
        "units": _conv_widths,
        "activation": _Choice("activation", ["relu", "elu"], "relu"),
    },
    "semi_supervised": {
        "learning_rate": _LogRange("learning_rate", 1e-3, 1e-2, 5e-3),
        "units": _semi_supervised_widths,
        "radius": _LogRange("radius", 0.1, 0.6, 0.25),
        "entropy": _Choice("entropy", [0.0, 0.1, 0.3], 0.3),
        "contraction": _contraction_on_request,
    },
}
# For a kernel model with `whiten=True`, in place of the usual ranges.
_WHITENED: dict[str, _LogRange] = {
    "learning_rate": _LogRange("learning_rate", 3e-3, 2e-2, 1e-2),
    "l2": _LogRange("l2", 1e-3, 0.1, 1e-2),
    "bandwidth": _LogRange("bandwidth", 0.5, 3.0, 1.0),
}
# The same where `whiten` is searched. KerasTuner loses the value of a name that has two conditions,
# so these have names of their own.
_IF_WHITENED = {name: replace(draw, name=f"whitened_{name}") for name, draw in _WHITENED.items()}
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
# For a zoo entry, whose architecture is given.
_FINE_TUNING: dict[str, _Draw] = {
    "learning_rate": _LogRange("learning_rate", 1e-4, 1e-2, 1e-3),
    "reconstruction_weight": _COMMON["reconstruction_weight"],
}


class SearchSpace(NamedTuple):
    """A builder, and where each of its arguments comes from."""

    builder: Builder
    fixed: Arguments
    searched: dict[str, _Draw]
    on_request: Sequence[str]  # passed on only if the user declares such a hyperparameter
    may_search_whiten: bool = False

    def arguments(self, hp: HyperParameters) -> Arguments:
        """The builder's arguments for one trial."""
        fixed = {name: _own_copy(value) for name, value in self.fixed.items()}
        settled = self._settled()
        searches_whiten = self.may_search_whiten and _leaves_whiten_open(hp)
        drawn = {name: draw(hp) for name, draw in self.searched.items() if name not in settled}
        if searches_whiten:
            drawn |= _whitening(hp)
        return {**declared(hp, self.on_request), **drawn, **fixed}

    def _settled(self) -> set[str]:
        """The arguments that are fixed, or that a given encoder rules out."""
        settled = set(self.fixed)
        encoder = self.fixed.get("encoder")
        if encoder is not None:
            settled.add("units")
        is_layer = isinstance(encoder, keras.Layer)
        if models.is_entry(encoder) or (is_layer and not _takes_noise(encoder)):
            settled |= {"noise", "contraction"}
        return settled


def space_of(kind: FilePath | Builder, fixed: Arguments, has_weights: bool) -> SearchSpace:
    """The space for one of our builders, a function of the user's, or a zoo entry.

    `has_weights` tells that every trial starts from given weights, which whitening would add to.
    """
    for name, builder in _BUILDERS.items():
        if kind in (name, builder):
            searched = _COMMON | _BY_KIND[name]
            if name == "kernel" and fixed.get("whiten"):
                searched |= _WHITENED
            is_open = not has_weights and fixed.keys().isdisjoint(["whiten", *_WHITENED])
            return SearchSpace(builder, fixed, searched, _ON_REQUEST, name == "kernel" and is_open)
    if callable(kind):
        return _space_of_function(kind, fixed)
    if isinstance(kind, str | os.PathLike) and (_zoo.is_entry(kind) or os.path.isdir(kind)):
        zoo.info(kind)  # refuses a folder that is no entry
        return SearchSpace(functools.partial(_from_zoo, kind), fixed, _FINE_TUNING, on_request=())
    raise ValueError(
        f"`kind` must be one of {list(_BUILDERS)}, a name in `zoo.names()`, a folder that "
        f"`zoo.save` wrote, or a function that builds a model. Received: kind={kind!r}"
    )


def declared(hp: HyperParameters, names: Sequence[str]) -> Arguments:
    """The values of those among `names` that the search has as hyperparameters."""
    return {name: hp.values[name] for name in names if name in hp.values}


def _leaves_whiten_open(hp: HyperParameters) -> bool:
    """Not if it is declared, or a range that depends on it: by the user, or by a stored search."""
    names = {entry.name for entry in hp.space}
    if any(draw.name in names or draw.name in hp.values for draw in _IF_WHITENED.values()):
        return True
    return "whiten" not in names and hp.values.keys().isdisjoint(_WHITENED)


def _whitening(hp: HyperParameters) -> Arguments:
    """`whiten`, and where it is on, the values that replace the usual ones."""
    whiten = hp.Boolean("whiten", default=False)
    with hp.conditional_scope("whiten", [True]):
        values = {name: draw(hp) for name, draw in _IF_WHITENED.items()}
    if not whiten:
        return {"whiten": False}
    return {"whiten": True, **values}


def _space_of_function(builder: Builder, fixed: Arguments) -> SearchSpace:
    """It searches those of the common arguments that the function takes."""
    parameters = inspect.signature(builder).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return SearchSpace(builder, fixed, _COMMON, [*parameters, *_ON_REQUEST])
    searched = {name: draw for name, draw in _COMMON.items() if name in parameters}
    return SearchSpace(builder, fixed, searched, list(parameters))


def _own_copy(value: object) -> object:
    """No trial may go on from the weights of another, so each trains a copy of a user's layer."""
    if isinstance(value, keras.Layer):
        return structure.copy(value)
    return value


def _takes_noise(encoder: keras.Layer) -> bool:
    if isinstance(encoder, keras.Function) and isinstance(encoder.input, dict):
        return False
    return not any(map(structure.needs_unscaled_input, structure.all_layers(encoder)))


def _from_zoo(
    name: FilePath,
    input_shape: Sequence[int] | None,
    *,
    learning_rate: float,
    reconstruction_weight: float,
    **head: int | None,
) -> models.SupervisedAutoencoder:
    """The builder for fine-tuning a zoo entry."""
    model = zoo.load(name, input_shape=input_shape, revision=None, **head)
    loss_weights = {"reconstruction": reconstruction_weight}
    model.compile(keras.optimizers.Adam(learning_rate), loss_weights=loss_weights)
    return model
