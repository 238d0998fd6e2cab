"""Networks and inputs as users bring them."""

import keras
import numpy as np
import pandas as pd
import pytest
from keras import layers
from scipy import sparse
from sklearn.datasets import load_digits

from keras_sae import datasets, models
from tests.helpers import assert_same_weights, blobs, normal, quick, to_numpy

X, Y = blobs(rows=192)
DIGITS = load_digits(n_class=4)
PIXELS, DIGIT = (DIGITS.images[..., None] * 15).astype("float32"), DIGITS.target
RNG = np.random.default_rng(0)
# Each class has three words of its own, and three are common to all. 0 pads.
WORDS = np.where(RNG.random((192, 8)) < 0.6, 3 * Y[:, None], 9) + RNG.integers(1, 4, (192, 8))
WORDS[np.arange(8) >= RNG.integers(5, 9, (192, 1))] = 0
STEPS = np.where(WORDS[..., None] > 0, X[:, None] + 1000 + 5 * normal(192, 8, 6), 0)


def convolutions(*between):
    return [layers.Conv2D(8, 3, 2), *between, layers.ReLU(), layers.Flatten(), layers.Dense(16)]


def frozen():
    stack = convolutions(layers.BatchNormalization())
    stack[0].trainable = stack[1].trainable = False
    return stack


def backbone():
    """As those of `keras.applications`: it takes raw pixels, and its statistics move slowly."""
    x = start = keras.Input((8, 8, 1))
    for layer in [
        layers.Rescaling(1 / 127.5, -1),
        *convolutions(layers.BatchNormalization(momentum=0.999)),
    ]:
        x = layer(x)
    return [keras.Model(start, x)]


ENCODERS = {
    "batch normalisation": (lambda: convolutions(layers.BatchNormalization()), PIXELS, DIGIT),
    "dropout": (lambda: convolutions(layers.Dropout(0.3)), PIXELS, DIGIT),
    "frozen": (frozen, PIXELS, DIGIT),
    "backbone": (backbone, PIXELS, DIGIT),
    "brightness": (lambda: [layers.RandomBrightness(0.1), *convolutions()], PIXELS, DIGIT),
    "embedding": (
        lambda: [layers.Embedding(13, 8, mask_zero=True), layers.GlobalAveragePooling1D()],
        WORDS,
        Y,
    ),
    "masking": (
        lambda: [layers.Masking(), layers.Dense(8), layers.GlobalAveragePooling1D()],
        STEPS,
        Y,
    ),
}


def by_recipe(encoder, shape, classes):
    return models.semi_supervised_sae(
        shape, num_classes=classes, encoder=encoder, learning_rate=0.02, neighbor_noise=0
    )


def by_hand(encoder, shape, classes):
    decoder = keras.Sequential([layers.Dense(int(np.prod(shape))), layers.Reshape(shape)])
    model = models.SupervisedAutoencoder(encoder, layers.Dense(classes), decoder, scaling="auto")
    model.compile(keras.optimizers.Adam(0.02))
    return model


def accuracy(model, x, y):
    return (to_numpy(model(x)["prediction"]).argmax(1) == y).mean()


@pytest.mark.slow
@pytest.mark.filterwarnings("error:The fitted model")
@pytest.mark.parametrize("build", [by_recipe, by_hand])
@pytest.mark.parametrize("name", ENCODERS)
def test_every_kind_of_encoder_learns(name, build, tmp_path):
    if (name, build) == ("backbone", by_hand):
        pytest.skip("by hand, batch normalisation is Keras's own, and needs thousands of steps")
    stack, x, y = ENCODERS[name]
    model = quick(build(keras.Sequential(stack()), x.shape[1:], int(y.max() + 1)))
    model.fit(x, datasets.hide_labels(y, 40, seed=0, stratify=True), 64, 5, verbose=0)
    assert accuracy(model, x, y) > 0.85
    if build is by_recipe and name in ("brightness", "embedding", "masking"):
        model.save(tmp_path / "model.keras")
        np.testing.assert_allclose(
            keras.saving.load_model(tmp_path / "model.keras").encode(x), model.encode(x), atol=1e-5
        )


