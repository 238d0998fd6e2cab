"""Weights, calibration on new labels, thresholds of confidence, and intervals."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from keras_sae import estimators
from keras_sae._numerics import thresholds
from keras_sae.estimators import SAEClassifier, SAEMultiLabelClassifier, SAERegressor
from keras_sae.estimators._members import ridge
from tests.helpers import ROOT, normal, to_numpy

LINEAR = {"members": ["linear"], "steps": 0, "network": {"units": 2}, "random_state": 0}
X = normal(3000, 3)
CHURNS = (2 * X[:, 0] + normal(3000, seed=1) > 2.7).astype(int)  # one row in nine
SIDE = (X[:, 0] + 0.5 * normal(3000, seed=2) > 0).astype(int)


@pytest.mark.parametrize("columns", [3, 60])
def test_a_weighted_ridge_is_scikit_learn_s(columns, monkeypatch):
    monkeypatch.setattr(ridge, "STRENGTHS", [2.0])
    x, y = normal(40, columns).astype(float), normal(40, 2, seed=1)
    weights = np.random.default_rng(0).uniform(0.1, 3, 40)
    fit = ridge.on_features(x, y, weights)
    expected = Ridge(2.0).fit(x, y, weights).predict(x)
    np.testing.assert_allclose(x @ fit.weights + fit.bias, expected, atol=1e-6)


def test_a_label_of_weight_zero_is_none():
    wrong = np.r_[SIDE[:40], 1 - SIDE[40:200]]
    weighted = SAEClassifier(**LINEAR).fit(X[:200], wrong, np.arange(200) < 40)
    plain = SAEClassifier(**LINEAR).fit(X[:200], np.where(np.arange(200) < 40, SIDE[:200], -1))
    np.testing.assert_allclose(weighted.predict_proba(X), plain.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("member", ["linear", "kernel", "forest"])
def test_heavy_labels_outweigh_light_ones(member, small_forest):
    is_heavy = np.arange(200) % 2 == 0
    y = np.where(is_heavy, X[:200, 0], -X[:200, 0])
    regressor = SAERegressor(**LINEAR | {"members": [member]})
    assert regressor.fit(X[:200], y, np.where(is_heavy, 100, 1)).score(X, X[:, 0]) > 0.5


def test_class_weights_multiply_the_odds_and_are_saved(tmp_path):
    def odds(classifier):
        probabilities = classifier.predict_proba(X[:50])
        return probabilities[:, 1] / probabilities[:, 0]

    def fitted(sample_weight=None, **options):
        return SAEClassifier(**LINEAR, **options).fit(X[:300], CHURNS[:300], sample_weight)

    plain = fitted()
    share = CHURNS[:300].mean()
    assert plain.class_shares_[1] == pytest.approx(share)
    fitted(class_weight={1: 4}).save(tmp_path / "model.keras")
    for weighted, factor in (
        (estimators.load(tmp_path / "model.keras"), 4),
        (fitted(1 + 3 * CHURNS[:300]), 4),
        (fitted(class_weight="balanced"), (1 - share) / share),
    ):
        np.testing.assert_allclose(odds(weighted), factor * odds(plain), rtol=1e-3)
        assert weighted.predict(X)[CHURNS == 1].mean() > plain.predict(X)[CHURNS == 1].mean() + 0.15


def test_bad_weights_are_named():
    for options, weights, message in (
        ({"class_weight": "even"}, None, "'balanced'"),
        ({"class_weight": {2: 1}}, None, "none of the classes"),
        ({}, np.ones(5), "each of the 30 rows"),
        ({}, -np.ones(30), "at least 0"),
    ):
        with pytest.raises(ValueError, match=message):
            SAEClassifier(**LINEAR, **options).fit(X[:30], SIDE[:30], weights)


def test_the_labels_of_a_rare_class_are_not_doubted_for_being_rare():
    classifier = SAEClassifier(**LINEAR).fit(X[:300], CHURNS[:300])
    missed = (classifier.held_out_predictions_ == 0) & (CHURNS[:300] == 1)
    assert missed.sum() > 8 and (classifier.doubtful_labels_["label"] == 1).sum() <= 2


def test_random_labels_correct_the_confidence_that_easy_ones_gave(tmp_path):
    easy = np.where((np.abs(X[:, 0]) > 1) & (np.arange(3000) < 300), X[:, 0] > 0, -1)
    truth = (X[:, 0] + 1.5 * normal(3000, seed=2) > 0).astype(int)
    classifier = SAEClassifier(unlabeled=-1, **LINEAR).fit(X, easy)
    before = classifier.predict_proba(X)
    accuracy = classifier.score(X, truth)
    with pytest.warns(UserWarning, match=f"trained on {(easy >= 0).sum()} of these"):
        classifier.calibrate(X[:800], truth[:800]).save(tmp_path / "model.keras")
    loaded = estimators.load(tmp_path / "model.keras")
    after = loaded.predict_proba(X)
    assert before.max(1).mean() > accuracy + 0.15 > after.max(1).mean() + 0.1
    np.testing.assert_array_equal(after.argmax(1), before.argmax(1))
    exported = to_numpy(loaded.model_(loaded.prepare(X[:5]))["prediction"])
    np.testing.assert_allclose(exported, after[:5], atol=1e-5)
    is_accepted = after.max(1) >= loaded.confidence_for(0.8)
    assert is_accepted.mean() > 0.15 and (after.argmax(1) == truth)[is_accepted].mean() > 0.8
    with pytest.raises(ValueError, match="takes 10 labels"):
        loaded.calibrate(X[-9:], truth[-9:])


@pytest.mark.parametrize("overconfidence", [1, 3])
def test_accepted_rows_are_as_accurate_as_asked_in_most_audits(overconfidence):
    rng = np.random.default_rng(0)
    doubt = rng.beta(0.5, 5, 20_000) / 2
    is_right = rng.random(20_000) > overconfidence * doubt
    accuracies, shares = [], []
    for audit in rng.integers(20_000, size=(100, 100)):
        least = thresholds.least_confidence(1 - doubt[audit], is_right[audit], np.ones(100), 0.95)
        accuracies.append(is_right[1 - doubt >= least].mean())
        shares.append((1 - doubt >= least).mean())
    assert (np.array(accuracies) >= 0.95).mean() >= 0.75 and np.mean(shares) > 0.5


def test_a_model_that_is_certain_and_wrong_gets_nothing_accepted():
    assert thresholds.least_confidence(np.ones(50), np.arange(50) % 2 == 0, np.ones(50), 0.9) > 1


def test_intervals_cover_as_asked_for_each_target(tmp_path):
    y = X[:, :2] + normal(3000, 2, seed=3) * [0.1, 2]
    SAERegressor(**LINEAR).fit(X[:400], y[:400]).save(tmp_path / "model.keras")
    regressor = estimators.load(tmp_path / "model.keras")
    low, high = regressor.predict_interval(X[400:], coverage=0.8)
    np.testing.assert_allclose(((low <= y[400:]) & (y[400:] <= high)).mean(0), 0.8, atol=0.05)
    np.testing.assert_allclose(regressor.margin_for(0.95), [0.196, 3.92], rtol=0.15)
    regressor.calibrate(X[400:419], regressor.predict(X[400:419]) + np.arange(1, 20)[:, None])
    np.testing.assert_allclose(regressor.margin_for(0.9), 18, rtol=1e-5)
    for coverage, message in ((0.99, "takes 99 held-out errors"), (90, "between 0 and 1")):
        with pytest.raises(ValueError, match=message):
            regressor.predict_interval(X, coverage=coverage)


def test_tags_are_accepted_by_the_chance_that_all_are_right():
    tags = (X[:, :2] + 0.2 * normal(3000, 2, seed=3) > 0).astype(int)
    tagger = SAEMultiLabelClassifier(**LINEAR).fit(X[:200], tags[:200])
    predicted = tagger.calibrate(X[200:500], tags[200:500]).predict(X)
    confidence = thresholds.confidence_in_tags(tagger.predict_proba(X), predicted)
    is_right = (predicted == tags).all(1)
    assert is_right.mean() < 0.9 < 0.95 < is_right[confidence >= tagger.confidence_for(0.95)].mean()


def test_labeled_rows_are_recognised_but_not_their_equals_by_chance():
    classifier = SAEClassifier(**LINEAR).fit(X[:90], np.where(np.arange(90) < 30, SIDE[:90], -1))
    assert np.flatnonzero(classifier.was_labeled(X[::-1])).tolist() == list(range(2970, 3000))
    few_kinds = pd.DataFrame(np.where(X > 0, "a", "b"))
    classifier.fit(few_kinds[:100], SIDE[:100])
    assert classifier.was_labeled(few_kinds[:100]).all()
    assert not classifier.was_labeled(few_kinds[100:150]).any()


def test_a_file_without_held_out_results_says_how_to_get_them():
    classifier = estimators.load(ROOT / "tests" / "fixtures" / "format_2" / "table.keras")
    with pytest.raises(ValueError, match="Fit it again"):
        classifier.confidence_for(0.9)
