"""The two ways to fit an ensemble. They differ in how the network learns, and in what follows.

An `Ensemble` cross-validates, weighs and calibrates the members of either.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from keras_sae._numerics import class_shares, folds
from keras_sae._numerics.geometry import in_metric, unit_length
from keras_sae._tables import TaskName, TrainingTable
from keras_sae._utils.arguments import one_of
from keras_sae.estimators import _agreement, _members
from keras_sae.estimators._agreement import Guess
from keras_sae.estimators._members import (
    Member,
    NetworkMember,
    NetworkSettings,
    PseudoLabelMember,
    Scorer,
    pseudo_labels,
)
from keras_sae.estimators._members.network import BATCH_SIZE, DEFAULTS
from keras_sae.estimators._tasks import MANY_CLASSES, Classification
from keras_sae.estimators._training_set import TrainingSet

NETWORK = "network"
MANY_LABELS = 800  # from here on fewer folds will do, and every member earns its time
BASELINE = "linear"
# Until the labels show otherwise, the network is trusted this far, and the baseline for the rest.
# Chosen on training rows of SST-2, TREC and Banking77.
_NETWORK_PRIOR = 0.6
_FEW_LABELS_A_CLASS = 8
_FOLDS = 5
_FOLDS_OF_MANY = 3
_SEARCH_FOLDS = 3  # of which one is held out
# Bounds on the sample from which the shallow members learn how far apart rows lie.
_SAMPLE_ROWS = 5000
_SAMPLE_VALUES = 2**23
# On smaller matrices BLAS's threads gain nothing, and on a busy machine they cost tenfold.
_LEAST_LABELS_FOR_THREADS = 2000

_NAMES = ("linear", "kernel", "relevance", "forest", "whitened", "graph", NETWORK)


class Vote(NamedTuple):
    """The ensemble adds up weight · activation(inverse_temperature · scores + shift)."""

    scorer: Scorer
    inverse_temperature: float
    shift: np.ndarray
    weight: float


class Voting(NamedTuple):
    """The ensemble's votes, and if need be the most confidence that each training row deserves."""

    votes: list[Vote]
    most_confidence: np.ndarray | None = None


class SearchProblem(NamedTuple):
    """A network's rows, labels and defaults. Without `validation` rows, trials cross-validate."""

    x: np.ndarray
    labels: np.ndarray
    defaults: Mapping[str, Any]
    batch_size: int
    validation: tuple[np.ndarray, np.ndarray] | None = None