@pytest.mark.parametrize("name", ["backbone", "embedding", "masking"])
def test_layers_that_expect_raw_values_get_them(name):
    stack, x, _ = ENCODERS[name]
    model = by_recipe(encoder := keras.Sequential(stack()), x.shape[1:], 3)
    model.adapt(x)
    if name == "masking":
        steps = x[x.any(-1)]
        np.testing.assert_allclose(model.scaler.center.numpy()[0], steps.mean(0), atol=3)
        x = np.where(x.any(-1, keepdims=True), to_numpy(model.scaler(x)), 0)
    np.testing.assert_allclose(model.encode(ENCODERS[name][1]), to_numpy(encoder(x)), atol=1e-4)
    with pytest.raises(ValueError, match="inside it"):
        models.semi_supervised_sae(x.shape[1:], num_classes=3, encoder=encoder, noise=0.1)


@pytest.mark.slow
@pytest.mark.tensorflow
def test_an_application_gets_raw_pixels():
    encoder = keras.applications.MobileNetV3Small(
        (32, 32, 3), 0.25, True, False, None, pooling="avg"
    )
    model = models.semi_supervised_sae(
        (32, 32, 3), num_classes=2, encoder=encoder, neighbor_noise=0
    )
    x = RNG.integers(0, 256, (4, 32, 32, 3))
    model.adapt(x)
    np.testing.assert_allclose(to_numpy(model._pipeline.features(x)), x, atol=1e-3)


def test_channels_in_different_units_get_a_scale_each_but_an_images_columns_do_not():
    windows, model = normal(200, 24, 3) * [1, 500, 2], models.dense_sae((24, 3), units=2)
    model.adapt(windows)
    np.testing.assert_allclose(model.scaler.scale.numpy(), [[1, 500, 2]] * 24, rtol=0.05)
    model = models.dense_sae((8, 8), units=2)
    model.adapt(DIGITS.images)
    assert np.ptp(model.scaler.scale.numpy()) == 0


def test_columns_are_matched_by_name_after_a_reload_too(tmp_path):
    table, model = (
        pd.DataFrame(X, columns=list("abcdef")),
        models.dense_sae(6, num_classes=3, units=4),
    )
    model.adapt(table)
    model.save_weights(tmp_path / "m.weights.h5")
    (fresh := models.dense_sae(6, num_classes=3, units=4)).load_weights(tmp_path / "m.weights.h5")
    for copy in (model, fresh):
        np.testing.assert_array_equal(
            copy.encode(table.iloc[:, ::-1].assign(more=0)), model.encode(X)
        )
    with pytest.raises(ValueError, match="one column named 'a'"):
        model.predict(table.rename(columns={"a": "z"}))


@pytest.mark.parametrize(
    "loss", [None, keras.losses.SparseCategoricalCrossentropy(from_logits=True)]
)
def test_a_head_may_give_logits(loss):
    model = by_hand(layers.Dense(4), (6,), 3)
    model.compile(loss=loss)
    model.adapt(X)
    logits = to_numpy(model(X)["prediction"])
    expected = np.log(np.exp(logits).sum(1)) - logits[np.arange(192), Y]
    assert model.test_on_batch(X, Y, return_dict=True)["prediction_loss"] == pytest.approx(
        expected.mean(), 1e-4
    )


