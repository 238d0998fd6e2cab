"""The loss as a sum of named terms, and the optimizer around it."""

import keras
import numpy as np
import pytest

from keras_sae import models, objective
from tests.helpers import KERAS_LOOP, blobs, normal, quick, randomize, to_numpy

X, Y = blobs()
FEW = np.where(np.arange(96) < 12, Y, -1)


@pytest.mark.slow
def test_history_has_every_term_and_the_loss_is_their_weighted_sum():
    weights = {"reconstruction": 2.0, "consistency": 0.5, "entropy": 0.2, "balance": 3.0}
    options = {"adversarial": 0.5, "entropy": 0.2, "balance": 3.0, "contraction": 1.0, "l2": 0.01}
    model = quick(
        models.semi_supervised_sae(6, num_classes=3, units=8, reconstruction_weight=2.0, **options)
    )
    history = {n: v[0] for n, v in model.fit(X, FEW, 128, verbose=0).history.items()}
    weights |= {"prediction": 1, "penalty": 1, "regularization": 1}
    assert set(history) == {"loss", "accuracy", *(f"{name}_loss" for name in weights)}
    assert all(history[f"{name}_loss"] > 0 for name in weights)
    assert history["loss"] == pytest.approx(
        sum(w * history[f"{n}_loss"] for n, w in weights.items())
    )
    # Programs unpack these lists, so further terms must not lengthen them.
    assert len(model.train_on_batch(X, FEW)) == len(model.test_on_batch(X, FEW)) == 4


def test_a_term_reads_the_row_weights_under_either_name():
    class Rows(objective.Term):
        name = "rows"

        def __call__(self, step):
            assert step.share is step.row_weights
            return keras.ops.sum(step.row_weights)

    model = models.dense_sae(6, units=2, scaling=None, terms=[Rows()])
    x = keras.ops.convert_to_tensor(X[:5])
    outputs = model(x)
    with_term = model.compute_loss(x, None, outputs, training=True)
    without = model.compute_loss(x, None, outputs, training=False)
    assert to_numpy(with_term - without) == pytest.approx(5, abs=0.01)


def test_the_batch_methods_agree_with_a_pass_by_hand():
    model = quick(models.dense_sae(6, num_classes=3, units=8))
    model.adapt(X)
    out = model.predict_on_batch(X)
    np.testing.assert_allclose(out["prediction"], to_numpy(model(X)["prediction"]), atol=1e-5)
    cross_entropy = -np.log(out["prediction"][np.arange(12), Y[:12]]).mean()
    error = np.square((out["reconstruction"] - X) / X.std(0)).mean()
    hits = (out["prediction"].argmax(1) == Y)[:12].mean()
    expected = [cross_entropy + error, hits, cross_entropy, error]
    assert model.test_on_batch(X, FEW) == pytest.approx(expected, rel=1e-4)


@pytest.mark.slow
def test_a_padded_last_batch_trains_as_a_short_one():
    histories = []
    for options in ({}, KERAS_LOOP):
        keras.utils.set_random_seed(0)
        model = models.semi_supervised_sae(6, num_classes=3, units=8, anneal=False)
        model.compile(keras.optimizers.SGD(0.1), **options)
        histories.append(quick(model).fit(X, FEW, 40, 2, shuffle=False, verbose=0).history)
    for name, values in histories[0].items():
        np.testing.assert_allclose(histories[1][name], values, rtol=1e-3, err_msg=name)


def test_validation_split_takes_from_the_labeled_rows_and_from_the_others():
    model = quick(models.dense_sae(6, num_classes=3, units=8, learning_rate=0.05))
    history = model.fit(
        X, np.where(np.arange(96) >= 81, Y, -1), 128, 20, 0, validation_split=0.2
    ).history
    held_out = model.evaluate(X[93:], Y[93:], verbose=0, return_dict=True)
    assert history["accuracy"][-1] == 1
    assert history["val_prediction_loss"][-1] == pytest.approx(
        held_out["prediction_loss"], abs=1e-4
    )
    np.testing.assert_allclose(model.scaler.center.numpy(), X[np.r_[:64, 81:93]].mean(0), rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["model.keras", "model.weights.h5"])
def test_a_checkpoint_resumes_at_the_right_rate(name, tmp_path):
    def build():
        return quick(
            models.semi_supervised_sae(6, num_classes=3, units=4, learning_rate=0.1, adversarial=0)
        )

    def rates(model, *callbacks, **options):
        seen = []
        watch = keras.callbacks.LambdaCallback(
            on_epoch_end=lambda *_: seen.append(float(to_numpy(model.optimizer.learning_rate)))
        )
        model.fit(X, FEW, 128, 10, 0, [*callbacks, watch], **options)
        return seen

    only_weights = name.endswith("h5")
    checkpoint = keras.callbacks.ModelCheckpoint(
        tmp_path / f"{{epoch}}{name}", save_weights_only=only_weights
    )
    whole = rates(build(), checkpoint)
    if only_weights:
        (resumed := build()).optimizer.build(resumed.trainable_variables)
        resumed.load_weights(tmp_path / f"8{name}")
    else:
        resumed = quick(keras.saving.load_model(tmp_path / f"8{name}"))
    assert rates(resumed, initial_epoch=8) == pytest.approx(whole[8:]) == [0.03, 0.01]


@pytest.mark.slow
def test_weight_decay_shrinks_the_whole_shortcut():
    model = models.two_layer_sae(
        6, num_classes=3, units=(5, 4), scaling=None, reconstruction_weight=0
    )
    block = model.encoder.layers[-1].layer
    randomize(block.shortcut)
    block._encoding.momentum = 1.0  # no compensation, and with no label no gradient: decay alone
    before = to_numpy(block.shortcut.total_kernel()).copy()
    model.compile(keras.optimizers.AdamW(0.1, weight_decay=2.0))
    quick(model).train_on_batch(normal(8, 6), np.full(8, -1))
    np.testing.assert_allclose(to_numpy(block.shortcut.total_kernel()), 0.8 * before, atol=1e-5)


@pytest.mark.slow
def test_calibrating_makes_a_model_as_sure_as_it_is_right_and_changes_no_class(tmp_path):
    x = normal(1500, 10)
    y = (x[:, 0] + normal(1500, seed=1) > 0).astype(int)
    few = np.where(np.arange(400) < 120, y[:400], -1)
    model = quick(models.dense_sae(10, num_classes=2, units=64, learning_rate=0.02))
    model.fit(x[:400], few, 64, 30, verbose=0)
    before = model.predict(x[400:], 1100, verbose=0)["prediction"]
    assert model.calibrate(x[:400], few, folds=2, batch_size=64) > 1
    model.save(tmp_path / "model.keras")
    after = keras.saving.load_model(tmp_path / "model.keras").predict_on_batch(x[400:])[
        "prediction"
    ]
    np.testing.assert_allclose(
        model.predict(x[400:], 1100, verbose=0)["prediction"], after, atol=1e-5
    )
    right = (before.argmax(1) == y[400:]).mean()
    assert (after.argmax(1) == before.argmax(1)).all()
    assert before.max(1).mean() - right > 0.15 and abs(after.max(1).mean() - right) < 0.08
