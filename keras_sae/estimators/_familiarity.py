"""Learning a `Familiarity`, which keeps only means of ten training rows or more."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from keras_sae._numerics import folds, geometry, summaries
from keras_sae._numerics.graph import NEIGHBORS, diffuse, neighbor_graph
from keras_sae._prediction.familiarity import Familiarity, Reference, coordinates
from keras_sae._tables import Preparation
from keras_sae.estimators._training_set import TrainingSet

# Bounds on the time of a fit, and on the size of the saved model.
_MOST_GRAPH_ROWS = 12_000
_MOST_GRAPH_VALUES = 2**23
_MOST_WHITENED_COLUMNS = 1000
_SCALE_ROWS = 2000  # set the score's zero and unit

# Of each signal, as a share of its mean. A few categories may put all rows equally far out.
_LEAST_DEVIATIONS = np.array([0.02, 0.02, 0])

# A row is unlike anything seen if it lies further out than this share of the training rows, by so
# many deviations. A fixed number of those would not do, since angles are bounded.
_FAMILIAR_SHARE = 0.99
_FAR_MARGIN = 0.1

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


def learn(
    training: TrainingSet, preparation: Preparation, compares_angles: bool, rng: np.random.Generator
) -> Familiarity:
    x, labels = _sample(training, rng)
    one_hot = _category_edges(preparation)
    z = coordinates(x, training.metric, compares_angles, one_hot)
    points = geometry.principal_directions(z) if compares_angles else z
    spans = _spans_among_coordinates(preparation)
    z = _without_few_values(z, spans)
    groups = summaries.groups(_with_gaps_apart(points, z, spans))
    nodes = _nodes(z, groups, spans)
    reference = Reference(training.metric, compares_angles, nodes, np.zeros(len(nodes)), one_hot)
    reach_weight = 0.0
    if labels is not None and len(labels) > 1 and len(z) > 2 * NEIGHBORS:
        graph = neighbor_graph(points)
        seeds = np.pad(labels, [(0, len(z) - len(labels)), (0, 0)])
        reference = replace(reference, reach=summaries.means(_reach(graph, seeds), groups))
        reference = _with_classes(reference, z, groups, _guesses(graph, seeds))
        reach_weight = _reach_weight(graph, seeds, len(labels))

    rows = rng.permutation(len(x))[:_SCALE_ROWS]
    # Where most rows have copies, a new row is likely one too, and has drawn its node as well.
    own = groups[rows] if 2 * len(x) > _sample_size(training) else None
    return _scaled(reference, reference.signals(x[rows], own), reach_weight)


def _scaled(reference: Reference, signals: np.ndarray, reach_weight: float) -> Familiarity:
    """With the zero and the unit of these training rows' signals."""
    deviations = np.maximum(signals.std(0), _LEAST_DEVIATIONS * signals.mean(0))
    varies = deviations > 1e-6
    weights = np.array([_ROW_DISTANCE_WEIGHT, _CLASS_DISTANCE_WEIGHT, reach_weight])
    weights = np.divide(weights, deviations, out=np.zeros(3), where=varies)
    unscaled = Familiarity(reference, np.median(signals, axis=0), weights)

    joined = unscaled.joined(signals)
    spread = float(joined.std()) if joined.std() > 1e-3 else 1.0
    far_from = float(np.quantile(signals[:, 0], _FAMILIAR_SHARE)) + _FAR_MARGIN * deviations[0]
    return replace(unscaled, middle=float(np.median(joined)), spread=spread, far_from=far_from)


def _sample_size(training: TrainingSet) -> int:
    rows, width = training.x.shape
    return min(rows, _MOST_GRAPH_ROWS, _MOST_GRAPH_VALUES // width)


def _sample(
    training: TrainingSet, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None]:
    """Distinct rows, the labeled ones first, and the one-hot labels of those if any."""
    most = _sample_size(training)
    unlabeled = rng.permutation(np.sort(training.unlabeled))
    labeled, y = training.examples()
    labeled = labeled[: max(most // 2, most - len(unlabeled))]
    x = training.x[np.r_[labeled, unlabeled][:most]]
    distinct = summaries.distinct(geometry.in_metric(x, training.metric))
    if training.task.class_ids is None:
        return x[distinct], None
    return x[distinct], y[distinct[distinct < len(labeled)]]


def _category_edges(preparation: Preparation) -> np.ndarray | None:
    """Beside vectors, other columns do not count."""
    spans = preparation.category_spans()
    if preparation.has_vectors or not spans:
        return None
    return np.array([(span.start, span.stop) for span in spans])


def _spans_among_coordinates(preparation: Preparation) -> list[slice]:
    """Of each column of vectors; or else one span, of the whole row."""
    skipped = preparation.plain_width
    spans = [slice(s.start - skipped, s.stop - skipped) for s in preparation.vector_spans()]
    return spans or [slice(None)]


def _without_few_values(z: np.ndarray, spans: list[slice]) -> np.ndarray:
    """With zeros in each span that has under ten distinct values, whose mean would show them."""
    z = z.copy()
    for span in spans:
        if len(summaries.distinct(z[:, span])) < summaries.LEAST_ROWS:
            z[:, span] = 0
    return z


def _with_gaps_apart(points: np.ndarray, z: np.ndarray, spans: list[slice]) -> np.ndarray:
    """So that the rows which fill a column form groups of their own, and keep their means."""
    if len(spans) == 1:
        return points
    far = 2 * np.linalg.norm(points - points.mean(0), axis=1).max()
    return np.column_stack([points, *(far * z[:, span].any(1) for span in spans)])


def _nodes(z: np.ndarray, groups: np.ndarray, spans: list[slice]) -> np.ndarray:
    """Each group's mean. Beside nine gaps, one text's vector would be that mean's direction."""
    members = (z[groups == group] for group in range(groups.max() + 1))
    return np.array([_without_few_values(rows, spans).mean(0) for rows in members])


def _with_classes(
    reference: Reference, z: np.ndarray, groups: np.ndarray, guesses: np.ndarray
) -> Reference:
    """A class's mean is that of whole groups, so no difference of the two gives a row away."""
    if z.shape[1] > _MOST_WHITENED_COLUMNS:
        return reference
    whitening = geometry.within_class_whitening(z, guesses, _SHRINKAGE).matrix
    # The same distances, under a matrix whose columns are no odd row's direction.
    whitening = whitening @ geometry.unit_length(whitening.T)
    _, classes = np.unique(summaries.means(guesses, groups).argmax(1), return_inverse=True)
    means = summaries.means(reference.nodes, classes)
    return replace(reference, whitening=whitening, means=means @ whitening)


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
