"""The training in `fit`: an ensemble learns from the labels, and teaches the one network."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from keras_sae._prediction.network import Dense, Network
from keras_sae._utils.arguments import Shape
from keras_sae._utils.progress import Bar
from keras_sae.estimators._distillation import distill
from keras_sae.estimators._ensemble import Ensemble
from keras_sae.estimators._strategies import BASELINE, Strategy
from keras_sae.estimators._tasks import Task
from keras_sae.estimators._training_set import TrainingSet


class Taught(NamedTuple):
    """All that outlives the ensemble.

    Attributes:
        held_out: A cross-validated prediction for each label of the training set.
    """

    network: Network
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


def teach(
    strategy: Strategy, units: Shape, seed: int, rng: np.random.Generator, verbose: bool
) -> Taught:
    """The ensemble's held-out predictions stand for the network's, unless that strays from it."""
    training = strategy.training
    task = training.task
    with Bar("Fitting", 1, verbose) as progress:
        ensemble = Ensemble(strategy, seed, progress)
        network, unseen = distill(training, ensemble.fit(np.arange(len(task.y))), units, rng)
        progress.advance()
        held_out = ensemble.held_out
        found = task.with_offsets(network.prediction(unseen.x))
        if task.can_be_scored and task.strays(found, task.with_offsets(unseen.answers), held_out):
            progress.lengthen(len(ensemble.folds) * (len(strategy.voters) + 1))
            held_out = _cross_validate_network(ensemble, training, units, rng, progress)

    held_out = task.with_offsets(held_out)
    scores = _held_out_scores(task, held_out, ensemble)
    head = Dense(network.head.kernel, network.head.bias + task.offsets)
    return Taught(network._replace(head=head), ensemble.weights(), scores, held_out * task.spread)


def _cross_validate_network(
    ensemble: Ensemble,
    training: TrainingSet,
    units: Shape,
    rng: np.random.Generator,
    progress: Bar,
) -> np.ndarray:
    """For each label, the prediction of a network that has seen neither it nor its row."""
    predictions = np.zeros_like(ensemble.held_out)
    for train, held_out in ensemble.folds:
        without_held_out = replace(training, labeled=training.labeled[train])
        network, _ = distill(without_held_out, ensemble.fit(train), units, rng)
        predictions[held_out] = network.prediction(training.x[training.labeled[held_out]])
        progress.advance()
    return predictions


def _held_out_scores(task: Task, held_out: np.ndarray, ensemble: Ensemble) -> dict[str, float]:
    constant = np.zeros_like(task.y)
    for fold in ensemble.folds:
        constant[fold.held_out] = np.average(task.y[fold.train], 0, task.label_weights[fold.train])
    contenders = {"model": held_out, "linear": ensemble.scores[BASELINE], "constant": constant}
    scores: dict[str, float] = {"rows": len(task.y)}
    # A class with no label may be missed in every row, and the score would not show it.
    has_each_class = task.class_ids is None or task.y.any(0).all()
    for name, predictions in contenders.items():
        scores[name] = task.score(predictions) if task.can_be_scored and has_each_class else np.nan
    return scores
