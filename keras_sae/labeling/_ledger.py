"""A project's rows, labels and classes, and the steps that change them. No model is in sight."""

import getpass
import threading
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._utils.warnings import sent_to, warn
from keras_sae.labeling import _answers, _importing, _rows, _state
from keras_sae.labeling._answers import Answer
from keras_sae.labeling._importing import Shown
from keras_sae.labeling._rows import Batch, Rows, Source
from keras_sae.labeling._settings import ClassName, Settings
from keras_sae.labeling._sheets import keys
from keras_sae.labeling._state import State
from keras_sae.labeling._store import Log, Step, Store

_FIRST_STEPS = 2  # the settings and the first rows, which make the project
_MOST_NAMED = 12  # ids or classes, in a message


class Added(NamedTuple):
    """How many rows got a label, and where in a file the labels stand that found no row."""

    labels: int
    not_placed: list[str]


class Labeling(NamedTuple):
    """The arguments of `Project.label` that say how a label came about."""

    origin: str
    find: ClassName | None
    receipt: str | None


class _StateAt(NamedTuple):
    step: int
    state: State
    notes: list[str]


class Ledger:
    """Each method that changes something appends one step, which is on the disk when it returns.

    In memory, rows keep their file's line numbers, and a label is checked only when it is used,
    since a later file may correct it.
    """

    def __init__(self, store: Store, labeler: str | None) -> None:
        self.store = store
        self.labeler = labeler or _user_name()
        self._cached_rows: tuple[list[int], Rows] | None = None
        self._cached_state: _StateAt | None = None
        self._reading_state = threading.Lock()  # threads that want the same one read it once

    def start(self, settings: Settings, batch: Batch) -> None:
        with self.store.writing() as log:
            log.append("configure", self.labeler, **asdict(settings))
            if self.store.folder:
                batch = _rows.to_store(batch, None)
            self._append_rows(log, batch, np.full(len(batch.cells), -1), settings)
            if keys.COLUMN in batch.cells:  # it is itself a sheet
                rows = self._rows(log, settings)
                own = [keys.Key.parse(cell) for cell in rows.cells[keys.COLUMN]]
                log.add_shown(_FIRST_STEPS, _importing.shown_in(own, np.arange(len(own)), rows))

    def settings(self) -> Settings:
        with self.store.reading() as log:
            return _state.settings_of(log)

    def steps(self, *kinds: str) -> list[Step]:
        with self.store.reading() as log:
            return log.steps(*kinds)

    def state(self) -> State:
        """It is kept until the next step. The notes on its labels are said each time."""
        with self._reading_state, self.store.reading() as log:
            cached = self._cached_state
            if cached is None or cached.step != log.last_step():
                cached = self._cached_state = self._read_state(log)
        for note in cached.notes:
            warn(note)
        return cached.state

    def identity(self) -> str:
        """A text that only this project has, and its copies."""
        return Path(self.steps("add_rows")[0].details["table"]).stem

    def last_change(self) -> int:
        """The number of the latest step that is no fit."""
        with self.store.reading() as log:
            return log.last_step(but="fit")

    def rounds(self) -> pd.DataFrame:
        """The fits on other labels than the last. Of their `labels`, the `own` were not in bulk."""
        fits = [step.details for step in self.steps("fit") if step.details["is_round"]]
        rounds = pd.DataFrame(fits, columns=["labels", "changed", "compared", "bulk"])
        bulk = rounds.pop("bulk").astype(float).fillna(0)  # before format 12 it is not known
        rounds.index += 1
        return rounds.assign(own=rounds["labels"] - bulk.to_numpy(int))

    def rows(self) -> Rows:
        """Without reading any label."""
        with self.store.reading() as log:
            return self._rows(log, _state.settings_of(log))

    def counts(self) -> tuple[int, int]:
        """Of the rows and of the labeled ones, without reading any row."""
        with self.store.reading() as log:
            rows = sum(
                step.details["stop"] - step.details["start"] for step in log.steps("add_rows")
            )
            return rows, _state.labels_of(log, _state.settings_of(log))["row"].nunique()

    def history(self) -> pd.DataFrame:
        with self.store.reading() as log:
            steps = log.all_steps()
            rows = [(s.time, s.labeler, _described(s), s.number in log.undone) for s in steps]
        index = pd.Index([step.number for step in steps], name="step")
        return pd.DataFrame(rows, index, ["time", "labeler", "what", "undone"])

    def label_log(self) -> pd.DataFrame:
        with self.store.reading() as log:
            settings = _state.settings_of(log)
            rows = self._rows(log, settings)
            entries = _state.by_position(log.labels(), rows)
            times = {step.number: step.time for step in log.all_steps()}
        entries = entries.assign(
            time=pd.to_datetime(entries["step"].map(times), utc=True),
            target=entries["target"].map(dict(enumerate(settings.targets))),
        )
        columns = ["step", "time", "labeler", "origin", "target", "label", "place"]
        return entries[columns].set_axis(rows.cells.index[entries.index])

    def record(self, kind: str, **details: Any) -> None:
        with self.store.writing() as log:
            log.append(kind, self.labeler, **details)

    def configure(self, changes: dict[str, Any]) -> None:
        with self.store.writing() as log:
            settings = _state.settings_of(log)
            changed = settings.changed(changes)
            names = log.steps("add_rows")[0].details["source"]["names"]
            if absent := _tables.absent(changed.column_types, names):
                raise ValueError(
                    f"The table has no column {absent[0]!r}. {_rows.hint(absent[0], names, True)}"
                )
            if changed != settings:
                log.append("configure", self.labeler, **changes)
            if changed.task != settings.task and self.store.folder:
                self._read_state(log).state.labels()  # which raises unless they suit the task

    def add_rows(self, batch: Batch) -> int:
        """Return how many were new."""
        with self.store.writing() as log:
            settings = _state.settings_of(log)
            rows = self._rows(log, settings)
            batch = _rows.to_store(_rows.with_columns_of(batch, rows), rows.source)
            if _goes_by_index(batch, settings):
                batch = batch.take(batch.cells.index.argsort())
            places = _rows.known_places(batch, rows, settings)
            numbers = np.where(places >= 0, rows.numbers[places], -1)
            return self._append_rows(log, batch, numbers, settings)

    def add_shown(self, state: State, positions: np.ndarray, drawn_from: range | None) -> None:
        """Rows that were suggested, or drawn for an audit."""
        rows = state.rows
        kind = keys.AUDIT if drawn_from else keys.SUGGESTED
        bounds = _importing.numbers_around(drawn_from, rows) if drawn_from else ()
        own_keys = rows.keyed.keys(positions, kind, state.settings.id, drawn_from)
        shown = _as_shown(own_keys, rows, bounds)
        with self.store.writing() as log:
            step = log.append("audit" if drawn_from else "suggest", self.labeler, count=len(shown))
            log.add_shown(step, shown)

    def searches(self) -> list[Step]:
        """The steps that sought a class, and those that renamed one."""
        return self.steps("find", "rename_class")

    def add_sought(
        self, state: State, positions: np.ndarray, name: ClassName, ranks: np.ndarray | None
    ) -> None:
        """Rows from a search for a class. With their `ranks`, they are its weighted audit."""
        rows = state.rows
        bounds = () if ranks is None else _importing.numbers_around(range(len(rows)), rows)
        own_keys = rows.keyed.keys(positions, keys.FOUND, state.settings.id)
        shown = _as_shown(own_keys, rows, bounds)
        details = {
            "name": name,
            "count": len(shown),
            "ranks": ranks if ranks is None else ranks.tolist(),
        }
        with self.store.writing() as log:
            log.add_shown(log.append("find", self.labeler, **details), shown)

    def add_labels(self, table: pd.DataFrame, is_bulk: bool) -> Added:
        """By id. With no cells to compare it reads no rows, so its time does not grow with them."""
        with self.store.writing() as log:
            settings = _state.settings_of(log)
            labels = table[[target for target in settings.targets if target in table]]
            if settings.task is None and _answers.are_tags(labels):
                log.append("configure", self.labeler, task="multilabel")
                settings = _state.settings_of(log)
            numbers = _numbers_of(labels.index, log)
            _require_no_counter(labels.index, numbers, log, settings)
            if cells := [name for name in table if name not in labels]:
                _rows.require_cells_of(table[cells], numbers, self._rows(log, settings))

            has_marks = not _answers.is_minus_one_a_label(labels, lambda: _typed(log, settings))
            answers = _answers.of_table(labels, numbers, settings, is_python=has_marks)
            answers = _answers.by_vote(_renamed(answers, log, settings), settings, "`labels`")
            ids = dict(zip(numbers.tolist(), labels.index, strict=True))
            self._check(answers, log, settings, ids)
            return Added(self._append_labels(log, "add_labels", answers, is_bulk), [])

    def label(self, ids: list[object], answer: object, how: Labeling) -> int:
        """Give these rows one label, or with None skip them. Return the step's number."""
        with self.store.writing() as log:
            if how.receipt and (earlier := log.step_with(how.receipt)):
                return earlier
            settings = _state.settings_of(log)
            if settings.task is None and isinstance(answer, list):
                log.append("configure", self.labeler, task="multilabel")
                settings = _state.settings_of(log)
            numbers = _numbers_of(ids, log)
            names = dict(zip(numbers.tolist(), ids, strict=True))
            if how.origin == _state.BULK:
                numbers = _fit_for_bulk(numbers, log, settings)
            answers = [] if answer is None else _answers.repeated(answer, numbers, settings)
            answers = _renamed(answers, log, settings)
            self._check(answers, log, settings, names)
            if answers and isinstance(answer, str):
                self._name_if_doubtful(log, answer.strip(), settings)
            if how.find is not None:
                self._begin_search(log, how.find)

            kind = "skip" if answer is None else "add_labels"
            only = _rows.id_text(ids[0]) if len(ids) == len(numbers) == 1 else None
            step = log.append(kind, self.labeler, count=len(numbers), id=only, receipt=how.receipt)
            if answer is None or how.origin == "suggested":
                log.add_shown(step, self._not_yet_shown(log, numbers, settings, how.find))
            log.add_labels(step, self._entries(log, answers, how.origin == _state.BULK))
        return step

    def step(self, number: int) -> Step:
        with self.store.reading() as log:
            return log.step(number)

    def step_with(self, receipt: str) -> int | None:
        with self.store.reading() as log:
            return log.step_with(receipt)

    def import_labels(
        self, source: Path | pd.DataFrame, label_column: str | None, is_bulk: bool
    ) -> Added:
        with self.store.writing() as log:
            settings = _state.settings_of(log)
            rows = self._rows(log, settings)
            found = _importing.of_file(source, label_column, log, rows, settings)
            self._check(found.answers, log, settings, {})
            count = len({answer.row for answer in found.answers})
            name = source.name if isinstance(source, Path) else "a sheet"
            step = log.append(
                "import_labels", self.labeler, file=name, count=count, leaves=found.leaves
            )
            log.add_shown(step, found.shown)
            log.add_labels(step, self._entries(log, found.answers, is_bulk))
        return Added(count, found.not_placed)

    def remove_labels(self, ids: Iterable[object]) -> None:
        with self.store.writing() as log:
            targets = range(len(_state.settings_of(log).targets))
            rows = _numbers_of(ids, log).tolist()
            answers = [Answer(row, target, None) for row in rows for target in targets]
            self._append_labels(log, "remove_labels", answers, is_bulk=False)

    def change_class(
        self, kind: str, old: ClassName | None, new: list[tuple[ClassName, str]]
    ) -> None:
        with self.store.writing() as log:
            settings = _state.settings_of(log)
            if len(settings.targets) > 1 or settings.task == "regression":
                raise ValueError("Only a project with one column of classes or tags has classes.")
            marks = {"", *map(_tables.folded, settings.marks)}
            for name, _ in new:
                if _tables.folded(str(name)) in marks and not (settings.classes and name != ""):
                    raise ValueError(
                        f"{name!r} marks a row with no label, so it cannot be a class."
                    )
            if old is not None:
                _require_class(
                    old, _state.classes_in(_state.labels_of(log, settings), settings), settings
                )
            if kind == "add_class":
                self._name_classes(log, new, settings)
                return
            if kind == "rename_class":
                self._name_if_doubtful(log, new[0][0], settings)
            log.append(kind, self.labeler, old=old, new=new)

    def undo(self, number: int | None) -> str:
        """Return what was undone."""
        with self.store.writing() as log:
            steps = [step for step in log.all_steps()[_FIRST_STEPS:] if step.kind != "fit"]
            steps = [step for step in steps if step.number not in log.undone]
            if number is None:
                steps = [s for s in steps if s.labeler == self.labeler and s.kind != "undo"]
            else:
                steps = [step for step in steps if step.number == number]
            if not steps:
                which = (
                    f"{self.labeler} has no step"
                    if number is None
                    else f"There is no step {number}"
                )
                raise ValueError(f"{which} to undo. Making the project, and a fit, are not undone.")
            step = steps[-1]
            before = {own.number for own in log.steps("add_rows")}
            log.append("undo", self.labeler, step=step.number)
            restored = {own.number for own in log.steps("add_rows")} - before
            if restored and min(restored) < max(before):
                raise ValueError("Other rows were added since, so add those rows again instead.")
        return _described(step)

    def _name_classes(self, log: Log, new: list[tuple[ClassName, str]], settings: Settings) -> None:
        if settings.classes:
            log.append("add_class", self.labeler, old=None, new=new)
        else:
            log.append("configure", self.labeler, classes=new, takes_other_classes=True)

    def _name_if_doubtful(self, log: Log, name: ClassName, settings: Settings) -> None:
        """Unless it is a named class, a label such as "none" may be read as a mark of no label."""
        is_named = any(settings.are_one_class(name, own) for own in settings.class_names)
        has_classes = settings.task in ("classification", None) and not settings.is_closed
        if has_classes and not is_named and _answers.is_doubtful(name):
            self._name_classes(log, [(name, "")], settings)

    def _begin_search(self, log: Log, name: ClassName) -> None:
        """Unless the latest search was for that class."""
        searches = log.steps("find")
        if not searches or searches[-1].details["name"] != name:
            log.append("find", self.labeler, name=name, count=0, ranks=None)

    def _not_yet_shown(
        self, log: Log, numbers: np.ndarray, settings: Settings, find: ClassName | None
    ) -> list[Shown]:
        rows = self._rows(log, settings)
        new = pd.Series([row for row in numbers.tolist() if not log.keys_of(row)], dtype=int)
        kind = keys.SUGGESTED if find is None else keys.FOUND
        return _as_shown(rows.keyed.keys(rows.positions(new), kind, settings.id), rows)

    def _read_state(self, log: Log) -> _StateAt:
        settings = _state.settings_of(log)
        entries = _state.labels_of(log, settings)
        shown = _state.shown_of(log, entries, settings)
        notes: list[str] = []
        with sent_to(lambda note: notes.append(str(note))):
            state = State.of(settings, self._rows(log, settings), entries, shown)
        return _StateAt(log.last_step(), state, notes)

    def _rows(self, log: Log, settings: Settings) -> Rows:
        steps = log.steps("add_rows")
        numbers = [step.number for step in steps]
        cached = self._cached_rows
        if cached and cached[0] == numbers:
            return cached[1]
        tables = [self.store.get_table(step.details["table"]) for step in steps]
        spans = [np.arange(step.details["start"], step.details["stop"]) for step in steps]
        source = Source(**steps[0].details["source"])
        if self.store.folder:
            rows = _rows.joined(tables, np.concatenate(spans), source, settings.id)
        else:
            rows = Rows(tables[0], spans[0], source)
        self._cached_rows = (numbers, rows)
        return rows

    def _append_rows(self, log: Log, batch: Batch, numbers: np.ndarray, settings: Settings) -> int:
        """`numbers` has that of each row that is known, and -1 for a new one."""
        start = log.next_row()
        is_new = numbers < 0
        new = batch.take(np.flatnonzero(is_new)) if not is_new.all() else batch
        if self.store.folder:
            codes, ids = pd.factorize(_rows.ids_of(new, settings, start))
        else:
            codes, ids = np.arange(len(new.cells)), []
        _, firsts = np.unique(codes, return_index=True)  # copies of a row share its id
        numbers[is_new] = start + codes

        is_python = batch.source.kind == "frame"
        answers = _answers.of_table(batch.labels, numbers, settings, is_python)
        answers = _renamed(answers, log, settings)
        if len(firsts) < len(codes):
            answers = _answers.by_vote(answers, settings, batch.source.name)
        if not is_new.all():  # a label that the project has may correct the export's
            labeled = set(log.labels()["row"])
            answers = [answer for answer in answers if answer.row not in labeled]
        index = batch.cells.index
        self._check(
            answers, log, settings, dict(zip(numbers.tolist(), index, strict=True)), index.name
        )

        cells = new.cells if len(firsts) == len(codes) else new.cells.iloc[firsts]
        details = {"start": start, "stop": start + len(cells), "source": asdict(batch.source)}
        if _goes_by_index(batch, settings) and not index.equals(pd.Index(numbers)):
            details["is_renumbered"] = True
            warn(f"The new rows are numbered from {start:,} on, whatever their index was.")
        step = log.append("add_rows", self.labeler, table=self.store.put_table(cells), **details)
        log.add_ids(step, start, ids)
        entries = ((*answer[:3], "given", self.labeler, None) for answer in answers)
        log.add_labels(step, entries)
        return len(cells)

    def _append_labels(self, log: Log, kind: str, answers: list[Answer], is_bulk: bool) -> int:
        count = len({answer.row for answer in answers})
        if count:
            step = log.append(kind, self.labeler, count=count)
            log.add_labels(step, self._entries(log, answers, is_bulk))
        return count

    def _entries(self, log: Log, answers: list[Answer], is_bulk: bool) -> list[tuple[Any, ...]]:
        entries = []
        for row, target, label, labeler, place in answers:
            origin = _state.BULK if is_bulk else _origin(log.keys_of(row))
            entries.append((row, target, label, origin, labeler or self.labeler, place))
        return entries

    def _check(
        self,
        answers: list[Answer],
        log: Log,
        settings: Settings,
        names: Mapping[int, object],
        unit: object = None,
    ) -> None:
        """`names` has what the user calls each row whose answer has no place, such as its line."""
        if self.store.folder:
            _answers.check(
                answers,
                settings,
                lambda answer: answer.place or f"{unit or 'row'} {names[answer.row]}",
                lambda: _typed(log, settings),
                _are_quantities(log, settings),
            )


