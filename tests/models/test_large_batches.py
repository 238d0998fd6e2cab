"""In the recipe's large batches, the consistency term takes only the doubtful rows."""

import keras
import numpy as np
import pytest

from keras_sae import layers, models
from keras_sae.objective._semi_supervised import doubtful_rows
from tests.helpers import blobs, quick, to_numpy

X, Y = blobs(rows=448 + 12)  # with an eighth of labeled rows, one batch of 512
FEW = np.where(np.arange(len(Y)) < 12, Y, -1)


def taken(doubts, row_weights=None, seed=0):
    probabilities = keras.ops.convert_to_tensor(np.c_[1 - doubts, doubts], "float32")
    weights = np.ones(len(doubts)) if row_weights is None else row_weights
    weights = keras.ops.convert_to_tensor(weights, "float32")
    return to_numpy(doubtful_rows(probabilities, weights, keras.random.SeedGenerator(seed)))


@pytest.mark.parametrize(("rows", "count"), [(600, 200), (300, 128), (7, 7)])
def test_a_third_of_the_rows_are_taken_and_none_twice(rows, count):
    found = taken(np.zeros(rows))
    assert len(found) == len(set(found)) == count


def test_a_row_is_taken_as_often_as_its_priority_says():
    doubts = np.repeat([0.0, 1e-4, 1e-2, 0.49], 1500)
    priority = np.sqrt(doubts) + 0.1 * np.sqrt(doubts).mean()
    limits = np.geomspace(0.01, 10, 2000)[:, None]
    chances = np.minimum(1, priority / limits)
    expected = chances[np.abs(chances.sum(1) - 2000).argmin()][::1500]
    shares = np.bincount(taken(doubts) // 1500) / 1500
    assert shares == pytest.approx(expected, abs=0.02)
    assert shares[0] > 0.01  # even a row that the model is sure of


def test_padding_takes_no_real_rows_place():
    is_real = np.arange(600) >= 450
    found = taken(np.where(is_real, 0.0, 0.5), is_real)
    assert set(found) >= set(range(450, 600))


class Spy(keras.layers.Identity):
    """Notes how many rows each pass has."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def call(self, inputs):
        self.seen.add(inputs.shape[0])
        return inputs


@pytest.mark.slow
@pytest.mark.parametrize(
    ("head", "norms", "sizes"),
    [
        ({"num_classes": 3}, [], {512, 170}),
        ({"num_classes": 3}, [keras.layers.BatchNormalization], {512}),
        ({"num_targets": 1}, [], {512}),
    ],
)
def test_only_a_classifier_without_batch_statistics_perturbs_fewer_rows(head, norms, sizes):
    spy = Spy()
    encoder = keras.Sequential([keras.layers.Dense(4), *(norm() for norm in norms), spy])
    model = models.semi_supervised_sae(6, encoder=encoder, linear=0, class_shares="labels", **head)
    model.compile(run_eagerly=True)
    y = FEW if "num_classes" in head else np.where(FEW < 0, np.nan, FEW)
    for batch_size, expected in ((512, sizes), (511, {511})):
        spy.seen.clear()
        model.fit(X, y, batch_size, steps_per_epoch=1, verbose=0)
        assert spy.seen & {170, 511, 512} == expected


@pytest.mark.slow
def test_large_batches_of_several_inputs_learn():
    x, y = blobs(rows=1200)
    inputs = {"values": x, "kind": np.arange(1200) % 5}
    model = models.semi_supervised_sae(
        {"values": 6, "kind": ()}, num_classes=3, units=16, categories={"kind": 5}
    )
    few = np.where(np.arange(1200) < 15, y, -1)
    history = quick(model).fit(inputs, few, 512, epochs=30, verbose=0).history
    assert 0 < history["consistency_loss"][-1] < history["consistency_loss"][0]
    assert (model.predict_on_batch(inputs)["prediction"].argmax(1) == y).mean() > 0.95


class Stop(keras.callbacks.Callback):
    def on_train_begin(self, logs=None):
        raise KeyboardInterrupt(self.params["steps"])


@pytest.mark.parametrize(
    ("rows", "classes", "labeled_share", "steps"),
    [
        (39_999, 3, None, 209),
        (40_000, 3, None, 90),
        (40_000, 13, None, 105),
        (40_000, 3, 0.5, 157),
        (40_000, 3, 0.0, 79),
    ],
)
def test_many_rows_get_large_batches(rows, classes, labeled_share, steps, tmp_path):
    """An epoch draws the unlabeled rows once, over 1 - share, in batches of 256 or 512."""
    options = {"units": 2, "labeled_share": labeled_share, "class_shares": "labels"}
    models.semi_supervised_sae(6, num_classes=classes, **options).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    x, y = blobs(rows=rows)
    with pytest.raises(KeyboardInterrupt, match=f"^{steps}$"):
        model.fit(x, np.where(np.arange(rows) < 12, y, -1), callbacks=[Stop()], verbose=0)


@pytest.mark.parametrize("components", [48, 20])
def test_the_encoder_gets_its_own_axes_whether_or_not_the_noise_has_as_many(components):
    x, _ = blobs(rows=60, features=48)
    projection = layers.PrincipalComponents(components)
    model = models.semi_supervised_sae(48, num_classes=3, encoder=projection, scaling=None)
    model.adapt(x)
    centered = x - x.mean(0)
    expected = np.linalg.svd(centered, compute_uv=False)[:3]
    assert np.linalg.norm(to_numpy(projection(x)), axis=0)[:3] == pytest.approx(expected, rel=1e-3)
