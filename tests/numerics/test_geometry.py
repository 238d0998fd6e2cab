import warnings

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from keras_sae._numerics import geometry
from keras_sae._numerics.neighbors import nearest, nearest_others, roughly_nearest_others
from tests.helpers import normal


@pytest.mark.parametrize("width", [2, 30])
def test_neighbours_are_those_of_the_whole_distance_matrix(width):
    rows = normal(50, width)
    queries = normal(7, width, seed=1).astype(float)
    distances = cdist(queries, rows)
    found = nearest(queries, rows, 3)
    np.testing.assert_array_equal(found.indices, distances.argsort(1)[:, :3])
    np.testing.assert_allclose(found.distances, np.sort(distances)[:, :3], rtol=1e-4)
    assert nearest(queries, rows[:2], 3).indices.shape == (7, 2)


def test_a_row_is_not_its_own_neighbour_but_its_copy_is():
    rows = np.array([[0.0], [0.0], [5.0], [7.0]])
    found = nearest_others(rows, 1)
    assert found.indices[:, 0].tolist() == [1, 0, 3, 2]
    assert found.distances[:, 0].tolist() == [0, 0, 2, 2]


@pytest.mark.parametrize(("rows", "count"), [(2, 15), (17, 15), (70, 1), (300, 15), (4103, 15)])
def test_the_quick_search_finds_the_same_neighbours(rows, count):
    x = normal(rows, 6)
    distances = cdist(x, x) + np.diag(np.full(rows, np.inf))
    expected = np.sort(distances)[:, : min(count, rows - 1)]
    found = roughly_nearest_others(x, count)
    np.testing.assert_allclose(found.distances, expected, atol=1e-4)
    np.testing.assert_allclose(np.take_along_axis(distances, found.indices, 1), expected, atol=1e-4)


def test_unit_length_leaves_zeros_and_takes_no_rows():
    assert geometry.unit_length(np.array([[3.0, 4], [0, 0]])).tolist() == [[0.6, 0.8], [0, 0]]
    assert geometry.unit_length(np.zeros((0, 2))).shape == (0, 2)


def test_principal_coordinates_keep_nine_tenths_of_the_variance_and_no_more_axes():
    x = normal(300, 80) * np.linspace(2, 1, 80) + 100
    variances = np.linalg.svd(x - x.mean(0), compute_uv=False) ** 2
    kept = np.cumsum(variances) / variances.sum()
    found = geometry.principal_coordinates(x)
    axes = found.shape[1]
    assert kept[axes - 2] < 0.9 <= kept[axes - 1]
    np.testing.assert_allclose(np.square(found).sum(0), variances[:axes], rtol=1e-3)


@pytest.mark.parametrize("width", [40, 1200])
def test_principal_coordinates_of_few_rows_keep_their_distances(width):
    x = normal(10, width)
    np.testing.assert_allclose(pdist(geometry.principal_coordinates(x)), pdist(x), rtol=1e-3)
    with warnings.catch_warnings(action="error"):
        assert not geometry.principal_coordinates(np.ones_like(x)).any()


@pytest.mark.parametrize("shrinkage", [0.0, 0.3])
def test_whitening_inverts_the_shrunk_covariance_within_the_classes(shrinkage):
    ids = np.arange(90) % 3
    x = (normal(90, 4) @ normal(4, 4, seed=1) + 5 * normal(3, 4, seed=2)[ids]).astype(float)
    means = np.array([x[ids == label].mean(0) for label in range(3)])
    covariance = np.cov(x - means[ids], rowvar=False, bias=True)
    shrunk = (1 - shrinkage) * covariance + shrinkage * np.trace(covariance) / 4 * np.eye(4)
    found = geometry.within_class_whitening(x, np.eye(4)[ids], shrinkage)  # one class is absent
    np.testing.assert_allclose(found.class_means[:3], means)
    np.testing.assert_allclose(found.matrix.T @ shrunk @ found.matrix, np.eye(4), atol=1e-6)


def test_one_row_a_class_is_whitened_alike_in_every_direction():
    matrix = geometry.within_class_whitening(normal(3, 4).astype(float), np.eye(3), 0.3).matrix
    assert np.linalg.cond(matrix) == pytest.approx(1)
