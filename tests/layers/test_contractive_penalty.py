import keras
import numpy as np
import pytest
from keras import layers

from keras_sae.layers import ContractivePenalty, TransformedTanh
from tests.helpers import (
    BACKEND,
    assert_same_weights,
    loss_and_gradients,
    normal,
    randomize,
    to_numpy,
)


def residual():
    inputs = keras.Input((4,))
    inner = keras.Sequential([layers.Dense(4, "tanh"), layers.Dropout(0.5)])
    return keras.Model(inputs, layers.Dense(3, "sigmoid")(inner(inputs) + inputs))


STEP, TOLERANCE = (1e-4, 1e-6) if BACKEND == "tensorflow" else (1e-2, 1e-3)  # 64 or 32 bits
CASES = {
    "dense": (lambda: layers.Dense(3, "sigmoid"), (4,)),
    "softmax": (lambda: layers.Dense(3, "softmax"), (4,)),
    "equation_7": (lambda: keras.Sequential([layers.Dense(n, "tanh") for n in (5, 13)]), (4,)),
    "equation_8": (lambda: TransformedTanh(5, 13, momentum=0.5), (4,)),
    "convolution": (lambda: layers.Conv2D(2, 2, activation="tanh"), (3, 3, 1)),
    "nested_with_dropout": (residual, (4,)),
    "batch_norm": (
        lambda: keras.Sequential(
            [layers.BatchNormalization(momentum=1.0), layers.Dense(2, "tanh")]
        ),
        (4,),
    ),
}


def wrapped(case, **options):
    make, shape = CASES[case]
    penalty = ContractivePenalty(make(), **options)
    penalty.build((None, *shape))
    randomize(penalty)
    return penalty, normal(3, *shape)


def by_finite_differences(layer, x, step=STEP):
    features = x[0].size
    shifts = np.eye(features).reshape(features, 1, *x.shape[1:]) * step
    up, down = (to_numpy(layer((x + s).reshape(-1, *x.shape[1:]))) for s in (shifts, -shifts))
    return np.square((up - down) / (2 * step)).sum() / len(x)


@pytest.mark.parametrize("case", CASES)
def test_exact_value_and_gradient_match_finite_differences(case, float64):
    penalty, x = wrapped(case, strength=0.3, probes=None)
    value, gradients = loss_and_gradients(penalty, x)
    assert value == pytest.approx(0.3 * by_finite_differences(penalty.layer, x), rel=TOLERANCE)
    weights = penalty.trainable_weights
    start = [*(weight.numpy().copy() for weight in weights), x]
    for index, gradient in enumerate(gradients):
        direction, values = normal(*gradient.shape, seed=7), []
        for step in (STEP, -STEP):
            *moved, inputs = (
                v + step * direction if i == index else v for i, v in enumerate(start)
            )
            for weight, new in zip(weights, moved, strict=True):
                weight.assign(new)
            values.append(0.3 * by_finite_differences(penalty.layer, inputs))
        expected = (values[0] - values[1]) / (2 * STEP)
        assert (gradient * direction).sum() == pytest.approx(
            expected, rel=20 * TOLERANCE, abs=TOLERANCE
        )


@pytest.mark.parametrize("case", ["equation_8", "convolution", "nested_with_dropout", "batch_norm"])
def test_projection_is_unbiased_in_value_and_gradient(case):
    exact, x = wrapped(case, probes=None)
    projected, _ = wrapped(case, probes=2, seed=1)
    value, gradients = loss_and_gradients(exact, x)
    estimate, estimates = loss_and_gradients(projected, np.repeat(x, 4000, axis=0))
    assert estimate == pytest.approx(value, rel=0.03)
    for found, expected in zip(estimates[:-1], gradients[:-1], strict=True):
        assert np.linalg.norm(found - expected) <= 0.06 * np.linalg.norm(expected) + 1e-7


