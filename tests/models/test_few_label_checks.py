"""What tells a user the truth about few labels: comparisons, calibration and loud mistakes."""

import keras
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from keras_sae import layers, metrics, models
from keras_sae._numerics.linearity import classifier_if_enough, regressor_if_enough
from tests.helpers import assert_same_weights, blobs, normal, quick, to_numpy

X, Y = blobs()
FEW = np.where(np.arange(96) < 12, Y, -1)


@pytest.mark.slow
def test_a_label_of_weight_zero_trains_as_no_label():
    def fitted(y, weights):
        keras.utils.set_random_seed(0)
        model = quick(models.semi_supervised_sae(6, num_classes=3, units=8))
        model.fit(X, y, 32, 2, verbose=0, sample_weight=weights)
        return model

    wrong = np.where(FEW < 0, 0, FEW)
    assert_same_weights(fitted(wrong, FEW >= 0), fitted(FEW, np.ones(96)), atol=1e-6)


@pytest.mark.slow
def test_a_fine_tuned_model_is_calibrated_from_its_pretrained_weights(tmp_path):
    y = np.arange(900) % 6
    x = normal(900, 40)
    x[:, :6] += 2.5 * np.eye(6)[y]
    pretrained = models.dense_sae(40, num_classes=6, units=6, activation="linear")
    pretrained.adapt(x)
    pretrained.encoder.set_weights([np.eye(40, 6), np.zeros(6)])
    model = pretrained.with_head(num_classes=6)
    model.encoder.trainable = False
    model.compile(keras.optimizers.Adam(0.1))
    quick(model).fit(x[:60], y[:60], 60, 40, verbose=0)
    model.encoder.trainable = True
    model.compile(keras.optimizers.Adam(1e-4))
    quick(model).fit(x[:60], y[:60], 60, verbose=0)
    model.save(tmp_path / "model.keras")

    model.calibrate(x[:60], y[:60], folds=2)
    predicted = to_numpy(model(x[60:])["prediction"])
    accuracy = (predicted.argmax(1) == y[60:]).mean()
    assert accuracy > 0.7 and predicted.max(1).mean() == pytest.approx(accuracy, abs=0.1)
    with pytest.warns(UserWarning, match="before you save it"):
        keras.saving.load_model(tmp_path / "model.keras").calibrate(
            x[:60], y[:60], folds=2, epochs=0
        )


@pytest.mark.parametrize(
    "make",
    [lambda: layers.PrincipalComponents(2), lambda: layers.NeighborNoise(components=4, flows=1)],
)
def test_a_plain_model_refuses_a_layer_that_is_not_adapted(make, tmp_path):
    def plain():
        model = keras.Sequential([keras.Input((6,)), make(), keras.layers.Dense(3)])
        model.compile("sgd", "mse")
        return model

    targets = np.eye(3)[Y]
    with pytest.raises(ValueError, match="has not been adapted"):
        plain().fit(X, targets, verbose=0)
    model = plain()
    model.layers[0].adapt(X)
    model.save(tmp_path / "model.keras")
    copy = plain()
    copy.set_weights(model.get_weights())
    for ready in (keras.saving.load_model(tmp_path / "model.keras"), copy):
        assert np.isfinite(ready.train_on_batch(X, targets))


def test_a_projection_that_is_not_adapted_warns_outside_of_training():
    with pytest.warns(UserWarning, match="has not been adapted"):
        layers.PrincipalComponents(2)(X)


SCORES = [[0.9, 0.1], [0.2, 0.8], [0.6, 0.4], [0.3, 0.7]]


@pytest.mark.parametrize(
    ("labels", "scores"),
    [
        ([0, -1, 1, 1], SCORES),
        ([[0], [np.nan], [1], [1]], SCORES),
        ([[1, 0], [-1, -1], [0, 1], [0, 1]], SCORES),
        ([0, -1, 1, 1], [[0.1], [0.8], [0.4], [0.7]]),
    ],
)
def test_labeled_accuracy_skips_the_unlabeled(labels, scores):
    arrays = np.array(labels), np.array(scores)
    assert to_numpy(metrics.LabeledAccuracy()(*arrays)) == pytest.approx(2 / 3)
    weighted = metrics.LabeledAccuracy()(*arrays, sample_weight=np.array([1, 9, 2, 1]))
    assert to_numpy(weighted) == pytest.approx(0.5)


