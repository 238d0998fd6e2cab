"""Comparing a file's cells with a table's, after all that a spreadsheet may have done to them."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae.labeling._sheets.keys import plain

NOWHERE = -1

_SHEET_DIGITS = 15  # a spreadsheet turns a number's further digits into zeros
_ROUNDED = re.compile(rf"\d{{{_SHEET_DIGITS}}}0+|\d(\.\d+)?e\+\d+")
_NUMBER = re.compile(r"-?\d+(?:[.,](\d+))?")
_DATE = re.compile(r"(\d{1,4})[-./](\d\d?)[-./](\d{1,4})\b.*")
_ROWS_FOR_CHANCE = 5000
# Rules of thumb. Shares of distinct values, from which columns tell a table's rows apart:
_DISTINCT = 0.25  # texts may have copies
_DISTINCT_NUMBERS = 0.9  # any numbers are likely to be among other numbers


def same_names(cells: pd.DataFrame, x: pd.DataFrame) -> dict[str, str]:
    """For columns of the file, in its order, the table's of that name."""
    names = {_tables.folded(name): name for name in x}
    pairs: dict[str, str] = {}
    for name in cells:
        paired = name if name in x else names.get(_tables.folded(name))
        if paired is not None and paired not in pairs.values():
            pairs[name] = paired
    return pairs


def same_values(cells: pd.DataFrame, x: pd.DataFrame, id_column: str | None) -> dict[str, str]:
    """For columns of the file, the one of the table that tells its rows apart by those values."""
    if cells.empty:
        return {}
    candidates = {name: plain(x[name]) for name in x if _may_name_rows(x[name])}
    pairs = {}
    for name, values in cells.items():
        distinct = values[values != ""].drop_duplicates()
        if len(distinct) <= _DISTINCT * len(cells):
            continue
        fitting = [paired for paired in candidates if _are_most_in(distinct, candidates[paired])]
        if id_column in fitting:
            fitting = [id_column]
        if len(fitting) == 1:
            pairs[name] = fitting[0]
    return pairs


def tell_rows_apart(x: pd.DataFrame) -> bool:
    return len(x.astype(str).drop_duplicates()) >= _DISTINCT * len(x)


def are_whole_numbers(values: pd.Series) -> bool:
    return bool(values[values != ""].str.fullmatch(r"\d+").all())


def is_counter(values: pd.Series) -> bool:
    """Whether it counts the file's own rows, from 0 or 1."""
    numbers = pd.to_numeric(values, errors="coerce").dropna().to_numpy()
    return len(numbers) > 1 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def restored(values: pd.Series, known: np.ndarray) -> np.ndarray:
    """A file's cells as the table's `known` ones spell them, or "" where that is lost.

    A spreadsheet rounds numbers of over 15 digits, and saves both 007 and 0007 as 7.
    """
    given = plain(values)
    is_long = np.array([text.isdigit() and len(text) > _SHEET_DIGITS for text in given], bool)
    is_round = np.array([bool(_ROUNDED.fullmatch(text)) for text in given], bool)
    if is_round.sum() > (is_long & ~is_round).sum() and _has_long_numbers(known):
        given = np.where(is_round, "", given)
    if any(text.isdigit() and text != _unpadded(text) for text in given):
        return given
    spellings = defaultdict(set)
    for text in known:
        if text.isdigit():
            spellings[_unpadded(text)].add(text)
    restorable = {text: own.pop() if len(own) == 1 else "" for text, own in spellings.items()}
    return np.array([restorable.get(text, text) for text in given], object)


def agreements(given: pd.DataFrame, known: pd.DataFrame) -> np.ndarray:
    """For each cell of `given`, whether the cell of `known` in its row and column is the same."""
    found = np.ones(given.shape, bool)
    for column, name in enumerate(given):
        own = plain(given[name])
        other = plain(known[name])
        for row in np.flatnonzero(own != other):
            found[row, column] = _is_reformatted(own[row], other[row])
    return found


