"""Columns of numbers and of dates. Both are read as floats, with NaN for a gap."""

import math
from abc import abstractmethod
from dataclasses import dataclass, field

import numpy as np

from keras_sae._tables.columns import outliers, units
from keras_sae._tables.columns.base import Encoders, Oddity, Source, UsedColumn
from keras_sae._tables.parsing import dates, zones
from keras_sae._tables.parsing.cells import Cells
from keras_sae._utils.warnings import option, warn

UNBOUNDED = 1e300  # stands for infinity, which JSON lacks
_PERIODS_IN_DAYS = (365.2425, 7, 1)  # a year, a week and a day
_FIRST_DAILY_FEATURE = 5  # after the age, and two each for the year and the week
_WHOLE_PERIOD = 0.8  # dates from Monday to Sunday, or January to December, span about so much
_TELLING_CELLS = 2
_SPAN_STEPS = 8  # at least so many steps of rounding fit into a column's range

# Rules of thumb for how far beyond the training range a new value is still usual.
_USUAL_RANGES = 1.5  # in lengths of that range
_USUAL_TAILS = 8  # in lengths of the outer 5% on that side: a long tail may well go further
_USUAL_DAYS = 7305  # 20 years more for dates, since later ones are usual


@dataclass
class Part:
    """The scale of one feature. `index` is its place in the column's `all_features`."""

    index: int
    mean: float
    spread: float
    has_gaps: bool


@dataclass(kw_only=True)
class NumericColumn(UsedColumn):
    """What numbers and dates have in common: a scale, a range and outliers.

    Attributes:
        parts: The features that varied in training.
        span: The least and the greatest value, outliers aside. Like the next two it is rounded,
            since one odd row may have the extremes of every column.
        usual: Values beyond these two are far outside the training range.
        outliers_from: Values from these two outwards were outliers in training, and are clipped
            to `span`.
        unit: "%", a currency, or "" for none. None where it is not known, as in format 1.
    """

    parts: list[Part] = field(default_factory=list)
    span: list[float] | None = None
    usual: list[float] | None = None
    outliers_from: list[float] | None = None
    unit: str | None = None

    @property
    def width(self) -> int:
        return len(self.parts) + sum(part.has_gaps for part in self.parts)

    @abstractmethod
    def all_features(self, values: np.ndarray) -> list[np.ndarray]:
        """Every feature that this kind can make, unscaled."""

    def features(self, values: np.ndarray) -> list[np.ndarray]:
        """One for each of `parts`, unscaled: `bulk.Scaler` scales those of all columns at once."""
        features = self.all_features(self._clipped(values))
        return [features[part.index] for part in self.parts]

    def learn(self, cells: Cells, source: Source, encoders: Encoders) -> np.ndarray:
        values = self.read(cells, source)
        known = values[~np.isnan(values)]
        self.unit = self.unit or ""
        self.rows = len(values)
        self.gaps = 1 - len(known) / len(values)
        if len(known) == 0:
            return values
        is_outlier = outliers.find(values)
        if is_outlier.any():
            self._learn_outliers(values[~is_outlier], known)
        clipped = self._clipped(values)
        self._learn_parts(clipped)
        if self.parts:
            self._learn_range(clipped, known)
        if source.finds_outliers:
            self.outliers_from = None
            return values
        if is_outlier.any():
            _warn_of_outliers(is_outlier, cells)
        return clipped

    def drift_note(self, oddity: Oddity, count: int, rows: int) -> str | None:
        if oddity == "far":
            return "a value far outside the training range"
        if oddity == "unit":
            return f"another unit than {self.unit}"
        return super().drift_note(oddity, count, rows)

    def _learn_outliers(self, others: np.ndarray, known: np.ndarray) -> None:
        low, high = _rounded_span(others)
        self.span = [low, high]
        below = float(np.max(known, initial=-UNBOUNDED, where=known < low))
        above = float(np.min(known, initial=UNBOUNDED, where=known > high))
        self.outliers_from = [low - _power_of_two(low - below), high + _power_of_two(above - high)]

    def _learn_parts(self, values: np.ndarray) -> None:
        """A constant feature is kept only beside gaps, whose flag may still tell rows apart."""
        has_gaps = bool(self.gaps)
        for index, feature in enumerate(self.all_features(values)):
            known = feature[~np.isnan(feature)]
            varies = np.ptp(known) != 0
            if varies or has_gaps:
                self.parts.append(Part(index, *_mean_and_spread(known), has_gaps))

    def _learn_range(self, clipped: np.ndarray, known: np.ndarray) -> None:
        """`known` still has its outliers: what training saw is never far outside its range."""
        low, high = self.span or _rounded_span(clipped)
        near_low, near_high = np.nanquantile(clipped, [0.05, 0.95]).tolist()
        is_sparse = near_low == near_high and np.sum(known != near_low) < outliers.FEW_OTHERS
        ranges = outliers.BEYOND_DOUBT if is_sparse else _USUAL_RANGES
        reach = ranges * (high - low)
        below = max(reach, _USUAL_TAILS * (near_low - low))
        above = max(reach, _USUAL_TAILS * (high - near_high))
        self.span = [low, high]
        below = max(below, 2 * _power_of_two(low - known.min()))
        above = max(above, 2 * _power_of_two(known.max() - high))
        self.usual = [low - below, high + above]

    def _clipped(self, values: np.ndarray) -> np.ndarray:
        """The values, with outliers moved to the edge of the others' range."""
        if not (self.outliers_from and self.span):
            return values
        is_outlier = (values <= self.outliers_from[0]) | (values >= self.outliers_from[1])
        return np.where(is_outlier, np.clip(values, self.span[0], self.span[1]), values)

    def _is_far(self, values: np.ndarray, margin: float = 0) -> np.ndarray:
        low, high = self.usual or (-np.inf, np.inf)
        return (values < low - margin) | (values > high + margin)


