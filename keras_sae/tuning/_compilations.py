"""What a search compiles: which trials get XLA, and which can run on an earlier one's steps."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras
import keras_tuner
from keras_tuner.engine.hyperparameters import Float

from keras_sae.models import SupervisedAutoencoder

# Rough seconds on a CPU. Compiling takes one or two, so only a clear gain is worth its memory.
_XLA_SAVES_A_STEP, _XLA_SAVES_A_WEIGHT, _WORTH_IT = 4e-4, 3e-9, 3.0
_MOST_SHAPES = 6  # TensorFlow never frees what XLA has compiled: some 50 MB each
_MOST_KEPT_WEIGHTS = 10**6
_USES = 3  # expected of a shape that can come again
_NOT_COMPILED_IN = ("learning_rate", "batch_size", "epochs", "tuner/")

Shape = tuple[tuple[str, Any], ...]


def shape_of(hp: keras_tuner.HyperParameters) -> Shape | None:
    """The values that a trial's steps depend on, if another trial can draw the same ones."""
    shaping = [p for p in hp.space if not p.name.startswith(_NOT_COMPILED_IN)]
    if any(isinstance(p, Float) and p.step is None for p in shaping):
        return None
    return tuple((p.name, hp.values.get(p.name)) for p in shaping)


class Compilations:
    def __init__(self) -> None:
        self._kept: dict[Shape, SupervisedAutoencoder] = {}
        self._with_xla = 0

    def spare_xla(self, model: SupervisedAutoencoder, steps: float, shape: Shape | None) -> None:
        """Turn XLA off where it would not pay, or would make the search's memory grow on."""
        if keras.backend.backend() != "tensorflow" or not model.jit_compile or shape in self._kept:
            return
        saved = steps * (_XLA_SAVES_A_STEP + _XLA_SAVES_A_WEIGHT * model.count_params())
        pays = saved * (1 if shape is None else _USES) >= _WORTH_IT
        model.jit_compile = pays and self._with_xla < _MOST_SHAPES
        self._with_xla += model.jit_compile

    @contextlib.contextmanager
    def stand_in(
        self, model: SupervisedAutoencoder, shape: Shape | None
    ) -> Iterator[SupervisedAutoencoder]:
        """A model in this one's state, with steps already traced. Its state then comes back."""
        has_room = len(self._kept) < _MOST_SHAPES and model.count_params() <= _MOST_KEPT_WEIGHTS
        if shape is not None and has_room:
            self._kept.setdefault(shape, model)
        twin = model if shape is None else self._kept.get(shape, model)
        _copy_state(model, twin)
        try:
            yield twin
        finally:
            _copy_state(twin, model)


def _copy_state(source: SupervisedAutoencoder, target: SupervisedAutoencoder) -> None:
    if source is not target:
        notes: dict[str, Any] = {}
        source.save_own_variables(notes)
        target.load_own_variables(notes)
        old, new = (model.variables + model.optimizer.variables for model in (source, target))
        for value, variable in zip(old, new, strict=True):
            variable.assign(keras.ops.convert_to_numpy(value).copy())
