"""The runner for TensorFlow, which traces a loop over a stack of batches."""

import functools
from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeAlias

import numpy as np
import tensorflow as tf

from keras_sae._inputs import Batch
from keras_sae._training import _traits
from keras_sae._training._model import Logs, StepFunction, TrainableModel
from keras_sae._training._runner import Runner
from keras_sae._utils.arguments import Shape

_RowSpecs: TypeAlias = tuple[tuple[Shape, np.dtype], ...]  # of each array in a flattened batch


class _Traces(NamedTuple):
    """For batches of one form. Both take them flattened, and return the logs so far."""

    block: Callable[..., Logs]
    batch: Callable[..., Logs]


class TensorFlowRunner(Runner):
    """Data reaches its traces as arguments, so they serve for any rows of the same form."""

    @staticmethod
    def is_usable(model: TrainableModel) -> bool:
        is_default = model.distribute_strategy is tf.distribute.get_strategy()
        return is_default and not tf.distribute.has_strategy()

    def reset(self) -> None:
        self._reset_metrics()

    def block(self, stack: Batch, count: int) -> Logs:
        traces = self._traces_for(stack, leading_axes=2)
        return traces.block(tf.constant(count), *map(tf.constant, tf.nest.flatten(stack)))

    def batch(self, batch: Batch) -> Logs:
        traces = self._traces_for(batch, leading_axes=1)
        return traces.batch(*map(tf.constant, tf.nest.flatten(batch)))

    @functools.cached_property
    def traces(self) -> dict[Hashable, _Traces]:
        """By the form of the batches."""
        return {}

    @functools.cached_property
    def _reset_metrics(self) -> Callable[[], None]:
        # Users' own metrics may keep Python state, which a trace would reset only once.
        if all(_traits.is_known_module(type(metric).__module__) for metric in self.model.metrics):
            return _lazily_traced(self.model.reset_metrics, [])
        return self.model.reset_metrics

    def _traces_for(self, data: Batch, leading_axes: int) -> _Traces:
        specs = tuple((array.shape[leading_axes:], array.dtype) for array in tf.nest.flatten(data))
        names = tuple(tuple(part) for part in data if isinstance(part, dict))
        if (specs, names) not in self.traces:
            structure = tf.nest.map_structure(lambda _: None, data)  # keeps no rows alive
            self.traces[specs, names] = self._trace(structure, specs)
        return self.traces[specs, names]

    def _trace(self, structure: Batch, specs: _RowSpecs) -> _Traces:
        batch_signature = [tf.TensorSpec((None, *shape), dtype) for shape, dtype in specs]
        stack_signature = [tf.TensorSpec((None, None, *shape), dtype) for shape, dtype in specs]

        def one_step(*arrays: tf.Tensor) -> None:
            self.step(tf.nest.pack_sequence_as(structure, arrays))

        # Without XLA, because compiling for the one short batch of an epoch would not pay.
        plain_step = _lazily_traced(one_step, batch_signature)
        compiles_loop = bool(self.model.jit_compile) and self.is_dense
        step_in_loop = plain_step
        if self.model.jit_compile and not compiles_loop:
            step_in_loop = _lazily_traced(plain_step, batch_signature, xla=True)
        logs = _lazily_traced(self.model.get_metrics_result, [])

        def block(count: tf.Tensor, *stacks: tf.Tensor) -> Logs:
            _loop(step_in_loop, count, stacks)
            return logs()

        def batch(*arrays: tf.Tensor) -> Logs:
            plain_step(*arrays)
            return logs()

        block_signature = [tf.TensorSpec((), "int32"), *stack_signature]
        return _Traces(_lazily_traced(block, block_signature, xla=compiles_loop), batch)


def _loop(step: StepFunction, count: tf.Tensor, stacks: tuple[tf.Tensor, ...]) -> None:
    """Within a trace, run the step on the first `count` batches of the stacks."""

    def body(index: tf.Tensor) -> tuple[tf.Tensor]:
        step(*(tf.gather(stack, index) for stack in stacks))
        return (index + 1,)

    tf.while_loop(lambda index: index < count, body, (0,))


def _lazily_traced(
    function: StepFunction, signature: list[tf.TensorSpec], xla: bool = False
) -> StepFunction:
    """Calling the concrete function skips a millisecond of `tf.function`'s dispatch."""
    traced = tf.function(function, autograph=False, jit_compile=xla)

    @functools.cache
    def concrete() -> StepFunction:
        return traced.get_concrete_function(*signature)

    return lambda *tensors: concrete()(*tensors)
