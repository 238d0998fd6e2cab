"""How many prepared rows are worked on at once."""

import numpy as np

_ROW_MULTIPLE = 64  # in whole multiples, a row rounds the same way wherever it stands
# These bound the memory of a block.
_MOST_ROWS = 8192
_MOST_VALUES = 2**22


def rows_at_once(values_a_row: int) -> int:
    multiples = _MOST_VALUES // values_a_row // _ROW_MULTIPLE
    return int(np.clip(multiples * _ROW_MULTIPLE, _ROW_MULTIPLE, _MOST_ROWS))


def padded(x: np.ndarray) -> np.ndarray:
    """Filled up with rows of zeros to a whole multiple, and never empty."""
    missing = -len(x) % _ROW_MULTIPLE if len(x) else _ROW_MULTIPLE
    return np.pad(x, [(0, missing), (0, 0)])
