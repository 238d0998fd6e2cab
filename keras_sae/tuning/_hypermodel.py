"""The hypermodel, which builds, trains and scores each trial of a search."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import keras_tuner
import numpy as np
from numpy.typing import ArrayLike

from keras_sae._backend import keras_compat, restart
from keras_sae._inputs import column_names, streams
from keras_sae._utils import arrays
from keras_sae._utils.arguments import FilePath, Logs
from keras_sae.models import SupervisedAutoencoder
from keras_sae.tuning import _compilations, _cross_validation, _resuming, _spaces, _trials
from keras_sae.tuning._building import Metrics, SessionSettings, TrialCompiler
from keras_sae.tuning._cross_validation import Folds
from keras_sae.tuning._trials import FitArguments, Scores

_KERAS_BATCH_SIZE = 32  # its default
_SCORING_OPTIONS = ("validation_data", "validation_split", "sample_weight", "class_weight")

if "KERASTUNER_TUNER_ID" in os.environ:  # workers may use one GPU, so none claims all its memory
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


class SAEHyperModel(keras_tuner.HyperModel):
    """Any builder as a search space, for KerasTuner's stock tuners.

    Args:
        input_shape: The shape of one row, or a dict of shapes. A zoo entry needs none.
        kind: A builder's name, less `_sae`: `"dense"`, `"two_layer"`, `"kernel"`, `"conv"` or
            `"semi_supervised"`. Or a zoo entry's name or folder, to fine-tune it. Or any function
            from the input shape and keyword arguments to a compiled `SupervisedAutoencoder`.
        folds: How to score a trial. `None` uses the validation data given to `search`. A number
            cross-validates over the labeled rows, stratified, with all unlabeled rows in every
            training fold. A scikit-learn splitter divides all rows. With folds, the model that a
            trial keeps is refitted on all rows.
        metrics: As in `compile`. The objective is `val_` and a metric's name.
        weighted_metrics: As in `compile`.
        pretrained: A model of the same architecture, whose weights every trial starts from.
        jit_compile: As in `compile`. TensorFlow never frees what XLA has compiled, so `"auto"`
            also leaves XLA out of trials that are too short to gain from it, and compiles at most
            six times in a search.
        seed: Seeds the division into a number of folds.
        **fixed: The builder's arguments, such as `num_classes`. What is given is not searched.

    Example:
        >>> hypermodel = SAEHyperModel((10,), num_classes=3, kind="kernel", folds=5, noise=0.0)
        >>> space = keras_tuner.HyperParameters()
        >>> model = hypermodel.build(space)
        >>> "bandwidth" in space, "noise" in space
        (True, False)
    """

    def __init__(
        self,
        input_shape: int | Sequence[int] | Mapping[str, int | Sequence[int]] | None = None,
        *,
        kind: FilePath | Callable[..., SupervisedAutoencoder] = "dense",
        folds: Folds | None = None,
        metrics: Metrics = None,
        weighted_metrics: Metrics = None,
        pretrained: SupervisedAutoencoder | None = None,
        jit_compile: bool | str = "auto",
        seed: int = 0,
        **fixed: Any,
    ) -> None:
        super().__init__()
        _cross_validation.check_folds(folds)
        self.search_space = _spaces.space_of(kind, fixed, has_weights=pretrained is not None)
        self._input_shape = input_shape
        self._folds = folds
        self._seed = seed
        self._settings = SessionSettings()
        self._compiler = TrialCompiler(metrics, weighted_metrics, jit_compile)
        self._compilations = _compilations.Compilations()
        # A function of the user's may build its learning rate, or anything else, into the steps.
        is_ours = not callable(kind) and type(self).build is SAEHyperModel.build
        self._reuses_steps = is_ours and folds is not None
        self._pretrained = pretrained.get_weights() if pretrained else None

    def build(self, hp: keras_tuner.HyperParameters) -> SupervisedAutoencoder:
        """Declare the hyperparameters, and return one trial's compiled model."""
        self._settings.restore()
        model = self.search_space.builder(self._input_shape, **self.search_space.arguments(hp))
        self._compiler.compile(model)
        if self._pretrained is not None:
            _set_pretrained_weights(model, self._pretrained)
        return model

    def fit(
        self,
        hp: keras_tuner.HyperParameters,
        model: SupervisedAutoencoder,
        x: arrays.PerInput = None,
        y: ArrayLike | None = None,
        *,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        groups: ArrayLike | None = None,
        **options: Any,
    ) -> Scores:
        """Train and score one trial. Takes what `model.fit` takes, and `groups` for a splitter."""
        options |= _spaces.declared(hp, ["batch_size"])
        if "tuner/epochs" not in hp.values:  # Hyperband has a plan of its own for the epochs
            options |= _spaces.declared(hp, ["epochs"])
        try:
            if groups is not None and not _cross_validation.is_splitter(self._folds):
                raise ValueError(
                    "`groups` needs a splitter that uses them, such as folds=GroupKFold()."
                )
            scoring = [groups, *map(options.get, _SCORING_OPTIONS)]
            for tuner in filter(None, map(keras_compat.tuner_of, callbacks)):
                _resuming.require_same(tuner.project_dir, rows=x, labels=y, options=scoring)
            prepared = _trials.prepare_callbacks(callbacks)
            return self._train(hp, model, FitArguments(x, y, groups, prepared, options))
        except _trials.Diverged:
            scores = _trials.worst_scores(callbacks)
            _trials.save_checkpoint(model, scores, callbacks)
            return scores
        except (TypeError, ValueError) as error:  # bad data fails every trial alike
            raise keras_tuner.errors.FatalValueError(str(error)) from error

    def _train(
        self, hp: keras_tuner.HyperParameters, model: SupervisedAutoencoder, given: FitArguments
    ) -> Scores:
        """The trial itself, which a subclass may replace. `fit` deals with its failures."""
        signature = _compilations.signature_of(hp) if self._reuses_steps else None
        if self._compiler.jit_compile == "auto":
            steps = _cross_validation.fits_per_trial(self._folds) * _steps_per_fit(given)
            self._compilations.limit_xla(model, steps, signature)
        if self._folds is None:
            return _fit_once(model, given)
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)
        with self._compilations.stand_in(model, signature) as stand_in:
            scores = self._cross_validate(hp, stand_in, given, self._folds)
        _trials.save_checkpoint(model, scores, given.callbacks)
        return scores

    def _cross_validate(
        self,
        hp: keras_tuner.HyperParameters,
        model: SupervisedAutoencoder,
        given: FitArguments,
        division: Folds,
    ) -> Logs:
        options = {**given.options, "verbose": 0}
        if not arrays.is_array(given.x) or options.get("validation_data") is not None:
            raise ValueError("With `folds`, pass arrays, and no `validation_data`.")
        rows = model.schema.rows(given.x, given.y, options.pop("sample_weight", None))
        folds = _cross_validation.split(division, model.schema, rows, given.groups, self._seed)
        if options.pop("initial_epoch", 0):
            # Hyperband has loaded an earlier trial's weights, which saw the validation folds.
            self._start_over(hp, model)
        reset = restart.remember(restart.training_state(model))
        if any(map(column_names, arrays.parts(given.x))):
            model.adapt(given.x)  # for the columns' names, which the folds' arrays lack
        callbacks = _trials.without_checkpoints(given.callbacks)
        return _cross_validation.cross_validate(model, reset, rows, folds, callbacks, options)

    def _start_over(self, hp: keras_tuner.HyperParameters, model: SupervisedAutoencoder) -> None:
        """Give the model a new trial's weights, and its optimizer a blank state."""
        model.set_weights(self.build(hp).get_weights())
        blank = model.optimizer.from_config(model.optimizer.get_config())
        blank.build(model.trainable_variables)
        model.optimizer.set_weights([variable.numpy() for variable in blank.variables])


