"""The mathematics of virtual adversarial training (Miyato et al. 2018).

`outputs` names what a prediction holds: "classification", "multilabel" or "regression" values.
"""

from collections.abc import Callable

import keras
from keras import ops

from keras_sae._backend import autodiff
from keras_sae._backend.tensors import random_signs
from keras_sae._utils.arguments import Tensor

_TINY = 1e-20  # keeps the logarithm of a zero probability finite
_RIVAL_TEMPERATURE = 3.0  # above 1, so that more than the runner-up steers the step
_MASK = 1e4  # taken from a logit, it leaves that class out of a softmax


def worst_step(
    predict: Callable[[Tensor], Tensor], x: Tensor, outputs: str, seed: keras.random.SeedGenerator
) -> tuple[Tensor, Tensor]:
    """The prediction, and for each row the step of length 1 that upsets it most. No gradient."""
    x = ops.stop_gradient(x)
    scores, pullback = autodiff.vjp(lambda x: _scores(ops.cast(predict(x), x.dtype), outputs), x)
    scores = ops.stop_gradient(scores)
    # A regression is pushed up or down at random, or every prediction would drift one way.
    push = random_signs(scores, seed) if outputs == "regression" else _towards_rivals(scores)
    slope = ops.stop_gradient(pullback(push))
    row_axes = tuple(range(1, len(x.shape)))
    length = ops.sqrt(ops.sum(ops.square(slope), row_axes, keepdims=True))
    return _prediction(scores, outputs), ops.divide_no_nan(slope, length)


def divergence(clean: Tensor, moved: Tensor, outputs: str) -> Tensor:
    """For each row: Kullback-Leibler's, or squared error in regression."""
    before = _scores(clean, outputs)
    after = _scores(ops.cast(moved, clean.dtype), outputs)
    if outputs == "regression":
        return ops.mean(ops.square(after - before), axis=1)
    change = ops.sum(ops.exp(before) * (before - after), axis=-1)
    if outputs == "multilabel":
        return ops.mean(change, axis=1)
    return change


def _scores(prediction: Tensor, outputs: str) -> Tensor:
    """Log-probabilities along the last axis, or a regression's values as they are."""
    if outputs == "regression":
        return prediction
    if outputs == "multilabel":  # each label is a choice between two classes
        prediction = ops.stack([prediction, 1 - prediction], axis=-1)
    return ops.log(ops.relu(prediction) + _TINY)


def _prediction(scores: Tensor, outputs: str) -> Tensor:
    """The inverse of `_scores`."""
    if outputs == "regression":
        return scores
    if outputs == "multilabel":
        scores = scores[..., 0]
    return ops.exp(scores)


def _towards_rivals(log_probabilities: Tensor) -> Tensor:
    """The change of scores that leads away from the leading class, and towards its rivals."""
    classes = log_probabilities.shape[-1]
    leading_class = ops.argmax(log_probabilities, axis=-1)
    leader = ops.one_hot(leading_class, classes, dtype=log_probabilities.dtype)
    rivals = ops.softmax(log_probabilities / _RIVAL_TEMPERATURE - _MASK * leader)
    return rivals - leader
