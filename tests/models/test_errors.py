import keras
import numpy as np
import pytest
from keras import layers

from keras_sae import models
from tests.helpers import assert_same_weights, blobs
from tests.models.test_fit import Slices, adapted, as_tf_data, small

X, Y = blobs()


def changed(array, value, dtype=None):
    array = array.astype(dtype or array.dtype)
    array[-1] = value
    return array


BAD_FITS = {
    "NaN or infinite values, first in row 95": {"x": changed(X, np.nan), "y": Y},
    "from 0 to 2, or -1.*label 3": {"x": X, "y": changed(Y, 3)},
    "label -2": {"x": X, "y": changed(Y, -2)},
    "whole numbers.*0.5": {"x": X, "y": changed(Y, 0.5, float)},
    "uint8 cannot hold -1": {"x": X, "y": changed(Y, 255, "uint8")},
    "numbers only": {"x": X, "y": changed(Y, "cat", "U3")},
    "one-hot": {"x": X, "y": np.eye(3)[Y]},
    r"shape \(rows, 6\)": {"x": X[:, :5], "y": Y},
    "96 rows, but `y` has 90": {"x": X, "y": Y[:90]},
    "no rows": {"x": X[:0], "y": Y[:0]},
    "unknown key 'label'": {"x": X, "y": {"label": Y}},
    "not negative": {"x": X, "y": Y, "sample_weight": -np.ones(96)},
    "keys of `class_weight`": {"x": X, "y": Y, "class_weight": {3: 1.0}},
    "validation rows has a label": {"x": X, "y": Y, "validation_data": (X, np.full(96, -1))},
    "1 labeled rows are too few": {"x": X, "y": changed(0 * Y - 1, 0), "validation_split": 0.2},
    "None of the validation": {"x": X, "y": Y, "validation_data": Slices(X, np.full(96, -1))},
    "first in row 95": {"x": X, "y": Y, "validation_data": (changed(X, np.inf), Y)},
    "batch_size": {"x": X, "y": Y, "batch_size": 0},
    "must be one array": {"x": {"pixels": X}},
}


@pytest.mark.parametrize("message", BAD_FITS)
def test_bad_data_is_refused_before_any_weight_moves(message):
    model = small()
    before = model.get_weights()
    with pytest.raises(ValueError, match=message):
        model.fit(**BAD_FITS[message], verbose=0)
    assert_same_weights(model, before)


@pytest.mark.parametrize("stream", [as_tf_data, Slices])
@pytest.mark.parametrize(
    ("x", "y", "message"),
    [(changed(X, np.nan), Y, "NaN"), (X, changed(Y, 0.5, float), "whole numbers from 0 to 2")],
)
def test_a_bad_batch_late_in_a_stream_never_reaches_the_weights(stream, x, y, message):
    model = adapted()
    with pytest.raises(Exception, match=message):  # tf.data wraps errors in its own
        model.fit(stream(x, y), shuffle=False, verbose=0)
    assert all(np.isfinite(weight).all() for weight in model.get_weights())


def test_a_first_fit_of_the_wrong_shape_can_be_corrected():
    encoder = keras.Sequential([keras.Input((6,)), layers.Dense(4)])
    model = models.SupervisedAutoencoder(encoder, layers.Dense(3, "softmax"), layers.Dense(6))
    with pytest.raises(ValueError, match="6"):
        model.predict(X[:, :5])
    assert model.encode(X).shape == (96, 4)


def assembled(head_units, decoder_units):
    parts = layers.Dense(4), layers.Dense(head_units), layers.Dense(decoder_units)
    models.SupervisedAutoencoder(*parts).build((None, 6))


BAD_MODELS = {
    "exactly one of": lambda: models.dense_sae(6, num_classes=2, num_targets=1),
    "at least 2": lambda: models.dense_sae(6, num_classes=1),
    "dropout": lambda: models.dense_sae(6, num_classes=2, dropout=1.0),
    "scaling": lambda: models.dense_sae(6, num_classes=2, scaling="standard"),
    "two widths": lambda: models.two_layer_sae(6, num_classes=2, units=(3,)),
    "height, width": lambda: models.conv_sae((6, 6, 6, 6), num_classes=2),
    "unknown key 'recon'": lambda: small().compile(loss_weights={"recon": 1}),
    "nothing can train": lambda: small(reconstruction_weight=0).fit(X),
    "no labels": lambda: small(reconstruction_weight=0).fit(X, np.full(96, -1)),
    "`decoder` must give": lambda: assembled(3, 5),
    "two columns": lambda: assembled(1, 6),
}


@pytest.mark.parametrize("message", BAD_MODELS)
def test_bad_arguments_are_named(message):
    with pytest.raises(ValueError, match=message):
        BAD_MODELS[message]()
