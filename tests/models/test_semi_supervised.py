import keras
import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.svm import SVC

from keras_sae import datasets, layers, models
from tests.helpers import assert_same_weights, blobs, quick, to_numpy

X, Y = blobs(features=16)
FEW = np.where(np.arange(len(Y)) < 9, Y, -1)


def small(shape=16, **options):
    return quick(models.semi_supervised_sae(shape, **{"num_classes": 3, "units": 8, **options}))


def accuracy(model, x, y):
    return (to_numpy(model(x)["prediction"]).argmax(1) == y).mean()


@pytest.mark.slow
def test_unlabeled_digits_are_worth_several_points():
    digits = load_digits()
    x, y = digits.images, digits.target
    few = datasets.hide_labels(y, 50, seed=0, stratify=True)
    model = small((8, 8), num_classes=10, units=(128, 64))
    model.fit(x, few, 128, epochs=30, verbose=0)
    labels_alone = SVC(C=10).fit(digits.data[few >= 0], y[few >= 0]).score(digits.data, y)
    assert accuracy(model, x, y) > labels_alone + 0.04
    fresh = model.with_head(num_classes=2)
    assert_same_weights(fresh.noise, model.noise)


@pytest.mark.slow
def test_unequal_classes_keep_their_shares():
    x, y = blobs(rows=600, features=16, classes=10)
    y = (y == 0).astype(int)
    model = small(num_classes=2, units=32)
    model.fit(x, np.where(np.arange(600) < 40, y, -1), epochs=8, verbose=0)
    assert accuracy(model, x, y) > 0.99
    counts = model.clusters.counts.numpy()
    assert counts[1] / counts.sum() == pytest.approx(0.1, abs=0.02)


@pytest.mark.slow
def test_a_rare_class_with_as_many_labels_gets_its_own_share():
    x, y = blobs(rows=800, features=16, classes=10)
    y = np.where(y < 2, y + 1, 0)
    few = np.full(800, -1)
    for kind in range(3):
        few[np.flatnonzero(y == kind)[:12]] = kind
    model = small(units=32)
    model.fit(x, few, epochs=6, verbose=0)
    counts = model.clusters.counts.numpy()
    assert counts / counts.sum() == pytest.approx([0.8, 0.1, 0.1], abs=0.04)
    assert accuracy(model, x, y) > 0.98
    with pytest.warns(UserWarning, match="too few to tell"):
        model.fit(x, np.where(np.arange(800) < 5, y, -1), verbose=0)
    counts = model.clusters.counts.numpy()  # three labels against one say little
    assert counts / counts.sum() == pytest.approx(1 / 3)


def test_the_step_follows_the_scale_of_the_data():
    spacings = []
    for factor in (1, 1000):
        model = small(scaling=None)
        model.adapt(np.repeat(X, 2, axis=0) * factor)  # duplicates must not shrink it
        spacings.append(float(model.spacing.numpy()) / factor)
    distances = np.linalg.norm(X[:, None] - X, axis=2) + 1e9 * np.eye(len(X))
    assert spacings == pytest.approx([np.median(distances.min(1))] * 2, rel=1e-3)


@pytest.mark.slow
def test_a_convolutional_encoder_trains_and_reloads(tmp_path):
    layers, x = keras.layers, X.reshape(-1, 4, 4, 1)
    encoder = keras.Sequential([layers.Conv2D(6, 3), layers.BatchNormalization(momentum=0.5)])
    decoder = keras.Sequential([layers.Conv2DTranspose(1, 3)])
    model = small((4, 4, 1), encoder=encoder, decoder=decoder, learning_rate=0.02)
    model.fit(x, FEW, epochs=10, verbose=0)
    assert accuracy(model, x, Y) > 0.95
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_same_weights(model, loaded)
    assert (loaded.radius, loaded.clusters.entropy) == (model.radius, model.clusters.entropy)


def test_the_rate_falls_over_the_second_half_and_comes_back():
    model, rates = small(learning_rate=0.8, adversarial=0), []
    watch = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: rates.append(float(model.optimizer.learning_rate.numpy()))
    )
    model.fit(X, FEW, epochs=4, callbacks=[watch], verbose=0)
    model.fit(
        X, FEW, epochs=2, callbacks=[watch, keras.callbacks.ReduceLROnPlateau("loss")], verbose=0
    )
    assert rates == pytest.approx([0.8, 0.8, 0.6, 0.2, 0.8, 0.8])


