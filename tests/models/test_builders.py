import keras
import numpy as np
import pytest
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA

from keras_sae import models
from keras_sae.layers import TiedDecoder
from tests.helpers import assert_same_weights, blobs, normal, quick, to_numpy

X, Y = blobs(features=15)
IMAGES = X.reshape(-1, 5, 3)
BUILDERS = {
    "dense": lambda **o: models.dense_sae((5, 3), units=(16, 8), **o),
    "two_layer": lambda **o: models.two_layer_sae((5, 3), units=(16, 8), **o),
    "kernel": lambda **o: models.kernel_sae((5, 3), centers=30, units=8, **o),
    "conv": lambda **o: models.conv_sae((5, 3), filters=(8, 8), units=(16,), **o),
    "semi_supervised": lambda **o: models.semi_supervised_sae((5, 3), units=16, radius=0.1, **o),
}
TASKS = {
    "binary": ({"num_classes": 2}, (Y == 1).astype(int)),
    "multilabel": ({"num_labels": 2}, np.stack([Y == 0, Y != 2], axis=1)),
    "regression": ({"num_targets": 2}, np.stack([Y * 1000.0 + 5000, Y == 1], axis=1)),
}
# A quick run tries each builder on one task.
QUICK_TASKS = {
    "dense": "regression",
    "two_layer": "multilabel",
    "kernel": "binary",
    "conv": "regression",
    "semi_supervised": "multilabel",
}


def builders_and_tasks():
    for kind in BUILDERS:
        for task in TASKS:
            marks = [] if task == QUICK_TASKS[kind] else [pytest.mark.slow]
            yield pytest.param(kind, task, marks=marks)


@pytest.mark.parametrize(("kind", "task"), list(builders_and_tasks()))
def test_every_builder_learns_every_task(kind, task):
    output, y = TASKS[task]
    extras = {"contraction": 0.01, "reconstruction_loss": "huber", "l2": 1e-5, "noise": 0.05}
    model = BUILDERS[kind](learning_rate=0.02, **output, **(extras if task == "binary" else {}))
    errors = quick(model).fit(IMAGES, y, epochs=15, verbose=0).history["reconstruction_loss"]
    prediction = to_numpy(model(IMAGES)["prediction"])
    assert errors[-1] < 0.7 * errors[0]
    if task == "regression":
        assert (np.square(prediction - y).mean(0) < 0.15 * y.var(0)).all()
    else:
        assert ((prediction.argmax(1) if task == "binary" else prediction > 0.5) == y).mean() > 0.95


@pytest.mark.slow
def test_linear_sae_without_labels_finds_the_principal_subspace():
    x = normal(256, 8) * [6, 5, 4, 1, 1, 1, 1, 1] @ np.linalg.qr(normal(8, 8, seed=1))[0]
    model = models.dense_sae(
        8, num_classes=2, units=3, activation="linear", scaling="global", learning_rate=0.02
    )
    model.fit(x, batch_size=256, epochs=400, verbose=0)
    principal = PCA(3).fit(x).components_.T
    assert subspace_angles(model.decoder.get_weights()[0].T, principal).max() < 0.01


@pytest.mark.parametrize("shape", [(1, 1), (7, 9), (8, 5, 3), (13, 13, 1)])
def test_conv_sae_takes_any_image_size(shape):
    model = models.conv_sae(shape, num_targets=1, filters=(2, 2, 2), units=4)
    out = model(normal(2, *shape))
    assert tuple(out["reconstruction"].shape) == (2, *shape)
    assert tuple(out["prediction"].shape) == (2, 1)


def test_conv_sae_defaults_to_the_papers_widths():
    model = models.conv_sae((8, 8, 3), num_classes=10)
    widths = [w.shape[-1] for w in model.encoder.weights if w.name == "bias"]
    assert widths == [32, 64, 2048, 512, 128, 32]
    mirrored = [w.shape[-1] for w in model.decoder.weights if w.name == "bias"]
    assert mirrored == [128, 512, 2048, 2 * 2 * 64, 32, 3]


def test_images_may_be_flat_or_have_a_channel_and_come_back_so():
    model = BUILDERS["dense"](num_classes=3)
    expected = model.predict(IMAGES, verbose=0)["reconstruction"]
    for x in (X, IMAGES[..., None]):
        found = model.predict(x, verbose=0)["reconstruction"]
        np.testing.assert_allclose(found, expected.reshape(x.shape), atol=1e-4)
    with pytest.raises(ValueError, match=r"\(rows, 5, 3\)"):
        model.predict(X.reshape(-1, 3, 5))


def test_tables_scale_by_column_and_images_by_one_scale():
    x = X.copy()
    x[:, 0] = 0.1
    table, images = models.dense_sae(15, num_classes=3), BUILDERS["dense"](num_classes=3)
    table.adapt(x)
    images.adapt(x)
    np.testing.assert_allclose(table.scaler.scale.numpy(), [1, *x.std(0)[1:]], rtol=1e-5)
    np.testing.assert_allclose(images.scaler.scale.numpy(), x.var(0).mean() ** 0.5, rtol=1e-5)


