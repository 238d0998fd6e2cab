"""Random classes of series: sums of curves, cycles, bumps, steps, spikes and noise."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

STEPS = 128
FAMILY = 8  # classes that share most of their traits

_TIME = np.linspace(0, 1, STEPS, dtype="float32")
_KEPT_TRAITS = 0.8  # the share that a class takes from its family
_UNRULINESS = (0.5, 2.2)  # the range of a factor on all differences within a class
_WAVES = 10  # in a curve
_EVENTS = 4  # bumps, or steps


class _Traits:
    """Draws values for each row. Rows i and i + half of them are of one class, and get the same."""

    def __init__(self, rng: np.random.Generator, rows: int) -> None:
        self.rng = rng
        self.rows = rows
        self._unruliness = self.of_family(*_UNRULINESS)

    def of_family(self, low: float, high: float, count: int = 1) -> np.ndarray:
        """Uniform values in the shape (rows, count)."""
        return self._drawn(low, high, count, kept=1.0)

    def of_class(self, low: float, high: float, count: int = 1) -> np.ndarray:
        return self._drawn(low, high, count, _KEPT_TRAITS)

    def of_row(self, deviation: float, count: int = 1) -> np.ndarray:
        """Normal values, by which a row departs from its class."""
        return deviation * self._unruliness * self.noise(count)

    def noise(self, count: int) -> np.ndarray:
        return self.rng.standard_normal((self.rows, count), "float32")

    def _drawn(self, low: float, high: float, count: int, kept: float) -> np.ndarray:
        families = self.rows // 2 // FAMILY
        values = self.rng.random((families, FAMILY, count), "float32")
        values = np.where(self.rng.random(values.shape) < kept, values[:, :1], values)
        return low + (high - low) * np.tile(values.reshape(-1, count), (2, 1))


def batches(rng: np.random.Generator, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Standardised series and the kinds of their strongest parts, without end.

    Rows i and i + count / 2 of a batch are of one class.
    """
    while True:
        traits = _Traits(rng, count)
        times = _warped_times(traits)
        parts = np.stack([_standardized(part(traits, times)) for part in _PARTS.values()], 1)
        strengths = _strengths(traits)
        series = _bent(traits, _standardized((strengths[..., None] * parts).sum(1)))
        yield _standardized(_measured(traits, series)), strengths.argmax(1)


def _warped_times(traits: _Traits) -> np.ndarray:
    """Each row runs at its own pace. In some families it also starts anywhere."""
    waves = np.arange(4, dtype="float32")[:, None]
    wobbles = traits.of_row(0.022, len(waves)) @ (np.cos(np.pi * waves * _TIME) / (1 + waves / 2))
    is_unaligned = traits.of_family(0, 1) < 0.3
    times = _TIME + wobbles
    return np.where(is_unaligned, (times + traits.noise(1)) % 1, times)


def _strengths(traits: _Traits) -> np.ndarray:
    """Two or three parts stand out, and the others are faint or absent."""
    count = len(_PARTS)
    ranks = traits.of_family(0, 1, count) + np.array([0.35, 0.1, 0.15, 0, -0.1, 0], "float32")
    logarithms = 4.5 * (ranks - ranks.max(1, keepdims=True)) + traits.of_class(-0.6, 0.6, count)
    return np.exp(logarithms + traits.of_row(0.15, count)) * (logarithms > -2.7)


def _curve(traits: _Traits, times: np.ndarray) -> np.ndarray:
    waves = np.arange(1, _WAVES + 1, dtype="float32")
    heights = traits.of_class(0, 1, _WAVES) + traits.of_row(0.12, _WAVES)
    heights = heights / waves ** traits.of_family(0.5, 2)
    phases = traits.of_family(0, 2 * np.pi, _WAVES) + traits.of_row(0.15, _WAVES)
    periods = np.where(traits.of_family(0, 1) < 0.5, waves, waves * traits.of_family(0.2, 1))
    return _sum_of_waves(heights, periods, phases, times)


def _cycle(traits: _Traits, times: np.ndarray) -> np.ndarray:
    """A few harmonics, whose loudness may swell or fade."""
    harmonics = np.arange(1, 5, dtype="float32")
    periods = np.exp(traits.of_family(0.7, 3.3) + traits.of_class(-0.3, 0.3) + traits.of_row(0.05))
    heights = traits.of_class(0, 1, 4) / harmonics ** traits.of_family(0, 2.5)
    phases = traits.of_class(0, 2 * np.pi, 4) + harmonics * traits.of_row(2.0)
    swell = np.sin(times * traits.of_class(2, 9) + traits.of_class(0, 2 * np.pi))
    loudness = np.exp(np.maximum(traits.of_class(-1, 1.5), 0) * swell)
    return loudness * _sum_of_waves(heights, harmonics * periods, phases, times)


