"""Labels that are lists, as labeling tools export them, or text that spells one."""

import ast
import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[-\d.]++""")
_AS_NUMPY_WRITES = re.compile(rf"\[\s*(?:(?:{_QUOTED.pattern})\s*)+\]")  # with no commas


def items(label: Any) -> list[object] | None:
    """Of a list, or of the one list in an object such as {"choices": [...]}. Otherwise None."""
    if isinstance(label, str) and label.startswith(("[", "{")):
        label = _parsed(label)
    if isinstance(label, Mapping):
        lists = [value for value in label.values() if isinstance(value, list | np.ndarray)]
        label = lists[0] if len(lists) == 1 else [label]
    if not isinstance(label, list | tuple) and not getattr(label, "ndim", 0):
        return None
    if any(isinstance(item, Mapping | list) for item in label):
        raise ValueError("A label is text, a number or a plain list of those.")
    return [item for item in label if item is not None]


def _parsed(text: str) -> object:
    """As JSON, Python or NumPy wrote it. Other text stays as it is."""
    written = text
    if _AS_NUMPY_WRITES.fullmatch(text):
        written = f"[{', '.join(_QUOTED.findall(text))}]"
    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return parse(written)
    return text
