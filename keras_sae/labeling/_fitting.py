"""Fitting an estimator on a project's labels, and scoring it on those that it has not seen."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._prediction import Predictor, how_to_audit
from keras_sae._prediction.provenance import Provenance
from keras_sae._utils.warnings import warn
from keras_sae.labeling import _answers, _bulk, _predicting
from keras_sae.labeling._sheets import keys
from keras_sae.labeling._state import State

if TYPE_CHECKING:
    from keras_sae.estimators import SAEClassifier, SAEMultiLabelClassifier, SAERegressor

Estimator: TypeAlias = "SAEClassifier | SAEMultiLabelClassifier | SAERegressor"

LEAST_LABELS = 10  # to calibrate on
_CHOSEN_SHARE = 0.1  # of the labels; fewer from `suggest` hardly move a score
_MOST_COMPARED_ROWS = 20_000  # bounds the time that comparing two models takes
_MOVED = 0.1  # of the predictions' deviation; a regression's that moves so far has changed


def check(state: State) -> None:
    """Before anything learns from these rows and labels."""
    if len(state.rows) < 2:
        raise ValueError(f"The table has {len(state.rows)} row(s).")
    if keys.COLUMN in state.rows.cells:
        warn("This is a sheet from `suggest`. To use all rows, give their table, and it as labels.")
    if state.settings.is_closed:
        _answers.require_named(state.items, state.settings, state.place)
    else:
        _answers.warn_of_typos(state.items, state.place)


def require_labels(state: State) -> None:
    has_label = set(state.entries["target"])
    for place, target in enumerate(state.settings.targets):
        if place not in has_label or state.y is None:
            raise ValueError(f"No row has a label in column {target!r}.")


def held_out(state: State) -> np.ndarray:
    """A mask of a test folder's labels, and an audit's unless they or the others are too few."""
    is_audited = state.is_audit & state.is_labeled
    others = (state.is_labeled & ~state.is_test & ~is_audited).sum()
    return state.is_test | (is_audited & (min(is_audited.sum(), others) >= LEAST_LABELS))


def fitted(state: State, is_held_out: np.ndarray, search: int, verbose: bool) -> Estimator:
    """On the other labels. The photos of a test folder do not even serve as unlabeled rows."""
    from keras_sae import estimators  # they are slow to import

    if not state.classes:
        require_labels(state)
    training = state.with_labels_of(~is_held_out & ~_bulk.are_surplus(state))
    x = state.rows.table
    y = training.y
    if y is None:
        y = pd.Series([None] * len(x), x.cells.index, name=state.settings.targets[0])
    if (is_left_out := is_held_out & state.is_test).any():
        x = x.take(np.flatnonzero(~is_left_out))
        y = y[~is_left_out]

    options = {"search": search, "random_state": state.settings.seed, "verbose": verbose}
    arguments: dict[str, Any] = state.arguments | options
    estimator: Estimator
    if state.task == "regression":
        estimator = estimators.SAERegressor(unlabeled=None, **arguments)
    elif state.task == "classification":
        estimator = estimators.SAEClassifier(classes=state.classes, unlabeled=None, **arguments)
    else:
        estimator = estimators.SAEMultiLabelClassifier(classes=state.classes, **arguments)
    estimator.fit(x, y)
    estimator.set_provenance(_provenance(state, training))
    return estimator


def calibrate(estimator: Estimator, state: State) -> None:
    """On all the labels of `state`."""
    assert state.y is not None
    if are_chosen(state):
        raise ValueError(
            f"`suggest` chose these rows, so they cannot calibrate a model. {how_to_audit()}"
        )
    x = _predicting.inputs(estimator, state.rows).take(np.flatnonzero(state.is_labeled))
    estimator.calibrate(x, state.y[state.is_labeled])


def are_chosen(state: State) -> bool:
    return _are_many(state.is_chosen, state)


def _are_many(is_among: np.ndarray, state: State) -> bool:
    """Whether enough of the labels are of these rows to move a score."""
    return bool((is_among & state.is_labeled).sum() > _CHOSEN_SHARE * state.is_labeled.sum())


def is_current(estimator: Predictor, state: State) -> bool:
    """Whether it was fitted on today's labels and settings, whatever audits and rows came since."""
    return estimator.provenance_.is_of_labels(_fingerprint(state))


def own_new_labels(estimator: Estimator, state: State) -> np.ndarray:
    """A mask of the labels that test the project's current model."""
    is_new = state.is_labeled & (state.is_audit | state.is_test)
    return is_new & ~_were_named_in_training(estimator, state, is_new)


