import keras
import numpy as np
import pytest
from scipy import special, stats
from sklearn.decomposition import PCA

from keras_sae import layers
from tests.helpers import loss_and_gradients, normal, randomize, to_numpy

X = normal(7, 5)


def penalized_dense(units, activation, **options):
    penalty = layers.AdversarialPenalty(keras.layers.Dense(units, activation), 0.5, **options)
    penalty.build(X.shape)
    randomize(penalty.layer)
    return penalty, *penalty.layer.get_weights()


def test_a_linear_classifier_is_pushed_straight_at_its_border():
    penalty, kernel, bias = penalized_dense(2, "softmax", radius=0.7)
    normal_vector = kernel[:, 1] - kernel[:, 0]
    side = np.sign(X @ normal_vector + bias[1] - bias[0])[:, None]
    moved = X - 0.7 * side * normal_vector / np.linalg.norm(normal_vector)
    p, q = (special.softmax(rows @ kernel + bias, axis=1) for rows in (X, moved))
    value, (by_kernel, *_) = loss_and_gradients(penalty, X)
    assert value == pytest.approx(0.5 * stats.entropy(p, q, axis=1).mean(), rel=1e-4)
    # Neither the clean prediction nor the step takes a gradient.
    np.testing.assert_allclose(by_kernel, 0.5 * moved.T @ (q - p) / len(X), atol=1e-5)


def test_a_linear_regression_pays_its_squared_slope():
    penalty, kernel, _ = penalized_dense(1, None, radius=0.7, task="regression")
    expected = 0.5 * 0.7**2 * np.square(kernel).sum()
    assert loss_and_gradients(penalty, X)[0] == pytest.approx(expected, rel=1e-4)


def test_one_label_is_a_choice_between_two_classes():
    penalty, kernel, bias = penalized_dense(1, "sigmoid", radius=0.7, task="multilabel")
    logit = X @ kernel + bias
    p, q = special.expit([logit, logit - 0.7 * np.sign(logit) * np.linalg.norm(kernel)])
    expected = 0.5 * (special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)).mean()
    assert loss_and_gradients(penalty, X)[0] == pytest.approx(expected, rel=1e-4)


def test_the_cluster_penalty_is_entropy_plus_the_distance_from_the_labels_shares():
    penalty, p = layers.ClusterPenalty(entropy=0.3, balance=2.0), special.softmax(X[:, :3], axis=1)
    penalty.build(p.shape)
    penalty.observe(np.array([0, 0, 0, 0, 1, -1]))
    penalty.observe(np.array([[0, 1, 0], [-1, -1, -1]]))
    shares = np.array([5, 3, 1]) / 9
    mean = (p.sum(0) + 3 * shares) / (len(p) + 3)
    expected = 0.3 * stats.entropy(p, axis=1).mean() + 2 * stats.entropy(shares, mean)
    assert loss_and_gradients(penalty, p)[0] == pytest.approx(expected, rel=1e-4)


def test_both_penalties_train_in_a_stock_model_cost_nothing_in_prediction_and_reload(tmp_path):
    classifier = layers.AdversarialPenalty(keras.layers.Dense(3, "softmax"), 2.0, radius=0.4)
    model = keras.Sequential([keras.Input((5,)), classifier, layers.ClusterPenalty(0.1, 0.2)])
    model.compile(keras.optimizers.SGD(0.0), "sparse_categorical_crossentropy")
    y = np.arange(7) % 3
    plain = -np.log(to_numpy(model(X))[np.arange(7), y]).mean()
    assert model.evaluate(X, y, verbose=0) == pytest.approx(plain, rel=1e-4)
    penalized = model.fit(X, y, verbose=0).history["loss"][0]
    assert penalized > plain + 0.05
    model.save(tmp_path / "model.keras")
    again = keras.saving.load_model(tmp_path / "model.keras").fit(X, y, verbose=0)
    assert again.history["loss"][0] == pytest.approx(penalized, rel=1e-4)


def test_principal_components_agree_with_scikit_learn_and_pad_with_zeros():
    x = normal(50, 3) * [5, 2, 1] @ normal(3, 8, seed=1) + 4
    layer = layers.PrincipalComponents(5)
    layer.adapt(x.reshape(50, 4, 2))
    found = to_numpy(layer(x.reshape(50, 4, 2).astype("float32")))
    np.testing.assert_allclose(abs(found[:, :3]), abs(PCA(3).fit_transform(x)), atol=1e-3)
    assert not found[:, 3:].any()


def test_neighbor_noise_learns_to_turn_rows_that_lie_on_circles():
    rng = np.random.default_rng(0)
    angle, radius = rng.uniform(0, 2 * np.pi, 600), rng.choice([1.0, 2.0], 600)
    level = np.where(radius == 1, 1.0, -1.0)  # so that neighbours by angle share a circle
    x = 100 * np.c_[radius * np.cos(angle), radius * np.sin(angle), level].astype("float32")
    noise = layers.NeighborNoise(1.0, flows=1, components=3)
    noise.adapt(x)
    moves = to_numpy(noise(x, training=True)) - x
    along = (moves[:, :2] * np.c_[-np.sin(angle), np.cos(angle)]).sum(1)
    assert np.square(along).sum() > 0.95 * np.square(moves).sum()
    # Seven neighbours among 300 rows on a circle lie within about 0.07 radians.
    assert 0.02 < (along / (100 * radius)).std() < 0.1
    np.testing.assert_array_equal(to_numpy(noise(x)), x)


@pytest.mark.parametrize("channels", [(), (3,)])
def test_a_warp_is_affine_about_the_centre_and_within_its_bounds(channels):
    # On a ramp, each pixel's value says where it was read from.
    down, across = np.mgrid[-20:21, -30:31].astype("float32")
    for ramp, slopes, side in ((across, [0, 1], 61), (down, [1, 0], 41)):
        x = np.tile(ramp.reshape(41, 61, *[1] * len(channels)), (64, 1, 1, *channels))
        warp = layers.RandomWarp(0.2, shift=0.1, seed=1)
        np.testing.assert_array_equal(to_numpy(warp(x)), x)
        middle = to_numpy(warp(x, training=True)).reshape(64, 41, 61, -1)[:, 16:25, 26:35, -1]
        places = np.c_[down[16:25, 26:35].ravel(), across[16:25, 26:35].ravel(), np.ones(81)]
        fits, errors, *_ = np.linalg.lstsq(places, middle.reshape(64, -1).T, rcond=None)
        assert errors.max() < 1e-4
        reach = np.abs(fits.T - [*slopes, 0]) / [0.2, 0.2, 0.1 * side]
        assert (reach.max(0) > 0.85).all() and reach.max() < 1.001
        assert 6 <= (reach.max(1) < 1e-4).sum() <= 26  # a quarter stay as they are