def _set_pretrained_weights(model: SupervisedAutoencoder, weights: list[np.ndarray]) -> None:
    if [weight.shape for weight in weights] != [weight.shape for weight in model.weights]:
        raise keras_tuner.errors.FatalValueError(
            "`pretrained` has another architecture than this trial. Fix the arguments "
            "that shape it, such as `units`."
        )
    model.set_weights(weights)


def _steps_per_fit(given: FitArguments) -> float:
    """Roughly. A stream counts as endless."""
    if not arrays.is_array(given.x):
        return math.inf
    rows = np.shape(arrays.parts(given.x)[0])[0]
    batch_size = given.options.get("batch_size") or _KERAS_BATCH_SIZE
    steps_per_epoch = given.options.get("steps_per_epoch") or rows / batch_size
    return given.options.get("epochs", 1) * steps_per_epoch


def _fit_once(model: SupervisedAutoencoder, given: FitArguments) -> keras.callbacks.History:
    """A trial without folds, which the search's own validation data scores."""
    _require_validation(given)
    if not all(map(streams.is_repeatable, (given.x, given.options.get("validation_data")))):
        raise ValueError(
            "The first trial would use a generator up. Pass a tf.data.Dataset, a "
            "keras.utils.PyDataset or a DataLoader."
        )
    if not arrays.is_array(given.x) and not arrays.parts(model.scaler)[0].is_adapted():
        model.adapt(given.x, steps=given.options.get("steps_per_epoch"))
    return model.fit(given.x, given.y, callbacks=given.callbacks, **given.options)


def _require_validation(given: FitArguments) -> None:
    if given.options.get("validation_data") is not None or given.options.get("validation_split"):
        return
    for objective in _trials.objectives(given.callbacks):
        if objective.name.startswith("val_"):
            raise ValueError(
                f"The objective {objective.name!r} needs validation rows. Give `search` "
                "`validation_data` or `validation_split`, or give the hypermodel `folds`."
            )
