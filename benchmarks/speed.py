"""The timed cases. Each returns its contenders' seconds."""

import tempfile
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from benchmarks import peers
from benchmarks.timing import Contender, Result, product_rate, race
from keras_sae import layers, models


def images(rows: int, shape: tuple[int, ...] = (28, 28)) -> tuple[np.ndarray, np.ndarray]:
    """Noisy copies of ten patterns, a tenth mislabeled. Speed does not depend on the values."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 10, rows)
    x = rng.integers(0, 192, (rows, *shape), "uint8")
    patterns = rng.integers(0, 64, (10, *shape), "uint8")
    for start in range(0, rows, 10000):
        x[start : start + 10000] += patterns[y[start : start + 10000]]
    return x, np.where(rng.random(rows) < 0.1, rng.integers(0, 10, rows), y)


def table(rows: int = 528) -> tuple[np.ndarray, np.ndarray]:
    """The size of Deterding's vowels: 10 columns and 11 classes."""
    rng = np.random.default_rng(0)
    y = np.arange(rows) % 11
    return (rng.normal(size=(11, 10))[y] + rng.normal(size=(rows, 10))).astype("float32"), y


def fitting(model: keras.Model, *data: Any, **options: Any) -> Contender:
    options = {"batch_size": 128, "verbose": 0, **options}
    return lambda: model.fit(*data, **options).history["loss"][-1]


def _weights(model: models.SupervisedAutoencoder) -> list[np.ndarray]:
    return [w for part in (model.encoder, model.head, model.decoder) for w in part.get_weights()]


def _scaled(model: models.SupervisedAutoencoder, x: np.ndarray) -> np.ndarray:
    model.adapt(x)
    return keras.ops.convert_to_numpy(model.scaler(x)).reshape(len(x), -1)


def mnist_epoch(rounds: int) -> Result:
    x, y = images(60000)
    model = models.dense_sae((28, 28), num_classes=10)
    scaled, weights = _scaled(model, x), _weights(model)
    stock, tuned = peers.stock_sae(weights), peers.stock_sae(weights, is_tuned=True)
    contenders = {
        "ours": fitting(model, x, y),
        "stock": lambda: peers.fit_stock(stock, scaled, y, batch_size=128),
        "tuned stock": lambda: peers.fit_stock(tuned, scaled, y, batch_size=128),
        "pytorch": peers.torch_loop(weights, scaled, y, 128, 1),
    }
    if keras.backend.backend() == "jax":
        contenders["lax.scan"] = peers.scan_loop(weights, scaled, y, 128)
    if peers.torch_has_gpu():
        contenders["torch.compile"] = peers.torch_loop(weights, scaled, y, 128, 1, compiles=True)
    if keras.backend.backend() == "torch":  # stock has nothing to tune there
        del contenders["tuned stock"]
    result = race(contenders, rounds, agree=tuple(contenders), tolerance=0.05)
    # Three products for each matrix, but none for the gradient of the input.
    operations = 2 * len(x) * 512 * (2 * 784 + 3 * 784 + 3 * 10)
    return {**result, "ceiling": {"median": round(operations / product_rate(), 3)}}


def small_table(rounds: int) -> Result:
    x, y = table()

    def build() -> models.SupervisedAutoencoder:
        keras.utils.set_random_seed(0)
        return models.dense_sae(10, num_classes=11, units=200)

    scaled, weights = _scaled(build(), x), _weights(build())
    options: Result = {"batch_size": 32, "epochs": 200}
    peers.torch_loop(weights, scaled, y, 32, 1)()  # importing torch is not training
    contenders = {
        "ours": lambda: fitting(build(), x, y, **options)(),
        "stock": lambda: peers.fit_stock(peers.stock_sae(weights), scaled, y, **options),
        "tuned stock": lambda: peers.fit_stock(
            peers.stock_sae(weights, is_tuned=True), scaled, y, **options
        ),
        "pytorch": lambda: peers.torch_loop(weights, scaled, y, **options)(),
    }
    if keras.backend.backend() == "torch":
        del contenders["tuned stock"]
    return race(contenders, min(rounds, 3), warm_up=False, agree=tuple(contenders), tolerance=0.1)


def _around(encoder: keras.Layer) -> models.SupervisedAutoencoder:
    decoder = keras.Sequential([keras.layers.Dense(500, "tanh"), keras.layers.Dense(784)])
    model = models.SupervisedAutoencoder(
        encoder, keras.layers.Dense(10, "softmax"), decoder, scaling="global"
    )
    model.build((None, 784))
    model.compile()
    return model


