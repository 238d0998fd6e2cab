"""The one network: its mathematics, and that it keeps what its teachers knew."""

import keras
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

from keras_sae._prediction.network import Network
from keras_sae.estimators import SAEClassifier, SAERegressor
from keras_sae.estimators._distillation import descent
from tests.helpers import normal

LOSSES = {
    "classification": lambda scores, y: -(y * special.log_softmax(scores, 1)).sum(1),
    "multilabel": lambda scores, y: (np.logaddexp(0, scores) - y * scores).sum(1),
    "regression": lambda scores, y: np.square(scores - y).sum(1) / 2,
}


@pytest.mark.parametrize("task", LOSSES)
def test_the_gradients_are_those_of_the_supervised_autoencoder_s_loss(task):
    shapes = [(5, 4), (4,), (4, 3), (3,), (3, 2), (2,), (3, 5), (5,)]
    edges = np.cumsum([np.prod(shape) for shape in shapes])
    x = normal(7, 5).astype(float)
    answers = special.softmax(normal(7, 2, seed=1).astype(float), 1)

    def weights_of(flat):
        parts = np.split(flat, edges[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    def loss(flat):
        w = weights_of(flat)
        codes = x
        for kernel, bias in (w[:2], w[2:4]):
            codes = (codes @ kernel + bias) * special.expit(codes @ kernel + bias)
        reconstruction = np.square(codes @ w[6] + w[7] - x).mean()
        prediction = LOSSES[task](codes @ w[4] + w[5], answers).mean()
        return prediction + descent.RECONSTRUCTION_WEIGHT * reconstruction

    flat = normal(edges[-1], seed=2).astype(float)
    found = descent.gradients(Network.of_weights(task, weights_of(flat)), x, answers)
    expected = optimize.approx_fprime(flat, loss, 1e-7)
    np.testing.assert_allclose(np.concatenate(found, axis=None), expected, atol=1e-4)


@pytest.mark.slow
def test_one_telling_column_among_hundreds_is_kept():
    x = normal(600, 300)
    regressor = SAERegressor(steps=0, random_state=0).fit(x[:100], np.sin(x[:100, 0]))
    assert regressor.score(x[100:], np.sin(x[100:, 0])) > 0.98


@pytest.mark.slow
def test_a_forest_s_thresholds_are_kept():
    x = normal(1500, 5)
    y = (x[:, 0] > 0.3) & (x[:, 1] > -0.5) | (x[:, 2] > 1)
    classifier = SAEClassifier(members=["forest"], random_state=0).fit(x[:500], y[:500])
    assert classifier.score(x[500:], y[500:]) > 0.975


@pytest.mark.slow
def test_the_held_out_score_of_a_code_too_narrow_for_its_classes_is_its_own():
    y = np.arange(1000) % 40
    x = 2 * normal(40, 12, seed=1)[y] + normal(1000, 12)
    options = {"members": ["linear"], "random_state": 0}
    narrow = SAEClassifier(network={"units": 1}, **options).fit(x[:400], y[:400])
    scores = narrow.held_out_scores_
    assert narrow.transform(x).shape == (1000, 1)
    assert scores["model"] < scores["linear"] - 0.2
    assert scores["model"] == pytest.approx(narrow.score(x[400:], y[400:]), abs=0.12)


@pytest.mark.slow
def test_intervals_hold_where_the_teachers_are_exact_and_the_network_is_not():
    x = np.random.default_rng(0).uniform(size=(1200, 3))
    y = x @ [1.0, 2, 3]
    regressor = SAERegressor(members=["linear"], random_state=0).fit(x[:200], y[:200])
    low, high = regressor.predict_interval(x[200:])
    assert np.mean((low <= y[200:]) & (y[200:] <= high)) > 0.85
    assert regressor.score(x[200:], y[200:]) > 0.999


def test_training_the_keras_model_changes_neither_the_estimator_nor_its_file(tmp_path):
    x = normal(40, 3)
    regressor = SAERegressor(members=["linear"], random_state=0).fit(x, 1000 + x[:, 0])
    before = regressor.predict(x)
    regressor.model_.compile(keras.optimizers.Adam(0.1))
    regressor.model_.train_on_batch(regressor.prepare(x), 1000 - x[:, 0])
    regressor.save(tmp_path / "m.keras")
    np.testing.assert_array_equal(regressor.predict(x), before)
    np.testing.assert_array_equal(SAERegressor.load(tmp_path / "m.keras").predict(x), before)


@pytest.mark.filterwarnings("ignore:These rows differ")
@pytest.mark.parametrize(("columns", "categories"), [(2, 2), (2, 4), (2, 6), (4, 5)])
def test_unseen_categories_are_less_familiar_than_any_row(columns, categories):
    ids = np.random.default_rng(0).integers(categories, size=(200, columns))
    table = pd.DataFrame(np.char.add("kind", ids.astype(str))).add_prefix("x")
    labels = np.where(np.arange(200) < 40, ids[:, 0] % 2, -1)
    classifier = SAEClassifier(members=["linear"], unlabeled=-1, random_state=0).fit(table, labels)
    (unseen,) = classifier.unfamiliarity(dict.fromkeys(table, "new"))
    usual = classifier.unfamiliarity(table)
    assert unseen > usual.max() + 1 and abs(np.median(usual)) < 1.5
