"""However a model is trained, it first learns its scaling, from all the rows that it can see."""

import itertools
from functools import partial

import keras
import numpy as np
import pytest
from scipy import sparse

from keras_sae import models
from tests.helpers import BACKEND, assert_same_weights, blobs, normal, quick, to_numpy

X, Y = blobs()
PRICES = 20_000 + 300 * X[:, 0]


class Batches(keras.utils.PyDataset):
    def __init__(self, *arrays):
        super().__init__()
        self.arrays = arrays

    def __len__(self):
        return len(self.arrays[0]) // 8

    def __getitem__(self, index):
        return tuple(array[8 * index : 8 * index + 8] for array in self.arrays)


def new_regression_head():
    model = models.dense_sae(6, num_classes=3, units=8)
    model.adapt(X)
    model = quick(model.with_head(num_targets=1))
    model.head.set_weights([np.zeros((8, 1)), np.ones(1)])  # one deviation above the mean
    model.optimizer.learning_rate = 0.0
    return model


def predicted_price(model):
    return float(to_numpy(model(X[:1])["prediction"])[0, 0])


@pytest.mark.filterwarnings("ignore:.*same prediction")
@pytest.mark.parametrize("kind", ["dataset", "generator"])
def test_a_new_head_scales_its_targets_by_the_whole_stream(kind):
    order = PRICES.argsort()
    batches = Batches(X[order], PRICES[order])
    model = new_regression_head()
    stream = batches if kind == "dataset" else (batches[index] for index in range(12))
    model.fit(stream, steps_per_epoch=None if kind == "dataset" else 12, verbose=0)
    assert predicted_price(model) == pytest.approx(PRICES.mean() + PRICES.std(), rel=1e-4)
    assert to_numpy(model.optimizer.iterations) == 12


def test_a_stream_whose_labels_come_too_late_to_scale_them_is_refused():
    with pytest.raises(ValueError, match="sees none in the first batches"):
        new_regression_head().fit((X, np.full(96, np.nan)) for _ in itertools.count())


def test_a_new_head_scales_its_targets_by_the_first_batch_with_labels():
    model = new_regression_head()
    model.train_on_batch(X, np.full(96, np.nan))
    with pytest.raises(ValueError, match="takes two of each"):
        model.train_on_batch(X[:1], PRICES[:1])
    model.train_on_batch(X, PRICES)
    model.train_on_batch(X, 2 * PRICES)
    assert predicted_price(model) == pytest.approx(PRICES.mean() + PRICES.std(), rel=1e-4)


def test_a_loop_of_one_s_own_adapts_to_its_first_batch_and_fit_keeps_that():
    def first_loss(adapts):
        keras.utils.set_random_seed(0)
        model = quick(models.dense_sae(6, num_targets=1, units=4))
        if adapts:
            model.adapt(X, PRICES)
        return model, float(to_numpy(model.compute_loss(X, PRICES, model(X, training=True))))

    model, loss = first_loss(adapts=False)
    assert loss == pytest.approx(first_loss(adapts=True)[1], rel=1e-4)
    model.fit(X[:32] + 5, PRICES[:32], verbose=0)
    np.testing.assert_allclose(model.scaler.center.numpy(), X.mean(0), rtol=1e-5)


@pytest.mark.skipif(BACKEND == "torch", reason="for tf.function and jax.jit")
def test_a_compiled_loop_of_one_s_own_needs_an_adapted_model():
    model = models.dense_sae(6, num_classes=3, units=4)

    def predict(x):
        return model(x, training=True)["prediction"]

    library = pytest.importorskip(BACKEND)
    compiled = library.jit if BACKEND == "jax" else library.function
    with pytest.raises(ValueError, match=r"model\.adapt\(data\)"):
        compiled(predict)(keras.ops.array(X))
    model.adapt(X)
    found = to_numpy(compiled(predict)(keras.ops.array(X)))
    np.testing.assert_allclose(found, to_numpy(model(X)["prediction"]), atol=1e-5)


def word_counts():
    """Word 0 is in half the rows, each other in one. The last column is in other units."""
    x = np.eye(200, 202, 1, "float32")
    x[::2, 0] = 1
    x[:, -1] = 1000 * normal(200)
    return x


def test_sparse_rows_magnify_no_rare_word_and_no_column_drowns_the_rest():
    model = models.dense_sae(202, num_classes=2, units=2)
    model.adapt(sparse.csr_matrix(word_counts()))
    scale = model.scaler.scale.numpy()
    np.testing.assert_allclose(scale[1:201], scale[0])
    variances = (word_counts() / scale).var(0)
    assert variances.mean() == pytest.approx(1, abs=1e-3) and variances[-1] < variances[0]