def _bumps(traits: _Traits, times: np.ndarray) -> np.ndarray:
    distances = _distances(traits, times, -4.7, -2)
    ripples = np.maximum(traits.of_class(-4, 4, _EVENTS), 0)[..., None]
    skews = traits.of_class(-0.6, 0.6, _EVENTS)[..., None]
    distances = np.clip(distances * (1 + skews * np.sign(distances)), -6, 6)
    return _sum_of_events(traits, np.exp(-(distances**2) / 2) * np.cos(ripples * distances))


def _steps(traits: _Traits, times: np.ndarray) -> np.ndarray:
    return _sum_of_events(traits, expit(np.clip(_distances(traits, times, -6.5, -3), -20, 20)))


def _spikes(traits: _Traits, times: np.ndarray) -> np.ndarray:
    """At other times in each row. Each may die away slowly."""
    spikes = np.maximum(traits.noise(STEPS) - traits.of_class(1.0, 2.0), 0)
    decays = np.exp(-np.arange(STEPS, dtype="float32") / np.exp(traits.of_class(-1.5, 2)))
    filtered = np.fft.irfft(np.fft.rfft(spikes) * np.fft.rfft(decays))
    return filtered * np.sign(traits.of_family(-1, 2))


def _texture(traits: _Traits, times: np.ndarray) -> np.ndarray:
    """Noise that differs in each row, but has the class's spectrum."""
    octaves = np.log2(np.arange(1, STEPS // 2 + 2, dtype="float32"))
    resonance = np.exp(-(((octaves - traits.of_class(2, 6)) / traits.of_class(0.3, 1)) ** 2) / 2)
    spectrum = np.exp(traits.of_class(0, 3) * resonance - traits.of_class(0, 0.9) * octaves)
    return np.fft.irfft(np.fft.rfft(traits.noise(STEPS)) * spectrum)


_PARTS = {
    "curve": _curve,
    "cycle": _cycle,
    "bumps": _bumps,
    "steps": _steps,
    "spikes": _spikes,
    "noise": _texture,
}
KINDS = list(_PARTS)


def _sum_of_waves(
    heights: np.ndarray, periods: np.ndarray, phases: np.ndarray, times: np.ndarray
) -> np.ndarray:
    angles = 2 * np.pi * periods[..., None] * times[:, None] + phases[..., None]
    return np.einsum("rw,rwt->rt", heights, np.sin(angles))


def _distances(traits: _Traits, times: np.ndarray, narrowest: float, widest: float) -> np.ndarray:
    """From each event, in its widths. Their bounds are given as logarithms."""
    places = traits.of_class(0.03, 0.97, _EVENTS) + traits.of_row(0.015, _EVENTS)
    widths = np.exp(traits.of_class(narrowest, widest, _EVENTS) + traits.of_row(0.15, _EVENTS))
    return (times[:, None] - places[..., None]) / widths[..., None]


def _sum_of_events(traits: _Traits, events: np.ndarray) -> np.ndarray:
    heights = traits.of_class(-1, 1, _EVENTS) * np.exp(traits.of_row(0.2, _EVENTS))
    return np.einsum("re,ret->rt", heights, events)


def _bent(traits: _Traits, series: np.ndarray) -> np.ndarray:
    """Some sensors have a floor or a ceiling, and some measure a distance."""
    choice = traits.of_family(0, 1)
    level = traits.of_class(-1, 0.3)
    sign = np.sign(traits.of_family(-1, 2))
    bent = [np.logaddexp(0, 6 * (series - level)), np.abs(series - level), np.tanh(2 * series)]
    return sign * np.select([choice < 0.15, choice < 0.22, choice < 0.3], bent, series)


def _measured(traits: _Traits, series: np.ndarray) -> np.ndarray:
    """With drift and noise. A quarter of the batches are as coarse as a short series."""
    drift = traits.of_row(0.1) * np.cos(np.pi * _TIME) + traits.of_row(0.07) * np.sin(5 * _TIME)
    noise = np.exp(traits.of_family(-6, -1.5) + traits.of_row(0.3)) * traits.noise(STEPS)
    series = _standardized(series) + drift + noise
    if traits.rng.random() < 0.75:
        return series
    kept = np.linspace(0, STEPS - 1, traits.rng.integers(16, 64)).round().astype(int)
    return np.array([np.interp(_TIME, _TIME[kept], row[kept]) for row in series], "float32")


def _standardized(series: np.ndarray) -> np.ndarray:
    return (series - series.mean(1, keepdims=True)) / (series.std(1, keepdims=True) + 1e-6)
