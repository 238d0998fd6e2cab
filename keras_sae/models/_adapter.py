"""When a model adapts to its training rows: once, and before any weight has moved."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from keras_sae._backend.tensors import is_traced, to_numpy
from keras_sae._inputs import Data, InputOptions, InputPipeline, Inputs, Rows
from keras_sae._utils import arrays

_ADAPT_FIRST = "Call `model.adapt(data)` first."


class Adapter:
    """Sets a model's scaling, and whatever else it learns from a sample of its rows.

    Args:
        sample_size: Tells how many rows `adapt_to_sample` wants.
        adapt_to_sample: Takes them, scaled.
    """

    def __init__(
        self,
        options: InputOptions,
        pipeline: InputPipeline,
        sample_size: Callable[[], int],
        adapt_to_sample: Callable[[np.ndarray], None],
    ) -> None:
        self._options = options
        self._pipeline = pipeline
        self._sample_size = sample_size
        self._adapt_to_sample = adapt_to_sample

    def adapt(self, parts: Iterable[Rows]) -> None:
        sample = self._pipeline.adapt(parts, self._sample_size())
        if sample is not None:
            self._adapt_to_sample(sample)

    def before_fit(self, data: Data, steps: int | None = None) -> Data:
        """Adapt what is not adapted yet. Returns the data to train on, with no batch used up.

        `steps` is how many batches the fit will take, if it does not read a stream to its end.
        """
        if self._lacks_inputs():
            enough = getattr(data.stream, "steps_to_adapt_to", None)  # set by `datasets.stream`
            if not (data.is_whole or enough):
                raise _cannot_see_all("a stream")
            self.adapt(data.parts(enough))
        if data.has_y and self._pipeline.lacks_target_scale():
            data, parts, are_all = data.looked_ahead(steps)
            self._pipeline.adapt_target(parts, are_all=are_all)
            if not are_all and self._pipeline.lacks_target_scale():
                raise _cannot_see_targets("the first batches of this stream")
        return self._with_new_schema(data)

    def before_batch(self, data: Data) -> Data:
        """The same for `train_on_batch`, whose first labels scale the targets of a new head."""
        if self._lacks_inputs():
            raise _cannot_see_all("a batch")
        if self._pipeline.lacks_target_scale():
            self._pipeline.adapt_target([data.rows], are_all=False)
        return self._with_new_schema(data)

    def before_own_pass(self, x: Inputs) -> None:
        """In a training loop of the user's, the first batch is all that there is to adapt to."""
        if not self._lacks_inputs():
            return
        if any(map(is_traced, arrays.parts(x))):
            raise _cannot_see_all("a compiled or stateless training loop")
        floats = arrays.map_inputs(to_numpy, x)
        self.adapt([self._pipeline.schema().rows(floats)])

    def before_own_loss(self, labels: Inputs | None) -> bool:
        """Likewise for regression targets. Returns whether that has changed the predictions."""
        if labels is None or not self._pipeline.lacks_target_scale():
            return False
        if is_traced(labels):
            raise _cannot_see_targets("a compiled or stateless training loop")
        values = to_numpy(labels).astype("float32")  # the batch has had no origin taken off
        self._pipeline.adapt_target([Rows(values, values)], are_all=False)
        return not self._pipeline.lacks_target_scale()

    def require_adapted(self) -> None:
        if not self._pipeline.is_built or self._lacks_inputs():
            raise ValueError(f"The model has no scaling yet. {_ADAPT_FIRST} `fit` does so too.")

    def _lacks_inputs(self) -> bool:
        has_use = self._options.scaling or self._options.missing or self._sample_size()
        return bool(has_use) and not self._pipeline.is_adapted()

    def _with_new_schema(self, data: Data) -> Data:
        """Adapting may have given an input or the targets an origin."""
        return replace(data, schema=self._pipeline.schema(data.schema.sparse_loss))


def _cannot_see_all(place: str) -> ValueError:
    return ValueError(
        "This model sets its scaling or kernel centres from the training rows, and cannot see them "
        f"all in {place}. {_ADAPT_FIRST}"
    )


def _cannot_see_targets(place: str) -> ValueError:
    return ValueError(
        f"This model standardises its regression targets, and sees none in {place}. Call "
        "`model.adapt(x, y)` first."
    )
