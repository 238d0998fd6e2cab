from collections.abc import Sequence
from numbers import Integral
from typing import Any

import keras
import keras_tuner

from keras_sae import _arrays
from keras_sae._arguments import one_of
from keras_sae.models import SupervisedAutoencoder
from keras_sae.models._restart import remember
from keras_sae.tuning import _failures, _folds, _spaces

_TUNER_HOOKS = ("on_epoch_begin", "on_epoch_end", "on_batch_begin", "on_batch_end")
# Rough seconds on a CPU. Compiling takes one or two, so only a clear gain is worth its memory.
_XLA_SAVES_A_STEP, _XLA_SAVES_A_WEIGHT, _WORTH_IT = 2e-4, 3e-9, 3.0


class SAEHyperModel(keras_tuner.HyperModel):
    """Any builder as a search space, for KerasTuner's stock tuners.

    Args:
        input_shape: The shape of one row.
        kind: A builder's name, less `_sae`: `"dense"`, `"two_layer"`, `"kernel"`, `"conv"` or
            `"semi_supervised"`.
        folds: How to score a trial. `None` uses the validation data given to `search`. A number
            cross-validates over the labeled rows, stratified, with all unlabeled rows in every
            training fold. A scikit-learn splitter divides all rows. With folds, the model that a
            trial keeps is refitted on all rows.
        metrics: As in `compile`. The objective is `val_` and a metric's name.
        weighted_metrics: As in `compile`.
        pretrained: A model of the same architecture, whose weights every trial starts from.
        jit_compile: As in `compile`. TensorFlow never frees what XLA has compiled, so `"auto"`
            also leaves XLA out of trials that are too short to gain from it.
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
        input_shape: int | Sequence[int],
        *,
        kind: str = "dense",
        folds: Any = None,
        metrics: Any = None,
        weighted_metrics: Any = None,
        pretrained: SupervisedAutoencoder | None = None,
        jit_compile: bool | str = "auto",
        seed: int = 0,
        **fixed: Any,
    ) -> None:
        super().__init__()
        is_count = isinstance(folds, Integral) and int(folds) >= 2
        if not (folds is None or is_count or hasattr(folds, "get_n_splits")):
            raise ValueError(
                f"`folds` must be None, 2 or more, or a scikit-learn splitter. Received: {folds!r}"
            )
        self._input_shape, self._folds, self._seed, self._fixed = input_shape, folds, seed, fixed
        self._jit_compile = jit_compile
        self._kind = one_of("kind", kind, _spaces.BUILDERS)
        # Serialised, so that no two trials share a metric's state.
        self._metrics = keras.saving.serialize_keras_object(
            {"metrics": metrics, "weighted_metrics": weighted_metrics}
        )
        given = keras.tree.flatten([metrics, weighted_metrics])
        self._custom_metrics = {
            getattr(m, "__name__", type(m).__name__): m if hasattr(m, "__name__") else type(m)
            for m in given
            if callable(m)
        }
        self._pretrained = pretrained.get_weights() if pretrained else None

    def build(self, hp: keras_tuner.HyperParameters) -> SupervisedAutoencoder:
        model = _spaces.BUILDERS[self._kind](self._input_shape, **self._arguments(hp))
        metrics = keras.saving.deserialize_keras_object(self._metrics, self._custom_metrics)
        model.compile(model.optimizer, jit_compile=self._jit_compile, **metrics)
        model.optimizer.build(model.trainable_variables)  # so that checkpoints load whole
        if self._pretrained is not None:
            if [w.shape for w in self._pretrained] != [w.shape for w in model.weights]:
                raise keras_tuner.errors.FatalValueError(
                    "`pretrained` has another architecture than this trial. Fix the arguments "
                    "that shape it, such as `units`."
                )
            model.set_weights(self._pretrained)
        return model

    def fit(
        self,
        hp: keras_tuner.HyperParameters,
        model: SupervisedAutoencoder,
        x: Any = None,
        y: Any = None,
        *,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        groups: Any = None,
        **options: Any,
    ) -> Any:
        """Train and score one trial. Takes what `model.fit` takes, and `groups` for a splitter."""
        options |= _spaces.declared(hp, ("batch_size", "epochs"))
        callbacks = prepared(callbacks)
        try:
            if self._jit_compile == "auto" and self._is_short(model, x, options):
                model.jit_compile = False
            if self._folds is not None:
                return self._cross_validate(hp, model, x, y, groups, callbacks, options)
            _require_validation(callbacks, groups, options)
            return model.fit(x, y, callbacks=callbacks, **options)
        except (TypeError, ValueError) as error:  # bad data fails every trial alike
            raise keras_tuner.errors.FatalValueError(str(error)) from error

    def _arguments(self, hp: keras_tuner.HyperParameters) -> dict[str, Any]:
        return _spaces.choose(hp, self._kind, self._fixed)

    def _is_short(self, model: SupervisedAutoencoder, x: Any, options: dict[str, Any]) -> bool:
        if keras.backend.backend() != "tensorflow" or not _arrays.is_array(x):
            return False
        fits = self._folds if isinstance(self._folds, Integral) else 5 if self._folds else 1
        steps = fits * options.get("epochs", 1) * len(x) / (options.get("batch_size") or 32)
        return steps * (_XLA_SAVES_A_STEP + _XLA_SAVES_A_WEIGHT * model.count_params()) < _WORTH_IT

    def _cross_validate(
        self,
        hp: keras_tuner.HyperParameters,
        model: SupervisedAutoencoder,
        x: Any,
        y: Any,
        groups: Any,
        callbacks: list[keras.callbacks.Callback],
        options: dict[str, Any],
    ) -> dict[str, float]:
        if not _arrays.is_array(x) or options.get("validation_data") is not None:
            raise ValueError("With `folds`, pass arrays, and no `validation_data`.")
        rows = model._schema.rows(x, y, options.pop("sample_weight", None))
        folds = _folds.split(self._folds, rows, model.task, groups, self._seed)
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)
        if options.pop("initial_epoch", 0):
            # Hyperband has loaded an earlier trial's weights, which saw the validation folds.
            model.set_weights(self.build(hp).get_weights())
            blank = model.optimizer.from_config(model.optimizer.get_config())
            blank.build(model.trainable_variables)
            model.optimizer.set_weights([variable.numpy() for variable in blank.variables])
        reset = remember(model.variables + model.optimizer.variables)
        others = [callback for callback in callbacks if not is_checkpoint(callback)]
        scores = _folds.cross_validate(model, reset, rows, folds, others, {**options, "verbose": 0})
        return keep(model, scores, callbacks)


def prepared(callbacks: Sequence[keras.callbacks.Callback]) -> list[keras.callbacks.Callback]:
    """A trial's callbacks, with its failures watched."""
    kept = [_failures.FailOnDivergence()]
    for callback in callbacks:
        tuner = getattr(callback, "tuner", None)
        if tuner:
            _failures.watch(tuner)
        # The tuner's idle batch hooks would force a return to Python after every step.
        if not tuner or any(_overrides(tuner, hook) for hook in _TUNER_HOOKS):
            kept.append(callback)
    return kept


