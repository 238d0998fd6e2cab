"""`model.predictor()` gives the model's prediction, from stock layers alone."""

import json
import zipfile

import keras
import numpy as np
import pytest

from keras_sae import layers, models
from tests.helpers import blobs, randomize, run_python, to_numpy

X = blobs(rows=48, features=64)[0].reshape(-1, 8, 8)
NAMED = {"rows": X, "kind": np.arange(48) % 3}
PADDED = np.where(np.arange(8)[:, None] < 5, X, 0)


def functional():
    inputs = keras.Input((8, 8))
    flat = keras.layers.Flatten()(inputs)
    return keras.Model(inputs, layers.ContractivePenalty(keras.layers.Dense(64))(flat) + 2 * flat)


def recipe(shape=(8, 8), **options):
    return models.semi_supervised_sae(shape, num_classes=3, units=4, neighbor_noise=0, **options)


CASES = {
    "regression": (lambda: models.dense_sae((8, 8), num_targets=2, units=4, noise=0.1), X),
    "transformed": (lambda: models.two_layer_sae((8, 8), num_classes=3, units=(5, 4)), X),
    "kernel": (lambda: models.kernel_sae((8, 8), num_labels=2, centers=9, whiten=True), X),
    "conv": (lambda: models.conv_sae((8, 8), num_classes=3, filters=2, units=4), X),
    "projected": (lambda: recipe(components=5), X),
    "padded": (lambda: recipe(encoder="conv1d", mask_value=0.0), PADDED),
    "own": (lambda: recipe(encoder=functional()), X),
    "named": (lambda: recipe({"rows": (8, 8), "kind": ()}, categories={"kind": 3}), NAMED),
}


def saved_predictor(model, path):
    model.predictor().save(path)
    with zipfile.ZipFile(path) as archive:
        assert b"keras_sae" not in archive.read("config.json")
    return keras.saving.load_model(path)


@pytest.mark.parametrize("name", CASES)
def test_it_predicts_as_the_model_does(name, tmp_path):
    build, x = CASES[name]
    model = build()
    randomize(model.encoder, 0.2)
    model.adapt(x, X[:, 0, :2] if name == "regression" else None)
    if model.task == "classification":
        model.calibrate(x, np.arange(48) % 3, folds=None)
    expected = to_numpy(model(x)["prediction"])
    predictor = saved_predictor(model, tmp_path / "predictor.keras")
    floats = keras.tree.map_structure(lambda part: part.reshape(48, *part.shape[1:] or (1,)), x)
    found = to_numpy(predictor(keras.tree.map_structure(np.float32, floats)))
    assert np.ptp(expected, axis=0).min() > 0
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.slow
@pytest.mark.tensorflow
def test_a_resized_one_loads_without_this_package(tmp_path):
    model = recipe(components=5)
    model.adapt(X)
    model = model.with_input_shape((4, 4, 3))
    saved_predictor(model, tmp_path / "predictor.keras")
    program = (
        "import sys, keras, numpy as np; model = keras.saving.load_model('predictor.keras'); "
        "print(model.predict_on_batch(np.arange(48.0).reshape(1, 4, 4, 3)).tolist()); "
        "assert 'keras_sae' not in sys.modules"
    )
    expected = model.predict_on_batch(np.arange(48.0).reshape(1, 4, 4, 3))["prediction"]
    np.testing.assert_allclose(json.loads(run_python("-c", program, cwd=tmp_path)), expected, 1e-4)
