"""Terms with layers, state and changing weights, and the two standard methods."""

import copy

import keras
import numpy as np
import pytest
from keras import ops

from keras_sae import models, objective
from tests.helpers import KERAS_LOOP, assert_same_weights, blobs, quick, to_numpy

X, Y = blobs()
FEW = np.where(np.arange(96) < 12, Y, -1)
LOOPS = pytest.mark.parametrize("loop", [{}, KERAS_LOOP], ids=["ours", "keras"])


@keras.saving.register_keras_serializable(package="tests")
class Probe(objective.Term):
    """Learns to give 3 from the codes, and counts the steps."""

    name = "probe"

    def __init__(self, weight=1.0):
        super().__init__(weight)
        self.dense = keras.layers.Dense(1)
        self.steps = keras.Variable(0.0, trainable=False)

    def __call__(self, step):
        return ops.square(self.dense(ops.stop_gradient(step.codes))[:, 0] - 3)

    def after_step(self, model):
        self.steps.assign(self.steps + 1)


class HeadBias(objective.Term):
    """Its gradient is 1, so under SGD the bias falls by the sum of the weights. No `super()`."""

    name = "bias"

    def __init__(self, weight):
        self.weight = weight
        self.bias = keras.Variable(0.0)

    def __call__(self, step):
        return self.bias * 1.0


def small(*terms, **options):
    return quick(models.dense_sae(6, num_classes=3, units=4, terms=terms, **options))


@pytest.mark.slow
def test_a_terms_layer_trains_and_its_state_is_saved(tmp_path):
    term = Probe()
    model = small(term, learning_rate=0.1)
    losses = model.fit(X, FEW, 32, 10, verbose=0).history["probe_loss"]
    assert losses[-1] < losses[0] / 10
    assert to_numpy(term.steps) == to_numpy(model.optimizer.iterations) == 40
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert_same_weights(loaded.terms[0].dense, term.dense)
    assert to_numpy(loaded.terms[0].steps) == to_numpy(loaded.optimizer.iterations) == 40
    other = small(term)
    assert to_numpy(other.terms[0].steps) == 0 and to_numpy(term.steps) == 40


@LOOPS
def test_a_callback_changes_a_weight_even_from_zero(loop):
    term = HeadBias(0.0)
    model = small(term)
    model.compile(keras.optimizers.SGD(0.01), **loop)
    ramp = keras.callbacks.LambdaCallback(on_epoch_begin=lambda e, _: setattr(term, "weight", e))
    quick(model).fit(X, Y, 48, 4, verbose=0, callbacks=[ramp])
    assert term.weight == 3
    assert to_numpy(term.bias) == pytest.approx(-0.01 * 2 * (0 + 1 + 2 + 3), abs=1e-6)


@pytest.mark.slow
@LOOPS
def test_a_weight_follows_a_schedule_from_one_fit_to_the_next(loop):
    term = HeadBias(keras.optimizers.schedules.PolynomialDecay(0.0, 10, 10.0))
    model = small(term)
    model.compile(keras.optimizers.SGD(0.01), **loop)
    for _ in range(2):
        quick(model).fit(X, Y, 48, 2, verbose=0, validation_data=(X, Y))
    assert to_numpy(term.bias) == pytest.approx(-0.01 * sum(range(8)), abs=1e-6)


def test_a_schedule_is_saved_and_a_plain_term_adds_no_weights():
    schedule = keras.optimizers.schedules.PolynomialDecay(0.0, 10, 10.0)
    assert to_numpy(Probe.from_config(Probe(schedule).get_config()).weight(4)) == pytest.approx(4)

    class Plain(objective.Term):
        name = "plain"

    small(Plain()).set_weights(small().get_weights())


def test_terms_can_be_copied_and_reused():
    assert copy.deepcopy(objective.MeanTeacher(3.0, noise=0.1)).get_config()["noise"] == 0.1

    class Noisy(objective.Term):
        name = "noisy"

        def __init__(self, deviation=0.1):
            super().__init__()
            self.deviation = deviation
            self.seed = keras.random.SeedGenerator()

    term = Noisy(5.0)
    assert [small(term).terms[0].deviation for _ in range(2)] == [5.0, 5.0]
    assert small(objective.PseudoLabel(), objective.MeanTeacher()).with_head().task is None


