"""Users' own losses and metrics, against NumPy and scikit-learn."""

import keras
import numpy as np
import pytest
from sklearn import metrics

from keras_sae import models
from tests.helpers import blobs, normal, quick


def scored(y, arguments, **output):
    x = blobs()[0]
    model = models.dense_sae(6, units=8, activation="tanh", **output)
    model.adapt(x, y)
    model.compile(**arguments)
    return quick(model).evaluate(x, y, 20, 0, return_dict=True), model.predict_on_batch(x)


def test_binary_metrics_take_the_two_column_head():
    y = np.where(np.arange(96) % 5 == 0, -1, np.arange(96) % 2)
    given = [keras.metrics.AUC(5000, name="auc"), "precision", keras.metrics.F1Score("macro")]
    logs, out = scored(y, {"metrics": given}, num_classes=2)
    y, positive = y[y >= 0], out["prediction"][y >= 0, 1]
    assert logs["auc"] == pytest.approx(metrics.roc_auc_score(y, positive), abs=0.002)
    assert logs["precision"] == pytest.approx(metrics.precision_score(y, positive > 0.5))
    assert logs["f1_score"] == pytest.approx(metrics.f1_score(y, positive > 0.5, average="macro"))


@pytest.mark.parametrize("one_hot", [False, True])
def test_categorical_loss_takes_ids_or_one_hot_rows(one_hot):
    ids = np.where(np.arange(96) < 30, -1, blobs()[1])
    y = np.where(ids[:, None] < 0, -1, np.eye(3)[ids]) if one_hot else ids
    loss = keras.losses.CategoricalCrossentropy(label_smoothing=0.3)
    logs, out = scored(y, {"loss": loss}, num_classes=3)
    p, ids = out["prediction"][30:], ids[30:]
    expected = -((0.7 * np.eye(3)[ids] + 0.1) * np.log(p)).sum(1).mean()
    assert logs["prediction_loss"] == pytest.approx(expected, rel=1e-4)
    assert logs["accuracy"] == pytest.approx((p.argmax(1) == ids).mean())


def test_multilabel_masks_single_cells():
    y = np.random.default_rng(0).integers(-1, 2, (96, 4))
    logs, out = scored(y, {}, num_labels=4)
    y, p = y[y >= 0], out["prediction"][y >= 0]
    assert logs["prediction_loss"] == pytest.approx(metrics.log_loss(y, p), rel=1e-4)
    assert logs["accuracy"] == pytest.approx(((p > 0.5) == y).mean())