def _as_shown(own_keys: list[keys.Key], rows: Rows, bounds: tuple[int, ...] = ()) -> list[Shown]:
    return [Shown(int(rows.numbers[key.row]), str(key), *bounds) for key in own_keys]


def _typed(log: Log, settings: Settings) -> np.ndarray:
    """The project's distinct labels."""
    return _state.labels_of(log, settings)["label"].unique()


def _are_quantities(log: Log, settings: Settings) -> bool:
    if settings.task or len(settings.targets) > 1:
        return settings.task in ("regression", None)
    return log.has_held_fractions() and any(isinstance(own, float) for own in _typed(log, settings))


def _renamed(answers: list[Answer], log: Log, settings: Settings) -> list[Answer]:
    """Until a class has been renamed, it reads no labels."""
    if not log.steps("rename_class"):
        return answers
    return _importing.under_current_names(answers, log, settings)


def _goes_by_index(batch: Batch, settings: Settings) -> bool:
    return batch.source.kind == "frame" and not settings.id


def _require_no_counter(index: pd.Index, numbers: np.ndarray, log: Log, settings: Settings) -> None:
    """An index with no name may be pandas's count of some table's rows."""
    if index.name is not None or index.dtype.kind not in "iu" or index.empty:
        return
    if settings.id in (None, _rows.ID_OF_INDEX):
        is_doubtful = any(step.details.get("is_renumbered") for step in log.steps("add_rows"))
    else:
        is_doubtful = index.max() < log.next_row() and not index.equals(pd.Index(numbers))
    if is_doubtful and not all(map(log.keys_of, numbers.tolist())):  # as when all were handed out
        raise ValueError(
            "The index of `labels` has no name, so it may only count some table's rows. Give them "
            f"the index of the project's rows, or if it is that, say "
            f"`labels.rename_axis({settings.id or 'row'!r})`."
        )


