"""The public model. It adds calibration, copies and exports to what `_core` and `_running` do."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np

from keras_sae._backend.tensors import to_numpy
from keras_sae._inputs import (
    Data,
    Notes,
    UserData,
)
from keras_sae._utils.arguments import FilePath, Shape, shape_of
from keras_sae.models import _copies, _series
from keras_sae.models._predictor import FlatOutputs, stock_predictor
from keras_sae.models._running import RunningAutoencoder
from keras_sae.objective import (
    task_of,
)


@keras.saving.register_keras_serializable(package="keras_sae")
class SupervisedAutoencoder(RunningAutoencoder):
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
        labeled_share: The least share of labeled rows in batches drawn from arrays: by default
            a quarter, which `semi_supervised_sae` may halve in large batches.
        augmentation: A layer that changes raw rows in training. The reconstruction's target stays
            as it was.
        categories: How many, if the input holds ids, or a dict of that by input. The decoder then
            gives a logit for each, and is scored by cross-entropy.
        missing: Whether the inputs may hold NaN. Training then hides known cells too, and `impute`
            fills the gaps.
        l2: Weighs the squares of every kernel that has no regularizer of its own.
        terms: Further `objective.Term`s of the training loss.

    Reference:
        Le, Patterson and White (2018), Eq. 1.
    """

    takes_raw_rows = True  # an estimator's model does not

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
        """Return a compiled copy that takes images of another size, in grey or in colour.

        A copy of a `series_sae` takes series of another length, or with other channels.
        """
        self._require_weights()
        if _series.is_series_encoder(self.encoder):
            return self._for_series(shape_of("input_shape", input_shape))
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

    def _for_series(self, shape: Shape) -> Self:
        if self.missing:
            raise ValueError("A model with missing=True cannot take another shape.")
        own_shape = self.schema.inputs.shape
        parts = _series.parts_for(shape, own_shape, self.encoder, self.head, self.decoder)
        copy = _copies.rebuilt(self, self._pipeline.notes_for_shape(shape), **parts)
        copy.scaler.take_channels_of(self.scaler)
        if self._target_scaler and copy._target_scaler:
            copy._target_scaler.set_weights(self._target_scaler.get_weights())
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
    return np.concatenate([to_numpy(model._network.features(batch)) for batch in batches])
