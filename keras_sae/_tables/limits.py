"""The limits on a table's size, which bound memory and time."""

MOST_COLUMNS = 10_000
MOST_CELLS = 100_000_000  # of a file that is read whole


def check_size(columns: int, rows: int = 0) -> None:
    if columns > MOST_COLUMNS:
        raise ValueError(f"The table has {columns:,} columns; the limit is {MOST_COLUMNS:,}.")
    if columns * rows > MOST_CELLS:
        raise ValueError(
            f"The table has more than {MOST_CELLS:,} cells, the limit. Keep the labeled rows "
            "and a sample of the others; `predict` takes a file of any length."
        )
