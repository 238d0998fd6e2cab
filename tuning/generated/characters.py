"""Random characters, in families that are as much alike as those of one alphabet.

A point is a complex number, a stroke an array of points, and a character a list of strokes.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.ndimage import gaussian_filter1d

MOST_STROKES = 6
FAMILY = 8

Character = list[np.ndarray]
Style = Callable[[np.random.Generator, Character], np.ndarray]  # gives a further stroke

_POINTS = 72  # of a stroke
ALONG = np.linspace(0, 1, _POINTS)

_STROKE_COUNT_SHARES = [0.2, 0.28, 0.26, 0.17, 0.09]  # of 1 to 5, before a variant adds one
_STYLE_SHARES = [0.5, 0.25, 0.25]  # on a grid, cursive and free
_TRIES = 6  # for each stroke
_LEAST_GAP = 0.11  # between legible strokes, as a share of the character's side
_MOST_CROWDING = 0.3
_ENOUGH_LENGTH = 3.5
_MOST_LENGTH = 5


def family(rng: np.random.Generator) -> list[Character]:
    """Characters that share most of their strokes."""
    styles = [_grid_style(rng), _cursive_style(rng), _free_stroke]
    style = styles[rng.choice(len(styles), p=_STYLE_SHARES)]
    first: Character = []
    for _ in range(1 + rng.choice(len(_STROKE_COUNT_SHARES), p=_STROKE_COUNT_SHARES)):
        if not first or _length(first) < _ENOUGH_LENGTH:
            first = _extended(rng, first, style)
    members = [first, *(_variant(rng, first, style) for _ in range(FAMILY - 1))]
    stretch = _squaring(first)
    return [[stroke.real * stretch + 1j * stroke.imag for stroke in member] for member in members]


def _variant(rng: np.random.Generator, character: Character, style: Style) -> Character:
    """With a new stroke, and often with an old one shortened or left out."""
    kept = list(character)
    change = rng.random()
    index = rng.integers(len(kept))
    if change < 0.25:
        kept[index] = np.interp(ALONG * rng.uniform(0.4, 0.8), ALONG, kept[index])
    elif change < 0.75:
        kept.pop(index)
    return _extended(rng, kept, style)


def _extended(rng: np.random.Generator, character: Character, style: Style) -> Character:
    """With the first legible one of a few new strokes, or else the least crowded."""
    tried = []
    for _ in range(_TRIES):
        stroke = style(rng, character)
        excess = max(0, _length([*character, stroke]) - _MOST_LENGTH)
        crowding = _crowding(stroke, character) + excess
        tried.append((crowding, stroke))
        if crowding < _MOST_CROWDING:
            break
    _, best = min(tried, key=lambda pair: pair[0])
    return [*character, best]


def _crowding(stroke: np.ndarray, others: Character) -> float:
    """The share of its points that run into another stroke, or into its own distant parts."""
    points = np.concatenate([stroke, *others])
    reach = _LEAST_GAP * max(np.ptp(points.real), np.ptp(points.imag))
    is_near = np.abs(stroke[:, None] - points) < reach
    along = ALONG * np.abs(np.diff(stroke)).sum()
    is_near[:, :_POINTS] &= np.abs(along[:, None] - along) > 2 * reach
    return float(is_near.any(1).mean())


def _length(character: Character) -> float:
    """Of all its strokes together, in its longer side."""
    points = np.array(character)
    side = max(np.ptp(points.real), np.ptp(points.imag))
    return float(np.abs(np.diff(points)).sum() / side)


def _squaring(character: Character) -> float:
    """A factor on the width that makes it more nearly square, as most characters are."""
    points = np.concatenate(character)
    ratio = (np.ptp(points.imag) + 0.2) / (np.ptp(points.real) + 0.2)
    return float(np.clip(ratio**0.6, 0.6, 1.7))


# Strokes on a grid, which line up and meet as those of print do.


def _grid_style(rng: np.random.Generator) -> Style:
    columns, rows = rng.choice([2, 3, 4, 5, 6], 2, p=[0.1, 0.35, 0.27, 0.18, 0.1])
    across, down = np.meshgrid(np.arange(columns), np.arange(rows))
    nodes = (across / (columns - 1) + 1j * down / (rows - 1)).ravel()
    return partial(_grid_stroke, nodes, rng.choice([0.1, 0.5, 0.95]))


def _grid_stroke(
    nodes: np.ndarray, roundness: float, rng: np.random.Generator, others: Character
) -> np.ndarray:
    """A walk over the nodes. `roundness` is the chance that its corners are rounded."""
    moves = rng.geometric(0.55) if others else rng.integers(1, 9)
    walk = [rng.choice(nodes)]
    if others and rng.random() < 0.6:
        walk = [nodes[np.abs(nodes - rng.choice(np.concatenate(others))).argmin()]]
    for _ in range(moves):
        walk.append(_next_node(rng, nodes, walk))
    places = np.r_[0, np.cumsum(np.abs(np.diff(walk)))]
    stroke = np.interp(ALONG * places[-1], places, walk)
    if rng.random() < roundness:
        return rounded(stroke, rng.uniform(0.15, 0.35) * _POINTS / moves)
    return stroke


def _next_node(rng: np.random.Generator, nodes: np.ndarray, walk: list[complex]) -> complex:
    """Mostly level or upright, and never along the last move."""
    steps = nodes - walk[-1]
    weights = np.where(steps.real * steps.imag == 0, 1, 1.5 / len(nodes))
    weights[steps == 0] = 0
    if len(walk) > 1:
        weights[np.abs((steps / (walk[-1] - walk[-2])).imag) < 1e-6] = 0
    return rng.choice(nodes, p=weights / weights.sum())


def rounded(stroke: np.ndarray, reach: float) -> np.ndarray:
    """Mirrored about its ends first, so that they stay where they are."""
    extended = np.pad(stroke, _POINTS - 1, "reflect", reflect_type="odd")
    return gaussian_filter1d(extended, reach)[_POINTS - 1 : 1 - _POINTS]


# Cursive strokes, which swing up and down as they advance.


def _cursive_style(rng: np.random.Generator) -> Style:
    return partial(_cursive_stroke, _turns(rng, int(rng.integers(4, 8))))


def _turns(rng: np.random.Generator, count: int) -> np.ndarray:
    """For each: its height, the advance to it, and its width. A negative width makes a loop."""
    heights = (-1) ** np.arange(count) * rng.choice([1, 0.4, 0], count, p=[0.7, 0.2, 0.1]) / 2
    advances = rng.uniform(0.2, 0.45, count)
    widths = rng.choice([-1.0, 0, 0.7], count, p=[0.3, 0.15, 0.55])
    return np.c_[heights, advances, widths]


def _cursive_stroke(usual: np.ndarray, rng: np.random.Generator, others: Character) -> np.ndarray:
    """The family's usual turns with a few changed. Any further stroke is a free one."""
    if others:
        return _free_stroke(rng, others)
    is_changed = rng.random((len(usual), 1)) < 1.5 / len(usual)
    heights, advances, widths = np.where(is_changed, _turns(rng, len(usual)), usual).T
    curve = CubicHermiteSpline(np.arange(len(usual)), np.cumsum(advances) + 1j * heights, widths)
    return curve(ALONG * (len(usual) - 1))


