"""The rows to label, as a person gets them."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from keras_sae.cli._labels import keys


class Sheet(NamedTuple):
    """Some rows of a table, and what may be answered."""

    cells: pd.DataFrame
    row_keys: list[str]
    targets: list[str]
    task: str
    choices: list[str]  # the classes or tags so far
    are_choices_all: bool
    photos: list[Path] | None

    def to_fill_in(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The user's columns after the empty targets, and the keys."""
        blank = pd.DataFrame("", self.cells.index, self.targets)
        key_column = pd.DataFrame({keys.COLUMN: self.row_keys}, self.cells.index)
        return pd.concat([blank, self.cells], axis=1), key_column

    @property
    def takes_several(self) -> bool:
        """Whether one cell may hold several of the choices."""
        return self.task == "multilabel" and len(self.targets) == 1
