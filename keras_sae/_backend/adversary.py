"""The mathematics of virtual adversarial training (Miyato et al. 2018).

`outputs` says what a prediction holds: "classification", "multilabel" or "regression" values.
"""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from keras_sae._backend import autodiff
from keras_sae._utils.arguments import Tensor

_TINY = 1e-20
_RIVAL_TEMPERATURE = 3.0  # above 1, so that more than the runner-up steers the step


def worst_step(
    predict: Callable[[Tensor], Tensor], x: Tensor, outputs: str, seed: Any
) -> tuple[Tensor, Tensor]:
    """The prediction, and for each row the step of length 1 that upsets it most. No gradient."""
    x = ops.stop_gradient(x)
    clean, pullback = autodiff.vjp(lambda x: _scores(ops.cast(predict(x), x.dtype), outputs), x)
    clean = ops.stop_gradient(clean)
    push = _up_or_down(clean, seed) if outputs == "regression" else _down(clean)
    slope = ops.stop_gradient(pullback(push))
    length = ops.sqrt(ops.sum(ops.square(slope), tuple(range(1, len(x.shape))), keepdims=True))
    if outputs != "regression":
        clean = ops.exp(clean[..., 0] if outputs == "multilabel" else clean)
    return clean, ops.divide_no_nan(slope, length)


def divergence(clean: Tensor, moved: Tensor, outputs: str) -> Tensor:
    """For each row: Kullback-Leibler's, or squared error in regression."""
    before, after = _scores(clean, outputs), _scores(ops.cast(moved, clean.dtype), outputs)
    if outputs == "regression":
        return ops.mean(ops.square(after - before), axis=1)
    change = ops.sum(ops.exp(before) * (before - after), axis=-1)
    return ops.mean(change, axis=1) if outputs == "multilabel" else change


def _scores(prediction: Tensor, outputs: str) -> Tensor:
    if outputs == "multilabel":  # each label is a choice between two classes
        prediction = ops.stack([prediction, 1 - prediction], axis=-1)
    return prediction if outputs == "regression" else ops.log(ops.relu(prediction) + _TINY)


def _down(log_probabilities: Tensor) -> Tensor:
    """Away from the leading class, and towards its rivals."""
    classes, dtype = log_probabilities.shape[-1], log_probabilities.dtype
    leader = ops.one_hot(ops.argmax(log_probabilities, axis=-1), classes, dtype=dtype)
    return ops.softmax(log_probabilities / _RIVAL_TEMPERATURE - 1e4 * leader) - leader


def _up_or_down(outputs: Tensor, seed: Any) -> Tensor:
    """At random, or every prediction would drift one way."""
    draws = keras.random.uniform(ops.shape(outputs), seed=seed)
    return ops.cast(ops.where(draws < 0.5, -1.0, 1.0), outputs.dtype)
