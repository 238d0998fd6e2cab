"""The whole loss of a compiled model, and its logs."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import keras
from keras import ops

from keras_sae._backend import keras_compat, replicas
from keras_sae._backend.tensors import cast
from keras_sae._utils.arguments import Tensor, non_negative
from keras_sae.objective import _scorers
from keras_sae.objective._metrics import Bookkeeping, Metrics
from keras_sae.objective._outputs import OUTPUTS, ByOutput, for_outputs
from keras_sae.objective._scorers import LossArgument, MetricsArgument, Scorer, WeightsArgument
from keras_sae.objective._tasks import Task
from keras_sae.objective._term_weights import TermWeights
from keras_sae.objective._terms import (
    Penalty,
    Prediction,
    Reconstruction,
    Regularization,
    Step,
    Term,
    Total,
    total_of_rows,
)

_BATCH = "batch"  # among the totals, the whole loss as a mean of the batches' losses


class _Totals(Bookkeeping):
    """Sums behind the logged losses. A mean of batch means would count unlabeled batches as 0."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(name="losses")
        self.names = tuple(names)
        self.totals = self.add_variable((len(names), 2), "zeros", name="totals")

    def update_state(self, totals: dict[str, Total]) -> None:
        zero = ops.zeros((), self.dtype)
        values = []
        for name in self.names:
            total = totals.get(name, Total(zero, zero))
            values += [cast(total.sum, self.dtype), cast(total.count, self.dtype)]
        self.totals.assign_add(ops.stop_gradient(ops.reshape(ops.stack(values), (-1, 2))))

    def result(self) -> dict[str, Tensor]:
        sums, counts = ops.unstack(self.totals.value, axis=1)
        means = ops.divide_no_nan(sums, counts)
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
        recipe_terms: Sequence[Term],
        user_terms: Sequence[Term],
        *,
        loss: LossArgument,
        loss_weights: WeightsArgument,
        metrics: MetricsArgument,
        weighted_metrics: MetricsArgument,
        reconstruction_loss: LossArgument,
        reconstruction_weight: float,
    ) -> None:
        given = for_outputs("loss", loss)
        self.has_default_loss = "prediction" not in given
        task_loss = task.loss if task else None
        chosen = {"prediction": task_loss, "reconstruction": reconstruction_loss, **given}
        self.weights = _output_weights(chosen, loss_weights, reconstruction_weight)
        # An output with no loss does not train, but is still logged.
        self.losses: dict[str, Scorer] = {
            "prediction": keras.losses.get(chosen["prediction"] or task_loss or "mse"),
            "reconstruction": keras.losses.get(chosen["reconstruction"] or "mse"),
        }
        self.terms = self._basic_terms(task)
        # The weight of a user's term may change, so it runs even at 0.
        changing = [term for term in user_terms if self._can_apply(term)]
        fixed = [term for term in recipe_terms if term.weight and self._can_apply(term)]
        self.training_terms = fixed + changing
        self.term_weights = TermWeights(changing) if changing else None
        self._weighted_names = {term.name: f"weighted {term.name}" for term in changing}
        names = _names_of(self.terms + self.training_terms)
        self.totals = _Totals([*names, *self._weighted_names.values()])
        self.metrics = Metrics(task, metrics, weighted_metrics)
        self._shown = _Shown()
        self._ever_ran = set(OUTPUTS)

    def loss(self, step: Step, training: bool) -> Tensor:
        """This replica's part of Σ weight · term."""
        loss = ops.zeros((), step.row_weights.dtype)
        totals = {}
        changing = self.term_weights.for_step() if training and self.term_weights else {}
        for term in self._applicable(step.labels is not None, training):
            value = term(step)
            if value is None:
                continue
            total = _as_total(value, step.row_weights)
            totals[term.name] = total
            if term.name in changing:
                weight = cast(changing[term.name], loss.dtype)
                totals[self._weighted_names[term.name]] = Total(weight * total.sum, total.count)
            elif not (weight := term.weight):
                continue
            loss += weight * ops.divide_no_nan(total.sum, replicas.total(total.count))
        self._ever_ran |= set(totals)
        rows = cast(ops.shape(step.row_weights)[0], loss.dtype)
        self.totals.update_state(totals | {_BATCH: Total(loss * replicas.count() * rows, rows)})
        return loss

    def logs(self) -> dict[str, Tensor]:
        """The loss, the metrics and the terms, over the batches since the last reset."""
        means = self.totals.result()
        has_labels, training = self._shown
        terms = [t for t in self._applicable(has_labels, training) if t.name in self._ever_ran]
        outputs = OUTPUTS if has_labels else ("reconstruction",)
        zero = 0 * means[_BATCH]
        return {
            "loss": sum((self._weighted(term, means) for term in terms), zero),
            **self.metrics.results(outputs),
            **{f"{t.name}_loss": means[t.name] for t in terms if training or t.name in OUTPUTS},
        }

    def mean_batch_loss(self) -> Tensor:
        """The mean of what `loss` returned, which is how Keras itself would log it."""
        return self.totals.result()[_BATCH]

    @property
    def names(self) -> list[str]:
        """What `evaluate` lists."""
        outputs = [f"{term.name}_loss" for term in self.terms if term.name in OUTPUTS]
        return ["loss", *self.metrics.tracked, *outputs]

    def listed(self, logs: dict[str, Tensor]) -> list[Tensor]:
        """A training step's logs, as long a list as `evaluate` would give."""
        further = {f"{name}_loss" for name in self.totals.names if name not in OUTPUTS}
        return [value for name, value in logs.items() if name not in further]

    @contextlib.contextmanager
    def showing(self, *, prediction: bool, training: bool) -> Iterator[None]:
        """Within it, the logs have the prediction's entries, and the training terms, or not."""
        before = self._shown
        self._shown = _Shown(prediction, training)
        try:
            yield
        finally:
            self._shown = before

    @property
    def trackers(self) -> list[keras.Metric]:
        """What `model.metrics` lists for it."""
        weights = [self.term_weights] if self.term_weights else []
        return [self.totals, *weights, *self.metrics.objects]

    @property
    def takes_class_ids(self) -> bool:
        return _scorers.wants_class_ids(self.losses["prediction"])

    def is_built_in(self) -> bool:
        """Whether nothing in it is the user's own, which may call Python or miss the padding."""
        scorers = [*self.losses.values(), *(t.scorer for t in self.metrics.tracked.values())]
        has_keras_scorers = all(_scorers.is_from_keras(keras_compat.unwrap(s)) for s in scorers)
        has_our_terms = all(
            type(term).__module__.startswith("keras_sae.") for term in self.training_terms
        )
        return has_keras_scorers and has_our_terms

    def _basic_terms(self, task: Task | None) -> list[Term]:
        """Those that count in evaluation too."""
        terms: list[Term] = []
        if task:
            terms.append(Prediction(self.weights["prediction"], self.losses["prediction"], task))
        terms.append(Reconstruction(self.weights["reconstruction"], self.losses["reconstruction"]))
        return [*terms, Penalty(), Regularization()]

    def _can_apply(self, term: Term) -> bool:
        return bool(self.weights["prediction"]) or not term.needs_labels

    def _weighted(self, term: Term, means: dict[str, Tensor]) -> Tensor:
        if term.name in self._weighted_names:
            return means[self._weighted_names[term.name]]
        return term.weight * means[term.name] if term.weight else 0.0

    def _applicable(self, has_labels: bool, training: bool) -> list[Term]:
        terms = self.terms + self.training_terms if training else self.terms
        return [term for term in terms if has_labels or not term.needs_labels]


