import io
from types import SimpleNamespace

import keras_tuner
import numpy as np
import pytest
from sklearn.decomposition import PCA

from keras_sae import models, plots
from keras_sae.estimators import SAEClassifier
from tests.helpers import blobs, to_numpy

X, Y = blobs(rows=30, features=16)
IMAGES = X.reshape(-1, 4, 4)


def adapted(build, x, **options):
    model = build(x.shape[1:], num_classes=3, **options)
    model.adapt(x)
    return model


def drawn(figure):
    figure.savefig(io.BytesIO(), dpi=20)
    return figure.axes


def test_reconstructions_show_inputs_above_outputs():
    model = adapted(models.dense_sae, IMAGES, units=4)
    tiles = [axes.images[0].get_array() for axes in drawn(plots.reconstructions(model, X, count=2))]
    rows = np.r_[IMAGES[:2], to_numpy(model(IMAGES[:2])["reconstruction"])]
    expected = np.clip((rows - X[:2].min()) / np.ptp(X[:2]), 0, 1)
    np.testing.assert_allclose(tiles, expected, atol=1e-5)


def test_a_table_s_rows_are_drawn_as_scaled_values():
    (axes,) = drawn(plots.reconstructions(adapted(models.dense_sae, X, units=4), X, count=1))
    np.testing.assert_allclose(axes.lines[0].get_ydata(), (X[0] - X.mean(0)) / X.std(0), atol=1e-3)


def test_the_map_of_codes_has_a_colour_for_each_class_and_grey_for_none():
    model, y = adapted(models.dense_sae, X, units=4), np.where(np.arange(30) < 6, -1, Y)
    (axes,) = drawn(plots.codes(model, X, y, method="pca"))
    points = PCA(2).fit_transform(model.encode(X))
    for dots, label in zip(axes.collections, (-1, 0, 1, 2), strict=True):
        np.testing.assert_allclose(dots.get_offsets(), points[y == label], atol=1e-4)


@pytest.mark.slow
def test_labels_in_a_legend_stay_text():
    labels = np.array([r"$\nonsense$", "_hidden", "b"])[Y]
    figure = plots.codes(SAEClassifier(steps=0).fit(X, labels), X, labels)
    drawn(figure)
    assert len(figure.legends[0].get_texts()) == 3


@pytest.mark.parametrize(
    ("build", "options", "shape"),
    [
        (models.dense_sae, {"units": 3}, (4, 4)),
        (models.two_layer_sae, {"units": (3, 2)}, (4, 4)),
        (models.kernel_sae, {"centers": 3, "units": 2}, (4, 4)),
        (models.conv_sae, {"filters": 3, "units": 2, "kernel_size": 3}, (3, 3)),
        (models.semi_supervised_sae, {"units": 3, "components": 5}, (4, 4)),
    ],
)
def test_filters_have_a_tile_for_each_unit(build, options, shape):
    tiles = drawn(plots.filters(adapted(build, IMAGES, **options)))
    assert [axes.images[0].get_array().shape for axes in tiles] == [shape] * 3


def test_history_puts_validation_at_its_own_epochs():
    (axes,) = drawn(plots.history({"loss": [4, 3, 2, 1], "val_loss": [5, 6]}))
    assert [line.get_xydata().tolist() for line in axes.lines][1] == [[2, 5], [4, 6]]


def test_a_search_is_drawn_without_its_failed_trials():
    def trial(weight, score, status="COMPLETED"):
        metrics = SimpleNamespace(exists=lambda name: name == "diverged" and score == -1)
        values = SimpleNamespace(values={"reconstruction_weight": weight})
        return SimpleNamespace(hyperparameters=values, score=score, status=status, metrics=metrics)

    lost = [trial(5.0, None, "FAILED"), trial(9.0, -1)]
    trials = dict(enumerate([trial(0.0, 0.7), trial(2.0, 0.9), *lost]))
    oracle = SimpleNamespace(trials=trials, objective=keras_tuner.Objective("val_accuracy", "max"))
    (axes,) = drawn(plots.reconstruction_weight(SimpleNamespace(oracle=oracle)))
    assert axes.collections[0].get_offsets().tolist() == [[0, 0.7], [2, 0.9]]