def are_recognised(given: pd.DataFrame, known: pd.DataFrame, table: pd.DataFrame) -> np.ndarray:
    """A mask of the rows that agree with those of `known` in most of their characters.

    Only agreement beyond that of any two rows of the `table` counts. With no cell that could tell,
    all rows pass.
    """
    samples = [pd.Series(plain(table[name].iloc[:_ROWS_FOR_CHANCE])) for name in given]
    lengths = np.array([sample.str.len().mean() for sample in samples])
    chances = np.array([_chance_of_equal(sample) for sample in samples])
    return (agreements(given, known) - chances) @ lengths >= (1 - chances) @ lengths / 2


def show_other_rows(given: pd.DataFrame, known: pd.DataFrame, table: pd.DataFrame) -> np.ndarray:
    """A mask of the rows with a cell that is not that of `known`, but another row's in `table`."""
    differs = ~agreements(given, known)
    is_astray = np.zeros(len(given), bool)
    for column in np.flatnonzero(differs.any(0)):
        name = given.columns[column]
        others = plain(table[name])
        shown = pd.Series(restored(given[name], others))
        is_astray |= differs[:, column] & shown.isin(set(others) - {""}).to_numpy()
    return is_astray


def one_each(
    wanted: Sequence[Hashable], values: Iterable[Hashable], taken: Iterable[int] = ()
) -> np.ndarray:
    """For each wanted value its own position among `values`, or `NOWHERE` once none is left."""
    held = set(wanted) - {None}
    skipped = set(taken)
    free: dict[Hashable, deque[int]] = defaultdict(deque)
    for position, value in enumerate(values):
        if value in held and position not in skipped:
            free[value].append(position)
    return np.array([free[value].popleft() if free[value] else NOWHERE for value in wanted], int)


def only_places(wanted: Iterable[Hashable], values: Iterable[Hashable]) -> np.ndarray:
    """For each wanted value its one position among `values`, or else `NOWHERE`."""
    places: dict[Hashable, int] = {}
    for position, value in enumerate(values):
        places[value] = NOWHERE if value in places else position
    return np.array([places.get(value, NOWHERE) if value else NOWHERE for value in wanted], int)


def _is_reformatted(shown: str, original: str) -> bool:
    """Whether it is in another case, rounded, or the same day in another notation."""
    if shown.casefold() == original.casefold():
        return True
    number = _NUMBER.fullmatch(shown)
    if number and _NUMBER.fullmatch(original):
        if shown.isdigit() and original.isdigit():
            return _unpadded(shown) == _unpadded(original) or _is_rounded_from(shown, original)
        gap = abs(float(shown.replace(",", ".")) - float(original.replace(",", ".")))
        return gap <= 0.5001 * 10.0 ** -len(number[1] or "")
    days = [_DATE.fullmatch(text) for text in (shown, original)]
    if not (days[0] and days[1]) or re.sub(r"\d", "0", shown) == re.sub(r"\d", "0", original):
        return False
    first, second = (sorted(int(part) % 100 for part in day.groups()) for day in days if day)
    return first == second


def _is_rounded_from(shown: str, original: str) -> bool:
    is_round = len(shown) == len(original) and _ROUNDED.fullmatch(shown)
    return bool(is_round) and abs(int(shown[:_SHEET_DIGITS]) - int(original[:_SHEET_DIGITS])) <= 1


def _has_long_numbers(texts: np.ndarray) -> bool:
    return any(text.isdigit() and text[_SHEET_DIGITS:].strip("0") for text in texts)


def _unpadded(digits: str) -> str:
    return digits.lstrip("0") or "0"


def _chance_of_equal(values: pd.Series) -> float:
    """Of two different rows."""
    pairs = sum(count * (count - 1) for count in Counter(values).values())
    return pairs / max(1, len(values) * (len(values) - 1))


def _may_name_rows(values: pd.Series) -> bool:
    cells = _tables.Cells(values)
    if values.dtype == float or cells.text.empty:
        return False
    least = _DISTINCT_NUMBERS if cells.numbers.is_number.all() else _DISTINCT
    return len(cells.text) >= least * len(values)


def _are_most_in(values: pd.Series, known: np.ndarray) -> bool:
    return bool(pd.Series(restored(values, known)).isin(set(known) - {""}).mean() > 0.5)
