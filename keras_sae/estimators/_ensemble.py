"""The ensemble of teachers: cross-validate its members, weigh them, calibrate, and refit them."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from keras_sae._numerics.calibration import tempered
from keras_sae._numerics.folds import Fold, over_labeled_rows
from keras_sae._utils.progress import Bar
from keras_sae.estimators._distillation import Teachers
from keras_sae.estimators._members import Member
from keras_sae.estimators._members.network import require_finite
from keras_sae.estimators._strategies import BASELINE, Strategy, Vote
from keras_sae.estimators._tasks import Task
from keras_sae.estimators._weighting import HeldOutScores


class Ensemble:
    """It is cross-validated when it is made.

    Attributes:
        folds: Of the labels.
        scores: By the name of each voter and of the baseline, its held-out score for each label.
        held_out: The ensemble's calibrated prediction for each label.
    """

    def __init__(self, strategy: Strategy, seed: int, progress: Bar) -> None:
        self._strategy = strategy
        self._progress = progress
        self._task = task = strategy.training.task
        self.folds = _folds(task, strategy.fold_count, seed)
        scored = list(dict.fromkeys([BASELINE, *strategy.voters]))  # it has a score without a vote
        progress.lengthen(len(scored) * len(self.folds) + len(strategy.voters))
        self.scores = {name: self._cross_validate(strategy.members[name]) for name in scored}

        by_voter = np.stack([self.scores[name] for name in strategy.voters])
        shifts = np.stack([_shift(strategy.members[name], task) for name in strategy.voters])
        self._evidence = HeldOutScores(by_voter, shifts, task, strategy.prior_weights())
        uncalibrated = self._evidence.cross_validated_predictions(self.folds)
        self._calibration = task.calibration(uncalibrated)
        self.held_out = self._calibration(uncalibrated)
        self._guess = strategy.guess_accuracy(self.held_out)
        if self._guess and task.can_be_scored:
            self.held_out = tempered(self.held_out, self._guess.temperature(self.held_out))

    def weights(self) -> dict[str, float]:
        """Each member's, from all labels."""
        blend = self._evidence.blend(np.arange(len(self._task.y)))
        of_voters = zip(self._strategy.voters, blend.weights.tolist(), strict=True)
        return dict.fromkeys(self._strategy.members, 0.0) | dict(of_voters)

    def fit(self, labels: np.ndarray) -> Teachers:
        """Fit the members that have any weight on these labels.

        The neural member is trained anew, so the result of an earlier call is no longer valid.
        """
        strategy = self._strategy
        blend = self._evidence.blend(labels)
        votes = {}
        for name, factor, weight in zip(strategy.voters, *blend, strict=True):
            if weight:
                member = strategy.members[name]
                scorer = member.fit(*strategy.training.examples(labels))
                votes[name] = Vote(scorer, factor, _shift(member, self._task), weight)
            self._progress.advance()
        voting = strategy.finish(votes, self.scores, self._guess)
        answer = partial(self._answer, voting.votes)
        guess = self._guess
        temperature = guess.temperature(answer(guess.new_rows)) if guess else 1.0
        return Teachers(lambda x: tempered(answer(x), temperature), voting.most_confidence)

    def _answer(self, votes: Sequence[Vote], x: np.ndarray) -> np.ndarray:
        x = x.astype(float)  # a kernel member's weights reach thousands, and cancel
        total = np.zeros((len(x), self._task.y.shape[1]))
        for vote in votes:
            scores = vote.inverse_temperature * vote.scorer(x) + vote.shift
            total += vote.weight * self._task.activate(scores)
        return self._calibration(total)

    def _cross_validate(self, member: Member) -> np.ndarray:
        """The member's scores for each label, from the fit that did not see it."""
        training = self._strategy.training
        scores = np.zeros(self._task.y.shape, "float32")
        for train, held_out in self.folds:
            rows, y = training.examples(train)
            scores[held_out] = member.held_out_scores(rows, y, training.labeled[held_out])
            self._progress.advance()
        require_finite(scores)
        return scores


def _folds(task: Task, count: int, seed: int) -> list[Fold]:
    """With names to start from, there may be too few labels for any."""
    if count < 2:
        return []
    return over_labeled_rows(np.ones(len(task.y), bool), task.class_ids, count, seed)


def _shift(member: Member, task: Task) -> np.ndarray:
    return np.zeros_like(task.shift) if member.follows_class_shares else task.shift
