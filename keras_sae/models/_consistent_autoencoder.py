"""The model behind `semi_supervised_sae`, whose unlabeled rows train the prediction too."""

import inspect
import math
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_sae import _arrays
from keras_sae._arguments import Shape, Tensor, non_negative
from keras_sae.layers import (
    ClusterPenalty,
    NeighborNoise,
    PrincipalComponents,
    _jacobians,
    _structure,
)
from keras_sae.layers._adversarial_penalty import divergence
from keras_sae.models._supervised_autoencoder import SupervisedAutoencoder
from keras_sae.models._targets import by_output

_SPACING_ROWS = 2048
_FEATURES_A_FLOW, _LEAST_FLOWS = 8, 6
_SETS_THE_RATE = (keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau)


@keras.saving.register_keras_serializable(package="keras_sae")
class ConsistentAutoencoder(SupervisedAutoencoder):
    """See `semi_supervised_sae` for the arguments."""

    def __init__(
        self,
        *parts: keras.Layer,
        adversarial: float,
        radius: float,
        neighbor_noise: float,
        entropy: float,
        balance: float,
        anneal: bool,
        **kwargs: Any,
    ) -> None:
        super().__init__(*parts, **kwargs)
        self.adversarial = non_negative("adversarial", adversarial)
        self.radius = non_negative("radius", radius)
        self.neighbor_noise = non_negative("neighbor_noise", neighbor_noise)
        self.anneal = bool(anneal)
        self.clusters = ClusterPenalty(entropy, balance, dtype=self.variable_dtype, name="clusters")
        self.spacing = self.add_weight((), "ones", trainable=False, autocast=False, name="spacing")
        self._seed_generator = keras.random.SeedGenerator()

    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        if not self.clusters.built:
            self.clusters.build((None, self._prediction_width))
            components = min(100, math.prod(self._row_shape))
            flows = components // _FEATURES_A_FLOW
            self.noise = None
            if self.neighbor_noise and flows >= _LEAST_FLOWS:
                shape = {"flows": flows, "components": components}
                self.noise = NeighborNoise(self.neighbor_noise, **shape, dtype=self.dtype_policy)
                self.noise.build((None, *self._row_shape))

    def call(self, inputs: Tensor, training: bool | None = None) -> dict[str, Tensor]:
        # Without labels there are no classes to be consistent about.
        predicts = not self.compiled or (
            self._objective.has_labels and self._objective.weights["prediction"]
        )
        if training and predicts and self.adversarial:
            encode, classify = map(_jacobians.in_inference, (self.encoder, self.head))
            x, radius = self._features(inputs), self.radius * self.spacing
            start = ops.cast(self.noise(x, training=True), x.dtype) if self.noise else x
            change = divergence(
                lambda x: classify(encode(x)), x, radius, self.task, self._seed_generator, start
            )
            self.add_loss(self.adversarial * change)
        outputs = super().call(inputs, training=training)
        if training and predicts and self.task == "classification":
            self.clusters(outputs["prediction"], training=True)
        return outputs

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Tensor:
        labels = by_output(y).get("prediction")
        if training and labels is not None and self.task == "classification":
            self.clusters.observe(labels)
        return super().compute_loss(x, y, y_pred, sample_weight, training)

    def fit(self, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """As `SupervisedAutoencoder.fit`, with larger batches by default, and annealing."""
        self._require_compiled("fit")
        given: Any = inspect.signature(super().fit).bind(*args, **kwargs).arguments
        x, callbacks = given.get("x"), given.get("callbacks")
        is_open = given.get("batch_size") is None and not given.get("steps_per_epoch")
        if is_open and _arrays.is_array(x) and np.ndim(x):
            given["batch_size"] = default_batch_size(len(x))
        if not self._anneals(callbacks):
            return super().fit(**given)
        rate, epochs = float(self.optimizer.learning_rate.numpy()), given.get("epochs", 1)

        def lower(epoch: int, logs: Any) -> None:
            self.optimizer.learning_rate = rate * min(1, 2 * (1 - (epoch + 0.5) / epochs))

        annealing = keras.callbacks.LambdaCallback(on_epoch_begin=lower)
        try:
            return super().fit(**given | {"callbacks": [annealing, callbacks or []]})
        finally:
            self.optimizer.learning_rate = rate

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "adversarial": self.adversarial,
            "radius": self.radius,
            "neighbor_noise": self.neighbor_noise,
            "entropy": self.clusters.entropy,
            "balance": self.clusters.balance,
            "anneal": self.anneal,
        }

    def _anneals(self, callbacks: Any) -> bool:
        """Not where the user steers the rate, or runs the callbacks."""
        return (
            self.anneal
            and isinstance(self.optimizer.learning_rate, keras.Variable)
            and not isinstance(callbacks, keras.callbacks.CallbackList)
            and not any(isinstance(c, _SETS_THE_RATE) for c in keras.tree.flatten(callbacks))
        )

    def _with_head(self, head: keras.Layer, task: str) -> SupervisedAutoencoder:
        model = super()._with_head(head, task)
        model.spacing.assign(self.spacing.numpy())
        if self.noise:
            model.noise.set_weights(self.noise.get_weights())
        return model

    def _sample_size(self) -> int:
        return int(np.clip(2**24 // math.prod(self._row_shape), _SPACING_ROWS, 16384))

    def _adapt_to_sample(self, scaled: np.ndarray) -> None:
        first = next((link for link in _structure.chain(self.encoder) if link.weights), None)
        if isinstance(first, PrincipalComponents):
            first.adapt(scaled)
        if self.noise:
            self.noise.adapt(scaled)
        self.spacing.assign(_spacing(scaled[:_SPACING_ROWS]))
        self.scaler.adapted.assign(1.0)


def default_batch_size(rows: int) -> int:
    """The balance term wants large batches; a small data set needs its steps."""
    return int(np.clip(rows // 40, 32, 256))


def _spacing(x: np.ndarray) -> float:
    """The median distance from a row to the nearest other one."""
    from sklearn.neighbors import NearestNeighbors

    x = np.array(list({row.tobytes(): row.ravel() for row in x}.values()))
    if len(x) < 2:
        return 1.0
    return float(np.median(NearestNeighbors(n_neighbors=1).fit(x - x.mean(0)).kneighbors()[0]))
