"""Type aliases and argument checks that the whole package shares."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeAlias

Tensor: TypeAlias = Any  # of whichever backend runs
Shape: TypeAlias = tuple[Any, ...]
TASKS = ("classification", "multilabel", "regression")
KINDS = ("number", "category", "date", "text", "image", "ignore")  # of a table's columns


def positive_int(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"`{name}` must be a positive integer. Received: {name}={value!r}")
    return int(value)


def non_negative(name: str, value: Any, *, below: float = math.inf) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < below:
        limit = "finite" if below == math.inf else f"below {below:g}"
        raise ValueError(f"`{name}` must be at least 0 and {limit}. Received: {name}={value!r}")
    return float(value)


def shape_of(name: str, value: Any) -> tuple[int, ...]:
    """One positive integer, or several."""
    sizes = tuple(value) if hasattr(value, "__iter__") else (value,)
    if not sizes:
        raise ValueError(f"`{name}` must not be empty.")
    return tuple(positive_int(name, size) for size in sizes)


def one_of(name: str, value: Any, choices: Collection[Any]) -> Any:
    if value not in list(choices):
        raise ValueError(f"`{name}` must be one of {list(choices)}. Received: {name}={value!r}")
    return value
