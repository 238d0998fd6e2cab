"""Fitting the ensemble: cross-validate each member, weigh them, and refit on all labels."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, StratifiedKFold
from tqdm.auto import tqdm

from keras_sae.estimators import _mixture
from keras_sae.estimators._members import Members
from keras_sae.estimators._network import Network
from keras_sae.estimators._table_model import TableAutoencoder, Vote, assemble

_FOLDS = 5
_ENOUGH_HELD_OUT = 500  # further folds would hardly change the weights
_MOST_LABELS = 10_000  # but the network sees all
_LEAST_SHARE = 0.01


class Ensemble(NamedTuple):
    model: TableAutoencoder
    shares: dict[str, float]
    scores: dict[str, float]


def fit(
    x: np.ndarray,
    labeled: np.ndarray,
    y: np.ndarray,
    *,
    classifies: bool,
    steps: int,
    network_options: Mapping[str, Any],
    seed: int,
    verbose: bool,
) -> Ensemble:
    """`y` has one-hot labels, or targets, for the rows whose indices are `labeled`."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(labeled))
    labeled, y = labeled[order], y[order]
    center, spread = (0.0, 1.0) if classifies else (y.mean(0), np.where(y.std(0), y.std(0), 1))
    y = (y - center) / spread
    others = rng.permutation(np.setdiff1d(np.arange(len(x)), labeled))
    members = Members(x[np.r_[labeled, others][:5000]], classifies).by_name()
    output = {"num_classes" if classifies else "num_targets": y.shape[1]}
    network = Network(x, output, steps, network_options)

    def fitted(name: str, rows: np.ndarray) -> Any:
        if name == "network":
            network.fit(labeled[rows], y[rows])
            return network
        rows = rows[: min(_MOST_LABELS, 2**25 // x.shape[1])]
        return members[name](x[labeled[rows]].astype(float), y[rows])

    names, folds = [*members, *(["network"] if steps else [])], _folds(y, classifies, seed)
    with tqdm(total=len(names) * (len(folds) + 1), desc="Fitting", disable=not verbose) as bar:
        held_out, scores = np.concatenate([rows for _, rows in folds]), []
        for name in names:
            parts = []
            for train, rows in folds:
                parts.append(fitted(name, train).scores(x[labeled[rows]]))
                bar.update()
            scores.append(np.concatenate(parts))
        sharpness, shares = _weigh(scores, y[held_out], classifies)
        votes = []
        for name, factor, share in zip(names, sharpness, shares, strict=True):
            # The network is trained even with no share, for the codes.
            member = fitted(name, np.arange(len(y))) if share or name == "network" else None
            votes += [Vote(None if member is network else member, factor, share)] if share else []
            bar.update()
    model = assemble(network.model, votes, center, spread)
    held_out_scores = _held_out_scores(np.array(scores), y, folds, classifies)
    return Ensemble(model, dict(zip(names, shares.tolist(), strict=True)), held_out_scores)


def _held_out_scores(
    scores: np.ndarray, y: np.ndarray, folds: list[tuple[np.ndarray, np.ndarray]], classifies: bool
) -> dict[str, float]:
    """Each fold is scored under weights that were chosen on the other folds."""
    truth = y[np.concatenate([rows for _, rows in folds])]
    fold_of = np.repeat(np.arange(len(folds)), [len(rows) for _, rows in folds])
    joined, constant = np.zeros_like(truth), np.zeros_like(truth)
    for index, (train, _) in enumerate(folds):
        own = fold_of == index
        sharpness, shares = _weigh(list(scores[:, ~own]), truth[~own], classifies)
        votes = scores[:, own] * np.reshape(sharpness, (-1, 1, 1))
        joined[own] = np.tensordot(shares, special.softmax(votes, 2) if classifies else votes, 1)
        constant[own] = y[train].mean(0)

    def score(predicted: np.ndarray) -> float:
        if classifies:
            return float(np.mean(predicted.argmax(1) == truth.argmax(1)))
        return float(r2_score(truth, predicted))

    predictions = {"model": joined, "linear": scores[0], "constant": constant}
    return {"rows": len(truth), **{name: score(p) for name, p in predictions.items()}}


def _folds(y: np.ndarray, classifies: bool, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    count = min(_FOLDS, len(y))
    stratifies = classifies and y.sum(0).max() >= count
    splitter = (StratifiedKFold if stratifies else KFold)(count, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore"):  # a class may have fewer labels than folds
        folds = list(splitter.split(y, y.argmax(1)))
    return folds[: 2 + _ENOUGH_HELD_OUT * count // len(y)]


def _weigh(
    scores: list[np.ndarray], y: np.ndarray, classifies: bool
) -> tuple[list[float], np.ndarray]:
    if not np.isfinite(scores).all():
        raise ValueError("Training diverged. Lower `learning_rate` in `network`.")
    sharpness = [_mixture.sharpness(s, y) if classifies else 1.0 for s in scores]
    if classifies:
        scores = [special.softmax(f * s, axis=1) for f, s in zip(sharpness, scores, strict=True)]
    shares = _mixture.shares(np.array(scores), y)
    shares[shares < _LEAST_SHARE] = 0
    return sharpness, shares / shares.sum()
