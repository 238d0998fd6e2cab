"""A model's two outputs, and the ways in which an argument may refer to them."""

from collections.abc import Sequence
from typing import Any, TypeAlias

OUTPUTS = ("prediction", "reconstruction")
# The key, among a batch's sample weights, of how much each row counts: padding counts for nothing.
ROW_WEIGHT = "_row_weight"

ByOutput: TypeAlias = dict[str, Any]  # targets, weights, losses or metrics, under outputs' names


def by_output(value: object) -> ByOutput:
    """A bare target, weight, loss or metric is the prediction's."""
    if value is None:
        return {}
    if isinstance(value, dict):
        return dict(value)
    return {"prediction": value}


def known_keys(argument: str, value: ByOutput) -> ByOutput:
    """Return `value`, unless one of its keys names no output."""
    unknown = sorted(set(value) - set(OUTPUTS))
    if unknown:
        raise ValueError(f"`{argument}` has the unknown key {unknown[0]!r}. Use {list(OUTPUTS)}.")
    return value


def for_outputs(argument: str, value: object) -> ByOutput:
    """Like `by_output`, where a list has an entry for each output."""
    if isinstance(value, Sequence) and not isinstance(value, str):
        if len(value) != len(OUTPUTS):
            raise ValueError(f"A list given as `{argument}` needs one entry for each of {OUTPUTS}.")
        return dict(zip(OUTPUTS, value, strict=True))
    return known_keys(argument, by_output(value))
