import itertools
import warnings
from types import SimpleNamespace
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_sae import _arrays, _replicas
from keras_sae._arguments import TASKS, Shape, Tensor, non_negative, one_of
from keras_sae.layers import GaussianKernel, TiedDecoder, _structure
from keras_sae.layers._scaler import MODES, Scaler
from keras_sae.models import _adaptation, _streams
from keras_sae.models._objective import Objective
from keras_sae.models._rows import check_shape, same_rows
from keras_sae.models._targets import by_output
from keras_sae.models._training import TrainingMethods

_PARTS = ("encoder", "head", "decoder", "kernel")
# On a CPU, XLA speeds these layers up, and slows convolutions down.
_FASTER_WITH_XLA = (
    *_structure.ROW_WISE,
    keras.layers.BatchNormalization,
    keras.layers.Dropout,
    keras.layers.GaussianNoise,
    TiedDecoder,
)


@keras.saving.register_keras_serializable(package="keras_sae")
class SupervisedAutoencoder(TrainingMethods):
    """A network that predicts a target and reconstructs its input, from one code.

        loss = L_p(head(h), y) + reconstruction_weight · L_r(decoder(h), x),    h = encoder(x)

    The first term is a mean over the labeled rows, the second over all rows and features. The
    outputs are a dict of `prediction` and `reconstruction`.

    Args:
        encoder: Any layer or model, from scaled inputs to codes.
        head: From codes to class probabilities (one column a class), label probabilities or
            regression values.
        decoder: From codes back to scaled inputs, or a `TiedDecoder`.
        task: `"classification"`, `"multilabel"` or `"regression"`.
        scaling: How `adapt` scales the inputs: `"columns"` standardises each; `"global"` centres
            each and divides all by one deviation; `"auto"` takes the first for tables and the
            second for images; `"range"` maps to 0-1. Any of these also standardises regression
            targets. `None` leaves the data alone.
        kernel: A `GaussianKernel` to put before the encoder. The model then reconstructs its
            features.
        reconstruction_weight: Used unless `compile` gives another. 0 makes the plain network.
        reconstruction_loss: Used unless `compile` gives another.
        labeled_share: The least share of labeled rows in batches drawn from arrays.

    Reference:
        Le, Patterson and White (2018), Eq. 1.
    """

    def __init__(
        self,
        encoder: keras.Layer,
        head: keras.Layer,
        decoder: keras.Layer,
        *,
        task: str = "classification",
        scaling: str | None = None,
        kernel: GaussianKernel | None = None,
        reconstruction_weight: float = 1.0,
        reconstruction_loss: Any = "mse",
        labeled_share: float = 0.25,
        **kwargs: Any,
    ) -> None:
        for name, part in (("encoder", encoder), ("head", head), ("decoder", decoder)):
            if not isinstance(part, keras.Layer):
                raise ValueError(f"`{name}` must be a Keras layer or model. Received: {part!r}")
        # Raw inputs must reach the scaler before anything rounds them to 16 bits.
        super().__init__(autocast=False, **kwargs)
        self.task = one_of("task", task, TASKS)
        self.scaling = one_of("scaling", scaling, (*MODES, None))
        self.reconstruction_weight = non_negative("reconstruction_weight", reconstruction_weight)
        self.reconstruction_loss = reconstruction_loss
        self.labeled_share = non_negative("labeled_share", labeled_share, below=1)

        def scaler(mode: str, name: str) -> Scaler:
            return Scaler(mode, dtype=self.variable_dtype, name=name)

        self.scaler = scaler(scaling or "auto", "scaler")
        self.kernel = kernel
        self._feature_scaler: Any = scaler("global", "feature_scaler") if kernel else None
        self.encoder, self.head, self.decoder = encoder, head, decoder
        scales_targets = scaling and task == "regression"
        self._target_scaler = scaler("columns", "target_scaler") if scales_targets else None
        if isinstance(decoder, TiedDecoder):
            decoder._tie_to(encoder)
        self._session = SimpleNamespace(runners={}, validation=None, shapes={})

    def build(self, input_shape: Shape) -> None:
        if hasattr(self, "_prediction_width"):  # KerasTuner builds a built model again
            return
        self._row_shape = tuple(input_shape[1:])
        inputs = keras.KerasTensor((None, *self._row_shape), self.variable_dtype)
        features = self._feature_scaler(self.kernel(inputs)) if self.kernel else inputs
        codes = _structure.trace(self.encoder, features)
        prediction = _structure.trace(self.head, codes)
        decoded = _structure.trace(self.decoder, codes)
        self._feature_shape = tuple(features.shape[1:])
        if not same_rows(decoded.shape[1:], self._feature_shape):
            raise ValueError(
                f"`decoder` must give rows of the shape {self._feature_shape}. "
                f"Received: {tuple(decoded.shape[1:])}"
            )
        if len(prediction.shape) != 2 or (self.task, prediction.shape[1]) == ("classification", 1):
            raise ValueError(
                "`head` must give one column for each class, label or target; two classes need two "
                f"columns, or task='multilabel'. Received: shape={tuple(prediction.shape)}"
            )
        self.scaler(inputs)  # last, so that a failed build leaves no wrong shape behind
        self._prediction_width = prediction.shape[1]
        if self._target_scaler:
            self._target_scaler(prediction)

    def call(self, inputs: Tensor, training: bool | None = None) -> dict[str, Tensor]:
        codes = self.encoder(self._features(inputs), training=training)
        prediction = self._full_precision(self.head(codes, training=training))
        if self._target_scaler:
            prediction = self._target_scaler(prediction, reverse=True)
        decoded = ops.reshape(self.decoder(codes, training=training), (-1, *self._feature_shape))
        reconstruction = self._output_scaler()(decoded, reverse=True)
        if not self.kernel:
            reconstruction = ops.reshape(reconstruction, (-1, *inputs.shape[1:]))
        return {"prediction": prediction, "reconstruction": reconstruction}

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(inputs, np.ndarray):
            self._inputs(inputs)
        return super().__call__(inputs, *args, **kwargs)

    def encode(self, x: Any, *, batch_size: int | None = None) -> np.ndarray:
        """Return the codes of raw inputs, given as an array or a finite stream of batches."""
        if _arrays.is_array(x):
            batches = _arrays.slices(self._inputs(x), batch_size)
        else:
            batches = (self._inputs(_streams.unpack(batch)[0]) for batch in _streams.iterate(x))
        codes = (self.encoder(self._features(batch), training=False) for batch in batches)
        return np.concatenate([ops.convert_to_numpy(self._full_precision(h)) for h in codes])

    def adapt(self, x: Any, y: Any = None, *, steps: int | None = None) -> None:
        """Set the scaling and the kernel's centres from training rows.

        Args:
            x: An array, or a stream of the batches that `fit` takes.
            y: Regression targets to standardise, if `x` is an array.
            steps: How many batches of a stream to read.
        """
        if _arrays.is_array(x):
            batches: Any = [(x, y)]
        elif steps is None and _streams.is_endless(x):
            raise ValueError("This stream never ends. Tell `adapt` how many `steps` to read.")
        else:
            batches = itertools.islice(_streams.iterate(_streams.peek(x)[1]), steps)
        batches = map(_streams.unpack, batches)
        first = next(batches)
        self._inputs(first[0], check_values=False, check_range=False)
        regression = self.task == "regression"
        parts = itertools.chain([first], batches)
        _adaptation.adapt(
            self, (self._schema.rows(x, y if regression else None) for x, y, _ in parts)
        )

    def export(
        self,
        filepath: Any,
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        input_signature: Any = None,
        **kwargs: Any,
    ) -> None:
        """As `keras.Model.export`. By default the input, `x`, is a float batch of any size."""
        if input_signature is None and self.built:
            shape = (None, *self._row_shape)
            input_signature = [keras.InputSpec(self.variable_dtype, shape, name="x")]
        super().export(filepath, format, verbose, input_signature, **kwargs)

    def compile(
        self,
        optimizer: Any = "adam",
        loss: Any = None,
        loss_weights: Any = None,
        metrics: Any = None,
        weighted_metrics: Any = None,
        run_eagerly: bool = False,
        steps_per_execution: int = 1,
        jit_compile: bool | str = "auto",
        auto_scale_loss: bool = True,
    ) -> None:
        """Configure training, as `keras.Model.compile` does.

        A bare loss or metric applies to the prediction and skips unlabeled rows; a dict names
        the outputs. What is left out takes the task's default.
        """
        scoring = {
            "loss": loss,
            "loss_weights": loss_weights,
            "metrics": metrics,
            "weighted_metrics": weighted_metrics,
        }
        running = {
            "run_eagerly": run_eagerly,
            "steps_per_execution": steps_per_execution,
            "auto_scale_loss": auto_scale_loss,
        }
        objective = Objective(
            self.task,
            reconstruction_loss=self.reconstruction_loss,
            reconstruction_weight=self.reconstruction_weight,
            **scoring,
        )
        super().compile(optimizer, jit_compile=jit_compile, **running)
        self._objective, self.loss = objective, loss
        if jit_compile == "auto" and not run_eagerly and self._gains_from_xla():
            with warnings.catch_warnings(action="ignore"):  # Keras declines where XLA cannot run
                self.jit_compile = True
        # "auto" is saved as it is, since the file may be opened on another backend.
        self._session.compile_arguments = {**scoring, **running, "jit_compile": jit_compile}
        self._session.runners = {}

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        if x is None:
            raise ValueError("`compute_loss` needs `x`, which is the reconstruction's target.")
        objective = self._objective
        pairs = {"reconstruction": self._reconstruction_pair(x, y, y_pred)}
        # Not in `compute_metrics`: on JAX that cannot read the kernel, which gives the target.
        objective.metrics.update(pairs, sample_weight)
        pairs |= _prediction_pair(y, y_pred)
        scalers = {"reconstruction": self._output_scaler()}
        if self._target_scaler and objective.has_default_loss and "prediction" in pairs:
            scalers["prediction"] = self._target_scaler
        # Calling a layer from here would clear the losses that the forward pass added.
        for name, scaler in scalers.items():
            shape = (-1, *scaler.center.shape)
            pairs[name] = tuple(scaler.call(ops.reshape(part, shape)) for part in pairs[name])
        idle = self._idle_weights([name for name in pairs if objective.weights[name]])
        loss = objective.loss(pairs, sample_weight, self._penalties(idle))
        for weight in idle if training else []:  # with no gradient at all, the optimizer would warn
            loss += 0 * ops.cast(ops.sum(weight), loss.dtype)
        return loss

    def compute_metrics(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None
    ) -> dict[str, Tensor]:
        self._objective.metrics.update(_prediction_pair(y, y_pred), sample_weight)
        return self.get_metrics_result()

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        own = [self._objective.totals, *self._objective.metrics.objects] if self.compiled else []
        return [*super().metrics, *own]

    @property
    def metrics_names(self) -> list[str]:
        if not self.compiled:
            return []
        return ["loss", *self._objective.metrics.tracked, "prediction_loss", "reconstruction_loss"]

    def get_metrics_result(self) -> dict[str, Tensor]:
        logs = self._objective.logs()
        for metric in super().metrics:
            if metric.name != "loss":
                result = metric.result()
                logs |= result if isinstance(result, dict) else {metric.name: result}
            elif type(self).compute_loss is not SupervisedAutoencoder.compute_loss:
                # Keras tracks what the subclass returned. Add whatever it added.
                logs["loss"] += metric.result() - self._objective.totals.result()["batch_loss"]
        return logs

    def get_config(self) -> dict[str, Any]:
        serialize = keras.saving.serialize_keras_object
        return {
            "name": self.name,
            "trainable": self.trainable,
            "dtype": keras.dtype_policies.serialize(self.dtype_policy),
            **{name: serialize(getattr(self, name)) for name in (*_PARTS, "reconstruction_loss")},
            "shared_layers": _structure.shared_names(self.encoder, self.decoder),
            "task": self.task,
            "scaling": self.scaling,
            "reconstruction_weight": self.reconstruction_weight,
            "labeled_share": self.labeled_share,
        }

    @classmethod
    def from_config(
        cls, config: dict[str, Any], custom_objects: Any = None
    ) -> "SupervisedAutoencoder":
        objects = {
            name: keras.saving.deserialize_keras_object(config[name], custom_objects)
            for name in (*_PARTS, "reconstruction_loss")
            if isinstance(config[name], dict)
        }
        config = {**config, **objects}
        if names := config.pop("shared_layers"):
            config["decoder"] = _structure.share(config["encoder"], config["decoder"], names)
        return cls(**config)

    def get_build_config(self) -> dict[str, Any] | None:
        return {"input_shape": (None, *self._row_shape)} if self.built else None

    def get_compile_config(self) -> dict[str, Any]:
        if not self.compiled:
            return {}
        arguments = {"optimizer": self.optimizer, **self._session.compile_arguments}
        trained = bool(self.optimizer and self.optimizer.built)
        return {**keras.saving.serialize_keras_object(arguments), "optimizer_built": trained}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        arguments = keras.saving.deserialize_keras_object(config)
        optimizer_built = arguments.pop("optimizer_built")
        self.compile(**arguments)
        if optimizer_built:
            self.optimizer.build(self.trainable_variables)

    def _with_head(self, head: keras.Layer, task: str) -> "SupervisedAutoencoder":
        """A compiled model that takes over this one's encoder, decoder and scaling."""
        parts = {"encoder": self.encoder, "decoder": self.decoder, "kernel": self.kernel}
        model = self.from_config({**self.get_config(), **parts, "head": head, "task": task})
        model.build((None, *self._row_shape))
        model.scaler.set_weights(self.scaler.get_weights())
        model._output_scaler().set_weights(self._output_scaler().get_weights())
        model.compile(self.optimizer.from_config(self.optimizer.get_config()))
        return model

    def _sample_size(self) -> int:
        """How many training rows `_adapt_to_sample` wants."""
        return max(2048, 2 * self.kernel.units) if self.kernel else 0

    def _adapt_to_sample(self, scaled: np.ndarray) -> None:
        _adaptation.adapt_kernel(self, scaled)

    def _features(self, inputs: Tensor) -> Tensor:
        """What the encoder sees."""
        check_shape("x", inputs.shape, self._row_shape)
        x = self.scaler(ops.reshape(inputs, (-1, *self._row_shape)))
        return self._feature_scaler(self.kernel(x)) if self.kernel else x

    def _output_scaler(self) -> Scaler:
        return self._feature_scaler or self.scaler

    def _full_precision(self, tensor: Tensor) -> Tensor:
        # A needless cast would hide the logits that Keras's cross-entropies look for.
        if keras.backend.standardize_dtype(tensor.dtype) == self.variable_dtype:
            return tensor
        return ops.cast(tensor, self.variable_dtype)

    def _reconstruction_pair(self, x: Any, y: Any, y_pred: Any) -> tuple[Tensor, ...]:
        """The target and the output, in the user's units."""
        wanted = ops.cast(by_output(y).get("reconstruction", x), self.variable_dtype)
        if self.kernel:
            wanted = self.kernel.call(self.scaler.call(ops.reshape(wanted, (-1, *self._row_shape))))
        reconstruction = y_pred["reconstruction"]
        return ops.reshape(wanted, (-1, *reconstruction.shape[1:])), reconstruction

    def _idle_weights(self, trained_outputs: list[str]) -> list[keras.Variable]:
        """The weights of a head or decoder that no loss reaches."""
        parts = {"prediction": self.head, "reconstruction": self.decoder}
        active = [self.encoder, *(parts[name] for name in trained_outputs)]
        in_use = {id(weight) for part in active for weight in part.weights}
        candidates = self.head.trainable_weights + self.decoder.trainable_weights
        return [weight for weight in candidates if id(weight) not in in_use]

    def _penalties(self, idle: list[keras.Variable]) -> Tensor:
        """The layers' losses, less idle weights' regularizers, which would only erase them."""
        regularized = [w for w in self.trainable_weights if w.regularizer is not None]
        losses, idle_ids = self.losses, set(map(id, idle))
        owners = [None] * (len(losses) - len(regularized)) + regularized  # Keras lists these last
        total = ops.zeros((), self.variable_dtype)
        for loss, owner in zip(losses, owners, strict=True):
            if id(owner) not in idle_ids and _replicas.is_own(loss):
                total += ops.sum(ops.cast(loss, self.variable_dtype))
        return total

    def _gains_from_xla(self) -> bool:
        parts = (self.encoder, self.head, self.decoder)
        leaves = itertools.chain.from_iterable(map(_structure.leaves, parts))
        return (
            keras.backend.backend() == "tensorflow"
            and all(type(leaf) in _FASTER_WITH_XLA for leaf in leaves)
            and self._objective.is_all_from_keras()  # a user's own may call back into Python
        )


def _prediction_pair(y: Any, y_pred: Any) -> dict[str, tuple[Tensor, ...]]:
    labels = by_output(y).get("prediction")
    return {} if labels is None else {"prediction": (labels, y_pred["prediction"])}
