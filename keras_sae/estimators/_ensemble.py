"""Fitting an ensemble: cross-validate its members, weigh them, refit them, and calibrate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from tqdm.auto import tqdm

from keras_sae._estimator_model.model import TableAutoencoder
from keras_sae._numerics.folds import Fold, over_labeled_rows
from keras_sae.estimators._assembly import assemble
from keras_sae.estimators._familiarity import Familiarity
from keras_sae.estimators._members import Member
from keras_sae.estimators._members.network import require_finite
from keras_sae.estimators._strategies import NETWORK, Strategy, Vote
from keras_sae.estimators._tasks import Task
from keras_sae.estimators._training_set import TrainingSet
from keras_sae.estimators._weighting import Blend, HeldOutScores

_BASELINE = "linear"  # it is scored even where it has no vote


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
    folds = over_labeled_rows(np.ones(len(task.y), bool), task.class_ids, strategy.fold_count, seed)
    scored = list(dict.fromkeys([_BASELINE, *strategy.voters]))

    fits = len(scored) * len(folds) + len(strategy.members)
    with tqdm(total=fits, desc="Fitting", disable=not verbose) as progress:
        scores = {
            name: _cross_validate(strategy.members[name], training, folds, progress)
            for name in scored
        }
        by_voter = np.stack([scores[name] for name in strategy.voters])
        evidence = HeldOutScores(by_voter, task, strategy.prior_weights())
        votes = _refit(strategy, evidence.blend(all_labels), progress)

    held_out = evidence.cross_validated_predictions(folds)
    report = _report(task, held_out, scores[_BASELINE], folds)
    temperature, held_out = task.calibrate(held_out)

    arrays = Familiarity.learn(training, strategy.compares_angles, rng).to_arrays()
    voting = strategy.finish(votes, scores, rng)
    if voting.pseudo_labeled_rows:
        arrays |= voting.pseudo_labeled_rows.to_arrays()
    model = assemble(strategy.network.model, voting.votes, task, temperature, arrays)

    weights = dict.fromkeys(strategy.members, 0.0)
    weights |= {name: vote.weight for name, vote in votes.items()}
    return Ensemble(model, weights, report, held_out * task.spread + task.center)


def _cross_validate(
    member: Member, training: TrainingSet, folds: Sequence[Fold], progress: tqdm
) -> np.ndarray:
    """The member's scores for each label, from the fit that did not see it."""
    rows = training.labeled
    y = training.task.y
    scores = np.zeros(y.shape, "float32")
    for train, held_out in folds:
        scores[held_out] = member.held_out_scores(rows[train], y[train], rows[held_out])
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
            model = member.fit(training.labeled, training.task.y)
            votes[name] = Vote(model, factors[name], weights[name])
        elif name == NETWORK:  # it still gives the codes
            member.fit(training.labeled, training.task.y)
        progress.update()
    return votes


def _report(
    task: Task, held_out: np.ndarray, baseline: np.ndarray, folds: Sequence[Fold]
) -> dict[str, float]:
    """An estimator's `held_out_scores_`."""
    constant = np.zeros_like(task.y)
    for fold in folds:
        constant[fold.held_out] = task.y[fold.train].mean(0)
    report: dict[str, float] = {"rows": len(task.y)}
    for name, predictions in {"model": held_out, "linear": baseline, "constant": constant}.items():
        report[name] = task.score(predictions) if task.can_be_scored else np.nan
    return report
