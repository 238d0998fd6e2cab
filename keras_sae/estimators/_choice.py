"""Which members may vote, and which strategy fits them."""

from collections.abc import Sequence

from keras_sae._tables import TaskName, TrainingTable
from keras_sae._utils.arguments import one_of
from keras_sae.estimators._strategies import (
    MANY_LABELS,
    NETWORK,
    PseudoLabeling,
    Stacking,
    Strategy,
)

_NAMES = ("linear", "kernel", "relevance", "forest", "whitened", "graph", NETWORK)


def check_members(members: Sequence[str] | None, steps: int) -> None:
    if members is None:
        return
    if isinstance(members, str) or not len(members):
        raise ValueError(f"`members` must be a list of names from {_NAMES}. Received: {members!r}")
    for name in members:
        one_of("each of `members`", name, _NAMES)
    if NETWORK in members and not steps:
        raise ValueError('`members` names "network", but steps=0 leaves that member out.')


def default_voters(
    table: TrainingTable, task: TaskName, steps: int, asks_for_network: bool
) -> list[str]:
    """On a small table `kernel` gains nothing, and `network` too little for doubling the time.

    For tags, cross-validating the network would take most of the time too.
    """
    is_small = not table.preparation.is_wide and len(table.labels.values) < MANY_LABELS
    voters = list(_NAMES)
    if is_small:
        voters.remove("kernel")
    if not steps or ((is_small or task == "multilabel") and not asks_for_network):
        voters.remove(NETWORK)
    return voters


def strategy_for(table: TrainingTable, task: TaskName, voters: Sequence[str]) -> type[Strategy]:
    """Only classes can be propagated, and only the network learns from the result."""
    if table.preparation.is_wide and task == "classification" and NETWORK in voters:
        return PseudoLabeling
    return Stacking
