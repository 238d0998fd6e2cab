"""How the rows given to `predict` differ from those that `fit` saw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from keras_sae._tables.columns.base import Oddity, UsedColumn
from keras_sae._tables.parsing.cells import Cells, place, shortened
from keras_sae._utils.warnings import warn

_MOST_LINES = 20  # of one report, so that a wide table's stays readable


@dataclass
class _Tally:
    """The rows that have one oddity in one column."""

    example: str
    count: int = 0


class Drift:
    """Counts oddities over any number of chunks, and reports those that chance cannot explain."""

    def __init__(self, columns: Sequence[UsedColumn]) -> None:
        self._columns = {column.name: column for column in columns}
        self._rows = 0
        self._tallies: dict[tuple[str, Oddity], _Tally] = {}

    def add_rows(self, count: int) -> None:
        self._rows += count

    def add_column(self, column: UsedColumn, values: np.ndarray, cells: Cells) -> None:
        """Count the oddities in one chunk of a column, whose `cells` were read as `values`."""
        for oddity, is_odd in column.oddities(values, cells).items():
            if not is_odd.any():
                continue
            key = (column.name, oddity)
            if key not in self._tallies:
                self._tallies[key] = _Tally(_example(oddity, cells.values, int(is_odd.argmax())))
            self._tallies[key].count += int(is_odd.sum())

    def report(self) -> None:
        """Warn once, with a line for each surprising count."""
        lines = []
        for (name, oddity), tally in self._tallies.items():
            note = self._columns[name].drift_note(oddity, tally.count, self._rows)
            if note:
                lines.append(
                    f"Column {name!r}: {tally.count:,} of {self._rows:,} rows have {note}, such as "
                    f"{tally.example}."
                )
        if len(lines) > _MOST_LINES:
            lines = [*lines[:_MOST_LINES], f"And {len(lines) - _MOST_LINES:,} more."]
        if lines:
            heading = "These rows differ from the training rows, so predictions may be poor:"
            warn("\n  ".join([heading, *lines]))


def _example(oddity: Oddity, given: pd.Series, row: int) -> str:
    where = place(given.index, row)
    if oddity == "gaps":
        return where
    (value,) = given.iloc[[row]].tolist()  # as a Python value, whose repr is plain
    return f"{shortened(value)} in {where}"
