"""Labels that are tags, of which a row has any number. `tag_input` reads what the user gave."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from keras_sae._tables.labels import names, typos
from keras_sae._tables.labels.fitting import Labels, NewLabels
from keras_sae._tables.labels.tag_input import GivenTags, read_tags
from keras_sae._tables.parsing import categories
from keras_sae._tables.parsing.cells import Cells


def read_training_tags(
    y: object, *, classes: names.ClassNames | None = None, keeps_case: bool = False
) -> Labels:
    """The tags are sorted, except that a matrix keeps the order of its columns.

    `classes` adds tags, and names the columns of a matrix that has no names.
    """
    named = names.class_names(classes)
    given = read_tags(y, named)
    if not given.known.any() and not named:
        raise ValueError("No row has a label.")
    if given.form == "matrix" and named:
        given = _with_column_names(given, named)
    keeps_case = keeps_case or names.differ_by_case(named)
    if given.form == "lists":
        tags = _merged(given, keeps_case)
    else:
        tags = given.tags
        keeps_case = keeps_case or names.differ_by_case(tags.tolist())
    all_tags = tags
    if named:
        tags, typed_names = names.with_names(tags, named, keeps_case)
        all_tags = np.concatenate([tags, typed_names])
    distinct = np.unique(all_tags) if given.form == "lists" else pd.unique(all_tags)
    _check_count(len(distinct))
    if given.form == "lists" and not named:
        typos.warn_of_typos(tags[given.codes].tolist())
    values = _matrix(given, pd.Index(distinct).get_indexer(tags), len(distinct))
    target = {"classes": distinct.tolist(), "dtype": distinct.dtype.str, "keeps_case": keeps_case}
    return Labels(given.known, values, target)


def read_test_tags(y: object, classes: np.ndarray, target: Mapping[str, Any]) -> NewLabels:
    named = classes.tolist()
    given = read_tags(y, named)
    places, all_tags = names.places_among_more(given.tags, classes, target["keeps_case"])
    has_no_names = named == list(range(len(named)))
    shares_none = (places >= len(named)).all()
    if given.form == "matrix" or (given.form == "frame" and has_no_names and shares_none):
        given = _with_column_names(given, named)
        places = np.arange(len(named))
        all_tags = classes.astype(object)
    return NewLabels(given.known, _matrix(given, places, len(all_tags)), all_tags)


def _with_column_names(given: GivenTags, named: list[Hashable]) -> GivenTags:
    if len(given.tags) != len(named):
        raise ValueError(
            f"`y` is a 0/1 matrix of {len(given.tags)} column(s), but there are {len(named)} "
            "tags. If its rows list tags that are numbers, pass them as sets."
        )
    return given._replace(tags=names.of_one_type(list(named)))


def _merged(given: GivenTags, keeps_case: bool) -> np.ndarray:
    """For each tag, its commonest spelling."""
    if given.tags.dtype != object:
        return given.tags
    cells = Cells(pd.Series(given.tags[given.codes]), ())
    spellings = categories.merged(cells, keeps_case, cells.text.tolist())
    tags = given.tags.copy()
    tags[given.codes] = spellings[cells.codes]
    return tags


def _check_count(count: int) -> None:
    if count == 0:
        raise ValueError("No labeled row has a tag.")
    if count > names.MOST_CLASSES:
        raise ValueError(f"There are {count:,} tags; the limit is {names.MOST_CLASSES:,}.")


def _matrix(given: GivenTags, places: np.ndarray, width: int) -> np.ndarray:
    """A row for each labeled row. `places` has each given tag's column."""
    values = np.zeros((len(given.known), width), bool)
    values[given.rows, places[given.codes]] = True
    return values[given.known]
