"""What a project's log comes to: its settings, each row's label, and which rows an audit covers."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._tables.labels.targets import regression_targets
from keras_sae.labeling import _answers
from keras_sae.labeling._rows import Rows, id_text
from keras_sae.labeling._settings import ClassName, Settings
from keras_sae.labeling._sheets import keys
from keras_sae.labeling._store import Log, Step

# Their details are the `old` class, or None, and the `new` ones with their descriptions.
CLASS_STEPS = ("add_class", "rename_class", "split_class")
BULK = "bulk"
# Rules of thumb, for rows that an audit could not draw, and that have since lost their labels.
_FEW_REOPENED = 5
_SLIGHT_SHARE = 0.02  # of the unlabeled rows that it speaks for


class Stratum(NamedTuple):
    """Rows that every audit drew from either all of or none of."""

    rows: range
    audited: np.ndarray  # the positions of the labeled rows that those audits drew


def settings_of(log: Log) -> Settings:
    first, *later = log.steps("configure", *CLASS_STEPS)
    settings = Settings(**first.details)
    for step in later:
        if step.kind == "configure":
            settings = settings.changed(step.details)
        elif settings.classes:
            settings = replace(settings, classes=_classes_after(step, settings))
    return settings


def labels_of(log: Log, settings: Settings) -> pd.DataFrame:
    """The latest entry for each target of each row that has a label, under today's class names.

    Its `first_step` is that of the row's first label.
    """
    entries = log.labels()
    entries = entries.assign(first_step=entries.groupby("row")["step"].transform("min"))
    entries = entries.drop_duplicates(["row", "target"], keep="last")
    entries = entries[entries["label"].notna()]
    for step in log.steps("rename_class", "split_class"):
        is_earlier = entries["step"] < step.number
        after = {label: _label_after(step, label, settings) for label in entries["label"].unique()}
        labels = entries["label"].mask(is_earlier, entries["label"].map(after).astype(object))
        entries = entries.assign(label=labels)[labels.notna()]
    is_kept = np.zeros(len(entries), bool)
    for step in log.steps("add_rows"):
        is_kept |= (
            entries["row"].between(step.details["start"], step.details["stop"] - 1).to_numpy()
        )
    return entries[is_kept]


def shown_of(log: Log, entries: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """An audit draws no labeled row. While many of those are unlabeled again, it covers no rows."""
    shown = log.shown()
    undoings = log.steps("undo", "remove_labels", "split_class")
    last_undoing = max((step.number for step in undoings), default=0)
    audits = shown[shown["stop"].notna() & (shown["step"] < last_undoing)]
    for step, start, stop in audits[["step", "start", "stop"]].drop_duplicates().to_numpy():
        then = set(labels_of(log.before(step), settings)["row"])
        now = set(entries["row"][entries["row"].between(start, stop - 1)])
        reopened = sum(start <= row < stop for row in then - now)
        if reopened > max(_FEW_REOPENED, _SLIGHT_SHARE * (stop - start - len(now))):
            shown.loc[shown["step"] == step, ["start", "stop"]] = None
    return shown


def renamings(steps: list[Step], settings: Settings) -> dict[str, str]:
    """Today's name for each class that these steps renamed, by its spelling key."""
    new_names: dict[str, str] = {}
    for step in steps:
        old = _tables.spelling_key(step.details["old"], settings.keeps_case)
        new = str(step.details["new"][0][0])
        for key, name in new_names.items():
            if _tables.spelling_key(name, settings.keeps_case) == old:
                new_names[key] = new
        new_names.setdefault(old, new)
    return new_names


def classes_in(entries: pd.DataFrame, settings: Settings) -> pd.Series:
    """How many labels each class or tag has, in its commonest spelling, the commonest first."""
    spellings = {
        _tables.spelling_key(name, settings.keeps_case): name for name in settings.class_names
    }
    counts = dict.fromkeys(settings.class_names, 0)
    for label, count in entries["label"].value_counts().items():
        for item in _answers.items_of(label, settings):
            name = spellings.setdefault(_tables.spelling_key(item, settings.keeps_case), item)
            counts[name] = counts.get(name, 0) + count
    return pd.Series(counts, dtype=int).sort_values(ascending=False, kind="stable")


