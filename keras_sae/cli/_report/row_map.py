"""The report's map of the rows. Its legend is the page's, which can wrap."""

import base64
import io
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_sae.cli._held_out import Estimator, shown

_MOST_ROWS = 1200  # keeps the page small, and quick to make
_MOST_COLOURS = 14  # the palette's next is grey, as the other classes are


class RowMap(NamedTuple):
    url: str
    legend: list[tuple[str, str]]  # each name, and its colour


def draw(estimator: Estimator, x: pd.DataFrame, task: str) -> RowMap:
    """The codes of some rows, coloured by their prediction."""
    from matplotlib.colors import to_hex

    from keras_sae import plots  # it starts Keras

    sample = x.iloc[np.sort(np.random.default_rng(0).permutation(len(x))[:_MOST_ROWS])]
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
