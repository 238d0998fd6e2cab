"""A quick model of the labels so far, for labeling one row at a time.

It is made of the estimators' teachers, without their cross-validation and their network: labels
spread along a graph of texts or photos, and a forest reads a table's columns.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._numerics.geometry import unit_length
from keras_sae._utils.arguments import positive_int
from keras_sae.labeling import _bulk, _suggesting
from keras_sae.labeling._pool import Pool
from keras_sae.labeling._state import State

_SUGGESTIONS = 30
_CANDIDATES = 1000  # fewer than a sheet's, since the next draft draws others
_TREES = 40
_MOST_LEAVES = 300  # of a tree; each holds a value for every class
_GRAPH_SHARE = 0.25  # beside the forest's; chosen on the unlabeled rows of six tables
_RIDGE_STRENGTH = 0.3
_ROWS_A_NAME = 3  # that stand in for a named class with no label
_NAME_WEIGHT = 0.5  # of such a row, beside 1 for a label
_LEAST_TAG_SCORE = 0.5


@dataclass(frozen=True, repr=False)
class Draft:
    """What the labels so far suggest. It comes in about a second, and claims no accuracy.

    Attributes:
        task: The project's.
        labels: How many it rests on.
        scores: By id, for the unlabeled rows that were looked at, and none of an audit. It has a
            column for each class or tag, whose scores rank the rows but are no probabilities; or
            one for each target. While the labels are too few, it has no column.
        suggestions: The ids of 30 rows to label next, the most useful first. Unlike those of
            `Project.suggest`, they are not handed out.
    """

    task: str
    labels: int
    scores: pd.DataFrame
    suggestions: pd.Index

    def __repr__(self) -> str:
        return f"<Draft of {len(self.scores):,} rows, from {self.labels:,} labels>"

    def guesses(self, ids: Iterable[object]) -> list[Any]:
        """For each row a class, a list of tags or a list of numbers; or None with no scores."""
        places = self.scores.index.get_indexer(list(ids))
        if self.scores.empty:
            return [None] * len(places)
        scores = self.scores.to_numpy()[places]
        names = self.scores.columns.to_numpy(object)
        if self.task == "classification":
            guesses = names[scores.argmax(1)].tolist()
        elif self.task == "multilabel":
            guesses = [names[own > _LEAST_TAG_SCORE].tolist() for own in scores]
        else:
            guesses = scores.tolist()
        return [guess if place >= 0 else None for guess, place in zip(guesses, places, strict=True)]

    def surest(self, name: object, count: int = 24) -> pd.Index:
        """The ids of the rows that it gives this class, or this tag alone, the clearest first."""
        count = positive_int("count", count)
        if self.task == "regression":
            raise ValueError("A regression has no classes.")
        names = self.scores.columns.to_numpy(object)
        (place,) = _tables.places_among(np.array([name], object), names, keeps_case=False)
        if place < 0:
            return self.scores.index[:0]
        scores = self.scores.to_numpy()
        own = scores[:, place]
        rivals = np.delete(scores, place, axis=1).max(1, initial=0)
        if self.task == "multilabel":
            leads = np.minimum(own - _LEAST_TAG_SCORE, _LEAST_TAG_SCORE - rivals)
        else:
            leads = own - rivals
        leads = pd.Series(leads, self.scores.index)
        return leads[leads > 0].nlargest(count).index


class _Examples(NamedTuple):
    """Places in the pool, and a column for each name. A class's weight stands in place of its 1."""

    places: np.ndarray
    y: np.ndarray
    names: list[str]


def of(state: State, pool: Pool) -> Draft:
    examples = _examples(state, pool)
    is_enough = len(examples.places) > 1 and len(examples.names) > (state.task == "classification")
    names = examples.names if is_enough else []
    scores = _scores(state.task, examples, pool) if names else np.zeros((len(pool.rows), 0))

    is_open = state.is_open[pool.rows]
    is_known = state.is_teaching[pool.rows]
    is_void = pool.space.is_blank | ~(is_open | is_known)
    weights = np.ones(len(scores), "float32")
    if names and state.task == "classification":
        weights = _suggesting.weights_of_ties(scores + 1e-9)
    rng = np.random.default_rng([state.settings.seed, is_known.sum()])
    chosen = _suggesting.choose(
        pool.points, is_known, is_void, weights, _SUGGESTIONS, rng, _CANDIDATES
    )

    ids = state.rows.cells.index[pool.rows]
    is_guessed = (~state.is_labeled & ~state.is_blind)[pool.rows] & ~pool.space.has_no_point
    guessed = pd.DataFrame(scores, ids, names)[is_guessed]
    return Draft(state.task, int(is_known.sum()), guessed, ids[chosen])


