"""The metrics of a compiled model, taken over the labeled rows only."""

from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops
from keras.src.trainers.compile_utils import MetricsList

from keras_sae._arguments import Tensor
from keras_sae.models import _targets
from keras_sae.models._targets import OUTPUTS, ROW_SHARE, by_output, weigh


class Bookkeeping(keras.metrics.Metric):
    """A metric of the model's own, left out when `model.metrics` is given back to `compile`."""


class _Tracked(NamedTuple):
    output: str
    scorer: Any  # what the user gave, which decides the form of the labels
    metric: keras.metrics.Metric
    weighted: bool


class Metrics:
    def __init__(self, task: str, metrics: Any, weighted_metrics: Any) -> None:
        self.task = task
        self.tracked: dict[str, _Tracked] = {}
        if metrics is None and weighted_metrics is None:
            metrics = "mae" if task == "regression" else "accuracy"
        self._track(metrics, weighted=False)
        self._track(weighted_metrics, weighted=True)
        directions = {f"{name}_loss": "down" for name in OUTPUTS}
        directions |= {n: getattr(t.metric, "_direction", "") for n, t in self.tracked.items()}
        self.objects = [_directions(directions), *(t.metric for t in self.tracked.values())]

    def update(self, pairs: dict[str, tuple[Tensor, ...]], sample_weight: Any) -> None:
        weights = by_output(sample_weight)
        for output, scorer, metric, weighted in self.tracked.values():
            if output in pairs:
                y_true, y_pred, present = _targets.align(self.task, output, scorer, *pairs[output])
                present = ops.cast(present > 0, present.dtype)
                present = weigh(present, weights.get(output) if weighted else None)
                present = ops.reshape(weigh(present, weights.get(ROW_SHARE)), (-1,))
                metric.update_state(y_true, y_pred, sample_weight=present)

    def results(self, outputs: tuple[str, ...]) -> dict[str, Tensor]:
        logs: dict[str, Tensor] = {}
        for name, entry in self.tracked.items():
            if entry.output in outputs:
                result = entry.metric.result()
                logs |= result if isinstance(result, dict) else {name: result}
        return logs

    def prepare(self, labels: np.ndarray, width: int) -> None:
        """Build the metrics that would wait for their first step, and try users' own on a row."""
        known = ~np.isnan(labels) if self.task == "regression" else labels >= 0
        for name, (output, scorer, metric, _) in self.tracked.items():
            needs_trying = not _targets.is_from_keras(scorer) and not known.all()
            if output != "prediction" or (metric.variables and not needs_trying):
                continue
            row = labels[:1], ops.full((1, width), 0.25)
            y_true, y_pred, _ = _targets.align(self.task, output, scorer, *row)
            with keras.StatelessScope() as scope:
                metric.update_state(y_true, y_pred, sample_weight=ops.zeros((len(y_pred),)))
            if needs_trying and (_changed(metric, scope) or _is_scalar(scorer, y_true, y_pred)):
                raise ValueError(
                    f"The metric {name!r} cannot skip unlabeled rows. A function must return a "
                    "value for each row, and a Metric must apply its `sample_weight`."
                )

    def _track(self, metrics: Any, *, weighted: bool) -> None:
        is_list = isinstance(metrics, list | tuple)
        if is_list and metrics and all(isinstance(group, list | tuple) for group in metrics):
            metrics = _targets.for_outputs("metrics", metrics)
        for output, group in _targets.known_keys("metrics", by_output(metrics)).items():
            for given in keras.tree.flatten(group or []):
                if isinstance(given, Bookkeeping | MetricsList) or _name(given) == "loss":
                    continue
                scorer = self._scorer(given)
                metric = scorer if isinstance(scorer, keras.metrics.Metric) else _mean_of(scorer)
                name = metric.name = _name(given) or metric.name
                name = f"{output}_{name}" if isinstance(metrics, dict) else name
                if name in self.tracked:
                    name = f"weighted_{name}" if weighted else f"{name}_{len(self.tracked)}"
                self.tracked[name] = _Tracked(output, _targets.unwrap(scorer), metric, weighted)

    def _scorer(self, metric: Any) -> Any:
        if metric not in ("accuracy", "acc"):
            return keras.metrics.get(metric)
        if self.task == "regression":
            raise ValueError("A regression has no accuracy. Use a metric such as 'mae'.")
        if self.task == "multilabel":
            return keras.metrics.BinaryAccuracy()
        return keras.metrics.SparseCategoricalAccuracy()


def _name(given: Any) -> str | None:
    if isinstance(given, str):
        return given
    return getattr(given, "__name__", None) or getattr(given, "name", None)


def _mean_of(function: Any) -> keras.metrics.Metric:
    if _targets.is_from_keras(function):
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


def _directions(by_name: dict[str, str]) -> keras.metrics.Metric:
    """Empty metrics, in the one container where callbacks look up which way is better."""
    stand_ins = []
    for name, direction in by_name.items():
        if direction:
            stand_ins.append(keras.metrics.Metric(name=name))
            stand_ins[-1]._direction = direction
    return MetricsList(stand_ins)