class Strategy(ABC):
    """Sets up the members for one training set.

    Attributes:
        most_rows: To train on.
        compares_angles: Whether rows are alike by their direction, rather than their distance.
        members: All that suit the table, by name. The network is last, if it may vote.
        voters: The names of those that may join the prediction.
        fold_count: For cross-validation.
    """

    most_rows: ClassVar[int]
    compares_angles: ClassVar[bool]

    def __init__(
        self, training: TrainingSet, allowed: Sequence[str], settings: NetworkSettings
    ) -> None:
        self.training = training
        self.members = self._shallow_members()
        names = [*self.members, NETWORK]
        self.voters = [name for name in names if name in allowed]
        if not self.voters:
            raise ValueError(f"None of `members` suits this table. These do: {names}")
        self.fold_count = self._fold_count()
        if NETWORK in self.voters:
            self.members[NETWORK] = self._new_network(settings)

    @staticmethod
    def blas_threads(labels: int) -> int | None:
        """None sets no limit."""
        return None

    @classmethod
    def with_class_shares(cls, training: TrainingSet) -> TrainingSet:
        """The same, with whatever this strategy can tell of the classes' shares of all rows."""
        return training

    @classmethod
    def search_problem(cls, training: TrainingSet, seed: int) -> SearchProblem:
        """The network that this strategy trains, as a search takes it."""
        labels = training.task.keras_labels(len(training.x), *training.examples())
        return SearchProblem(training.x, labels, DEFAULTS, BATCH_SIZE)

    @abstractmethod
    def prior_weights(self) -> np.ndarray:
        """Of the voters, until the labels show otherwise."""

    def guess_accuracy(self, held_out: np.ndarray) -> Guess | None:
        """From the unlabeled rows, if they can add to the ensemble's held-out predictions."""
        return None

    def finish(
        self, votes: dict[str, Vote], scores: dict[str, np.ndarray], guess: Guess | None
    ) -> Voting:
        """From the votes that cross-validation gave, and each member's held-out scores."""
        return Voting(list(votes.values()))

    @abstractmethod
    def _new_network(self, settings: NetworkSettings) -> Member: ...

    def _fold_count(self) -> int:
        labels = len(self.training.labeled)
        if labels < MANY_LABELS:
            return min(labels, _FOLDS)
        return _FOLDS_OF_MANY

    def _shallow_members(self) -> dict[str, Member]:
        training = self.training
        x = training.x
        weights = training.row_weights
        sample_size = min(_SAMPLE_ROWS, _SAMPLE_VALUES // x.shape[1])
        rows = np.r_[training.labeled, training.unlabeled, training.names]
        sample = x[rows[:sample_size]].astype(float)
        classifies = isinstance(training.task, Classification)
        linear = _members.LogisticMember if classifies else _members.RidgeMember

        members: dict[str, Member] = {
            BASELINE: linear(x, sample, weights),
            "kernel": _members.KernelMember(x, sample, weights),
        }
        if training.plain_width:  # these pick out single columns, which in a vector mean nothing
            plain_sample = sample[:, : training.plain_width]
            members["relevance"] = _members.RelevanceMember(x, plain_sample, weights)
            members["forest"] = _members.ForestMember(x, plain_sample, weights)
        is_narrow = not training.has_vectors and x.shape[1] <= _members.WhitenedMember.MOST_COLUMNS
        if classifies and is_narrow:
            members["whitened"] = _members.WhitenedMember(x, sample, weights)
        if classifies and len(sample) >= _members.GraphMember.LEAST_ROWS:
            members["graph"] = _members.GraphMember(x, sample, weights)
        return members


class Stacking(Strategy):
    """For a narrow table, and any regression: all members learn from the labels, as equals."""

    most_rows = 200_000
    compares_angles = False

    @staticmethod
    def blas_threads(labels: int) -> int | None:
        return 1 if labels < _LEAST_LABELS_FOR_THREADS else None

    def prior_weights(self) -> np.ndarray:
        return np.full(len(self.voters), 1 / len(self.voters))

    def _new_network(self, settings: NetworkSettings) -> Member:
        training = self.training
        fits = self.fold_count + 1
        return NetworkMember(training.x, training.task, settings, training.row_weights, fits=fits)


class PseudoLabeling(Strategy):
    """For the classes of a wide table: labels spread along a graph, and teach the network."""

    most_rows = 20_000  # the graph's time grows with their square
    compares_angles = True

    @classmethod
    def with_class_shares(cls, training: TrainingSet) -> TrainingSet:
        task = _classification(training)
        rows, y = training.examples()
        unlabeled = training.unlabeled[: class_shares.MOST_ROWS]
        x = unit_length(in_metric(training.x[np.r_[rows, unlabeled]], training.metric))
        ids = np.r_[y.argmax(1), np.full(len(unlabeled), -1)]
        shares = class_shares.estimate(class_shares.by_ridge(x), ids, task.shares)
        if shares is None:
            return training
        counts = task.y.sum(0)
        if np.ptp(counts) > 1:  # a search may have labeled most of a class, which is still there
            shares = shares * len(training.unlabeled) + counts
        return replace(training, task=task.with_shares(shares / shares.sum()))

    @classmethod
    def search_problem(cls, training: TrainingSet, seed: int) -> SearchProblem:
        """The network learns pseudo-labels, and is scored on labels that those do not rest on."""
        task = _classification(training)
        all_labels = np.ones(len(task.y), bool)
        splits = folds.over_labeled_rows(all_labels, task.class_ids, _SEARCH_FOLDS, seed)
        train, held_out = splits[0]
        labeler = pseudo_labels.PseudoLabeler(training)
        lesson = labeler.confident(labeler.probabilities(*training.examples(train)))
        return SearchProblem(
            x=training.x[labeler.seen],
            labels=task.keras_labels(len(labeler.seen), *lesson),
            defaults=DEFAULTS | labeler.network_options,
            batch_size=pseudo_labels.BATCH_SIZE,
            validation=(training.x[training.labeled[held_out]], task.class_ids[held_out]),
        )

    def prior_weights(self) -> np.ndarray:
        weights = np.array([name == NETWORK for name in self.voters], float)
        # Without a temperature from the labels, the baseline would vote for the largest class.
        if BASELINE in self.voters and self.training.task.can_be_scored:
            weights *= _NETWORK_PRIOR
            weights[self.voters.index(BASELINE)] = 1 - _NETWORK_PRIOR
        return weights

    def guess_accuracy(self, held_out: np.ndarray) -> Guess | None:
        accuracy = _classification(self.training).expected_accuracy(held_out)
        return _agreement.guess(self.training, self._network, accuracy)

    def finish(
        self, votes: dict[str, Vote], scores: dict[str, np.ndarray], guess: Guess | None
    ) -> Voting:
        if NETWORK not in votes:
            return Voting(list(votes.values()))
        network = self._network
        # Its held-out scores were the pseudo-labels', so it needs a temperature of its own.
        accuracy = _classification(self.training).expected_accuracy(scores[NETWORK])
        if guess:
            accuracy = guess.beside(accuracy or guess.accuracy)
        vote = votes[NETWORK]
        own = vote._replace(inverse_temperature=network.inverse_temperature(vote.scorer, accuracy))
        final = list((votes | {NETWORK: own}).values())

        leads = all(vote.weight >= other.weight for other in final)
        if not (leads and len(self.training.unlabeled)):
            return Voting(final)
        # It is confident of every pseudo-label that it trained on, right or wrong.
        most_confidence = np.ones(len(self.training.x))
        most_confidence[network.pseudo_labeled] = network.confidence_of_pseudo_labels(accuracy)
        return Voting(final, most_confidence)

    @property
    def _network(self) -> PseudoLabelMember:
        network = self.members[NETWORK]
        assert isinstance(network, PseudoLabelMember)
        return network

    def _new_network(self, settings: NetworkSettings) -> Member:
        return PseudoLabelMember(self.training, settings)

    def _fold_count(self) -> int:
        most = super()._fold_count()
        if most < 2:
            return most
        return folds.even_count(_classification(self.training).class_ids, most)

    def _shallow_members(self) -> dict[str, Member]:
        members = super()._shallow_members()
        members.pop("graph", None)  # the pseudo-labels do its work
        return members


def _classification(training: TrainingSet) -> Classification:
    assert isinstance(training.task, Classification), "only classes are propagated"
    return training.task


def check_members(members: Sequence[str] | None, steps: int) -> None:
    if members is None:
        return
    if isinstance(members, str) or not len(members):
        raise ValueError(f"`members` must be a list of names from {_NAMES}. Received: {members!r}")
    for name in members:
        one_of("each of `members`", name, _NAMES)
    if NETWORK in members and not steps:
        raise ValueError('`members` names "network", but steps=0 leaves that member out.')


def default_voters(
    table: TrainingTable, task: TaskName, steps: int, asks_for_network: bool
) -> list[str]:
    """On a small table `kernel` gains nothing, and `network` too little for doubling the time.

    Many classes with few labels each are as good as a small table, and more than a forest's leaves.
    For tags, cross-validating the network would take most of the time too.
    """
    labels, outputs = table.labels.values.shape
    has_many_classes = task == "classification" and outputs > MANY_CLASSES
    are_few = labels < (_FEW_LABELS_A_CLASS * outputs if has_many_classes else MANY_LABELS)
    is_small = are_few and not table.preparation.is_wide
    voters = list(_NAMES)
    if has_many_classes:
        voters.remove("forest")
    if is_small:
        voters.remove("kernel")
    if not steps or ((is_small or task == "multilabel") and not asks_for_network):
        voters.remove(NETWORK)
    return voters


def strategy_for(table: TrainingTable, task: TaskName, voters: Sequence[str]) -> type[Strategy]:
    """Only classes can be propagated, and only the network learns from the result."""
    if table.preparation.is_wide and task == "classification" and NETWORK in voters:
        return PseudoLabeling
    return Stacking
