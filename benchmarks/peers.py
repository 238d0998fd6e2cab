"""What a user would write without this package."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from benchmarks.timing import Contender

if TYPE_CHECKING:
    import keras_tuner

Tensor = Any  # of the library at hand
AdamState = tuple[list[Tensor], list[Tensor], list[Tensor], Tensor]  # weights, moments and step


def stock_sae(
    weights: list[np.ndarray], learning_rate: float = 1e-3, is_tuned: bool = False
) -> keras.Model:
    """A two-output Keras model with one ReLU layer, from the (encoder, head, decoder) weights."""
    features, units = weights[0].shape
    encoder = keras.layers.Dense(units, "relu")
    head = keras.layers.Dense(len(weights[3]), "softmax")
    decoder = keras.layers.Dense(features)
    inputs = keras.Input((features,))
    codes = encoder(inputs)
    model = keras.Model(inputs, {"prediction": head(codes), "reconstruction": decoder(codes)})
    for index, layer in enumerate((encoder, head, decoder)):
        layer.set_weights(weights[2 * index : 2 * index + 2])
    tuning = {}
    if is_tuned and keras.backend.backend() != "torch":
        tuning = {"jit_compile": True, "steps_per_execution": 32}
    model.compile(
        keras.optimizers.Adam(learning_rate),
        {"prediction": "sparse_categorical_crossentropy", "reconstruction": "mse"},
        metrics={"prediction": "accuracy"},
        **tuning,
    )
    return model


def fit_stock(model: keras.Model, x: np.ndarray, y: np.ndarray, **options: Any) -> float:
    """Train a `stock_sae`, and return its last loss."""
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
    """The network of `stock_sae`, in a hand-written PyTorch loop."""
    import torch
    from torch.nn import functional

    device = "cuda" if torch.cuda.is_available() else "cpu"
    inputs = torch.tensor(x, device=device)
    labels = torch.tensor(y, device=device)
    params = [torch.tensor(w.T.copy(), device=device, requires_grad=True) for w in weights]
    optimizer = torch.optim.Adam(params, 1e-3, eps=1e-7, fused=device == "cuda")

    def loss_of(batch: Tensor, classes: Tensor) -> Tensor:
        codes = functional.linear(batch, params[0], params[1]).relu()
        loss = functional.cross_entropy(functional.linear(codes, params[2], params[3]), classes)
        return loss + functional.mse_loss(functional.linear(codes, params[4], params[5]), batch)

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

    def loss_of(params: list[Tensor], batch: Tensor, classes: Tensor) -> Tensor:
        codes = jax.nn.relu(batch @ params[0] + params[1])
        logs = jax.nn.log_softmax(codes @ params[2] + params[3])
        cross_entropy = -jnp.take_along_axis(logs, classes[:, None], 1).mean()
        return jnp.square(codes @ params[4] + params[5] - batch).mean() + cross_entropy

    @jax.jit
    def epoch(
        state: AdamState, inputs: Tensor, labels: Tensor, order: Tensor
    ) -> tuple[AdamState, Tensor]:
        def step(state: AdamState, rows: Tensor) -> tuple[AdamState, Tensor]:
            loss, gradients = jax.value_and_grad(loss_of)(state[0], inputs[rows], labels[rows])
            return _adam_step(state, gradients), loss

        return jax.lax.scan(step, state, order)

    zeros = list(map(jnp.zeros_like, weights))
    state = (list(weights), zeros, zeros, jnp.ones(()))
    data = jax.device_put((x, y))
    rng = np.random.default_rng(0)

    def run() -> float:
        nonlocal state
        order = rng.permutation(len(x))[: len(x) // batch_size * batch_size]
        state, losses = epoch(state, *data, order.reshape(-1, batch_size))
        return float(losses.mean())

    return run


def _adam_step(state: AdamState, gradients: list[Tensor]) -> AdamState:
    """In JAX, with Keras's defaults."""
    import jax
    from jax import numpy as jnp

    params, means, squares, step = state
    means = jax.tree.map(lambda m, g: m + 0.1 * (g - m), means, gradients)
    squares = jax.tree.map(lambda v, g: v + 0.001 * (g * g - v), squares, gradients)
    rate = 1e-3 * jnp.sqrt(1 - 0.999**step) / (1 - 0.9**step)
    params = jax.tree.map(
        lambda p, m, v: p - rate * m / (jnp.sqrt(v) + 1e-7), params, means, squares
    )
    return params, means, squares, step + 1


def torch_has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()


class BatchJacobianPenalty(keras.layers.Layer):
    """The contractive penalty the obvious way, through `GradientTape.batch_jacobian`."""

    def __init__(self, layer: keras.Layer, strength: float) -> None:
        super().__init__()
        self.layer = layer
        self.strength = strength

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return self.layer.compute_output_shape(input_shape)

    def call(self, x: Tensor) -> Tensor:
        import tensorflow as tf

        with tf.GradientTape() as tape:
            tape.watch(x)
            y = self.layer(x)
        jacobian = tape.batch_jacobian(y, x)
        self.add_loss(self.strength * tf.reduce_mean(tf.reduce_sum(jacobian**2, axis=(1, 2))))
        return y


def plain_shortcut_block(features: int, hidden: int, units: int) -> keras.Model:
    """The layers of `TransformedTanh`, without its transformation."""
    inputs = keras.Input((features,))
    deep = keras.layers.Dense(units)(keras.layers.Dense(hidden, "tanh")(inputs))
    shortcut = keras.layers.Dense(units, kernel_initializer="zeros")(inputs)
    return keras.Model(inputs, keras.layers.Activation("tanh")(deep + shortcut))


def rebuilt_for_each_fold(
    weights: Callable[[int], list[np.ndarray]], x: np.ndarray, y: np.ndarray, **fit: Any
) -> "keras_tuner.HyperModel":
    """A hypermodel that cross-validates by building a stock model for each of ten folds."""
    import keras_tuner
    from sklearn.model_selection import StratifiedKFold

    class Stock(keras_tuner.HyperModel):
        def build(self, hp: keras_tuner.HyperParameters) -> keras.Model:
            return stock_sae(weights(hp["units"]), hp["learning_rate"])

        def fit(
            self, hp: keras_tuner.HyperParameters, model: keras.Model, **_: Any
        ) -> dict[str, float]:
            scores = []
            for train, test in StratifiedKFold(10, shuffle=True, random_state=0).split(x, y):
                scaled = (x - x[train].mean(0)) / x[train].std(0)
                model = self.build(hp)
                fit_stock(model, scaled[train], y[train], **fit)
                prediction = np.argmax(model(scaled[test])["prediction"], axis=1)
                scores.append((prediction == y[test]).mean())
            return {"val_accuracy": float(np.mean(scores))}

    return Stock()
