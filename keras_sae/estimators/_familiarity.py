"""Learning a `Familiarity` from the training rows."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from keras_sae._numerics import folds, geometry
from keras_sae._numerics.graph import NEIGHBORS, diffuse, neighbor_graph
from keras_sae._prediction.familiarity import Familiarity, Reference, coordinates
from keras_sae.estimators._training_set import TrainingSet

# Bounds on the time of a fit, and on the size of the saved model.
_MOST_GRAPH_ROWS = 12_000
_MOST_GRAPH_VALUES = 2**23
_MOST_NODES = 6000
_MOST_NODE_VALUES = 2**21
_MOST_WHITENED_COLUMNS = 1000
_SCALE_ROWS = 2000  # set the score's zero and unit

_SHRINKAGE = 0.5
_ROW_DISTANCE_WEIGHT = 0.8
_CLASS_DISTANCE_WEIGHT = 0.4

# Labels spread far, and what arrives is then averaged over each row's surroundings.
_SPREADING_ALPHA = 0.9
_SPREADING_STEPS = 15
_SMOOTHING_ALPHA = 0.8
_SMOOTHING_STEPS = 8
_LEAST_REACH = 1e-3  # as a fraction of an even spread over all rows

# The weight of the reach grows by up to the second, as labels avoid the least reached rows.
_LEAST_REACH_WEIGHT = 0.55
_FURTHER_REACH_WEIGHT = 2.6
_LEAST_REACHED = 0.25  # the fraction of the unlabeled rows that counts as such
_PRIOR_LABELS = 20  # imaginary ones, half as common there as elsewhere, for when labels are few


def learn(training: TrainingSet, compares_angles: bool, rng: np.random.Generator) -> Familiarity:
    x, one_hot = _sample(training, rng)
    reference, reach_weight = _reference(x, one_hot, training.metric, compares_angles, rng)

    signals = reference.signals(x[rng.permutation(len(x))[:_SCALE_ROWS]])
    deviations = signals.std(0)
    varies = deviations > 1e-6
    weights = np.array([_ROW_DISTANCE_WEIGHT, _CLASS_DISTANCE_WEIGHT, reach_weight])
    weights = np.divide(weights, deviations, out=np.zeros(3), where=varies)
    unscaled = Familiarity(reference, np.median(signals, axis=0), weights)

    joined = unscaled.joined(signals)
    return replace(unscaled, middle=float(np.median(joined)), spread=float(joined.std()) or 1.0)


def _sample(
    training: TrainingSet, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None]:
    """Rows for the graph, the labeled ones first, and the one-hot labels of those if any."""
    most = min(_MOST_GRAPH_ROWS, _MOST_GRAPH_VALUES // training.x.shape[1])
    unlabeled = rng.permutation(np.sort(training.unlabeled))
    labeled, y = training.examples()
    labeled = labeled[: max(most // 2, most - len(unlabeled))]
    x = training.x[np.r_[labeled, unlabeled][:most]]
    if training.task.class_ids is None:
        return x, None
    return x, y[: len(labeled)]


def _reference(
    x: np.ndarray,
    one_hot: np.ndarray | None,
    metric: np.ndarray,
    compares_angles: bool,
    rng: np.random.Generator,
) -> tuple[Reference, float]:
    """What to store of these rows, and the weight that their reach deserves."""
    z = coordinates(x, metric, compares_angles)
    kept = rng.permutation(len(z))[: min(_MOST_NODES, _MOST_NODE_VALUES // z.shape[1])]
    if one_hot is None or len(z) <= 2 * NEIGHBORS:
        return Reference(metric, compares_angles, z[kept], np.zeros(len(kept))), 0.0

    points = geometry.principal_directions(z) if compares_angles else z
    graph = neighbor_graph(points)
    seeds = np.pad(one_hot, [(0, len(z) - len(one_hot)), (0, 0)])
    reference = Reference(metric, compares_angles, z[kept], _reach(graph, seeds)[kept])
    if z.shape[1] <= _MOST_WHITENED_COLUMNS:
        means, whitening = geometry.within_class_whitening(z, _guesses(graph, seeds), _SHRINKAGE)
        reference = replace(reference, whitening=whitening, means=means @ whitening)
    return reference, _reach_weight(graph, seeds, len(one_hot))


def _arrivals(graph: sparse.csr_array, seeds: np.ndarray) -> np.ndarray:
    """For each class that has a label, the fraction of its labels' mass that ends at each row."""
    arrived = diffuse(graph, seeds[:, seeds.any(0)], _SPREADING_ALPHA, _SPREADING_STEPS)
    return arrived / arrived.sum(0)


def _guesses(graph: sparse.csr_array, seeds: np.ndarray) -> np.ndarray:
    """Each row's likeliest class, one-hot, without the classes that no row has."""
    arrivals = _arrivals(graph, seeds)
    guesses = np.eye(arrivals.shape[1], dtype="float32")[arrivals.argmax(1)]
    return guesses[:, guesses.any(0)]


def _reach(graph: sparse.csr_array, seeds: np.ndarray) -> np.ndarray:
    """The log of what arrives around each row, from the class that sends most."""
    ones = np.ones((len(seeds), 1), "float32")
    around = diffuse(graph, _arrivals(graph, seeds), _SMOOTHING_ALPHA, _SMOOTHING_STEPS)
    surroundings = diffuse(graph, ones, _SMOOTHING_ALPHA, _SMOOTHING_STEPS)[:, 0]
    return np.log(around.max(1) / surroundings + _LEAST_REACH / len(seeds))


def _reach_weight(graph: sparse.csr_array, seeds: np.ndarray, labels: int) -> float:
    """High if held-out labels are rare among the least reached rows, which are then of no class."""
    if labels == len(seeds):
        return 0.0
    ranks = _held_out_ranks(graph, seeds, labels)
    # A triangular kernel at rank 0, under which evenly spread ranks have a mean of 1.
    densities = 2 / _LEAST_REACHED * np.maximum(1 - ranks / _LEAST_REACHED, 0)
    density = (densities.sum() + _PRIOR_LABELS / 2) / (len(ranks) + _PRIOR_LABELS)
    rarity = max(0.0, 1 - float(density))
    return _LEAST_REACH_WEIGHT + _FURTHER_REACH_WEIGHT * rarity**2


def _held_out_ranks(graph: sparse.csr_array, seeds: np.ndarray, labels: int) -> np.ndarray:
    """For each label that can be held out, the fraction of unlabeled rows that is reached less."""
    ids = seeds[:labels].argmax(1)
    is_scorable = folds.has_second_label(ids)
    ranks = []
    for _, held_out in folds.over_labeled_rows(np.ones(labels, bool), ids, count=2, seed=0):
        remaining = seeds.copy()
        remaining[held_out] = 0
        reach = _reach(graph, remaining)
        of_unlabeled = np.sort(reach[labels:])
        of_held_out = reach[held_out[is_scorable[held_out]]]
        ranks.append(of_unlabeled.searchsorted(of_held_out) / len(of_unlabeled))
    return np.concatenate(ranks)
