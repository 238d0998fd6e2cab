"""A temperature for a classifier, from copies that did not see the rows that they are scored on."""

import itertools
from typing import Any

import keras
import numpy as np

from keras_sae._backend.tensors import to_numpy
from keras_sae._inputs import Rows
from keras_sae._numerics import calibration
from keras_sae._numerics.folds import even_count, over_labeled_rows
from keras_sae._utils import arrays
from keras_sae._utils.arguments import positive_int
from keras_sae.models import _copies

_UNSEEN_ROWS = 1000


def calibrate(
    model: keras.Model, x: Any, y: Any, folds: int | None, options: dict[str, Any]
) -> float:
    if not (model.built and hasattr(model._task, "classes") and arrays.is_array(x)):
        raise ValueError("`calibrate` needs a fitted classifier, and arrays.")
    rows = model.schema.rows(x, y, options.pop("sample_weight", None))
    labeled = model.schema.labeled(rows)
    if labeled.sum() < 2 or (folds is not None and positive_int("folds", folds) < 2):
        raise ValueError("`calibrate` needs at least two labeled rows, and two folds.")
    ids = model._task.classes(rows.labels)[labeled]
    if folds is None:
        found = _probabilities(model, rows.subset(np.flatnonzero(labeled)))
        return _set(
            model,
            model._temperature
            * calibration.likeliest_temperature(calibration.logits_of(found), ids),
        )
    if "epochs" not in options:
        if not getattr(getattr(model, "history", None), "epoch", None):
            raise ValueError("Tell `calibrate` for how many `epochs` the model was fitted.")
        options["epochs"] = model.history.epoch[-1] + 1
    # Rows that no copy sees, labeled or not, show how sure the copies are of new ones.
    others = np.random.default_rng(0).permutation(np.flatnonzero(~labeled))
    unseen = others[: min(_UNSEEN_ROWS, len(others) // 5)]

    def copy_trained_on(positions: np.ndarray) -> keras.Model:
        twin, part = _copies.untrained_copy(model), rows.subset(positions)
        twin.fit(part.x, part.targets(), sample_weight=part.weights, **{"verbose": 0, **options})
        return twin

    if (np.bincount(ids)[ids] > 1).mean() >= 0.5:
        held_out = np.zeros((rows.size, model.schema.target.shape[0]), "float32")[labeled]
        for train, part in over_labeled_rows(labeled, ids, even_count(ids, folds), 0):
            held_out[np.cumsum(labeled)[part] - 1] = _probabilities(
                copy_trained_on(train), rows.subset(part)
            )
        return _set(model, calibration.cross_validated_temperature(held_out, ids))
    if len(unseen) < 20:
        raise ValueError("With one label a class, `calibrate` needs at least 100 unlabeled rows.")
    # No label can be spared. Networks that differ in their start disagree about as often as each
    # errs (Jiang et al. 2022), though less where the labels mislead them all alike.
    seen = np.setdiff1d(np.arange(rows.size), unseen)
    votes = [_probabilities(copy_trained_on(seen), rows.subset(unseen)) for _ in range(folds)]
    pairs = itertools.combinations([vote.argmax(1) for vote in votes], 2)
    agreement = float(np.mean([first == second for first, second in pairs]))
    logits = np.log(np.concatenate(votes) + 1e-37)
    return _set(model, max(1.0, calibration.matching_temperature(logits, agreement)))


def _probabilities(model: keras.Model, rows: Rows) -> np.ndarray:
    model._trainer.note_the_head(rows)
    outputs = (model(part)["prediction"] for part in arrays.slices(rows.x, 256))
    return np.concatenate([to_numpy(model._task.probabilities(p)) for p in outputs])


def _set(model: keras.Model, temperature: float) -> float:
    model._temperature = temperature
    model._trainer.forget_traces()
    return temperature
