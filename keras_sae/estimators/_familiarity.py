"""How unlike any known class a row is: a soft maximum of two signs, in training rows' deviations.

- It lies far from the training rows, and from every class's mean by the Mahalanobis distance (Lee
  et al. 2018).
- No class's labels reach it along the neighbour graph. This alone finds a class that occurs among
  the unlabeled rows, which the first takes for ordinary.
"""

import numpy as np

from keras_sae._numerics import folds, geometry
from keras_sae._numerics.graph import NEIGHBORS, diffuse, neighbor_graph
from keras_sae._numerics.neighbors import nearest

Stored = dict[str, np.ndarray]
_GRAPH_ROWS, _STORED_ROWS, _STORED_VALUES, _NEIGHBORS = 12_000, 6000, 2**21, 4
_MOST_WHITENED_COLUMNS = 1000
_FAR_WEIGHTS = (0.8, 0.4)  # of the distances to the rows, and to the means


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
    if y is not None and len(rows) > 2 * NEIGHBORS:
        graph = neighbor_graph(geometry.principal_directions(z) if is_wide else z)
        seeds = np.pad(y[: len(labeled)], [(0, len(rows) - len(labeled)), (0, 0)])
        reach, weight = _reach(graph, seeds), _weight_of_reach(graph, seeds, len(labeled))
        if z.shape[1] <= _MOST_WHITENED_COLUMNS:
            flow = diffuse(graph, seeds[:, seeds.any(0)], 0.9, 15)
            guesses = np.eye(flow.shape[1], dtype="float32")[(flow / flow.sum(0)).argmax(1)]
            means, stored["whitening"] = geometry.within_class_whitening(
                z, guesses[:, guesses.any(0)], shrinkage=0.5
            )
            stored["means"] = means @ stored["whitening"]
    kept = rng.permutation(len(rows))[: min(_STORED_ROWS, _STORED_VALUES // z.shape[1])]
    stored |= {"nodes": z[kept], "reach": reach[kept]}
    signs = _signs(stored, rows[rng.permutation(len(rows))[:2000]])
    varies = signs.std(0) > 1e-6
    weights = np.array([*_FAR_WEIGHTS, weight]) * varies / np.where(varies, signs.std(0), 1)
    stored |= {"centers": np.median(signs, axis=0), "weights": weights}
    total = _joined(stored, signs)
    return stored | {"middle": np.array(np.median(total)), "spread": np.array(total.std() or 1.0)}


def scores(stored: Stored, x: np.ndarray) -> np.ndarray:
    total = _joined(stored, _signs(stored, x))
    return ((total - stored["middle"]) / stored["spread"]).astype("float32")


def _joined(stored: Stored, signs: np.ndarray) -> np.ndarray:
    parts = (signs - stored["centers"]) * stored["weights"]
    far, unreached = parts[:, :2].sum(1), parts[:, 2]
    return np.logaddexp(2 * far, 2 * unreached) / 2 if stored["weights"][2] else far


def _placed(stored: Stored, x: np.ndarray) -> np.ndarray:
    z = (x * stored["metric"])[:, stored["metric"] > 0]
    return geometry.unit_length(z) if stored["is_wide"] else z


def _signs(stored: Stored, x: np.ndarray) -> np.ndarray:
    z = _placed(stored, x)
    places, distances = nearest(z, stored["nodes"], _NEIGHBORS + 1)
    squares = np.square(distances)
    # A training row is not made familiar by itself.
    is_itself = squares[:, :1] < 1e-4 * np.square(z).sum(1, keepdims=True)
    places, squares = (np.where(is_itself, a[:, 1:], a[:, :-1]) for a in (places, squares))
    to_class = np.zeros(len(z))
    if "means" in stored:
        to_class = nearest(z @ stored["whitening"], stored["means"], 1)[1][:, 0]
    return np.c_[np.sqrt(squares).mean(1), to_class, -stored["reach"][places].mean(1)]


def _reach(graph: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The log of what arrives around each row, from the class that sends most."""
    flow = diffuse(graph, seeds[:, seeds.any(0)], 0.9, 15)
    around = diffuse(graph, np.c_[flow / flow.sum(0), np.ones(len(flow), "float32")], 0.8, 8)
    return np.log(around[:, :-1].max(1) / around[:, -1] + 1e-3 / len(flow))


def _weight_of_reach(graph: np.ndarray, seeds: np.ndarray, labeled: int) -> float:
    """High if held-out labeled rows are rare among the least reached, which are of no class."""
    if labeled == len(seeds):
        return 0.0
    ids, ranks = seeds[:labeled].argmax(1), []
    for _, held_out in folds.over_labeled_rows(np.ones(labeled, bool), ids, 2, 0):
        reach = _reach(graph, seeds * ~np.isin(np.arange(len(seeds)), held_out)[:, None])
        says = held_out[np.bincount(ids)[ids[held_out]] > 1]
        ranks += (
            np.sort(reach[labeled:]).searchsorted(reach[says]) / len(reach[labeled:])
        ).tolist()
    # Evenly spread ranks give 1. Twenty imaginary rows give a half, for when labels are few.
    presence = (np.maximum(8 - 32 * np.array(ranks), 0).sum() + 10) / (len(ranks) + 20)
    return 0.55 + 2.6 * max(0.0, 1 - float(presence)) ** 2
