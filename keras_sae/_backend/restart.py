"""Starting a compiled model over, which is far quicker than compiling another."""

from collections.abc import Callable

import keras


def remember(variables: list[keras.Variable]) -> Callable[[], None]:
    """Return a function that puts these variables back as they are now."""
    values = [keras.ops.convert_to_numpy(variable).copy() for variable in variables]

    def restore() -> None:
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value.copy())

    return restore
