"""A prediction's reasons, and beside them the labeled rows that are most like its row."""

import numpy as np
import pandas as pd

from keras_sae._prediction import Predictor
from keras_sae._tables import FileTable
from keras_sae._utils.warnings import silenced
from keras_sae.labeling import _predicting
from keras_sae.labeling._showing import shown_label
from keras_sae.labeling._space import Space
from keras_sae.labeling._state import State

_SIMILAR_ROWS = 3
_MOST_LABELS = 20_000  # that a row is compared with


def similar_labeled(model: Predictor, state: State, positions: np.ndarray) -> list[dict]:
    """For each of these rows, the labels of the nearest other rows by their ids."""
    labeled = np.flatnonzero(state.is_labeled & ~state.is_bulk)
    labeled = np.random.default_rng(0).permutation(labeled)[:_MOST_LABELS]
    if not (len(labeled) and len(positions)):
        return [{} for _ in positions]
    x: FileTable = _predicting.inputs(model, state.rows).take(np.r_[labeled, positions])
    with silenced():
        space = Space(model.read_table(x))
    labels = state.labels().iloc[labeled]
    values = labels.to_numpy(object).tolist()
    ids = labels.index.tolist()

    found = []
    for block in space.blocks(np.arange(len(positions)), beside=len(labeled)):
        similarities = space.similarities(len(labeled) + block, np.arange(len(labeled)))
        for row, own in zip(positions[block], similarities, strict=True):
            nearest = (
                pd.Series(own)[(labeled != row) & np.isfinite(own)].nlargest(_SIMILAR_ROWS).index
            )
            found.append({ids[place]: values[place] for place in nearest})
    return found


def as_text(similar: dict) -> str:
    """Such as "T7 (fraud); T19 (other)"."""
    return "; ".join(f"{name} ({_label_text(label)})" for name, label in similar.items())


def _label_text(label: object) -> str:
    if isinstance(label, list):
        return shown_label(", ".join(map(str, label)))
    return shown_label(label)