def _output_weights(
    losses: ByOutput, loss_weights: WeightsArgument, reconstruction_weight: float
) -> dict[str, float]:
    """Each output's factor in the loss, which is 0 if its loss is None."""
    chosen = {"prediction": 1.0, "reconstruction": reconstruction_weight}
    chosen |= for_outputs("loss_weights", loss_weights)
    weights = dict.fromkeys(OUTPUTS, 0.0)
    for name in OUTPUTS:
        if losses[name] is not None:
            weights[name] = non_negative("loss_weights", chosen[name])
    return weights


def _names_of(terms: Sequence[Term]) -> list[str]:
    """The names under which totals are kept."""
    names = [*(term.name for term in terms), _BATCH]
    if len(set(names)) < len(names):
        raise ValueError(f"Each term needs a name of its own. Received: {names[:-1]}")
    return names


def _as_total(value: Total | Tensor, row_weights: Tensor) -> Total:
    """A term's value, in any of the forms that it may take, as a sum and a count."""
    dtype = row_weights.dtype
    if isinstance(value, Total):
        return Total(cast(value.sum, dtype), cast(value.count, dtype))
    values = cast(value, dtype)
    if len(values.shape) == 0:  # the replicas' values are averaged, whatever their rows
        rows = replicas.total(ops.sum(row_weights)) / replicas.count()
        return Total(values * rows, rows)
    return total_of_rows(values, row_weights)
