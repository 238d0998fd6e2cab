"""A random forest, for thresholds and for numbers that are codes, which smooth members blur."""

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from keras_sae._prediction.steps import Trees
from keras_sae.estimators._members.base import LinearModel, ShallowMember

_TREES = 100  # scikit-learn's default
_COLUMNS_TRIED = 0.4  # at each split; near the usual third
# These bound the time of a fit, and the size of the saved model.
_MOST_COLUMNS_TRIED = 20
_MOST_ROWS_A_TREE = 1500
_MOST_DEPTH = 12
_MOST_LEAVES = 200
_MOST_LEAF_VALUES = 4000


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
        return LinearModel([_as_step(forest.estimators_)], np.eye(outputs), np.zeros(outputs))


def _as_step(trees: list[DecisionTreeRegressor]) -> Trees:
    roots = np.cumsum([0, *(tree.tree_.node_count for tree in trees[:-1])])
    splits = [_splits(tree, root) for tree, root in zip(trees, roots, strict=True)]
    leaves = np.concatenate([tree.tree_.value[:, :, 0] for tree in trees])
    depth = max(int(tree.tree_.max_depth) for tree in trees)
    return Trees(roots, np.concatenate(splits), leaves, depth)


def _splits(estimator: DecisionTreeRegressor, root: int) -> np.ndarray:
    tree = estimator.tree_
    itself = np.arange(tree.node_count)
    is_leaf = tree.children_left < 0
    left = root + np.where(is_leaf, itself, tree.children_left)
    right = root + np.where(is_leaf, itself, tree.children_right)
    return np.column_stack([np.where(is_leaf, 0, tree.feature), tree.threshold, left, right])
