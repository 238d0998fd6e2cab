"""`SupervisedAutoencoder` under every form of `fit`."""

import keras
import numpy as np
import pytest

from keras_sae import _training, datasets, models
from tests.helpers import BACKEND, KERAS_LOOP, assert_same_weights, blobs, quick, to_numpy

X, Y = blobs()
FEW = np.where(np.arange(len(Y)) < 12, Y, -1)
IN_ORDER = {"shuffle": False, "verbose": 0}


def small(**options):
    keras.utils.set_random_seed(1)
    return quick(
        models.dense_sae(6, **{"num_classes": 3, "units": 8, "learning_rate": 0.02, **options})
    )


def adapted(**options):
    model = small(**options)
    model.adapt(X)
    return model


class Slices(keras.utils.PyDataset):
    def __init__(self, *arrays):
        super().__init__()
        self.arrays = arrays

    def __len__(self):
        return 3

    def __getitem__(self, index):
        return keras.tree.map_structure(lambda a: a[32 * index : 32 * index + 32], self.arrays)


def as_tf_data(*arrays):
    tf = pytest.importorskip("tensorflow")
    return tf.data.Dataset.from_tensor_slices(arrays).batch(32)


def as_generator(*arrays):
    return (Slices(*arrays)[index] for index in range(3))


def test_learns_both_outputs_from_raw_data_and_few_labels():
    model = small()
    model.fit(X, FEW, epochs=40, verbose=0)
    x, y = blobs(seed=1)
    out = model.predict(x, verbose=0)
    assert (out["prediction"].argmax(1) == y).mean() > 0.9
    assert np.square(out["reconstruction"] - x).mean() < 0.2 * x.var(0).mean()
    np.testing.assert_allclose(to_numpy(model.head(model.encode(x))), out["prediction"], atol=1e-5)


@pytest.mark.slow
@pytest.mark.filterwarnings("error:Gradients do not exist")
def test_without_labels_only_the_reconstruction_trains_and_is_logged():
    model = small(l2=0.01)  # which must not erase the idle head
    head = model.head.get_weights()
    history = model.fit(X, epochs=3, validation_split=0.25, verbose=0).history
    both = {"loss", "reconstruction_loss"}
    assert set(history) == {*both, *(f"val_{name}" for name in both), "regularization_loss"}
    assert history["loss"][-1] < history["loss"][0]
    assert_same_weights(model.head, head)
    assert "accuracy" in model.fit(X, Y, verbose=0).history


@pytest.mark.slow
@pytest.mark.parametrize("stream", [as_tf_data, Slices, as_generator])
def test_streams_and_dict_targets_train_as_arrays_do(stream):
    reference, model = adapted(), adapted()
    weights = {"class_weight": {0: 3.0, 2: 0.5}, **IN_ORDER}
    expected = reference.fit(X, FEW, **weights).history
    history = model.fit(stream(X, {"prediction": FEW, "reconstruction": X}), **weights).history
    assert_same_weights(model, reference, atol=1e-5)
    for name, values in expected.items():
        np.testing.assert_allclose(history[name], values, rtol=1e-4)


@pytest.mark.parametrize("stream", [pytest.param(as_tf_data, marks=pytest.mark.slow), Slices])
def test_streams_adapt_validate_and_predict(stream):
    model = small()
    with pytest.raises(ValueError, match=r"model\.adapt"):
        model.fit(stream(X, Y))
    model.adapt(stream(X, Y))
    np.testing.assert_allclose(model.scaler.scale.numpy(), X.std(0), rtol=1e-5)
    late = FEW[::-1].copy()
    history = model.fit(stream(X, Y), validation_data=stream(X, late), verbose=0).history
    prediction = model.predict(stream(X), verbose=0)["prediction"]
    assert history["val_accuracy"] == pytest.approx([(prediction.argmax(1) == late)[-12:].mean()])
    assert model.encode(stream(X)).shape == (96, 8)


def test_a_given_reconstruction_target_is_used():
    model = adapted()
    out = model.predict(X, verbose=0)["reconstruction"]
    logs = model.evaluate(X, {"reconstruction": X[::-1]}, verbose=0, return_dict=True)
    assert logs["loss"] == pytest.approx(np.square((out - X[::-1]) / X.std(0)).mean(), rel=1e-4)


