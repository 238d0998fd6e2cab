"""The timed cases. Each returns its contenders' seconds."""

import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np

from benchmarks import peers
from benchmarks.data import images, table
from benchmarks.timing import BATCH_SIZE, Contender, Result, fitting, product_rate, race
from keras_sae import layers, models

MOST_SLOW_ROUNDS = 3  # of a case that takes long


def _weights(model: models.SupervisedAutoencoder) -> list[np.ndarray]:
    return [w for part in (model.encoder, model.head, model.decoder) for w in part.get_weights()]


def _scaled(model: models.SupervisedAutoencoder, x: np.ndarray) -> np.ndarray:
    model.adapt(x)
    return keras.ops.convert_to_numpy(model.scaler(x)).reshape(len(x), -1)


def mnist_epoch(rounds: int) -> Result:
    """One epoch of a 784-512 SAE, beside the time of its matrix products alone."""
    x, y = images(60000)
    model = models.dense_sae((28, 28), num_classes=10)
    scaled = _scaled(model, x)
    weights = _weights(model)
    stock = peers.stock_sae(weights)
    tuned = peers.stock_sae(weights, is_tuned=True)
    contenders = {
        "ours": fitting(model, x, y),
        "stock": lambda: peers.fit_stock(stock, scaled, y, batch_size=BATCH_SIZE),
        "tuned stock": lambda: peers.fit_stock(tuned, scaled, y, batch_size=BATCH_SIZE),
        "pytorch": peers.torch_loop(weights, scaled, y, BATCH_SIZE, epochs=1),
    }
    if keras.backend.backend() == "jax":
        contenders["lax.scan"] = peers.scan_loop(weights, scaled, y, BATCH_SIZE)
    if peers.torch_has_gpu():
        contenders["torch.compile"] = peers.torch_loop(
            weights, scaled, y, BATCH_SIZE, epochs=1, compiles=True
        )
    if keras.backend.backend() == "torch":  # stock has nothing to tune there
        del contenders["tuned stock"]
    result = race(contenders, rounds, agree=tuple(contenders), tolerance=0.05)
    # Three products for each matrix, but none for the gradient of the input.
    operations = 2 * len(x) * 512 * (2 * 784 + 3 * 784 + 3 * 10)
    return {**result, "ceiling": {"median": round(operations / product_rate(), 3)}}


def small_table(rounds: int) -> Result:
    """200 epochs on a small table, compilation included."""
    x, y = table()

    def build() -> models.SupervisedAutoencoder:
        keras.utils.set_random_seed(0)
        return models.dense_sae(10, num_classes=11, units=200)

    scaled = _scaled(build(), x)
    weights = _weights(build())
    options: dict[str, Any] = {"batch_size": 32, "epochs": 200}
    # Importing torch is not training.
    peers.torch_loop(weights, scaled, y, batch_size=32, epochs=1)()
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
    return race(
        contenders,
        min(rounds, MOST_SLOW_ROUNDS),
        warm_up=False,
        agree=tuple(contenders),
        tolerance=0.1,
    )


def _around(encoder: keras.Layer) -> models.SupervisedAutoencoder:
    """A compiled model of flat MNIST images, with this encoder."""
    decoder = keras.Sequential([keras.layers.Dense(500, "tanh"), keras.layers.Dense(784)])
    model = models.SupervisedAutoencoder(
        encoder, keras.layers.Dense(10, "softmax"), decoder, scaling="global"
    )
    model.build((None, 784))
    model.compile()
    return model


def contractive_step(rounds: int) -> Result:
    """One step at 784-500-100, under each way to compute the contractive penalty."""
    x, y = images(BATCH_SIZE * 32, (784,))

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
    penalised = tuple(name for name in rivals if name != "no penalty")
    return race(contenders, min(rounds, MOST_SLOW_ROUNDS), per=32, agree=penalised, tolerance=0.05)


def transformed_step(rounds: int) -> Result:
    """One step of `TransformedTanh`, beside the same layers without the transformation."""
    x, y = images(BATCH_SIZE * 96, (784,))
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
    """A search of 10 trials, each cross-validated in 10 folds."""
    import keras_tuner

    from keras_sae.tuning import SAEHyperModel

    x, y = table()
    fit = {"epochs": 20, "batch_size": 32}
    fixed: dict[str, Any] = {
        "activation": "relu",
        "contraction": 0,
        "noise": 0,
        "l2": 0,
        "dropout": 0,
    }

    def search(hypermodel: keras_tuner.HyperModel, **arguments: Any) -> float:
        space = keras_tuner.HyperParameters()
        space.Float("learning_rate", 1e-3, 1e-2, sampling="log")
        space.Choice("units", [50, 100, 200])
        space.Fixed("depth", 1)
        with tempfile.TemporaryDirectory() as folder:
            tuner = keras_tuner.RandomSearch(
                hypermodel,
                "val_accuracy",
                max_trials=10,
                seed=1,
                hyperparameters=space,
                directory=folder,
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


class _XlaCase(NamedTuple):
    builder: Callable[..., models.SupervisedAutoencoder]
    shape: tuple[int, ...]
    steps: int
    options: dict[str, object]


_XLA_CASES = {
    "dense": _XlaCase(models.dense_sae, (28, 28), steps=64, options={}),
    "two_layer": _XlaCase(models.two_layer_sae, (28, 28), steps=32, options={"contraction": 1.0}),
    "kernel": _XlaCase(models.kernel_sae, (28, 28), steps=64, options={}),
    "conv": _XlaCase(models.conv_sae, (32, 32, 3), steps=4, options={"units": (256, 64)}),
}


def xla(rounds: int) -> Result:
    """One step of each kind of model, with XLA and without."""
    result: Result = {}
    for kind, case in _XLA_CASES.items():
        contenders = {}
        for name, jit_compile in (("with XLA", True), ("without", False)):
            model = case.builder(case.shape, num_classes=10, **case.options)
            model.compile(jit_compile=jit_compile)
            x, y = images(BATCH_SIZE * case.steps, case.shape)
            contenders[f"{kind}, {name}"] = fitting(model, x, y)
        result |= race(contenders, min(rounds, MOST_SLOW_ROUNDS), per=case.steps)
    return result


def precision(rounds: int) -> Result:
    """One step under each precision policy."""
    contenders = {}
    for policy in ("mixed_bfloat16", "mixed_float16", "float32"):
        keras.config.set_dtype_policy(policy)
        keras.utils.set_random_seed(0)
        model = models.dense_sae((28, 28), num_classes=10)
        contenders[policy] = fitting(model, *images(BATCH_SIZE * 32), shuffle=False)
    return race(
        contenders, min(rounds, MOST_SLOW_ROUNDS), per=32, agree=tuple(contenders), tolerance=0.05
    )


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
