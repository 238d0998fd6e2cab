"""What the page can ask for. Each method takes a request's fields, and gives its answer's."""

import contextlib
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from keras_sae._page import _cards, _overview
from keras_sae._page._cards import Json
from keras_sae._page._downloads import DOWNLOADS
from keras_sae._page._learning import Learning, Search
from keras_sae._page._queues import Asked, Queues
from keras_sae._utils.arguments import TASKS, one_of
from keras_sae._utils.warnings import silenced
from keras_sae.labeling import Project
from keras_sae.labeling.for_commands import State, photo_of_row

_Kind = TypeVar("_Kind")

_MOST_ROWS = 100  # whose cells one answer holds
_GRID_ROWS = 24
_MOST_AUDITED = 5000
_LARGEST_NUMBER = 1e300
_LONGEST_NAME = 200
_LONGEST_TEXT = 2000


class Fields:
    """A request's JSON object, which nothing has checked yet."""

    def __init__(self, values: object) -> None:
        if not isinstance(values, dict):
            raise ValueError("The request must be a JSON object.")
        self.values = values

    def of(self, name: str, kind: type[_Kind], default: _Kind | None = None) -> _Kind:
        value = self.values.get(name, default)
        if type(value) is not kind:
            raise ValueError(f"The request needs {name!r}, as {kind.__name__}.")
        return value

    def text(self, name: str, default: str | None = None, longest: int = _LONGEST_NAME) -> str:
        return _checked_text(self.of(name, str, default), longest)

    def rows(self, name: str) -> list[int]:
        rows = self.of(name, list, [])
        if not all(type(row) is int and 0 <= row < 2**62 for row in rows):
            raise ValueError(f"{name!r} must hold the numbers of rows.")
        return rows


