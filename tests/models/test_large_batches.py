"""In the recipe's large batches, the consistency term takes only the doubtful rows."""

import math

import keras
import numpy as np
import pytest

from keras_sae import layers, models
from keras_sae._backend import restart
from keras_sae.objective._semi_supervised import doubtful_rows
from tests.helpers import blobs, quick, to_numpy

X, Y = blobs(rows=449 + 12)  # with an eighth of labeled rows, a batch of 512 and one of 2
FEW = np.where(np.arange(len(Y)) < 12, Y, -1)


@pytest.fixture
def any_data_suits(monkeypatch):
    monkeypatch.setattr("keras_sae.models._batching.suits_large", lambda *arguments: True)


def taken(doubts, row_weights=None, seed=0):
    probabilities = keras.ops.convert_to_tensor(np.c_[1 - doubts, doubts], "float32")
    weights = np.ones(len(doubts)) if row_weights is None else row_weights
    weights = keras.ops.convert_to_tensor(weights, "float32")
    return to_numpy(doubtful_rows(probabilities, weights, keras.random.SeedGenerator(seed)))


@pytest.mark.parametrize(("rows", "count"), [(600, 200), (7, 2), (2, 0)])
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
@pytest.mark.usefixtures("any_data_suits")
def test_only_a_fit_that_chose_large_batches_perturbs_fewer_rows():
    spy = Spy()
    encoder = keras.Sequential([keras.layers.Dense(4), spy])
    model = models.semi_supervised_sae(6, num_classes=3, encoder=encoder, class_shares="labels")
    model.compile(run_eagerly=True)

    def perturbs_a_third(train, *arguments, **options):
        spy.seen.clear()
        train(*arguments, **options)
        assert 512 in spy.seen
        return 170 in spy.seen

    assert perturbs_a_third(model.fit, X, FEW, verbose=0)
    assert all(np.isfinite(to_numpy(weight)).all() for weight in model.weights)
    assert not perturbs_a_third(model.train_on_batch, *blobs(rows=512))
    assert not perturbs_a_third(model.fit, X, FEW, batch_size=512, verbose=0)


@pytest.mark.slow
@pytest.mark.usefixtures("any_data_suits")
@pytest.mark.parametrize("steps_per_execution", [1, 2])  # our loop, and Keras's
def test_a_fit_s_compiled_steps_are_its_own(steps_per_execution):
    """With no update, the same seed gives a batch size the same loss, whatever ran before."""
    model = models.semi_supervised_sae(6, num_classes=3, units=4, class_shares="labels")
    model.compile(keras.optimizers.SGD(0.0), steps_per_execution=steps_per_execution)
    model.adapt(X)
    reset = restart.remember(restart.training_state(model))

    def loss(batch_size):
        reset()
        return model.fit(X, FEW, batch_size, shuffle=False, verbose=0).history["consistency_loss"]

    of_all, of_a_third, of_all_again = map(loss, (512, None, 512))
    assert of_all_again == pytest.approx(of_all) != of_a_third


@pytest.mark.slow
@pytest.mark.usefixtures("any_data_suits")
def test_large_batches_of_several_inputs_learn():
    x, y = blobs(rows=1200)
    inputs = {"values": x, "kind": np.arange(1200) % 5}
    model = models.semi_supervised_sae(
        {"values": 6, "kind": ()}, num_classes=3, units=16, categories={"kind": 5}
    )
    few = np.where(np.arange(1200) < 15, y, -1)
    history = quick(model).fit(inputs, few, epochs=30, verbose=0).history
    assert 0 < history["consistency_loss"][-1] < history["consistency_loss"][0]
    assert (model.predict_on_batch(inputs)["prediction"].argmax(1) == y).mean() > 0.95


class Stop(keras.callbacks.Callback):
    def on_train_begin(self, logs=None):
        raise KeyboardInterrupt(self.params["steps"])


def first_steps(
    rows=40_000, width=100, labels=12, epochs=20, batch_size=None, no_label=-1, **options
):
    """How many steps an epoch would take."""
    defaults = {"num_classes": 3, "encoder": keras.layers.Dense(2), "neighbor_noise": 0}
    model = models.semi_supervised_sae(width, class_shares="labels", **defaults | options)
    x, y = blobs(rows=rows, features=width)
    few = np.where(np.arange(rows) < labels, y, no_label) if labels else None
    with pytest.raises(KeyboardInterrupt) as stopped:
        model.fit(x, few, batch_size, epochs, callbacks=[Stop()], verbose=0)
    return stopped.value.args[0]


@pytest.mark.parametrize(
    ("case", "batch_size", "labeled_share"),
    [
        ({}, 512, 1 / 8),
        ({"rows": 80_000, "epochs": 10}, 512, 1 / 8),
        ({"num_classes": 13}, 512, 1 / 4),
        ({"labeled_share": 0.5}, 512, 1 / 2),
        ({"batch_size": 512}, 512, 1 / 4),
        ({"rows": 39_999, "epochs": 30}, 256, 1 / 4),
        ({"epochs": 19}, 256, 1 / 4),
        ({"width": 99}, 256, 1 / 4),
        ({"labels": 1001}, 256, 1 / 4),
        ({"labels": 0}, 256, 0),
        ({"adversarial": 0}, 256, 1 / 4),
        ({"num_classes": None, "num_targets": 1, "no_label": np.nan}, 256, 1 / 4),
    ],
    ids=str,
)
def test_a_long_fit_on_many_wide_rows_with_few_labels_gets_large_batches(
    case, batch_size, labeled_share
):
    unlabeled = case.get("rows", 40_000) - case.get("labels", 12)
    assert first_steps(**case) == math.ceil(unlabeled / (1 - labeled_share) / batch_size)


def test_batch_statistics_rule_large_batches_out():
    encoder = keras.Sequential([keras.layers.Dense(2), keras.layers.BatchNormalization()])
    assert first_steps(encoder=encoder) == first_steps(batch_size=256)


def test_a_saved_model_still_chooses_its_labeled_share(tmp_path):
    models.semi_supervised_sae(6, num_classes=3, units=2).save(tmp_path / "model.keras")
    assert keras.saving.load_model(tmp_path / "model.keras").labeled_share is None


@pytest.mark.parametrize("components", [48, 20])
def test_the_encoder_gets_its_own_axes_whether_or_not_the_noise_has_as_many(components):
    x, _ = blobs(rows=60, features=48)
    projection = layers.PrincipalComponents(components)
    model = models.semi_supervised_sae(48, num_classes=3, encoder=projection, scaling=None)
    model.adapt(x)
    centered = x - x.mean(0)
    expected = np.linalg.svd(centered, compute_uv=False)[:3]
    assert np.linalg.norm(to_numpy(projection(x)), axis=0)[:3] == pytest.approx(expected, rel=1e-3)
