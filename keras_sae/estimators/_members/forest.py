"""A random forest, for thresholds and for numbers that are codes, which smooth members blur."""

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from keras_sae.estimators._members.base import Scorer, ShallowMember

_TREES = 100  # scikit-learn's default
_COLUMNS_TRIED = 0.4  # at each split; near the usual third
# These bound the time and the memory of a fit.
_MOST_COLUMNS_TRIED = 20
_MOST_ROWS_A_TREE = 1500
_MOST_DEPTH = 12
_MOST_LEAVES = 200
_MOST_LEAF_VALUES = 4000


class ForestMember(ShallowMember):
    """Classes are regressed on as one-hot rows, so one kind of forest serves both tasks."""

    def _solve(self, x: np.ndarray, y: np.ndarray, row_weights: np.ndarray | None) -> Scorer:
        outputs = y.shape[1]
        columns_tried = np.clip(round(_COLUMNS_TRIED * x.shape[1]), 1, _MOST_COLUMNS_TRIED)
        leaves = np.clip(_MOST_LEAF_VALUES // outputs, 2, _MOST_LEAVES)
        rows_a_tree = _MOST_ROWS_A_TREE if len(x) > _MOST_ROWS_A_TREE else None
        forest = RandomForestRegressor(
            _TREES,
            max_depth=_MOST_DEPTH,
            max_features=int(columns_tried),
            max_leaf_nodes=int(leaves),
            max_samples=rows_a_tree,
            # Older versions draw rows regardless of weight, and would give a light one a leaf.
            min_weight_fraction_leaf=0 if row_weights is None else 0.5 / len(x),
            random_state=0,
        )
        if outputs == 1:  # scikit-learn warns of a single column
            y = y[:, 0]
        forest.fit(x, y, row_weights)
        return lambda rows: forest.predict(rows).reshape(len(rows), outputs)
