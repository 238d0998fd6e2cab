"""The metrics of a compiled model, taken over the labeled rows only."""

from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from keras_sae._backend import keras_compat
from keras_sae._backend.tensors import cast
from keras_sae._inputs import OUTPUTS, ROW_WEIGHT, by_output, known_keys
from keras_sae._utils.arguments import Tensor
from keras_sae.objective import _scorers
from keras_sae.objective._scorers import weigh
from keras_sae.objective._tasks import Task, whole_rows


class Bookkeeping(keras.metrics.Metric):
    """A metric of the model's own, left out when `model.metrics` is given back to `compile`."""


class _Tracked(NamedTuple):
    output: str
    scorer: Any  # what the user gave, which decides the form of the labels
    metric: keras.metrics.Metric
    weighted: bool


class Metrics:
    def __init__(self, task: Task | None, metrics: Any, weighted_metrics: Any) -> None:
        self.task = task
        self.tracked: dict[str, _Tracked] = {}
        if task and metrics is None and weighted_metrics is None:
            metrics = task.metric
        self._track(metrics, weighted=False)
        self._track(weighted_metrics, weighted=True)
        directions: dict[str, Any] = {f"{name}_loss": "down" for name in OUTPUTS}
        directions |= {n: keras_compat.direction(t.metric) for n, t in self.tracked.items()}
        self.objects = [
            keras_compat.directions(directions),
            *(t.metric for t in self.tracked.values()),
        ]

    def update(self, output: str, y: Tensor, predicted: Tensor, weights: dict[str, Tensor]) -> None:
        for own, scorer, metric, weighted in self.tracked.values():
            if own == output:
                if isinstance(y, dict):
                    raise ValueError("A model of several inputs takes no reconstruction metric.")
                if output == "reconstruction" and y.shape[1:] != predicted.shape[1:]:
                    y = ops.reshape(y, (-1, *predicted.shape[1:]))
                y_true, y_pred, present = self._align(output, scorer, y, predicted)
                present = cast(present > 0, present.dtype)
                present = weigh(present, weights.get(output) if weighted else None)
                present = ops.reshape(weigh(present, weights.get(ROW_WEIGHT)), (-1,))
                metric.update_state(y_true, y_pred, sample_weight=present)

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

    def prepare(self, labels: np.ndarray, width: int, has_gaps: bool) -> None:
        """Build the metrics that would wait for their first step, and try users' own on a row."""
        for name, (output, scorer, metric, _) in self.tracked.items():
            needs_trying = not _scorers.is_from_keras(scorer) and has_gaps
            if output != "prediction" or (_is_mean(metric) and not needs_trying):
                continue
            row = labels[:1].astype(keras.config.floatx()), ops.full((1, width), 0.25)
            y_true, y_pred, _ = self._align(output, scorer, *row)
            with keras.StatelessScope() as scope:
                metric.update_state(y_true, y_pred, sample_weight=ops.zeros((len(y_pred),)))
            if needs_trying and (_changed(metric, scope) or _is_scalar(scorer, y_true, y_pred)):
                raise ValueError(
                    f"The metric {name!r} cannot skip unlabeled rows. A function must return a "
                    "value for each row, and a Metric must apply its `sample_weight`."
                )

    def _align(self, output: str, scorer: Any, y: Tensor, predicted: Tensor) -> tuple[Tensor, ...]:
        if self.task and output == "prediction":
            return self.task.align(scorer, y, predicted)
        return whole_rows(y, predicted)

    def _track(self, metrics: Any, *, weighted: bool) -> None:
        is_list = isinstance(metrics, list | tuple)
        if is_list and metrics and all(isinstance(group, list | tuple) for group in metrics):
            metrics = _scorers.for_outputs("metrics", metrics)
        for output, group in known_keys("metrics", by_output(metrics)).items():
            for given in keras.tree.flatten(group or []):
                if (
                    isinstance(given, Bookkeeping)
                    or keras_compat.is_directions(given)
                    or _name(given) == "loss"
                ):
                    continue
                scorer = self._scorer(given)
                metric = scorer if isinstance(scorer, keras.metrics.Metric) else _mean_of(scorer)
                name = metric.name = _name(given) or metric.name
                name = f"{output}_{name}" if isinstance(metrics, dict) else name
                if name in self.tracked:
                    name = f"weighted_{name}" if weighted else f"{name}_{len(self.tracked)}"
                self.tracked[name] = _Tracked(output, keras_compat.unwrap(scorer), metric, weighted)

    def _scorer(self, metric: Any) -> Any:
        if metric not in ("accuracy", "acc"):
            return keras.metrics.get(metric)
        if not (self.task and self.task.accuracy):
            raise ValueError("A regression has no accuracy. Use a metric such as 'mae'.")
        return self.task.accuracy()


def _is_mean(metric: keras.metrics.Metric) -> bool:
    return isinstance(metric, keras.metrics.Mean)


def _name(given: Any) -> str | None:
    if isinstance(given, str):
        return given
    return getattr(given, "__name__", None) or getattr(given, "name", None)


def _mean_of(function: Any) -> keras.metrics.Metric:
    if _scorers.is_from_keras(function):
        return keras.metrics.MeanMetricWrapper(function)

    def for_each_row(y_true: Tensor, y_pred: Tensor) -> Tensor:
        values = function(y_true, y_pred)
        return values if len(values.shape) else ops.broadcast_to(values, ops.shape(y_pred)[:1])

    return keras.metrics.MeanMetricWrapper(for_each_row)


def _changed(metric: keras.metrics.Metric, scope: keras.StatelessScope) -> bool:
    pairs = ((scope.get_current_value(variable), variable) for variable in metric.variables)
    return any(new is not None and bool(ops.any(new != old.value)) for new, old in pairs)


def _is_scalar(scorer: Any, y_true: Tensor, y_pred: Tensor) -> bool:
    return not isinstance(scorer, keras.metrics.Metric) and not len(scorer(y_true, y_pred).shape)