@pytest.mark.parametrize("way", ["batch", pytest.param("tf.data", marks=pytest.mark.tensorflow)])
def test_sparse_rows_train_as_dense_ones_do(way):
    def trained(x):
        keras.utils.set_random_seed(0)
        model = quick(models.dense_sae(202, num_classes=2, units=2))
        y = np.arange(200) % 2
        if way == "batch":
            model.adapt(x)
            model.train_on_batch(x, y)
            return model
        import tensorflow as tf

        rows = tf.sparse.from_dense(x.toarray()) if sparse.issparse(x) else x
        stream = tf.data.Dataset.from_tensor_slices((rows, y)).batch(100)
        model.adapt(stream)
        model.fit(stream, verbose=0)
        return model

    assert_same_weights(trained(sparse.csr_matrix(word_counts())), trained(word_counts()), 1e-6)


@pytest.mark.slow
def test_layerwise_pretraining_takes_all_of_a_stream():
    def pretrained(x):
        keras.utils.set_random_seed(0)
        model = models.dense_sae(6, units=3, tied=True)
        models.pretrain_layerwise(model, x, verbose=0)
        return model

    assert_same_weights(pretrained(Batches(X, Y)), pretrained(X), atol=1e-6)
    with pytest.raises(ValueError, match="a generator or an endless stream"):
        pretrained(rows for rows in [X])


def test_masked_values_are_refused():
    x = np.ma.masked_array(X, np.arange(X.size).reshape(X.shape) == 20)
    with pytest.raises(ValueError, match="masked values, first in row 3"):
        models.dense_sae(6, num_classes=3, units=2).fit(x, Y)


@pytest.mark.parametrize("task", [{}, {"num_classes": 3}])
def test_a_y_like_the_inputs_is_the_reconstruction_s_target(task):
    model = quick(models.dense_sae(6, units=4, **task))
    noisy = X + 10 * normal(96, 6)
    model.fit(noisy, X, verbose=0)
    errors = (model.predict(noisy, verbose=0)["reconstruction"] - X) / noisy.std(0)
    logs = model.evaluate(noisy, X, verbose=0, return_dict=True)
    assert logs["loss"] == pytest.approx(np.square(errors).mean(), rel=1e-3)
    assert model.evaluate(X, X, verbose=0) == model.evaluate(X, verbose=0)


def test_as_many_targets_as_features_are_labels():
    model = quick(models.dense_sae(6, num_targets=6, units=4))
    assert "mae" in model.fit(X, X, verbose=0).history


@pytest.mark.parametrize("builder", [models.dense_sae, partial(models.kernel_sae, centers=8)])
def test_symbolic_codes_are_scaled_and_share_the_encoder(builder, tmp_path):
    model = builder(6, num_classes=3, units=4)
    inputs = keras.Input((6,))
    with pytest.raises(ValueError, match="no scaling yet"):
        model.encode(inputs)
    model.adapt(X)
    own = keras.Model(inputs, model.encode(inputs))
    assert {id(w) for w in model.encoder.weights} <= {id(w) for w in own.weights}
    own.save(tmp_path / "own.keras")
    found = keras.saving.load_model(tmp_path / "own.keras")(X)
    np.testing.assert_allclose(to_numpy(found), model.encode(X), atol=1e-4)


def test_an_encoder_with_a_layer_and_an_operation_of_one_name_is_copied():
    inputs = keras.Input((6,))
    gates = [keras.layers.Dense(4)(inputs), keras.layers.Dense(4, "sigmoid")(inputs)]
    encoder = keras.Model(inputs, keras.layers.Multiply()(gates) * 0.5)
    model = models.semi_supervised_sae(6, num_classes=3, encoder=encoder)
    model.adapt(X)
    np.testing.assert_allclose(model.with_head(num_targets=1).encode(X), model.encode(X), atol=1e-6)


def test_a_fit_warns_of_a_model_that_answers_one_class_however_its_confidence_varies():
    model = quick(models.dense_sae(6, num_classes=3, units=4, learning_rate=0.0))
    model.head.set_weights([0.2 * normal(4, 3), np.array([3.0, 0, 0])])
    with pytest.warns(UserWarning, match="every row the same prediction"):
        model.fit(X, Y, epochs=34, verbose=0)
