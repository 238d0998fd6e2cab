"""The limit on a table's width, which holds for files and for frames alike."""

MOST_COLUMNS = 10_000  # a bound on memory and time


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise ValueError(f"The table has {columns:,} columns; the limit is {MOST_COLUMNS:,}.")
