"""Every use of Keras's and KerasTuner's internals. `tests/test_keras_compat.py` pins each."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import keras
from keras.src.backend.common.stateless_scope import in_stateless_scope
from keras.src.trainers.compile_utils import MetricsList

if TYPE_CHECKING:  # only a search may import it
    import keras_tuner

# Keras's `fit` passes this to `evaluate` with validation data that it has seen before.
VALIDATION_FLAG = "_use_cached_eval_dataset"


class Call(NamedTuple):
    """One use of an operation in a Functional model."""

    operation: keras.Operation
    inputs: list[keras.KerasTensor]
    outputs: list[keras.KerasTensor]


def direction(metric: keras.Metric) -> str | None:
    """Whether "up" or "down" is better. Keras has no public way to ask."""
    return getattr(metric, "_direction", None)


def direction_metrics(by_name: dict[str, str | None]) -> keras.Metric:
    """Empty metrics, in the one container where callbacks look up which way is better."""
    stand_ins = []
    for name, way in by_name.items():
        if way:
            stand_in = keras.Metric(name=name)
            stand_in._direction = way
            stand_ins.append(stand_in)
    return MetricsList(stand_ins)


def is_direction_metrics(metric: object) -> bool:
    """Whether this is the kind of container that `directions` makes."""
    return isinstance(metric, MetricsList)


def unwrap(scorer: keras.Metric | keras.Loss) -> keras.Metric | keras.Loss | Callable[..., object]:
    """The function inside Keras's generic wrapper, which hides the form that labels must have."""
    if type(scorer) is keras.metrics.MeanMetricWrapper:
        return scorer._fn
    return scorer


def is_stateless() -> bool:
    """Whether a `StatelessScope` would keep an assignment from reaching its variable."""
    return in_stateless_scope()


def resumed_epoch(model: keras.Model) -> int | None:
    """`BackupAndRestore` leaves the epoch to resume from in this attribute, for the loop."""
    return model._initial_epoch


def forget_resumed_epoch(model: keras.Model) -> None:
    """Keras never clears it, so every later `fit` would start there too."""
    model._initial_epoch = None


def sublayers(layer: keras.Layer, recursive: bool = True) -> list[keras.Layer]:
    """The layers in a layer. Only models list theirs publicly."""
    return layer._flatten_layers(include_self=False, recursive=recursive)


def calls(function: keras.Function) -> Iterator[Call]:
    """Each operation of a Functional model, with its inputs and outputs there, in running order.

    The public `layer.input` is that of a layer's first call, which may be in another model.
    """
    for depth in sorted(function._nodes_by_depth, reverse=True):
        for node in function._nodes_by_depth[depth]:
            yield Call(node.operation, node.input_tensors, node.outputs)


def regularized_weights(model: keras.Model) -> list[keras.Variable]:
    """The weights whose regularizers end `model.losses`, in that order."""
    return [weight for weight in model.trainable_weights if weight.regularizer is not None]


def decays(optimizer: keras.Optimizer, weight: keras.Variable) -> bool:
    """Whether weight decay applies. `exclude_from_weight_decay` has no public reader."""
    return optimizer._use_weight_decay(weight)


def jax_variables(model: keras.Model, mode: str) -> list[list[keras.Variable]]:
    """The variables whose values make up the state that JAX's `train_step` or `test_step` takes."""
    groups = [model.trainable_variables, model.non_trainable_variables]
    if mode == "train":
        groups.append(model.optimizer.variables)
    groups.append(model.metrics_variables)
    return groups


def is_trial_checkpoint(callback: keras.callbacks.Callback) -> bool:
    """KerasTuner does not export the callback that keeps a trial's weights and objective."""
    return type(callback).__name__ == "SaveBestEpoch"


def tuner_of(callback: keras.callbacks.Callback) -> "keras_tuner.Tuner | None":
    """A hypermodel meets its tuner only through a callback that KerasTuner does not export."""
    if type(callback).__name__ != "TunerCallback":
        return None
    return getattr(callback, "tuner", None)


def after_search(tuner: "keras_tuner.Tuner", check: Callable[["keras_tuner.Oracle"], None]) -> None:
    """Run `check(oracle)` when the search ends. Stock tuners give a hypermodel no such hook."""
    if "on_search_end" in vars(tuner):  # an earlier trial has set the hook
        return
    original = tuner.on_search_end

    def on_search_end() -> None:
        original()
        check(tuner.oracle)

    tuner.on_search_end = on_search_end
