"""Which members of the ensemble may join its prediction."""

from collections.abc import Sequence
from typing import Any

from keras_sae._arguments import one_of

NAMES = ("linear", "kernel", "relevance", "forest", "whitened", "graph", "network")
MANY_LABELS = 800


def check(members: Any, steps: int) -> None:
    if members is None:
        return
    if isinstance(members, str) or not len(members):
        raise ValueError(f"`members` must be a list of names from {NAMES}. Received: {members!r}")
    for name in members:
        one_of("each of `members`", name, NAMES)
    if "network" in members and not steps:
        raise ValueError("`members` names the network, which steps=0 leaves untrained.")


def of(members: Sequence[str] | None, steps: int, wants_network: bool, labels: int) -> list[str]:
    """On a narrow table with few labels, the network's vote gains nothing and doubles the time."""
    if members is not None:
        return list(members)
    return list(NAMES if steps and (wants_network or labels >= MANY_LABELS) else NAMES[:-1])
