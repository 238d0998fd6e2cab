"""Which of a project's rows to label next, and the sheet that hands them out."""

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._prediction import Classifier, Predictor
from keras_sae.labeling import _photos, _suggesting
from keras_sae.labeling._sheets import keys
from keras_sae.labeling._sheets.label_studio import Guess
from keras_sae.labeling._sheets.writing import Sheet
from keras_sae.labeling._state import State

_ANY_FRACTION = 0.5  # `suggest` takes fractions for regression targets


def suggested(state: State, count: int, verbose: bool) -> np.ndarray:
    skipped = np.flatnonzero(state.is_shown | state.is_test)
    if state.is_teaching.any():
        state = state.with_labels_of(state.is_teaching)
    labels = _guiding_labels(state)
    # The names of tags guide only the first rows, since the labels do not tell tags apart.
    has_tags = state.task == "multilabel" and labels is not None
    return _suggesting.suggest(
        state.rows.table,
        labels,
        count,
        classes=None if has_tags else state.classes,
        skip=skipped,
        seed=state.settings.seed,
        unlabeled=None,
        verbose=verbose,
        **state.arguments,
    )


def audited(state: State, count: int) -> tuple[np.ndarray, range]:
    """Random rows that have no label and were in no sheet, and the rows that they are drawn from.

    Those start with the first that no audit covers yet, and if there is none they are all.
    """
    open_rows = np.flatnonzero(state.is_open)
    if not len(open_rows):
        raise ValueError("Every row has a label already, or was skipped.")
    uncovered = [
        rows for rows, audit in state.strata if not len(audit) and np.isin(open_rows, rows).any()
    ]
    drawn_from = range(uncovered[0].start if uncovered else 0, len(state.rows))
    rng = np.random.default_rng(state.settings.seed)
    return rng.permutation(open_rows[open_rows >= drawn_from.start])[:count], drawn_from


def sheet(state: State, positions: np.ndarray) -> Sheet:
    keyed = state.rows.keyed
    plain_keys = keyed.keys(positions, keys.GIVEN, state.settings.id)
    own_keys = state.row_keys.to_dict()
    table = state.rows.table.take(positions)
    return Sheet(
        cells=keyed.cells.iloc[positions],
        row_keys=[own_keys.get(key.row, str(key)) for key in plain_keys],
        targets=state.settings.targets,
        task=state.task,
        choices=_choices(state),
        are_choices_all=state.settings.is_closed,
        photos=_photos.paths_in(table, _photos.kinds_in(state, table)),
    )


def labeled_rows(state: State) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Their cells and labels, and those labels' origins."""
    positions = np.flatnonzero(state.is_labeled)
    cells = state.rows.keyed.cells.iloc[positions]
    if not (state.settings.id or state.rows.are_photos or "row" in cells):
        cells = pd.concat([cells.index.to_frame(name="row"), cells], axis=1)
    labels = pd.DataFrame(state.labels()).iloc[positions].set_axis(state.settings.targets, axis=1)
    if state.task == "multilabel" and labels.shape[1] == 1:
        labels = labels.map(lambda tags: "; ".join(map(str, tags)) or "none")
    beside = pd.DataFrame({"label_origin": state.origins.to_numpy()}, cells.index)
    return pd.concat([cells, labels], axis=1), beside


def guesses(model: Predictor, state: State, positions: np.ndarray) -> list[Guess]:
    targets = state.settings.targets
    predicted = pd.concat(model.predict_frames([state.rows.table.take(positions)]))
    if not isinstance(model, Classifier):
        rows = predicted.to_numpy().tolist()
        return [Guess(dict(zip(targets, row, strict=True)), None) for row in rows]

    probabilities = predicted.iloc[:, 1:].to_numpy()
    if state.task == "classification":
        answers = [[[str(name)]] for name in predicted["prediction"]]
    else:
        tags = model.predict(state.rows.table.take(positions))
        answers = tags.astype(str)[..., None].tolist()
        if len(targets) == 1:
            answers = [[model.classes_[row > 0].astype(str).tolist()] for row in tags]
    confidence = model.confidence_in(probabilities).tolist()
    return [
        Guess(dict(zip(targets, row, strict=True)), chance)
        for row, chance in zip(answers, confidence, strict=True)
    ]


def _guiding_labels(state: State) -> pd.Series | None:
    """Of regression targets and of tags, it matters only which rows have them."""
    if state.y is None or state.task == "classification":
        return state.y
    if not state.is_labeled.any():
        return None
    return pd.Series(state.is_labeled).map({True: _ANY_FRACTION, False: None})


def _choices(state: State) -> list[str]:
    if state.task == "regression":
        return []
    if len(state.settings.targets) > 1:
        return ["0", "1"] if state.task == "multilabel" else []
    if state.settings.is_closed:
        return state.settings.class_names
    commonest_first = [*state.settings.class_names, *state.items.astype(str).value_counts().index]
    spellings = {_tables.spelling_key(name): name for name in reversed(commonest_first)}
    return sorted(spellings.values())
