"""Drawings of random characters, by random hands and pens.

`points` are complex numbers, and have the axes drawing, stroke and point.
"""

from collections.abc import Iterator

import numpy as np

from tuning.generated.characters import ALONG, FAMILY, MOST_STROKES, Character, family, rounded

SIDE = 28

_WOBBLES = np.cos(np.pi * np.arange(1, 5)[:, None] * ALONG) / np.arange(1, 5)[:, None]
_END_POINTS = 4  # give the direction of a stroke's end
_OVERSHOOT = 0.04  # like the next, as a share of the character's side
_HOOK = 0.1
_PROPORTION = 0.1
_ROUNDING = np.array([rounded(point, 3) for point in np.eye(len(ALONG))])
_RIPPLES = 4  # sine waves in the field that bends a whole drawing
_CARELESSNESS = (0.3, 1.0)  # the range of a factor on all of a hand's faults


def batches(rng: np.random.Generator, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Drawings from 0 to 255, and their numbers of strokes less one, without end.

    Rows i and i + count / 2 of a batch show one character.
    """
    while True:
        characters = []
        for _ in range(count // 2 // FAMILY):
            characters += family(rng)
        points, is_drawn = _padded(characters + characters)
        # A turned or mirrored character is a new one, and costs nothing to invent.
        for quarters in range(4):
            for shapes in (points * 1j**quarters, points.conj() * 1j**quarters):
                drawn = _placed(
                    rng, _handwritten(rng, _in_own_style(rng, _boxed(shapes))), is_drawn
                )
                yield _inked(rng, drawn, is_drawn), is_drawn.sum(1) - 1


def _padded(characters: list[Character]) -> tuple[np.ndarray, np.ndarray]:
    """All points, and which strokes are drawn. The others repeat the first."""
    points = [strokes + strokes[:1] * (MOST_STROKES - len(strokes)) for strokes in characters]
    counts = np.array([len(strokes) for strokes in characters])
    return np.array(points, "complex64"), np.arange(MOST_STROKES) < counts[:, None]


def _boxed(points: np.ndarray) -> np.ndarray:
    """Centred, with a longer side of 1."""
    sides = np.maximum(np.ptp(points.real, axis=(1, 2)), np.ptp(points.imag, axis=(1, 2)))
    return (points - points.mean((1, 2), keepdims=True)) / sides[:, None, None]


def _in_own_style(rng: np.random.Generator, points: np.ndarray) -> np.ndarray:
    """Writers differ in where their strokes end, in how round they are, and in proportions."""
    count = len(points)
    for end, inner in ((0, _END_POINTS), (-1, -1 - _END_POINTS)):
        heading = np.exp(1j * np.angle(points[..., end] - points[..., inner]))
        overshoot = _OVERSHOOT * rng.laplace(size=heading.shape)
        hook = _HOOK * rng.normal(size=heading.shape) * (rng.random(heading.shape) < 0.3)
        nearness = 1 - np.abs(ALONG - ALONG[end])
        moves = overshoot[..., None] * nearness**4 + 1j * hook[..., None] * nearness**12
        points = points + heading[..., None] * moves
    points = points + rng.uniform(-0.3, 1, (count, 1, 1)) * (points @ _ROUNDING - points)
    return _in_proportion(rng, points.real) + 1j * _in_proportion(rng, points.imag)


def _in_proportion(rng: np.random.Generator, places: np.ndarray) -> np.ndarray:
    """Along one axis, some stretches get longer and others shorter."""
    stretch, skew, bulge = rng.normal(0, _PROPORTION, (3, len(places), 1, 1))
    bent = places + 0.6 * skew * np.cos(np.pi * places) + 0.3 * bulge * np.sin(2 * np.pi * places)
    return bent * np.exp(stretch)


def _handwritten(rng: np.random.Generator, points: np.ndarray) -> np.ndarray:
    """Each stroke wobbles and slips, and the whole is bent and slanted."""
    count = len(points)
    carelessness = rng.uniform(*_CARELESSNESS, (count, 1, 1))

    def noise(deviation: float, *shape: int) -> np.ndarray:
        real, imaginary = rng.normal(0, deviation, (2, count, *shape))
        return carelessness * (real + 1j * imaginary)

    centers = points.mean(2, keepdims=True)
    strokes = points - centers
    sizes = np.sqrt(np.abs(strokes).max(2, keepdims=True))
    strokes = strokes * (1 + noise(0.08, MOST_STROKES, 1))
    strokes = strokes + strokes.conj() * noise(0.06, MOST_STROKES, 1)
    strokes = strokes + sizes * (noise(0.05, MOST_STROKES, len(_WOBBLES)) @ _WOBBLES)
    points = strokes + centers + noise(0.025, MOST_STROKES, 1)
    for _ in range(_RIPPLES):
        phases = (points * noise(3.0, 1, 1)).real + rng.uniform(0, 2 * np.pi, (count, 1, 1))
        points = points + noise(0.028, 1, 1) * np.sin(phases)
    return points * (1 + noise(0.1, 1, 1)) + points.conj() * noise(0.11, 1, 1)


def _placed(rng: np.random.Generator, points: np.ndarray, is_drawn: np.ndarray) -> np.ndarray:
    """In pixels, about as large and as central as MNIST's digits."""
    count = len(points)
    points = _boxed(np.where(is_drawn[..., None], points, points[:, :1]))
    lengths = _lengths(points, is_drawn)
    centers = (points * lengths).sum((1, 2)) / lengths.sum((1, 2))
    sides = rng.triangular(16, 19, 24, count)
    shifts = rng.normal(0, 0.7, count) + 1j * rng.normal(0, 0.7, count)
    middle = (SIDE - 1) / 2 * (1 + 1j)
    return (points - centers[:, None, None]) * sides[:, None, None] + middle + shifts[:, None, None]


def _lengths(points: np.ndarray, is_drawn: np.ndarray) -> np.ndarray:
    """How much of a line each point stands for."""
    return np.abs(np.gradient(points, axis=2)) * is_drawn[..., None]


def _inked(rng: np.random.Generator, points: np.ndarray, is_drawn: np.ndarray) -> np.ndarray:
    """Each point leaves a Gaussian blot. A broad pen's blots are cut to a sharp edge."""
    count = len(points)
    lengths = _lengths(points, is_drawn).astype("float32")
    room = np.minimum(1, 45 / lengths.sum((1, 2)))  # long lines need a fine pen
    breadths = room * rng.beta(0.7, 1.4, count)
    gains = rng.uniform(0.55, 1.1, count) + 2 * breadths
    drawings = np.empty((count, SIDE, SIDE), "float32")
    for row, drawn in enumerate(is_drawn):
        radius = 0.42 + 0.6 * float(breadths[row])
        density = _density(points[row, drawn].ravel(), lengths[row, drawn].ravel(), radius)
        drawings[row] = gains[row] * (density - 0.25 * breadths[row])
    return 255 * np.clip(drawings, 0, 1)


def _density(points: np.ndarray, lengths: np.ndarray, radius: float) -> np.ndarray:
    """The sum of the blots, which is 1 along a straight line."""
    places = np.stack([points.imag, points.real]).astype("float32")
    distances = (np.arange(SIDE, dtype="float32")[:, None] - places[:, None]) / radius
    # Without the bound, the products are denormal numbers, which are slow.
    down, across = np.exp(-np.minimum(distances**2 / 2, 20))
    return (down * lengths) @ across.T / (np.sqrt(2 * np.pi) * radius)
