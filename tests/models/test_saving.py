import keras
import numpy as np
import pytest
from keras import layers

from keras_sae import models
from keras_sae.layers import TransformedTanh
from tests.helpers import assert_same_weights, to_numpy
from tests.models.test_builders import BUILDERS, IMAGES, X, Y


@pytest.mark.filterwarnings("error:Skipping variable loading")
@pytest.mark.parametrize("kind", BUILDERS)
def test_saved_and_cloned_models_are_whole_and_independent(kind, tmp_path):
    model = BUILDERS[kind](num_classes=3, contraction=0.1, dropout=0.1, reconstruction_weight=0.5)
    model.adapt(IMAGES)
    model.save(tmp_path / "model.keras")
    clone = keras.models.clone_model(model)
    assert not {id(w) for w in clone.weights} & {id(w) for w in model.weights}
    clone.set_weights(model.get_weights())
    expected = model(IMAGES)
    for weight in model.weights:  # a copy still tied to the original would change with it
        weight.assign(keras.ops.zeros(weight.shape))
    for copy in (clone, keras.saving.load_model(tmp_path / "model.keras")):
        assert copy.compiled and copy.reconstruction_weight == 0.5
        for name, value in copy(IMAGES).items():
            np.testing.assert_allclose(to_numpy(value), to_numpy(expected[name]), atol=1e-4)


@pytest.mark.slow
def test_training_goes_on_after_a_reload_with_the_users_own_compile(tmp_path):
    model = BUILDERS["two_layer"](num_classes=3)
    top_2 = keras.metrics.SparseTopKCategoricalAccuracy(2, name="top_2")
    model.compile(keras.optimizers.RMSprop(0.01), None, {"reconstruction": 3.0}, [top_2])
    model.fit(IMAGES, Y, verbose=0)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    first, second = (m.fit(IMAGES, Y, shuffle=False, verbose=0).history for m in (model, loaded))
    assert second["top_2"] == pytest.approx(first["top_2"])
    assert_same_weights(model, loaded, atol=1e-6)


@pytest.mark.slow
def test_a_hand_assembled_model_builds_at_first_fit_and_does_not_scale(tmp_path, capsys):
    encoder = keras.Sequential([layers.Dense(8), layers.BatchNormalization()], name="my_encoder")
    model = models.SupervisedAutoencoder(encoder, layers.Dense(3, "softmax"), layers.Dense(15))
    model.compile(keras.optimizers.Adam(0.05))
    assert model.fit(X, Y, epochs=8, verbose=0).history["accuracy"][-1] > 0.9
    np.testing.assert_allclose(model.encode(X), to_numpy(encoder(X)), atol=1e-5)
    model.summary()
    printed = capsys.readouterr().out
    assert "my_encoder" in printed and "unbuilt" not in printed and "?" not in printed
    model.save(tmp_path / "model.keras")
    assert_same_weights(keras.saving.load_model(tmp_path / "model.keras"), model)


def test_a_layer_shared_by_encoder_and_decoder_stays_shared(tmp_path):
    block, x, codes = TransformedTanh(7, 4, reversible=True), keras.Input((15,)), keras.Input((4,))
    encoder, decoder = keras.Model(x, block(x)), keras.Model(codes, block(codes, reverse=True))
    model = models.SupervisedAutoencoder(encoder, layers.Dense(3, "softmax"), decoder)
    model.build((None, 15))
    model.save(tmp_path / "model.keras")
    for copy in (
        keras.saving.load_model(tmp_path / "model.keras"),
        keras.models.clone_model(model),
    ):
        assert copy.encoder.layers[1] is copy.decoder.layers[1] is not block
