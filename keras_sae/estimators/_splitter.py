from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from keras_sae._numerics import folds
from keras_sae._tables import Notation, labels


class LabeledKFold(BaseCrossValidator):
    """Folds that test on labeled rows, and train on all other rows, the unlabeled ones too.

    Args:
        n_splits: How many.
        unlabeled: As in the estimators. For regression, where -1 is a value, pass `None`.
        random_state: Seeds the division.

    Classes are kept in proportion, where the labels repeat.
    """

    def __init__(
        self, n_splits: int = 5, *, unlabeled: Any = "auto", random_state: int | None = 0
    ) -> None:
        self.n_splits, self.unlabeled, self.random_state = n_splits, unlabeled, random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[folds.Fold]:
        if groups is not None:
            raise ValueError("LabeledKFold does not keep groups together, so it takes none.")
        table, classes = labels.as_columns(y), None
        if table.shape[1] > 1:
            mark = None if self.unlabeled == "auto" else self.unlabeled
            known = ~np.isnan(labels.regression_targets(table, mark, Notation())).any(1)
        else:
            found, known, _ = labels.class_labels(table.iloc[:, 0], self.unlabeled)
            classes = pd.factorize(found)[0]
        yield from folds.over_labeled_rows(known, classes, self.n_splits, self.random_state)
