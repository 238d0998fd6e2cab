import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel

from keras_sae.layers import GaussianKernel
from tests.helpers import normal, to_numpy


@pytest.mark.parametrize("offset", [0, 1000])
def test_features_and_widths_match_a_direct_computation(offset):
    x, kernel = normal(40, 3) + offset, GaussianKernel(12, bandwidth=0.7, neighbors=2)
    kernel.adapt(x)
    centers = kernel.centers.numpy()
    assert len(np.unique(centers, axis=0)) == 12
    assert not cdist(centers, x).min(1).any()
    widths = 0.7 * np.sort(cdist(centers, centers))[:, 2]
    expected = np.exp(-(cdist(x, centers) ** 2) / (2 * widths**2))
    np.testing.assert_allclose(to_numpy(kernel(x)), expected, atol=1e-4)


@pytest.mark.parametrize("distinct", [1, 2, 5])
def test_duplicate_rows_and_constant_columns_stay_finite(distinct):
    x = np.repeat(normal(distinct, 3), 10, axis=0)
    x[:, 1] = 4
    kernel = GaussianKernel(20)
    kernel.adapt(x)
    features = to_numpy(kernel(x))
    assert np.isfinite(features).all()
    np.testing.assert_allclose(features.max(1), 1, atol=1e-4)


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
