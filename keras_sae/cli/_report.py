"""`keras-sae fit --report`: one page on how far a model can be trusted.

This module gathers the variables of the template, `_report.html`.
"""

import base64
import io
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_sae import _tables, plots
from keras_sae._utils.files import whole_or_absent
from keras_sae.cli import _held_out
from keras_sae.cli._held_out import Estimator, shown, shown_label
from keras_sae.cli._training_data import Training

_FEW_LABELS_A_CLASS = 10  # a rule of thumb: below it, holding one label out lowers the score much
# These keep the page small, and quick to make.
_MOST_MAP_ROWS = 1200
_MOST_COLUMNS = 500
_ROWS_FOR_EXAMPLES = 200
_EXAMPLES_A_COLUMN = 3
_LONGEST_EXAMPLE = 60
_MOST_DOUBTFUL = 50
_CELLS_A_DOUBTFUL_ROW = 6
_LONGEST_CELL = 200


class _ColumnSummary(NamedTuple):
    """How a column was read, and its first values."""

    name: str
    read_as: str
    examples: list[str]


class _DoubtfulLabel(NamedTuple):
    """A label that the others disagree with, and enough of its row to judge it."""

    place: str
    label: str
    prediction: str
    cells: list[str]


def write(path: Path, estimator: Estimator, data: Training, name: str, notes: list[str]) -> None:
    """Write the page. `name` is that of the data's file, and `notes` are what `fit` printed."""
    x = data.x
    measure = _held_out.MEASURES[data.task]
    scores = measure.titled_scores(estimator)
    page: dict[str, object] = {
        "name": name,
        "targets": ", ".join(data.targets),
        "rows": len(x),
        "labeled": len(estimator.labeled_rows_),
        "task": data.task,
        "measure": measure,
        "scores": scores,
        "columns": _column_summaries(estimator, x),
        "column_count": x.shape[1],
        "notes": notes,
        "doubtful": _doubtful_labels(estimator, x),
        "doubtful_count": len(estimator.doubtful_labels_),
    }
    with warnings.catch_warnings(action="ignore"):  # `fit` has said all there is on these rows
        page["map"] = _map_of_rows(estimator, x, data.task)
        if scores and data.task == "classification":
            page |= _classification_details(estimator)
        elif scores and data.task == "multilabel":
            page |= _multilabel_details(estimator)
        elif scores:
            page |= _regression_details(estimator)
    html = _rendered(page)
    with whole_or_absent(path) as partial:
        partial.write_text(html, encoding="utf-8", errors="replace")


def _rendered(page: dict[str, object]) -> str:
    import jinja2

    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    return environment.get_template("_report.html").render(page)


def _classification_details(estimator: Estimator) -> dict[str, object]:
    labels = estimator.labels_
    predictions = estimator.held_out_predictions_
    is_right = labels == predictions
    weights = estimator.label_weights_
    classes = _held_out.class_scores(estimator.classes_, labels, predictions)
    return {
        "interval": _held_out.accuracy_interval(is_right, weights),
        "acceptances": _held_out.acceptances(is_right, estimator.held_out_proba_.max(1), weights),
        "classes": classes,
        "has_few_labels": np.median([score.labels for score in classes]) < _FEW_LABELS_A_CLASS,
    }


def _multilabel_details(estimator: Estimator) -> dict[str, object]:
    labels = estimator.labels_
    predictions = estimator.held_out_predictions_
    return {
        "interval": _held_out.micro_f1_interval(labels, predictions),
        "tags": _held_out.tag_scores(estimator.classes_, labels, predictions),
        "all_right": (labels == predictions).all(1).mean(),
    }


def _regression_details(estimator: Estimator) -> dict[str, object]:
    labels = estimator.labels_
    predictions = estimator.held_out_predictions_
    return {
        "interval": _held_out.r2_interval(labels, predictions),
        "error_bounds": _held_out.error_bounds(labels, predictions),
    }


def _column_summaries(estimator: Estimator, x: pd.DataFrame) -> list[_ColumnSummary]:
    summaries = []
    for name, kind in list(estimator.columns_.items())[:_MOST_COLUMNS]:
        read_as = f"left out: {estimator.left_out_[name]}" if kind == "ignore" else kind
        distinct = _tables.Cells(x[name].iloc[:_ROWS_FOR_EXAMPLES]).text
        examples = [_shortened(text, _LONGEST_EXAMPLE) for text in distinct[:_EXAMPLES_A_COLUMN]]
        summaries.append(_ColumnSummary(name, read_as, examples))
    return summaries


def _doubtful_labels(estimator: Estimator, x: pd.DataFrame) -> list[_DoubtfulLabel]:
    kinds = estimator.columns_
    texts = [name for name, kind in kinds.items() if kind == "text"]
    others = [name for name, kind in kinds.items() if kind not in ("text", "ignore")]
    names = (texts + others)[:_CELLS_A_DOUBTFUL_ROW]
    doubtful = estimator.doubtful_labels_.head(_MOST_DOUBTFUL)
    found = []
    for position, row in enumerate(doubtful.itertuples()):
        place = _tables.place(doubtful.index, position)
        cells = [_shortened(x.at[row.Index, name], _LONGEST_CELL) for name in names]
        found.append(
            _DoubtfulLabel(place, shown_label(row.label), shown_label(row.prediction), cells)
        )
    return found


def _shortened(value: object, length: int) -> str:
    if pd.isna(value):
        return ""
    text = shown(value)
    if len(text) > length:
        return f"{text[: length - 1]}…"
    return text


def _map_of_rows(estimator: Estimator, x: pd.DataFrame, task: str) -> str:
    """A picture of the codes of some rows, coloured by their prediction, as a data URL."""
    import matplotlib

    rows = np.sort(np.random.default_rng(0).permutation(len(x))[:_MOST_MAP_ROWS])
    sample = x.iloc[rows]
    if task == "multilabel":
        colours = estimator.classes_[estimator.predict_proba(sample).argmax(1)]
    else:
        colours = estimator.predict(sample).reshape(len(sample), -1)[:, 0]
    figure = plots.codes(estimator, sample, colours)
    svg = io.BytesIO()
    # The browser sets the text, since it has fonts for every script.
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
