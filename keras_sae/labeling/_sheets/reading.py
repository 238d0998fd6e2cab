"""A file of labels: which of its columns hold labels, and which tell the rows.

A tool's export is known by the columns that the tool adds. Those count its own records, so they are
dropped before any row is looked for.
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from keras_sae import _tables
from keras_sae._utils.warnings import option, warn
from keras_sae.labeling import _answers
from keras_sae.labeling._settings import Settings
from keras_sae.labeling._sheets import comparing, keys, label_studio

_LABEL_NAMES = ("label", "labels", "class", "tags")
_DOCCANO_COLUMNS = {"id", "label", "Comments"}
# Not the sign in "C#" or in "bug #2".
_DOCCANO_JOINT = re.compile(r"(?<=\S)#(?=[^\s#])")
_DOCCANO_JOINT_OF_HASHTAGS = re.compile(r"(?<=[^\s#])#(?=#)")
_PANDAS_INDEX = re.compile(r"Unnamed: \d+(\.\d+)?|index|level_\d+")
_MOST_NAMED = 12  # columns, in a message


class LabelFile(NamedTuple):
    """A file, or one tab of it. Both tables hold text, and `labels` has some or all targets."""

    name: str
    cells: pd.DataFrame
    labels: pd.DataFrame
    labelers: list[str]  # "" where the file does not tell
    may_have_header: bool = False  # in its first row, though none of the names is known

    def place(self, row: int) -> str:
        return f"{_tables.place(self.cells.index, row)} of {self.name}"


def name_of(source: Path | pd.DataFrame) -> str:
    return "`labels`" if isinstance(source, pd.DataFrame) else str(source)


class Reader:
    """For one project.

    Args:
        x: Its table, without the targets.
        label_column: The one that holds the labels, if the user says so.
        leaves: The name that each path of a taxonomy has so far. It gains the new ones.
    """

    def __init__(
        self, settings: Settings, x: pd.DataFrame, label_column: str | None, leaves: dict[str, str]
    ) -> None:
        if label_column and len(settings.targets) > 1:
            raise ValueError(f"With several targets there is no {option('label_column')}.")
        self._settings = settings
        self._x = x
        self._label_column = label_column
        self._leaves = leaves
        self._label_names = {
            *map(_tables.folded, [*settings.targets, label_column or ""]),
            *_LABEL_NAMES,
        }

    def read(self, source: Path | pd.DataFrame) -> list[LabelFile]:
        if isinstance(source, Path):
            return self._read_file(source)
        table = source.astype(object).map(_answers.as_label).map(_text).rename(columns=str)
        return [self._labels_in(table, name_of(source))]

    def _read_file(self, path: Path) -> list[LabelFile]:
        """One for each tab that has labels, since each labeler may have their own."""
        if label_studio.is_json_array(path):
            table, questions = label_studio.read_json_array(path)
            return [self._labels_in(table, str(path), questions=questions)]
        tabs = _tables.sheets_with_any(path, {keys.COLUMN, *self._label_names})
        if len(tabs) > 1:
            tables = {tab: self._read_table(path, tab, header_rows=1) for tab in tabs}
            return [
                self._labels_in(table, f"the tab {tab} of {path}", labeler=tab)
                for tab, table in tables.items()
            ]
        tab = next(iter(tabs), None)
        table = self._read_table(path, tab, header_rows=1)
        known = {keys.COLUMN, *self._label_names, *map(_tables.folded, self._x)}
        if table.shape[1] != 2 or not known.isdisjoint(map(_tables.folded, table)):
            return [self._labels_in(table, str(path))]
        table = self._read_table(path, tab, header_rows=0)
        return [self._labels_in(table, str(path))._replace(may_have_header=True)]

    def _read_table(self, path: Path, tab: str | None, header_rows: int) -> pd.DataFrame:
        layout = _tables.Layout(header_rows=header_rows, footer_rows=0, sheet=tab)
        try:
            table = pd.concat(_tables.chunks(path, layout, [keys.COLUMN], self._settings.targets))
        except ValueError as error:
            if isinstance(error.__context__, UnicodeError):  # an encoding is given for tables alone
                raise ValueError(
                    f"{path} is not UTF-8. Save it as CSV UTF-8, or as .xlsx."
                ) from None
            raise ValueError(f"In {path}: {error}") from None
        table = table.astype(object).map(_text).rename(columns=_tables.unguarded)
        return table[(table != "").any(axis=1)]

    def _labels_in(
        self, table: pd.DataFrame, name: str, labeler: str = "", questions: list[str] | None = None
    ) -> LabelFile:
        """`questions` are the columns of Label Studio's answers, where the file tells them."""
        targets = self._settings.targets
        if table.columns.has_duplicates:
            repeated = table.columns[table.columns.duplicated()][0]
            raise ValueError(f"{name} has two columns named {repeated!r}.")
        if table.empty:
            return LabelFile(
                name, table.iloc[:, :0], pd.DataFrame(columns=targets, dtype=object), []
            )

        is_studio = label_studio.is_export(table)
        is_doccano = set(table) >= _DOCCANO_COLUMNS
        labelers = table.get("annotator", labeler) if is_studio else labeler
        own_columns = [column for column in table if self._is_pandas_index(column)]
        if is_studio or is_doccano:
            own_columns += (
                label_studio.own_columns(table, questions) if is_studio else ["id", "Comments"]
            )
        cells = table.drop(columns=own_columns, errors="ignore")

        columns = self._label_columns(cells, name, questions, is_studio)
        labels = pd.DataFrame({target: cells[own] for target, own in columns.items()}, dtype=object)
        if is_studio or label_studio.has_taxonomy(labels):
            labels = label_studio.answers(
                labels, table, self._settings.has_tags, self._leaves, name
            )
        elif is_doccano:
            labels = labels.apply(self._without_doccano_s_joints)
        cells = cells.drop(
            columns=[*columns.values(), *targets, *(questions or [])], errors="ignore"
        )
        return LabelFile(name, cells, labels, pd.Series(labelers, table.index).tolist())

    def _is_pandas_index(self, column: str) -> bool:
        is_named = column in (self._settings.id, *self._settings.targets)
        return bool(_PANDAS_INDEX.fullmatch(column)) and not is_named

    def _label_columns(
        self, table: pd.DataFrame, name: str, questions: list[str] | None, is_studio: bool
    ) -> dict[str, str]:
        """For each target that the file has, its column."""
        targets = self._settings.targets
        pool = questions or list(table)
        spellings = {target: (target, label_studio.as_xml(target)) for target in targets}
        own = {target: c for target in targets for c in spellings[target] if c in pool}
        if self._label_column:
            found = [self._label_column] if self._label_column in table else []
        elif own and (len(targets) > 1 or questions):
            return own
        elif questions == []:  # no task has been answered
            return {}
        else:
            found = questions or self._likely_columns(table, list(own.values()), is_studio)
        if len(found) > 1 and len(targets) == 1:
            raise ValueError(
                f"The labels of {name} may be in any of {', '.join(map(repr, found))}. Say "
                f"{option('label_column', found[0])} or the like."
            )
        if not found or len(targets) > 1:
            names = _tables.listed([repr(column) for column in table], _MOST_NAMED)
            raise ValueError(
                f"{name} has no column {self._label_column or targets[0]!r}, but {names}. Give "
                f"that name to its labels, or say {option('label_column', 'COLUMN')}."
            )
        if is_studio and not (self._label_column or own.get(targets[0]) == found[0]):
            warn(f"The labels of {name} are its answers to {found[0]!r}.")
        return {targets[0]: found[0]}

    def _likely_columns(self, table: pd.DataFrame, own: list[str], is_studio: bool) -> list[str]:
        """All that may hold one target's labels. Of columns that agree, one will do."""
        taken = {*comparing.same_names(table, self._x), *own, keys.COLUMN, "prediction"}
        spare = [name for name in table if name not in taken and (table[name] != "").any()]
        usual = [name for name in spare if _tables.folded(name) in _LABEL_NAMES]
        named = [name for name in own if (table[name] != "").any()] + usual
        if named:
            labels = {_tables.spelling_key(label) for label in table[named[0]]}
            rivals = [name for name in spare if _holds_mostly(table[name], labels)]
            return [
                name for name in dict.fromkeys(named + rivals) if _adds_to(table, name, named[0])
            ]
        if own and not (is_studio and spare):
            return own
        if table.shape[1] == 2:
            return spare[-1:]
        renamed = comparing.same_values(table[spare], self._x, None) if len(spare) > 1 else {}
        return [name for name in spare if name not in renamed]

    def _without_doccano_s_joints(self, labels: pd.Series) -> pd.Series:
        """In CSV, it joins a row's tags by #. A class of that spelling stays whole."""
        alone = {*labels, *self._settings.class_names}

        def as_list(label: str) -> str:
            joint = _DOCCANO_JOINT_OF_HASHTAGS if label.startswith("#") else _DOCCANO_JOINT
            tags = joint.split(label)
            is_whole = label in self._settings.class_names or label.startswith("[")
            are_tags = self._settings.has_tags or not alone.isdisjoint(tags)
            return json.dumps(tags) if len(tags) > 1 and are_tags and not is_whole else label

        return labels.map(as_list)


def _holds_mostly(values: pd.Series, labels: set[str]) -> bool:
    return bool(values[values != ""].map(_tables.spelling_key).isin(labels).mean() > 0.5)


def _adds_to(table: pd.DataFrame, name: str, first: str) -> bool:
    """Whether it is the `first` column, or has a label that that one has not."""
    own, other = (table[column].map(_tables.spelling_key) for column in (name, first))
    return name == first or bool(((own != "") & (own != other)).any())


def _text(cell: object) -> str:
    if pd.isna(cell):
        return ""
    return str(_tables.unguarded(_tables.as_text(cell).strip()))
