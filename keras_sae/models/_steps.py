"""From a model's outputs for a batch to what its objective, or its user, wants of them."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_sae._backend import keras_compat, replicas
from keras_sae._backend.tensors import cast, to_numpy
from keras_sae._inputs import ROW_WEIGHT, numeric
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Tensor
from keras_sae.models import _inputs
from keras_sae.models._inputs import Port
from keras_sae.models._passes import Passes
from keras_sae.objective import Pair, Step


def loss(
    model: keras.Model,
    inputs: Any,
    targets: dict[str, Any],
    outputs: dict[str, Any],
    weights: dict[str, Tensor],
    training: bool,
) -> Tensor:
    objective, (x, centered) = model._objective, _inputs.opened(inputs)
    labels, prediction = targets.get("prediction"), outputs.get("prediction")
    trained = [
        o for o in outputs if objective.weights[o] and (o != "prediction" or labels is not None)
    ]
    idle = _idle_weights(model, trained)
    added, regularizers = _penalties(model, idle)  # first: calling a layer clears its losses
    wanted = _wanted(model, targets.get("reconstruction", x), centered)
    # Not in `compute_metrics`: on JAX that cannot read the kernel, which gives the target.
    objective.metrics.update("reconstruction", wanted, outputs["reconstruction"], weights)
    if model._target and objective.has_default_loss and labels is not None:
        labels, prediction = model._target.pair(labels, prediction, centered)
    share = weights.get(ROW_WEIGHT)
    step = Step(
        labels,
        prediction,
        model._task,
        _pairs(model, wanted, outputs["reconstruction"], centered),
        weights,
        cast(
            ops.ones(ops.shape(arrays.parts(x)[0])[:1]) if share is None else share,
            model.variable_dtype,
        ),
        added,
        regularizers,
        Passes(model, x, centered),
    )
    total = objective.loss(step, training)
    for weight in idle if training else []:  # with no gradient at all, the optimizer would warn
        total += 0 * cast(ops.sum(weight), total.dtype)
    return total


def reconstruction_error(model: keras.Model, batch: Any) -> np.ndarray:
    x, centered = _inputs.opened(batch)
    decoded, errors = model._decoded(model._encoded(batch), centered), []
    for target, output, is_categorical in _pairs(
        model, _wanted(model, x, centered), decoded, centered
    ):
        cross_entropy = keras.losses.sparse_categorical_crossentropy
        cells = cross_entropy(target, output) if is_categorical else ops.square(output - target)
        errors.append(to_numpy(cells).reshape(len(cells), -1).mean(1))
    return np.mean(errors, axis=0)


def decode(model: keras.Model, codes: Any) -> Any:
    if not model.built:
        raise ValueError("Fit or build the model before you decode with it.")
    codes, shape = numeric("codes", codes), code_shape(model)
    if codes.shape[1:] != shape or not len(codes):
        raise ValueError(
            f"`codes` must have the shape (rows, {', '.join(map(str, shape))}), as `encode` gives "
            f"them. Received: shape={codes.shape}"
        )

    def rows(port: Port, *parts: Tensor) -> np.ndarray:
        values = np.concatenate([to_numpy(part) for part in parts])
        return values.argmax(-1) if port.categories else port.restored(values)

    parts = (ops.convert_to_tensor(part, model.variable_dtype) for part in arrays.slices(codes))
    return arrays.each(rows, model._decoded_ports, *(model._decoded(h, True) for h in parts))


def code_shape(model: keras.Model) -> tuple[int, ...]:
    ports = model._decoded_ports
    features = arrays.each(
        lambda p: keras.KerasTensor((None, *p.shape), model.variable_dtype), ports
    )
    return tuple(model.encoder(features).shape[1:])


def _wanted(model: keras.Model, x: Any, centered: bool) -> Any:
    """The reconstruction's target, in the units of the model's output."""
    if model.kernel:
        return model.kernel(model._scaled(x, centered))
    return arrays.each(lambda _, part: cast(part, model.variable_dtype), model._ports, x)


def _pairs(model: keras.Model, wanted: Any, decoded: Any, centered: bool) -> list[Pair]:
    def pair(port: Port, target: Tensor, output: Tensor) -> Pair:
        return Pair(*port.pair(target, output, centered), bool(port.categories))

    return arrays.parts(arrays.each(pair, model._decoded_ports, wanted, decoded))


def _idle_weights(model: keras.Model, trained_outputs: list[str]) -> list[keras.Variable]:
    """The weights of a head or decoder that no loss reaches."""
    parts = {"prediction": model.head, "reconstruction": model.decoder}
    idle = [
        part for name, part in parts.items() if part is not None and name not in trained_outputs
    ]
    active = [model.encoder, *(parts[name] for name in trained_outputs)] if idle else []
    in_use = {id(weight) for part in active for weight in part.weights}
    return [w for part in idle for w in part.trainable_weights if id(w) not in in_use]


def _penalties(model: keras.Model, idle: list[keras.Variable]) -> tuple[list[Tensor], list[Tensor]]:
    """The layers' losses, and the weights' regularizers, less those that would erase idle ones."""
    owners, losses, skipped = (
        keras_compat.own_regularizers(model),
        model.losses,
        set(map(id, idle)),
    )
    first = len(losses) - len(owners)
    kept = [loss for loss, w in zip(losses[first:], owners, strict=True) if id(w) not in skipped]
    for weight in model.trainable_weights if model.l2 else ():
        if len(weight.shape) > 1 and weight.regularizer is None and id(weight) not in skipped:
            kept.append(model.l2 * ops.sum(ops.square(weight)))
    return list(filter(replicas.is_own, losses[:first])), kept