class Api:
    def __init__(self, project: Project, learning: Learning) -> None:
        self._project = project
        self._learning = learning
        self._queues = Queues(project, learning)

    # Looking.

    def work(self, fields: Fields) -> Json:
        return _overview.of_work(self._learning)

    def overview(self, fields: Fields) -> Json:
        return _overview.of_project(self._project, self._state())

    def status(self, fields: Fields) -> Json:
        return _overview.of_status(self._project, self._learning)

    def next(self, fields: Fields) -> Json:
        asked = Asked(
            tab=fields.text("tab"),
            mode=fields.text("mode"),
            find=fields.text("find", ""),
            shown=fields.rows("shown"),
            passed=fields.rows("passed"),
        )
        step = self._learning.keep_up()
        state = self._state()
        draft = self._learning.draft_of(state)
        cards = self._queues.next_cards(state, step, asked)
        return {"cards": cards, "learned": draft.labels if draft else 0}

    def cards(self, fields: Fields) -> Json:
        rows = fields.rows("rows")
        if len(rows) > _MOST_ROWS:
            raise ValueError(f"Ask for {_MOST_ROWS} rows at most.")
        return self._cards_of(self._ids(rows))

    def reasons(self, fields: Fields) -> Json:
        """By the latest model, however old, since a fit would keep the labeler waiting."""
        ids = self._ids([fields.of("row", int)])
        reasons = self._project.modeling.latest_reasons(ids[0], fields.text("of", "") or None)
        return {
            "words": [reason.value for reason in reasons if reason.is_word],
            "columns": [reason.column for reason in reasons if not reason.is_word],
        }

    def surest(self, fields: Fields) -> Json:
        state = self._state()
        draft = self._learning.draft_of(state)
        if draft is None:
            return {"cards": []}
        ids = draft.surest(fields.text("name"), max(1, len(draft.scores)))
        positions = state.rows.cells.index.get_indexer(ids)
        is_passed = np.isin(state.rows.numbers[positions], fields.rows("passed"))
        is_open = state.is_open[positions] & ~is_passed & (positions >= 0)
        return self._cards_of(ids[is_open][:_GRID_ROWS])

    def groups(self, fields: Fields) -> Json:
        state = self._state()
        groups = []
        for group in self._learning.grouping.result(state.rows_key).itertuples():
            positions = state.rows.cells.index.get_indexer(group.rows)
            unlabeled = positions[~state.is_labeled[positions]]
            rows = state.rows.numbers[unlabeled[: 10 * _MOST_ROWS]].tolist()
            typical = self._learning.cards(state, state.positions_of(group.typical))
            counts = {"size": group.size, "unlabeled": len(unlabeled)}
            groups.append(counts | {"telling": group.telling, "typical": typical, "rows": rows})
        return {"groups": groups}

    def map(self, fields: Fields) -> Json:
        state = self._state()
        plane = self._learning.mapping.result(state.rows_key)
        positions = state.rows.cells.index.get_indexer(plane.index)
        draft = self._learning.draft_of(state)
        guesses = draft.guesses(plane.index) if draft else [None] * len(plane)
        points = {
            "row": state.rows.numbers[positions],
            "x": plane["x"].to_numpy(float).round(4),
            "y": plane["y"].to_numpy(float).round(4),
            "label": pd.Series(_cards.labels_at(state, positions), dtype=object),
            "guess": pd.Series(guesses, dtype=object).where(~state.is_blind[positions], None),
        }
        return {"points": pd.DataFrame(points).to_dict("records")}

    def search(self, fields: Fields) -> Json:
        like = self._ids(fields.rows("like"))
        text = None if len(like) else fields.text("text", longest=_LONGEST_TEXT)
        search = Search(self._state().rows_key, text, like[0] if len(like) else None)
        return self._cards_of(self._learning.searching.result(search))

    def remaining(self, fields: Fields) -> Json:
        return asdict(self._project.remaining(fields.text("name")))

    def photo(self, row: int, side: int) -> bytes | None:
        state = self._state()
        (position,) = state.positions_of(self._ids([row]))
        column = self._learning.photo_column(state)
        return photo_of_row(state, position, column, side) if column else None

    # Changing.

    def label(self, fields: Fields) -> Json:
        ids = self._ids(fields.rows("rows"))
        answer = self._answer(fields.values.get("label"), fields.text("task"))
        step = self._project.label(
            ids,
            answer,
            origin=fields.text("origin"),
            find=fields.text("find", "") or None,
            receipt=fields.text("receipt"),
        )
        self._learning.keep_up()
        return {"step": step, "count": self._project.ledger.step(step).details["count"]}

    def undo(self, fields: Fields) -> Json:
        """A step by its number; or a label by its receipt, which may be asked for twice."""
        if "step" in fields.values:
            self._project.undo(fields.of("step", int))
        elif step := self._project.ledger.step_with(fields.text("of")):
            with contextlib.suppress(ValueError):
                self._project.undo(step)
        return {"step": self._learning.keep_up()}

    def add_class(self, fields: Fields) -> Json:
        description = fields.text("description", "", _LONGEST_TEXT)
        self._project.add_class(fields.text("name"), description)
        return {"step": self._learning.keep_up()}

    def rename_class(self, fields: Fields) -> Json:
        self._project.rename_class(fields.text("old"), fields.text("new"))
        return {"step": self._learning.keep_up()}

    def audit(self, fields: Fields) -> Json:
        count = fields.of("count", int)
        if count > _MOST_AUDITED:
            raise ValueError(f"Draw {_MOST_AUDITED:,} rows at most.")
        return {"count": len(self._project.audit(count, find=fields.text("find", "") or None))}

    def fit(self, fields: Fields) -> Json:
        self._learning.fitting.result(self._learning.keep_up())
        return {}

    def retry(self, fields: Fields) -> Json:
        for job in (self._learning.reading, self._learning.drafting, self._learning.fitting):
            job.retry()
        return {}

    def prepare(self, fields: Fields) -> Json:
        kind = one_of("kind", fields.text("kind"), tuple(DOWNLOADS))
        return {"name": self._learning.writing[kind].result(self._learning.keep_up()).name}

    def prepared(self, kind: str) -> Path | None:
        job = self._learning.writing.get(kind)
        return job.latest if job else None

    def _state(self) -> State:
        with silenced():
            return self._project.ledger.state()

    def _ids(self, numbers: list[int]) -> pd.Index:
        rows = self._project.ledger.rows()
        positions = rows.positions(pd.Series(numbers, dtype=object))
        if (positions < 0).any():
            raise ValueError("The project has no such row.")
        return rows.cells.index[positions]

    def _cards_of(self, ids: pd.Index) -> Json:
        state = self._state()
        return {"cards": self._learning.cards(state, state.positions_of(ids))}

    def _answer(self, label: Any, task: str) -> object:
        """As `Project.label` takes it. The first label settles the task, which the page showed."""
        if label is None:
            return None
        settings = self._project.ledger.settings()
        answer = _as_answer(label, one_of("task", task, TASKS), settings.targets)
        if settings.task != task:
            state = self._state()
            if state.task != task and not state.entries.empty:
                raise ValueError(f"The project's task is {state.task} now. Reload the page.")
            self._project.configure(task=task)
        return answer


def _as_answer(label: Any, task: str, targets: list[str]) -> object:
    if task == "classification":
        return _checked_text(label, _LONGEST_NAME)
    if not isinstance(label, list):
        raise ValueError("Tags and numbers must come as a list.")
    if task == "multilabel":
        tags = [_checked_text(tag, _LONGEST_NAME) for tag in label]
        if len(targets) > 1 and not set(tags) <= set(targets):
            raise ValueError(f"This project's tags are its columns: {', '.join(targets)}.")
        return {name: int(name in tags) for name in targets} if len(targets) > 1 else tags
    are_numbers = all(
        type(value) in (int, float) and abs(value) <= _LARGEST_NUMBER for value in label
    )
    if not are_numbers or len(label) != len(targets):
        raise ValueError(f"Give a number for {', '.join(targets)}.")
    return dict(zip(targets, label, strict=True)) if len(targets) > 1 else label[0]


def _checked_text(text: object, longest: int) -> str:
    if not isinstance(text, str) or len(text) > longest:
        raise ValueError(f"This takes a text of {longest:,} characters at most.")
    text.encode()  # which refuses half a character, as the log would
    return text