@dataclass(frozen=True)
class State:
    """A project at one moment. Rows go by their positions in `rows`.

    Attributes:
        y: The labels, as `read_file_labels` gives them.
        entries: Those of `labels_of`, with the rows' positions as the index.
        shown: The log's suggested and audited rows, with the same index.
    """

    settings: Settings
    rows: Rows
    task: str
    y: pd.Series | pd.DataFrame | None
    entries: pd.DataFrame
    shown: pd.DataFrame

    @classmethod
    def of(cls, settings: Settings, rows: Rows, entries: pd.DataFrame, shown: pd.DataFrame) -> Self:
        entries = by_position(entries, rows)
        typed = np.full((len(rows), len(settings.targets)), "", object)
        typed[entries.index, entries["target"]] = entries["label"]
        columns = pd.DataFrame(typed, rows.cells.index, settings.targets, dtype=object)
        task, y = _answers.read(columns, settings)
        if rows.source.kind == "frame" and task == "classification" and y is not None:
            y = _with_booleans(y)
        return cls(settings, rows, task, y, entries, by_position(shown, rows))

    @cached_property
    def is_labeled(self) -> np.ndarray:
        if self.y is None:
            return np.zeros(len(self.rows), bool)
        return pd.DataFrame(self.y).notna().all(axis=1).to_numpy()

    @cached_property
    def is_shown(self) -> np.ndarray:
        return self._mask(self.shown.index)

    @cached_property
    def is_bulk(self) -> np.ndarray:
        return self._mask(self.entries.index[self.entries["origin"] == BULK])

    @cached_property
    def is_audit(self) -> np.ndarray:
        """Whether an audit drew the row. A label in bulk leans towards the model, so it is none."""
        return self._mask(self._audits.index) & ~self.is_bulk

    @cached_property
    def is_test(self) -> np.ndarray:
        """Whether the row is a labeled photo in a folder such as `test`."""
        if not self.rows.are_photos:
            return np.zeros(len(self.rows), bool)
        return _tables.are_held_out(self.rows.cells["path"].tolist()) & self.is_labeled

    @property
    def is_open(self) -> np.ndarray:
        """Whether the row has no label, and was not handed out."""
        return ~(self.is_labeled | self.is_shown)

    @property
    def is_waiting(self) -> np.ndarray:
        """Whether the row was handed out, and has no label."""
        return self.is_shown & ~self.is_labeled

    @property
    def origins(self) -> pd.Series:
        """Of each labeled row's label, by the row's position."""
        origins = self.entries["origin"].groupby(level=0).last()
        return origins[self.is_labeled[origins.index]]

    @property
    def is_teaching(self) -> np.ndarray:
        """Whether its label may steer the next ones. An audit's must stay independent of them."""
        return self.is_labeled & ~(self.is_audit | self.is_test)

    @cached_property
    def is_blind(self) -> np.ndarray:
        """Whether any audit drew the row. Shown a prediction, its labeler would lean towards it."""
        return self.is_audit | self._mask(self.shown.index[self.shown["stop"].notna()])

    @property
    def is_chosen(self) -> np.ndarray:
        """Whether `suggest` chose the row, or it was labeled in bulk."""
        return (self.is_shown & ~self.is_audit) | self.is_bulk

    @property
    def is_sought(self) -> np.ndarray:
        """Whether a search for one class chose the row."""
        is_found = self.shown["key"].astype("str").str.startswith(keys.FOUND)
        return self._mask(self.shown.index[is_found])

    @property
    def classes_without_labels(self) -> list[str]:
        """Of those that the user named."""
        if self.task != "classification" or self.settings.takes_other_classes:
            return []
        keeps_case = self.settings.keeps_case
        labeled = {_tables.spelling_key(name, keeps_case) for name in self.items.unique()}
        names = self.settings.class_names
        return [name for name in names if _tables.spelling_key(name, keeps_case) not in labeled]

    @cached_property
    def strata(self) -> list[Stratum]:
        """They cover all rows. An audit whose rows of origin are not known is in none."""
        audits = self._audits[self._audits["stop"].notna()]
        bounds = np.r_[audits["start"], audits["stop"]].astype(int)
        edges = sorted({0, len(self.rows), *np.searchsorted(self.rows.numbers, bounds).tolist()})
        is_audited = self._mask(audits.index) & self.is_audit & self.is_labeled
        return [
            Stratum(range(start, stop), start + np.flatnonzero(is_audited[start:stop]))
            for start, stop in itertools.pairwise(edges)
        ]

    @cached_property
    def is_uncovered(self) -> np.ndarray:
        """Whether the row has no label, and there are audits, but none that speaks for it."""
        is_open = ~self.is_labeled & (self.is_audit & self.is_labeled).any()
        for rows, audited in self.strata:
            is_open[rows.start : rows.stop] &= not len(audited)
        return is_open

    @property
    def row_keys(self) -> pd.Series:
        """Of the rows that were shown. An audit's comes before any other."""
        all_keys = pd.concat([self._audits["key"], self.shown["key"]])
        return all_keys[~all_keys.index.duplicated()]

    @cached_property
    def items(self) -> pd.Series:
        """Each class or tag that was typed, with its row's position as the index."""
        if not isinstance(self.y, pd.Series) or self.task == "regression":
            return pd.Series([], dtype=object)
        return self.y.reset_index(drop=True).explode().dropna()

    @cached_property
    def class_counts(self) -> pd.Series:
        """As `classes_in` gives them. It is empty unless one column holds classes or tags."""
        if self.task == "regression" or len(self.settings.targets) > 1:
            return pd.Series(dtype=int)
        return classes_in(self.entries, self.settings)

    @property
    def classes(self) -> dict[ClassName, str] | None:
        """An estimator's argument.

        Where only some were named, the labels' join them; or it is None, if the names add nothing.
        """
        named = dict(self.settings.classes)
        if not self.settings.takes_other_classes:
            return named or None
        counts = self.class_counts
        if counts.all() and not any(named.values()):
            return None
        return named | dict.fromkeys(counts.index.difference(self.settings.class_names), "")

    @property
    def arguments(self) -> dict[str, Any]:
        """How an estimator is to read the columns."""
        settings = self.settings
        kinds = dict(settings.column_types)
        for name in (settings.id, keys.COLUMN):
            if name and name in self.rows.cells:
                kinds.setdefault(name, "ignore")
        if self.rows.are_photos:
            kinds["path"] = "image"
        encoders = {
            kind: own[0] if len(own) == 1 else own for kind, own in settings.encoders.items()
        }
        given = {"column_types": kinds, "reading": settings.reading, "encoders": encoders}
        return {name: value or None for name, value in given.items()}

    @property
    def rows_key(self) -> str:
        """It changes with the rows, and with the way that they are read."""
        return repr((len(self.rows), self.rows.numbers[-1:], self.arguments))

    def labels(self) -> pd.Series | pd.DataFrame:
        """For the user: one spelling for each class, and numbers for a regression."""
        index = self.rows.cells.index
        targets = self.settings.targets
        if self.y is None:
            empty = pd.DataFrame(None, index, targets, object)
            return empty if len(targets) > 1 else empty.iloc[:, 0]
        if self.task == "regression":
            notation = _tables.Notation.of(self.settings.reading, self.rows.table.origin)
            numbers = pd.DataFrame(
                regression_targets(pd.DataFrame(self.y), None, notation), index, targets
            )
            return numbers if len(targets) > 1 else numbers.iloc[:, 0]
        if self.task == "multilabel":
            return self.y.copy()
        spelled = {text: self.class_of(text) for text in self.y.unique() if isinstance(text, str)}
        return self.y.map(spelled).astype(object) if spelled else self.y.copy()

    def class_of(self, item: object) -> str:
        """The name under which `class_counts` has this class or tag."""
        key = _tables.spelling_key(item, self.settings.keeps_case)
        return self._class_names.get(key, str(item))

    def has_class(self, name: object) -> np.ndarray:
        """A mask of the rows that are labeled with this class or tag."""
        return _tables.rows_of_class(self.items, name, len(self.rows), self.settings.keeps_case)

    def positions_of(self, ids: Iterable[object]) -> np.ndarray:
        texts = pd.Index([id_text(name) for name in ids], dtype=object)
        positions = self.rows.id_texts.get_indexer(texts)
        if (positions < 0).any():
            raise ValueError(f"The project has no row with the id {texts[positions < 0][0]!r}.")
        return positions

    def place(self, row: int) -> str:
        """Where this row's label is to be corrected."""
        return self._places.get(row) or _tables.place(self.rows.cells.index, row)

    def with_labels_of(self, is_kept: np.ndarray) -> Self:
        if self.y is None:
            return self
        y = self.y.copy()
        y[~is_kept] = None
        return replace(self, y=y)

    @cached_property
    def _audits(self) -> pd.DataFrame:
        return self.shown[self.shown["key"].astype("str").str.startswith(keys.AUDIT)]

    @cached_property
    def _class_names(self) -> dict[str, str]:
        keeps_case = self.settings.keeps_case
        return {_tables.spelling_key(name, keeps_case): name for name in self.class_counts.index}

    @cached_property
    def _places(self) -> dict[int, str]:
        return self.entries["place"].dropna().to_dict()

    def _mask(self, positions: pd.Index) -> np.ndarray:
        mask = np.zeros(len(self.rows), bool)
        mask[positions] = True
        return mask


