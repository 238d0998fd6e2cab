"""What a report says of the pile itself: its groups, and the rows that are unlike the rest."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_sae.labeling import _groups
from keras_sae.labeling._fitting import Estimator
from keras_sae.labeling._report.rows import Rows
from keras_sae.labeling._showing import shown_label
from keras_sae.labeling._space import Space

# These keep the page small, and quick to make.
_MOST_GROUPED = 3000
_MOST_UNFAMILIAR_GROUPS = 5
_LEAST_GROUPED = 20
_EXAMPLES = 2
_LONGEST_EXAMPLE = 160


class Example(NamedTuple):
    text: str
    photo: str


class Group(NamedTuple):
    """`prediction` is that of most of its rows, or "" in a regression."""

    share: float
    telling: str
    prediction: str
    examples: list[Example]


class Pile(NamedTuple):
    """Shares are of all rows, as a random sample of `rows` tells."""

    rows: int
    groups: list[Group]
    unfamiliar_share: float
    unfamiliar: list[Group]


def of(estimator: Estimator, table: Rows) -> Pile | None:
    """None for a table that is too small to have groups."""
    sample = np.sort(np.random.default_rng(0).permutation(len(table.x))[:_MOST_GROUPED])
    if len(sample) < _LEAST_GROUPED:
        return None
    x = table.x.take(sample)
    space = Space(estimator.read_table(x))
    answers = pd.concat(estimator.predict_frames([x], is_unfamiliar=True))
    predicted = answers.iloc[:, 0].to_numpy()
    is_unfamiliar = answers["is_unfamiliar"].to_numpy()
    unfamiliar = np.flatnonzero(is_unfamiliar)

    def described(group: _groups.Group) -> Group:
        names, counts = np.unique(predicted[group.rows].astype(str), return_counts=True)
        prediction = f"{shown_label(names[counts.argmax()])} ({counts.max() / counts.sum():.0%})"
        examples = [
            Example(_groups.gist(space, row, _LONGEST_EXAMPLE), table.photo(int(sample[row])))
            for row in _groups.typical_rows(group, space)[:_EXAMPLES]
        ]
        has_classes = estimator.task != "regression"
        share = len(group.rows) / len(sample)
        return Group(share, "; ".join(group.telling), prediction if has_classes else "", examples)

    groups = _groups.of(space, np.arange(len(sample)))
    odd_groups = _groups.of(space, unfamiliar, others=np.flatnonzero(~is_unfamiliar))
    return Pile(
        rows=len(sample),
        groups=[described(group) for group in groups],
        unfamiliar_share=len(unfamiliar) / len(sample),
        unfamiliar=[described(group) for group in odd_groups[:_MOST_UNFAMILIAR_GROUPS]],
    )
