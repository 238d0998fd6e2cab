"""The rows that a report speaks of, with enough of each to judge it, and a map of them."""

import base64
import io
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from keras_sae._tables import FileTable
from keras_sae.labeling import _photos
from keras_sae.labeling._evidence import Evidence
from keras_sae.labeling._fitting import Estimator
from keras_sae.labeling._report.scores import Census
from keras_sae.labeling._showing import shortened, shown, shown_label

# These keep the page small.
_MOST_ROWS = 50
_MOST_EXPLAINED = 20
_REASONS = 3
_CELLS_A_ROW = 6
_LONGEST_CELL = 300
_MOST_GALLERIES = 20
_PHOTOS_AN_END = 3  # of a gallery
_PHOTO_SIDE = 128  # pixels
_MAPPED_ROWS = 1200
_MOST_COLOURS = 14  # the palette's next is grey, as the other classes are


class Dispute(NamedTuple):
    """A row whose label and prediction differ."""

    place: str
    label: str
    prediction: str
    cells: list[str]
    photo: str
    row: int  # its position
    explanation: str = ""


class Photo(NamedTuple):
    name: str
    url: str
    confidence: float


class Gallery(NamedTuple):
    """The surest and the least sure of the photos for which a class is predicted."""

    name: str
    photos: list[Photo]


class Rows(NamedTuple):
    """A table, with the kinds of its columns, and for each row its photo if it has any."""

    x: FileTable
    kinds: dict[str, str]
    place_of: Callable[[int], str]
    photos: list[Path] | None

    def doubts(self, doubtful: pd.DataFrame) -> list[Dispute]:
        return [
            self._dispute(self.x.cells.index.get_loc(doubt.Index), doubt.label, doubt.prediction)
            for doubt in doubtful.head(_MOST_ROWS).itertuples()
        ]

    def mistakes(self, evidence: Evidence) -> list[Dispute]:
        """The surest first, or in a regression the largest."""
        if evidence.task == "regression":
            errors = np.abs(evidence.labels - evidence.predictions)
            gravity = errors.reshape(len(errors), -1).sum(1)
        else:
            gravity = evidence.probabilities.max(1)
        order = np.argsort(-gravity, kind="stable")
        found = []
        for wrong in order[~evidence.is_right[order]][:_MOST_ROWS]:
            label = _in_words(evidence.labels[wrong], evidence)
            prediction = _in_words(evidence.predictions[wrong], evidence)
            found.append(self._dispute(evidence.rows[wrong], label, prediction))
        return found

    def with_explanations(self, disputes: list[Dispute], estimator: Estimator) -> list[Dispute]:
        """For the first ones. A photo has no parts to name, and an old model cannot tell them."""
        rows = np.array([dispute.row for dispute in disputes[:_MOST_EXPLAINED]])
        if self.photos or not len(rows):
            return disputes
        try:
            texts = estimator.explain(self.x.take(rows), count=_REASONS)["explanation"]
        except ValueError:
            return disputes
        explained = [own._replace(explanation=t) for own, t in zip(disputes, texts, strict=False)]
        return explained + disputes[len(rows) :]

    def galleries(self, census: Census, classes: np.ndarray) -> list[Gallery]:
        """For the commonest classes."""
        if not self.photos:
            return []
        surest_first = np.argsort(-census.confidence, kind="stable")
        found = []
        for place in pd.Series(census.likeliest).value_counts().index[:_MOST_GALLERIES]:
            rows = surest_first[census.likeliest[surest_first] == place]
            ends = dict.fromkeys([*rows[:_PHOTOS_AN_END], *rows[-_PHOTOS_AN_END:]])
            photos = [
                Photo(self.photos[row].name, self.photo(row), census.confidence[row])
                for row in ends
            ]
            found.append(Gallery(shown(classes[place]), photos))
        return found

    def _dispute(self, row: int, label: object, prediction: object) -> Dispute:
        cells = [self._cell(row, name) for name in self._telling()]
        place = self.place_of(row)
        photo = self.photo(row)
        return Dispute(place, shown_label(label), shown_label(prediction), cells, photo, row)

    def _cell(self, row: int, name: str) -> str:
        text = shortened(self.x.cells[name].iloc[row], _LONGEST_CELL)
        return text if self.kinds[str(name)] in ("text", "image") else f"{name}: {text}"

    def _telling(self) -> list[str]:
        """The columns to show, texts first."""
        kinds = {name: self.kinds.get(str(name), "ignore") for name in self.x.cells}
        texts = [name for name, kind in kinds.items() if kind == "text"]
        others = [name for name, kind in kinds.items() if kind not in ("text", "ignore")]
        return (texts + others)[:_CELLS_A_ROW]

    def photo(self, row: int) -> str:
        return _photos.data_url(self.photos[row], _PHOTO_SIDE) if self.photos else ""


class RowMap(NamedTuple):
    url: str
    legend: list[tuple[str, str]]  # each name, and its colour


def draw_map(estimator: Estimator, x: FileTable, task: str) -> RowMap:
    """The codes of some rows, coloured by their prediction. The page has the legend, to wrap it."""
    from matplotlib.colors import to_hex

    from keras_sae import plots  # it starts Keras

    sample = x.take(np.sort(np.random.default_rng(0).permutation(len(x))[:_MAPPED_ROWS]))
    names = []
    if task == "regression":
        colours = pd.Series(estimator.predict(sample).reshape(len(sample), -1)[:, 0])
    else:
        likeliest = estimator.classes_[estimator.predict_proba(sample).argmax(1)]
        colours = pd.Series([shown(name) for name in likeliest], dtype=object)
        names = sorted(colours.value_counts().index[:_MOST_COLOURS])
        colours = colours.where(colours.isin(names), None)
        if colours.isna().any():
            names.insert(0, "any other")

    figure = plots.codes(estimator, sample, colours)
    figure.legends.clear()
    axes = figure.axes[0]
    axes.set_title("")
    fills = [to_hex(np.array(dots.get_facecolor())[0]) for dots in axes.collections]
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    url = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    return RowMap(url, list(zip(names, fills, strict=False)))


def _in_words(value: ArrayLike, evidence: Evidence) -> str:
    if evidence.task == "multilabel":
        return "; ".join(map(shown, evidence.classes[np.flatnonzero(value)]))
    return ", ".join(map(shown, np.atleast_1d(value).tolist()))