def by_position(entries: pd.DataFrame, rows: Rows) -> pd.DataFrame:
    entries = entries.set_axis(rows.positions(entries["row"]))
    return entries[entries.index >= 0]


def _with_booleans(y: pd.Series) -> pd.Series:
    """The log holds Python's True and False as text."""
    truths = {"True": True, "False": False}
    return y.map(truths).astype(object) if y.dropna().isin(truths).all() else y


def _classes_after(step: Step, settings: Settings) -> list[tuple[ClassName, str]]:
    """A class that is renamed keeps its description, unless it is merged into another."""

    def key(name: object) -> str:
        return _tables.spelling_key(name, settings.keeps_case)

    classes = {key(name): (name, description) for name, description in settings.classes}
    _, inherited = classes.pop(key(step.details["old"]), (None, ""))
    for name, description in step.details["new"]:
        _, own = classes.get(key(name), (None, inherited if step.kind == "rename_class" else ""))
        classes[key(name)] = (name, description or own)
    return list(classes.values())


def _label_after(step: Step, label: _answers.Label, settings: Settings) -> _answers.Label | None:
    """A class that is split loses its labels."""
    if step.kind == "rename_class":
        return _answers.with_classes_replaced(label, renamings([step], settings), settings)
    old = _tables.spelling_key(step.details["old"], settings.keeps_case)
    return None if old in _answers.meaning_of(label, settings) else label
