"""What a search compiles: which trials get XLA, and which can run on an earlier one's steps."""

import contextlib
from collections.abc import Iterator
from typing import TypeAlias

import keras
import keras_tuner
from keras_tuner.engine.hyperparameters import Float

from keras_sae._backend import restart
from keras_sae.models import SupervisedAutoencoder

# Rough seconds on a CPU. Compiling takes one or two, so only a clear gain is worth its memory.
_SAVED_PER_STEP = 4e-4
_SAVED_PER_STEP_AND_WEIGHT = 3e-9
_LEAST_SAVING = 3.0
_EXPECTED_USES = 3  # a rule of thumb, for a signature that can come again

# Bounds on memory.
_MOST_SIGNATURES = 6  # TensorFlow never frees what XLA has compiled: some 50 MB each
_MOST_KEPT_WEIGHTS = 10**6  # of each model that is kept for its steps

# How the names start of those hyperparameters that leave the compiled steps as they are.
_NOT_COMPILED_IN = ("learning_rate", "batch_size", "epochs", "tuner/")

# The hyperparameters that a trial's compiled steps depend on, each with its value.
Signature: TypeAlias = tuple[tuple[str, object], ...]


def signature_of(hp: keras_tuner.HyperParameters) -> Signature | None:
    """The trial's signature, or None if no other trial is likely to draw the same."""
    compiled_in = [entry for entry in hp.space if not entry.name.startswith(_NOT_COMPILED_IN)]
    if any(isinstance(entry, Float) and entry.step is None for entry in compiled_in):
        return None
    return tuple((entry.name, hp.values.get(entry.name)) for entry in compiled_in)


class Compilations:
    """One search's budget for XLA, and the models that it keeps for their compiled steps."""

    def __init__(self) -> None:
        self._kept: dict[Signature, SupervisedAutoencoder] = {}
        self._xla_count = 0

    def limit_xla(
        self, model: SupervisedAutoencoder, steps: float, signature: Signature | None
    ) -> None:
        """Turn XLA off where it would not pay, or would make the search's memory grow on."""
        if keras.backend.backend() != "tensorflow" or not model.jit_compile:
            return
        if signature in self._kept:  # a stand-in will run instead
            return
        saving = steps * (_SAVED_PER_STEP + _SAVED_PER_STEP_AND_WEIGHT * model.count_params())
        if signature is not None:
            saving *= _EXPECTED_USES
        model.jit_compile = saving >= _LEAST_SAVING and self._xla_count < _MOST_SIGNATURES
        if model.jit_compile:
            self._xla_count += 1

    @contextlib.contextmanager
    def stand_in(
        self, model: SupervisedAutoencoder, signature: Signature | None
    ) -> Iterator[SupervisedAutoencoder]:
        """A model in this one's state, with steps already traced. Its state then comes back."""
        stand_in = self._first_with(signature, model)
        _copy_state(model, stand_in)
        try:
            yield stand_in
        finally:
            _copy_state(stand_in, model)

    def _first_with(
        self, signature: Signature | None, model: SupervisedAutoencoder
    ) -> SupervisedAutoencoder:
        """The kept model of that signature, or else this one, which is kept if there is room."""
        if signature is None:
            return model
        if len(self._kept) < _MOST_SIGNATURES and model.count_params() <= _MOST_KEPT_WEIGHTS:
            self._kept.setdefault(signature, model)
        return self._kept.get(signature, model)


def _copy_state(source: SupervisedAutoencoder, target: SupervisedAutoencoder) -> None:
    if source is target:
        return
    metadata: dict[str, object] = {}  # what a model stores beside its weights
    source.save_own_variables(metadata)
    target.load_own_variables(metadata)
    restart.copy_values(restart.training_state(source), restart.training_state(target))
