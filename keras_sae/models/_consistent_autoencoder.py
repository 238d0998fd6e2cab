"""The model behind `semi_supervised_sae`: further terms, and the state that they keep."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from keras_sae._backend import structure
from keras_sae._inputs import Batching, Data, TrainingFeed
from keras_sae._numerics.neighbors import nearest_others
from keras_sae._training import Callbacks
from keras_sae._utils.arguments import Config, non_negative, one_of
from keras_sae.layers import ClusterPenalty, NeighborNoise, PrincipalComponents, RandomTimeWarp
from keras_sae.models import _balance, _batching, _linear_teacher, _warp_check
from keras_sae.models._callbacks import Annealing, FreshStatistics
from keras_sae.models._copies import weights_of
from keras_sae.models._supervised_autoencoder import SupervisedAutoencoder
from keras_sae.objective import Balance, Consistency, Entropy, LinearTeacher, Term, has_classes

# XLA takes seconds over these terms, and saves a few milliseconds a step. The limit is below
# where that evens out, since a user may call `fit` again and again.
_LEAST_XLA_STEPS = 200

# The neighbour noise needs far more principal axes than flows, and is left out of narrow rows.
_MOST_COMPONENTS = 100
_FEATURES_A_FLOW = 8
_LEAST_FLOWS = 6

# Bounds on the time and memory of adapting.
_SPACING_ROWS = 2048  # which is also the least sample
_MOST_SAMPLE_ROWS = 16384
_MOST_SAMPLE_VALUES = 2**24


@keras.saving.register_keras_serializable(package="keras_sae")
class ConsistentAutoencoder(SupervisedAutoencoder):
    """See `semi_supervised_sae` for the arguments.

    Attributes:
        clusters: Counts the classes, for the balance term.
        spacing: The usual distance between neighbouring scaled rows.
        noise: What perturbs rows for the consistency term, if they are wide enough for it.
    """

    def __init__(
        self,
        *parts: keras.Layer,
        adversarial: float,
        radius: float,
        neighbor_noise: float,
        entropy: float,
        balance: float,
        anneal: bool,
        class_shares: str,
        linear: float,
        **kwargs: Any,
    ) -> None:
        super().__init__(*parts, **kwargs)
        self.adversarial = non_negative("adversarial", adversarial)
        self.radius = non_negative("radius", radius)
        self.neighbor_noise = non_negative("neighbor_noise", neighbor_noise)
        self._linear_teacher = LinearTeacher(non_negative("linear", linear))
        self.anneal = bool(anneal)
        self.class_shares = one_of("class_shares", class_shares, ("auto", "labels"))
        self.clusters = ClusterPenalty(entropy, balance, dtype=self.variable_dtype, name="clusters")
        self.spacing = self.add_weight((), "ones", trainable=False, autocast=False, name="spacing")
        self.noise: NeighborNoise | None = None
        self._seed_generator = keras.random.SeedGenerator()
        self._annealing: Annealing | None = None  # while a `fit` runs

    def save(self, *args: Any, **kwargs: Any) -> None:
        with self._at_the_full_rate():
            return super().save(*args, **kwargs)

    def save_weights(self, *args: Any, **kwargs: Any) -> None:
        with self._at_the_full_rate():
            return super().save_weights(*args, **kwargs)

    def get_config(self) -> Config:
        return {
            **super().get_config(),
            "adversarial": self.adversarial,
            "radius": self.radius,
            "neighbor_noise": self.neighbor_noise,
            "entropy": self.clusters.entropy,
            "balance": self.clusters.balance,
            "anneal": self.anneal,
            "class_shares": self.class_shares,
            "linear": self._linear_teacher.weight,
        }

    def _build_recipe(self) -> None:
        self.clusters.build((None, max(1, self._pipeline.output_width)))
        size = self._pipeline.inputs.packed_size
        components = min(_MOST_COMPONENTS, size)
        flows = components // _FEATURES_A_FLOW
        if self.neighbor_noise and flows >= _LEAST_FLOWS:
            self.noise = NeighborNoise(
                self.neighbor_noise, flows=flows, components=components, dtype=self.dtype_policy
            )
            self.noise.build((None, size))
        adapted = [layer for layer in (self.noise, self._projection()) if layer is not None]
        for weight in weights_of(adapted):  # `fit` adapts these, so they need not complain
            weight.assign(weight.value)

    def _recipe_terms(self) -> list[Term]:
        terms: list[Term] = [
            Consistency(
                self.adversarial, self.radius, self.spacing, self.noise, self._seed_generator
            )
        ]
        task = self._pipeline.task
        if task and task.outputs == "classification":
            terms += [Entropy(self.clusters.entropy), Balance(self.clusters)]
        return [*terms, self._linear_teacher]

    def _head_layers(self) -> list[keras.Layer]:
        return [*super()._head_layers(), self.clusters]

    def _default_batching(self, data: Data, epochs: int) -> Batching:
        width = self._pipeline.inputs.packed_size
        if self._can_take_doubtful_rows() and _batching.suits_large(data, width, epochs):
            return _batching.large(self.num_outputs)
        return _batching.usual(data.rows.size)

    def _can_take_doubtful_rows(self) -> bool:
        """Only classes tell which those are. Batch normalisation would find other statistics."""
        task = self._pipeline.task
        classifies = task is not None and task.outputs == "classification"
        return classifies and self._consistency() is not None and not structure.batch_norms(self)

    def _consistency(self) -> Consistency | None:
        terms = self._objective_for("fit").training_terms
        return next((term for term in terms if isinstance(term, Consistency)), None)

    @contextlib.contextmanager
    def _callbacks(
        self, given: Callbacks, epochs: int, training: TrainingFeed
    ) -> Iterator[list[keras.callbacks.Callback]]:
        _require_two_classes(training.data)
        own: list[keras.callbacks.Callback] = []
        if structure.batch_norms(self):
            own.append(FreshStatistics(list(training.sample())))
        shares = None
        sample = training.labeled_sample(epochs)
        if self._estimates_class_shares():
            counts = self.clusters.counts
            tracker = _balance.prepare(self._network, counts, sample.rows, training.data.is_whole)
            if tracker:
                own.append(tracker)
                shares = tracker.shares
        self._choose_teacher(training.data, shares)
        self._choose_mirror(sample)
        self._check_warp(sample)
        with (
            self._on_doubtful_rows_if_large(training),
            self._compiled_if_it_pays(epochs, training),
            self._annealed(given, epochs) as first,
        ):
            yield [*first, *own]

    @contextlib.contextmanager
    def _on_doubtful_rows_if_large(self, training: TrainingFeed) -> Iterator[None]:
        term = self._consistency()
        if not (term and training.is_large):
            yield
            return
        term.takes_doubtful_rows = True
        try:
            yield
        finally:
            term.takes_doubtful_rows = False

    @contextlib.contextmanager
    def _annealed(self, given: Callbacks, epochs: int) -> Iterator[list[keras.callbacks.Callback]]:
        if not (self.anneal and Annealing.suits(self.optimizer, given)):
            yield []
            return
        annealing = Annealing(self.optimizer, epochs)
        self._annealing = annealing
        try:
            yield [annealing]
        finally:
            self._annealing = None
            annealing.restore()

    @contextlib.contextmanager
    def _compiled_if_it_pays(self, epochs: int, training: TrainingFeed) -> Iterator[None]:
        """On TensorFlow, a short fit goes without the XLA that "auto" chose."""
        is_auto = self._compile_arguments and self._compile_arguments.jit_compile == "auto"
        is_short = training.batches and epochs * training.batches.steps < _LEAST_XLA_STEPS
        is_tensorflow = keras.backend.backend() == "tensorflow"
        if not (self.jit_compile and is_auto and is_short and is_tensorflow):
            yield
            return
        self.jit_compile = False
        try:
            yield
        finally:
            self.jit_compile = True

    def _sample_size(self) -> int:
        rows = _MOST_SAMPLE_VALUES // max(1, self._pipeline.inputs.packed_size)
        return int(np.clip(rows, _SPACING_ROWS, _MOST_SAMPLE_ROWS))

    def _adapt_to_sample(self, scaled: np.ndarray) -> None:
        if self.noise:
            self.noise.adapt(scaled)
        projection = self._projection()
        if projection and self.noise and projection.units == self.noise.projection.units:
            projection.set_weights(self.noise.projection.get_weights())
        elif projection:
            projection.adapt(scaled)
        self.spacing.assign(_spacing(scaled[:_SPACING_ROWS]))

    def _choose_teacher(self, data: Data, shares: np.ndarray | None) -> None:
        teacher = self._linear_teacher
        line = None
        # Under another loss, such as a quantile's, the line would be the wrong one.
        if teacher.weight and data.is_whole and self._objective_for("fit").has_default_loss:
            line = _linear_teacher.line_for(self._pipeline, data.rows, shares)
        if line or teacher.line:  # traces hold it as a constant
            teacher.line = line
            self._trainer.forget_traces()

    def _choose_mirror(self, data: Data) -> None:
        warp = self.augmentation
        if not (isinstance(warp, RandomTimeWarp) and warp.mirror == "auto" and data.has_y):
            return
        if self.task != "classification":  # only classes can show that a mirror does no harm
            warp.signs.assign(np.ones(warp.signs.shape))
        else:
            sample = _balance.sample_of(self._pipeline, data.rows, self.num_outputs)
            if sample is not None:
                x, ids = sample
                x = self._pipeline.filled_rows(x)
                warp.adapt(x.reshape(-1, *data.schema.inputs.shape), ids)

    def _check_warp(self, data: Data) -> None:
        warp = self.augmentation
        if not (isinstance(warp, _warp_check.Warp) and data.has_y):
            return
        rejected = _warp_check.rejected_parts(warp, data, self._pipeline)
        if rejected != warp.rejected:  # traces hold it as a constant
            warp.rejected = rejected
            self._trainer.forget_traces()

    def _projection(self) -> PrincipalComponents | None:
        """The encoder's, if it meets the scaled rows."""
        first = next((link for link in structure.chain(self.encoder) if link.weights), None)
        return first if isinstance(first, PrincipalComponents) else None

    def _estimates_class_shares(self) -> bool:
        has_balance_term = self.task == "classification" and bool(self.clusters.balance)
        return has_balance_term and self.class_shares == "auto"

    def _at_the_full_rate(self) -> contextlib.AbstractContextManager[None]:
        return self._annealing.paused() if self._annealing else contextlib.nullcontext()


def _require_two_classes(data: Data) -> None:
    """With labels of one class, all the terms agree that every row has it."""
    task = data.schema.task
    if not data.is_whole or data.rows.labels is None or task is None:
        return
    labels = data.rows.labels[data.schema.labeled(data.rows)]
    if has_classes(task):
        values = task.classes(labels)
    elif task.outputs == "multilabel":
        values = labels[task.is_known(labels)]
    else:
        return
    if len(np.unique(values)) == 1:
        raise ValueError(
            f"Every label is {values[0]:g}, so the model would predict that for every row. Label "
            "some rows of another class. To find more rows like a few rare ones, use "
            "`estimators.SAEOutlierDetector`."
        )


def _spacing(x: np.ndarray) -> float:
    """The median distance from a row to the nearest other one."""
    distinct = np.array(list({row.tobytes(): row.ravel() for row in x}.values()))
    if len(distinct) < 2:
        return 1.0
    return float(np.median(nearest_others(distinct - distinct.mean(0), 1).distances))