def keep(model: keras.Model, scores: dict[str, float], callbacks: list[Any]) -> dict[str, float]:
    """Make the model, as it is now, the trial's checkpoint, with these scores."""
    _failures.require_finite(scores)
    for checkpoint in filter(is_checkpoint, callbacks):
        checkpoint.set_model(model)
        checkpoint.on_epoch_end(0, scores)
    return scores


def is_checkpoint(callback: keras.callbacks.Callback) -> bool:
    return type(callback).__name__ == "SaveBestEpoch"  # KerasTuner does not export the class


def _overrides(tuner: keras_tuner.Tuner, hook: str) -> bool:
    return getattr(type(tuner), hook) is not getattr(keras_tuner.Tuner, hook)


def _require_validation(callbacks: list[Any], groups: Any, options: dict[str, Any]) -> None:
    if groups is not None:
        raise ValueError("`groups` needs a splitter that uses them, such as folds=GroupKFold().")
    validates = options.get("validation_data") is not None or options.get("validation_split")
    for checkpoint in filter(is_checkpoint, callbacks):
        if checkpoint.objective.name.startswith("val_") and not validates:
            raise ValueError(
                f"The objective {checkpoint.objective.name!r} needs validation rows. Give `search` "
                "`validation_data` or `validation_split`, or give the hypermodel `folds`."
            )
