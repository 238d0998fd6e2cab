"""Which rows each open tab gets next."""

import threading
import time
from typing import NamedTuple

import numpy as np

from keras_sae._page._background import Pending
from keras_sae._page._cards import Json
from keras_sae._page._learning import Learning
from keras_sae.labeling import Project
from keras_sae.labeling.for_commands import State

_ROWS_AHEAD = 8  # that a tab holds, so that a key never waits for the server
_HOLDING_SECONDS = 120


class Asked(NamedTuple):
    """`shown` is the row on the tab's screen, and `passed` those that it wants no more."""

    tab: str
    mode: str
    find: str
    shown: list[int]
    passed: list[int]


class _Hold(NamedTuple):
    until: float
    rows: list[int]


class Queues:
    """A row that one tab holds goes to no other, unless none is left."""

    def __init__(self, project: Project, learning: Learning) -> None:
        self._ledger = project.ledger
        self._learning = learning
        self._holds: dict[str, _Hold] = {}
        self._lock = threading.Lock()

    def next_cards(self, state: State, step: int, asked: Asked) -> list[Json]:
        is_wanted = ~np.isin(state.rows.numbers, [*asked.shown, *asked.passed])
        if asked.mode == "doubts":
            return self._doubts(state, step, is_wanted)
        chosen, others = self._candidates(state, step, asked)
        candidates = np.r_[chosen, others[~np.isin(others, chosen)]].astype(int)
        positions = self._taken(state, asked, candidates[is_wanted[candidates]])
        cards = self._learning.cards(state, positions)
        for card, position in zip(cards, positions, strict=True):
            if position in chosen:
                card["origin"] = "suggested"
        return cards

    def _candidates(self, state: State, step: int, asked: Asked) -> tuple[np.ndarray, np.ndarray]:
        """The positions that a model chose, and those that follow them."""
        none = np.zeros(0, int)
        handed_out = state.shown.index.unique().to_numpy()
        waiting = handed_out[~state.is_labeled[handed_out]]
        match asked.mode:
            case "audit":
                return none, waiting[state.is_blind[waiting]]
            case "skipped":
                return none, waiting[~state.is_blind[waiting]]
            case "find":
                return self._found(state, step, asked.find), none
            case "label":
                draft = self._learning.draft_of(state)
                chosen = state.rows.cells.index.get_indexer(draft.suggestions) if draft else none
                chosen = chosen[chosen >= 0]
                order = np.random.default_rng(state.settings.seed).permutation(len(state.rows))
                return chosen[state.is_open[chosen]], order[state.is_open[order]]
        raise ValueError(f"There is no mode {asked.mode!r}.")

    def _found(self, state: State, step: int, name: str) -> np.ndarray:
        """The latest search's rows serve while the next one runs."""
        finding = self._learning.finding
        found = finding.latest
        if found is None or found.name != name or finding.failure:
            found = finding.result((name, step))
        finding.want((name, step))
        positions = found.positions[found.positions < len(state.rows)]
        positions = positions[state.is_open[positions]]
        if not len(positions) and finding.is_busy:
            raise Pending(finding.progress)
        return positions

    def _taken(self, state: State, asked: Asked, candidates: np.ndarray) -> np.ndarray:
        with self._lock:
            now = time.monotonic()
            self._holds.pop(asked.tab, None)
            self._holds = {tab: hold for tab, hold in self._holds.items() if hold.until > now}
            held = [row for hold in self._holds.values() for row in hold.rows]
            is_held = np.isin(state.rows.numbers[candidates], held)
            positions = (candidates if is_held.all() else candidates[~is_held])[:_ROWS_AHEAD]
            rows = [*asked.shown, *state.rows.numbers[positions].tolist()]
            self._holds[asked.tab] = _Hold(now + _HOLDING_SECONDS, rows)
        return positions

    def _doubts(self, state: State, step: int, is_wanted: np.ndarray) -> list[Json]:
        """A row that was labeled again, by itself, has had its second look."""
        doubts = self._learning.fitting.latest
        if doubts is None:
            doubts = self._learning.fitting.result(step)
        positions = state.rows.cells.index.get_indexer(doubts.index)
        entries = state.entries
        single = [own.number for own in self._ledger.steps("add_labels") if own.details.get("id")]
        is_reviewed = entries["step"].isin(single) & (entries["step"] > entries["first_step"])
        is_open = np.isin(positions, entries.index[~is_reviewed])
        is_open &= (is_wanted & ~state.is_blind)[positions]
        positions = positions[is_open][:_ROWS_AHEAD]
        cards = self._learning.cards(state, positions)
        for card, prediction in zip(cards, doubts["prediction"][is_open], strict=False):
            card["doubt"] = (
                f"{prediction:.4g}" if isinstance(prediction, float) else str(prediction)
            )
            if state.task == "classification":
                card["ranking"] = [card["label"], state.class_of(prediction)]
        return cards