def _fit_for_bulk(numbers: np.ndarray, log: Log, settings: Settings) -> np.ndarray:
    """A label in bulk replaces none, and answers no audit."""
    shown = log.shown()
    is_blind = shown["stop"].notna() | shown["key"].astype("str").str.startswith(keys.AUDIT)
    taken = np.r_[_state.labels_of(log, settings)["row"], shown["row"][is_blind]]
    return numbers[~np.isin(numbers, taken)]


def _origin(row_keys: list[str]) -> str:
    if any(key.startswith(keys.AUDIT) for key in row_keys):
        return "audited"
    return "suggested" if row_keys else "given"


def _numbers_of(ids: Iterable[object], log: Log) -> np.ndarray:
    texts = [_rows.id_text(name) for name in ids]
    numbers = [log.row_of(text) for text in texts]
    if unknown := [repr(text) for text, row in zip(texts, numbers, strict=True) if row is None]:
        raise ValueError(
            f"The project has no row with the id {_tables.listed(unknown, _MOST_NAMED)}. No label "
            "was changed."
        )
    return np.array(numbers, int)


def _require_class(name: ClassName, counts: pd.Series, settings: Settings) -> None:
    known = {_tables.spelling_key(own, settings.keeps_case) for own in counts.index}
    if _tables.spelling_key(name, settings.keeps_case) not in known:
        classes = _tables.listed(counts.index.tolist(), _MOST_NAMED) or "none yet"
        raise ValueError(f"The project has no class {name!r}. Its classes: {classes}.")


