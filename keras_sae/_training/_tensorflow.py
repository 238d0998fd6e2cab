import contextlib
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from keras_sae._training import _runner
from keras_sae._training._runner import Logs


def is_usable(model: keras.Model) -> bool:
    is_default = model.distribute_strategy is tf.distribute.get_strategy()
    return is_default and not tf.distribute.has_strategy()


def scope(model: keras.Model) -> Any:
    """Where a model's late variables must be made."""
    strategy = model.distribute_strategy
    return strategy.scope() if strategy.num_replicas_in_sync > 1 else contextlib.nullcontext()


class _Traces(NamedTuple):
    block: Callable[..., Any]
    batch: Callable[..., Any]


class Runner(_runner.Runner):
    def reset(self) -> None:
        if "reset" not in self.traces:
            # Users' own metrics may keep Python state, which a trace would reset only once.
            modules = [type(metric).__module__ for metric in self.model.metrics]
            known = all(module.startswith(("keras.", "keras_sae.")) for module in modules)
            reset = self.model.reset_metrics
            self.traces["reset"] = _lazily_traced(reset, []) if known else reset
        self.traces["reset"]()

    def block(self, stack: tuple[Any, ...], count: int) -> Logs:
        return self._traces_for(stack, 2).block(*map(tf.constant, [count, *tf.nest.flatten(stack)]))

    def batch(self, batch: tuple[Any, ...]) -> Logs:
        return self._traces_for(batch, 1).batch(*map(tf.constant, tf.nest.flatten(batch)))

    def _traces_for(self, data: tuple[Any, ...], leading_axes: int) -> _Traces:
        specs = tuple((array.shape[leading_axes:], array.dtype) for array in tf.nest.flatten(data))
        key = (specs, *(tuple(part) for part in data if isinstance(part, dict)))
        if key not in self.traces:
            self.traces[key] = self._trace(tf.nest.map_structure(lambda _: None, data), specs)
        return self.traces[key]

    def _trace(self, structure: Any, specs: tuple[Any, ...]) -> _Traces:
        def signature(*leading: None) -> list[tf.TensorSpec]:
            return [tf.TensorSpec((*leading, *shape), dtype) for shape, dtype in specs]

        def one_step(*arrays: tf.Tensor) -> None:
            self.step(tf.nest.pack_sequence_as(structure, arrays))

        # Without XLA, because compiling for the one short batch of an epoch would not pay.
        plain = _lazily_traced(one_step, signature(None))
        xla = bool(self.model.jit_compile)
        whole_loop = xla and self.is_dense
        step = _lazily_traced(plain, signature(None), xla=True) if xla and not whole_loop else plain
        logs = _lazily_traced(self.model.get_metrics_result, [])

        def many_steps(count: tf.Tensor, *arrays: tf.Tensor) -> Logs:
            def body(index: tf.Tensor) -> tuple[tf.Tensor]:
                step(*(tf.gather(array, index) for array in arrays))
                return (index + 1,)

            tf.while_loop(lambda index: index < count, body, (0,))
            return logs()

        def batch(*arrays: tf.Tensor) -> Logs:
            plain(*arrays)
            return logs()

        stacked = [tf.TensorSpec((), "int32"), *signature(None, None)]
        return _Traces(_lazily_traced(many_steps, stacked, whole_loop), batch)


def _lazily_traced(
    function: Callable[..., Any], signature: list[tf.TensorSpec], xla: bool = False
) -> Callable[..., Any]:
    """Calling the concrete function skips a millisecond of `tf.function`'s dispatch."""
    traced = tf.function(function, autograph=False, jit_compile=xla)
    concrete = functools.cache(lambda: traced.get_concrete_function(*signature))
    return lambda *tensors: concrete()(*tensors)
