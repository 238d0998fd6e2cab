"""Fitting an ensemble: cross-validate its members, weigh them, refit them, and calibrate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from tqdm.auto import tqdm

from keras_sae._estimator_model.model import TableAutoencoder
from keras_sae._numerics.folds import Fold, over_labeled_rows
from keras_sae.estimators._assembly import assemble
from keras_sae.estimators._familiarity import Familiarity
from keras_sae.estimators._labeled_rows import LabeledRows
from keras_sae.estimators._members import Member
from keras_sae.estimators._members.network import require_finite
from keras_sae.estimators._strategies import BASELINE, NETWORK, Strategy, Vote
from keras_sae.estimators._tasks import Task
from keras_sae.estimators._training_set import TrainingSet
from keras_sae.estimators._weighting import Blend, HeldOutScores


class Ensemble(NamedTuple):
    """`held_out` has a cross-validated prediction for each label of the training set."""

    model: TableAutoencoder
    member_weights: dict[str, float]
    held_out_scores: dict[str, float]
    held_out: np.ndarray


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
    output_map = task.calibrate(held_out)
    held_out = output_map.of_array(held_out)
    report = _report(task, held_out, scores[BASELINE], folds)

    arrays = Familiarity.learn(training, strategy.compares_angles, rng).to_arrays()
    arrays |= _labeled_rows(training).to_arrays()
    voting = strategy.finish(votes, scores, rng)
    if voting.pseudo_labeled_rows:
        arrays |= voting.pseudo_labeled_rows.to_arrays()
    model = assemble(strategy.network.model, voting.votes, task, output_map, arrays)

    weights = dict.fromkeys(strategy.members, 0.0)
    weights |= {name: vote.weight for name, vote in votes.items()}
    held_out = held_out * task.spread + task.center
    return Ensemble(model, weights, report, held_out)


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
        elif name == NETWORK:  # it still gives the codes
            member.fit(*training.examples())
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
