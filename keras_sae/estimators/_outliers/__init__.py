"""The outlier detector."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin
from sklearn.utils import check_consistent_length, check_random_state

from keras_sae import _tables
from keras_sae._prediction import Table
from keras_sae._prediction.fitted import FittedNetwork, rows_at_once
from keras_sae._prediction.json_values import encoded
from keras_sae._prediction.record import Record
from keras_sae._tables import Encoders, Preparation, Typed
from keras_sae.estimators._outliers import fitting
from keras_sae.estimators._outliers.oddness import ODD, Oddness
from keras_sae.estimators._saved import SavedEstimator, Seed

_LEAST_ROWS = 10
# Bounds on time and memory.
_MOST_ROWS = 20_000
_MOST_VALUES = 2**23


class SAEOutlierDetector(OutlierMixin, SavedEstimator):
    """Finds the odd rows of a table, from no labels or a few.

    The reconstruction finds rows that are unlike the others. The head finds more of the kinds that
    are labeled, even where those look ordinary. Both make one score.

    Args:
        contamination: The share of the training rows that `predict` calls outliers, up to 0.5.
            With `"auto"` it calls those so that are three deviations odder than the usual row.
        column_types: As in `SAEClassifier`, like the remaining arguments.
        reading: How numbers, dates and gaps are written.
        encoders: The pretrained encoders for texts and photos.
        random_state: Seeds the fit.
        verbose: Whether to say how the columns were read.

    Attributes:
        offset_: `decision_function` is `score_samples` less this.
    """

    task = "multilabel"
    _stored_name = "SAEOutlierDetector"

    def __init__(
        self,
        *,
        contamination: float | str = "auto",
        column_types: Mapping[Any, str] | None = None,
        reading: Mapping[str, Any] | None = None,
        encoders: Encoders | None = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.contamination = contamination
        self.column_types = column_types
        self.reading = reading
        self.encoders = encoders
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Table, y: ArrayLike | None = None) -> Self:
        """Train on rows that are mostly normal.

        `y` has True for a known outlier, False for a row that is known to be normal, and None or
        NaN for all others. It may be left out.
        """
        self._check_contamination()
        table = _tables.as_table(X, least_rows=_LEAST_ROWS)
        labels = _labels(y, table)
        preparation, typed = self._learn(_tables.FileTable(table, _tables.origin_of(X)))
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))

        rows = _sample(labels, min(_MOST_ROWS, _MOST_VALUES // preparation.width), rng)
        oddness = fitting.fitted(preparation, preparation.matrix(typed, rows), labels[rows], rng)
        record = self._new_record(oddness, _tables.has_column_names(table))
        self._set_fitted(FittedNetwork(record, oddness.network.weights, {}))
        if self.contamination != "auto":
            scores = -self._for_each_row(self._oddness.of, typed)
            record.target["offset"] = float(np.quantile(scores, float(self.contamination)))
        return self

    def fit_predict(self, X: Table, y: ArrayLike | None = None) -> np.ndarray:
        """`fit`, and then `predict` for the same rows."""
        return self.fit(X, y).predict(X)

    def score_samples(self, X: Table) -> np.ndarray:
        """Low for an outlier: minus its oddness, in deviations of normal rows."""
        [(_, typed)] = self._read([X], least_rows=1)
        return -self._for_each_row(self._oddness.of, typed)

    def decision_function(self, X: Table) -> np.ndarray:
        """Negative for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Table) -> np.ndarray:
        """-1 for an outlier, and 1 for any other row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def explain(self, X: Table) -> pd.DataFrame:
        """Each column's share in what makes each row odd. `idxmax(axis=1)` names the largest.

        A column counts by how far its cell is from what the other cells suggest, and by how far
        it moves the row towards the labeled outliers.
        """
        [(index, typed)] = self._read([X], least_rows=1)
        shares = self._for_each_row(self._oddness.shares_of_columns, typed)
        return pd.DataFrame(shares, index, [c.name for c in self._record.preparation.used])

    @property
    def offset_(self) -> float:
        return self._record.target["offset"]

    @property
    def _oddness(self) -> Oddness:
        assert isinstance(self._fitted, FittedNetwork)
        record = self._record
        return Oddness.from_json(self._fitted.network, record.preparation, record.target["oddness"])

    def _check_contamination(self) -> None:
        share = self.contamination
        if share != "auto" and not (isinstance(share, Real) and 0 < float(share) <= 0.5):
            raise ValueError(
                "`contamination` must be 'auto', or above 0 and at most 0.5. "
                f"Received: contamination={share!r}"
            )

    def _learn(self, rows: _tables.FileTable) -> tuple[Preparation, Typed]:
        learned = _tables.learn_unlabeled(
            rows,
            kinds=self.column_types,
            reading=self.reading,
            encoders=self.encoders,
            verbose=bool(self.verbose),
            finds_outliers=True,
        )
        if self.verbose:
            print(learned.preparation.describe(), flush=True)
        return learned.preparation, learned.typed

    def _new_record(self, oddness: Oddness, has_column_names: bool) -> Record:
        return Record(
            estimator=self._stored_name,
            arguments=encoded(self.get_params(deep=False)),
            has_column_names=has_column_names,
            preparation=oddness.preparation,
            target={"classes": ["outlier"], "oddness": oddness.to_json(), "offset": -ODD},
            member_weights={},
            held_out_scores={},
            labeled_rows=None,
        )

    def _for_each_row(
        self, function: Callable[[np.ndarray], np.ndarray], typed: Typed
    ) -> np.ndarray:
        """A function of prepared rows, a block at a time."""
        rows = np.arange(len(typed[0]))
        size = rows_at_once(self._fitted.values_a_row)
        blocks = self._record.preparation.matrices(typed, rows, size)
        return np.concatenate([function(x) for x in blocks])


def _labels(y: ArrayLike | None, table: pd.DataFrame) -> np.ndarray:
    """1 for an outlier, 0 for a normal row, and NaN for no label."""
    if y is None:
        return np.full(len(table), np.nan)
    given = _tables.as_columns(y, is_single=True).iloc[:, 0]
    check_consistent_length(table, given)
    is_known = given.notna().to_numpy()
    for label in pd.unique(given[is_known].astype(object)):
        if label not in (True, False):
            # To scikit-learn's detectors -1 is an outlier, and to our classifiers it is no label.
            raise ValueError(
                "`y` must be True for an outlier, False for a normal row, or None for no label. "
                f"Received: {label!r}"
            )
    labels = np.full(len(table), np.nan)
    labels[is_known] = given[is_known].astype(float)
    if np.sum(labels != 1) < _LEAST_ROWS:
        raise ValueError(
            f"Fitting needs {_LEAST_ROWS} rows that are not labeled as outliers, to learn what is "
            "normal. Give it the unlabeled rows too."
        )
    return labels


def _sample(labels: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Random rows. Up to a quarter each are set aside for the two kinds of label."""
    order = rng.permutation(len(labels))
    first = np.concatenate([order[labels[order] == label][: most // 4] for label in (1, 0)])
    return np.r_[first, order[~np.isin(order, first)]][:most]