def _examples(state: State, pool: Pool) -> _Examples:
    places = np.flatnonzero((state.is_teaching & ~_bulk.are_surplus(state))[pool.rows])
    labels = state.labels().iloc[pool.rows[places]]
    if isinstance(labels, pd.DataFrame) or state.task == "regression":
        return _Examples(places, pd.DataFrame(labels).to_numpy(float), state.settings.targets)
    items = labels.reset_index(drop=True).explode().dropna().map(state.class_of)
    columns, names = pd.factorize(items)
    y = np.zeros((len(places), len(names)), "float32")
    y[items.index, columns] = 1
    examples = _Examples(places, y, names.tolist())
    if state.task == "classification":
        return _with_named_classes(examples, state, pool)
    return examples


def _with_named_classes(examples: _Examples, state: State, pool: Pool) -> _Examples:
    """Among texts, those that a class's words describe best stand in until it has a label."""
    names = state.settings.class_names
    texts = _tables.class_names.texts_of(names, state.classes)
    missing = [place for place in texts if names[place] not in examples.names]
    if not (missing and len(texts) > 1 and pool.space.preparation.has_text):
        return examples
    open_places = np.flatnonzero(state.is_open[pool.rows] & ~pool.space.has_no_point)
    named = _tables.class_names.as_rows(pool.space.preparation, texts)
    directions = unit_length(named.x[:, pool.space.preparation.plain_width :])
    likeness = pool.space.points(open_places) @ directions.T
    wanted = _ROWS_A_NAME * np.isin(named.class_ids, missing)
    found, described = _tables.class_names.clearest(likeness, wanted)

    columns, class_ids = pd.factorize(named.class_ids[described])
    y = np.zeros((len(examples.y) + len(found), len(examples.names) + len(class_ids)), "float32")
    y[: len(examples.y), : len(examples.names)] = examples.y
    y[len(examples.y) + np.arange(len(found)), len(examples.names) + columns] = _NAME_WEIGHT
    places = np.r_[examples.places, open_places[found]]
    return _Examples(places, y, [*examples.names, *(names[place] for place in class_ids)])


def _scores(task: str, examples: _Examples, pool: Pool) -> np.ndarray:
    """A weighted mean of the teachers that suit the table."""
    if not pool.space.preparation.is_wide:
        by_forest = _by_forest(examples, pool)
        if task != "classification":
            return by_forest
        return (1 - _GRAPH_SHARE) * by_forest + _GRAPH_SHARE * _by_graph(examples, pool)
    teacher = _by_graph if task == "classification" else _by_ridge
    by_vectors = teacher(examples, pool)
    if pool.space.do_columns_count(examples.places, examples.y):
        return (by_vectors + _by_forest(examples, pool)) / 2
    return by_vectors


def _by_graph(examples: _Examples, pool: Pool) -> np.ndarray:
    from keras_sae._numerics import class_shares

    shares = class_shares.of_labels(examples.y)
    return pool.propagation.probabilities(examples.places, examples.y, shares)


def _by_ridge(examples: _Examples, pool: Pool) -> np.ndarray:
    from sklearn.linear_model import Ridge

    ridge = Ridge(_RIDGE_STRENGTH).fit(pool.points[examples.places], examples.y)
    return ridge.predict(pool.points).reshape(len(pool.rows), -1)


def _by_forest(examples: _Examples, pool: Pool) -> np.ndarray:
    from sklearn.ensemble import ExtraTreesRegressor

    x = pool.plain_points
    forest = ExtraTreesRegressor(
        _TREES, max_features="sqrt", max_leaf_nodes=_MOST_LEAVES, random_state=0
    )
    y = examples.y if len(examples.names) > 1 else examples.y[:, 0]
    return forest.fit(x[examples.places], y).predict(x).reshape(len(x), -1)