def test_regression_targets_that_are_mostly_minus_one_are_named():
    model = quick(models.dense_sae(6, num_targets=1, units=2))
    with pytest.warns(UserWarning, match="88% of the regression's targets are exactly -1"):
        model.fit(X, np.where(FEW < 0, -1, X[:, 0]), epochs=0, verbose=0)


def overlapping(rows=1500):
    x = normal(rows, 20)
    return x, (x[:, :3].sum(1) + 1.5 * normal(rows, seed=1) > 0).astype(int)


def test_a_linear_model_is_enough_only_for_classes_that_overlap_along_a_line():
    x, y = overlapping(600)
    crossed = (x[:, 0] * x[:, 1] > 0).astype(int)
    apart = x + 3 * y[:, None]
    cases = [(x, y), (x[:, :2], crossed), (apart, y)]
    found = [classifier_if_enough(x, np.where(np.arange(600) < 100, y, -1)) for x, y in cases]
    assert [model is not None for model in found] == [True, False, False]


def test_a_linear_regressor_is_enough_unless_the_targets_bend():
    x = normal(200, 3)
    noise = normal(200, 1, seed=1)
    assert regressor_if_enough(x, x[:, :1] + noise).coef_.ravel() == pytest.approx(
        [1, 0, 0], abs=0.15
    )
    assert regressor_if_enough(x, np.square(x[:, :1]) + noise) is None


@pytest.mark.slow
def test_a_loss_of_the_users_own_gets_no_linear_term():
    x = normal(300, 5)
    y = np.where(np.arange(300) < 100, x[:, 0] + 2 * normal(300, seed=1), np.nan)
    model = quick(models.semi_supervised_sae(5, num_targets=1, units=4, radius=0))
    assert "linear_loss" in model.fit(x, y, 400, verbose=0).history
    model.compile("adam", "mae")
    assert "linear_loss" not in quick(model).fit(x, y, 400, verbose=0).history


@pytest.mark.slow
def test_on_overlapping_classes_the_recipe_is_level_with_logistic_regression():
    x, y = overlapping()
    model = quick(models.semi_supervised_sae(20, num_classes=2, units=32))
    history = model.fit(x, np.where(np.arange(1500) < 80, y, -1), epochs=8, verbose=0).history
    linear = LogisticRegression(C=0.1).fit(x[:80], y[:80]).score(x[80:], y[80:])
    found = (to_numpy(model(x[80:])["prediction"]).argmax(1) == y[80:]).mean()
    assert "linear_loss" in history and found > linear - 0.025


@pytest.mark.slow
def test_compare_scores_held_out_rows_and_leaves_the_model_alone():
    x = normal(400, 2)
    y = (x[:, 0] * x[:, 1] > 0).astype(int)
    model = quick(models.dense_sae(2, num_classes=2, units=32, learning_rate=0.05))
    before = model.get_weights()
    table = models.compare(model, x, np.where(np.arange(400) < 120, y, -1), folds=2, epochs=8)
    assert list(table.index) == ["model", "labels alone", "linear"]
    assert list(table) == ["accuracy", "accuracy_std", "average_precision", "average_precision_std"]
    assert table["accuracy"][:2].min() > 0.8 and table["accuracy"]["linear"] < 0.7
    assert_same_weights(model, before)


@pytest.mark.slow
def test_compare_finds_nothing_in_noise_that_a_loaded_network_has_memorised(tmp_path):
    x = normal(120, 30)
    y = np.where(np.arange(120) < 60, normal(120, seed=1), np.nan)
    model = models.dense_sae(30, num_targets=1, units=64, learning_rate=0.02)
    quick(model).fit(x, y, epochs=20, verbose=0)
    model.save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras", compile=False)
    model.compile(keras.optimizers.Adam(1e-3))
    assert models.compare(quick(model), x, y, folds=2, epochs=20)["r2"].max() < 0.2
