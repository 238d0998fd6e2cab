"""Labels that may be mistyped, each named with the place where it can be corrected."""

from collections.abc import Collection
from difflib import get_close_matches

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._utils.warnings import warn
from keras_sae.cli._labels.merging import Origins

_MOST_NAMED = 10
_MOST_PLACES = 3


def one_by_one(y: pd.Series | pd.DataFrame | None) -> pd.Series:
    """Each class or tag that was typed, with its row's position as the index."""
    if not isinstance(y, pd.Series):
        return pd.Series([], dtype=object)
    return y.reset_index(drop=True).explode().dropna()


def warn_of_typos(labels: pd.Series, origins: Origins) -> None:
    for typo in _tables.find_typos(labels):
        warn(f"{typo} See {_places(labels, typo.name, origins)}.")


def strangers(labels: pd.Series, classes: Collection[object], origins: Origins) -> str:
    """Names the labels that are none of the classes. It is "" if there are none."""
    distinct = np.asarray(labels.unique(), object)
    others = distinct[_tables.places_among(distinct, classes, keeps_case=False) < 0]
    names = [str(name) for name in classes]
    parts = []
    for label in others[:_MOST_NAMED]:
        near = get_close_matches(str(label), names, 1)
        guess = f" (perhaps {near[0]!r})" if near else ""
        parts.append(f"{_tables.shortened(label)}{guess} in {_places(labels, label, origins)}")
    if len(others) > _MOST_NAMED:
        parts.append(f"and {len(others) - _MOST_NAMED:,} more")
    return "; ".join(parts)


def _places(labels: pd.Series, label: object, origins: Origins) -> str:
    rows = labels.index[labels == label]
    return _tables.listed([origins.place(row) for row in rows], _MOST_PLACES)
