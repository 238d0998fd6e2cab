"""How the rows given to `predict` differ from those that `fit` saw."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from keras_sae._tables.columns.columns import Column
from keras_sae._tables.parsing.cells import Cells, place, shortened
from keras_sae._utils.warnings import warn

_MOST_LINES = 20
_SAYS = {
    "unseen": "a category that `fit` did not see",
    "gaps": "no value, where `fit` saw {gaps:.0%} without",
    "far": "a value far outside the training range",
    "unit": "another unit than {unit}",
}


class Drift:
    """Counts oddities over any number of chunks, and reports those that chance cannot explain."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns, self.rows = {column.name: column for column in columns}, 0
        self._counts: Counter[tuple[str, str]] = Counter()
        self._examples: dict[tuple[str, str], str] = {}

    def add(self, column: Column, what: str, rows: np.ndarray, values: pd.Series | Cells) -> None:
        if rows.any():
            values = values.values if isinstance(values, Cells) else values
            self._counts[column.name, what] += int(rows.sum())
            if (column.name, what) not in self._examples:
                row = int(rows.argmax())
                value = values.iloc[[row]].tolist()[0]
                shown = "" if what == "gaps" else f"{shortened(value)} in "
                self._examples[column.name, what] = shown + place(values.index, row)

    def report(self) -> None:
        lines = [
            f"\n  Column {name!r}: {count:,} of {self.rows:,} rows have "
            f"{_SAYS[what].format(**vars(self._columns[name]))}, such as "
            f"{self._examples[name, what]}."
            for (name, what), count in self._counts.items()
            if self._is_surprising(self._columns[name], what, count)
        ]
        if lines:
            more = f"\n  And {len(lines) - _MOST_LINES:,} more." * (len(lines) > _MOST_LINES)
            shown = "".join(lines[:_MOST_LINES])
            warn(
                "These rows differ from the training rows, so predictions may be "
                f"poor:{shown}{more}"
            )

    def _is_surprising(self, column: Column, what: str, count: int) -> bool:
        def tail(share: float) -> float:
            """The chance of so many or more."""
            return float(special.bdtrc(count - 1, self.rows, min(share, 1)))

        if what == "unseen":
            is_cut = not column.rows and len(column.categories) >= 50  # format 1 kept no count
            return not is_cut and tail(min(2 * column.unseen, column.unseen + 0.1)) < 0.01
        if what == "gaps":
            usual = (
                column.gaps + 2 * (column.gaps / max(1, column.rows)) ** 0.5 + 1 / (column.rows + 1)
            )
            return count / self.rows > usual + 0.05 and tail(usual) < 0.01
        return True
