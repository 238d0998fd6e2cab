"""Folds of the labeled rows."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

from keras_sae._numerics.copies import first_rows


class Fold(NamedTuple):
    """Positions of rows."""

    train: np.ndarray
    held_out: np.ndarray


def over_labeled_rows(
    labeled: np.ndarray, classes: np.ndarray | None, count: int, seed: int | None
) -> list[Fold]:
    """Each holds out some labeled rows, and trains on all other rows.

    `labeled` is a mask. `classes` has an id for each labeled row, to stratify by.
    """
    known = np.flatnonzero(labeled)
    if len(known) < count:
        raise ValueError(f"{count} folds need as many labeled rows, but there are {len(known)}.")
    if classes is not None and np.bincount(classes).max() >= count:
        splitter = StratifiedKFold(count, shuffle=True, random_state=seed)
    else:
        splitter = KFold(count, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore"):  # a class may have fewer labels than folds
        held_out = [known[rows] for _, rows in splitter.split(known, classes)]
    all_rows = np.arange(len(labeled))
    return [Fold(np.setdiff1d(all_rows, rows), rows) for rows in held_out]


def keeping_copies_together(
    labeled: np.ndarray,
    classes: np.ndarray | None,
    groups: np.ndarray,
    count: int,
    seed: int | None,
) -> list[Fold]:
    """The same, where `groups` has an id for each labeled row, which its copies have too."""
    known = np.flatnonzero(labeled)
    firsts = first_rows(groups)
    if len(firsts) < min(count, len(known)):
        raise ValueError(
            f"{count} folds need as many labeled rows, but all are copies of {len(firsts)}."
        )
    first_classes = None if classes is None else classes[firsts]
    all_rows = np.arange(len(labeled))
    found = []
    for fold in over_labeled_rows(np.ones(len(firsts), bool), first_classes, count, seed):
        held_out = known[np.isin(groups, fold.held_out)]
        found.append(Fold(np.setdiff1d(all_rows, held_out), held_out))
    return found


def even_count(classes: np.ndarray, most: int) -> int:
    """So few folds that each takes a label from most classes.

    Where labels spread through unlabeled rows, a class that alone loses one loses its rows too.
    """
    labels_in_class = np.bincount(classes)[classes]
    return int(np.clip(np.median(labels_in_class), 2, most))


def has_second_label(classes: np.ndarray) -> np.ndarray:
    """Which labels can be held out: a class's only one cannot be predicted from the others."""
    return np.bincount(classes)[classes] > 1


def is_in_second_half(classes: np.ndarray) -> np.ndarray:
    """Every other label of each class."""
    return pd.Series(classes).groupby(classes).cumcount().to_numpy() % 2 == 1