@pytest.mark.slow
def test_logs_are_true_over_labeled_rows_though_most_batches_have_none():
    model, weights = adapted(learning_rate=0.0, l2=0.01), np.linspace(0.1, 3, 96)
    model.compile(model.optimizer, None, {"reconstruction": 2}, "accuracy", ["accuracy"])
    out = model.predict(X, verbose=0)
    hits = (out["prediction"].argmax(1) == Y)[:12]
    cross_entropy = (-np.log(out["prediction"][np.arange(96), Y]) * weights)[:12].mean()
    error = np.square((out["reconstruction"] - X) / X.std(0)).mean()
    decay = 0.01 * sum(np.square(w.numpy()).sum() for w in model.weights if w.name == "kernel")
    expected = {
        "loss": cross_entropy + 2 * error + decay,
        "accuracy": hits.mean(),
        "weighted_accuracy": np.average(hits, weights=weights[:12]),
        "prediction_loss": cross_entropy,
        "reconstruction_loss": error,
    }
    history = model.fit(X, FEW, 10, sample_weight=weights, **IN_ORDER).history
    assert history.pop("regularization_loss") == pytest.approx([decay], 1e-4)
    assert {name: values[0] for name, values in history.items()} == pytest.approx(expected, 1e-4)
    values = model.evaluate(X, FEW, 10, 0, weights)
    assert dict(zip(model.metrics_names, values, strict=True)) == pytest.approx(expected, 1e-4)


def test_a_batch_with_no_label_is_finite_and_leaves_the_head_alone():
    model = adapted()
    head = model.head.get_weights()
    assert np.isfinite(model.train_on_batch(X, np.full(96, -1))).all()
    assert all(np.isfinite(weight).all() for weight in model.get_weights())
    assert_same_weights(model.head, head)


@pytest.mark.slow
@pytest.mark.filterwarnings("error:Gradients do not exist")
@pytest.mark.parametrize("through_compile", [False, True])
def test_reconstruction_weight_zero_is_the_plain_network(through_compile):
    x = X / 50
    model = small(scaling=None, reconstruction_weight=1.0 if through_compile else 0.0)
    if through_compile:
        model.compile(keras.optimizers.Adam(0.02), loss_weights={"reconstruction": 0})
    plain = keras.Sequential(
        [keras.Input((6,)), keras.layers.Dense(8, "relu"), keras.layers.Dense(3, "softmax")]
    )
    plain.set_weights(model.encoder.get_weights() + model.head.get_weights())
    plain.compile(keras.optimizers.Adam(0.02), "sparse_categorical_crossentropy")
    options = {"batch_size": 20, "epochs": 2, "class_weight": {0: 2.0, 1: 1.0, 2: 0.3}, **IN_ORDER}
    expected, found = (m.fit(x, Y, **options).history["loss"] for m in (plain, model))
    np.testing.assert_allclose(found, expected, rtol=1e-4)
    assert_same_weights(model.encoder.get_weights() + model.head.get_weights(), plain, atol=1e-4)


@pytest.mark.slow
def test_first_fit_adapts_on_its_training_rows_and_no_later_fit_does(tmp_path):
    model = small()
    model.fit(X, Y, validation_split=0.5, verbose=0)
    model.save(tmp_path / "model.keras")
    for again in (model, keras.saving.load_model(tmp_path / "model.keras")):
        with pytest.warns(UserWarning, match="other units"):
            again.fit(X * 3, Y, verbose=0)
        np.testing.assert_allclose(again.scaler.center.numpy(), X[:48].mean(0), rtol=1e-5)


@pytest.mark.slow
def test_seeds_repeat_a_run_and_batch_callbacks_do_not_change_it():
    steps, runs = [], []
    listener = keras.callbacks.LambdaCallback(on_train_batch_end=lambda i, logs: steps.append(i))
    for callbacks in ([], [listener]):
        runs.append(small(noise=0.1))
        runs[-1].fit(X, FEW, 20, epochs=4, initial_epoch=2, callbacks=callbacks, verbose=0)
    assert_same_weights(*runs, atol=1e-5)
    assert steps == list(range(6)) * 2  # 84 unlabeled rows and 28 labeled draws
    assert runs[0].history.epoch == [2, 3]


@pytest.mark.slow
def test_a_callback_may_predict_on_rows_of_another_shape():
    model, shapes = adapted(), []

    def predict(epoch, logs):
        out = model.predict(X[:4, :, None] if epoch else X[:4], verbose=0)
        shapes.append(out["reconstruction"].shape)

    callback = keras.callbacks.LambdaCallback(on_epoch_end=predict)
    model.fit(Slices(X, Y), epochs=3, callbacks=[callback], verbose=0)
    assert shapes == [(4, 6), (4, 6, 1), (4, 6, 1)]