def new_labels(estimator: Estimator, state: State) -> np.ndarray:
    """A mask of the labels that any model has not trained on, and that tell most of it.

    Those are an audit's or a test folder's if there are any, or else those that were not chosen.
    """
    require_labels(state)
    # Of equal rows, the first count as those that it trained on.
    rows = np.flatnonzero(state.is_labeled)
    rows = rows[np.argsort((state.is_audit | state.is_test)[rows], kind="stable")]
    if not len(rows):
        raise ValueError("No row has all its labels.")
    is_new = state.is_labeled.copy()
    is_new[rows] = ~estimator.was_labeled(_predicting.inputs(estimator, state.rows).take(rows))
    is_new &= ~_were_named_in_training(estimator, state, is_new) & ~state.is_bulk
    if not is_new.any():
        raise ValueError(f"The model trained on all of these labels. {how_to_audit()}")
    if is_new.sum() < len(rows):
        warn(f"The model trained on {len(rows) - is_new.sum():,} of the labels. They are left out.")

    choices = (is_new & state.is_audit, is_new & state.is_test, is_new & ~state.is_chosen, is_new)
    is_kept = next(mask for mask in choices if mask.any())
    if others := is_new.sum() - is_kept.sum():
        warn(f"{others:,} new label(s) were not drawn at random. They are left out.")
    return is_kept


def changed_predictions(
    before: Predictor, after: Predictor, new_names: dict[str, str], state: State
) -> tuple[int, int]:
    """For how many unlabeled rows two models differ, and of how many. A new name is no change."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.flatnonzero(~state.is_labeled))[:_MOST_COMPARED_ROWS]
    if not len(rows) or before.task != after.task:
        return 0, 0
    x = state.rows.table.take(rows)
    old, new = (pd.concat(model.predict_frames([x])) for model in (before, after))
    if state.task == "regression":
        return int(((new - old).abs() > _MOVED * new.std()).any(axis=1).sum()), len(rows)

    def meaning(prediction: object, names: dict[str, str]) -> set[str]:
        items = str(prediction).split("; ") if state.task == "multilabel" else [prediction]
        renamed = (names.get(_tables.spelling_key(item), item) for item in items)
        return set(map(_tables.spelling_key, renamed))

    pairs = zip(old["prediction"], new["prediction"], strict=True)
    return sum(meaning(was, new_names) != meaning(now, {}) for was, now in pairs), len(rows)


def _provenance(state: State, training: State) -> Provenance:
    settings = state.settings
    source = state.rows.source
    provenance = Provenance(
        names=source.names,
        targets=settings.targets,
        header=source.header,
        id=settings.id,
        unlabeled=settings.unlabeled,
        rests_on_chosen=are_chosen(training),
        rests_on_found=_are_many(training.is_sought, training),
    )
    trained = np.flatnonzero(training.is_labeled)
    row_keys = state.row_keys[state.row_keys.index.isin(trained)]
    ids = _id_hashes(state, settings.id, trained)
    return provenance.with_training(row_keys, filter(None, ids), _fingerprint(state))


def _fingerprint(state: State) -> str:
    """Of the settings and the labels, less those that `fit` holds out once there are enough."""
    is_own = ~(state.is_audit | state.is_test)
    has_others = (is_own & state.is_labeled).sum() >= LEAST_LABELS
    entries = state.entries[is_own[state.entries.index] | (not has_others)]
    hashes = pd.util.hash_pandas_object(
        entries[["row", "target", "label"]].astype(str), index=False
    )
    return json.dumps([asdict(state.settings), int(hashes.to_numpy().sum())])


def _were_named_in_training(estimator: Predictor, state: State, is_asked: np.ndarray) -> np.ndarray:
    """A mask of the rows whose key or id is a training row's, though they may have been edited."""
    provenance = estimator.provenance_
    is_named = np.zeros(len(state.rows), bool)
    asked = np.flatnonzero(is_asked)
    if ids := _id_hashes(state, provenance.id, asked):
        is_named[asked] = provenance.has_ids(map(str, ids))
    row_keys = state.shown["key"]
    is_named[row_keys.index[provenance.has_keys(row_keys)]] = True
    return is_named


def _id_hashes(state: State, id_column: str | None, rows: np.ndarray) -> list[str | None]:
    """A photo's id is its content, and a table without that column has none."""
    if state.rows.are_photos:
        return list(state.rows.keyed.take(rows).content_hashes())
    if id_column not in state.rows.cells:
        return []
    return keys.id_hashes(state.rows.cells[id_column].iloc[rows])
