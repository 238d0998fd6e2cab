"""Fitting an ensemble: cross-validate its members, weigh them, refit them, and calibrate."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from keras_sae._numerics.folds import Fold, over_labeled_rows
from keras_sae._prediction import steps
from keras_sae._prediction.formula import Formula
from keras_sae._prediction.labeled_rows import LabeledRows
from keras_sae.estimators import _familiarity
from keras_sae.estimators._members import Member
from keras_sae.estimators._members.network import Codes, require_finite
from keras_sae.estimators._strategies import BASELINE, NETWORK, Strategy, Vote
from keras_sae.estimators._tasks import Task
from keras_sae.estimators._training_set import TrainingSet
from keras_sae.estimators._weighting import Blend, HeldOutScores

if TYPE_CHECKING:
    from keras_sae._estimator_model.model import TableAutoencoder


class Ensemble(NamedTuple):
    """A fit's results.

    Attributes:
        outline: Of the formula among `arrays`. None if only Keras can run the network.
        make_model: Gives the Keras model. A network with no vote is trained only then.
        held_out: A cross-validated prediction for each label of the training set.
    """

    outline: list[list[str]] | None
    arrays: dict[str, np.ndarray]
    make_model: Callable[[], "TableAutoencoder"]
    member_weights: dict[str, float]
    held_out_scores: dict[str, float]
    held_out: np.ndarray


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Keras draws its seeds from Python's generator. The caller's own draws stay undisturbed."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


def fit(strategy: Strategy, seed: int, rng: np.random.Generator, verbose: bool) -> Ensemble:
    training = strategy.training
    task = training.task
    all_labels = np.arange(len(task.y))
    folds = _folds(task, strategy.fold_count, seed)
    scored = list(dict.fromkeys([BASELINE, *strategy.voters]))  # it has a score without a vote

    fits = len(scored) * len(folds) + len(strategy.members)
    with tqdm(total=fits, desc="Fitting", disable=not verbose) as progress:
        scores = {
            name: _cross_validate(strategy.members[name], training, folds, progress)
            for name in scored
        }
        by_voter = np.stack([scores[name] for name in strategy.voters])
        shifts = np.stack([_shift(strategy.members[name], task) for name in strategy.voters])
        evidence = HeldOutScores(by_voter, shifts, task, strategy.prior_weights())
        votes = _refit(strategy, evidence.blend(all_labels), progress)

    held_out = evidence.cross_validated_predictions(folds)
    ending = task.calibrate(held_out)
    held_out = steps.apply(ending, held_out)
    report = _report(task, held_out, scores[BASELINE], folds)

    arrays = _familiarity.learn(training, strategy.compares_angles, rng).to_arrays()
    arrays |= _labeled_rows(training).to_arrays()
    voting = strategy.finish(votes, scores, rng)
    if voting.pseudo_labeled_rows:
        arrays |= voting.pseudo_labeled_rows.to_arrays()
    formula, is_whole = _formula(voting.votes, task, ending)
    outline = None
    if is_whole:
        outline, own_arrays = formula.stored()
        arrays |= own_arrays

    def make_model() -> "TableAutoencoder":
        from keras_sae.estimators._assembly import assemble

        with seeded(seed):
            if NETWORK not in votes:  # it still gives the codes
                strategy.network.fit(*training.examples())
            return assemble(strategy.network.model, formula, task.name, arrays)

    weights = dict.fromkeys([*strategy.members, NETWORK], 0.0)
    weights |= {name: vote.weight for name, vote in votes.items()}
    held_out = held_out * task.spread + task.center
    return Ensemble(outline, arrays, make_model, weights, report, held_out)


def _formula(votes: Sequence[Vote], task: Task, ending: steps.Chain) -> tuple[Formula, bool]:
    """And whether it is whole: it lacks the encoder of a network that only Keras can run."""
    of_rows: list[steps.Chain] = []
    encoder: steps.Chain | None = []
    of_codes: steps.Chain = []
    for vote in votes:
        match vote.model.features:
            case [Codes(network)]:
                from keras_sae.estimators import _encoder_steps

                encoder = _encoder_steps.of(network.encoder)
                of_codes = _weighted_prediction(vote, task)
            case features:
                of_rows.append([*features, *_weighted_prediction(vote, task)])
    return Formula(of_rows, encoder or [], of_codes, ending), encoder is not None


def _weighted_prediction(vote: Vote, task: Task) -> steps.Chain:
    """From a member's features, and in the labels' units."""
    weights = vote.inverse_temperature * vote.model.weights
    bias = vote.inverse_temperature * vote.model.bias + vote.shift
    share = steps.Rescaling(vote.weight * task.spread, vote.weight * task.center)
    # A forest's weights are the identity, and with many classes a product with it is slow.
    if np.array_equal(vote.model.weights, np.eye(len(bias))):
        return [steps.Rescaling(np.array(vote.inverse_temperature), bias), *task.activation, share]
    return [steps.Affine(weights, bias), *task.activation, share]


def _folds(task: Task, count: int, seed: int) -> list[Fold]:
    """Of the labels. With names to start from, there may be too few for any."""
    if count < 2:
        return []
    return over_labeled_rows(np.ones(len(task.y), bool), task.class_ids, count, seed)


def _labeled_rows(training: TrainingSet) -> LabeledRows:
    has_vectors = training.plain_width < training.x.shape[1]
    return LabeledRows.of(training.x[training.labeled], training.copies, has_vectors)


def _shift(member: Member, task: Task) -> np.ndarray:
    return np.zeros_like(task.shift) if member.follows_class_shares else task.shift


def _cross_validate(
    member: Member, training: TrainingSet, folds: Sequence[Fold], progress: tqdm
) -> np.ndarray:
    """The member's scores for each label, from the fit that did not see it."""
    scores = np.zeros(training.task.y.shape, "float32")
    for train, held_out in folds:
        rows, y = training.examples(train)
        scores[held_out] = member.held_out_scores(rows, y, training.labeled[held_out])
        progress.update()
    require_finite(scores)
    return scores


def _refit(strategy: Strategy, blend: Blend, progress: tqdm) -> dict[str, Vote]:
    """The members that have any weight, each fitted on all labels."""
    training = strategy.training
    weights = dict(zip(strategy.voters, blend.weights.tolist(), strict=True))
    factors = dict(zip(strategy.voters, blend.inverse_temperatures.tolist(), strict=True))
    votes = {}
    for name, member in strategy.members.items():
        if weights.get(name):
            model = member.fit(*training.examples())
            votes[name] = Vote(model, factors[name], _shift(member, training.task), weights[name])
        progress.update()
    return votes


def _report(
    task: Task, held_out: np.ndarray, baseline: np.ndarray, folds: Sequence[Fold]
) -> dict[str, float]:
    """An estimator's `held_out_scores_`."""
    constant = np.zeros_like(task.y)
    for fold in folds:
        constant[fold.held_out] = np.average(task.y[fold.train], 0, task.label_weights[fold.train])
    report: dict[str, float] = {"rows": len(task.y)}
    for name, predictions in {"model": held_out, "linear": baseline, "constant": constant}.items():
        report[name] = task.score(predictions) if task.can_be_scored else np.nan
    return report
