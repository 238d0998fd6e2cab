import math
import os
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import keras
import keras_tuner
import numpy as np

from keras_sae._backend.keras_compat import is_trial_checkpoint
from keras_sae._backend.restart import remember
from keras_sae._inputs import column_names, streams
from keras_sae._utils import arrays
from keras_sae.models import SupervisedAutoencoder
from keras_sae.tuning import _compilations, _cross_validation, _spaces, _trials

if "KERASTUNER_TUNER_ID" in os.environ:  # workers may share a GPU, so none claims all its memory
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


class SAEHyperModel(keras_tuner.HyperModel):
    """Any builder as a search space, for KerasTuner's stock tuners.

    Args:
        input_shape: The shape of one row, or a dict of shapes. A zoo entry needs none.
        kind: A builder's name, less `_sae`: `"dense"`, `"two_layer"`, `"kernel"`, `"conv"` or
            `"semi_supervised"`. Or a zoo entry's name, to fine-tune it. Or any function from the
            input shape and keyword arguments to a compiled `SupervisedAutoencoder`.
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
        input_shape: Any = None,
        *,
        kind: str | Callable[..., SupervisedAutoencoder] = "dense",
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
        self._space = _spaces.space_of(kind)
        self._compilations = _compilations.Compilations()
        # A function of the user's may build its learning rate, or anything else, into the steps.
        is_ours = isinstance(kind, str) and type(self).build is SAEHyperModel.build
        self._shares_steps = is_ours and folds is not None
        self._policy, self._distribution = (
            keras.config.dtype_policy(),
            keras.distribution.distribution(),
        )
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
        self._restore_settings()
        model = self._space.builder(self._input_shape, **self._arguments(hp))
        metrics = keras.saving.deserialize_keras_object(self._metrics, self._custom_metrics)
        # A builder of the user's own may have compiled its model with more than an optimizer.
        given = _compile_arguments(model)
        given |= metrics if any(value is not None for value in metrics.values()) else {}
        model.compile(**given, jit_compile=self._jit_compile)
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
        # Hyperband has a plan of its own for the epochs.
        options |= _spaces.declared(
            hp, ["batch_size", *["epochs"] * ("tuner/epochs" not in hp.values)]
        )
        try:
            if groups is not None and not hasattr(self._folds, "get_n_splits"):
                raise ValueError(
                    "`groups` needs a splitter that uses them, such as folds=GroupKFold()."
                )
            return self._train(hp, model, x, y, groups, _trials.prepared(callbacks), options)
        except _trials.Diverged:
            return _trials.keep(model, _trials.worst_scores(list(callbacks)), list(callbacks))
        except (TypeError, ValueError) as error:  # bad data fails every trial alike
            raise keras_tuner.errors.FatalValueError(str(error)) from error

    def _train(
        self,
        hp: keras_tuner.HyperParameters,
        model: SupervisedAutoencoder,
        x: Any,
        y: Any,
        groups: Any,
        callbacks: list[keras.callbacks.Callback],
        options: dict[str, Any],
    ) -> Any:
        shape = _compilations.shape_of(hp) if self._shares_steps else None
        if self._jit_compile == "auto":
            self._compilations.spare_xla(model, self._steps(x, options), shape)
        if self._folds is not None:
            if not model.optimizer.built:
                model.optimizer.build(model.trainable_variables)
            with self._compilations.stand_in(model, shape) as twin:
                scores = self._cross_validate(hp, twin, x, y, groups, callbacks, options)
            return _trials.keep(model, scores, callbacks)
        _require_validation(callbacks, options)
        if not all(map(streams.is_repeatable, (x, options.get("validation_data")))):
            raise ValueError(
                "The first trial would use a generator up. Pass a tf.data.Dataset, a "
                "keras.utils.PyDataset or a DataLoader."
            )
        if not arrays.is_array(x) and not arrays.parts(model.scaler)[0].is_adapted():
            model.adapt(x, steps=options.get("steps_per_epoch"))
        return model.fit(x, y, callbacks=callbacks, **options)

    def _restore_settings(self) -> None:
        """KerasTuner clears Keras's session before each trial, and these go with it."""
        if keras.config.dtype_policy().name != keras.config.floatx():
            self._policy = keras.config.dtype_policy()
        self._distribution = keras.distribution.distribution() or self._distribution
        keras.config.set_dtype_policy(self._policy)
        if self._distribution:
            keras.distribution.set_distribution(self._distribution)

    def _arguments(self, hp: keras_tuner.HyperParameters) -> dict[str, Any]:
        return self._space.choose(hp, self._fixed)

    def _steps(self, x: Any, options: dict[str, Any]) -> float:
        """Of one trial, roughly."""
        if not arrays.is_array(x):
            return math.inf
        fits = 1 + (
            int(self._folds) if isinstance(self._folds, Integral) else 5 * bool(self._folds)
        )
        batches = np.shape(arrays.parts(x)[0])[0] / (options.get("batch_size") or 32)
        return fits * options.get("epochs", 1) * (options.get("steps_per_epoch") or batches)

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
        if not arrays.is_array(x) or options.get("validation_data") is not None:
            raise ValueError("With `folds`, pass arrays, and no `validation_data`.")
        rows = model.schema.rows(x, y, options.pop("sample_weight", None))
        folds = _cross_validation.split(self._folds, model.schema, rows, groups, self._seed)
        if options.pop("initial_epoch", 0):
            # Hyperband has loaded an earlier trial's weights, which saw the validation folds.
            model.set_weights(self.build(hp).get_weights())
            blank = model.optimizer.from_config(model.optimizer.get_config())
            blank.build(model.trainable_variables)
            model.optimizer.set_weights([variable.numpy() for variable in blank.variables])
        reset = remember(model.variables + model.optimizer.variables)
        if any(map(column_names, arrays.parts(x))):
            model.adapt(x)  # for the columns' names, which the folds' arrays lack
        others = [callback for callback in callbacks if not is_trial_checkpoint(callback)]
        return _cross_validation.cross_validate(
            model, reset, rows, folds, others, {**options, "verbose": 0}
        )


def _require_validation(callbacks: list[Any], options: dict[str, Any]) -> None:
    validates = options.get("validation_data") is not None or options.get("validation_split")
    for objective in _trials.objectives(callbacks):
        if objective.name.startswith("val_") and not validates:
            raise ValueError(
                f"The objective {objective.name!r} needs validation rows. Give `search` "
                "`validation_data` or `validation_split`, or give the hypermodel `folds`."
            )


def _compile_arguments(model: SupervisedAutoencoder) -> dict[str, Any]:
    config = model.get_compile_config()
    names = ("loss_weights", "metrics", "weighted_metrics", "steps_per_execution")
    kept = keras.saving.deserialize_keras_object({name: config[name] for name in names})
    return {"optimizer": model.optimizer, "loss": model.loss, **kept}
