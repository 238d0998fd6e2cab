"""The model behind `semi_supervised_sae`: three more terms, and the state that they keep."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from keras_sae._backend import structure
from keras_sae._inputs import Rows
from keras_sae._utils.arguments import non_negative, one_of
from keras_sae.layers import ClusterPenalty, NeighborNoise, PrincipalComponents
from keras_sae.models import _inputs, _shares, _traits
from keras_sae.models._callbacks import Annealing, FreshStatistics
from keras_sae.models._supervised_autoencoder import SupervisedAutoencoder
from keras_sae.objective import Balance, Consistency, Entropy, Term

_SPACING_ROWS = 2048
_FEATURES_A_FLOW, _LEAST_FLOWS = 8, 6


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
        class_shares: str = "labels",  # as in the files of format 1
        **kwargs: Any,
    ) -> None:
        super().__init__(*parts, **kwargs)
        self.adversarial = non_negative("adversarial", adversarial)
        self.radius = non_negative("radius", radius)
        self.neighbor_noise = non_negative("neighbor_noise", neighbor_noise)
        self.anneal = bool(anneal)
        self.class_shares = one_of("class_shares", class_shares, ("auto", "labels"))
        self.clusters = ClusterPenalty(entropy, balance, dtype=self.variable_dtype, name="clusters")
        self.spacing = self.add_weight((), "ones", trainable=False, autocast=False, name="spacing")
        self.noise: NeighborNoise | None = None
        self._seed_generator = keras.random.SeedGenerator()
        self._running = _traits.Untracked(annealing=None)

    def build(self, input_shape: Any) -> None:
        super().build(input_shape)
        if not self.clusters.built:
            self.clusters.build((None, max(1, self._width)))
            size = _inputs.packed_size(self._ports)
            flows = min(100, size) // _FEATURES_A_FLOW
            if self.neighbor_noise and flows >= _LEAST_FLOWS:
                shape = {"flows": flows, "components": min(100, size)}
                self.noise = NeighborNoise(self.neighbor_noise, **shape, dtype=self.dtype_policy)
                self.noise.build((None, size))

    def save(self, *args: Any, **kwargs: Any) -> Any:
        with self._at_the_full_rate():
            return super().save(*args, **kwargs)

    def save_weights(self, *args: Any, **kwargs: Any) -> Any:
        with self._at_the_full_rate():
            return super().save_weights(*args, **kwargs)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "adversarial": self.adversarial,
            "radius": self.radius,
            "neighbor_noise": self.neighbor_noise,
            "entropy": self.clusters.entropy,
            "balance": self.clusters.balance,
            "anneal": self.anneal,
            "class_shares": self.class_shares,
        }

    def _recipe_terms(self) -> list[Term]:
        state = self.spacing, self.noise, self._seed_generator
        terms: list[Term] = [Consistency(self.adversarial, self.radius, *state)]
        if self._task and self._task.outputs == "classification":
            terms += [Entropy(self.clusters.entropy), Balance(self.clusters)]
        return terms

    def _default_batch_size(self, rows: int) -> int:
        """The balance term wants large batches; a small data set needs its steps."""
        return int(np.clip(rows // 40, 32, 256))

    @contextlib.contextmanager
    def _callbacks(
        self, given: Any, epochs: int, sample: Iterator[Any], rows: Rows | None
    ) -> Iterator[list[Any]]:
        own: list[Any] = [FreshStatistics(list(sample))] if structure.batch_norms(self) else []
        is_balanced = self.task == "classification" and self.clusters.balance
        if is_balanced and self.class_shares == "auto" and rows:
            own += _shares.prepare(self, rows)
        runs_own_list = isinstance(given, keras.callbacks.CallbackList)
        if not self.anneal or runs_own_list or not Annealing.suits(self.optimizer, given):
            yield own
            return
        annealing = self._running.annealing = Annealing(self.optimizer, epochs)
        try:
            yield [annealing, *own]
        finally:
            self._running.annealing = None
            annealing.restore()

    def _at_the_full_rate(self) -> Any:
        annealing = self._running.annealing
        return annealing.paused() if annealing else contextlib.nullcontext()

    def _sample_size(self) -> int:
        return int(np.clip(2**24 // max(1, _inputs.packed_size(self._ports)), _SPACING_ROWS, 16384))

    def _adapt_to_sample(self, scaled: np.ndarray) -> None:
        first = next((link for link in structure.chain(self.encoder) if link.weights), None)
        if isinstance(first, PrincipalComponents):
            first.adapt(scaled)
        if self.noise:
            self.noise.adapt(scaled)
        self.spacing.assign(_spacing(scaled[:_SPACING_ROWS]))


def _spacing(x: np.ndarray) -> float:
    """The median distance from a row to the nearest other one."""
    from keras_sae._numerics.neighbors import nearest_others  # needs scikit-learn

    x = np.array(list({row.tobytes(): row.ravel() for row in x}.values()))
    if len(x) < 2:
        return 1.0
    return float(np.median(nearest_others(x - x.mean(0), 1).distances))
