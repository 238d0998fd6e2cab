"""Fitting the ensemble: cross-validate each member, weigh them, and refit on all labels."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from sklearn.metrics import r2_score
from tqdm.auto import tqdm

from keras_sae._estimator_model import TableAutoencoder
from keras_sae._numerics import calibration, folds
from keras_sae._tables import Preparation
from keras_sae._utils import arrays
from keras_sae._utils.warnings import warn
from keras_sae.estimators import _familiarity, _mixture, _taught_rows
from keras_sae.estimators._assembly import Vote, assemble
from keras_sae.estimators._members import Members
from keras_sae.estimators._network import Network, TaughtNetwork
from keras_sae.estimators._voters import MANY_LABELS

_FOLDS, _FOLDS_OF_MANY = 5, 3
_MOST_LABELS = 10_000  # of each member but the network
_MOST_ROWS, _MOST_GRAPH_ROWS, _MOST_VALUES = 200_000, 20_000, 2**25
_LEAST_SHARE = 0.01
_LEAST_HELD_OUT = 10


class View(NamedTuple):
    """What the members must know of the prepared rows.

    Attributes:
        plain: How many features come before the pretrained encoders' vectors.
        metric: A factor for each feature, under which near rows are alike.
        is_wide: Whether labels spread along a graph to teach the network.
    """

    plain: int
    metric: np.ndarray
    is_wide: bool

    @classmethod
    def of(cls, preparation: Preparation, may_spread: bool) -> "View":
        return cls(
            preparation.plain_width, preparation.metric(), may_spread and preparation.is_wide
        )


class Data(NamedTuple):
    """`y` has one-hot labels, or targets, for the rows of `x` at `labeled`."""

    x: np.ndarray
    labeled: np.ndarray
    y: np.ndarray
    classifies: bool
    view: View


class Ensemble(NamedTuple):
    model: TableAutoencoder
    shares: dict[str, float]
    scores: dict[str, float]
    held_out: np.ndarray


def rows_to_use(
    known: np.ndarray, y: np.ndarray, view: View, classifies: bool, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """A mask of the labeled rows, and positions of unlabeled ones. Training sees no more."""
    rng = np.random.default_rng(seed)
    most = min(_MOST_GRAPH_ROWS if view.is_wide else _MOST_ROWS, _MOST_VALUES // len(view.metric))
    most_labels = min(max(_MOST_LABELS, 2**19 // y.shape[1]), 50_000, most * 3 // 4)
    order = rng.permutation(len(y))
    if classifies and len(y) > most_labels:  # a rare class keeps its labels
        ids = y.argmax(1)[order]
        order = order[
            np.argsort(np.bincount(ids)[ids] > most_labels / y.shape[1] / 2, kind="stable")
        ]
    used = np.isin(np.arange(len(y)), order[:most_labels])
    return used, rng.permutation(np.flatnonzero(~known))[: most - used.sum()]


def fit(
    data: Data,
    voters: Sequence[str],
    steps: int,
    options: Mapping[str, Any],
    seed: int,
    verbose: bool,
) -> Ensemble:
    x, classifies, rng = data.x, data.classifies, np.random.default_rng(seed)
    order = rng.permutation(len(data.labeled))
    labeled, y = data.labeled[order], data.y[order].astype("float32" if classifies else float)
    center, spread = (0.0, 1.0) if classifies else (y.mean(0), np.where(y.std(0), y.std(0), 1))
    y = (y - center) / spread
    others = rng.permutation(np.setdiff1d(np.arange(len(x)), labeled))
    sample = np.r_[labeled, others][: min(5000, 2**23 // x.shape[1])]
    members = Members(x[sample], classifies, data.view.plain).by_name(data.view.is_wide)
    names = [name for name in (*members, "network") if name in voters]
    if not names:
        raise ValueError(f"None of `members` suits this table. These do: {[*members, 'network']}")
    ids, count = y.argmax(1), min(len(y), _FOLDS if len(y) < MANY_LABELS else _FOLDS_OF_MANY)
    count = folds.even_count(ids, count) if data.view.is_wide else count
    output = {"num_classes" if classifies else "num_targets": y.shape[1]}
    network: Any = (
        TaughtNetwork(x, output, steps, options, data.view.metric, others)
        if data.view.is_wide
        else Network(x, output, steps, options, fits=1 + count * ("network" in names))
    )

    def fitted(name: str, rows: np.ndarray) -> Any:
        rows = rows[: min(_MOST_LABELS, 2**24 // x.shape[1])]
        return members[name](x[labeled[rows]].astype(float), y[rows])

    def held_out_scores(name: str, train: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if name == "network":
            return network.held_out_scores(labeled[train], y[train], labeled[rows])
        return _in_slices(fitted(name, train).scores, x[labeled[rows]])

    all_folds = folds.over_labeled_rows(
        np.ones(len(y), bool), ids if classifies else None, count, seed
    )
    # A class's only label says nothing of how well any member predicts.
    says = np.bincount(ids)[ids] > 1 if classifies else np.ones(len(y), bool)
    is_scored = says.sum() >= max(_LEAST_HELD_OUT, len(y) / 2)
    scored = list(dict.fromkeys(["linear", *names]))  # the baseline, even where it has no vote
    total = len(scored) * count + len(names) + 1
    with tqdm(total=total, desc="Fitting", disable=not verbose) as bar:
        scores = np.zeros((len(scored), *y.shape), "float32")
        for own, name in zip(scores, scored, strict=True):
            for train, rows in all_folds:
                own[rows] = held_out_scores(name, train, rows)
                bar.update()
        network.fit(labeled, y)  # even with no share, for the codes
        bar.update()
        if not all(np.isfinite(part).all() for part in (scores, *network.model.get_weights())):
            raise ValueError("Training diverged. Lower `learning_rate` in `network`.")
        linear, scores = scores[0], scores[-len(names) :]
        weighing = _Weighing(scores, y, classifies, says, data.view.is_wide)
        sharpness, shares = weighing.on(np.arange(len(y)))
        votes = []
        for name, factor, share, own in zip(names, sharpness, shares, scores, strict=True):
            if name == "network" and data.view.is_wide:
                is_right = own.argmax(1) == ids
                accuracy = calibration.expected_accuracy(ids, is_right) if is_scored else None
                factor = network.sharpness(accuracy)
            if share:
                votes.append(
                    Vote(
                        None if name == "network" else fitted(name, np.arange(len(y))),
                        factor,
                        share,
                    )
                )
            bar.update()
    held_out, constant = np.zeros_like(y), np.zeros_like(y)
    for train, rows in all_folds:  # each under weights that were chosen on the other folds
        held_out[rows], constant[rows] = (
            weighing.joined(rows, *weighing.on(train)),
            y[train].mean(0),
        )
    predictions = {"model": held_out, "linear": linear, "constant": constant}
    found = {
        name: _score(y, p, classifies) if is_scored else np.nan for name, p in predictions.items()
    }
    temperature = 1.0
    if classifies and is_scored:
        temperature = calibration.cross_validated_temperature(held_out, ids)
        held_out = special.softmax(np.log(held_out + 1e-37) / temperature, axis=1)
    elif classifies and (verbose or len(x) > 2 * len(y)):
        warn(
            "The labels are too few to tell how well the model does, or to calibrate its "
            "probabilities. That takes 10 labels, and two of most classes."
        )
    familiar = _familiarity.learn(
        x, labeled, y if classifies else None, data.view.metric, data.view.is_wide, rng
    )
    if data.view.is_wide and shares[-1] > 0.5 and len(others):
        taught, sureness = network.taught(accuracy)
        familiar |= _taught_rows.learn(x[taught], sureness, rng)
    model = assemble(network.model, votes, center, spread, temperature, familiar)
    in_order = (held_out * spread + center)[np.argsort(order)]
    by_name = dict.fromkeys([*members, *["network"] * bool(steps)], 0.0)
    by_name |= dict(zip(names, shares.tolist(), strict=True))
    return Ensemble(model, by_name, {"rows": len(y), **found}, in_order)


class _Weighing(NamedTuple):
    scores: np.ndarray  # of each member, for each labeled row while it was held out
    y: np.ndarray
    classifies: bool
    says: np.ndarray
    is_wide: bool

    def on(self, rows: np.ndarray) -> tuple[list[float], np.ndarray]:
        """Each member's sharpness and share, by these rows."""
        rows, count = rows[self.says[rows]][: 2**21 // self.y.shape[1]], len(self.scores)
        # In a wide table the network, which is last, is ahead until the labels show otherwise.
        prior = np.eye(count)[-1] if self.is_wide else np.full(count, 1 / count)
        if len(rows) < 2:
            return [1.0] * count, prior
        scores, y = self.scores[:, rows].astype(float), self.y[rows]
        sharpness = [
            1 / calibration.likeliest_temperature(own, y.argmax(1), prior=calibration.VAGUE)
            if self.classifies
            else 1.0
            for own in scores
        ]
        shares = _mixture.shares(self._votes(scores, sharpness), y, prior)
        shares[shares < _LEAST_SHARE] = 0
        return sharpness, shares / shares.sum()

    def joined(self, rows: np.ndarray, sharpness: list[float], shares: np.ndarray) -> np.ndarray:
        return np.tensordot(shares, self._votes(self.scores[:, rows], sharpness), 1)

    def _votes(self, scores: np.ndarray, sharpness: list[float]) -> np.ndarray:
        votes = scores * np.reshape(sharpness, (-1, 1, 1)).astype(scores.dtype)
        return special.softmax(votes, axis=2) if self.classifies else votes


def _in_slices(function: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    return np.concatenate([function(part) for part in arrays.slices(x)])


def _score(y: np.ndarray, predicted: np.ndarray, classifies: bool) -> float:
    if classifies:
        return float(np.mean(predicted.argmax(1) == y.argmax(1)))
    return float(r2_score(y, predicted))
