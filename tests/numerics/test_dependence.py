import numpy as np
import pytest
from sklearn.metrics import f1_score

from keras_sae._numerics import copies, dependence, thresholds
from tests.helpers import normal


def test_the_score_of_independent_labels_is_in_deviations_of_chance():
    x = normal(60, 20)
    scores = [
        dependence.distance_correlation_score(x, normal(60, 3, seed=seed)) for seed in range(1, 201)
    ]
    assert np.mean(scores) == pytest.approx(0, abs=0.2)
    assert np.std(scores) == pytest.approx(1, abs=0.2)


def test_a_dependence_with_no_linear_part_stands_out():
    x = np.linspace(-1, 1, 100)[:, None]
    assert dependence.distance_correlation_score(x, x**2) > 5


def test_the_common_threshold_has_the_best_f1_of_all():
    scores = normal(40, 5)
    y = scores + normal(40, 5, seed=1) > 1
    best = max(f1_score(y, scores >= least, average="micro") for least in scores.ravel())
    found = thresholds.best_common(scores, y)
    assert f1_score(y, scores >= found, average="micro") == pytest.approx(best)


def test_a_tag_with_many_labels_gets_a_threshold_of_its_own():
    y = normal(2000, 2) > 0
    scores = np.where(y, [0.9, 0.4], [0.5, 0.0]) + 0.01 * normal(2000, 2, seed=1)
    np.testing.assert_array_equal(scores >= thresholds.for_each_tag(scores, y), y)


def test_rows_are_copies_unless_chance_makes_them_equal():
    numbers = normal(30, 4)[np.arange(60) % 30]
    np.testing.assert_array_equal(copies.of_rows(numbers, np.arange(60)), np.arange(60) % 30)
    flags = normal(60, 2) > 0
    np.testing.assert_array_equal(copies.of_rows(flags, np.arange(60)), np.arange(60))
