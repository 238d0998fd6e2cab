"""Why a row gets its prediction: how far that moves without each of its cells or words.

A cell is taken away by setting its features to the training rows' mean. A word is cut from its
text, wherever it stands, and the rest is embedded.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from keras_sae._embedding import uncached, windows
from keras_sae._prediction.fitted import FittedNetwork, rows_at_once
from keras_sae._tables import LearnedTable, exact
from keras_sae._tables.columns.texts import TextColumn

# Trying every word of a text takes the square of its length. So in a longer one, only the words of
# its strongest sentences are tried.
_MOST_WORDS = 48
_SENTENCES = 2
_LEAST_STRENGTH = 0.15  # of the strongest reason's; a weaker one is not worth naming
_LONGEST_VALUE = 60  # characters, in a line of text
_WORD = re.compile(
    r"[\u0e00-\u0e7f\u3040-\u9fff]{1,2}|[^\W\u0e00-\u0e7f\u3040-\u9fff]+(?:['\u2019]\w+)?"
)


class Reason(NamedTuple):
    """A cell, or one word of a text.

    Attributes:
        column: Its column's name.
        value: The cell as text, or the word.
        effect: How much the log-odds of the class or tag, or the target, would fall without it.
        is_word: Whether it is one word.
    """

    column: str
    value: str
    effect: float
    is_word: bool = False

    def __str__(self) -> str:
        if self.is_word:
            return f'"{self.value}"'
        value = " ".join(self.value.split())[:_LONGEST_VALUE]
        return f"{self.column} = {value or 'blank'}"


class Explained(NamedTuple):
    """The place of one row's class, tag or target among the outputs, and the reasons for it."""

    output: int
    reasons: list[Reason]


def explained(
    fitted: FittedNetwork, table: LearnedTable, output: int | None, count: int
) -> Iterator[Explained]:
    """For each row. With no `output`, it is the likeliest one."""
    size = rows_at_once(fitted.values_a_row)
    for start in range(0, len(table.table), size):
        rows = slice(start, start + size)
        x = table.preparation.matrix(table.typed, rows)
        yield from _Block(fitted, x, output).explained(table.table.iloc[rows], table, count)


class _Block:
    """Some prepared rows. Only the first layer's sums change when a part is taken away."""

    def __init__(self, fitted: FittedNetwork, x: np.ndarray, output: int | None) -> None:
        self._record = fitted.record
        self._x = x
        self._network = fitted.network
        self._first = fitted.network.encoder[0]
        self._sums = self._first.apply(x)
        scores = self._network.scores_of_sums(self._sums)
        self._outputs = scores.argmax(1) if output is None else np.full(len(x), output)
        self._leads = self._leads_of(self._sums, self._outputs)

    def explained(
        self, cells: pd.DataFrame, table: LearnedTable, count: int
    ) -> Iterator[Explained]:
        columns = table.preparation.used
        owners = table.preparation.columns_of_all_features()
        features = [np.flatnonzero(owners == place) for place in range(len(columns))]
        offsets = self._x - table.preparation.mean_features()
        effects = np.column_stack([self._effects_of(offsets, own) for own in features])
        texts = {place: own for place, own in enumerate(columns) if isinstance(own, TextColumn)}
        effects[:, list(texts)] = 0  # their words stand for them
        strongest = np.argsort(-self._strengths(effects), kind="stable")[:, :count]
        values = [exact(values) for _, values in cells.items()]

        for row, places in enumerate(strongest):
            reasons = [
                Reason(columns[place].name, _text(values[place][row]), float(effects[row, place]))
                for place in places
            ]
            for place, column in texts.items():
                text = _text(values[place][row])
                reasons += self._words(row, column, features[place], text, count)
            yield Explained(int(self._outputs[row]), self._strongest(reasons, count))

    def _effects_of(self, offsets: np.ndarray, features: np.ndarray) -> np.ndarray:
        sums = self._sums - offsets[:, features] @ self._first.kernel[features]
        return self._leads - self._leads_of(sums, self._outputs)

    def _words(
        self, row: int, column: TextColumn, features: np.ndarray, text: str, count: int
    ) -> list[Reason]:
        def leads_with(texts: list[str]) -> np.ndarray:
            x = np.zeros((len(texts), len(features)), "float32")
            with uncached():
                column.write_features(column.vectors(texts), x)
            sums = self._sums[row] + (x - self._x[row, features]) @ self._first.kernel[features]
            return self._leads_of(sums, np.full(len(texts), self._outputs[row]))

        def reasons_in(part: str, words: list[str]) -> list[Reason]:
            whole, *rest = leads_with([part, *(without(word, part) for word in words)]).tolist()
            pairs = zip(words, rest, strict=True)
            found = [Reason(column.name, word, whole - lead, True) for word, lead in pairs]
            return self._strongest(found, count)

        words = distinct_words(text)
        if len(words) > _MOST_WORDS:
            sentences = windows.sentences(text)
            blank, *alone = leads_with(["", *sentences])
            best = np.argsort(-self._strengths(np.array(alone) - blank))[:_SENTENCES]
            part = " ".join(sentences[place] for place in best)
            words = [reason.value for reason in reasons_in(part, distinct_words(part))]
        return reasons_in(text, words) if words else []

    def _leads_of(self, sums: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """The log-odds of these classes or tags, or these targets in their own units."""
        scores = self._network.scores_of_sums(sums) / self._record.temperature
        own = (np.arange(len(scores)), outputs)
        leads = scores[own]
        if self._record.task == "regression":
            return leads * np.array(self._record.target["spread"])[outputs]
        if self._record.task == "multilabel":
            return leads
        scores[own] = -np.inf
        return leads - scipy.special.logsumexp(scores, axis=1)

    def _strengths(self, effects: np.ndarray) -> np.ndarray:
        """What speaks against a class is no reason for it, but a target can be moved either way."""
        return np.abs(effects) if self._record.task == "regression" else effects

    def _strongest(self, reasons: list[Reason], count: int) -> list[Reason]:
        strengths = self._strengths(np.array([reason.effect for reason in reasons]))
        order = np.argsort(-strengths, kind="stable")[:count]
        least = _LEAST_STRENGTH * strengths.max(initial=0)
        return [reasons[place] for place in order if strengths[place] > least]


def distinct_words(text: str) -> list[str]:
    """Each as it is first written."""
    words: dict[str, str] = {}
    for word in _WORD.findall(text):
        words.setdefault(word.casefold(), word)
    return list(words.values())


def without(word: str, text: str) -> str:
    return _WORD.sub(lambda own: "" if own[0].casefold() == word.casefold() else own[0], text)


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.8g}"
    return "" if cell is None else str(cell)