def test_with_no_labels_only_the_reconstruction_trains():
    model = small(components=4)
    head = model.head.get_weights()
    logs = model.fit(X, epochs=3, verbose=0).history
    assert logs["loss"] == pytest.approx(logs["reconstruction_loss"])
    assert_same_weights(model.head, head)


@pytest.mark.slow
def test_mixed_precision_learns(mixed_precision):
    model = small(units=16, components=8, learning_rate=0.02)
    model.fit(X, FEW, epochs=12, verbose=0)
    assert accuracy(model, X, Y) > 0.95


@pytest.mark.slow
def test_one_argument_gives_convolutions_and_warps(tmp_path):
    x, y = load_digits(n_class=3, return_X_y=True)
    x = np.kron(x.reshape(-1, 8, 8), np.ones((2, 2)))[:, :, :15, None].repeat(3, 3)
    model = small(x.shape[1:], encoder="conv", units=32, neighbor_noise=0)
    model.fit(x[:384], np.where(np.arange(384) < 30, y[:384], -1), 32, 10, verbose=0)
    shifted = np.roll(x[384:], 1, axis=2)
    assert accuracy(model, shifted, y[384:]) > 0.9
    model.save(tmp_path / "model.keras")
    twin = keras.saving.load_model(tmp_path / "model.keras")
    assert isinstance(twin.augmentation, layers.RandomWarp)
    np.testing.assert_array_equal(twin.encode(shifted), model.encode(shifted))
    for shape, encoder, cause in [(16, "conv", "takes images"), ((4, 4), "cnn", "or 'conv'")]:
        with pytest.raises(ValueError, match=cause):
            small(shape, encoder=encoder)


@pytest.mark.tensorflow
@pytest.mark.parametrize(
    ("steps", "asked", "compiles"), [(5, "auto", False), (5, True, True), (200, "auto", True)]
)
def test_only_a_short_fit_goes_without_xla_and_only_if_unasked(steps, asked, compiles):
    seen = []

    def stop(epoch, logs):
        seen.append(model.jit_compile)
        raise KeyboardInterrupt

    model = models.semi_supervised_sae(3, num_classes=2, units=2)
    model.compile(jit_compile=asked)
    callbacks = [keras.callbacks.LambdaCallback(on_epoch_begin=stop)]
    with pytest.raises(KeyboardInterrupt):
        model.fit(
            np.eye(3), np.array([0, 1, -1]), steps_per_epoch=steps, callbacks=callbacks, verbose=0
        )
    assert seen == [compiles] and model.jit_compile


@pytest.mark.parametrize("as_stream", [False, True])
def test_the_balance_term_follows_the_rows_where_the_labels_mislead(as_stream):
    x, y = blobs(rows=1200, classes=2)
    rows = np.flatnonzero((y == 0) | (np.arange(1200) < 120))
    x, y = x[rows], np.where(rows < 40, y[rows], -1)
    model = models.semi_supervised_sae(6, num_classes=2, units=4)
    model.adapt(x)
    counts = []

    def stop(epoch, logs):
        counts.append(model.clusters.counts.numpy())
        raise KeyboardInterrupt

    batches = ((x[np.r_[:40, n : n + 62]], y[np.r_[:40, n : n + 62]]) for n in range(40, 660, 62))
    data = [batches] if as_stream else [x, y]
    with pytest.raises(KeyboardInterrupt):
        model.fit(*data, callbacks=[keras.callbacks.LambdaCallback(on_epoch_begin=stop)], verbose=0)
    assert counts[0][1] / counts[0].sum() == pytest.approx(40 / 620, abs=0.03)


def test_a_class_keeps_its_share_though_a_stream_s_first_rows_lack_its_labels():
    x, y = blobs(rows=300)
    batches = ((x, np.where((np.arange(300) < 30) & (y < 2), y, -1)) for _ in range(3))
    model = small(6)
    model.adapt(x)
    model.fit(batches, steps_per_epoch=1, verbose=0)
    assert model.clusters.counts.numpy().max() < 1000