def test_cross_entropy_reconstruction_gets_unit_range_and_a_sigmoid():
    model = BUILDERS["dense"](num_classes=3, reconstruction_loss="binary_crossentropy")
    model.adapt(X)
    target, out = ((v - X.min()) / np.ptp(X) for v in (X, to_numpy(model(X)["reconstruction"])))
    expected = -(target * np.log(out) + (1 - target) * np.log(1 - out)).mean()
    assert model.evaluate(X, verbose=0)[0] == pytest.approx(expected, rel=1e-4)


def test_contraction_is_divided_by_the_features_and_taken_on_scaled_inputs():
    model = models.dense_sae(15, num_classes=3, activation="linear", contraction=3.0, probes=None)
    model.adapt(X)
    model(X, training=True)
    expected = 3.0 / 15 * np.square(model.encoder.get_weights()[0]).sum()
    assert to_numpy(sum(model.losses)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.slow
def test_kernel_sae_takes_centres_from_training_rows_and_reconstructs_their_features():
    model = models.kernel_sae(
        15, num_classes=3, centers=100, units=16, learning_rate=0.01, centers_are_rows=True
    )
    model.fit(X, Y, epochs=30, validation_split=0.5, verbose=0)
    scaled = to_numpy(model.scaler(X))
    distances = np.linalg.norm(model.kernel.centers.numpy()[:, None] - scaled, axis=2)
    assert set(distances.argmin(1)) == set(range(48))
    features = to_numpy(model.kernel(scaled[:48]))
    error = to_numpy(model(X[:48])["reconstruction"]) - features
    assert np.square(error).mean() < 0.1 * features.var(0).mean()


def test_tied_decoder_is_the_transposed_encoder():
    model = models.two_layer_sae(15, num_classes=3, units=(7, 4), transformed=False)
    first, _, second, _ = model.encoder.get_weights()
    codes = normal(5, 4)
    expected = np.tanh(codes @ second.T) @ first.T
    np.testing.assert_allclose(to_numpy(model.decoder(codes)), expected, atol=1e-5)
    assert [w.shape for w in model.decoder.weights] == [(7,), (15,)]
    with pytest.raises(ValueError, match="only a chain"):
        models.SupervisedAutoencoder(keras.layers.Conv2D(1, 1), model.head, TiedDecoder())


@pytest.mark.slow
def test_tied_decoder_trains_on_while_the_encoder_is_frozen():
    model = BUILDERS["two_layer"](num_classes=3, contraction=0.1)
    model.encoder.trainable = False
    model.compile(keras.optimizers.Adam(0.02))
    encoder = model.encoder.get_weights()
    errors = model.fit(IMAGES, epochs=10, verbose=0).history["reconstruction_loss"]
    assert errors[-1] < 0.6 * errors[0]
    assert_same_weights(model.encoder, encoder)


@pytest.mark.slow
def test_layerwise_pretraining_is_greedy_and_contractive():
    def pretrained(contraction, units=(10, 4)):
        keras.utils.set_random_seed(0)
        model = models.dense_sae(15, num_classes=3, units=units, activation="tanh", tied=True)
        options = {"learning_rate": 0.02, "epochs": 40, "shuffle": False, "verbose": 0}
        histories = models.pretrain_layerwise(model, X, contraction=contraction, **options)
        assert len(histories) == len(units)
        return model

    def sensitivity(model):
        return np.square(model.encode(X + normal(*X.shape)) - model.encode(X)).sum()

    plain, contracted = pretrained(0.0), pretrained(3.0)
    assert plain.evaluate(X, verbose=0)[0] < 0.4
    assert sensitivity(contracted) < 0.5 * sensitivity(plain)
    assert_same_weights(plain.encoder.get_weights()[:2], pretrained(0.0, (10,)).encoder, atol=1e-5)
    with pytest.raises(ValueError, match="transformed=False"):
        models.pretrain_layerwise(BUILDERS["two_layer"](num_classes=3), IMAGES)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["two_layer", "kernel"])
def test_trains_in_mixed_precision(kind, mixed_precision):
    model = BUILDERS[kind](num_classes=3, contraction=0.1, learning_rate=0.02)
    # Far from zero: inputs rounded to 16 bits before scaling would lose the classes.
    history = model.fit(IMAGES + 1e5, Y, epochs=10, verbose=0).history
    assert history["accuracy"][-1] > 0.95
    assert history["reconstruction_loss"][-1] < 0.7 * history["reconstruction_loss"][0]
    assert {weight.dtype for weight in model.weights} == {"float32"}
    assert model.encode(IMAGES + 1e5).dtype == "float32"
