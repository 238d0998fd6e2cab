"""Which members of the ensemble may join its prediction."""

from collections.abc import Sequence
from typing import Any

from keras_sae._utils.arguments import one_of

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


def of(members: Sequence[str] | None, steps: int, is_small: bool, asks_network: bool) -> list[str]:
    """On a small table `kernel` gains nothing, and `network` too little for doubling the time."""
    if members is not None:
        return list(members)
    is_out = {"kernel": is_small, "network": not steps or (is_small and not asks_network)}
    return [name for name in NAMES if not is_out.get(name)]