# Free strokes.


def _free_stroke(rng: np.random.Generator, others: Character) -> np.ndarray:
    return _joined(rng, _arcs(rng, not others), others)


def _arcs(rng: np.random.Generator, is_first: bool) -> np.ndarray:
    """A few lines and arcs in a row, which starts at 0."""
    arcs = rng.choice(
        [1, 2, 3, 4], p=[0.2, 0.3, 0.3, 0.2] if is_first else [0.55, 0.27, 0.13, 0.05]
    )
    lengths = rng.uniform(0.3, 1.0, arcs)
    ends = np.round(np.cumsum(lengths) / lengths.sum() * _POINTS).astype(int)
    heading = _direction(rng)
    headings = []
    for steps in np.diff(ends, prepend=0):
        turn = 0.0 if rng.random() < 0.5 else rng.choice([-1, 1]) * rng.uniform(0.7, 6.0)
        headings.append(heading + turn * np.arange(steps) / steps)
        heading += turn + _corner(rng, is_after_line=not turn)
    size = rng.uniform(0.1, 0.4) if not is_first and rng.random() < 0.2 else 1.0
    return np.cumsum(np.exp(1j * np.concatenate(headings))) * size * lengths.sum() / _POINTS


def _direction(rng: np.random.Generator) -> float:
    """Writing prefers the level and the upright."""
    if rng.random() < 0.65:
        return rng.integers(4) * np.pi / 2
    return rng.uniform(0, 2 * np.pi)


def _corner(rng: np.random.Generator, is_after_line: bool) -> float:
    if rng.random() < (0.25 if is_after_line else 0.6):
        return 0.0
    angle = np.pi / 2 if rng.random() < 0.5 else rng.uniform(1.2, 3.0)
    return rng.choice([-1, 1]) * angle


def _joined(rng: np.random.Generator, stroke: np.ndarray, others: Character) -> np.ndarray:
    """The stroke, moved to touch one of the others or to lie near them."""
    if not others:
        return stroke
    if rng.random() < 0.3:
        offset = complex(*rng.normal(0, 0.3, 2))
        return stroke - stroke.mean() + np.mean(others) + offset
    other = others[rng.integers(len(others))]
    own_place = 0 if rng.random() < 0.7 else _POINTS // 2
    other_place = rng.choice([0, -1, int(rng.integers(_POINTS))], p=[0.2, 0.2, 0.6])
    return stroke - stroke[own_place] + other[other_place]