def test_stock_callbacks(tmp_path):
    model = small()
    callbacks = [
        keras.callbacks.EarlyStopping("val_accuracy", patience=2, restore_best_weights=True),
        keras.callbacks.ModelCheckpoint(
            tmp_path / "best.keras", "val_accuracy", save_best_only=True
        ),
        keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate * 0.9),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
    ]
    history = model.fit(X, Y, epochs=50, validation_split=0.25, callbacks=callbacks, verbose=1)
    assert 2 < len(history.epoch) < 50
    assert_same_weights(model, keras.saving.load_model(tmp_path / "best.keras"))
    assert len((tmp_path / "log.csv").read_text().splitlines()) == len(history.epoch) + 1


@pytest.mark.slow
def test_an_interrupted_fit_resumes_from_its_backup(tmp_path):
    def interrupt(epoch, logs):
        if epoch == 2:
            raise KeyboardInterrupt

    def fit(*callbacks):
        backup = keras.callbacks.BackupAndRestore(str(tmp_path))
        return small().fit(X, Y, epochs=4, verbose=0, callbacks=[backup, *callbacks])

    with pytest.raises(KeyboardInterrupt):
        fit(keras.callbacks.LambdaCallback(on_epoch_begin=interrupt))
    assert fit().epoch == [2, 3]


@pytest.mark.slow
def test_steps_per_epoch_and_validation_freq():
    model = small()
    options = {"steps_per_epoch": 7, "validation_data": (X, Y), "validation_freq": 2, "verbose": 0}
    history = model.fit(X, Y, 32, 4, **options).history
    assert int(to_numpy(model.optimizer.iterations)) == 28
    assert len(history["val_loss"]) == 2


@pytest.mark.slow
@pytest.mark.parametrize("option", [KERAS_LOOP, {"run_eagerly": True}])
def test_keras_own_loop_gives_the_same_run(option):
    histories = []
    for options in ({}, option):
        model = small()
        model.compile(keras.optimizers.Adam(0.02), **options)
        histories.append(model.fit(X, FEW, 25, 2, verbose=0, validation_data=(X, Y)).history)
    for name, values in histories[0].items():
        np.testing.assert_allclose(histories[1][name], values, rtol=1e-4)


@pytest.mark.slow
@pytest.mark.tensorflow
def test_mix_keeps_a_fixed_share_of_labels_in_every_batch():
    import tensorflow as tf

    rows = tf.data.Dataset.from_tensor_slices
    stream = datasets.mix(rows((X[:6], Y[:6].astype("uint8"))), rows(X[6:]), batch_size=16)
    batches = list(stream.as_numpy_iterator())
    assert [(y >= 0).sum() for _, y in batches] == [4] * 8
    np.testing.assert_array_equal(np.concatenate([x[y == -1] for x, y in batches]), X[6:])
    assert adapted().fit(stream, epochs=10, verbose=0).history["accuracy"][-1] > 0.9


@pytest.mark.slow
@pytest.mark.tensorflow
def test_no_data_is_baked_into_the_graph():
    model = small()
    model.fit(X, Y, verbose=0)
    traces = dict(model._trainer._runner("train", model.schema).traces)
    before = model.evaluate(X, (Y + 1) % 3, verbose=0)[0]
    assert model.fit(X, (Y + 1) % 3, epochs=20, verbose=0).history["loss"][-1] < before / 2
    assert model._trainer._runner("train", model.schema).traces == traces


@pytest.mark.skipif(BACKEND == "torch", reason="Keras's own loop runs there")
def test_the_loop_reads_no_more_from_the_device_in_many_steps_than_in_few(monkeypatch):
    model, reads, blocks = adapted(), [], []
    model.fit(X, Y, 2, verbose=0)
    runner, read = _training.backend_runner(), keras.ops.convert_to_numpy
    block = runner.block
    monkeypatch.setattr(keras.ops, "convert_to_numpy", lambda x: reads.append(x) or read(x))
    monkeypatch.setattr(runner, "block", lambda *args: blocks.append(args[-1]) or block(*args))
    counts = []
    for steps in (32, 96):
        model.fit(X, Y, 2, steps_per_epoch=steps, verbose=0)
        counts.append(len(reads) - sum(counts))
    assert counts[0] == counts[1] > 0 and blocks == [32] * 4
