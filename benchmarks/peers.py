"""What a user would write without this package."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from benchmarks.timing import Contender


def stock_sae(
    weights: list[np.ndarray], learning_rate: float = 1e-3, is_tuned: bool = False
) -> keras.Model:
    """A two-output Keras model with one ReLU layer, from the (encoder, head, decoder) weights."""
    compiles = is_tuned and keras.backend.backend() != "torch"
    tuning = {"jit_compile": True, "steps_per_execution": 32} if compiles else {}
    (features, units), classes = weights[0].shape, len(weights[3])
    inputs = keras.Input((features,))
    stack = [
        keras.layers.Dense(units, "relu"),
        keras.layers.Dense(classes, "softmax"),
        keras.layers.Dense(features),
    ]
    codes = stack[0](inputs)
    model = keras.Model(inputs, {"prediction": stack[1](codes), "reconstruction": stack[2](codes)})
    for index, layer in enumerate(stack):
        layer.set_weights(weights[2 * index : 2 * index + 2])
    model.compile(
        keras.optimizers.Adam(learning_rate),
        {"prediction": "sparse_categorical_crossentropy", "reconstruction": "mse"},
        metrics={"prediction": "accuracy"},
        **tuning,
    )
    return model


def fit_stock(model: keras.Model, x: np.ndarray, y: np.ndarray, **options: Any) -> float:
    history = model.fit(x, {"prediction": y, "reconstruction": x}, verbose=0, **options)
    return history.history["loss"][-1]


def torch_loop(
    weights: list[np.ndarray],
    x: np.ndarray,
    y: np.ndarray,
    batch_size: int,
    epochs: int,
    compiles: bool = False,
) -> Contender:
    import torch
    from torch.nn import functional

    device = "cuda" if torch.cuda.is_available() else "cpu"
    inputs, labels = torch.tensor(x, device=device), torch.tensor(y, device=device)
    p = [torch.tensor(w.T.copy(), device=device, requires_grad=True) for w in weights]
    optimizer = torch.optim.Adam(p, 1e-3, eps=1e-7, fused=device == "cuda")

    def loss_of(batch: Any, classes: Any) -> Any:
        codes = functional.linear(batch, p[0], p[1]).relu()
        loss = functional.cross_entropy(functional.linear(codes, p[2], p[3]), classes)
        return loss + functional.mse_loss(functional.linear(codes, p[4], p[5]), batch)

    forward = torch.compile(loss_of) if compiles else loss_of

    def run() -> float:
        for _ in range(epochs):
            total = torch.zeros((), device=device)
            for rows in torch.randperm(len(x), device=device).split(batch_size):
                loss = forward(inputs[rows], labels[rows])
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                total += loss.detach() * len(rows)
        return float(total) / len(x)

    return run


def scan_loop(
    weights: list[np.ndarray], x: np.ndarray, y: np.ndarray, batch_size: int
) -> Contender:
    """An epoch as one `lax.scan`, with the data on the device. It drops the short last batch."""
    import jax
    from jax import numpy as jnp

    def loss_of(p: Any, batch: Any, classes: Any) -> Any:
        codes = jax.nn.relu(batch @ p[0] + p[1])
        logs = jnp.take_along_axis(jax.nn.log_softmax(codes @ p[2] + p[3]), classes[:, None], 1)
        return jnp.square(codes @ p[4] + p[5] - batch).mean() - logs.mean()

    @jax.jit
    def epoch(state: Any, inputs: Any, labels: Any, order: Any) -> Any:
        def step(state: Any, rows: Any) -> Any:
            p, m, v, t = state
            loss, slopes = jax.value_and_grad(loss_of)(p, inputs[rows], labels[rows])
            m = jax.tree.map(lambda m, g: m + 0.1 * (g - m), m, slopes)
            v = jax.tree.map(lambda v, g: v + 0.001 * (g * g - v), v, slopes)
            rate = 1e-3 * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
            p = jax.tree.map(lambda p, m, v: p - rate * m / (jnp.sqrt(v) + 1e-7), p, m, v)
            return (p, m, v, t + 1), loss

        return jax.lax.scan(step, state, order)

    zeros, rng = list(map(jnp.zeros_like, weights)), np.random.default_rng(0)
    state, data = (list(weights), zeros, zeros, jnp.ones(())), jax.device_put((x, y))

    def run() -> float:
        nonlocal state
        order = rng.permutation(len(x))[: len(x) // batch_size * batch_size]
        state, losses = epoch(state, *data, order.reshape(-1, batch_size))
        return float(losses.mean())

    return run


def torch_has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()


class BatchJacobianPenalty(keras.layers.Layer):
    """The contractive penalty the obvious way, through `GradientTape.batch_jacobian`."""

    def __init__(self, layer: keras.Layer, strength: float) -> None:
        super().__init__()
        self.layer, self.strength = layer, strength

    def compute_output_shape(self, input_shape: Any) -> Any:
        return self.layer.compute_output_shape(input_shape)

    def call(self, x: Any) -> Any:
        import tensorflow as tf

        with tf.GradientTape() as tape:
            tape.watch(x)
            y = self.layer(x)
        jacobian = tape.batch_jacobian(y, x)
        self.add_loss(self.strength * tf.reduce_mean(tf.reduce_sum(jacobian**2, axis=(1, 2))))
        return y


def plain_shortcut_block(features: int, hidden: int, units: int) -> keras.Model:
    inputs = keras.Input((features,))
    deep = keras.layers.Dense(units)(keras.layers.Dense(hidden, "tanh")(inputs))
    shortcut = keras.layers.Dense(units, kernel_initializer="zeros")(inputs)
    return keras.Model(inputs, keras.layers.Activation("tanh")(deep + shortcut))


def rebuilt_for_each_fold(
    weights: Callable[[int], list[np.ndarray]], x: np.ndarray, y: np.ndarray, **fit: Any
) -> Any:
    """A hypermodel that cross-validates by building a stock model for each of ten folds."""
    import keras_tuner
    from sklearn.model_selection import StratifiedKFold

    class Stock(keras_tuner.HyperModel):
        def build(self, hp: Any) -> keras.Model:
            return stock_sae(weights(hp["units"]), hp["learning_rate"])

        def fit(self, hp: Any, model: keras.Model, **_: Any) -> dict[str, float]:
            scores = []
            for train, test in StratifiedKFold(10, shuffle=True, random_state=0).split(x, y):
                scaled, model = (x - x[train].mean(0)) / x[train].std(0), self.build(hp)
                fit_stock(model, scaled[train], y[train], **fit)
                prediction = np.argmax(model(scaled[test])["prediction"], axis=1)
                scores.append((prediction == y[test]).mean())
            return {"val_accuracy": float(np.mean(scores))}

    return Stock()
