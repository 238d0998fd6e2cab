"""A temperature for a classifier, from copies that did not see the rows that they are scored on."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from keras_sae._backend.tensors import to_numpy
from keras_sae._inputs import Rows, UserData
from keras_sae._numerics import calibration
from keras_sae._numerics.copies import first_rows, of_rows
from keras_sae._numerics.folds import even_count, has_second_label, keeping_copies_together
from keras_sae._utils import arrays
from keras_sae._utils.arguments import positive_int
from keras_sae.models._fits import Fits
from keras_sae.models._interface import Autoencoder
from keras_sae.models._network import Network
from keras_sae.objective import has_classes

# Rules of thumb.
_LEAST_SCORABLE_SHARE = 0.5  # of the labels, for cross-validation to be of use
_MOST_UNSEEN_ROWS = 1000
_LEAST_UNSEEN_ROWS = 20
_ROWS_PER_UNSEEN_ROW = 5  # among the unlabeled rows
_SLICE_ROWS = 256  # a memory bound


class Calibration:
    """Finds the temperature of a fitted classifier from these rows, for its `calibrate`."""

    def __init__(self, network: Network, x: UserData, y: UserData, sample_weight: UserData) -> None:
        self._network = network
        self._model = network.model
        task = network.pipeline.task
        if not (self._model.built and has_classes(task) and arrays.is_array(x)):
            raise ValueError("`calibrate` needs a fitted classifier, and arrays.")
        schema = self._model.schema
        self._rows = schema.without_weightless_labels(schema.rows(x, y, sample_weight))
        self._labeled = self._model.schema.labeled(self._rows)
        if self._rows.labels is None or self._labeled.sum() < 2:
            raise _too_few()
        self._ids = task.classes(self._rows.labels)[self._labeled]

    def on_unseen_rows(self) -> float:
        """From the model's own predictions, since it has not trained on the rows."""
        rows = self._rows.subset(np.flatnonzero(self._labeled))
        self._network.probe_head(rows)
        logits = calibration.logits_of(_probabilities(self._model, rows))
        # Those predictions are already at the present temperature.
        present = self._network.pipeline.temperature
        return present * calibration.likeliest_temperature(logits, self._ids)

    def by_copies(
        self,
        folds: int,
        fits: Fits,
        starting_copy: Callable[[], Autoencoder],
        fit_options: dict[str, Any],
    ) -> float:
        """From the predictions of up to `folds` copies, each for rows that it did not train on."""
        if positive_int("folds", folds) < 2:
            raise _too_few()
        options = {"verbose": 0, **fit_options}
        fits.warn_of_lost_start(self._model, "calibrate before you save it, or with folds=None.")
        if "epochs" not in options and fits.start is None:
            options["epochs"] = _fitted_epochs(self._model)
        copies = _Copies(self._rows, fits, starting_copy, options)
        groups = of_rows(self._rows.x, np.flatnonzero(self._labeled))  # of rows that repeat
        distinct_ids = self._ids[first_rows(groups)]
        if has_second_label(distinct_ids).mean() >= _LEAST_SCORABLE_SHARE:
            return self._by_cross_validation(copies, groups, even_count(distinct_ids, folds))
        return self._by_agreement(copies, folds)

    def _by_cross_validation(self, copies: "_Copies", groups: np.ndarray, count: int) -> float:
        classes = self._model.schema.target.shape[0]
        probabilities = np.zeros((len(self._ids), classes), "float32")
        place_among_labeled = np.cumsum(self._labeled) - 1
        for train, held_out in keeping_copies_together(self._labeled, self._ids, groups, count, 0):
            probabilities[place_among_labeled[held_out]] = copies.predict(train, held_out)
        return calibration.cross_validated_temperature(probabilities, self._ids)

    def _by_agreement(self, copies: "_Copies", count: int) -> float:
        """For when no label can be spared.

        Networks that differ in their start disagree about as often as each errs (Jiang et al.
        2022), though less where the labels mislead them all alike.
        """
        # Rows that no copy sees show how confident the copies are of new ones.
        unlabeled = np.random.default_rng(0).permutation(np.flatnonzero(~self._labeled))
        unseen = unlabeled[: min(_MOST_UNSEEN_ROWS, len(unlabeled) // _ROWS_PER_UNSEEN_ROW)]
        if len(unseen) < _LEAST_UNSEEN_ROWS:
            raise ValueError(
                "With one label a class, `calibrate` needs at least "
                f"{_LEAST_UNSEEN_ROWS * _ROWS_PER_UNSEEN_ROW} unlabeled rows."
            )
        seen = np.setdiff1d(np.arange(self._rows.size), unseen)
        votes = [copies.predict(seen, unseen) for _ in range(count)]
        pairs = itertools.combinations([vote.argmax(1) for vote in votes], 2)
        agreement = float(np.mean([first == second for first, second in pairs]))
        logits = calibration.logits_of(np.concatenate(votes))
        return max(1.0, calibration.matching_temperature(logits, agreement))


class _Copies:
    """Trains fresh copies of a model on some of the rows."""

    def __init__(
        self,
        rows: Rows,
        fits: Fits,
        starting_copy: Callable[[], Autoencoder],
        fit_options: dict[str, Any],
    ) -> None:
        self._rows = rows
        self._fits = fits
        self._starting_copy = starting_copy
        self._fit_options = fit_options

    def predict(self, train: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        """The probabilities for the rows at `held_out`, by a copy trained on those at `train`."""
        copy = self._starting_copy()
        rows = self._rows.subset(train)
        fit = functools.partial(self._fits.replay, copy) if self._fits.start else copy.fit
        fit(rows.x, rows.targets(), sample_weight=rows.weights, **self._fit_options)
        return _probabilities(copy, self._rows.subset(held_out))


def _probabilities(model: Autoencoder, rows: Rows) -> np.ndarray:
    task = model.schema.task
    assert task is not None
    outputs = (model(x)["prediction"] for x in arrays.slices(rows.x, _SLICE_ROWS))
    return np.concatenate([to_numpy(task.probabilities(output)) for output in outputs])


def _fitted_epochs(model: Autoencoder) -> int:
    history = getattr(model, "history", None)
    if history is None or not getattr(history, "epoch", None):
        raise ValueError("Tell `calibrate` for how many `epochs` the model was fitted.")
    return history.epoch[-1] + 1


def _too_few() -> ValueError:
    return ValueError("`calibrate` needs at least two labeled rows, and two folds.")
