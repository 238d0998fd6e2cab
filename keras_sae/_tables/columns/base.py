"""What all kinds of column have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
import scipy

from keras_sae._embedding import Preset
from keras_sae._tables.parsing.cells import Cells
from keras_sae._tables.parsing.notation import Notation

Encoders: TypeAlias = Mapping[str, Preset | Sequence[Preset]]  # for "text" and for "image"
Oddity: TypeAlias = Literal["unseen", "gaps", "far", "unit"]  # how a row differs from training

_SIGNIFICANCE = 0.01  # a count that chance gives less often than this is reported
_LEAST_MORE_GAPS = 0.05  # a rule of thumb: a smaller rise in the share of gaps is not worth a note


class Source(NamedTuple):
    """What a column needs to know of the table that it is read from."""

    notation: Notation
    verbose: bool
    finds_outliers: bool = False  # whether it trains a detector, from which none may be clipped
    has_class_names: bool = False  # whether words describe its classes, which photos are to use


@dataclass
class Column:
    """What `fit` keeps of one column. Its fields are stored with the model: see `kinds`."""

    kind: ClassVar[str]  # as in `column_types`
    title: ClassVar[str]  # of this kind's line in a table's description
    most_listed: ClassVar[int] = 1000  # names on that line

    name: str

    @property
    def description(self) -> str:
        """Its entry in a table's description."""
        return self.name

    def with_encoders(self, encoders: Encoders) -> Self:
        """The same, with its pretrained encoder, if it has one, looked for under these names."""
        return self


@dataclass
class IgnoredColumn(Column):
    """A column that is left out, and why."""

    kind = "ignore"
    title = "Left out"

    reason: str = ""

    @property
    def description(self) -> str:
        return f"{self.name} ({self.reason})" if self.reason else self.name


@dataclass
class UsedColumn(Column, ABC):
    """A column that the model takes. It learns once, and then reads any number of tables.

    Attributes:
        rows: How many the training table had. It is 0 in a file of format 1, which kept no count.
        gaps: The share of those with no value.
        is_optional: Whether a table may lack it, since the user never asked for it.
    """

    rows: int = field(default=0, kw_only=True)
    gaps: float = field(default=0.0, kw_only=True)
    is_optional: bool = field(default=False, kw_only=True)

    @property
    @abstractmethod
    def width(self) -> int:
        """How many features it makes: 0 if it was constant in training."""

    @abstractmethod
    def learn(self, cells: Cells, source: Source, encoders: Encoders) -> np.ndarray:
        """Set its fields from the training cells, and return their values as `read` would."""

    @abstractmethod
    def read(self, cells: Cells, source: Source) -> np.ndarray:
        """A value for each row: a float, a category's place or a vector."""

    @abstractmethod
    def oddities(self, values: np.ndarray, cells: Cells) -> dict[Oddity, np.ndarray]:
        """For each way in which new rows can differ from training, a mask of those that do."""

    def cells_of(self, values: pd.Series, notation: Notation) -> Cells:
        """The cells, with the marks for "missing" that hold for this kind."""
        return Cells(values.infer_objects(), notation.marks)

    def drift_note(self, oddity: Oddity, count: int, rows: int) -> str | None:
        """What `count` of `rows` new rows have, in words; or None if chance can explain it.

        Every kind can have gaps. A subclass adds its own oddities.
        """
        if not self.rows:
            return None
        standard_error = (self.gaps / self.rows) ** 0.5
        expected = self.gaps + 2 * standard_error + 1 / (self.rows + 1)
        if count / rows > expected + _LEAST_MORE_GAPS and is_beyond_chance(count, rows, expected):
            return f"no value, where `fit` saw {self.gaps:.0%} without"
        return None


def is_beyond_chance(count: int, rows: int, expected_share: float) -> bool:
    """Whether so many rows or more are unlikely, by a binomial test."""
    return float(scipy.special.bdtrc(count - 1, rows, min(expected_share, 1))) < _SIGNIFICANCE
