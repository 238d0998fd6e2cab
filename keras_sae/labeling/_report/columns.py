"""What a report says of a table's columns: how they were read, and which matter."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae.labeling import _predicting
from keras_sae.labeling._fitting import Estimator
from keras_sae.labeling._showing import shortened

# These keep the page small, and quick to make.
_MOST_COLUMNS = 500
_ROWS_FOR_EXAMPLES = 200
_EXAMPLES_A_COLUMN = 3
_LONGEST_EXAMPLE = 60
_MOST_SHUFFLED = 200
_ROWS_TO_SHUFFLE = 400
_MOST_INFLUENCES = 15


class Summary(NamedTuple):
    """How a column was read, and its first values."""

    name: str
    read_as: str
    examples: list[str]


def summaries(estimator: Estimator, x: pd.DataFrame) -> list[Summary]:
    head = x.iloc[:_ROWS_FOR_EXAMPLES].rename(columns=str)
    found = []
    for name, kind in list(estimator.columns_.items())[:_MOST_COLUMNS]:
        if kind == "ignore":  # it may hold names or addresses, so none of its cells is shown
            found.append(Summary(name, f"left out: {estimator.left_out_[name]}", []))
            continue
        distinct = _tables.Cells(head[name]).text[:_EXAMPLES_A_COLUMN] if name in head else []
        examples = [shortened(text, _LONGEST_EXAMPLE) for text in distinct]
        found.append(Summary(name, kind, examples))
    return found


def influences(estimator: Estimator, x: _tables.FileTable) -> dict[str, float]:
    """Each column's share of how far the outputs move, in squares, when it is shuffled.

    It needs no label. The largest come first; a table of one column, or very many, has none.
    """
    used = _predicting.used_kinds(estimator)
    names = [name for name in x.cells if str(name) in used]
    if not 1 < len(names) <= _MOST_SHUFFLED:
        return {}
    rng = np.random.default_rng(0)
    sample = x.take(rng.permutation(len(x))[:_ROWS_TO_SHUFFLE])
    usual = _outputs(estimator, sample)
    moves = {}
    for name in names:
        shuffled = sample.cells.copy()
        shuffled[name] = np.roll(shuffled[name], 1)  # the sample is in a random order
        outputs = _outputs(estimator, _tables.FileTable(shuffled, x.origin))
        moves[str(name)] = np.square(outputs - usual).mean()
    shares = pd.Series(moves) / (sum(moves.values()) or 1)
    return shares.nlargest(_MOST_INFLUENCES).to_dict()


def _outputs(estimator: Estimator, x: _tables.FileTable) -> np.ndarray:
    return estimator.predict_proba(x) if hasattr(estimator, "classes_") else estimator.predict(x)
