"""What the estimators have in common, and add to a predictor: fitting and calibrating."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from threadpoolctl import threadpool_limits

from keras_sae import _tables
from keras_sae._numerics import scores
from keras_sae._prediction import Predictor, Table
from keras_sae._prediction.fitted import Fitted, FittedNetwork, rows_at_once
from keras_sae._prediction.json_values import encoded
from keras_sae._prediction.labeled_rows import LabeledRows
from keras_sae._prediction.provenance import Provenance
from keras_sae._prediction.reader import outputs_of
from keras_sae._prediction.record import Record
from keras_sae._tables import Encoders, Labels, NewLabels, TrainingTable
from keras_sae._utils.warnings import warn
from keras_sae.estimators import _distillation, _familiarity, _strategies, _teaching, _training_set
from keras_sae.estimators._members.network import STEPS, NetworkSettings
from keras_sae.estimators._saved import SavedEstimator, Seed
from keras_sae.estimators._strategies import NETWORK, Strategy
from keras_sae.estimators._tasks import LEAST_SCORABLE_LABELS, Factors, Task
from keras_sae.estimators._teaching import Taught
from keras_sae.estimators._training_set import DistinctLabels, TrainingSet, distinct_labels


class _Training(NamedTuple):
    """What a fit trained on, what it gave, and the options of its neural member."""

    rows: TrainingSet
    taught: Taught
    summaries: dict[str, np.ndarray]
    network_options: dict[str, Any]


class SAEEstimator(Predictor, ClassNamePrefixFeaturesOutMixin, TransformerMixin, SavedEstimator):
    """Reads tables, and trains the network. A subclass adds what depends on the task."""

    def __init__(
        self,
        *,
        unlabeled: object = None,
        column_types: Mapping[Any, str] | None = None,
        reading: Mapping[str, Any] | None = None,
        encoders: Encoders | None = None,
        members: Sequence[str] | None = None,
        steps: int = STEPS,
        network: Mapping[str, Any] | None = None,
        search: int = 0,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.unlabeled = unlabeled
        self.column_types = column_types
        self.reading = reading
        self.encoders = encoders
        self.members = members
        self.steps = steps
        self.network = network
        self.search = search
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Table, y: Table | None, sample_weight: ArrayLike | None = None) -> Self:
        """Train on all rows of `X`. Where `y` has None, NaN or the mark, a row has no label.

        `sample_weight` says how much each row's label counts. At 0 it counts as none.
        """
        self._check_arguments()
        table = self._read_training(X, y, sample_weight)
        labels = distinct_labels(table, self.task)
        self._note_copies(labels)
        training, taught, summaries, network_options = self._train(table, labels)
        self._warn_of_few_labels(training)

        record = self._new_record(table, labels, training, taught, network_options)
        self._set_fitted(FittedNetwork(record, taught.network.weights, summaries))
        self.network_ = network_options

        self.labeled_rows_ = np.flatnonzero(table.labels.known)
        self.label_weights_ = _label_weights(table, labels, training)
        held_out = self._held_out_predictions(table, labels, training, taught)
        self._set_held_out(held_out, table.labels, table.row_names[self.labeled_rows_])
        self._record.evidence = self._held_out_evidence(training.task.can_be_scored)
        return self

    def calibrate(self, X: Table, y: Table) -> Self:
        """Go by these labels, in place of cross-validation, for how far to trust a prediction.

        They should be of rows drawn at random. Rows with no label are left out, and so are those
        whose labels `fit` saw. No predicted class, tag or value changes.
        """
        table = self.read_table(X)
        known, labels, _ = self.read_labels(y, _tables.origin_of(X))
        check_consistent_length(table.table, known)
        outputs = outputs_of(self._fitted, table.typed, np.arange(len(known)), ["uncalibrated"])
        is_new = ~self._were_labeled(table)[known]
        if not is_new.all():
            warn(f"The model trained on {(~is_new).sum():,} of these labels. They are left out.")
        if is_new.sum() < LEAST_SCORABLE_LABELS:
            raise ValueError(
                f"Calibrating takes {LEAST_SCORABLE_LABELS} labels that the model has not trained "
                f"on, but there are {is_new.sum()}."
            )
        self._calibrate(outputs["uncalibrated"][known][is_new], labels[is_new])
        self.set_provenance(replace(self.provenance_, rests_on_chosen=False, rests_on_found=False))
        return self

    def set_provenance(self, provenance: Provenance) -> None:
        """For a `labeling.Project`: what it notes of the table and the labels. `save` keeps it."""
        self._record.provenance = provenance
        self._update_record()

    def was_labeled(self, X: Table) -> np.ndarray:
        """A mask of the rows whose labels `fit` trained on, as far as their content tells.

        Each training label accounts for one row at most. Where rows are often equal by chance, they
        are recognised only if `X` has them all.
        """
        return self._were_labeled(self.read_table(X))

    def transform(self, X: Table) -> np.ndarray:
        """The network's codes."""
        return self._run(X, "codes")

    def score_samples(self, X: Table) -> np.ndarray:
        """Minus the mean squared error of each prepared row's reconstruction: low is unusual."""
        return self._run(X, "reconstruction_score")

    def unfamiliarity(self, X: Table) -> np.ndarray:
        """Higher where a row is less like any known class: in deviations of the training rows."""
        return self._run(X, "unfamiliarity")

    @property
    def _n_features_out(self) -> int:
        no_rows = np.zeros((0, self._record.preparation.width), "float32")
        return self._fitted.codes(no_rows).shape[1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    # What a subclass adds.

    def _describe_task(self, labels: Labels) -> str:
        raise NotImplementedError

    def _set_held_out(self, held_out: np.ndarray, labels: Labels, index: pd.Index) -> None:
        """Set the attributes that describe the labeled training rows, whose names are `index`."""
        raise NotImplementedError

    def _held_out_evidence(self, can_be_scored: bool) -> dict[str, Any]:
        """After `_set_held_out`: the record's evidence."""
        raise NotImplementedError

    def _calibrate(self, prediction: np.ndarray, labels: np.ndarray) -> None:
        """Set the record's evidence, and whatever else new labels tell."""
        raise NotImplementedError

    def _class_factors(self, labels: Labels) -> Factors:
        return None

    def _stored_target(self, labels: Labels, task: Task) -> dict[str, Any]:
        return labels.target

    # The steps of `fit`.

    def _check_arguments(self) -> None:
        for name, value in {"steps": self.steps, "search": self.search}.items():
            if not isinstance(value, Integral) or int(value) < 0:
                raise ValueError(f"`{name}` must be 0 or more. Received: {name}={value!r}")
        _strategies.check_members(self.members, self.steps)

    def _read_training(self, X: Table, y: Any, sample_weight: ArrayLike | None) -> TrainingTable:
        table = _tables.read_training(
            X,
            y,
            task=self.task,
            unlabeled=getattr(self, "unlabeled", None),
            sample_weight=sample_weight,
            classes=getattr(self, "classes", None),
            column_types=self.column_types,
            reading=self.reading,
            encoders=self.encoders,
            verbose=bool(self.verbose),
        )
        if self.verbose:
            known = table.labels.known
            counts = f"{known.sum():,} labeled and {(~known).sum():,} unlabeled rows"
            print(table.preparation.describe())
            print(f"{self._describe_task(table.labels)}, from {counts}.", flush=True)
            if named := len(set(table.names.class_ids)):
                print(f"The names of {named:,} classes serve as labels too.")
        return table

    def _voters(self, table: TrainingTable) -> list[str]:
        if self.members is not None:
            return list(self.members)
        asks_for_network = bool(self.network or self.search or self.steps != STEPS)
        return _strategies.default_voters(table, self.task, self.steps, asks_for_network)

    def _train(self, table: TrainingTable, labels: DistinctLabels) -> _Training:
        seed = int(check_random_state(self.random_state).randint(2**31))
        rng = np.random.default_rng(seed)
        voters = self._voters(table)
        self._warn_of_idle_options(voters)
        strategy = _strategies.strategy_for(table, self.task, voters)
        factors = self._class_factors(table.labels)
        training = _training_set.draw(
            table, labels, self.task, factors, strategy.most_rows, seed, rng
        )
        units = _distillation.units_for(training, self.network or {})
        threads = strategy.blas_threads(len(training.labeled))
        with _teaching.seeded(seed), threadpool_limits(threads, "blas"):
            training = strategy.with_class_shares(training)
            options = self._network_options(strategy, training, seed)
            setup = strategy(training, voters, NetworkSettings(self.steps, options))
            taught = _teaching.teach(setup, units, seed, rng, bool(self.verbose))
            familiarity = _familiarity.learn(
                training, table.preparation, strategy.compares_angles, rng
            )
        return _Training(training, taught, familiarity.to_arrays(), options)

    def _warn_of_idle_options(self, voters: list[str]) -> None:
        idle = [f"`network[{name!r}]`" for name in self.network or {} if name != "units"]
        if self.search:
            idle.append("`search`")
        if idle and NETWORK not in voters:
            warn(
                f"The member {NETWORK!r} is ruled out by `members` or `steps=0`, so these have no "
                f"effect: {', '.join(idle)}."
            )

    def _network_options(
        self, strategy: type[Strategy], training: TrainingSet, seed: int
    ) -> dict[str, Any]:
        given = dict(self.network or {})
        if not self.search:
            return given
        from keras_sae.estimators._search import best_options  # KerasTuner is slow to import

        problem = strategy.search_problem(training, seed)
        return given | best_options(
            problem, training.task, given, self.search, seed, bool(self.verbose)
        )

    def _note_copies(self, labels: DistinctLabels) -> None:
        copies = len(labels.of_label) - len(labels.rows)
        if copies and self.verbose:
            print(f"{copies:,} labeled rows repeat others. Each distinct row counts once.")

    def _warn_of_few_labels(self, training: TrainingSet) -> None:
        is_mostly_unlabeled = len(training.unlabeled) > len(training.labeled)
        is_worth_saying = self.task != "regression" and (self.verbose or is_mostly_unlabeled)
        if is_worth_saying and not training.task.can_be_scored:
            warn(
                "The labels are too few to tell how well the model does, or to calibrate its "
                "probabilities. That takes 10 labels, and two of most classes."
            )

    def _new_record(
        self,
        table: TrainingTable,
        labels: DistinctLabels,
        training: TrainingSet,
        taught: Taught,
        network_options: dict[str, Any],
    ) -> Record:
        arguments = self.get_params(deep=False)
        if self.search:
            arguments["network"] = network_options
        member_weights = dict(taught.member_weights)
        if self.steps:
            member_weights.setdefault(NETWORK, 0.0)
        labeled = table.learned.identities(labels.rows[training.label_numbers])
        return Record(
            estimator=self._stored_name,
            arguments=encoded(arguments),
            has_column_names=table.has_column_names,
            preparation=table.preparation,
            target=self._stored_target(table.labels, training.task),
            member_weights=member_weights,
            held_out_scores=taught.held_out_scores,
            labeled_rows=LabeledRows.of(labeled, training.copies, training.has_vectors).to_json(),
        )

    def _set_fitted(self, fitted: Fitted) -> None:
        super()._set_fitted(fitted)
        self.member_weights_ = fitted.record.member_weights
        self.held_out_scores_ = fitted.record.held_out_scores

    def _held_out_predictions(
        self,
        table: TrainingTable,
        labels: DistinctLabels,
        training: TrainingSet,
        taught: Taught,
    ) -> np.ndarray:
        """For every label of the table: by cross-validation, unless the model never saw it."""
        held_out = np.empty(labels.values.shape, "float32")
        held_out[training.label_numbers] = taught.held_out
        unseen = np.setdiff1d(np.arange(len(held_out)), training.label_numbers)
        if len(unseen):
            outputs = outputs_of(self._fitted, table.typed, labels.rows[unseen], ["prediction"])
            held_out[unseen] = outputs["prediction"]
        return held_out[labels.of_label]

    # The steps of a prediction.

    def _score(
        self, labels: NewLabels, predictions: np.ndarray, sample_weight: ArrayLike | None
    ) -> float:
        """`predictions` and the weights have an entry for each row, labeled or not."""
        if not labels.known.any():
            raise ValueError("None of these rows has a label, so they cannot be scored.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[labels.known]
        return scores.score(self.task, labels.values, predictions[labels.known], weights)

    def _were_labeled(self, table: _tables.LearnedTable) -> np.ndarray:
        labeled_rows = self._fitted.labeled_rows
        if labeled_rows is None:
            warn(
                "An earlier release wrote this model, which cannot tell the rows it trained on. "
                "All are taken to be new, so leave those out."
            )
            return np.zeros(len(table.table), bool)
        rows = np.arange(len(table.table))
        blocks = np.array_split(rows, 1 + len(rows) // rows_at_once(table.preparation.width))
        keys = [labeled_rows.keys_of(table.identities(block)) for block in blocks]
        return labeled_rows.among(np.concatenate(keys))


def _label_weights(
    table: TrainingTable, labels: DistinctLabels, training: TrainingSet
) -> np.ndarray:
    """For each of the table's labels, its weight in the held-out scores.

    Of a row's copies only one counts: the first of those that are nearest to their joint label.
    """
    gaps = np.abs(table.labels.values.astype(float) - labels.values[labels.of_label]).sum(1)
    order = np.argsort(gaps, kind="stable")
    _, firsts = np.unique(labels.of_label[order], return_index=True)
    weights = np.zeros(len(gaps))
    weights[order[firsts][training.label_numbers]] = training.task.sample_weights
    return weights
