"""A random forest, for thresholds and for numbers that are codes, which smooth members blur."""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from keras_sae._estimator_model.forest import Forest
from keras_sae._utils.arguments import Tensor
from keras_sae.estimators._members.base import HeadInput, LinearModel, ShallowMember

_TREES = 100  # scikit-learn's default
_COLUMNS_TRIED = 0.4  # at each split; near the usual third
# These bound the time of a fit, and the size of the saved model.
_MOST_COLUMNS_TRIED = 20
_MOST_ROWS_A_TREE = 1500
_MOST_DEPTH = 12
_MOST_LEAVES = 200
_MOST_LEAF_VALUES = 4000


@dataclass(frozen=True)
class _Predictions:
    """A forest's predictions, as features."""

    forest: RandomForestRegressor

    def of_array(self, x: np.ndarray) -> np.ndarray:
        return self.forest.predict(x).reshape(len(x), -1)

    def of_tensor(self, head_input: HeadInput) -> Tensor:
        return Forest.of(self.forest)(head_input.rows)


class ForestMember(ShallowMember):
    """Classes are regressed on as one-hot rows, so one kind of forest serves both tasks."""

    def _solve(self, x: np.ndarray, y: np.ndarray, row_weights: np.ndarray | None) -> LinearModel:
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
        return LinearModel(_Predictions(forest), np.eye(outputs), np.zeros(outputs))
