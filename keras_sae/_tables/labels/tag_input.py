"""The forms in which a user gives several tags a row.

- A list, tuple or set of tags a row, which is empty for none. None or NaN is no label.
- Text: tags joined by ";", or one of `NO_TAGS`. Empty text, or a mark such as "n/a", is no label.
- A 0/1 matrix, in which a row with any NaN or -1 has no label.

Lists of numbers are a matrix if they are equally long and hold only 0, 1, -1 and NaN. Otherwise
the numbers are tags, as they always are in sets.
"""

import itertools
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from keras_sae._tables.labels import arrays, marks, names
from keras_sae._tables.parsing.cells import place, shortened
from keras_sae._utils.warnings import option

SEPARATOR = ";"
NO_TAGS = ("none", "-", "[]")
_OTHER_SEPARATORS = re.compile(r"[,|]")
_ORDERED = list | tuple | np.ndarray


class GivenTags(NamedTuple):
    """Row `rows[i]` has the tag `tags[codes[i]]`."""

    form: Literal["lists", "matrix", "frame"]  # a frame is a matrix whose columns have names
    known: np.ndarray
    tags: np.ndarray
    rows: np.ndarray
    codes: np.ndarray


def read_tags(y: Any, named: Sequence[Hashable] = ()) -> GivenTags:
    """Text that is among `named` is a tag, even if it looks like a mark."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if hasattr(y, "toarray"):
        y = y.toarray()
    if isinstance(y, np.ma.MaskedArray):
        y = np.where(np.ma.getmaskarray(y), np.array(None), y.data.astype(object))
    if not isinstance(y, list | tuple | pd.Series | pd.DataFrame):
        y = np.asarray(y)
        if y.ndim not in (1, 2):
            raise ValueError(f"`y` must have a row for each row of X. Received: shape={y.shape}")
        if y.ndim == 2 and not any(isinstance(cell, str) for cell in y.flat):
            return _from_matrix(pd.DataFrame(y))
    if isinstance(y, pd.DataFrame):
        if y.shape[1] != 1 or y.iloc[:, 0].map(_is_number_or_gap).all():
            return _from_matrix(y)
        y = y.iloc[:, 0]
    rows = y if isinstance(y, pd.Series) else pd.Series(list(y), dtype=object)
    width = _matrix_width(rows)
    if not width:
        return _from_lists(rows, {names.spelling_key(name) for name in named})
    filled = [[None] * width if _is_gap(row) else list(row) for row in rows]
    return _from_matrix(pd.DataFrame(filled, rows.index))


def _is_gap(value: object) -> bool:
    return value is np.ma.masked or (pd.api.types.is_scalar(value) and bool(pd.isna(value)))


def _is_number_or_gap(value: object) -> bool:
    return isinstance(value, Real | np.bool_) or _is_gap(value)


def _matrix_width(rows: pd.Series) -> int:
    """The rows' length if they are those of a 0/1 matrix, and otherwise 0."""
    given = [row for row in rows if not _is_gap(row)]
    if not all(isinstance(row, _ORDERED) for row in given) or len(set(map(len, given))) != 1:
        return 0
    for row in given:
        if not all(
            _is_gap(cell) or (_is_number_or_gap(cell) and cell in (0, 1, -1)) for cell in row
        ):
            return 0
    return len(given[0])


def _from_matrix(table: pd.DataFrame) -> GivenTags:
    numbers = table.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    is_wrong = table.notna().to_numpy(bool) & ~np.isin(numbers, (0, 1, -1))
    if is_wrong.any():
        row, column = np.argwhere(is_wrong)[0]
        raise ValueError(
            "A matrix of tags holds 0 and 1, and NaN or -1 for no label, but column "
            f"{table.columns[column]!r} has {shortened(table.astype(object).iat[row, column])} in "
            f"{place(table.index, row)}."
        )
    if table.columns.has_duplicates:
        raise ValueError(
            f"`y` has the column {table.columns[table.columns.duplicated()][0]!r} twice."
        )
    known = (numbers >= 0).all(1)
    if (numbers == -1).any() and (numbers == 1).any() and not (numbers == 0).any():
        _check_minus_one_is_a_mark(numbers)
    rows, codes = np.nonzero((numbers == 1) & known[:, None])
    tags = names.of_one_type(list(table.columns))
    if tags.tolist() == list(range(len(tags))):
        return GivenTags("matrix", known, tags, rows, codes)
    return GivenTags("frame", known, tags, rows, codes)


