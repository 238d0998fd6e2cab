"""The whole loss of a compiled model, and its logs."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_sae._backend import keras_compat, replicas
from keras_sae._backend.tensors import cast
from keras_sae._inputs import OUTPUTS
from keras_sae._utils.arguments import Tensor, non_negative
from keras_sae.objective import _scorers
from keras_sae.objective._metrics import Bookkeeping, Metrics
from keras_sae.objective._tasks import Task
from keras_sae.objective._terms import (
    Penalty,
    Prediction,
    Reconstruction,
    Regularization,
    Step,
    Term,
    Total,
)


class _Totals(Bookkeeping):
    """Sums behind the logged losses. A mean of batch means would count unlabeled batches as 0."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(name="losses")
        self.names = tuple(names)
        self.totals = self.add_variable((len(names), 2), "zeros", name="totals")

    def update_state(self, totals: dict[str, Total]) -> None:
        nothing = Total(*[ops.zeros((), self.dtype)] * 2)
        values = [cast(v, self.dtype) for n in self.names for v in totals.get(n, nothing)]
        self.totals.assign_add(ops.stop_gradient(ops.reshape(ops.stack(values), (-1, 2))))

    def result(self) -> dict[str, Tensor]:
        means = ops.divide_no_nan(*ops.unstack(self.totals.value, axis=1))
        return dict(zip(self.names, ops.unstack(means), strict=True))


class _Shown(NamedTuple):
    """What the logs show. It never changes the loss."""

    prediction: bool = True
    training: bool = False


class Objective:
    """Interprets the arguments of `compile`. Not a Keras object, so that none of it is saved."""

    def __init__(
        self,
        task: Task | None,
        training_terms: Sequence[Term],
        *,
        loss: Any,
        loss_weights: Any,
        metrics: Any,
        weighted_metrics: Any,
        reconstruction_loss: Any,
        reconstruction_weight: float,
    ) -> None:
        given = _scorers.for_outputs("loss", loss)
        self.has_default_loss = "prediction" not in given
        given = {"prediction": task and task.loss, "reconstruction": reconstruction_loss, **given}
        weights = {"prediction": 1.0, "reconstruction": reconstruction_weight}
        weights |= _scorers.for_outputs("loss_weights", loss_weights)
        self.weights = {
            name: 0.0 if given[name] is None else non_negative("loss_weights", weights[name])
            for name in OUTPUTS
        }
        given["prediction"] = given["prediction"] or (task and task.loss)
        self.losses = {name: keras.losses.get(given[name] or "mse") for name in OUTPUTS}
        self.terms: list[Term] = [
            *(
                [Prediction(self.weights["prediction"], self.losses["prediction"], task)]
                if task
                else []
            ),
            Reconstruction(self.weights["reconstruction"], self.losses["reconstruction"]),
            Penalty(),
            Regularization(),
        ]
        predicts = self.weights["prediction"]
        self.training_terms = [
            t for t in training_terms if t.weight and (predicts or not t.needs_labels)
        ]
        names = [*(term.name for term in self.terms + self.training_terms), "batch"]
        if len(set(names)) < len(names):
            raise ValueError(f"Each term needs a name of its own. Received: {names[:-1]}")
        self.totals = _Totals(names)
        self.metrics = Metrics(task, metrics, weighted_metrics)
        self._shown = _Shown()
        self._ever_ran = set(OUTPUTS)

    def loss(self, step: Step, training: bool) -> Tensor:
        """This replica's part of Σ weight · term."""
        loss, totals = ops.zeros((), step.share.dtype), {}
        for term in self._applicable(step.labels is not None, training):
            if (value := term(step)) is not None:
                total = totals[term.name] = _as_total(value, step.share)
                if term.weight:
                    loss += term.weight * ops.divide_no_nan(total.sum, replicas.total(total.count))
        self._ever_ran |= set(totals)
        rows = cast(ops.shape(step.share)[0], loss.dtype)
        self.totals.update_state(totals | {"batch": Total(loss * replicas.count() * rows, rows)})
        return loss

    def logs(self) -> dict[str, Tensor]:
        means, (has_labels, training) = self.totals.result(), self._shown
        terms = [t for t in self._applicable(has_labels, training) if t.name in self._ever_ran]
        return {
            "loss": sum((t.weight * means[t.name] for t in terms if t.weight), 0 * means["batch"]),
            **self.metrics.results(OUTPUTS if has_labels else OUTPUTS[1:]),
            **{f"{t.name}_loss": means[t.name] for t in terms if training or t.name in OUTPUTS},
        }

    @property
    def names(self) -> list[str]:
        """What `evaluate` lists."""
        outputs = [f"{term.name}_loss" for term in self.terms if term.name in OUTPUTS]
        return ["loss", *self.metrics.tracked, *outputs]

    def listed(self, logs: dict[str, Any]) -> list[Any]:
        """A training step's logs, as long a list as `evaluate` would give."""
        further = {f"{name}_loss" for name in self.totals.names if name not in OUTPUTS}
        return [value for name, value in logs.items() if name not in further]

    @contextlib.contextmanager
    def showing(self, *, prediction: bool, training: bool) -> Iterator[None]:
        before, self._shown = self._shown, _Shown(prediction, training)
        try:
            yield
        finally:
            self._shown = before

    @property
    def takes_class_ids(self) -> bool:
        return _scorers.wants_class_ids(self.losses["prediction"])

    def is_built_in(self) -> bool:
        """Whether nothing in it is the user's own, which may call Python or miss the padding."""
        scorers = [*self.losses.values(), *(t.scorer for t in self.metrics.tracked.values())]
        return all(_scorers.is_from_keras(keras_compat.unwrap(s)) for s in scorers) and all(
            type(term).__module__.startswith("keras_sae.") for term in self.training_terms
        )

    def _applicable(self, has_labels: bool, training: bool) -> list[Term]:
        terms = self.terms + self.training_terms if training else self.terms
        return [term for term in terms if has_labels or not term.needs_labels]


def _as_total(value: Any, share: Tensor) -> Total:
    if isinstance(value, Total):
        return Total(*(cast(part, share.dtype) for part in value))
    value, rows = cast(value, share.dtype), ops.sum(share)
    if len(value.shape) == 0:  # the replicas' values are averaged, whatever their rows
        rows = replicas.total(rows) / replicas.count()
        return Total(value * rows, rows)
    if len(value.shape) > 1:
        value = ops.mean(value, axis=tuple(range(1, len(value.shape))))
    return Total(ops.sum(value * share), rows)
