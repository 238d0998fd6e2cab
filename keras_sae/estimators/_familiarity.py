"""How unlike any known class a row is. Three signs add up, each in deviations of training rows.

- It lies far from the training rows.
- It lies far from every class's mean, by the Mahalanobis distance (Lee et al. 2018).
- Little reaches it from the labeled rows along the neighbour graph. This alone finds a class
  that occurs among the unlabeled rows, which the other two take for ordinary.
"""

import numpy as np

from keras_sae import _graph
from keras_sae.estimators._propagation import discriminant

Stored = dict[str, np.ndarray]
_GRAPH_ROWS, _STORED_ROWS, _STORED_VALUES, _NEIGHBORS = 12_000, 6000, 2**21, 4
_MOST_WHITENED_COLUMNS = 1000


def learn(
    x: np.ndarray,
    labeled: np.ndarray,
    y: np.ndarray | None,
    metric: np.ndarray,
    is_wide: bool,
    rng: np.random.Generator,
) -> Stored:
    """`y` has one-hot labels for the rows at `labeled`, which are in random order."""
    most = min(_GRAPH_ROWS, 2**23 // x.shape[1])
    others = rng.permutation(np.setdiff1d(np.arange(len(x)), labeled))
    labeled = labeled[: max(most // 2, most - len(others))]
    rows = x[np.r_[labeled, others][:most]]
    stored = {"metric": metric, "is_wide": np.array(float(is_wide))}
    z, reach, weight = _placed(stored, rows), np.zeros(len(rows)), 0.0
    if y is not None and len(rows) > 2 * _graph.NEIGHBORS:
        graph = _graph.links(_graph.on_sphere(_graph.leading(z)) if is_wide else z)
        seeds = np.pad(y[: len(labeled)], [(0, len(rows) - len(labeled)), (0, 0)])
        reach, weight = _reach(graph, seeds, len(labeled))
        if z.shape[1] <= _MOST_WHITENED_COLUMNS:
            flow = _graph.spread(graph, seeds[:, seeds.any(0)], 0.9, 15)
            guesses = np.eye(flow.shape[1], dtype="float32")[(flow / flow.sum(0)).argmax(1)]
            means, stored["whitening"] = discriminant(z, guesses[:, guesses.any(0)], shrinkage=0.5)
            stored["means"] = means @ stored["whitening"]
    kept = rng.permutation(len(rows))[: min(_STORED_ROWS, _STORED_VALUES // z.shape[1])]
    stored |= {"nodes": z[kept], "reach": reach[kept]}
    signs = _signs(stored, rows[rng.permutation(len(rows))[:2000]])
    weights = np.array([1.0, 1.0, weight]) / np.maximum(signs.std(0), 1e-6) * (signs.std(0) > 1e-6)
    total = signs @ weights
    spread = total.std() or 1.0
    return stored | {"weights": weights / spread, "middle": np.array(np.median(total) / spread)}


def scores(stored: Stored, x: np.ndarray) -> np.ndarray:
    return (_signs(stored, x) @ stored["weights"] - stored["middle"]).astype("float32")


def _placed(stored: Stored, x: np.ndarray) -> np.ndarray:
    z = (x * stored["metric"])[:, stored["metric"] > 0]
    return _graph.on_sphere(z) if stored["is_wide"] else z


def _signs(stored: Stored, x: np.ndarray) -> np.ndarray:
    z = _placed(stored, x)
    places, squares = _graph.nearest(z, stored["nodes"], _NEIGHBORS + 1)
    # A training row is not made familiar by itself.
    is_itself = squares[:, :1] < 1e-4 * np.square(z).sum(1, keepdims=True)
    places, squares = (np.where(is_itself, a[:, 1:], a[:, :-1]) for a in (places, squares))
    to_class = np.zeros(len(z))
    if "means" in stored:
        to_class = np.sqrt(_graph.nearest(z @ stored["whitening"], stored["means"], 1)[1][:, 0])
    return np.c_[np.sqrt(squares).mean(1), to_class, -stored["reach"][places].mean(1)]


def _reach(graph: np.ndarray, seeds: np.ndarray, labeled: int) -> tuple[np.ndarray, float]:
    """The log of what arrives at each row, and how much that should count.

    It counts for much if less arrives at the unlabeled rows than at labeled ones that are held
    out: some of the former then belong to no known class.
    """
    source, half = (seeds / np.maximum(seeds.sum(0), 1)).sum(1), np.arange(len(seeds)) % 2
    flow = _graph.spread(
        graph, np.c_[source * half, source * (1 - half), np.ones(len(seeds))], 0.99, 100
    )
    flow = flow[:, :2] / flow[:, 2:] + 1e-4 * source.mean()
    by_half = []
    for index in (0, 1):
        held_out, unlabeled = flow[index:labeled:2, index], np.sort(flow[labeled:, index])
        by_half += (np.searchsorted(unlabeled, held_out) / max(1, len(unlabeled))).tolist()
    excess = np.mean(by_half) - 0.5 - 0.15 / labeled**0.5
    return np.log(flow.sum(1)), float(np.clip(40 * excess, 0.25, 5)) * (len(seeds) > labeled)
