import numpy as np
import pytest
from scipy import special

from keras_sae._numerics import calibration, folds
from tests.helpers import normal


def drawn_at(temperature, rows):
    """Logits, and classes drawn from their softmax at this temperature (the Gumbel trick)."""
    logits = 3 * normal(rows, 4)
    noise = np.random.default_rng(1).gumbel(size=logits.shape)
    return logits, (logits / temperature + noise).argmax(1)


@pytest.mark.parametrize("temperature", [0.5, 3.0])
@pytest.mark.parametrize("prior", [calibration.NEAR_ONE, calibration.VAGUE])
def test_the_likeliest_temperature_is_the_one_that_drew_the_labels(temperature, prior):
    logits, ids = drawn_at(temperature, 10_000)
    found = calibration.likeliest_temperature(logits, ids, prior=prior)
    assert found == pytest.approx(temperature, rel=0.05)


def test_a_few_right_labels_do_not_make_a_model_certain():
    logits = np.eye(2)
    near_one = calibration.likeliest_temperature(logits, np.arange(2))
    vague = calibration.likeliest_temperature(logits, np.arange(2), prior=calibration.VAGUE)
    assert 0.2 < vague < 0.5 and 0.8 < near_one < 1


def test_the_matching_temperature_of_two_classes_has_a_closed_form():
    logits = np.tile([2.0, 0.0], (5, 1))
    assert calibration.matching_temperature(logits, 0.7) == pytest.approx(2 / special.logit(0.7))


def test_the_matching_temperature_is_found_for_logits_that_saturate():
    logits = 30 * normal(200, 3)
    temperature = calibration.matching_temperature(logits, 0.6)
    assert special.softmax(logits / temperature, axis=1).max(1).mean() == pytest.approx(0.6, 1e-4)


def test_a_cap_lowers_only_the_rows_above_it_and_keeps_their_order():
    p = np.array([[0.9, 0.08, 0.02], [0.2, 0.5, 0.3], [0.01, 0.01, 0.98]])
    capped = calibration.with_confidence_capped(p, np.array([0.6, 0.6, 0.9]))
    np.testing.assert_allclose(capped.max(1), [0.6, 0.5, 0.9], atol=0.002)
    np.testing.assert_array_equal(capped.argsort(1), p.argsort(1))
    np.testing.assert_array_equal(calibration.with_confidence_capped(p, np.ones(3)), p)


def test_held_out_errors_count_less_in_small_classes_and_an_only_label_not_at_all():
    ids = np.array([0, 0, 1, 1, 1, 2])
    is_right = np.array([True, False, True, True, False, False])
    hit = (5 - 3 / 4 - 8 / 9) / 3
    weights = calibration.held_out_weights(np.bincount(ids)[ids], is_right)
    np.testing.assert_allclose(weights, [hit, 3 / 4, hit, hit, 8 / 9, 0])
    assert calibration.expected_accuracy(is_right, weights) == pytest.approx((3 * hit + 0.5) / 6)


def test_folds_are_as_many_as_most_classes_have_labels():
    assert folds.even_count(np.repeat([0, 1, 2], [3, 3, 1]), most=5) == 3
    assert folds.even_count(np.arange(4), most=5) == 2
    assert folds.even_count(np.arange(40) % 2, most=5) == 5


def test_matching_offsets_undo_a_bias_whatever_the_scale():
    logits, _ = drawn_at(1.0, 2000)
    bias = np.array([3.0, 0.0, -1.0, -2.0])
    offsets = calibration.matching_offsets(4 * logits + bias, special.softmax(logits, axis=1))
    np.testing.assert_allclose(offsets, -bias, atol=0.1)
