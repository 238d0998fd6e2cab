"""All that goes on behind the page: reading the rows, drafts, searches, fits and files."""

import contextlib
import itertools
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_sae._page import _cards
from keras_sae._page._background import Job
from keras_sae._page._cards import Json
from keras_sae._page._downloads import DOWNLOADS
from keras_sae._page._trainer import Trainer
from keras_sae._utils.warnings import Note, Spelling, sent_to, silenced, spelled
from keras_sae.labeling import Draft, Project
from keras_sae.labeling.for_commands import MOST_POOLED_ROWS, State, photo_column

# Drafts start on few rows, since embedding them all may take minutes.
_EARLY_POOLS = (200, 1000, 4000)
# A fit comes after so many more labels, and at least so large a share more.
_LABELS_A_ROUND = 20
_GROWTH_A_ROUND = 0.25
_FOUND_ROWS = 30
_SEARCHED_ROWS = 48
_MOST_NOTES = 20
_SCREENS = {"audit": '"Audit"', "suggest": '"Label"'}


class Search(NamedTuple):
    """By a text, or by a row's id."""

    rows_key: str
    text: str | None
    like: object


class Found(NamedTuple):
    name: str
    positions: np.ndarray


class _OnThePage(Spelling):
    """An option is still the command's, but an action has its screen."""

    def __init__(self, of_command: Spelling) -> None:
        self._of_command = of_command

    def option(self, name: str, value: object) -> str:
        return self._of_command.option(name, value)

    def action(self, name: str) -> str:
        return _SCREENS.get(name) or self._of_command.action(name)


