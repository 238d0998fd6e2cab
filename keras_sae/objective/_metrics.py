"""The metrics of a compiled model, taken over the labeled rows only."""

from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from keras_sae._backend import keras_compat
from keras_sae._backend.tensors import cast
from keras_sae._utils.arguments import Tensor
from keras_sae.objective import _scorers
from keras_sae.objective._outputs import OUTPUTS, ROW_WEIGHT, by_output, for_outputs, known_keys
from keras_sae.objective._scorers import MetricsArgument, Scorer, weigh
from keras_sae.objective._tasks import Aligned, Task, whole_rows

_TRIAL_PREDICTION = 0.25  # arbitrary, but valid as a probability


class Bookkeeping(keras.metrics.Metric):
    """A metric of the model's own, left out when `model.metrics` is given back to `compile`."""


class _Tracked(NamedTuple):
    """One metric of one output."""

    output: str
    scorer: Scorer  # what the user gave, which decides the form of the labels
    metric: keras.metrics.Metric
    weighted: bool


class Metrics:
    """Interprets `metrics` and `weighted_metrics`, and keeps missing labels out of them.

    Attributes:
        tracked: The metrics, by their names in the logs.
        objects: What `model.metrics` lists for them.
    """

    def __init__(
        self, task: Task | None, metrics: MetricsArgument, weighted_metrics: MetricsArgument
    ) -> None:
        self.task = task
        self.tracked: dict[str, _Tracked] = {}
        if task and metrics is None and weighted_metrics is None:
            metrics = task.metric
        self._track(metrics, weighted=False)
        self._track(weighted_metrics, weighted=True)
        self.objects = [self._directions(), *(entry.metric for entry in self.tracked.values())]

    def update(self, output: str, y: Tensor, predicted: Tensor, weights: dict[str, Tensor]) -> None:
        """Add a batch to the metrics of one output."""
        for entry in self.tracked.values():
            if entry.output == output:
                self._update(entry, y, predicted, weights)

    def are_built(self) -> bool:
        """Whether no step will make further variables, once `prepare` has run."""
        return all(t.output == "prediction" or _is_mean(t.metric) for t in self.tracked.values())

    def results(self, outputs: tuple[str, ...]) -> dict[str, Tensor]:
        logs: dict[str, Tensor] = {}
        for name, entry in self.tracked.items():
            if entry.output in outputs:
                result = entry.metric.result()
                logs |= result if isinstance(result, dict) else {name: result}
        return logs

    def prepare(self, labels: np.ndarray, width: int) -> None:
        """Build the metrics that would wait for their first step, and try users' own on a row."""
        has_gaps = self.task is not None and not self.task.is_known(labels).all()
        for name, entry in self.tracked.items():
            needs_trying = has_gaps and not _scorers.is_from_keras(entry.scorer)
            if entry.output != "prediction" or (_is_mean(entry.metric) and not needs_trying):
                continue
            label = labels[:1].astype(keras.config.floatx())
            row = self._align(entry, label, ops.full((1, width), _TRIAL_PREDICTION))
            no_weight = ops.zeros((len(row.y_pred),))
            with keras.StatelessScope() as scope:
                entry.metric.update_state(row.y_true, row.y_pred, sample_weight=no_weight)
            if needs_trying and (_changed(entry.metric, scope) or _is_scalar(entry.scorer, row)):
                raise ValueError(
                    f"The metric {name!r} cannot skip unlabeled rows. A function must return a "
                    "value for each row, and a Metric must apply its `sample_weight`."
                )

    def _update(
        self, entry: _Tracked, y: Tensor, predicted: Tensor, weights: dict[str, Tensor]
    ) -> None:
        if isinstance(y, dict):
            raise ValueError("A model of several inputs takes no reconstruction metric.")
        if entry.output == "reconstruction" and y.shape[1:] != predicted.shape[1:]:
            y = ops.reshape(y, (-1, *predicted.shape[1:]))
        y_true, y_pred, present = self._align(entry, y, predicted)
        present = cast(present > 0, present.dtype)
        if entry.weighted:
            present = weigh(present, weights.get(entry.output))
        present = weigh(present, weights.get(ROW_WEIGHT))
        entry.metric.update_state(y_true, y_pred, sample_weight=ops.reshape(present, (-1,)))

    def _align(self, entry: _Tracked, y: Tensor, predicted: Tensor) -> Aligned:
        if self.task and entry.output == "prediction":
            return self.task.align(entry.scorer, y, predicted)
        return whole_rows(y, predicted)

    def _track(self, metrics: object, *, weighted: bool) -> None:
        if _is_list_of_lists(metrics):
            metrics = for_outputs("metrics", metrics)
        names_outputs = isinstance(metrics, dict)
        for output, group in known_keys("metrics", by_output(metrics)).items():
            for given in keras.tree.flatten(group or []):
                if not _is_the_models_own(given):
                    self._add(given, output, weighted=weighted, names_output=names_outputs)

    def _add(self, given: str | Scorer, output: str, *, weighted: bool, names_output: bool) -> None:
        scorer = self._scorer(given)
        metric = _as_metric(scorer)
        metric.name = _name(given) or metric.name
        name = f"{output}_{metric.name}" if names_output else metric.name
        if name in self.tracked:
            name = f"weighted_{name}" if weighted else f"{name}_{len(self.tracked)}"
        self.tracked[name] = _Tracked(output, keras_compat.unwrap(scorer), metric, weighted)

    def _scorer(self, given: str | Scorer) -> Scorer:
        if given not in ("accuracy", "acc"):
            return keras.metrics.get(given)
        if not (self.task and self.task.accuracy):
            raise ValueError("A regression has no accuracy. Use a metric such as 'mae'.")
        return self.task.accuracy()

    def _directions(self) -> keras.metrics.Metric:
        """Tells callbacks whether each logged value is better high or low."""
        directions: dict[str, str | None] = {f"{name}_loss": "down" for name in OUTPUTS}
        for name, entry in self.tracked.items():
            directions[name] = keras_compat.direction(entry.metric)
        return keras_compat.direction_metrics(directions)