def _described(step: Step) -> str:
    details = step.details
    new_classes = ", ".join(repr(name) for name, _ in details.get("new", []))
    match step.kind:
        case "configure":
            return f"set {', '.join(name for name in details if details[name])}"
        case "add_rows":
            return (
                f"added {details['stop'] - details['start']:,} rows of {details['source']['name']}"
            )
        case "add_labels" | "skip" if details.get("id"):
            return f"{'skipped' if step.kind == 'skip' else 'labeled'} row {details['id']}"
        case "add_labels":
            return f"added {details['count']:,} labels"
        case "import_labels":
            return f"added {details['count']:,} labels of {details['file']}"
        case "remove_labels":
            return f"removed {details['count']:,} labels"
        case "skip":
            return f"skipped {details['count']:,} rows"
        case "find" if not details["count"]:
            return f"began to look for {details['name']!r}"
        case "suggest":
            return f"suggested {details['count']:,} rows"
        case "audit":
            return f"drew {details['count']:,} rows for an audit"
        case "find":
            purpose = "find" if details["ranks"] is None else "count what is left of"
            return f"drew {details['count']:,} rows to {purpose} {details['name']!r}"
        case "add_class":
            return f"added the class {new_classes}"
        case "rename_class":
            return f"renamed {details['old']!r} to {new_classes}"
        case "split_class":
            return f"took back the labels of {details['old']!r}"
        case "fit":
            return f"fitted a model on {details['labels']:,} labels"
    return f"undid step {details['step']}"


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # as in a container whose user has no name
        return "unnamed"