def test_a_new_schedule_needs_a_new_compile():
    model = small(HeadBias(1.0))
    model.terms[0].weight = keras.optimizers.schedules.PolynomialDecay(0.0, 10, 10.0)
    with pytest.raises(ValueError, match="`compile` again"):
        model.fit(X, Y, verbose=0)


def term_value(model, x, y):
    """The loss in training less that in evaluation."""
    x, y = map(ops.convert_to_tensor, (x, y.astype("float32")))
    outputs = model(x)
    losses = [model.compute_loss(x, y, outputs, training=flag) for flag in (True, False)]
    return float(to_numpy(losses[0] - losses[1]))


@pytest.mark.parametrize("threshold", [None, 0.6])
def test_pseudo_labels_by_hand(threshold):
    term = objective.PseudoLabel(2.0, threshold=threshold, momentum=0.25, noise=0)
    model = small(term)
    model.adapt(X)
    q = to_numpy(model(X)["prediction"])[12:]
    confidence = 0.25 / 3 + 0.75 * q.max(1).mean()
    means = 0.25 / 3 + 0.75 * q.mean(0)
    limits = threshold or (confidence * means / means.max())[q.argmax(1)]
    is_taken = q.max(1) >= limits
    assert 0 < is_taken.mean() < 1
    expected = 2 * -np.log(q.max(1))[is_taken].sum() / 96
    assert term_value(model, X, FEW) == pytest.approx(expected, rel=1e-3)
    with pytest.raises(ValueError, match="needs a classification"):
        models.dense_sae(6, num_targets=1, terms=[objective.PseudoLabel()])


def test_the_mean_teacher_by_hand():
    term = objective.MeanTeacher(50.0, momentum=0.6, noise=0)
    model = small(term, learning_rate=0.1)
    model.adapt(X)
    parts = (model.encoder, model.head)
    history = []
    for _ in range(3):
        model.train_on_batch(X, FEW)
        history.append([weight.copy() for part in parts for weight in part.get_weights()])
    means = [0.6 * (a + b) / 2 + 0.4 * c for a, b, c in zip(*history, strict=True)]
    assert_same_weights([to_numpy(mean) for mean in term.teacher], means, atol=1e-6)
    student = to_numpy(model(X)["prediction"])
    found = term_value(model, X, FEW)
    model.encoder.set_weights(means[:2])
    model.head.set_weights(means[2:])
    teacher = to_numpy(model(X)["prediction"])
    assert found == pytest.approx(50 * np.square(student - teacher).mean(), rel=1e-3)


def test_views_are_raw_rows_with_noise_in_scaled_units():
    seen = {}

    class Spy(objective.Term):
        name = "spy"

        def __call__(self, step):
            seen["strong"] = step.strong_view(keras.random.SeedGenerator(0), noise=0.5)
            seen.update(weak=step.weak_view(), inputs=step.inputs, labeled=step.is_labeled)

    model = small(Spy(), augmentation=keras.layers.Rescaling(1, 7))
    model.adapt(X)
    term_value(model, X, FEW)
    seen = {name: to_numpy(value) for name, value in seen.items()}
    np.testing.assert_array_equal(seen["inputs"], X)
    np.testing.assert_array_equal(seen["labeled"], FEW >= 0)
    np.testing.assert_allclose(seen["weak"], X + 7, rtol=1e-6)
    assert ((seen["strong"] - seen["weak"]) / X.std(0)).std() == pytest.approx(0.5, rel=0.15)


@pytest.mark.slow
def test_both_methods_train_reload_and_take_a_new_head(tmp_path):
    model = small(objective.PseudoLabel(), objective.MeanTeacher(), learning_rate=0.05)
    model.fit(X, FEW, 40, 8, verbose=0)
    assert (to_numpy(model(X)["prediction"]).argmax(1) == Y).mean() > 0.95
    assert to_numpy(model.terms[0].confidence) > 0.4
    model.save(tmp_path / "model.keras")
    assert_same_weights(model, keras.saving.load_model(tmp_path / "model.keras"))
    assert to_numpy(model.with_head(num_classes=2).terms[0].confidence) == 0.5
