"""The encoder and the augmentation for sequences, padded ones too."""

import numpy as np
import pytest

from keras_sae import layers, models
from tests.helpers import normal, quick, to_numpy

RAMP = np.tile(np.arange(1.0, 42)[None, :, None], (300, 1, 2)).astype("float32")


def test_a_time_warp_stretches_shifts_and_scales_within_its_bounds():
    def warped(**options):
        settings = {"strength": 0, "shift": 0, "gain": 0, "seed": 0, **options}
        return to_numpy(layers.RandomTimeWarp(**settings)(RAMP, training=True))

    stretched = warped(strength=0.3)
    np.testing.assert_allclose(stretched[:, 20], 21, atol=1e-4)
    slopes = stretched[:, 21] - stretched[:, 20]
    assert (slopes.min(), slopes.max()) == pytest.approx((0.7, 1.3), abs=0.02)
    shifted = warped(shift=0.25)
    assert (shifted[:, 20].min(), shifted[:, 20].max()) == pytest.approx((11, 31), abs=0.5)
    assert shifted.min() >= 1 and shifted.max() <= 41
    gains = warped(gain=0.2) / RAMP
    assert np.ptp(gains, axis=1).max() < 1e-5 and np.ptp(gains) == pytest.approx(0.4, abs=0.02)
    np.testing.assert_array_equal(to_numpy(layers.RandomTimeWarp()(RAMP)), RAMP)


def test_a_time_warp_leaves_padding_where_it_is():
    padded = np.pad(RAMP, [(0, 0), (5, 9), (0, 0)], constant_values=-7)
    found = to_numpy(layers.RandomTimeWarp(gain=0, mask_value=-7, seed=0)(padded, training=True))
    expected = to_numpy(layers.RandomTimeWarp(gain=0, seed=0)(RAMP, training=True))
    np.testing.assert_allclose(found[:, 5:-9], expected, atol=1e-4)
    np.testing.assert_array_equal(found == -7, padded == -7)


def two_handed(rows=400):
    """The second channel's lag tells the class. A left hand flips it, and the third."""
    rng = np.random.default_rng(0)
    y = np.arange(rows) % 2
    is_left = rng.random(rows) < 0.5
    phase = np.arange(24) * 0.5 + rng.uniform(0, 7, (rows, 1))
    x = np.stack([1 + np.sin(phase), np.sin(phase + 1.5 * y[:, None]), 2 + 0 * phase], axis=2)
    x += 0.2 * normal(rows, 24, 3)
    x[is_left] *= [1, -1, -1]
    return x, y, is_left


def test_a_mirror_is_found_unless_it_changes_the_class_or_is_not_in_the_data():
    def signs(x, y):
        warp = layers.RandomTimeWarp()
        warp.adapt(x, np.where(np.arange(len(y)) < 24, y, -1))
        return warp.signs.numpy().tolist()

    x, y, is_left = two_handed(600)
    assert signs(x, y) == [1, -1, -1]
    assert signs(x, is_left.astype(int)) == signs(x[is_left], y[is_left]) == [1, 1, 1]
    warped = to_numpy(layers.RandomTimeWarp(mirror=[1], seed=0)(RAMP, training=True))
    assert warped[..., 0].min() > 0 and (warped[..., 1] < 0).mean() == pytest.approx(0.5, abs=0.1)


def test_fit_looks_for_the_mirror():
    x, y, _ = two_handed()
    model = models.semi_supervised_sae((24, 3), num_classes=2, encoder="conv1d", units=4)
    model.fit(x, np.where(np.arange(400) < 24, y, -1), epochs=0, verbose=0)
    assert model.augmentation.signs.numpy().tolist() == [1, -1, -1]


def rhythms(rows):
    """Of different lengths, which say nothing about the class, in two units."""
    rng = np.random.default_rng(0)
    y = np.arange(rows) % 2
    phase = np.arange(24) * (0.4 + 0.9 * y[:, None]) + rng.uniform(0, 7, (rows, 1))
    x = np.stack([np.sin(phase), 500 * np.cos(phase)], axis=2) + 0.1 * normal(rows, 24, 2)
    x[np.arange(24) >= rng.integers(12, 25, (rows, 1))] = 0
    return x.astype("float32"), y


@pytest.mark.slow
def test_padded_sequences_are_learned_whatever_their_padding():
    x, y = rhythms(400)
    options = {"num_classes": 2, "encoder": "conv1d", "units": 16, "mask_value": 0.0}
    model = quick(models.semi_supervised_sae((24, 2), **options))
    model.fit(x[:320], np.where(np.arange(320) < 12, y[:320], -1), 32, 6, verbose=0)
    assert (to_numpy(model(x[320:])["prediction"]).argmax(1) == y[320:]).mean() > 0.95
    real = x[:320][x[:320].any(2)]
    np.testing.assert_allclose(model.scaler.scale.numpy(), np.tile(real.std(0), (24, 1)), 1e-3)

    longer = models.semi_supervised_sae((37, 2), **options)
    longer_x = np.pad(x, [(0, 0), (0, 13), (0, 0)])
    longer.adapt(longer_x[:320])
    longer.encoder.set_weights(model.encoder.get_weights())
    np.testing.assert_allclose(longer.encode(longer_x), model.encode(x), atol=1e-4)


def tones(cycles, rows=90):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % 3
    phases = 2 * np.pi * np.array(cycles)[y, None] * np.arange(64) / 64
    return np.sin(phases + rng.uniform(0, 7, (rows, 1))) + 0.1 * normal(rows, 64), y


@pytest.mark.parametrize(("cycles", "rejected"), [((12, 13, 14), ("strength",)), ((2, 6, 18), ())])
def test_the_labels_reject_a_stretch_that_blurs_their_pitches(cycles, rejected):
    model = quick(models.semi_supervised_sae(64, num_classes=3, encoder="conv1d"))
    x, y = tones(cycles)
    model.fit(x, y, epochs=0, verbose=0)
    assert model.augmentation.rejected == rejected
    warped = to_numpy(model.augmentation(x, training=True))
    pitches = np.abs(np.fft.rfft(warped)).argmax(1)
    assert (np.mean(pitches == np.array(cycles)[y]) > 0.9) == bool(rejected)


def test_the_labels_reject_a_shift_of_images_whose_class_is_a_place():
    y = np.arange(30) % 3
    x = 0.1 * normal(30, 28, 28)
    for image, place in zip(x, y, strict=True):
        image[10:14, 10 + place : 14 + place] += 1
    model = quick(models.semi_supervised_sae((28, 28), num_classes=3, encoder="conv"))
    model.fit(x, y, epochs=0, verbose=0)
    assert "shift" in model.augmentation.rejected
