import contextlib
import itertools
import json
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_sae import _training
from keras_sae._backend.tensors import cast, to_numpy
from keras_sae._inputs import Field, Rows, Schema, by_output, streams
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Tensor, non_negative, one_of
from keras_sae.layers import GaussianKernel, TiedDecoder
from keras_sae.models import _adaptation, _building, _copies, _inputs, _steps, _storage, _traits
from keras_sae.models._inputs import Port
from keras_sae.models._scaler import MODES, Scaler
from keras_sae.models._training import Trainer
from keras_sae.objective import Objective, Task, Term, get_task


@keras.saving.register_keras_serializable(package="keras_sae")
class SupervisedAutoencoder(keras.Model):
    """A network that predicts a target and reconstructs its input, from one code.

        loss = L_p(head(h), y) + reconstruction_weight · L_r(decoder(h), x),    h = encoder(x)

    The first term is a mean over the labeled rows, the second over all rows and features. The
    outputs are a dict of `prediction` and `reconstruction`.

    Args:
        encoder: Any layer or model, from scaled inputs to codes. It may take a dict of inputs.
        head: From codes to one column for each class, label or target: probabilities, logits or
            regression values. `None` makes a plain autoencoder.
        decoder: From codes back to scaled inputs, or a `TiedDecoder`.
        task: `"classification"`, `"multilabel"`, `"regression"` or an `objective.Task`.
        scaling: How `adapt` scales the inputs, or a dict of that by input: `"columns"`
            standardises each; `"channels"` and `"global"` centre each, and divide by one deviation
            for each channel or for all; `"auto"` chooses among those; `"range"` maps to 0-1. Any
            of these also standardises regression targets. `None` leaves the data alone.
        kernel: A `GaussianKernel` to put before the encoder. The model then reconstructs its
            features.
        reconstruction_weight: Used unless `compile` gives another. 0 makes the plain network.
        reconstruction_loss: Used unless `compile` gives another.
        labeled_share: The least share of labeled rows in batches drawn from arrays.
        augmentation: A layer that changes raw rows in training. The reconstruction's target stays
            as it was.
        categories: How many, if the input holds ids, or a dict of that by input. The decoder then
            gives a logit for each, and is scored by cross-entropy.
        l2: Weighs the squares of every kernel that has no regularizer of its own.
        terms: Further `objective.Term`s of the training loss.

    Reference:
        Le, Patterson and White (2018), Eq. 1.
    """

    def __init__(
        self,
        encoder: keras.Layer,
        head: keras.Layer | None,
        decoder: keras.Layer,
        *,
        task: str | Task = "classification",
        scaling: str | dict[str, str | None] | None = None,
        kernel: GaussianKernel | None = None,
        reconstruction_weight: float = 1.0,
        reconstruction_loss: Any = "mse",
        labeled_share: float = 0.25,
        augmentation: keras.Layer | None = None,
        categories: int | dict[str, int] | None = None,
        l2: float = 0.0,
        terms: Sequence[Term] = (),
        **kwargs: Any,
    ) -> None:
        optional = {"head": head, "augmentation": augmentation}
        for name, part in {"encoder": encoder, "decoder": decoder, **optional}.items():
            if not (isinstance(part, keras.Layer) or (part is None and name in optional)):
                raise ValueError(f"`{name}` must be a Keras layer or model. Received: {part!r}")
        if not all(isinstance(term, Term) for term in terms):
            raise ValueError(f"`terms` must hold `objective.Term`s. Received: {terms!r}")
        modes = [one_of("scaling", mode, (*MODES, None)) for mode in arrays.parts(scaling)]
        if scaling == "auto":
            encoder, augmentation = _inputs.split_augmentation(encoder, augmentation)
        # Raw inputs must reach the scaler before anything rounds them to 16 bits.
        super().__init__(autocast=False, **kwargs)
        self._task: Any = None if head is None else get_task(task)
        self.scaling, self.categories, self.terms = scaling, categories, list(terms)
        self.reconstruction_weight = non_negative("reconstruction_weight", reconstruction_weight)
        self.reconstruction_loss = reconstruction_loss
        self.labeled_share = non_negative("labeled_share", labeled_share, below=1)
        self.l2 = non_negative("l2", l2)

        # Files hold the scalers by their order here.
        self.scaler: Any = self._new_scaler(modes[0] or "auto", "scaler")
        self.kernel = kernel
        self._feature_scaler: Any = self._new_scaler("global", "feature_scaler") if kernel else None
        self.encoder = encoder
        self.head: Any = head
        self.decoder = decoder
        scales_targets = scaling and self._task and self._task.standardizes
        self._target_scaler = (
            self._new_scaler("columns", "target_scaler") if scales_targets else None
        )
        self.augmentation = augmentation
        if isinstance(decoder, TiedDecoder):
            decoder.tie_to(encoder)

        # What is stored but is no weight: see `_storage`.
        self._temperature = 1.0
        self._embedder: Any = None
        self._inner_shape: Any = None
        self._ports: Any = None  # set by `build`, like the next three
        self._decoded_ports: Any = None
        self._target: Port | None = None
        self._width = 0
        self._objective: Any = None  # set by `compile`, like the next
        self._compile_arguments = _traits.Untracked()
        self._trainer = Trainer(self)

    @property
    def task(self) -> str | None:
        """The task's name, or None in a plain autoencoder."""
        return self._task and self._task.name

    @property
    def schema(self) -> Schema:
        fields = arrays.each(lambda port: port.field, self._ports)
        target = self._target.field if self._target else Field((self._width,))
        sparse = self.compiled and self._objective.takes_class_ids
        return Schema(fields, self._task, target, sparse, self._embedder)

    def build(self, input_shape: Any) -> None:
        _building.build(self, input_shape)

    def call(self, inputs: Any, training: bool | None = None) -> dict[str, Any]:
        x, centered = _inputs.opened(inputs)
        features = self._features(self._augmented(x) if training else x, centered)
        codes, outputs = self.encoder(features, training=training), {}
        if self.head is not None:
            prediction = self._full_precision(self.head(codes, training=training))
            if self._temperature != 1 and not training:
                prediction = self._task.tempered(prediction, self._temperature)
            outputs["prediction"] = (
                self._target.unscaled(prediction, centered) if self._target else prediction
            )
        decoded = self._decoded(codes, centered, training)
        outputs["reconstruction"] = (
            decoded if self.kernel else arrays.each(Port.shaped_like, self._ports, decoded, x)
        )
        return outputs

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        parts = arrays.parts(inputs)
        is_users = not _inputs.opened(inputs)[1] and not any(map(ops.is_tensor, parts))
        if (
            not is_users
            or not all(map(arrays.is_array, parts))
            or isinstance(parts[0], keras.KerasTensor)
        ):
            return super().__call__(inputs, *args, **kwargs)
        rows = self._trainer.inputs(inputs).rows.take(slice(None))
        return self._restored(super().__call__(self.schema.batch(rows)[0], *args, **kwargs))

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
        # "auto" is saved as it is, since the file may be opened on another backend.
        running = {
            "run_eagerly": run_eagerly,
            "steps_per_execution": steps_per_execution,
            "auto_scale_loss": auto_scale_loss,
            "jit_compile": jit_compile,
        }
        objective = Objective(
            self._task,
            [*self._recipe_terms(), *self.terms],
            reconstruction_loss=self.reconstruction_loss,
            reconstruction_weight=self.reconstruction_weight,
            **scoring,
        )
        super().compile(optimizer, **running)
        self._objective, self.loss = objective, loss
        self._compile_arguments = _traits.Untracked(**scoring, **running)
        self._trainer.forget_traces()
        on_tensorflow = keras.backend.backend() == "tensorflow" and not run_eagerly
        if jit_compile == "auto" and on_tensorflow and _traits.is_dense(self):
            with warnings.catch_warnings(action="ignore"):  # Keras declines where XLA cannot run
                self.jit_compile = True

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: dict[int, float] | str | None = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | list[int] = 1,
    ) -> keras.callbacks.History:
        """Train as `keras.Model.fit` does, on both outputs, or without `y` on the reconstruction.

        A label of -1 (NaN in regression) marks a row with no label. Bare sample weights and class
        weights, which may be `"balanced"`, weigh the prediction only. `validation_split` takes the
        last labeled rows and the last unlabeled ones. The first fit on arrays also calls `adapt`.
        """
        arguments = {name: value for name, value in locals().items() if name != "self"}
        return self._trainer.fit(**arguments)

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Score as `keras.Model.evaluate` does. The list is in the order of `metrics_names`."""
        options = {"verbose": verbose, "callbacks": callbacks, **kwargs}
        logs = self._trainer.evaluate(x, y, sample_weight, batch_size, steps, **options)
        return logs if return_dict else list(logs.values())

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> dict[str, Any]:
        """Return a dict of the arrays `prediction` and `reconstruction`."""
        return self._trainer.predict(
            x, batch_size, verbose=verbose, steps=steps, callbacks=callbacks
        )

    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: dict[int, float] | None = None,
        return_dict: bool = False,
    ) -> Any:
        logs = self._trainer.on_batch("train", x, y, sample_weight, class_weight)
        return logs if return_dict else self._objective.listed(logs)

    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        logs = self._trainer.on_batch("test", x, y, sample_weight)
        return logs if return_dict else list(logs.values())

    def predict_on_batch(self, x: Any) -> dict[str, Any]:
        return self._trainer.predict_on_batch(x)

    def adapt(self, x: Any, y: Any = None, *, steps: int | None = None) -> None:
        """Set the scaling and the kernel's centres from training rows.

        Args:
            x: Arrays, or a stream of the batches that `fit` takes.
            y: Regression targets to standardise, if `x` is not a stream.
            steps: How many batches of a stream to read.
        """
        if steps is None and streams.is_endless(x):
            raise ValueError("This stream never ends. Tell `adapt` how many `steps` to read.")
        _, stream = self._trainer.inputs(x, check_range=False)
        if stream is None:
            _adaptation.note_columns(self, x)
        batches = [(x, y)] if stream is None else itertools.islice(streams.iterate(stream), steps)
        parts = map(streams.unpack, batches)
        _adaptation.adapt(
            self, (self.schema.rows(x, y if self._target else None) for x, y, _ in parts)
        )

    def encode(self, x: Any, *, batch_size: int | None = None) -> np.ndarray:
        """Return the codes of raw inputs, given as arrays or as a finite stream of batches."""
        codes = map(self._encoded, self._trainer.batches(x, batch_size))
        return np.concatenate([to_numpy(self._full_precision(h)) for h in codes])

    def decode(self, codes: Any) -> Any:
        """Return the rows that these codes stand for, in the input's own shape and units.

        Categories come as their likeliest ids. A kernel model gives its kernel's features.
        """
        return _steps.decode(self, codes)

    def reconstruction_error(self, x: Any) -> np.ndarray:
        """Return each row's mean squared error in scaled units, which is high for unusual rows.

        Categories are scored by cross-entropy. Of several inputs, each has an equal say.
        """
        batches = self._trainer.batches(x, check_range=False)
        return np.concatenate([_steps.reconstruction_error(self, batch) for batch in batches])

    def calibrate(self, x: Any, y: Any, *, folds: int | None = 3, **fit_options: Any) -> float:
        """Make a fitted classifier as sure as it is right, and return the temperature that does.

        A network is sure of every row that it trained on. So this trains fresh copies, each
        without some labeled rows, and scales the model's logits by what suits those. The likeliest
        class of a row never changes. The temperature is saved with the model.

        Args:
            x: The training rows.
            y: Their labels, with -1 where there is none.
            folds: How many copies. `None` trains none, and is for rows that `fit` has not seen.
            **fit_options: As `fit` was given them. By default its number of epochs is used.
        """
        from keras_sae.models import _calibration  # needs scikit-learn

        return _calibration.calibrate(self, x, y, folds, fit_options)

    def with_head(
        self,
        *,
        num_classes: int | None = None,
        num_labels: int | None = None,
        num_targets: int | None = None,
    ) -> "SupervisedAutoencoder":
        """Return a compiled model with a fresh head, on a copy of the encoder and its scaling.

        Give one of the arguments, as to a builder. With none, it is a plain autoencoder.
        """
        sizes = {"num_classes": num_classes, "num_labels": num_labels, "num_targets": num_targets}
        return _copies.with_head(self, sizes)

    def with_input_shape(self, input_shape: Sequence[int]) -> "SupervisedAutoencoder":
        """Return a compiled copy that takes images of another size, in grey or in colour."""
        return _copies.with_input_shape(self, input_shape)

    def use_encoder(self, kind: str, *, preset: Any = None) -> None:
        """Take raw texts or images from now on, beside their vectors of length 1.

        The model saves the encoder's name, revision and checksum, but not its weights.

        Args:
            kind: `"text"` or `"image"`.
            preset: As in `pretrained.embed_text` and `embed_images`. If the model has an encoder
                already, this says where it is now.
        """
        from keras_sae._embedding import PRESETS, Embedder

        one_of("kind", kind, PRESETS)
        known = self._embedder
        self._embedder = (
            known.moved_to(preset or known.preset) if known else Embedder.find(kind, preset)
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

        def spec(port: Port, name: str) -> keras.InputSpec:
            return keras.InputSpec(self.variable_dtype, (None, *port.field.shape), name=name)

        if input_signature is None and self.built:
            names = {n: n for n in self._ports} if isinstance(self._ports, dict) else "x"
            input_signature = [arrays.each(spec, self._ports, names)]
        super().export(filepath, format, verbose, input_signature, **kwargs)

    def train_step(self, *args: Any) -> Any:
        return _training.with_decayed_offsets(self, super().train_step, *args)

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
        return _steps.loss(self, x, by_output(y), y_pred, by_output(sample_weight), training)

    def compute_metrics(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None
    ) -> dict[str, Tensor]:
        if (labels := by_output(y).get("prediction")) is not None:
            self._objective.metrics.update(
                "prediction", labels, y_pred["prediction"], by_output(sample_weight)
            )
        return {} if self._trainer.is_in_own_step else self.get_metrics_result()

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        own = [self._objective.totals, *self._objective.metrics.objects] if self._objective else []
        return [*super().metrics, *own]

    @property
    def metrics_names(self) -> list[str]:
        return self._objective.names if self.compiled else []

    def get_metrics_result(self) -> dict[str, Tensor]:
        logs = self._objective.logs()
        for metric in super().metrics:
            if metric.name != "loss":
                result = metric.result()
                logs |= result if isinstance(result, dict) else {metric.name: result}
            elif type(self).compute_loss is not SupervisedAutoencoder.compute_loss:
                # Keras tracks what the subclass returned. Add whatever it added.
                logs["loss"] += metric.result() - self._objective.totals.result()["batch"]
        return logs

    def get_config(self) -> dict[str, Any]:
        return _storage.get_config(self)

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        return _storage.from_config(cls, config, custom_objects)

    def get_build_config(self) -> Any:
        if self._ports is None:
            return None
        return {"input_shape": arrays.each(lambda port: (None, *port.field.shape), self._ports)}

    def get_compile_config(self) -> dict[str, Any]:
        if not self.compiled:
            return {}
        arguments = {"optimizer": self.optimizer, **vars(self._compile_arguments)}
        trained = bool(self.optimizer and self.optimizer.built)
        return {**keras.saving.serialize_keras_object(arguments), "optimizer_built": trained}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        arguments = keras.saving.deserialize_keras_object(config)
        optimizer_built = arguments.pop("optimizer_built")
        self.compile(**arguments)
        if optimizer_built:
            self.optimizer.build(self.trainable_variables)

    def save_own_variables(self, store: Any) -> None:
        super().save_own_variables(store)
        if self._ports is not None:  # here too, since KerasTuner keeps only the weights
            store[_storage.NOTES] = np.frombuffer(_storage.get_notes(self).encode(), "uint8")

    def load_own_variables(self, store: Any) -> None:
        stored = {key: store[key] for key in store.keys()}  # noqa: SIM118 (it is no dict)
        notes = stored.pop(_storage.NOTES, None)
        super().load_own_variables(stored)
        if self._ports is not None:
            _storage.set_notes(
                self, {} if notes is None else json.loads(np.asarray(notes).tobytes())
            )

    # A recipe may override these five.

    def _recipe_terms(self) -> list[Term]:
        return []

    def _default_batch_size(self, rows: int) -> int:
        return 32

    def _callbacks(self, given: Any, epochs: int, sample: Iterator[Any], rows: Rows | None) -> Any:
        """A context that yields callbacks to run before the user's. A stream has no `rows`."""
        return contextlib.nullcontext([])

    def _sample_size(self) -> int:
        """How many training rows `_adapt_to_sample` wants."""
        return max(2048, 2 * self.kernel.units) if self.kernel else 0

    def _adapt_to_sample(self, scaled: np.ndarray) -> None:
        _adaptation.adapt_kernel(self, scaled)

    # From raw inputs to codes, and back.

    def _augmented(self, x: Any) -> Any:
        return (
            x if self.augmentation is None else _inputs.augmented(self._ports, self.augmentation, x)
        )

    def _scaled(self, x: Any, centered: bool = False) -> Any:
        return arrays.each(lambda port, part: port.scaled(part, centered), self._ports, x)

    def _fed(self, scaled: Any) -> Any:
        if self.kernel:
            return self._feature_scaler.call(self.kernel(scaled))
        return arrays.each(Port.fed, self._ports, scaled)

    def _features(self, x: Any, centered: bool = False) -> Any:
        """What the encoder sees."""
        return self._fed(self._scaled(x, centered))

    def _encoded(self, batch: Any) -> Tensor:
        return self.encoder(self._features(*_inputs.opened(batch)), training=False)

    def _decoded(self, codes: Tensor, centered: bool, training: bool | None = False) -> Any:
        decoded = self.decoder(codes, training=training)
        return arrays.each(
            lambda port, part: port.unscaled(part, centered), self._decoded_ports, decoded
        )

    def _restored(self, outputs: dict[str, Any]) -> dict[str, Any]:
        """The outputs for a centred batch, in the user's units."""
        ports = {"prediction": self._target, "reconstruction": self._decoded_ports}
        return {
            n: arrays.each(Port.restored, ports[n], v) if ports[n] else v
            for n, v in outputs.items()
        }

    def _full_precision(self, tensor: Tensor) -> Tensor:
        return cast(tensor, self.variable_dtype)

    def _all_ports(self) -> list[Port]:
        return [*arrays.parts(self._ports), *filter(None, [self._target])]

    def _new_scaler(self, mode: str, name: str) -> Scaler:
        return Scaler(mode, dtype=self.variable_dtype, name=name)

    def _scalings(self, inputs: Any) -> Any:
        return _inputs.by_input("scaling", self.scaling, inputs, "auto")