@pytest.mark.slow
def test_l2_reaches_the_users_encoder():
    model = models.semi_supervised_sae(
        6, num_classes=3, encoder=layers.Dense(4), l2=0.1, adversarial=0
    )
    model.adapt(X)
    expected = 0.1 * sum(np.square(w.numpy()).sum() for w in model.weights if w.name == "kernel")
    logs = quick(model).train_on_batch(X, Y, return_dict=True)
    assert logs["regularization_loss"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.slow
def test_float64_keeps_its_digits_and_what_float32_cannot_hold_is_refused(tmp_path):
    x, y = normal(192, 6).astype(float) + 1e9, normal(192, 6)[:, 0].astype(float) - 1e10
    model = quick(models.dense_sae(6, num_targets=1, units=8, activation=None, learning_rate=0.05))
    model.fit(x, y, epochs=15, verbose=0)
    model.save(tmp_path / "model.keras")
    out = keras.saving.load_model(tmp_path / "model.keras").predict(x, 192, verbose=0)
    assert np.square(out["prediction"][:, 0] - y).mean() < 0.05
    assert np.square(out["reconstruction"] - x).mean() < 0.05
    np.testing.assert_allclose(
        model.decode(model.encode(x)), out["reconstruction"], atol=1e-3, rtol=0
    )
    x[3, 1] = 1e39
    with pytest.raises(ValueError, match="in row 3, which is too large"):
        model.fit(x, y)


@pytest.mark.slow
def test_a_model_that_works_in_training_only_is_named():
    encoder = keras.Sequential([layers.BatchNormalization(), layers.Dense(8, "tanh")])
    model = models.SupervisedAutoencoder(
        encoder, layers.Dense(3), layers.Dense(6), reconstruction_weight=0
    )
    model.compile(keras.optimizers.Adam(0.05))
    with pytest.warns(UserWarning, match="far worse in inference.*BatchNormalization"):
        quick(model).fit(X + 1000, Y, epochs=3, verbose=0)


def test_a_constant_model_is_named():
    model = quick(models.dense_sae(6, num_classes=3, units=4))
    model.encoder.set_weights([np.zeros((6, 4)), -np.ones(4)])
    with pytest.warns(UserWarning, match="the same prediction"):
        model.fit(X, Y, 192, verbose=0)


@pytest.mark.slow
@pytest.mark.parametrize("builder", [models.dense_sae, models.semi_supervised_sae])
def test_several_inputs_each_have_their_scale_and_their_loss(builder, tmp_path):
    # The class needs both the sizes and the town; the photo is noise.
    towns, y = RNG.integers(0, 2, 192), Y.copy()
    x, y = (
        {"photo": 100 * normal(192, 4, 4), "sizes": X / 1000, "town": towns},
        np.where(towns, y, 2 - y),
    )
    shapes = {"photo": (4, 4), "sizes": (6,), "town": ()}
    model = builder(
        shapes,
        num_classes=3,
        units=32,
        categories={"town": 2},
        learning_rate=0.02,
        augmentation={"photo": layers.GaussianNoise(0.5)},
    )
    quick(model).fit(x, y, epochs=12, verbose=0)
    model.save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    assert accuracy(model, x, y) > 0.95
    rebuilt = model.decode(model.encode(x))
    assert (rebuilt["town"].ravel() == towns).mean() > 0.95 and rebuilt["photo"].shape == (
        192,
        4,
        4,
    )
    assert np.square(rebuilt["sizes"] - x["sizes"]).mean() < 0.3 * x["sizes"].var(0).mean()
    batches = (
        ({name: part[s : s + 96] for name, part in x.items()}, y[s : s + 96]) for s in (0, 96)
    )
    assert model.evaluate(batches, verbose=0, steps=2)[1] == pytest.approx(accuracy(model, x, y))
    with pytest.raises(ValueError, match=r"x\['town'\]` must hold ids from 0 to 1"):
        model.encode(x | {"town": towns + 1})


@pytest.mark.slow
def test_augmentation_sees_raw_rows_in_training_only_and_drives_the_consistency():
    class Shift(keras.Layer):
        def call(self, x):
            return x + 7

    model = models.semi_supervised_sae(6, num_classes=3, units=8, radius=0, augmentation=Shift())
    model.adapt(X)
    clean, moved = (to_numpy(model(x)["prediction"]) for x in (X, X + 7))
    np.testing.assert_allclose(to_numpy(model(X, training=True)["prediction"]), moved, atol=1e-5)
    logs = quick(model).train_on_batch(X, Y, return_dict=True)
    assert logs["consistency_loss"] == pytest.approx(
        (clean * np.log(clean / moved)).sum(1).mean(), rel=1e-2
    )


def test_a_batch_of_grey_images_is_not_taken_for_one_image():
    model = models.dense_sae((8, 8), units=2, augmentation=layers.RandomFlip("horizontal"))
    x = DIGITS.images[:16].astype("float32")
    found = to_numpy(model._pipeline.augmented(x, centered=False))[..., 0]
    assert all((a == b).all() or (a == b[:, ::-1]).all() for a, b in zip(found, x, strict=True))


@pytest.mark.slow
def test_convolutions_in_one_dimension_tell_frequencies_apart():
    waves = np.sin(np.arange(21) * (0.3 + 0.6 * Y[:, None]) + RNG.uniform(0, 7, (192, 1)))
    x = np.stack([waves, 500 * normal(192, 21)], -1)
    model = quick(
        models.conv_sae(
            (21, 2), num_classes=3, dimensions=1, filters=16, units=16, learning_rate=0.02
        )
    )
    model.fit(x, Y, epochs=10, verbose=0)
    assert accuracy(model, x, Y) > 0.95 and model.decode(model.encode(x)).shape == x.shape


@pytest.mark.slow
def test_sparse_rows_and_balanced_weights_train_as_their_plain_forms():
    x, y = np.where(X > 50, X, 0), np.where(np.arange(192) < 96, 0, Y)
    weights = dict(enumerate(len(y) / (3 * np.bincount(y))))
    runs = []
    for rows, class_weight in ((x, weights), (sparse.csr_matrix(x), "balanced")):
        keras.utils.set_random_seed(0)
        runs.append(quick(models.dense_sae(6, num_classes=3, units=4)))
        runs[-1].fit(rows, y, 50, class_weight=class_weight, verbose=0)
    assert_same_weights(*runs, atol=1e-5)
    found = runs[1].predict(sparse.coo_array(x), 96, verbose=0)["prediction"]
    np.testing.assert_allclose(found, runs[1].predict_on_batch(x)["prediction"], atol=1e-5)


@pytest.mark.slow
def test_a_plain_autoencoder_finds_odd_rows_and_takes_a_head_later():
    model = quick(models.dense_sae(6, units=2, activation=None, learning_rate=0.05))
    assert set(model.fit(X, epochs=10, verbose=0).history) == {"loss", "reconstruction_loss"}
    rows = np.r_[X, X[:1, ::-1]]
    rebuilt = model.decode(model.encode(rows))
    expected = np.square((rebuilt - rows) / X.std(0)).mean(1)
    np.testing.assert_allclose(model.reconstruction_error(rows), expected, rtol=1e-3)
    assert expected.argmax() == 192
    with pytest.raises(ValueError, match="with_head"):
        model.fit(X, Y)
    classifier, before = quick(model.with_head(num_classes=3)), model.get_weights()
    np.testing.assert_array_equal(classifier.encode(X), model.encode(X))
    classifier.fit(X, Y, epochs=5, verbose=0)
    assert accuracy(classifier, X, Y) > 0.9
    assert_same_weights(model, before)


@pytest.mark.slow
def test_a_data_loader_is_checked_and_weighted_as_arrays_are():
    data = pytest.importorskip("torch.utils.data")

    def loader(y):
        return data.DataLoader(list(zip(X, y, strict=True)), batch_size=64)

    runs, options = [], {"class_weight": {0: 3.0}, "shuffle": False, "verbose": 0, "epochs": 2}
    for given in ((X, Y, 64), (loader(Y),)):
        keras.utils.set_random_seed(0)
        runs.append(quick(models.dense_sae(6, num_classes=3, units=4)))
        runs[-1].adapt(given[0])
        runs[-1].fit(*given, **options)
    assert_same_weights(*runs, atol=1e-5)
    with pytest.raises(Exception, match="whole numbers"):
        runs[1].fit(loader(np.r_[Y[:-1], 0.5]), verbose=0)
