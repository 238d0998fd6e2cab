"""Cross-validation for partly labeled data."""

from collections.abc import Iterator

from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator

from keras_sae import _tables
from keras_sae._numerics import folds


class LabeledKFold(BaseCrossValidator):
    """Folds that test on labeled rows, and train on all other rows, the unlabeled ones too.

    Args:
        n_splits: How many.
        unlabeled: As in the estimators. For regression, where -1 is a value, pass `None`.
        random_state: Seeds the division.

    Classes are kept in proportion, where the labels repeat.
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
        known, class_ids = _tables.rows_for_folds(_tables.as_columns(y), self.unlabeled)
        yield from folds.over_labeled_rows(known, class_ids, self.n_splits, self.random_state)
