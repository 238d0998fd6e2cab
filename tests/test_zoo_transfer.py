"""The entries that are trained on generated data, and any entry as a new model's encoder."""

import keras
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

from keras_sae import datasets, models, zoo
from tests.helpers import assert_same_weights, normal, quick, to_numpy
from tuning.common import a_few_a_class, accuracy
from tuning.generated import drawings, signals, strokes, training


def waves(rows, steps, seed=0):
    """Sines, saws and squares, at any phase and roughly one pitch."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 3
    turns = np.linspace(0, 1, steps) * rng.uniform(4, 6, (rows, 1)) + rng.random((rows, 1))
    sines = np.sin(2 * np.pi * turns)
    x = np.choose(y[:, None], [sines, turns % 1 * 2.4 - 1.2, np.sign(sines) * 0.7])
    return (x + 0.05 * rng.normal(size=x.shape)).astype("float32"), y


def nearest_accuracy(x, y, examples):
    return np.mean(y[:examples][cdist(x[examples:], x[:examples]).argmin(1)] == y[examples:])


def digits(count):
    images, y = load_digits(return_X_y=True)
    return datasets.prepare_drawings(images[:count].reshape(-1, 8, 8) * 15), y[:count]


@pytest.mark.parametrize("steps", [60, 700])
def test_series_codes_tell_shapes_apart_where_the_values_do_not(steps):
    x, y = waves(66, steps)
    model = zoo.load("series_conv1d", input_shape=(steps,))
    assert nearest_accuracy(x, y, 6) < 0.6
    assert nearest_accuracy(model.encode(x), y, 6) > 0.9


def test_each_channel_has_its_own_code_in_any_unit():
    x = np.cumsum(normal(4, 90, 3), 1) + np.array([0, 50, -3])
    model = zoo.load("series_conv1d", input_shape=(90, 3))
    single = zoo.load("series_conv1d", input_shape=(90, 1))
    codes = model.encode(x)
    np.testing.assert_allclose(
        codes, np.hstack([single.encode(c) for c in x.transpose(2, 0, 1)]), atol=2e-3
    )
    for unit in (1e-12, 1e20):
        np.testing.assert_allclose(model.encode(x * unit) / unit**0.5, codes, atol=5e-3)
    errors = np.square(model.decode(codes) - x).mean(1) / x.var(1)
    assert errors.mean() < 0.3
    flat = model.encode(np.ones((1, 90, 3)) * [0, 7, -1e6])
    assert np.isfinite(flat).all()
    np.testing.assert_allclose(model.decode(flat)[0, 0], [0, 7, -1e6], rtol=1e-3, atol=1e-3)


def test_the_series_entry_is_rebuilt_exactly_as_it_was_stored():
    stored = zoo.load("series_conv1d")
    x = normal(2, 128, 1)
    rebuilt = stored.with_input_shape((128, 1))
    for name, output in stored(x).items():
        np.testing.assert_allclose(to_numpy(rebuilt(x)[name]), to_numpy(output), atol=1e-5)


def test_a_fitted_series_model_keeps_its_scaling_and_head_at_another_length():
    x = np.stack([waves(12, 64)[0] * 100 + 500, waves(12, 64, 1)[0]], -1)
    model = zoo.load("series_conv1d", input_shape=(64, 2), num_classes=3)
    model.adapt(x)
    longer = model.with_input_shape((80, 2))
    np.testing.assert_allclose(longer.scaler.center.numpy()[-1], x.mean((0, 1)), atol=1e-2)
    assert_same_weights(longer.head, model.head)
    with pytest.raises(ValueError, match="head is for 2 channels, not 5"):
        model.with_input_shape((80, 5))
    with pytest.raises(ValueError, match="two steps or more"):
        model.with_input_shape((1, 2))


@pytest.mark.slow
def test_the_recipe_fine_tunes_the_series_entry_by_its_name(tmp_path):
    x, y = waves(48, 40)
    x = np.stack([x, np.zeros_like(x)], -1)
    model = quick(models.semi_supervised_sae((40, 2), num_classes=3, encoder="series_conv1d"))
    history = model.fit(x, a_few_a_class(y, 3, 0), epochs=6, verbose=0)
    assert np.isfinite(history.history["loss"]).all()
    assert accuracy(model, x, y) > 85
    expected = to_numpy(model(x)["prediction"])
    model.save(tmp_path / "m.keras")
    again = keras.saving.load_model(tmp_path / "m.keras")
    np.testing.assert_allclose(to_numpy(again(x)["prediction"]), expected, atol=1e-4)
    np.testing.assert_allclose(to_numpy(model.predictor()(x)), expected, atol=1e-3)


@pytest.mark.slow
def test_an_entry_as_encoder_keeps_its_scaling_and_is_left_as_it_was():
    x, y = digits(120)
    entry = zoo.load("strokes_conv")
    codes = entry.encode(x)
    model = models.semi_supervised_sae((28, 28), num_classes=10, encoder=entry)
    model.adapt(x)
    np.testing.assert_allclose(model.encode(x), codes, atol=2e-3)
    model.fit(x, a_few_a_class(y, 3, 0), epochs=4, verbose=0)
    assert accuracy(model, x, y) > 70
    assert np.abs(model.encode(x) - codes).max() > 0.1
    np.testing.assert_array_equal(entry.encode(x), codes)


def test_an_unknown_encoder_is_refused():
    with pytest.raises(ValueError, match=r"a zoo entry.*'stroke_conv'"):
        models.semi_supervised_sae((28, 28), num_classes=2, encoder="stroke_conv")


@pytest.mark.parametrize(
    ("name", "batches"), [("strokes_conv", drawings.batches), ("series_conv1d", signals.batches)]
)
def test_the_entries_know_the_rows_that_their_recipes_generate(name, batches):
    x, y = next(batches(np.random.default_rng(5), 256))
    model = zoo.load(name)
    first, second = np.split(model.encode(x), 2)
    same_class = cdist(first, second).argmin(1) == np.arange(128)
    same_by_values = cdist(*np.split(x.reshape(256, -1), 2)).argmin(1) == np.arange(128)
    assert same_class.mean() > same_by_values.mean() + 0.05
    assert accuracy(model, x, y) > 45


@pytest.mark.slow
@pytest.mark.tensorflow
def test_a_stopped_recipe_goes_on_where_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "BATCH_SIZE", 16)
    monkeypatch.setattr(training, "_STEPS_A_CHECKPOINT", 2)
    monkeypatch.setattr(strokes, "_CONVOLUTIONS", [(4, 4, 4)])
    whole = strokes.trained("light", 4, 0, tmp_path / "whole.weights.h5")
    save = training._save

    def save_and_stop(model, state):
        save(model, state)
        raise InterruptedError

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(training, "_save", save_and_stop)
        strokes.trained("light", 4, 0, tmp_path / "parts.weights.h5")
    assert_same_weights(strokes.trained("light", 4, 0, tmp_path / "parts.weights.h5"), whole, 1e-5)