def _is_list_of_lists(metrics: object) -> bool:
    if not isinstance(metrics, list | tuple) or not metrics:
        return False
    return all(isinstance(group, list | tuple) for group in metrics)


def _is_the_models_own(given: object) -> bool:
    """Whether it is one that `model.metrics` lists beside the user's."""
    if isinstance(given, Bookkeeping) or keras_compat.is_direction_metrics(given):
        return True
    return _name(given) == "loss"


def _is_mean(metric: keras.metrics.Metric) -> bool:
    return isinstance(metric, keras.metrics.Mean)


def _name(given: object) -> str | None:
    if isinstance(given, str):
        return given
    return getattr(given, "__name__", None) or getattr(given, "name", None)


def _as_metric(scorer: Scorer) -> keras.metrics.Metric:
    """A function becomes its mean over the rows, even if it gives one value for the batch."""
    if isinstance(scorer, keras.metrics.Metric):
        return scorer
    if _scorers.is_from_keras(scorer):
        return keras.metrics.MeanMetricWrapper(scorer)

    def for_each_row(y_true: Tensor, y_pred: Tensor) -> Tensor:
        values = scorer(y_true, y_pred)
        if len(values.shape) == 0:
            return ops.broadcast_to(values, ops.shape(y_pred)[:1])
        return values

    return keras.metrics.MeanMetricWrapper(for_each_row)


def _changed(metric: keras.metrics.Metric, scope: keras.StatelessScope) -> bool:
    """Whether an update within the scope moved any of the metric's variables."""
    for variable in metric.variables:
        updated = scope.get_current_value(variable)
        if updated is not None and ops.any(updated != variable.value):
            return True
    return False


def _is_scalar(scorer: Scorer, row: Aligned) -> bool:
    """Whether it is a function that gives one value for a whole batch."""
    if isinstance(scorer, keras.metrics.Metric):
        return False
    return len(scorer(row.y_true, row.y_pred).shape) == 0
