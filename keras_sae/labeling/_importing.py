"""What a file of labels adds to a project. Each label is placed, or is named as not placed."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from keras_sae import _tables
from keras_sae._utils.warnings import warn
from keras_sae.labeling import _answers, _state
from keras_sae.labeling._answers import Answer
from keras_sae.labeling._rows import Rows
from keras_sae.labeling._settings import Settings
from keras_sae.labeling._sheets import keys, label_studio, placing
from keras_sae.labeling._sheets.comparing import NOWHERE
from keras_sae.labeling._sheets.keys import Key
from keras_sae.labeling._sheets.reading import LabelFile, Reader, name_of
from keras_sae.labeling._store import Log

_MOST_NAMED = 100  # rows, in a message
# Rules of thumb, for an audit of a table that may have changed since.
_SLIGHT_GROWTH = 1.01
_USUALLY_FOUND = 0.95  # of the audit's rows that the table still has; the others were edited
_UNLIKELY = 0.001


class Shown(NamedTuple):
    """A row of a sheet, by its number, and for an audit the numbers that it was drawn from."""

    row: int
    key: str
    start: int | None = None
    stop: int | None = None


class Imported(NamedTuple):
    """`leaves` are the names of the taxonomies' paths, which later files must keep to."""

    answers: list[Answer]
    shown: list[Shown]
    not_placed: list[str]
    leaves: dict[str, str]


def of_file(
    source: Path | pd.DataFrame, label_column: str | None, log: Log, rows: Rows, settings: Settings
) -> Imported:
    """A DataFrame is a sheet that the user has opened."""
    name = name_of(source)
    entries = _state.labels_of(log, settings)
    shown = _state.by_position(log.shown(), rows)
    known = {key: row for row, text in shown["key"].items() if (key := Key.parse(text))}
    imports = log.steps("import_labels")
    leaves = dict(imports[-1].details["leaves"]) if imports else {}

    answers = []
    new_shown = []
    lost = []
    doubts: list[str] = []
    for file in Reader(settings, rows.keyed.cells, label_column, leaves).read(source):
        placed = placing.place(file, rows.keyed, settings.id, known)
        own, own_lost = _answers_in(file, placed.places, rows, settings)
        answers += own
        lost += [(file, row) for row in own_lost]
        doubts += [doubt for doubt in placed.doubts if own_lost and doubt not in doubts]
        new_keys = [None if key in known else key for key in placed.keys]
        new_shown += shown_in(new_keys, placed.places, rows)
        known |= {
            key: row
            for key, row in zip(placed.keys, placed.places, strict=True)
            if key and row >= 0
        }
    _report_lost(name, lost, doubts, has_others=bool(answers))

    answers = under_current_names(answers, log, settings)
    answers = _answers.by_vote(answers, settings, name)
    _note_replaced(name, answers, entries, rows, settings)
    return Imported(answers, new_shown, [file.place(row) for file, row in lost], leaves)


def under_current_names(answers: list[Answer], log: Log, settings: Settings) -> list[Answer]:
    new_names = _new_names(log, _state.labels_of(log, settings), settings)
    return [_respelled(answer, new_names, settings) for answer in answers]


def shown_in(sheet_keys: list[Key | None], places: np.ndarray, rows: Rows) -> list[Shown]:
    """The suggested and audited rows of a sheet that the project did not write itself."""
    pairs = [(key, int(row)) for key, row in zip(sheet_keys, places, strict=True) if key]
    audits = {key.drawn_from for key, _ in pairs if key.kind == keys.AUDIT}
    bounds = {}
    for drawn_from in audits:
        own = {
            key: row
            for key, row in pairs
            if key.kind == keys.AUDIT and key.drawn_from == drawn_from
        }
        covered = _covered(own, drawn_from, len(rows))
        bounds[drawn_from] = numbers_around(covered, rows) if covered else ()
    return [
        Shown(
            int(rows.numbers[row]),
            str(key),
            *(bounds[key.drawn_from] if key.kind == keys.AUDIT else ()),
        )
        for key, row in dict(pairs).items()
        if row != NOWHERE and key.kind != keys.GIVEN
    ]


def numbers_around(positions: range, rows: Rows) -> tuple[int, int]:
    return int(rows.numbers[positions.start]), int(rows.numbers[positions.stop - 1]) + 1


