"""The losses of a compiled model, taken over the labeled rows only."""

from typing import Any

import keras
from keras import ops

from keras_sae import _replicas
from keras_sae._arguments import Tensor, non_negative
from keras_sae.models import _targets
from keras_sae.models._metrics import Bookkeeping, Metrics
from keras_sae.models._targets import OUTPUTS, ROW_SHARE, by_output, for_outputs, weigh

_DEFAULT_LOSS = {
    "classification": "sparse_categorical_crossentropy",
    "multilabel": "binary_crossentropy",
    "regression": "mean_squared_error",
}


class _Totals(Bookkeeping):
    """Sums behind the logged losses. A mean of batch means would count unlabeled batches as 0."""

    _PARTS = (*OUTPUTS, "penalties", "batch_loss")

    def __init__(self) -> None:
        super().__init__(name="losses")
        self.sums = self.add_variable((len(self._PARTS),), "zeros", name="sums")
        self.counts = self.add_variable((len(self._PARTS),), "zeros", name="counts")

    def update_state(self, sums: list[Tensor], counts: list[Tensor]) -> None:
        for variable, values in ((self.sums, sums), (self.counts, counts)):
            variable.assign_add(ops.stop_gradient(ops.cast(ops.stack(values), self.dtype)))

    def result(self) -> dict[str, Tensor]:
        means = ops.unstack(ops.divide_no_nan(self.sums, self.counts))
        return dict(zip(self._PARTS, means, strict=True))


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
        given = for_outputs("loss", loss)
        self.has_default_loss = "prediction" not in given
        given = {"prediction": _DEFAULT_LOSS[task], "reconstruction": reconstruction_loss, **given}
        weights = {"prediction": 1.0, "reconstruction": reconstruction_weight}
        weights |= for_outputs("loss_weights", loss_weights)
        self.weights = {
            name: 0.0 if given[name] is None else non_negative("loss_weights", weights[name])
            for name in OUTPUTS
        }
        given["prediction"] = given["prediction"] or _DEFAULT_LOSS[task]
        self.losses = {name: keras.losses.get(given[name] or "mse") for name in OUTPUTS}
        self.totals = _Totals()
        self.metrics = Metrics(task, metrics, weighted_metrics)
        self.has_labels = True  # without labels, the logs leave the prediction out

    def is_all_from_keras(self) -> bool:
        scorers = [*self.losses.values(), *(t.scorer for t in self.metrics.tracked.values())]
        return all(_targets.is_from_keras(_targets.unwrap(scorer)) for scorer in scorers)

    def loss(
        self, pairs: dict[str, tuple[Tensor, ...]], sample_weight: Any, penalties: Tensor
    ) -> Tensor:
        """This replica's part of the loss, given a (target, output) pair for each output."""
        weights = by_output(sample_weight)
        dtype, replicas = penalties.dtype, _replicas.count()
        share = ops.cast(ops.mean(weights[ROW_SHARE]), dtype) if ROW_SHARE in weights else 1.0
        loss = penalties / replicas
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
        rows = ops.cast(ops.shape(pairs["reconstruction"][1])[0], dtype)
        mean_rows = _replicas.total(rows * share) / replicas  # as the penalties are averaged
        self.totals.update_state(
            [*sums, penalties * mean_rows, loss * replicas * rows], [*counts, mean_rows, rows]
        )
        return loss

    def logs(self) -> dict[str, Tensor]:
        means = self.totals.result()
        outputs = OUTPUTS if self.has_labels else OUTPUTS[1:]
        weighted = [self.weights[name] * means[name] for name in outputs if self.weights[name]]
        return {
            "loss": sum(weighted, means["penalties"]),
            **self.metrics.results(outputs),
            **{f"{name}_loss": means[name] for name in outputs},
        }

    def _sum_and_count(
        self, output: str, pair: tuple[Tensor, ...], weight: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        loss = self.losses[output]
        y_true, y_pred, present = _targets.align(self.task, output, loss, *pair)
        is_sparse = isinstance(loss, keras.losses.SparseCategoricalCrossentropy)
        if is_sparse and (ignored := loss.get_config()["ignore_class"]) is not None:
            present = weigh(present, y_true != ignored)
        values = (loss.call if isinstance(loss, keras.Loss) else loss)(y_true, y_pred)
        if len(values.shape) == 0:
            raise ValueError(f"The {output} loss must return a value for each row, not one in all.")
        if len(values.shape) > 1:
            values = ops.mean(values, axis=tuple(range(1, len(values.shape))))
        weighted = weigh(present, weight)
        flat = ops.reshape(weighted, (-1,))
        total = ops.sum(ops.where(flat != 0, ops.cast(values, flat.dtype), 0.0) * flat)
        reduction = getattr(loss, "reduction", None)
        if reduction == "sum":
            return total, ops.convert_to_tensor(1 / _replicas.count(), total.dtype)
        return total, ops.sum(weighted if reduction == "mean_with_sample_weight" else present)
