"""The losses and metrics of a compiled model, taken over the labeled rows only."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
from keras import ops
from keras.src.trainers.compile_utils import MetricsList

from keras_sae import _replicas
from keras_sae._arguments import Tensor, non_negative
from keras_sae.models._targets import OUTPUTS, align, by_output

# The key, among a batch's sample weights, of how much each row counts in the logs.
ROW_SHARE = "_row_share"

_DEFAULT_LOSS = {
    "classification": "sparse_categorical_crossentropy",
    "multilabel": "binary_crossentropy",
    "regression": "mean_squared_error",
}
_DEFAULT_METRIC = {"classification": "accuracy", "multilabel": "accuracy", "regression": "mae"}


class _Totals(keras.metrics.Metric):
    """Sums behind the logged losses. A mean of batch means would count unlabeled batches as 0."""

    def __init__(self) -> None:
        super().__init__(name="losses")
        self.sums = self.add_variable((3,), "zeros", name="sums")
        self.counts = self.add_variable((3,), "zeros", name="counts")

    def update_state(self, sums: list[Tensor], counts: list[Tensor]) -> None:
        for variable, values in ((self.sums, sums), (self.counts, counts)):
            variable.assign_add(ops.stop_gradient(ops.cast(ops.stack(values), self.dtype)))

    def result(self) -> dict[str, Tensor]:
        means = ops.unstack(ops.divide_no_nan(self.sums, self.counts))
        return dict(zip((*OUTPUTS, "penalties"), means, strict=True))


class _Tracked(NamedTuple):
    output: str
    scorer: Any  # what the user gave, which decides the form of the labels
    metric: keras.metrics.Metric
    weighted: bool


class Objective:
    """Interprets the arguments of `compile`. Not a Keras object, so that none of it is saved."""

    def __init__(
        self,
        task: str,
        *,
        loss: Any,
        loss_weights: Any,
        metrics: Any,
        weighted_metrics: Any,
        reconstruction_loss: Any,
        reconstruction_weight: float,
    ) -> None:
        self.task = task
        given = _for_outputs("loss", loss)
        self.has_default_loss = "prediction" not in given
        given = {"prediction": _DEFAULT_LOSS[task], "reconstruction": reconstruction_loss, **given}
        weights = {"prediction": 1.0, "reconstruction": reconstruction_weight}
        weights |= _for_outputs("loss_weights", loss_weights)
        self.weights = {
            name: 0.0 if given[name] is None else non_negative("loss_weights", weights[name])
            for name in OUTPUTS
        }
        given["prediction"] = given["prediction"] or _DEFAULT_LOSS[task]
        self.losses = {name: keras.losses.get(given[name] or "mse") for name in OUTPUTS}
        self.totals = _Totals()
        self.tracked: dict[str, _Tracked] = {}
        if metrics is None and weighted_metrics is None:
            metrics = _DEFAULT_METRIC[task]
        self._track(metrics, weighted=False)
        self._track(weighted_metrics, weighted=True)
        self._directions = _directions(
            {f"{name}_loss": "down" for name in OUTPUTS}
            | {name: getattr(t.metric, "_direction", None) for name, t in self.tracked.items()}
        )
        self.has_labels = True  # without labels, the logs leave the prediction out

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        return [self.totals, self._directions, *(entry.metric for entry in self.tracked.values())]

    def loss(
        self, pairs: dict[str, tuple[Tensor, ...]], sample_weight: Any, penalties: Tensor
    ) -> Tensor:
        """This replica's part of the loss, given a (target, output) pair for each output."""
        weights = by_output(sample_weight)
        dtype = penalties.dtype
        share = ops.cast(ops.mean(weights[ROW_SHARE]), dtype) if ROW_SHARE in weights else 1.0
        loss = penalties / _replicas.count()
        sums, counts = [], []
        for name in OUTPUTS:
            total = count = ops.zeros((), dtype)
            if name in pairs:
                total, count = self._sum_and_count(name, pairs[name], weights.get(name))
                total, count = ops.cast(total, dtype), ops.cast(count, dtype)
                if self.weights[name]:
                    loss += self.weights[name] * ops.divide_no_nan(total, _replicas.total(count))
            sums.append(total * share)
            counts.append(count * share)
        rows = ops.cast(ops.shape(pairs["reconstruction"][1])[0], dtype) * share
        rows = _replicas.total(rows) / _replicas.count()  # as the replicas' penalties are averaged
        self.totals.update_state([*sums, penalties * rows], [*counts, rows])
        return loss

    def update_metrics(self, pairs: dict[str, tuple[Tensor, ...]], sample_weight: Any) -> None:
        weights = by_output(sample_weight)
        for output, scorer, metric, weighted in self.tracked.values():
            if output not in pairs:
                continue
            y_true, y_pred, present = self._align(output, scorer, *pairs[output])
            present = ops.cast(present > 0, present.dtype)
            present = _weigh(present, weights.get(output) if weighted else None)
            present = ops.reshape(_weigh(present, weights.get(ROW_SHARE)), (-1,))
            metric.update_state(y_true, y_pred, sample_weight=present)

    def build_metrics(self, labels: Tensor, width: int) -> None:
        """Some metrics make their variables at first use, which is too late inside a step."""
        for output, scorer, metric, _ in self.tracked.values():
            if output == "prediction" and not metric.variables:
                y_true, y_pred, _ = align(self.task, scorer, labels, ops.zeros((1, width)))
                with keras.StatelessScope():
                    metric.update_state(y_true, y_pred)

    def logs(self) -> dict[str, Tensor]:
        means = self.totals.result()
        outputs = OUTPUTS if self.has_labels else OUTPUTS[1:]
        weighted = [self.weights[name] * means[name] for name in outputs if self.weights[name]]
        logs = {"loss": sum(weighted, means["penalties"])}
        for name, entry in self.tracked.items():
            if entry.output in outputs:
                result = entry.metric.result()
                logs |= result if isinstance(result, dict) else {name: result}
        return logs | {f"{name}_loss": means[name] for name in outputs}

    def _align(
        self, output: str, scorer: Any, y_true: Tensor, y_pred: Tensor
    ) -> tuple[Tensor, ...]:
        if output == "prediction":
            return align(self.task, scorer, y_true, y_pred)
        return y_true, y_pred, ops.ones((ops.shape(y_pred)[0], 1), y_pred.dtype)

    def _sum_and_count(
        self, output: str, pair: tuple[Tensor, ...], weight: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        loss = self.losses[output]
        y_true, y_pred, present = self._align(output, loss, *pair)
        values = (loss.call if isinstance(loss, keras.Loss) else loss)(y_true, y_pred)
        if len(values.shape) == 0:
            raise ValueError(f"The {output} loss must return a value for each row, not one in all.")
        if len(values.shape) > 1:
            values = ops.mean(values, axis=tuple(range(1, len(values.shape))))
        weighted = _weigh(present, weight)
        flat = ops.reshape(weighted, (-1,))
        total = ops.sum(ops.where(flat != 0, ops.cast(values, flat.dtype), 0.0) * flat)
        reduction = getattr(loss, "reduction", None)
        if reduction == "sum":
            return total, ops.convert_to_tensor(1 / _replicas.count(), total.dtype)
        return total, ops.sum(weighted if reduction == "mean_with_sample_weight" else present)

    def _track(self, metrics: Any, *, weighted: bool) -> None:
        by_name = known_keys("metrics", by_output(metrics))
        for output, group in by_name.items():
            for given in keras.tree.flatten(group or []):
                scorer = self._scorer(given)
                is_metric = isinstance(scorer, keras.metrics.Metric)
                metric = scorer if is_metric else keras.metrics.MeanMetricWrapper(scorer)
                name = given if isinstance(given, str) else getattr(given, "__name__", metric.name)
                name = f"{output}_{name}" if isinstance(metrics, dict) else name
                if name in self.tracked:
                    name = f"weighted_{name}" if weighted else f"{name}_{len(self.tracked)}"
                self.tracked[name] = _Tracked(output, scorer, metric, weighted)

    def _scorer(self, metric: Any) -> Any:
        if metric not in ("accuracy", "acc"):
            return keras.metrics.get(metric)
        if self.task == "regression":
            raise ValueError("A regression has no accuracy. Use a metric such as 'mae'.")
        if self.task == "multilabel":
            return keras.metrics.BinaryAccuracy(name=metric)
        return keras.metrics.SparseCategoricalAccuracy(name=metric)


def _directions(by_name: dict[str, str | None]) -> keras.metrics.Metric:
    """Empty metrics, in the one container where callbacks look up which way is better."""
    stand_ins = []
    for name, direction in by_name.items():
        if direction:
            stand_ins.append(keras.metrics.Metric(name=name))
            stand_ins[-1]._direction = direction
    return MetricsList(stand_ins)


def _weigh(present: Tensor, weight: Tensor | None) -> Tensor:
    if weight is None:
        return present
    return present * ops.reshape(ops.cast(weight, present.dtype), (-1, 1))


def _for_outputs(argument: str, value: Any) -> dict[str, Any]:
    if isinstance(value, Sequence) and not isinstance(value, str):
        if len(value) != len(OUTPUTS):
            raise ValueError(f"A list given as `{argument}` needs one entry for each of {OUTPUTS}.")
        return dict(zip(OUTPUTS, value, strict=True))
    return known_keys(argument, by_output(value))


def known_keys(argument: str, value: dict[str, Any]) -> dict[str, Any]:
    if unknown := sorted(set(value) - set(OUTPUTS)):
        raise ValueError(f"`{argument}` has the unknown key {unknown[0]!r}. Use {list(OUTPUTS)}.")
    return value
