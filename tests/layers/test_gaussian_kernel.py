import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel

from keras_sae.layers import GaussianKernel
from tests.helpers import normal, to_numpy


@pytest.mark.parametrize("are_rows", [False, True])
@pytest.mark.parametrize("offset", [0, 1000])
def test_features_and_widths_match_a_direct_computation(offset, are_rows):
    x = normal(40, 3) + offset
    kernel = GaussianKernel(12, bandwidth=0.7, neighbors=2, centers_are_rows=are_rows)
    kernel.adapt(x)
    centers = kernel.centers.numpy()
    assert len(np.unique(centers, axis=0)) == 12
    assert ((cdist(centers, x).min(1) == 0) == are_rows).all()
    widths = 0.7 * np.sort(cdist(centers, centers))[:, 2]
    expected = np.exp(-(cdist(x, centers) ** 2) / (2 * widths**2))
    np.testing.assert_allclose(to_numpy(kernel(x)), expected, atol=1e-4)


def test_centres_are_spread_like_the_rows_and_none_comes_near_an_odd_one():
    x = normal(300, 8)
    x[:150] += 10
    x[7] = -20
    kernel = GaussianKernel(1000, seed=0)
    kernel.adapt(np.r_[x, np.tile(x[7], (30, 1))])
    centers = kernel.centers.numpy()
    assert cdist(centers, x).min() > 0.1 and cdist(centers, x[[7]]).min() > 10
    upper = centers[centers.mean(1) > 5]
    assert len(upper) == pytest.approx(500, abs=40) and np.median(upper) == pytest.approx(10, 0.02)


@pytest.mark.parametrize("are_rows", [False, True])
@pytest.mark.parametrize("distinct", [1, 2, 5])
def test_duplicate_rows_and_constant_columns_stay_finite(distinct, are_rows):
    x = np.repeat(normal(distinct, 3), 10, axis=0)
    x[:, 1] = 4
    kernel = GaussianKernel(20, centers_are_rows=are_rows)
    kernel.adapt(x)
    features = to_numpy(kernel(x))
    assert np.isfinite(features).all()
    assert features.max(1).min() > (0.9999 if are_rows else 0)


@pytest.mark.tensorflow
def test_no_tensor_holds_rows_by_centers_by_features():
    import tensorflow as tf

    kernel = GaussianKernel(50)
    kernel.adapt(normal(60, 30))
    graph = tf.function(kernel).get_concrete_function(tf.TensorSpec((40, 30))).graph
    sizes = [t.shape.num_elements() or 0 for op in graph.get_operations() for t in op.outputs]
    assert max(sizes) == 40 * 50


def test_whitened_features_have_the_inner_products_of_an_svm_s_kernel():
    x, kernel = normal(200, 2) * 3 + 50, GaussianKernel(150, whiten=True)
    kernel.adapt(x)
    copy = GaussianKernel.from_config(kernel.get_config())
    copy.build(x.shape)
    copy.set_weights(kernel.get_weights())
    features = to_numpy(copy(x))
    expected = rbf_kernel(x.astype(float), gamma=1 / kernel.centers.numpy().var(0).sum())
    assert np.abs(features @ features.T - expected).mean() < 2e-3