def _check_minus_one_is_a_mark(numbers: np.ndarray) -> None:
    if ((numbers == -1).any(1) & (numbers == 1).any(1)).any():
        raise ValueError(
            "The matrix of tags holds only 1 and -1, but -1 marks a row with no label. Use 0 "
            "where a row lacks a tag."
        )


def _from_lists(given: pd.Series, named_keys: set[str]) -> GivenTags:
    require_our_separator([value for value in given if isinstance(value, str)], named_keys)
    known = np.zeros(len(given), bool)
    rows: list[int] = []
    tags: list[object] = []
    for row, value in enumerate(given):
        try:
            row_tags = _row_tags(value, named_keys)
        except ValueError as error:
            where = place(given.index, row)
            raise ValueError(f"The labels have {shortened(value)} in {where}. {error}") from None
        if row_tags is not None:
            known[row] = True
            rows += [row] * len(row_tags)
            tags += row_tags
    if len({isinstance(tag, str) for tag in tags}) > 1:
        raise ValueError("The tags mix text and numbers. Use one or the other.")
    codes, distinct = pd.factorize(names.of_one_type(tags))
    return GivenTags("lists", known, distinct, np.array(rows, int), codes)


def _row_tags(value: object, named_keys: set[str]) -> list[object] | None:
    """None if the row has no label."""
    if _is_gap(value):
        return None
    if isinstance(value, str):
        return _text_tags(value.strip(), named_keys)
    if isinstance(value, Mapping):
        value = arrays.items(value)
    if not isinstance(value, _ORDERED | set | frozenset):
        raise ValueError("A row takes a list of tags, [] for none, or None if it has no label.")
    tags = [_tag(tag) for tag in value]
    numbers = [tag for tag in tags if not isinstance(tag, str)]
    if len(set(numbers)) < len(numbers):
        raise ValueError("It repeats a tag. A 0/1 matrix has equally long rows, of only 0 and 1.")
    return list(dict.fromkeys(tags))


def _text_tags(text: str, named_keys: set[str]) -> list[object] | None:
    key = names.spelling_key(text)
    if key in ("", *marks.CLEAR_MARKS) and key not in named_keys:
        return None
    return split(text, named_keys)


def split(text: str, named_keys: set[str]) -> list[object]:
    """The tags in a labeled row's text. `named_keys` are the spelling keys of known tags."""
    key = names.spelling_key(text)
    if key in NO_TAGS and key not in named_keys:
        return []
    items = arrays.items(text)
    parts = text.split(SEPARATOR) if items is None else map(str, items)
    return list(dict.fromkeys(part.strip() for part in parts if part.strip()))


def require_our_separator(texts: Iterable[str], named_keys: set[str]) -> None:
    """Refuse "fee, card" beside "fee", which may be two tags. A known tag may hold any sign."""
    plain = {text for text in texts if not text.startswith(("[", "{"))}
    tags = {names.spelling_key(tag): tag for text in plain for tag in text.split(SEPARATOR)}
    parts = {key: {part.strip() for part in _OTHER_SEPARATORS.split(key)} - {""} for key in tags}
    uses = Counter(itertools.chain(named_keys, *parts.values()))
    for key in sorted(tags.keys() - named_keys):
        if len(parts[key]) > 1 and any(uses[part] > 1 for part in parts[key]):
            raise ValueError(
                f"The label {shortened(tags[key].strip())} may be several tags, or one. Join tags "
                f"by the separator {SEPARATOR!r}. If it is one, name it in {option('classes')}."
            )


def _tag(tag: object) -> object:
    if isinstance(tag, str) and tag.strip():
        return str(tag).strip()
    if isinstance(tag, Real | np.bool_) and float(tag).is_integer():
        return int(float(tag))
    raise ValueError("A tag is text or a whole number.")
