"""Type aliases and argument checks for the whole package. Each check returns what it checked."""

import math
import os
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from typing import Any, TypeAlias, TypeVar

Tensor: TypeAlias = Any  # of whichever backend runs
Shape: TypeAlias = tuple[Any, ...]  # of integers, with None for a size that may vary
Config: TypeAlias = dict[str, Any]  # what Keras's `get_config` gives, or a JSON object
Logs: TypeAlias = dict[str, float]  # each loss and metric, by name
FilePath: TypeAlias = str | os.PathLike[str]
Activation: TypeAlias = str | Callable[[Tensor], Tensor] | None

TASKS = ("classification", "multilabel", "regression")
KINDS = ("number", "category", "date", "text", "image", "ignore")  # of a table's columns

_Choice = TypeVar("_Choice")


def positive_int(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"`{name}` must be a positive integer. Received: {name}={value!r}")
    return int(value)


def non_negative(name: str, value: object, *, below: float = math.inf) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < below:
        limit = "finite" if below == math.inf else f"below {below:g}"
        raise ValueError(f"`{name}` must be at least 0 and {limit}. Received: {name}={value!r}")
    return float(value)


def share(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"`{name}` must be between 0 and 1. Received: {name}={value!r}")
    return float(value)


def shape_of(name: str, value: object) -> tuple[int, ...]:
    """One positive integer, or several, as a tuple."""
    sizes = tuple(value) if isinstance(value, Iterable) else (value,)
    if not sizes:
        raise ValueError(f"`{name}` must not be empty.")
    return tuple(positive_int(name, size) for size in sizes)


def one_of(name: str, value: _Choice, choices: Collection[object]) -> _Choice:
    if value not in list(choices):  # a list, since the value may not be hashable
        raise ValueError(f"`{name}` must be one of {list(choices)}. Received: {name}={value!r}")
    return value
