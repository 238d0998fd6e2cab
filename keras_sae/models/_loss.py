"""From a model's outputs for a batch to the `Step` that its objective scores."""

import keras
from keras import ops

from keras_sae._backend import keras_compat, replicas
from keras_sae._backend.tensors import cast
from keras_sae._inputs import Inputs, unwrap
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Tensor
from keras_sae.models._interface import Autoencoder
from keras_sae.models._network import Network
from keras_sae.models._passes import BatchPasses
from keras_sae.objective import ROW_WEIGHT, Objective, Step


def batch_loss(
    network: Network,
    objective: Objective,
    batch: Inputs,
    targets: dict[str, Inputs],
    outputs: dict[str, Inputs],
    weights: dict[str, Tensor],
    training: bool,
) -> Tensor:
    """The loss of a batch. Its targets, outputs and sample weights come by output."""
    model = network.model
    pipeline = network.pipeline
    x, centered = unwrap(batch)
    labels = targets.get("prediction")
    prediction = outputs.get("prediction")
    idle = _idle_weights(model, _trained_outputs(objective, outputs, labels is not None))
    added_losses, regularizers = _penalties(model, idle)  # first: calling a layer clears its losses
    clean = targets.get("reconstruction", x)
    wanted = network.reconstruction_target(clean, outputs["reconstruction"], centered)
    # Not in `compute_metrics`: on JAX that cannot read the kernel, which gives the target.
    objective.metrics.update("reconstruction", wanted, outputs["reconstruction"], weights)
    if pipeline.target and objective.has_default_loss and labels is not None:
        labels, prediction, _ = pipeline.target.pair(labels, prediction, centered)
    step = Step(
        labels=labels,
        prediction=prediction,
        task=pipeline.task,
        reconstructions=pipeline.decoded.pairs(wanted, outputs["reconstruction"], centered),
        sample_weights=weights,
        share=cast(_row_weights(weights, x), model.variable_dtype),
        added_losses=added_losses,
        regularizers=regularizers,
        passes=BatchPasses(network, x, centered),
    )
    loss = objective.loss(step, training)
    if training:
        for weight in idle:  # with no gradient at all, the optimizer would warn
            loss += 0 * cast(ops.sum(weight), loss.dtype)
    return loss


def trial_step(network: Network, x: Inputs, labels: Tensor | None) -> Step:
    """What a term is given for these rows, outside of any `fit`."""
    outputs = network.outputs(x, training=False)
    wanted = network.reconstruction_target(x, outputs["reconstruction"], centered=False)
    return Step(
        labels=labels,
        prediction=outputs.get("prediction"),
        task=network.pipeline.task,
        reconstructions=network.pipeline.decoded.pairs(wanted, outputs["reconstruction"], False),
        sample_weights={},
        share=_row_weights({}, x),
        added_losses=[],
        regularizers=[],
        passes=BatchPasses(network, x, centered=False),
    )


def _row_weights(weights: dict[str, Tensor], x: Inputs) -> Tensor:
    if ROW_WEIGHT in weights:
        return weights[ROW_WEIGHT]
    return ops.ones(ops.shape(arrays.parts(x)[0])[:1])


def _trained_outputs(
    objective: Objective, outputs: dict[str, Inputs], has_labels: bool
) -> list[str]:
    weighted = [name for name in outputs if objective.weights[name]]
    return [name for name in weighted if has_labels or name != "prediction"]


def _idle_weights(model: Autoencoder, trained_outputs: list[str]) -> list[keras.Variable]:
    """The weights of a head or decoder that no loss reaches."""
    active = [model.encoder]
    idle = []
    for output, part in {"prediction": model.head, "reconstruction": model.decoder}.items():
        if output in trained_outputs:
            active.append(part)
        elif part is not None:
            idle += part.trainable_weights
    if not idle:
        return []
    in_use = {id(weight) for part in active for weight in part.weights}
    return [weight for weight in idle if id(weight) not in in_use]


def _penalties(model: Autoencoder, idle: list[keras.Variable]) -> tuple[list[Tensor], list[Tensor]]:
    """The layers' losses, and the weights' regularizers, less those that would erase idle ones."""
    regularized = keras_compat.regularized_weights(model)
    losses = model.losses
    added_count = len(losses) - len(regularized)
    added = [loss for loss in losses[:added_count] if replicas.is_own(loss)]
    idle_ids = {id(weight) for weight in idle}
    by_weight = zip(regularized, losses[added_count:], strict=True)
    regularizers = [loss for weight, loss in by_weight if id(weight) not in idle_ids]
    if model.l2:
        for weight in model.trainable_weights:
            is_kernel = len(weight.shape) > 1
            if is_kernel and weight.regularizer is None and id(weight) not in idle_ids:
                regularizers.append(model.l2 * ops.sum(ops.square(weight)))
    return added, regularizers
