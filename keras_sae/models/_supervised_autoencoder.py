"""The model: Keras's interface, over the plain objects that do its work.

Its `InputPipeline` holds what it knows of its data, and its `Network` runs its parts. Its `Reader`
checks the user's data, and its `Trainer` runs loops over that. Keras has no types, so mypy checks
these classes far better than the model: logic belongs in them.
"""

import contextlib
import itertools
import warnings
from collections.abc import Iterable, MutableMapping, Sequence
from typing import Any, Self

import keras
import numpy as np

from keras_sae._backend import keras_compat
from keras_sae._backend.tensors import cast, to_numpy
from keras_sae._inputs import (
    DEFAULT_BATCH_SIZE,
    MODES,
    ClassWeight,
    Data,
    InputPipeline,
    Inputs,
    Notes,
    ScalingArgument,
    Schema,
    ScoringFeed,
    Shapes,
    TrainingFeed,
    UserData,
    are_user_arrays,
    split_augmentation,
    streams,
    unwrap,
)
from keras_sae._training import Callbacks, Epochs, Logs, Trainer, Verbosity, with_after_step
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Config, FilePath, Tensor, non_negative, one_of, positive_int
from keras_sae._utils.arrays import PerInput
from keras_sae.layers import GaussianKernel, TiedDecoder
from keras_sae.models import _copies, _storage, _term_state
from keras_sae.models._adapter import Adapter
from keras_sae.models._fits import Fits
from keras_sae.models._flat_outputs import FlatOutputs
from keras_sae.models._interface import CompileArguments
from keras_sae.models._loss import batch_loss
from keras_sae.models._network import Network
from keras_sae.models._predictor import stock_predictor, symbolic_codes
from keras_sae.models._reader import Reader
from keras_sae.models._scaler import Scaler
from keras_sae.objective import (
    LossArgument,
    MetricsArgument,
    Objective,
    Task,
    Term,
    WeightsArgument,
    by_output,
    get_task,
    task_of,
)

