import contextlib
from typing import Any

import jax
import keras

from keras_sae._backend import keras_compat
from keras_sae._training import _runner
from keras_sae._training._runner import Logs


def is_usable(model: keras.Model) -> bool:
    is_local = keras.distribution.distribution() is None and not keras.config.is_nnx_enabled()
    return is_local and bool(model.jit_compile)


def scope(model: keras.Model) -> Any:
    return contextlib.nullcontext()


class Runner(_runner.Runner):
    def block(self, stack: tuple[Any, ...], count: int) -> Logs:
        if not self.traces:
            self.traces["variables"] = keras_compat.jax_variables(self.model, self.mode)
            self.traces["loop"], self.traces["step"] = jax.jit(self._loop), jax.jit(self._step)
        variables = self.traces["variables"]
        state = before = tuple([variable.value for variable in group] for group in variables)
        if self.is_dense and len(jax.tree.leaves(stack)[0]) > 1:
            state, logs = self.traces["loop"](state, stack, count)
        else:
            for index in range(count):
                state, logs = self.traces["step"](state, _at(stack, index))
        changed = slice(None) if self.mode == "train" else slice(1, None)
        for group, old, new in zip(
            variables[changed], before[changed], state[changed], strict=True
        ):
            for variable, was, value in zip(group, old, new, strict=True):
                if value is not was:
                    variable.assign(value)
        return logs

    def _loop(self, state: Any, stack: Any, count: Any) -> tuple[Any, Logs]:
        state = jax.lax.fori_loop(0, count, lambda i, s: self.step(s, _at(stack, i))[1], state)
        return state, self._logs(state)

    def _step(self, state: Any, batch: Any) -> tuple[Any, Logs]:
        state = self.step(state, batch)[1]
        return state, self._logs(state)

    def _logs(self, state: Any) -> Logs:
        with keras.StatelessScope(list(zip(self.traces["variables"][-1], state[-1], strict=True))):
            return self.model.get_metrics_result()


def _at(stack: Any, index: Any) -> Any:
    return jax.tree.map(lambda array: array[index], stack)
