import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestCentroid

from keras_sae._numerics.graph import diffuse, neighbor_graph
from keras_sae._numerics.propagation import Propagation, balanced
from tests.helpers import normal


def test_the_graph_is_the_normalised_gaussian_affinity_of_the_nearest_rows():
    x = normal(30, 6)
    squared = cdist(x, x, "sqeuclidean") + np.diag(np.full(30, np.inf))
    radii = np.sort(squared)[:, [3]]
    weights = np.where(squared <= radii, np.exp(-3 * squared / radii), 0)
    weights += weights.T
    degrees = weights.sum(1)
    expected = weights / np.sqrt(np.outer(degrees, degrees))
    np.testing.assert_allclose(neighbor_graph(x, 4).toarray(), expected, atol=1e-5)


def test_a_graph_of_copies_is_finite():
    graph = neighbor_graph(np.repeat(normal(2, 3), 20, axis=0)).toarray()
    assert np.linalg.eigvalsh(graph).max() == pytest.approx(1, abs=1e-5)
    assert not graph[:20, 20:].any()


def test_diffusion_converges_to_the_closed_form_of_label_spreading():
    graph = neighbor_graph(normal(30, 6), 4)
    seeds = np.eye(30)[:, :2]
    expected = np.linalg.solve(np.eye(30) - 0.8 * graph.toarray(), seeds)
    np.testing.assert_allclose(diffuse(graph, seeds, 0.8, 100), expected, atol=1e-5)
    np.testing.assert_allclose(diffuse(graph, seeds, 0.8, 1), seeds + 0.8 * graph @ seeds)


def test_one_label_a_class_follows_two_moons():
    x, y = make_moons(400, noise=0.04, random_state=0)
    tips = [np.where(y == 0, x[:, 0], -9).argmax(), np.where(y == 1, x[:, 0], 9).argmin()]
    scores = diffuse(neighbor_graph(x, 8), np.eye(400)[:, tips], 0.99, 200)
    assert (scores.argmax(1) == y).all()
    assert NearestCentroid().fit(x[tips * 2] + 1e-6 * normal(4, 2), y[tips * 2]).score(x, y) < 0.7


def test_balancing_moves_the_classes_towards_their_shares_as_far_as_its_strength():
    scores = np.exp(normal(500, 3) + np.array([2, 0, 0]))
    shares = np.array([0.2, 0.3, 0.5])
    plain = scores / scores.sum(1, keepdims=True)
    np.testing.assert_allclose(balanced(scores, shares, strength=0), plain, rtol=1e-5)
    np.testing.assert_allclose(balanced(scores, shares, strength=1).mean(0), shares, atol=1e-4)
    assert 0.21 < balanced(scores, shares)[:, 0].mean() < 0.4 < plain[:, 0].mean()


def test_propagation_beats_the_labels_alone_and_gives_nothing_to_a_class_without_any():
    y = np.arange(600) % 4
    x = 0.35 * normal(4, 100, seed=1)[y] + normal(600, 100)
    rows = np.arange(8)
    p = Propagation(x).probabilities(rows, np.eye(5)[y[rows]], np.full(5, 0.2))
    alone = NearestCentroid().fit(x[rows], y[rows]).score(x, y)
    assert (p.argmax(1) == y).mean() > alone + 0.15
    np.testing.assert_allclose(p.sum(1), 1, rtol=1e-5)
    assert not p[:, 4].any()


@pytest.mark.parametrize(("topics", "labels"), [(80, 96), (15, 24)])
def test_a_graph_that_links_topics_and_not_classes_does_not_rule(topics, labels):
    y = np.arange(1200) % 3
    topic = np.random.default_rng(0).integers(topics, size=1200)
    x = normal(topics, 100, seed=1)[topic] + 0.35 * normal(3, 100, seed=2)[y]
    x += 0.6 * normal(1200, 100)
    rows = np.arange(labels)
    p = Propagation(x).probabilities(rows, np.eye(3)[y[rows]], np.full(3, 1 / 3))
    alone = LogisticRegression().fit(x[rows], y[rows]).score(x, y)
    assert (p.argmax(1) == y).mean() > alone - 0.01