def contractive_step(rounds: int) -> Result:
    x, y = images(128 * 32, (784,))

    def build(wrap: Callable[[keras.Layer], keras.Layer]) -> models.SupervisedAutoencoder:
        dense = [keras.layers.Dense(units, "tanh") for units in (500, 100)]
        model = _around(wrap(keras.Sequential([keras.Input((784,)), *dense])))
        model.adapt(x)
        return model

    rivals = {
        "no penalty": build(lambda layer: layer),
        "projection": build(lambda layer: layers.ContractivePenalty(layer, 0.01)),
        "exact": build(lambda layer: layers.ContractivePenalty(layer, 0.01, probes=None)),
    }
    if keras.backend.backend() == "tensorflow":
        rivals["batch_jacobian"] = build(lambda layer: peers.BatchJacobianPenalty(layer, 0.01))
        rivals["batch_jacobian"].compile(jit_compile=False)  # XLA takes minutes over one step
    for model in rivals.values():
        model.set_weights(rivals["no penalty"].get_weights())
    contenders = {name: fitting(model, x, y, shuffle=False) for name, model in rivals.items()}
    return race(contenders, min(rounds, 3), per=32, agree=tuple(rivals)[1:], tolerance=0.05)


def transformed_step(rounds: int) -> Result:
    x, y = images(128 * 96, (784,))
    encoders = {
        "transformed": layers.TransformedTanh(500, 100),
        "dense with shortcut": peers.plain_shortcut_block(784, 500, 100),
    }
    contenders = {}
    for name, encoder in encoders.items():
        # The lightest head and decoder there are, so that the block is most of the step.
        decoder = keras.Sequential([keras.layers.Dense(1), keras.layers.Dense(784)])
        head = keras.layers.Dense(10, "softmax")
        model = models.SupervisedAutoencoder(encoder, head, decoder, scaling="global")
        model.compile()
        contenders[name] = fitting(model, x, y)
    return race(contenders, rounds, per=96)


def ten_fold_search(rounds: int) -> Result:
    import keras_tuner

    from keras_sae.tuning import SAEHyperModel

    (x, y), fit = table(), {"epochs": 20, "batch_size": 32}
    fixed: Result = {"activation": "relu", "contraction": 0, "noise": 0, "l2": 0, "dropout": 0}

    def search(hypermodel: Any, **arguments: Any) -> float:
        space = keras_tuner.HyperParameters()
        space.Float("learning_rate", 1e-3, 1e-2, sampling="log")
        space.Choice("units", [50, 100, 200])
        space.Fixed("depth", 1)
        with tempfile.TemporaryDirectory() as folder:
            tuner = keras_tuner.RandomSearch(
                hypermodel, "val_accuracy", 10, 1, space, directory=folder
            )
            tuner.search(verbose=0, **arguments)
            return float(np.mean([trial.score for trial in tuner.oracle.trials.values()]))

    def weights(units: int) -> list[np.ndarray]:
        return _weights(models.dense_sae(10, num_classes=11, units=units))

    ours = SAEHyperModel(10, num_classes=11, folds=10, reconstruction_weight=1.0, **fixed)
    contenders = {
        "ours": lambda: search(ours, x=x, y=y, **fit),
        "stock": lambda: search(peers.rebuilt_for_each_fold(weights, x, y, **fit)),
    }
    # One round: each is a hundred fits already. The "loss" here is the mean accuracy.
    return race(contenders, 1, warm_up=False, agree=tuple(contenders))


def xla(rounds: int) -> Result:
    builders: dict[str, tuple[Callable[..., Any], tuple[int, ...], int, dict[str, Any]]] = {
        "dense": (models.dense_sae, (28, 28), 64, {}),
        "two_layer": (models.two_layer_sae, (28, 28), 32, {"contraction": 1.0}),
        "kernel": (models.kernel_sae, (28, 28), 64, {}),
        "conv": (models.conv_sae, (32, 32, 3), 4, {"units": (256, 64)}),
    }
    result: Result = {}
    for kind, (builder, shape, steps, options) in builders.items():
        contenders = {}
        for name, jit_compile in (("with XLA", True), ("without", False)):
            model = builder(shape, num_classes=10, **options)
            model.compile(jit_compile=jit_compile)
            contenders[f"{kind}, {name}"] = fitting(model, *images(128 * steps, shape))
        result |= race(contenders, min(rounds, 3), per=steps)
    return result


def precision(rounds: int) -> Result:
    contenders = {}
    for policy in ("mixed_bfloat16", "mixed_float16", "float32"):
        keras.config.set_dtype_policy(policy)
        keras.utils.set_random_seed(0)
        model = models.dense_sae((28, 28), num_classes=10)
        contenders[policy] = fitting(model, *images(128 * 32), shuffle=False)
    return race(contenders, min(rounds, 3), per=32, agree=tuple(contenders), tolerance=0.05)


def table_fit(rounds: int) -> Result:
    """A whole `SAEClassifier.fit` on 10,000 rows of 50 columns."""
    from sklearn.datasets import make_classification

    from keras_sae.estimators import SAEClassifier

    x, y = make_classification(10000, 50, n_informative=15, n_classes=5, random_state=0)

    def fit(labels: int) -> Contender:
        few = np.where(np.arange(len(y)) < labels, y, -1)
        return lambda: 1 - SAEClassifier(random_state=0).fit(x, few).held_out_scores_["model"]

    contenders = {f"{labels:,} labels": fit(labels) for labels in (200, 1000, 10000)}
    return race(contenders, 1, warm_up=False)
