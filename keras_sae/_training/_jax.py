"""The runner for JAX, where a step maps the variables' values to new ones."""

import functools
from typing import TypeAlias

import jax
import keras

from keras_sae._backend import keras_compat
from keras_sae._inputs import Batch
from keras_sae._training._model import Logs, StepFunction, TrainableModel
from keras_sae._training._runner import Runner
from keras_sae._utils.arguments import Tensor

_State: TypeAlias = tuple[list[Tensor], ...]  # the trainable variables' first, the metrics' last


class JaxRunner(Runner):
    """Reads the variables before each block, and assigns to them after it."""

    @staticmethod
    def is_usable(model: TrainableModel) -> bool:
        is_local = keras.distribution.distribution() is None and not keras.config.is_nnx_enabled()
        return is_local and bool(model.jit_compile)

    def block(self, stack: Batch, count: int) -> Logs:
        before = tuple([variable.value for variable in group] for group in self._variables)
        stacked_steps = len(jax.tree.leaves(stack)[0])
        if self.is_dense and stacked_steps > 1:
            state, logs = self._compiled_loop(before, stack, count)
        else:
            state = before
            for index in range(count):
                state, logs = self._compiled_step(state, _at(stack, index))
        self._assign(before, state)
        return logs

    @functools.cached_property
    def _variables(self) -> list[list[keras.Variable]]:
        return keras_compat.jax_variables(self.model, self.mode)

    @functools.cached_property
    def _compiled_loop(self) -> StepFunction:
        return jax.jit(self._loop)

    @functools.cached_property
    def _compiled_step(self) -> StepFunction:
        return jax.jit(self._step)

    def _loop(self, state: _State, stack: Batch, count: Tensor) -> tuple[_State, Logs]:
        def body(index: Tensor, state: _State) -> _State:
            _, state = self.step(state, _at(stack, index))
            return state

        state = jax.lax.fori_loop(0, count, body, state)
        return state, self._logs(state)

    def _step(self, state: _State, batch: Batch) -> tuple[_State, Logs]:
        _, state = self.step(state, batch)
        return state, self._logs(state)

    def _logs(self, state: _State) -> Logs:
        with keras.StatelessScope(list(zip(self._variables[-1], state[-1], strict=True))):
            return self.model.get_metrics_result()

    def _assign(self, before: _State, after: _State) -> None:
        groups = list(zip(self._variables, before, after, strict=True))
        if self.mode == "test":
            groups = groups[1:]  # the trainable variables have not changed
        for variables, old_values, new_values in groups:
            for variable, old, new in zip(variables, old_values, new_values, strict=True):
                if new is not old:
                    variable.assign(new)


def _at(stack: Batch, index: Tensor) -> Batch:
    return jax.tree.map(lambda array: array[index], stack)
