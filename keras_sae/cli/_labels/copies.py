"""Looking rows up by a value that several of them may have."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable

NOWHERE = -1


class Copies:
    """Hands out the rows that have a value one after another, so that each gets its own label."""

    def __init__(self, values: Iterable[Hashable], wanted: Iterable[Hashable]) -> None:
        """`values` has one for each row. Only the `wanted` ones are held."""
        held = set(wanted) - {None}
        self._rows: dict[Hashable, deque[int]] = defaultdict(deque)
        for row, value in enumerate(values):
            if value in held:
                self._rows[value].append(row)

    def take(self, value: Hashable, taken: set[int]) -> int:
        """The first row that is not yet `taken`, or else the last. It joins `taken`."""
        rows = self._rows.get(value)
        if not rows:
            return NOWHERE
        while len(rows) > 1 and rows[0] in taken:
            rows.popleft()
        taken.add(rows[0])
        return rows[0]
