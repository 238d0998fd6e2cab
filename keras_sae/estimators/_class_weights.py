"""The classifier's `class_weight`, as a factor on each class's probability."""

from collections.abc import Hashable, Mapping
from typing import Literal, TypeAlias

import numpy as np

from keras_sae._utils.arguments import non_negative

ClassWeight: TypeAlias = Mapping[Hashable, float] | Literal["balanced"] | None
Factors: TypeAlias = np.ndarray | Literal["balanced"] | None


def factors_of(class_weight: ClassWeight, classes: list[Hashable]) -> Factors:
    """Those for "balanced" must wait for the classes' shares."""
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return class_weight
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            "`class_weight` must be 'balanced', or a dict of class: weight. "
            f"Received: class_weight={class_weight!r}"
        )
    for name in class_weight:
        if name not in classes:
            raise ValueError(f"`class_weight` names {name!r}, which is none of the classes.")
    factors = [non_negative("class_weight", class_weight.get(name, 1)) for name in classes]
    if not any(factors):
        raise ValueError("`class_weight` is zero for every class.")
    return np.array(factors)
