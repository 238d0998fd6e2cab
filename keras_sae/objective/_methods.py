"""Two standard methods for few labels. They use only what a term of the user's own can."""

import keras
from keras import ops

from keras_sae._utils.arguments import Config, Tensor, non_negative
from keras_sae.objective._terms import Step, Term, Weight

_TINY = 1e-20  # keeps the logarithm of a probability of 0, and its gradient, finite


class _Method(Term):
    needs_labels = True

    def __reduce__(self) -> tuple[object, ...]:
        """By its config, since scikit-learn copies its arguments and a seed generator cannot be."""
        return type(self).from_config, (self.get_config(),)


@keras.saving.register_keras_serializable(package="keras_sae")
class PseudoLabel(_Method):
    """An unlabeled row's confident prediction becomes the label of its strong view.

        [q_c ≥ τ · p̃_c / max p̃] · -log f(strong(x))_c,    q = f(x), c = argmax q

    τ is a moving mean of the confidence max q, and p̃ one of q itself. So the threshold rises as the
    model learns, and is lower for the classes that it seldom predicts. Classification only.

    Args:
        weight: Its factor in the loss.
        threshold: A fixed one for all classes, as in FixMatch, which takes 0.95.
        momentum: Of both moving means.
        noise: Of the strong view; see `Step.strong_view`.

    Reference:
        FixMatch (Sohn et al. 2020), with the self-adaptive threshold of FreeMatch (Wang et al.
        2023).
    """

    name = "pseudo_label"

    def __init__(
        self,
        weight: Weight = 1.0,
        *,
        threshold: float | None = None,
        momentum: float = 0.99,
        noise: float = 0.3,
    ) -> None:
        super().__init__(weight)
        self.threshold = (
            None if threshold is None else non_negative("threshold", threshold, below=1)
        )
        self.momentum = non_negative("momentum", momentum, below=1)
        self.noise = non_negative("noise", noise)
        self.seed = keras.random.SeedGenerator()

    def attach(self, model: keras.Model) -> None:
        if model.task is None:  # a plain autoencoder never runs it
            return
        if model.task != "classification":
            raise ValueError(f"`PseudoLabel` needs a classification, but the task is {model.task}.")
        self.confidence = _state(1 / model.num_outputs, model)
        self.class_means = _state(ops.full((model.num_outputs,), 1 / model.num_outputs), model)

    def __call__(self, step: Step) -> Tensor:
        q = ops.stop_gradient(step.predict(step.inputs))
        is_open = ops.cast(ops.logical_not(step.is_labeled), q.dtype)
        confidence = ops.max(q, axis=1)
        guess = ops.one_hot(ops.argmax(q, axis=1), q.shape[1], dtype=q.dtype)
        threshold = self.threshold
        if threshold is None:
            self._update(q, is_open * step.row_weights)
            by_class = self.confidence * self.class_means / ops.max(self.class_means)
            threshold = ops.sum(guess * by_class, axis=1)
        p = step.predict(step.strong_view(self.seed, self.noise))
        cross_entropy = -ops.sum(guess * ops.log(p + _TINY), axis=1)
        return is_open * ops.cast(confidence >= threshold, q.dtype) * cross_entropy

    def get_config(self) -> Config:
        own = {"threshold": self.threshold, "momentum": self.momentum, "noise": self.noise}
        return {**super().get_config(), **own}

    def _update(self, q: Tensor, counts: Tensor) -> None:
        """A batch with no unlabeled row changes nothing."""
        steps = (1 - self.momentum) * ops.divide_no_nan(counts, ops.sum(counts))
        rise = ops.sum(steps * (ops.max(q, axis=1) - self.confidence))
        shift = ops.sum(steps[:, None] * (q - self.class_means), axis=0)
        self.confidence.assign(self.confidence + rise)
        self.class_means.assign(self.class_means + shift)


@keras.saving.register_keras_serializable(package="keras_sae")
class MeanTeacher(_Method):
    """A row's strong view must get the prediction that a moving mean of the weights gives the row.

        mean over the outputs of (f(strong(x); θ) - f(x; θ̄))²,    θ̄ ← m θ̄ + (1 - m) θ

    At first θ̄ is the plain mean of the weights so far. The model still predicts with θ.

    Args:
        weight: Its factor in the loss. The paper ramps it up, which a schedule can do.
        momentum: m.
        noise: Of the strong view; see `Step.strong_view`.

    Reference:
        Tarvainen and Valpola (2017).
    """

    name = "mean_teacher"

    def __init__(
        self, weight: Weight = 10.0, *, momentum: float = 0.99, noise: float = 0.3
    ) -> None:
        super().__init__(weight)
        self.momentum = non_negative("momentum", momentum, below=1)
        self.noise = non_negative("noise", noise)
        self.seed = keras.random.SeedGenerator()

    def attach(self, model: keras.Model) -> None:
        self.steps = _state(0.0, model)
        self.teacher = [_state(ops.zeros(weight.shape), model) for weight in _weights_of(model)]

    def __call__(self, step: Step) -> Tensor:
        target = ops.stop_gradient(step.predict(step.inputs, weights=self.teacher))
        student = step.predict(step.strong_view(self.seed, self.noise))
        target = ops.where(self.steps > 0, target, ops.stop_gradient(student))
        return ops.mean(ops.square(student - target), axis=1)

    def after_step(self, model: keras.Model) -> None:
        momentum = ops.minimum(self.momentum, self.steps / (self.steps + 1))
        for mean, weight in zip(self.teacher, _weights_of(model), strict=True):
            mean.assign(momentum * mean + (1 - momentum) * ops.cast(weight, mean.dtype))
        self.steps.assign(self.steps + 1)

    def get_config(self) -> Config:
        return {**super().get_config(), "momentum": self.momentum, "noise": self.noise}


def _weights_of(model: keras.Model) -> list[keras.Variable]:
    return [] if model.head is None else model.encoder.weights + model.head.weights


def _state(value: Tensor, model: keras.Model) -> keras.Variable:
    """Of several devices' updates, it takes the mean."""
    dtype = model.variable_dtype
    return keras.Variable(value, dtype=dtype, trainable=False, autocast=False, aggregation="mean")