def test_projection_gradient_is_that_of_its_own_value(float64):
    penalty, x = wrapped("equation_7", seed=3)
    weight = penalty.trainable_weights[0]
    start, direction = weight.numpy().copy(), normal(*weight.shape, seed=5)
    state = [variable.numpy().copy() for variable in penalty.non_trainable_variables]

    def at(step):
        weight.assign(start + step * direction)
        for variable, value in zip(penalty.non_trainable_variables, state, strict=True):
            variable.assign(value.copy())
        return loss_and_gradients(penalty, x)

    expected = (at(STEP)[0] - at(-STEP)[0]) / (2 * STEP)
    assert (at(0)[1][0] * direction).sum() == pytest.approx(expected, rel=20 * TOLERANCE)


@pytest.mark.parametrize("probes", [1, 3, None])
def test_wrapped_layer_updates_once_a_step(probes):
    penalty, x = wrapped("equation_8", probes=probes)
    alone, _ = wrapped("equation_8", strength=0)
    for layer in (penalty, alone):
        model = keras.Sequential([keras.Input((4,)), layer])
        model.compile(keras.optimizers.SGD(0.0), "mse")
        model.train_on_batch(x, np.zeros((3, 13)))
    assert_same_weights(penalty, alone, atol=1e-6)


def test_adds_nothing_outside_training():
    penalty, x = wrapped("dense")
    np.testing.assert_array_equal(to_numpy(penalty(x)), to_numpy(penalty.layer(x)))
    assert penalty.losses == []


def test_inner_losses_count_once_and_later_layers_still_train():
    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            inner = layers.Dense(3, activity_regularizer="l2")
            self.first, self.second = ContractivePenalty(inner), layers.Dropout(0.5)

        def call(self, x):
            return self.second(self.first(x))

    net = Net()
    outputs = to_numpy(net(normal(50, 4), training=True))
    assert len(net.losses) == 2
    assert 0.3 < (outputs == 0).mean() < 0.7


@pytest.mark.skipif(BACKEND == "torch", reason="XLA is for TensorFlow and JAX")
@pytest.mark.parametrize("probes", [1, None])
@pytest.mark.slow
def test_trains_under_xla_at_the_real_size(probes):
    model = keras.Sequential(
        [keras.Input((784,)), ContractivePenalty(TransformedTanh(500, 100), 1.0, probes=probes)]
    )
    model.compile("adam", "mse", loss_weights=0.0, jit_compile=True)
    history = model.fit(normal(128, 784), np.zeros((128, 100)), 128, epochs=6, verbose=0).history
    assert model.jit_compile
    assert history["loss"][-1] < 0.9 * history["loss"][0]


@pytest.mark.tensorflow
@pytest.mark.slow
def test_max_pooling_of_the_users_own_compiles_in_16_bits(mixed_precision):
    inner = keras.Sequential([layers.Conv2D(2, 1), layers.MaxPooling2D()])
    model = keras.Sequential([keras.Input((4, 4, 1)), ContractivePenalty(inner, 1.0)])
    model.compile("sgd", "mse", jit_compile=True)
    assert np.isfinite(model.train_on_batch(normal(8, 4, 4, 1), normal(8, 2, 2, 2)))


@pytest.mark.parametrize("probes", [1, None])
def test_penalty_is_float32_in_mixed_precision(mixed_precision, probes):
    penalty, x = wrapped("equation_8", probes=probes)
    penalty(x, training=True)
    assert [keras.backend.standardize_dtype(loss.dtype) for loss in penalty.losses] == ["float32"]


def test_errors_name_the_cause():
    with pytest.raises(ValueError, match="probes"):
        ContractivePenalty(layers.Dense(2), probes=0)
    with pytest.raises(ValueError, match="strength"):
        ContractivePenalty(layers.Dense(2), strength=-1)
    with pytest.raises(ValueError, match="Keras layer"):
        ContractivePenalty(np.tanh)