_LEAST_KERNEL_SAMPLE = 2048  # a rule of thumb: rows from which a kernel is adapted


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
            for each channel or for all; `"auto"` chooses among those; `"pooled"` standardises each
            channel over all its places; `"range"` maps to 0-1. Any of these also standardises
            regression targets. `None` leaves the data alone.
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
        task: str | Task | None = "classification",
        scaling: ScalingArgument = None,
        kernel: GaussianKernel | None = None,
        reconstruction_weight: float = 1.0,
        reconstruction_loss: LossArgument = "mse",
        labeled_share: float = 0.25,
        augmentation: keras.Layer | None = None,
        categories: int | dict[str, int] | None = None,
        l2: float = 0.0,
        terms: Sequence[Term] = (),
        **kwargs: Any,
    ) -> None:
        _check_parts(encoder, decoder, head, augmentation, terms)
        modes = [one_of("scaling", mode, (*MODES, None)) for mode in arrays.parts(scaling)]
        if scaling == "auto":
            encoder, augmentation = split_augmentation(encoder, augmentation)
        # Raw inputs must reach the scaler before anything rounds them to 16 bits.
        super().__init__(autocast=False, **kwargs)
        own_task = None if head is None else get_task(task)
        self.scaling = scaling
        self.categories = categories
        self.terms: Sequence[Term] = [_term_state.unshared(term) for term in terms]
        self.reconstruction_weight = non_negative("reconstruction_weight", reconstruction_weight)
        self.reconstruction_loss = reconstruction_loss
        self.labeled_share = non_negative("labeled_share", labeled_share, below=1)
        self.l2 = non_negative("l2", l2)

        # Keras tracks layers in their order here, which is how files find the scalers.
        self.scaler: PerInput = self._new_scaler(modes[0], "scaler")  # of several inputs, a dict
        self.kernel = kernel
        self._feature_scaler = self._new_scaler("global", "feature_scaler") if kernel else None
        self.encoder = encoder
        self.head: keras.Layer = head  # None in a plain autoencoder
        self.decoder = decoder
        self._target_scaler = None
        if scaling and own_task and own_task.standardizes:
            self._target_scaler = self._new_scaler("columns", "target_scaler")
        self.augmentation = augmentation
        if isinstance(decoder, TiedDecoder):
            decoder.tie_to(encoder)

        self._pipeline = InputPipeline(self, own_task, self._feature_scaler, self._target_scaler)
        self._network = Network(self, self._pipeline)
        self._trainer = Trainer(self)
        self._reader = Reader(self._network, self._trainer)
        self._adapter = Adapter(self, self._pipeline, self._sample_size, self._adapt_to_sample)
        self._fits = Fits()
        self._is_in_train_step = False
        self._tracks_terms = True
        self._term_state: _term_state.TermState | None = None
        self._objective: Objective | None = None  # set by `compile`, like the next
        self._compile_arguments: CompileArguments | None = None

    @property
    def task(self) -> str | None:
        """The task's name, or None in a plain autoencoder."""
        return self._pipeline.task.name if self._pipeline.task else None

    @property
    def num_outputs(self) -> int:
        """The prediction's columns, once the model is built. 0 in a plain autoencoder."""
        return self._pipeline.output_width

    @property
    def schema(self) -> Schema:
        sparse_loss = self._objective is not None and self._objective.takes_class_ids
        return self._pipeline.schema(sparse_loss)

    def build(self, input_shape: Shapes) -> None:
        if self._pipeline.is_built:  # KerasTuner builds a built model again
            return
        shapes = arrays.map_inputs(lambda shape: tuple(shape[1:]) or (1,), input_shape)
        output_width = self._network.build(shapes)
        # The rest comes last, so that a failed build leaves no wrong shape behind.
        modes = self._pipeline.scaling_modes(shapes)
        if isinstance(shapes, dict):
            self._add_scalers(modes)
        self._pipeline.build(shapes, self.scaler, self.encoder, output_width)
        self._fits.note_first_head(self)
        self._build_recipe()
        if self.terms and self._tracks_terms:
            self._term_state = _term_state.attach(self._network)

    def call(self, inputs: Inputs, training: bool | None = None) -> dict[str, Inputs]:
        if training and not self._is_in_train_step:
            self._adapter.before_own_pass(unwrap(inputs)[0])
        return self._network.outputs(inputs, training)

    def __call__(self, inputs: UserData, *args: Any, **kwargs: Any) -> dict[str, Inputs]:
        if not are_user_arrays(inputs):
            return super().__call__(inputs, *args, **kwargs)
        data = self._reader.inputs(inputs)
        batch = data.schema.input_batch(data.rows.dense())
        return self._pipeline.restored(super().__call__(batch, *args, **kwargs))

    def compile(
        self,
        optimizer: str | keras.Optimizer = "adam",
        loss: LossArgument = None,
        loss_weights: WeightsArgument = None,
        metrics: MetricsArgument = None,
        weighted_metrics: MetricsArgument = None,
        run_eagerly: bool = False,
        steps_per_execution: int = 1,
        jit_compile: bool | str = "auto",
        auto_scale_loss: bool = True,
    ) -> None:
        """Configure training, as `keras.Model.compile` does.

        A bare loss or metric applies to the prediction and skips unlabeled rows; a dict names
        the outputs. What is left out takes the task's default.
        """
        objective = Objective(
            self._pipeline.task,
            self._recipe_terms(),
            self.terms,
            loss=loss,
            loss_weights=loss_weights,
            metrics=metrics,
            weighted_metrics=weighted_metrics,
            reconstruction_loss=self.reconstruction_loss,
            reconstruction_weight=self.reconstruction_weight,
        )
        super().compile(
            optimizer,
            run_eagerly=run_eagerly,
            steps_per_execution=steps_per_execution,
            jit_compile=jit_compile,
            auto_scale_loss=auto_scale_loss,
        )
        self.loss = loss
        self._objective = objective
        self._compile_arguments = CompileArguments(
            loss,
            loss_weights,
            metrics,
            weighted_metrics,
            run_eagerly,
            steps_per_execution,
            auto_scale_loss,
            jit_compile,
        )
        self._trainer.use(objective)
        is_tensorflow_graph = keras.backend.backend() == "tensorflow" and not run_eagerly
        if jit_compile == "auto" and is_tensorflow_graph and self._trainer.suits_xla():
            with warnings.catch_warnings(action="ignore"):  # Keras declines where XLA cannot run
                self.jit_compile = True

    def fit(
        self,
        x: UserData = None,
        y: UserData = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Verbosity = "auto",
        callbacks: Callbacks = None,
        validation_split: float = 0.0,
        validation_data: UserData = None,
        shuffle: bool = True,
        class_weight: ClassWeight = None,
        sample_weight: UserData = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | list[int] = 1,
    ) -> keras.callbacks.History:
        """Train as `keras.Model.fit` does, on both outputs, or without `y` on the reconstruction.

        A label of -1 (NaN in regression) marks a row with no label. Bare sample weights and class
        weights, which may be `"balanced"`, weigh the prediction only; a label whose sample weight
        is 0 is none. `validation_split` takes the last labeled rows and the last unlabeled ones.
        A `y` that is shaped as the inputs, and not as labels, is the reconstruction's target.
        The first fit on arrays, or on a `datasets.stream`, also calls `adapt`.
        """
        if batch_size is not None:
            positive_int("batch_size", batch_size)
        data, held_out = self._reader.for_fit(
            self._objective_for("fit"),
            x,
            y,
            sample_weight,
            validation_data=validation_data,
            validation_split=validation_split,
            validation_steps=validation_steps,
        )
        steps = steps_per_epoch and steps_per_epoch * (epochs - initial_epoch)
        data = self._adapter.before_fit(data.weighted(class_weight), steps)
        if data.is_whole and not (batch_size or steps_per_epoch):
            batch_size = self._default_batch_size(data.rows.size)
        training = TrainingFeed(
            data, batch_size, steps_per_epoch, shuffle=shuffle, labeled_share=self.labeled_share
        )
        validation = None
        if held_out:
            validation = ScoringFeed(
                held_out, validation_batch_size or batch_size, validation_steps
            )
        if data.has_y:
            self._fits.before_fit(self)
        with self._callbacks(callbacks, epochs, training) as own_callbacks:
            history = self._trainer.fit(
                training,
                validation,
                Epochs(initial_epoch, epochs, validation_freq),
                own_callbacks=own_callbacks,
                callbacks=callbacks,
                verbose=verbose,
            )
        if data.has_y and self._compile_arguments:
            self._fits.after_fit(
                self,
                self._compile_arguments,
                epochs=len(getattr(history, "epoch", range(initial_epoch, epochs))),
                batch_size=batch_size,
                steps_per_epoch=steps_per_epoch,
                class_weight=class_weight,
            )
        return history

    def evaluate(
        self,
        x: UserData = None,
        y: UserData = None,
        batch_size: int | None = None,
        verbose: Verbosity = "auto",
        sample_weight: UserData = None,
        steps: int | None = None,
        callbacks: Callbacks = None,
        return_dict: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Score as `keras.Model.evaluate` does. The list is in the order of `metrics_names`."""
        if kwargs.get(keras_compat.VALIDATION_FLAG):  # Keras's own `fit`, with checked data
            logs = self._trainer.validate_for_keras(
                x, callbacks=callbacks, verbose=verbose, **kwargs
            )
        else:
            data = self._reader.for_scoring(self._objective_for("evaluate"), x, y, sample_weight)
            if data.has_y:
                data.require_a_label(steps, "evaluation")
            feed = ScoringFeed(data, batch_size, steps)
            logs = self._trainer.evaluate(feed, callbacks, verbose, **kwargs)
        return logs if return_dict else list(logs.values())

    def predict(
        self,
        x: UserData,
        batch_size: int | None = None,
        verbose: Verbosity = "auto",
        steps: int | None = None,
        callbacks: Callbacks = None,
    ) -> dict[str, Inputs]:
        """Return a dict of the arrays `prediction` and `reconstruction`."""
        outputs = self._trainer.predict(
            self._reader.inputs(x), batch_size, verbose=verbose, steps=steps, callbacks=callbacks
        )
        return self._pipeline.restored(outputs)

    def train_on_batch(
        self,
        x: UserData,
        y: UserData = None,
        sample_weight: UserData = None,
        class_weight: dict[int, float] | None = None,
        return_dict: bool = False,
    ) -> Any:
        objective = self._objective_for("train_on_batch")
        data = self._reader.for_scoring(objective, x, y, sample_weight).for_training()
        data = self._adapter.before_batch(data.weighted(class_weight))
        logs = self._trainer.on_batch("train", data)
        return logs if return_dict else objective.listed(logs)

    def test_on_batch(
        self,
        x: UserData,
        y: UserData = None,
        sample_weight: UserData = None,
        return_dict: bool = False,
    ) -> Any:
        data = self._reader.for_scoring(self._objective_for("test_on_batch"), x, y, sample_weight)
        logs = self._trainer.on_batch("test", data)
        return logs if return_dict else list(logs.values())

    def predict_on_batch(self, x: UserData) -> dict[str, Inputs]:
        return self._pipeline.restored(self._trainer.predict_on_batch(self._reader.inputs(x)))

    def adapt(self, x: UserData, y: UserData = None, *, steps: int | None = None) -> None:
        """Set the scaling and the kernel's centres from training rows.

        Args:
            x: Arrays, or a stream of the batches that `fit` takes.
            y: Regression targets to standardise, if `x` is not a stream.
            steps: How many batches of a stream to read.
        """
        if steps is None and streams.is_endless(x):
            raise ValueError("This stream never ends. Tell `adapt` how many `steps` to read.")
        data = self._reader.inputs(x, check_range=False)
        batches: Iterable[UserData] = [(x, y)]
        if data.is_whole:
            self._pipeline.note_columns(x)
        else:
            batches = itertools.islice(streams.iterate(data.stream), steps)
        self._adapter.adapt(map(self._pipeline.rows_to_adapt_to, batches))

    def encode(self, x: UserData, *, batch_size: int | None = None) -> np.ndarray:
        """Return the codes of raw inputs, given as arrays or as a finite stream of batches.

        A `keras.Input` gives a symbolic tensor, for a model of your own that shares the encoder.
        """
        if any(isinstance(part, keras.KerasTensor) for part in arrays.parts(x)):
            self._adapter.require_adapted()
            return symbolic_codes(self._network, x)
        codes = map(self._network.encoded, self._reader.inputs(x).input_batches(batch_size))
        return np.concatenate([to_numpy(cast(part, self.variable_dtype)) for part in codes])

    def decode(self, codes: UserData) -> Inputs:
        """Return the rows that these codes stand for, in the input's own shape and units.

        Categories come as their likeliest ids. A kernel model gives its kernel's features.
        """
        if not self.built:
            raise ValueError("Fit or build the model before you decode with it.")
        return self._network.decode(codes)

    def reconstruction_error(self, x: UserData) -> np.ndarray:
        """Return each row's mean squared error in scaled units, which is high for unusual rows.

        Categories are scored by cross-entropy. Of several inputs, each weighs the same.
        """
        batches = self._reader.inputs(x, check_range=False).input_batches()
        return np.concatenate([self._network.reconstruction_error(batch) for batch in batches])

    def calibrate(
        self, x: UserData, y: UserData, *, folds: int | None = 3, **fit_options: Any
    ) -> float:
        """Match a fitted classifier's confidence to its accuracy, and return the temperature.

        A network is confident of every row that it trained on. So this trains fresh copies, each
        without some labeled rows, and scales the model's logits by what suits those. The copies of
        a fine-tuned model start from its pretrained weights, and go through the same fits. The
        likeliest class of a row never changes. The temperature is saved with the model.

        Args:
            x: The training rows.
            y: Their labels, with -1 where there is none.
            folds: How many copies. `None` trains none, and is for rows that `fit` has not seen.
            **fit_options: As `fit` was given them. By default its number of epochs is used.
        """
        from keras_sae.models._calibration import Calibration  # needs scikit-learn

        calibration = Calibration(self._network, x, y, fit_options.pop("sample_weight", None))
        if folds is None:
            temperature = calibration.on_unseen_rows()
        else:
            temperature = calibration.by_copies(folds, self._fits, self._starting_copy, fit_options)
        self._pipeline.set_temperature(temperature)
        self._trainer.forget_traces()
        return temperature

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
        self._require_weights()
        task, width = task_of(
            {"num_classes": num_classes, "num_labels": num_labels, "num_targets": num_targets}
        )
        head = None
        if task:
            head = task.head(width, flatten=len(self._network.code_shape()) > 1)
        copy = _copies.rebuilt(self, self._pipeline.notes_for_new_head(), head=head, task=task)
        copy._take_body_of(self)
        copy.compile(_copies.fresh_optimizer(self))
        return copy

    def with_input_shape(self, input_shape: Sequence[int]) -> "SupervisedAutoencoder":
        """Return a compiled copy that takes images of another size, in grey or in colour."""
        self._require_weights()
        return self._copy(self._pipeline.notes_for_image_shape(input_shape))

    def predictor(self) -> keras.Model:
        """Return a plain Keras model from raw inputs to the prediction alone, with copied weights.

        Our own layers become stock ones, so it loads without this package. Layers of yours, or of
        KerasHub, stay as they are. Of a model that takes raw texts or images, it takes the vectors.
        """
        self._require_weights()
        return stock_predictor(self._network)

    def use_encoder(self, kind: str, *, preset: FilePath | None = None) -> None:
        """Take raw texts or images from now on, beside their vectors of length 1.

        The model saves the encoder's name, revision and checksum, but not its weights.

        Args:
            kind: `"text"` or `"image"`.
            preset: As in `pretrained.embed_text` and `embed_images`. If the model has an encoder
                already, this is where to find it.
        """
        self._pipeline.use_embedder(kind, preset)

    def export(
        self,
        filepath: FilePath,
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        input_signature: Sequence[object] | None = None,
        **kwargs: Any,
    ) -> None:
        """As `keras.Model.export`. By default the input, `x`, is a float batch of any size."""
        if input_signature is None and self.built:
            input_signature = [self._pipeline.input_spec()]
        if format == "tf_saved_model" and self.built and not self._pipeline.inputs.single:
            FlatOutputs(self).export(filepath, format, verbose, input_signature, **kwargs)
        else:
            super().export(filepath, format, verbose, input_signature, **kwargs)

    # What Keras's steps call.

    def train_step(self, *args: Any) -> Any:
        self._is_in_train_step = True
        try:
            return with_after_step(self, super().train_step, *args)
        finally:
            self._is_in_train_step = False

    def compute_loss(
        self,
        x: Inputs = None,
        y: Inputs = None,
        y_pred: Inputs = None,
        sample_weight: Inputs = None,
        training: bool = True,
    ) -> Tensor:
        if x is None:
            raise ValueError("`compute_loss` needs `x`, which is the reconstruction's target.")
        objective = self._objective_for("compute_loss")
        targets = by_output(y)
        is_own_loop = training and not self._is_in_train_step
        if is_own_loop and self._adapter.before_own_loss(targets.get("prediction")):
            y_pred = self(x, training=True)
        weights = by_output(sample_weight)
        return batch_loss(self._network, objective, x, targets, y_pred, weights, training)

    def compute_metrics(
        self, x: Inputs, y: Inputs, y_pred: Inputs, sample_weight: Inputs = None
    ) -> Logs:
        labels = by_output(y).get("prediction")
        if labels is not None:
            metrics = self._objective_for("compute_metrics").metrics
            metrics.update("prediction", labels, y_pred["prediction"], by_output(sample_weight))
        return {} if self._trainer.is_in_own_step else self.get_metrics_result()

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        if self._objective is None:
            return super().metrics
        return [*super().metrics, *self._objective.trackers]

    @property
    def metrics_names(self) -> list[str]:
        return self._objective.names if self._objective else []

    def get_metrics_result(self) -> Logs:
        objective = self._objective_for("get_metrics_result")
        logs = objective.logs()
        for metric in super().metrics:
            if metric.name != "loss":
                result = metric.result()
                logs |= result if isinstance(result, dict) else {metric.name: result}
            elif type(self).compute_loss is not SupervisedAutoencoder.compute_loss:
                # Keras tracks what the subclass returned. Add whatever it added.
                logs["loss"] += metric.result() - objective.mean_batch_loss()
        return logs

    # What Keras's saving calls.

    def get_config(self) -> Config:
        notes = self._pipeline.get_notes() if self._pipeline.is_built else None
        config = _storage.config_of(self, self._pipeline.task, notes)
        if self.terms and self._tracks_terms:
            config[_storage.TRACKS_TERMS] = True
        if self._fits.is_fine_tuned:
            config[_storage.FINE_TUNED] = True
        return config

    @classmethod
    def from_config(cls, config: Config, custom_objects: dict[str, object] | None = None) -> Self:
        arguments, notes = _storage.read_config(config, custom_objects)
        tracks_terms = arguments.pop(_storage.TRACKS_TERMS, False)
        is_fine_tuned = arguments.pop(_storage.FINE_TUNED, False)
        model = cls(**arguments)
        model._fits.is_fine_tuned = is_fine_tuned
        model._tracks_terms = tracks_terms
        if notes:
            model._pipeline.resize_to(notes["inner_shape"])
            model.build(notes["input_shape"])
            model._set_notes(notes)
        return model

    def get_build_config(self) -> Any:
        if not self._pipeline.is_built:
            return None
        return {"input_shape": self._pipeline.batch_shape()}

    def get_compile_config(self) -> Config:
        if not self.compiled:
            return {}
        arguments = {"optimizer": self.optimizer, **vars(self._compile_arguments)}
        is_built = bool(self.optimizer and self.optimizer.built)
        return {**keras.saving.serialize_keras_object(arguments), "optimizer_built": is_built}

    def compile_from_config(self, config: Config) -> None:
        arguments = keras.saving.deserialize_keras_object(config)
        optimizer_built = arguments.pop("optimizer_built")
        self.compile(**arguments)
        if optimizer_built:
            self.optimizer.build(self.trainable_variables)

    def save_own_variables(self, store: MutableMapping[str, Any]) -> None:
        super().save_own_variables(store)
        if self._pipeline.is_built:  # here too, since KerasTuner keeps only the weights
            store[_storage.NOTES] = _storage.notes_as_array(self._pipeline.get_notes())

    def load_own_variables(self, store: MutableMapping[str, Any]) -> None:
        stored = {key: store[key] for key in store.keys()}  # noqa: SIM118 (it may be no dict)
        notes = _storage.notes_from_array(stored.pop(_storage.NOTES, None))
        super().load_own_variables(stored)
        if self._pipeline.is_built:
            self._set_notes(notes)

    # A recipe may override these seven.

    def _build_recipe(self) -> None:
        """Make its own state, once the parts are built."""

    def _recipe_terms(self) -> list[Term]:
        return []

    def _head_layers(self) -> list[keras.Layer]:
        """The layers that a new head replaces. `with_head` copies every other weight."""
        layers = (self.head, self._target_scaler, self._term_state)
        return [layer for layer in layers if layer is not None]

    def _default_batch_size(self, rows: int) -> int:
        return DEFAULT_BATCH_SIZE

    def _callbacks(
        self, given: Callbacks, epochs: int, training: TrainingFeed
    ) -> contextlib.AbstractContextManager[list[keras.callbacks.Callback]]:
        """A context around a `fit`, which yields callbacks to run before the user's."""
        return contextlib.nullcontext([])

    def _sample_size(self) -> int:
        """How many training rows `_adapt_to_sample` wants."""
        return max(_LEAST_KERNEL_SAMPLE, 2 * self.kernel.units) if self.kernel else 0

    def _adapt_to_sample(self, scaled: np.ndarray) -> None:
        self._pipeline.adapt_kernel(scaled)

    # Steps that the methods above have in common.

    def _objective_for(self, method: str) -> Objective:
        if self._objective is None:
            raise ValueError(f"You must call `compile()` before `{method}()`.")
        return self._objective

    def _new_scaler(self, mode: str | None, name: str) -> Scaler:
        return Scaler(mode or "auto", dtype=self.variable_dtype, name=name)

    def _add_scalers(self, modes: dict[str, str | None]) -> None:
        """Make `scaler` a dict by input. The first input keeps the one that is already tracked."""
        first, *others = sorted(modes)
        self.scaler.mode = modes[first] or "auto"
        scalers = {first: self.scaler}
        for name in others:
            scalers[name] = self._new_scaler(modes[name], f"scaler_{name}")
        del self.scaler  # torch refuses a dict where a layer was
        self.scaler = scalers

    def _set_notes(self, notes: Notes) -> None:
        before = self._pipeline.get_notes()
        self._pipeline.set_notes(notes)
        if self._pipeline.get_notes() != before:
            self._trainer.forget_traces()

    # Copying.

    def _require_weights(self) -> None:
        if not self.built:
            raise ValueError("Fit or build the model before you copy its weights.")

    def _copy(self, notes: Notes) -> Self:
        """With all the weights, these notes, and the default `compile`."""
        copy = _copies.rebuilt(self, notes)
        copy._take_body_of(self)
        _copies.copy_layers(self._head_layers(), copy._head_layers())
        copy.compile(_copies.fresh_optimizer(self))
        return copy

    def _take_body_of(self, original: Self) -> None:
        """Take all its weights but those of its `_head_layers`."""
        sources = _copies.other_layers(original, original._head_layers())
        _copies.copy_layers(sources, _copies.other_layers(self, self._head_layers()))
        _copies.copy_weights(_copies.own_weights(original), _copies.own_weights(self))

    def _starting_copy(self, **changes: Any) -> Self:
        """As the model was before it saw a label, with these changes to its arguments."""
        if self._compile_arguments is None:
            raise ValueError("You must call `compile()` first.")
        start = self._fits.start
        if self._fits.is_at_start(self):
            start = self.get_weights()
        notes = self._pipeline.get_notes()
        return _copies.starting_copy(self, notes, self._compile_arguments, start, changes)


def lean_copy(model: SupervisedAutoencoder) -> SupervisedAutoencoder:
    """The same model, compiled alike, with an optimizer that has not run."""
    model._require_weights()
    copy = model._copy(model._pipeline.get_notes())
    if model.compiled:
        copy.compile(copy.optimizer, **vars(model._compile_arguments))
    return copy


def starting_copy(
    model: SupervisedAutoencoder, labels_alone: bool = False
) -> SupervisedAutoencoder:
    """For `compare`. With `labels_alone`, it has only the supervised loss and the penalties."""
    model._fits.warn_of_lost_start(model, "give `compare` the model as it was before its fit.")
    if not labels_alone:
        return model._starting_copy()
    unsupervised = {"reconstruction_weight", "adversarial", "entropy", "balance", "linear"}
    zeros = dict.fromkeys(unsupervised & set(model.get_config()), 0)
    copy = model._starting_copy(terms=[], **zeros)
    arguments = dict(vars(copy._compile_arguments))
    arguments["loss_weights"] = {"reconstruction": 0}
    copy.compile(copy.optimizer, **arguments)
    return copy


def note_pretrained(model: SupervisedAutoencoder) -> None:
    """For the zoo, whose heads have seen none of the user's labels."""
    model._fits.note_first_head(model)


def note_random_encoder(model: SupervisedAutoencoder) -> None:
    """For the builders."""
    model._fits.note_random_encoder(model)


# For layer-wise pretraining.


def checked_inputs(model: SupervisedAutoencoder, x: UserData) -> Data:
    """All the raw inputs, as the model takes them. It is built for them, if it was not."""
    return model._reader.inputs(x).whole()


def encoder_inputs(model: SupervisedAutoencoder, data: Data) -> np.ndarray:
    """What the encoder sees of these training rows, to which the model is adapted if need be."""
    batches = model._adapter.before_fit(data).input_batches()
    return np.concatenate([to_numpy(model._pipeline.features(*unwrap(x))) for x in batches])


def _check_parts(
    encoder: object, decoder: object, head: object, augmentation: object, terms: Sequence[object]
) -> None:
    parts = {"encoder": encoder, "decoder": decoder, "head": head, "augmentation": augmentation}
    for name, part in parts.items():
        is_left_out = part is None and name in ("head", "augmentation")
        if not (is_left_out or isinstance(part, keras.Layer)):
            raise ValueError(f"`{name}` must be a Keras layer or model. Received: {part!r}")
    if not all(isinstance(term, Term) for term in terms):
        raise ValueError(f"`terms` must hold `objective.Term`s. Received: {terms!r}")
