"""Cross-validation for partly labeled data."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.model_selection import BaseCrossValidator

from keras_sae import _tables
from keras_sae._numerics import copies, folds

_SPACES_IN_A_SENTENCE = 3  # rows that share so long a text are not equal by chance


class LabeledKFold(BaseCrossValidator):
    """Folds that test on labeled rows, and train on all other rows, the unlabeled ones too.

    Args:
        n_splits: How many.
        unlabeled: As in the estimators. For regression, where -1 is a value, pass `None`.
        random_state: Seeds the division.

    Classes are kept in proportion, where the labels repeat. Copies of a row share a fold.
    """

    def __init__(
        self, n_splits: int = 5, *, unlabeled: object = "auto", random_state: int | None = 0
    ) -> None:
        self.n_splits = n_splits
        self.unlabeled = unlabeled
        self.random_state = random_state

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        return self.n_splits

    def split(
        self, X: object, y: ArrayLike | None = None, groups: object = None
    ) -> Iterator[folds.Fold]:
        if groups is not None:
            raise ValueError("LabeledKFold does not keep groups together, so it takes none.")
        known, class_ids, _ = _tables.labeled_rows(y, self.unlabeled)
        copy_ids = _copy_ids(X, known)
        yield from folds.keeping_copies_together(
            known, class_ids, copy_ids, self.n_splits, self.random_state
        )


def _copy_ids(X: object, known: np.ndarray) -> np.ndarray:
    """An id for each labeled row, which only its copies have too."""
    labeled = np.flatnonzero(known)
    if X is None or not len(labeled):
        return np.arange(len(labeled))
    if isinstance(X, pd.DataFrame):
        X = _without_ids(X)
    if sparse.issparse(X):
        return copies.of_rows(sparse.csr_array(X), labeled)
    rows = np.asarray(X, object if isinstance(X, list | tuple) else None)
    if rows.dtype.kind in "biuf":
        return copies.of_rows(rows, labeled)
    cells = pd.DataFrame(rows[labeled].reshape(len(labeled), -1)).map(str)
    has_sentence = cells.map(_is_sentence).any(axis=1)
    return copies.groups(list(cells.to_numpy().T), has_sentence.to_numpy())


def _without_ids(table: pd.DataFrame) -> pd.DataFrame:
    """An id differs even between copies of a row."""
    is_id = np.array([_tables.is_named_id(column) for _, column in table.items()])
    return table if is_id.all() else table.loc[:, ~is_id]


def _is_sentence(text: str) -> bool:
    return text.count(" ") >= _SPACES_IN_A_SENTENCE
