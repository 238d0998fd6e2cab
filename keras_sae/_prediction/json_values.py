"""An estimator's arguments as JSON, and back as the same types.

What JSON would change becomes a pair of its kind and its content, such as `["tuple", [4, 2]]`.
"""

import os
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

Json: TypeAlias = Any


def encoded(value: object) -> Json:
    if value is None or value is pd.NA:
        return None
    if isinstance(value, str | bool | int | float):
        return value
    if isinstance(value, pd.Timestamp | np.datetime64):
        return ["time", str(value)]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.random.RandomState):
        return ["random", encoded(value.get_state())]
    if isinstance(value, os.PathLike):
        return ["path", os.fspath(value)]
    if container := _encoded_container(value):
        return container
    import keras

    return ["keras", keras.saving.serialize_keras_object(value)]


def decoded(value: Json) -> Any:
    match value:
        case ["dict", pairs]:
            return {decoded(key): decoded(part) for key, part in pairs}
        case ["tuple", parts]:
            return tuple(map(decoded, parts))
        case ["set", parts]:
            return set(map(decoded, parts))
        case ["list", parts]:
            return list(map(decoded, parts))
        case ["time", text]:
            return pd.Timestamp(text)
        case ["path", text]:
            return Path(text)
        case ["random", state]:
            generator = np.random.RandomState()
            generator.set_state(decoded(state))
            return generator
        case ["keras", config]:
            import keras

            return keras.saving.deserialize_keras_object(config)
    return value


def _encoded_container(value: object) -> Json:
    """None if `value` is no container."""
    if hasattr(value, "items"):
        return ["dict", [[encoded(key), encoded(part)] for key, part in value.items()]]
    if isinstance(value, tuple):
        return ["tuple", list(map(encoded, value))]
    if isinstance(value, set):
        return ["set", list(map(encoded, value))]
    if isinstance(value, list | range | np.ndarray | pd.Index):
        return ["list", list(map(encoded, value))]
    return None