def test_regression_masks_nan_and_keeps_the_users_units():
    y = normal(96, 2) * [1000, 3] - 1
    y[::3, 0] = y[::4, 1] = np.nan
    y[1] = -1  # a value like any other
    logs, out = scored(y, {}, num_targets=2)
    error = out["prediction"] - y
    assert logs["mae"] == pytest.approx(np.nanmean(np.abs(error)), rel=1e-4)
    standardised = np.nanmean(np.square(error / np.nanstd(y, axis=0)))
    assert logs["prediction_loss"] == pytest.approx(standardised, rel=1e-4)

    logs, out = scored(y, {"loss": "mse", "metrics": [keras.metrics.R2Score()]}, num_targets=2)
    whole = ~np.isnan(y).any(1)
    assert logs["prediction_loss"] == pytest.approx(np.nanmean((out["prediction"] - y) ** 2), 1e-4)
    expected = metrics.r2_score(y[whole], out["prediction"][whole])
    assert logs["r2_score"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.slow
def test_nested_lists_name_the_outputs_and_metrics_can_be_compiled_again():
    logs, _ = scored(blobs()[1], {"metrics": [["accuracy"], ["mse"]]}, num_classes=3)
    assert {"prediction_accuracy", "reconstruction_mse"} < set(logs)
    model = models.dense_sae(6, num_classes=3, units=4)
    expected = model.evaluate(*blobs(), 128, 0, return_dict=True)
    model.compile("sgd", model.loss, metrics=model.metrics)
    assert model.evaluate(*blobs(), 128, 0, return_dict=True) == pytest.approx(expected)


@pytest.mark.slow
def test_wrapped_and_subclassed_metrics_get_the_labels_they_expect():
    class F1(keras.metrics.F1Score):
        pass

    wrapped = keras.metrics.MeanMetricWrapper(keras.metrics.sparse_categorical_accuracy, "hits")
    given = [wrapped, F1("micro", name="f1"), keras.metrics.OneHotMeanIoU(3, name="iou")]
    y = np.where(np.arange(96) < 30, -1, blobs()[1])
    loss = keras.losses.SparseCategoricalCrossentropy(ignore_class=0)
    logs, out = scored(y, {"loss": loss, "metrics": given}, num_classes=3)
    y, p = y[30:], out["prediction"][30:]
    assert [logs["hits"], logs["f1"]] == pytest.approx([(p.argmax(1) == y).mean()] * 2, rel=1e-4)
    assert logs["iou"] == pytest.approx(metrics.jaccard_score(y, p.argmax(1), average="macro"))
    assert logs["prediction_loss"] == pytest.approx(
        -np.log(p[np.arange(66), y])[y > 0].mean(), 1e-4
    )


def test_a_metric_that_cannot_skip_rows_is_refused_only_where_some_are_unlabeled():
    def mean_label(y_true, y_pred):
        return keras.ops.mean(y_true)

    class RowCount(keras.metrics.Sum):
        def update_state(self, y_true, y_pred, sample_weight=None):
            super().update_state(keras.ops.ones_like(y_true))

    y = blobs()[1]
    logs, _ = scored(y, {"metrics": [mean_label, RowCount("rows")]}, num_classes=3)
    assert (logs["mean_label"], logs["rows"]) == pytest.approx((1, 96))
    for metric in (mean_label, RowCount()):
        with pytest.raises(ValueError, match="cannot skip unlabeled rows"):
            scored(np.where(y == 1, -1, y), {"metrics": [metric]}, num_classes=3)


@pytest.mark.slow
def test_metrics_that_build_late_are_reset_after_pretraining():
    (x, y), model = blobs(), models.dense_sae(6, num_classes=3, units=8)
    model.compile(keras.optimizers.Adam(0.05), metrics=["accuracy", keras.metrics.F1Score("micro")])
    model.fit(x, batch_size=128, verbose=0)
    history = model.fit(x, y, 128, 8, verbose=0).history
    np.testing.assert_allclose(history["f1_score"], history["accuracy"], atol=0.02)


def test_the_logged_loss_holds_what_a_subclass_adds():
    class Shifted(models.SupervisedAutoencoder):
        def compute_loss(self, *args, **kwargs):
            return super().compute_loss(*args, **kwargs) + 100

    dense = keras.layers.Dense
    model = Shifted(dense(4), dense(3, "softmax"), dense(6))
    model.compile()
    logs = model.evaluate(normal(96, 6), np.repeat([0, -1], [5, 91]), 50, 0, return_dict=True)
    assert logs["loss"] == pytest.approx(
        100 + logs["prediction_loss"] + logs["reconstruction_loss"]
    )


@pytest.mark.tensorflow
def test_a_metric_may_call_into_python():
    import tensorflow as tf

    def through_numpy(y_true, y_pred):
        return tf.ensure_shape(tf.numpy_function(np.abs, [y_true], y_true.dtype), [None])

    logs, _ = scored(blobs()[1], {"metrics": [through_numpy]}, num_classes=3)
    assert logs["through_numpy"] == pytest.approx(1)


def test_dicts_name_the_outputs():
    x, y = blobs()
    arguments = {
        "loss": {"reconstruction": "mae"},
        "metrics": {"prediction": ["accuracy"], "reconstruction": "mse"},
    }
    logs, out = scored(y, arguments, num_classes=3)
    error = out["reconstruction"] - x
    assert logs["reconstruction_loss"] == pytest.approx(np.abs(error / x.std(0)).mean(), rel=1e-4)
    assert logs["reconstruction_mse"] == pytest.approx(np.square(error).mean(), rel=1e-4)
    assert logs["prediction_accuracy"] == pytest.approx((out["prediction"].argmax(1) == y).mean())
