"""The weights of the user's terms, as a compiled step sees them."""

from collections.abc import Sequence

from keras import ops

from keras_sae._utils.arguments import Tensor
from keras_sae.objective._metrics import Bookkeeping
from keras_sae.objective._terms import Term


class TermWeights(Bookkeeping):
    """Copies of the numbers, which a trace would otherwise hold fixed, and the schedules' clock.

    It is a metric because every loop carries metrics' variables, and no file or list of weights
    holds them.
    """

    def __init__(self, terms: Sequence[Term]) -> None:
        super().__init__(name="term_weights")
        self._terms = tuple(terms)
        self._schedules = self._present_schedules()
        self._numbers = self.add_variable((len(terms),), "zeros", aggregation="mean")
        self._steps = self.add_variable((), "zeros", "int32", aggregation="only_first_replica")
        self._copied: tuple[float, ...] = (0.0,) * len(terms)
        self.refresh()

    def is_stale(self) -> bool:
        return (self._copied, self._schedules) != (self._present(), self._present_schedules())

    def refresh(self) -> None:
        """Outside of a step."""
        if self._schedules != self._present_schedules():
            raise ValueError(
                "A term has gained, lost or changed its schedule. Call `compile` again."
            )
        if self.is_stale():
            self._copied = self._present()
            self._numbers.assign(list(self._copied))

    def start_at(self, steps: Tensor) -> None:
        # JAX refuses a step in which two variables share a buffer.
        self._steps.assign(ops.copy(ops.cast(steps, "int32")))

    def for_step(self) -> dict[str, Tensor]:
        """By the terms' names. It moves the clock on."""
        # A loop of the user's own refreshes nothing.
        numbers = self._present() if self.is_stale() else ops.unstack(self._numbers.value)
        weights = {}
        for term, number in zip(self._terms, numbers, strict=True):
            weights[term.name] = term.weight(self._steps.value) if callable(term.weight) else number
        self._steps.assign(self._steps + 1)
        return weights

    def reset_state(self) -> None:
        """They outlast epochs."""

    def _present(self) -> tuple[float, ...]:
        return tuple(0.0 if callable(term.weight) else float(term.weight) for term in self._terms)

    def _present_schedules(self) -> tuple[int, ...]:
        return tuple(id(term.weight) if callable(term.weight) else 0 for term in self._terms)
