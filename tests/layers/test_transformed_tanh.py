import keras
import numpy as np
import pytest

from keras_sae.layers import TransformedTanh
from tests.helpers import assert_same_weights, normal, randomize, to_numpy


def built(**options):
    block = TransformedTanh(7, 3, **options)
    block.build((None, 5))
    randomize(block)
    return block


def hidden_mean_and_slope(block, x):
    z = x @ block.hidden_kernel.numpy() + block.hidden_bias.numpy()
    alpha, beta = block.alpha.numpy(), block.beta.numpy()
    return (np.tanh(z) + alpha * z + beta).mean(0), (1 - np.tanh(z) ** 2 + alpha).mean(0)


def in_a_model(block, learning_rate, reverse=False):
    inputs = keras.Input((5,))
    codes = block(inputs)
    model = keras.Model(inputs, block(codes, reverse=True) if reverse else codes)
    model.compile(keras.optimizers.SGD(learning_rate), "mse")
    return model


def test_output_is_equations_1_and_2():
    block, x = built(), normal(9, 5)
    z = x @ block.hidden_kernel.numpy() + block.hidden_bias.numpy()
    hidden = np.tanh(z) + block.alpha.numpy() * z + block.beta.numpy()
    bias = block.shortcut.bias.numpy() + block.shortcut.bias_offset.numpy()
    linear = x @ to_numpy(block.shortcut.total_kernel()) + bias
    expected = np.tanh(hidden @ block.output_kernel.numpy() + linear)
    np.testing.assert_allclose(to_numpy(block(x)), expected, atol=1e-5)


def test_starts_from_glorot_and_a_zero_shortcut():
    block = TransformedTanh(200, 100)
    block.build((None, 300))
    assert block.hidden_kernel.numpy().std() == pytest.approx((2 / 500) ** 0.5, rel=0.02)
    assert block.output_kernel.numpy().std() == pytest.approx((2 / 300) ** 0.5, rel=0.02)
    assert not to_numpy(block.shortcut.total_kernel()).any()
    assert not block.alpha.trainable and not block.beta.trainable


@pytest.mark.parametrize("reverse", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_fit_at_learning_rate_zero_moves_alpha_and_not_the_outputs(reverse):
    block, x = built(reversible=reverse, momentum=0.9), normal(256, 5) + 1
    model = in_a_model(block, 0.0, reverse)
    before, alpha = to_numpy(model(x)), block.alpha.numpy().copy()
    model.fit(x, np.zeros_like(before), batch_size=128, epochs=50, verbose=0)
    assert np.abs(block.alpha.numpy() - alpha).max() > 0.3
    np.testing.assert_allclose(to_numpy(model(x)), before, atol=1e-4)
    np.testing.assert_allclose(hidden_mean_and_slope(block, x), 0, atol=0.02)


@pytest.mark.parametrize("in_batches", [False, True])
def test_calibrate_solves_equation_3_and_keeps_the_outputs(in_batches):
    block, x = built(), normal(101, 5) + 1
    before = to_numpy(block(x))
    block.calibrate(np.array_split(x, [3, 90]) if in_batches else x)
    np.testing.assert_allclose(hidden_mean_and_slope(block, x), 0, atol=1e-6)
    np.testing.assert_allclose(to_numpy(block(x)), before, atol=1e-5)


def test_reverse_shares_the_kernels_and_nothing_else():
    block, codes = TransformedTanh(7, 3, reversible=True), normal(20, 3)
    block.build((None, 5))
    block.shortcut.kernel.assign(normal(5, 3))
    expected = np.tanh(codes @ block.output_kernel.numpy().T) @ block.hidden_kernel.numpy().T
    block.calibrate(codes, reverse=True)
    np.testing.assert_allclose(to_numpy(block(codes, reverse=True)), expected, atol=1e-5)
    assert not block.alpha.numpy().any()


def test_frozen_layer_inference_and_empty_batches_leave_it_still():
    block, x = built(), normal(32, 5)
    before = block.get_weights()
    block(x)
    block(x[:0], training=True)
    block.trainable = False
    model = keras.Sequential([block, keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    model.fit(x, normal(32, 1), verbose=0)
    assert_same_weights(block, before)


def test_can_be_called_twice_in_one_step():
    block, inputs = built(), keras.Input((5,))
    model = keras.Model(inputs, block(inputs) + block(inputs * 2))
    model.compile("sgd", "mse")
    losses = model.fit(normal(32, 5), np.zeros((32, 3)), epochs=5, verbose=0).history["loss"]
    assert losses[-1] < losses[0]


def test_regularizer_sees_the_compensated_shortcut():
    block = built(kernel_regularizer=keras.regularizers.L2(0.5))
    shortcut = block.shortcut.kernel.numpy() + block.shortcut.kernel_offset.numpy()
    kernels = (block.hidden_kernel.numpy(), block.output_kernel.numpy(), shortcut)
    expected = 0.5 * sum(np.square(kernel).sum() for kernel in kernels)
    assert to_numpy(sum(block.losses)) == pytest.approx(expected, rel=1e-5)


def test_tie_survives_saving_and_cloning(tmp_path):
    model, x = in_a_model(built(reversible=True), 0.1, reverse=True), normal(8, 5)
    model.optimizer.build(model.trainable_variables)
    model.save(tmp_path / "model.keras")
    clone = keras.models.clone_model(model)
    clone.set_weights(model.get_weights())
    for copy in (keras.saving.load_model(tmp_path / "model.keras"), clone):
        assert copy.count_params() == model.count_params()
        np.testing.assert_allclose(to_numpy(copy(x)), to_numpy(model(x)), atol=1e-6)


def test_compensation_stays_exact_in_mixed_precision(mixed_precision):
    block, x = built(), normal(64, 5)
    reference = TransformedTanh(7, 3, dtype="float32")
    reference.build((None, 5))
    reference.set_weights(block.get_weights())
    before = to_numpy(reference(x))
    for _ in range(10):
        assert block.compute_dtype in str(block(x, training=True).dtype)
    assert np.abs(block.alpha.numpy() - reference.alpha.numpy()).max() > 0.1
    reference.set_weights(block.get_weights())
    np.testing.assert_allclose(to_numpy(reference(x)), before, atol=1e-5)


def test_errors_name_the_cause():
    with pytest.raises(ValueError, match="reversible=True"):
        built()(normal(2, 3), reverse=True)
    with pytest.raises(ValueError, match="must have size 5"):
        built().calibrate(normal(2, 4))
    with pytest.raises(ValueError, match="NaN"):
        built().calibrate(np.full((2, 5), np.nan))
    with pytest.raises(ValueError, match="hidden_units"):
        TransformedTanh(0, 3)
