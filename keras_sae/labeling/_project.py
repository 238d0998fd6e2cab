"""`Project`: the labeling loop as one object. Its `Ledger` keeps the rows and the labels."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._utils.arguments import FilePath, one_of, positive_int
from keras_sae._utils.files import require_writable
from keras_sae._utils.warnings import once_each, option, silenced, warn
from keras_sae.labeling import (
    _answers,
    _draft,
    _drawing,
    _fitting,
    _pool,
    _remaining,
    _rows,
    _settings,
    _status,
    _store,
    _unfamiliar,
)
from keras_sae.labeling._decisions import Wanted
from keras_sae.labeling._draft import Draft
from keras_sae.labeling._evidence import Evaluation
from keras_sae.labeling._exploring import Exploring
from keras_sae.labeling._fitting import Estimator
from keras_sae.labeling._ledger import Added, Labeling, Ledger
from keras_sae.labeling._modeling import Modeling
from keras_sae.labeling._remaining import Remaining
from keras_sae.labeling._rows import GivenRows
from keras_sae.labeling._settings import Classes
from keras_sae.labeling._sheets import keys, writing
from keras_sae.labeling._state import State
from keras_sae.labeling._status import Status
from keras_sae.labeling._store import Store


class Project:
    """A folder with rows, their labels and the latest model, which only its owner can read.

    Labels are a log that only grows. A step is on the disk when its call returns, any step can be
    undone, and several processes or threads may share a project. See docs/projects.md.

    Args:
        folder: One that `create` made.
        labeler: Who the log says took each step. By default it is the user's login name.
        verbose: Whether `fit` says how it read the table, and shows progress.
    """

    def __init__(
        self, folder: FilePath | Store, *, labeler: str | None = None, verbose: bool = False
    ) -> None:
        store = folder if isinstance(folder, Store) else Store.open(Path(folder))
        self.folder = store.folder
        self.ledger = Ledger(store, labeler)
        self.modeling = Modeling(self.ledger, verbose)
        self.exploring = Exploring(verbose)
        self._verbose = verbose

    @classmethod
    def create(
        cls,
        folder: FilePath,
        rows: GivenRows,
        *,
        target: str | Sequence[str] | None = None,
        id: str | None = None,
        task: str | None = None,
        classes: Classes | None = None,
        unlabeled: object = None,
        column_types: _tables.ColumnTypes | None = None,
        reading: _tables.Reading | None = None,
        encoders: _tables.Encoders | None = None,
        seed: int = 0,
        labeler: str | None = None,
        verbose: bool = False,
    ) -> Self:
        """Make a project in a new or empty folder. It copies the rows, but no photo.

        Args:
            folder: Where.
            rows: A DataFrame, a file of a table, or a folder of photos.
            target: The name of the labels' column, which need not exist yet; or several, for a
                regression on each or for a column a tag. A folder needs none.
            id: The column that names the rows. Without it, they go by a DataFrame's index, by
                their photos' paths, or else by their numbers from 0.
            task: `"classification"`, `"regression"` or `"multilabel"`. By default the labels tell.
            classes: Their names, a dict of name: description, or a file of those. Then no other
                label is taken, and among texts or photos the names count as labels.
            unlabeled: The marks of no label, in place of "NA" and its like, and in Python of -1.
            column_types: As in `SAEClassifier`.
            reading: As in `SAEClassifier`. For a file it may also have `encoding`, `delimiter`,
                `quote`, `sheet`, `skip_rows`, `header`, `header_rows` and `footer_rows`.
            encoders: As in `SAEClassifier`.
            seed: Seeds suggestions, audits and fits.
            labeler: Who the log says took each step.
            verbose: Whether to show progress.
        """
        _store.require_unused(Path(folder))
        given = _settings.checked(task, classes, unlabeled, column_types, reading, encoders)
        settings = _rows.settings_for(rows, target, id, seed, given)
        batch = _rows.read(rows, settings, _settings.layout_in(reading), opens_photos=True)
        with Store.creating(Path(folder)) as store:
            Ledger(store, labeler).start(settings, batch)
        return cls(folder, labeler=labeler, verbose=verbose)

    def __repr__(self) -> str:
        rows, labels = self.ledger.counts()
        targets = ", ".join(self.ledger.settings().targets)
        place = self.folder.name if self.folder else "in memory"
        return f"<Project {place}: {rows:,} rows, {labels:,} labels of {targets}>"

    @property
    def rows(self) -> pd.DataFrame:
        """All rows, with their ids as the index."""
        with silenced():
            state = self.ledger.state()
        return _rows_at(state, np.arange(len(state.rows)))

    @property
    def labels(self) -> pd.Series | pd.DataFrame:
        """By id, missing where there is none. Tags are lists, and several targets a DataFrame."""
        with silenced():
            return self.ledger.state().labels()

    @property
    def waiting(self) -> pd.DataFrame:
        """The rows of `suggest` and `audit` that have no label."""
        with silenced():
            state = self.ledger.state()
        return _rows_at(state, np.flatnonzero(state.is_waiting))

    @property
    def log(self) -> pd.DataFrame:
        """Each label that was given and not undone, oldest first, under the name that it had then.

        The columns are `step`, `time`, `labeler`, `origin`, `target`, `label` and `place`.
        """
        return self.ledger.label_log()

    @property
    def history(self) -> pd.DataFrame:
        """Each step by its number: its `time`, `labeler`, `what` it did, and if it was `undone`."""
        return self.ledger.history()

    @property
    def model(self) -> "Estimator | None":
        """The latest that `fit` gave, or None. It is the file `model.keras` in the folder."""
        return self.modeling.latest()

    def suggest(self, count: int = 20, *, find: object = None) -> pd.DataFrame:
        """The rows to label next, by id, the most useful first. None is handed out twice.

        Args:
            count: How many.
            find: A class or a tag, of which to find as many rows as possible. It starts from any
                labels, and from the class's description or its name.
        """
        with once_each([]):
            state = self.ledger.state()
            _fitting.check(state)
            if find is None:
                positions = _drawing.suggested(state, count, self._verbose)
                self.ledger.add_shown(state, positions, drawn_from=None)
            else:
                positions = self.exploring.found(state, find, count)
                self.ledger.add_sought(state, positions, _settings.class_name(find), ranks=None)
        return _rows_at(state, positions)

    def audit(self, count: int = 100, *, find: object = None) -> pd.DataFrame:
        """Random rows, by id, whose labels no model trains on, so that they tell its score.

        An audit speaks only for the rows that it was drawn from. After `add_rows`, the next one is
        drawn from the new rows.

        Args:
            count: How many.
            find: A class or a tag. Then its likely rows are drawn more often, from all rows, which
                tells `remaining` more. Such an audit scores no model, and its labels train them.
        """
        state = self.ledger.state()
        _fitting.check(state)
        count = positive_int("count", count)
        if find is None:
            positions, drawn_from = _drawing.audited(state, count)
            self.ledger.add_shown(state, positions, drawn_from)
        else:
            positions, ranks = self.exploring.audited(state, find, count)
            self.ledger.add_sought(state, positions, _settings.class_name(find), ranks)
        return _rows_at(state, positions)

    def draft(self) -> Draft:
        """A quick model of the labels so far: its guesses, and the rows to label next.

        Of a large table, it looks at a random 15,000 unlabeled rows. It reads those once.
        """
        state = self.ledger.state()
        return _draft.of(state, self.exploring.read_pool(state, _pool.MOST_ROWS))

    def remaining(self, name: object) -> Remaining:
        """How many rows of this class or tag have no label yet, by the labels of audits."""
        with silenced():
            state = self.ledger.state()
        return _remaining.of(name, state, self.ledger.searches())

    def groups(self, count: int | None = None) -> pd.DataFrame:
        """What is in the pile: groups of like rows, the largest first. It needs no label.

        Args:
            count: How many. By default the rows tell, up to 40.

        Returns:
            For each group: its `size`; the words or columns that are `telling`; an `example`; the
            ids of three `typical` rows; and those of all its `rows`, the most typical first.
        """
        return self.exploring.groups(self.ledger.state(), count)

    def map(self) -> pd.DataFrame:
        """By id, an `x` and a `y` from 0 to 1 for a random 1,500 rows. Like rows lie together."""
        return self.exploring.map(self.ledger.state())

    def search(
        self, text: str | None = None, *, like: object = None, count: int = 20
    ) -> pd.DataFrame:
        """The rows that are most like a text or another row, by id, with their `similarity`.

        Args:
            text: Words to look for, in texts by meaning and by spelling, or in photos.
            like: An id, or several.
            count: How many rows, labeled or not.
        """
        state = self.ledger.state()
        count = positive_int("count", count)
        best = self.exploring.similarities(state, text, _as_ids(like)).nlargest(count)
        rows = _rows_at(state, best.index.to_numpy())
        return rows.rename(columns={"similarity": "similarity_input"}).assign(
            similarity=best.to_numpy("float32")
        )

    def explain(self, ids: object, *, of: object = None, count: int = 5) -> pd.DataFrame:
        """Why these rows, or this one, get their predictions.

        It is the estimator's `explain`, with one more column: `similar_labeled` has the labels of
        the three rows that are most like each, by their ids.
        """
        return self.modeling.explanations(_as_ids(ids), of, count)

    def write_sheet(
        self, rows: pd.DataFrame, path: FilePath | None, *, verbatim: bool = False
    ) -> None:
        """Write some of the project's rows for a person to label, as a new file.

        Args:
            rows: By id, as `suggest`, `audit` and `split_class` give them.
            path: Ends in `.xlsx`, `.csv`, `.tsv` or `.parquet`, or in `.json` for Label Studio,
                whose tasks have the model's predictions unless they are an audit's. None is
                standard output.
            verbatim: Whether a CSV's cells such as =A1 go without an apostrophe.
        """
        out = None if path is None else Path(path)
        writing.require_new(out)
        with silenced():
            state = self.ledger.state()
        positions = state.positions_of(rows.index)
        _rows.require_cells_of(rows, state.rows.numbers[positions], state.rows)
        guesses = None
        if writing.is_for_label_studio(out) and not state.is_blind[positions].any():
            guesses = self.modeling.guesses(state, positions)
        writing.write(out, _drawing.sheet(state, positions), guesses, verbatim)

    def write_labels(self, path: FilePath) -> None:
        """Write the labeled rows with their labels' origins, as CSV, `.xlsx` or `.parquet`."""
        with silenced():
            state = self.ledger.state()
        with _tables.writer(Path(path)) as write:
            write(*_drawing.labeled_rows(state))

    def add_labels(
        self,
        labels: Mapping[Any, Any] | pd.Series | pd.DataFrame | FilePath,
        *,
        label_column: str | None = None,
        bulk: bool = False,
    ) -> Added:
        """Add labels as one step. Each replaces its row's earlier one, but a blank does not.

        Args:
            labels: A dict or a Series by id, a DataFrame by id with the targets' columns, or
                a file: a filled sheet, any file of ids and labels, or a labeling tool's export.
            label_column: The column or the question that holds the labels, where that is unclear.
            bulk: Whether they accept the model's predictions wholesale. Then no score counts them.
        """
        if isinstance(labels, str | os.PathLike):
            return self.ledger.import_labels(Path(labels), label_column, bulk)
        if isinstance(labels, pd.DataFrame) and keys.COLUMN in labels:
            return self.ledger.import_labels(labels, label_column, bulk)
        table = _answers.by_id(labels, self.ledger.settings(), label_column)
        return self.ledger.add_labels(table, bulk)

    def label(
        self,
        ids: object,
        label: object,
        *,
        origin: str = "given",
        find: object = None,
        receipt: str | None = None,
    ) -> int:
        """Give one row, or several, the same label, and return the number of that step.

        Args:
            ids: An id, or several.
            label: A class, a list of tags or a number; for several targets, a dict of those. None
                skips the rows, which are then not suggested again.
            origin: `"given"`; `"suggested"`, if a `draft` chose the rows; or `"bulk"`, which leaves
                out the rows that have a label or are an audit's.
            find: The class that was being looked for, if a search chose the rows.
            receipt: Any text. A later call with the same one changes nothing.
        """
        one_of("origin", origin, ("given", "suggested", "bulk"))
        sought = None if find is None else _settings.class_name(find)
        return self.ledger.label(_as_ids(ids), label, Labeling(origin, sought, receipt))

    def remove_labels(self, ids: Iterable[object]) -> None:
        """Make these rows unlabeled again."""
        self.ledger.remove_labels(_as_ids(ids))

    def add_rows(self, rows: GivenRows, *, reading: _tables.Reading | None = None) -> int:
        """Add those whose ids are new, and return how many. No earlier audit speaks for them.

        A known row stays as it is, but gains the file's label if it never had one. With no `id`, a
        row is known by its cells. `reading` says where the table is in its file. A warning
        names the new rows that are unlike anything seen.
        """
        layout = _settings.layout_in(reading)
        batch = _rows.read(rows, self.ledger.settings(), layout, opens_photos=True)
        count = self.ledger.add_rows(batch)
        if count:
            self._note_unfamiliar(count)
        return count

    def add_class(self, name: object, description: str = "") -> None:
        """Add one to the named `classes`, or describe one anew.

        A project that was given no `classes` goes on taking any label.
        """
        self.ledger.change_class("add_class", None, [(_settings.class_name(name), description)])

    def rename_class(self, old: object, new: object) -> None:
        """Rename a class or a tag. Onto one that exists, it merges. Older sheets follow suit."""
        new_class = (_settings.class_name(new), "")
        self.ledger.change_class("rename_class", _settings.class_name(old), [new_class])

    def split_class(self, name: object, into: Sequence[object] = ()) -> pd.DataFrame:
        """Take a class's labels back, and return its rows to label again.

        Among named `classes`, those `into` take its place. An audit's rows stay an audit's.
        """
        if self.ledger.settings().is_closed and not into:
            raise ValueError(f"Name the classes that take its place, in {option('into')}.")
        with silenced():
            before = self.ledger.state()
            new = [
                (_settings.class_name(own), "")
                for own in ([into] if isinstance(into, str) else into)
            ]
            self.ledger.change_class("split_class", _settings.class_name(name), new)
            after = self.ledger.state()
        return _rows_at(after, np.flatnonzero(before.is_labeled & ~after.is_labeled))

    def configure(
        self,
        *,
        task: str | None = None,
        classes: Classes | None = None,
        unlabeled: object = None,
        column_types: _tables.ColumnTypes | None = None,
        reading: _tables.Reading | None = None,
        encoders: _tables.Encoders | None = None,
        seed: int | None = None,
    ) -> None:
        """Change what `create` was told. The last three dicts gain the entries that are given."""
        changes = _settings.checked(task, classes, unlabeled, column_types, reading, encoders)
        if "classes" in changes and self.folder and self.ledger.settings().takes_other_classes:
            changes["takes_other_classes"] = False
        self.ledger.configure(changes if seed is None else changes | {"seed": int(seed)})

    def undo(self, step: int | None = None) -> str:
        """Undo this labeler's latest step, or any of `history` by its number, and say what it was.

        Undoing an undo brings its step back. The model follows the labels when it is next used.
        """
        return self.ledger.undo(step)

    def fit(self, *, search: int = 0, train_on_audit: bool = False) -> Estimator:
        """Fit an estimator, keep it as the latest model, and return it.

        An audit's labels are held out, and calibrate it.

        Args:
            search: As in `SAEClassifier`.
            train_on_audit: Whether to learn from the held-out labels too, which then tell nothing.
        """
        return self.modeling.fit(search, train_on_audit)

    def evaluate(self, model: "Estimator | None" = None) -> Evaluation:
        """Score the project's model, or another, on labels that it has not trained on.

        Those are the audits' if there are any. If the labels have changed since the last `fit`,
        this fits again first, as `predict` and `report` do.
        """
        evaluation = self.modeling.required_evaluation(model)
        if evaluation.source == "audit" and evaluation.uncovered_rows:
            warn(evaluation.summary.splitlines()[-1])
        return evaluation

    def doubtful_labels(self) -> pd.DataFrame:
        """By id, the labels that the others disagree with most, as in `doubtful_labels_`."""
        return self.modeling.doubtful_labels()

    def predict(
        self,
        *,
        confidence: bool = False,
        accept: float | None = None,
        threshold: float | None = None,
        positive: object = None,
        interval: float | None = None,
        unfamiliarity: bool = False,
        codes: bool = False,
        explain: bool = False,
    ) -> pd.DataFrame:
        """By id, the columns of `keras-sae predict`. Labeled rows keep their labels.

        Args:
            confidence: Add the chance that each prediction is right.
            accept: Mark the rows that together are right this often. Once there is an audit, only
                rows that one covers are accepted. The result's `attrs["acceptance"]` says for each
                class how many rows were "accepted", and how many are expected to be "lost".
            threshold: Predict the class `positive` from this probability on.
            positive: That class. Of two, it is by default the one that says yes, or the rarer.
            interval: Add bounds that hold this share of a regression's true values.
            unfamiliarity: Add how unlike any known class each row is.
            codes: Add each row's code.
            explain: Add the reasons for each prediction, and the most similar labeled rows.
        """
        wanted = Wanted(
            confidence, accept, threshold, positive, interval, unfamiliarity, codes, explain
        )
        return self.modeling.predictions(wanted, keep=[]).frame()

    def report(self, path: FilePath, model: "Estimator | None" = None) -> None:
        """Write one page on how far to trust the project's model, or another."""
        require_writable(Path(path))
        self.modeling.report(Path(path), model)

    def status(self) -> Status:
        """The counts, how much each round changed, the latest audit and the next step."""
        with silenced():
            state = self.ledger.state()
            audit, is_current = self.modeling.latest_audit(state)
        sought = _remaining.of_sought(state, self.ledger.searches())
        return _status.of(state, self.ledger.rounds(), audit, is_current, sought)

    def _note_unfamiliar(self, count: int) -> None:
        try:
            with silenced():
                state = self.ledger.state()
            summary = _unfamiliar.of_added(state, count, self.modeling.latest(), self._verbose)
        except (ImportError, OSError, ValueError) as error:  # the rows are added all the same
            summary = f"The new rows could not be compared with the others. {error}"
        if summary:
            warn(summary)


def _as_ids(ids: Any) -> list[object]:
    """Of one id, several, some rows, or None."""
    if isinstance(ids, pd.DataFrame):
        return ids.index.tolist()
    if pd.api.types.is_list_like(ids):
        return list(ids)
    return [] if ids is None else [ids]


def _rows_at(state: State, positions: np.ndarray) -> pd.DataFrame:
    """Without the id's column, if that is the index."""
    cells = state.rows.cells.iloc[positions]
    is_index = cells.index.name == state.settings.id
    return cells.drop(columns=state.settings.id) if is_index and state.settings.id else cells
