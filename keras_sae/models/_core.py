"""A model's parts and its state, and all that Keras itself calls: building, steps and saving.

Its `InputPipeline` holds what it knows of its data, and its `Network` runs its parts. Its `Reader`
checks the user's data, and its `Trainer` runs loops over that. Keras has no types, so mypy checks
these classes far better than the model: logic belongs in them.
"""

import contextlib
import warnings
from collections.abc import MutableMapping, Sequence
from typing import Any, Self

import keras
import numpy as np

from keras_sae._inputs import (
    DEFAULT_BATCH_SIZE,
    MODES,
    Batching,
    Data,
    InputPipeline,
    Inputs,
    Notes,
    ScalingArgument,
    Schema,
    Shapes,
    TrainingFeed,
    UserData,
    are_user_arrays,
    split_augmentation,
    unwrap,
)
from keras_sae._training import Callbacks, Logs, Trainer, with_after_step
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Config, Tensor, non_negative, one_of
from keras_sae._utils.arrays import PerInput
from keras_sae.layers import GaussianKernel, TiedDecoder
from keras_sae.models import _storage, _term_state
from keras_sae.models._adapter import Adapter
from keras_sae.models._fits import Fits
from keras_sae.models._interface import CompileArguments
from keras_sae.models._loss import batch_loss
from keras_sae.models._network import Network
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
)

_LEAST_KERNEL_SAMPLE = 2048  # a rule of thumb: rows from which a kernel is adapted


class AutoencoderCore(keras.Model):
    """Its arguments are those of `SupervisedAutoencoder`."""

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
        labeled_share: float | None = None,
        augmentation: keras.Layer | None = None,
        categories: int | dict[str, int] | None = None,
        missing: bool = False,
        l2: float = 0.0,
        terms: Sequence[Term] = (),
        **kwargs: Any,
    ) -> None:
        _check_parts(encoder, decoder, head, augmentation, terms)
        if missing and kernel:
            raise ValueError("A kernel model reconstructs no cells, so `missing` must be False.")
        modes = [one_of("scaling", mode, (*MODES, None)) for mode in arrays.parts(scaling)]
        if scaling == "auto":
            encoder, augmentation = split_augmentation(encoder, augmentation)
        # Raw inputs must reach the scaler before anything rounds them to 16 bits.
        super().__init__(autocast=False, **kwargs)
        own_task = None if head is None else get_task(task)
        self.scaling = scaling
        self.categories = categories
        self.missing = bool(missing)
        self.terms: Sequence[Term] = [_term_state.unshared(term) for term in terms]
        self.reconstruction_weight = non_negative("reconstruction_weight", reconstruction_weight)
        self.reconstruction_loss = reconstruction_loss
        self.labeled_share = labeled_share
        if labeled_share is not None:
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
        if self.missing:
            self._fillers = self._pipeline.new_fillers()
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
            elif type(self).compute_loss is not AutoencoderCore.compute_loss:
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

    def _default_batching(self, data: Data, epochs: int) -> Batching:
        return Batching(DEFAULT_BATCH_SIZE)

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