def _warn_of_outliers(is_outlier: np.ndarray, cells: Cells) -> None:
    found = cells.at(int(is_outlier.argmax()))
    if is_outlier.sum() > 1:
        found += f", and {is_outlier.sum() - 1} more like it"
    warn(
        f"{found}, far beyond its other values. That does not set the column's scale. If it "
        f"marks a missing value, name it with {option('missing')}."
    )


def _mean_and_spread(known: np.ndarray) -> tuple[float, float]:
    """Those of one or two cells would give the cells, so they are their rounded span's."""
    if len(known) <= _TELLING_CELLS:
        low, high = _rounded_span(known)
        return (low + high) / 2, (high - low) / 2 or 1.0
    return float(known.mean()), float(known.std()) if np.ptp(known) else 1.0


def _rounded_span(values: np.ndarray) -> tuple[float, float]:
    """The least and the greatest, each moved outwards by up to an eighth of their distance."""
    known = values[~np.isnan(values)]
    low = float(known.min())
    high = float(known.max())
    is_lone = low == high and len(known) <= _TELLING_CELLS
    step = _power_of_two((abs(low) if is_lone else high - low) / _SPAN_STEPS)
    if not step:
        return low, high
    return math.floor(low / step) * step, math.ceil(high / step) * step


def _power_of_two(distance: float) -> float:
    """The greatest that is at most `distance`, or 0 if there is none."""
    if not 0 < distance < math.inf:
        return 0.0
    return 2.0 ** math.floor(math.log2(distance))


class NumberColumn(NumericColumn):
    """A quantity, which is its own feature."""

    kind = "number"
    title = "Numbers"
    most_listed = 60  # a wide table has thousands

    def learn(self, cells: Cells, source: Source, encoders: Encoders) -> np.ndarray:
        self.unit = units.unit_of(cells) or None  # with "", `read` would look for stray % signs
        return super().learn(cells, source, encoders)

    def read(self, cells: Cells, source: Source) -> np.ndarray:
        numbers = source.notation.numbers(cells)
        return units.in_training_units(numbers, cells, source.notation, self.unit, self.span)

    def all_features(self, values: np.ndarray) -> list[np.ndarray]:
        return [values]

    def oddities(self, values: np.ndarray, cells: Cells) -> dict[Oddity, np.ndarray]:
        is_gap = np.isnan(values)
        found: dict[Oddity, np.ndarray] = {"gaps": is_gap, "far": self._is_far(values)}
        if self.unit:
            unit = units.unit_of(cells)
            if unit and not units.are_alike(unit, self.unit):
                found["unit"] = ~is_gap
        return found


@dataclass(kw_only=True)
class DateColumn(NumericColumn):
    """Days since 1970. Its features are its age and its place in the year, the week and the day.

    Attributes:
        extrapolates: Whether a date past the training range counts as later than its end. That
            suits a trend, but without one it only takes every new row further from the known ones.
        zone: On whose clocks the days are counted, as `zones.of` gives it. None before format 8,
            which counts in UTC.
    """

    kind = "date"
    title = "Dates"

    extrapolates: bool = True
    zone: str | None = None

    def learn(self, cells: Cells, source: Source, encoders: Encoders) -> np.ndarray:
        self.zone = zones.of(cells)
        days = super().learn(cells, source, encoders)
        if source.finds_outliers:  # by its age, every later row would be one
            self.parts = [part for part in self.parts if part.index]
        return days

    def read(self, cells: Cells, source: Source) -> np.ndarray:
        days = source.notation.days(cells, self._last_year())
        if self.zone is None:
            return days
        may_use_hours = not self.parts or self.parts[-1].index >= _FIRST_DAILY_FEATURE
        return zones.on_clocks_of(self.zone, days, cells, hours_matter=may_use_hours)

    def all_features(self, values: np.ndarray) -> list[np.ndarray]:
        features = [values]
        if self.span and not self.extrapolates:
            features = [np.clip(values, self.span[0], self.span[1])]
        for period in _PERIODS_IN_DAYS:
            angle = 2 * np.pi * (values % period).round(6) / period
            features += [np.sin(angle), np.cos(angle)]
        return features

    def oddities(self, values: np.ndarray, cells: Cells) -> dict[Oddity, np.ndarray]:
        return {"gaps": np.isnan(values), "far": self._is_far(values, _USUAL_DAYS)}

    def _learn_parts(self, values: np.ndarray) -> None:
        """Over less than its period, a wave is only the age again, and later dates break it."""
        super()._learn_parts(values)
        days = np.nanmax(values) - np.nanmin(values)
        # The age is feature 0, and each period has the next two.
        periods = np.repeat([0, *_PERIODS_IN_DAYS], [1, 2, 2, 2])
        self.parts = [part for part in self.parts if days >= _WHOLE_PERIOD * periods[part.index]]

    def _last_year(self) -> int | None:
        """Where two-digit years end, so that they lie about the training dates."""
        if self.span:
            return dates.last_year_about(*self.span)
        if self.parts and self.parts[0].index == 0:  # format 1 kept the mean, but no span
            return dates.last_year_about(self.parts[0].mean, self.parts[0].mean)
        return None