def _covered(places: dict[Key, int], drawn_from: range | None, table_rows: int) -> range | None:
    """The rows of today's table that an audit was drawn from, or None if that cannot be told."""
    if drawn_from is None:  # an earlier release's keys show it only by how far they reach
        reach = max(key.row for key in places) + 1
        has_grown = min(1, reach / table_rows) ** len(places) < _UNLIKELY
        drawn_from = range(reach if has_grown else table_rows)
    found = {key: row for key, row in places.items() if row != NOWHERE}
    are_in_place = all(key.row == row for key, row in found.items())
    if are_in_place and found and drawn_from.stop <= table_rows:
        return drawn_from if len(found) >= _USUALLY_FOUND * len(places) - 1 else None
    if drawn_from.start or table_rows > _SLIGHT_GROWTH * drawn_from.stop:
        return None
    # Had the table only lost rows, the audit would have lost the same share of its own.
    kept = _USUALLY_FOUND * min(1, table_rows / drawn_from.stop)
    has_new_rows = scipy.stats.binom.cdf(len(found), len(places), kept) < _UNLIKELY
    return None if has_new_rows else range(table_rows)


def _answers_in(
    file: LabelFile, places: np.ndarray, rows: Rows, settings: Settings
) -> tuple[list[Answer], list[int]]:
    """The labels that have a place, and the file's rows of those that have none."""
    answers = []
    is_filled = np.zeros(len(places), bool)
    for target, values in file.labels.items():
        labels = _answers.of_column(values, settings)
        is_filled |= labels != ""
        column = settings.targets.index(target)
        for row in np.flatnonzero((labels != "") & (places != NOWHERE)).tolist():
            number = int(rows.numbers[places[row]])
            answers.append(Answer(number, column, labels[row], file.labelers[row], file.place(row)))
    if file.may_have_header and places[0] == NOWHERE:
        is_filled[0] = file.labels.duplicated(keep=False).iloc[0]
    if without_tags := sum(answer.label == _answers.NO_TAGS for answer in answers):
        warn(f"{without_tags:,} row(s) of {file.name} have [], and are read as having no tags.")
    return answers, np.flatnonzero(is_filled & (places == NOWHERE)).tolist()


def _report_lost(
    name: str, lost: list[tuple[LabelFile, int]], doubts: list[str], has_others: bool
) -> None:
    if lost and not has_others:
        cause = (
            f"No label of {name} fits a row of the table. It is for another table, or this one has "
            "changed since."
        )
        raise ValueError(" ".join([cause, *doubts]))
    if not has_others:
        warn(f"{name} has no label filled in.")
    if not lost:
        return
    places = [
        _tables.place(file.cells.index, row) if file.name == name else file.place(row)
        for file, row in lost
    ]
    cause = (
        f"{len(lost):,} label(s) of {name} are left out, since their rows cannot be told, or have "
        f"changed or gone: {_tables.listed(places, _MOST_NAMED)}."
    )
    warn(" ".join([cause, *doubts]))


def _new_names(log: Log, entries: pd.DataFrame, settings: Settings) -> dict[str, str]:
    """By spelling key, the class that a file means by a former name, or by Label Studio's."""
    if settings.task == "regression":
        return {}
    classes = _state.classes_in(entries, settings).index
    new_names = _state.renamings(log.steps("rename_class"), settings)
    for name in classes:
        new_names[_tables.spelling_key(label_studio.as_xml(name), settings.keeps_case)] = name
    for name in classes:
        new_names.pop(_tables.spelling_key(name, settings.keeps_case), None)
    return new_names


def _respelled(answer: Answer, new_names: dict[str, str], settings: Settings) -> Answer:
    if not (new_names and answer.label):
        return answer
    return answer._replace(label=_answers.with_classes_replaced(answer.label, new_names, settings))


def _note_replaced(
    name: str, answers: list[Answer], entries: pd.DataFrame, rows: Rows, settings: Settings
) -> None:
    entries = entries[entries["row"].isin([answer.row for answer in answers])]
    earlier = {(entry.row, entry.target): entry for entry in entries.itertuples()}
    pairs = [(earlier.get((answer.row, answer.target)), answer) for answer in answers]
    replaced = [
        (old, new)
        for old, new in pairs
        if old
        and _answers.meaning_of(old.label, settings)
        != _answers.meaning_of(new.label or "", settings)
    ]
    if not replaced:
        return
    old, new = replaced[0]
    place = old.place or _tables.place(
        rows.cells.index, int(np.searchsorted(rows.numbers, old.row))
    )
    warn(
        f"{name} replaces {len(replaced):,} label(s), such as {_tables.shortened(old.label)} in "
        f"{place} by {_tables.shortened(new.label)}."
    )