class Learning:
    """Its jobs go by the number of the latest step that they must know of.

    Attributes:
        version: It grows whenever a job ends.
        part: While rows are read in parts: which part, and of how many.
        notes: What the work has said of the table and the labels.
    """

    def __init__(self, project: Project, spelling: Spelling) -> None:
        self.version = 0
        self.part = (0, 0)
        self.notes: list[str] = []
        self._project = project
        self._spelling = _OnThePage(spelling)
        self._versions = itertools.count(1)
        self._trainer = Trainer(project, self._spelling)
        self._files = tempfile.TemporaryDirectory(prefix="keras-sae-")
        self._step = 0
        self._photos: tuple[str, str | None] = ("", None)
        self._round_step: int | None = None
        self._next_round: float | None = None
        self._jobs: list[Job[Any, Any]] = []

        self.reading: Job[int, bool] = self._job(self._read)
        self.drafting: Job[tuple[int, int], Draft] = self._job(self._draft)
        self.fitting: Job[int, pd.DataFrame] = self._job(self._fit)
        self.finding: Job[tuple[str, int], Found] = self._job(self._find)
        self.grouping: Job[str, pd.DataFrame] = self._job(lambda _: project.groups())
        self.mapping: Job[str, pd.DataFrame] = self._job(lambda _: project.map())
        self.searching: Job[Search, pd.Index] = self._job(self._search)
        self.writing: dict[str, Job[int, Path]] = {
            kind: self._job(partial(self._write, kind)) for kind in DOWNLOADS
        }

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """In this thread, messages are in the command's words and notes are kept."""
        with spelled(self._spelling), sent_to(self._keep):
            yield

    @property
    def failures(self) -> dict[str, str]:
        """Of the work that nobody asked for. That of any other is told to whoever did."""
        failures = {
            "Reading the rows": self.reading.failure,
            "Suggesting": self.drafting.failure,
            "Training": self.fitting.failure_of(self._round_step),
        }
        return {title: failure for title, failure in failures.items() if failure}

    def keep_up(self) -> int:
        """Start what the latest step calls for, whoever took it, and return its number."""
        step = self._project.ledger.last_change()
        if step != self._step:
            self._step = step
            self.reading.want(step)
            self._want_draft()
        return step

    def draft_of(self, state: State) -> Draft | None:
        """The latest, unless the rows or the task have changed since."""
        draft = self.drafting.latest
        pool = self._project.exploring.pool
        return draft if draft and draft.task == state.task and pool and pool.is_of(state) else None

    def photo_column(self, state: State) -> str | None:
        """It takes long to tell, so it is kept while the rows stay the same."""
        if self._photos[0] != state.rows_key:
            self._photos = (state.rows_key, photo_column(state))
        return self._photos[1]

    def cards(self, state: State, positions: np.ndarray) -> list[Json]:
        return _cards.of(state, positions, self.photo_column(state), self.draft_of(state))

    def close(self) -> None:
        for job in self._jobs:
            job.close()
        self._trainer.close()
        for job in self._jobs:
            job.join()
        self._files.cleanup()

    def _job(self, work: Callable[[Any], Any]) -> Job[Any, Any]:
        job: Job[Any, Any] = Job(self._listened_to(work), self._count_version)
        self._jobs.append(job)
        return job

    def _listened_to(self, work: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def listened_to(key: object) -> object:
            with self.listening():
                return work(key)

        return listened_to

    def _count_version(self) -> None:
        self.version = next(self._versions)

    def _keep(self, note: Note) -> None:
        if str(note) not in self.notes:
            self.notes = [*self.notes, str(note)][-_MOST_NOTES:]

    def _read(self, step: int) -> bool:
        exploring = self._project.exploring
        state = self._project.ledger.state()
        is_first = not (exploring.pool and exploring.pool.is_of(state))
        early = [size for size in _EARLY_POOLS if is_first and 2 * size < state.is_open.sum()]
        for part, size in enumerate(early, 1):
            self.part = (part, len(early) + 1)
            # A few rows may show faults that the table lacks, such as a constant column.
            with silenced(), contextlib.suppress(ValueError):
                exploring.read_pool(self._project.ledger.state(), size)
            self._want_draft()
        self.part = (len(early) + 1, len(early) + 1)
        exploring.read_pool(self._project.ledger.state(), MOST_POOLED_ROWS)
        self._want_draft()
        return True

    def _want_draft(self) -> None:
        if pool := self._project.exploring.pool:
            self.drafting.want((self._step, hash(pool.rows.tobytes())))

    def _draft(self, key: tuple[int, int]) -> Draft | None:
        state = self._project.ledger.state()
        draft = self._project.exploring.draft(state)
        if draft and len(draft.scores.columns) and self.reading.latest:
            self._fit_if_due(state)
        return draft

    def _fit_if_due(self, state: State) -> None:
        if self._next_round is None:
            rounds = self._project.ledger.rounds()
            self._next_round = _next_round(rounds["own"].iloc[-1] if len(rounds) else 0)
        labels = (state.is_teaching & ~state.is_bulk).sum()
        if labels >= self._next_round and not self.fitting.is_busy:
            self._next_round = _next_round(labels)
            self._round_step = self._step
            self.fitting.want(self._step)

    def _fit(self, step: int) -> pd.DataFrame:
        return self._trainer.run(Project.doubtful_labels)

    def _find(self, key: tuple[str, int]) -> Found:
        name, _ = key
        state = self._project.ledger.state()
        if not state.is_open.any():
            return Found(name, np.zeros(0, int))
        return Found(name, self._project.exploring.found(state, name, _FOUND_ROWS))

    def _search(self, search: Search) -> pd.Index:
        return self._project.search(search.text, like=search.like, count=_SEARCHED_ROWS).index

    def _write(self, kind: str, step: int) -> Path:
        download = DOWNLOADS[kind]
        path = Path(self._files.name, download.name)
        if download.needs_model:
            self._trainer.run(download.write, path)
        else:
            download.write(self._project, path)
        return path


def _next_round(labels: int) -> float:
    return labels + max(_LABELS_A_ROUND, _GROWTH_A_ROUND * labels)
