"""From a model's predictions to what the user asks of them: thresholds, acceptance, intervals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._prediction import (
    Classifier,
    ClassPredictor,
    Predictor,
    TagPredictor,
    TargetPredictor,
)
from keras_sae._utils.arguments import share
from keras_sae._utils.warnings import option, warn
from keras_sae.labeling._accepting import Acceptance, Bar

_YES = ("1", "true", "yes", "y")
_MOST_NAMED = 12  # classes, in a message


@dataclass(frozen=True)
class Wanted:
    """The arguments of `Project.predict`."""

    confidence: bool = False
    accept: float | None = None
    threshold: float | None = None
    positive: object = None
    interval: float | None = None
    unfamiliarity: bool = False
    codes: bool = False
    explain: bool = False

    def check(self, task: str) -> None:
        for name in ("accept", "threshold", "interval"):
            if getattr(self, name) is not None:
                share(name, getattr(self, name))
        for_classes = [
            name for name in ("confidence", "accept", "threshold") if getattr(self, name)
        ]
        if task == "regression" and for_classes:
            raise ValueError(
                f"{option(for_classes[0])} is for classes. A regression takes {option('interval')}."
            )
        if task != "regression" and self.interval:
            raise ValueError(
                f"{option('interval')} is for a regression. Classes take {option('confidence')} "
                f"and {option('accept')}."
            )
        if self.positive is not None and not self.threshold:
            raise ValueError(
                f"{option('positive')} names the class for {option('threshold')}. Give that too."
            )


def probabilities_in(predicted: pd.DataFrame, model: Classifier) -> np.ndarray:
    """Of a frame from `predict_frames`."""
    return predicted.iloc[:, 1 : 1 + len(model.classes_)].to_numpy()


class OwnLabels(NamedTuple):
    """The user's labels, as the prediction's columns would have them, and the rows in bulk."""

    labels: pd.DataFrame
    in_bulk: pd.Index


class Decisions:
    """Checks what is wanted against the model at once, and then applies it to each chunk.

    Args:
        model: A tagger's thresholds are changed.
        own: They take the predictions' place. Nobody knows how sure those in bulk are.
        bar: By default it is the model's own.

    Attributes:
        acceptance: None unless that is wanted.
        positive: The place of the class that has a threshold, if any.
    """

    def __init__(
        self, model: Predictor, wanted: Wanted, own: OwnLabels | None, bar: Bar | None = None
    ) -> None:
        wanted.check(model.task)
        self._model = model
        self._wanted = wanted
        self._own = own.labels if own else None
        self._in_bulk = own.in_bulk if own else []
        self.acceptance: Acceptance | None = None
        self.positive: int | None = None
        self._margins: np.ndarray | None = None
        if isinstance(model, TargetPredictor) and wanted.interval:
            self._margins = model.margin_for(wanted.interval)
        if isinstance(model, Classifier) and wanted.threshold:
            self.positive = _settle_threshold(model, wanted)
        if isinstance(model, Classifier) and wanted.accept:
            self.acceptance = Acceptance(model, bar or Bar([model.cutoff_for(wanted.accept)]))

    def are_own(self, index: pd.Index) -> np.ndarray:
        """A mask of the rows that keep their labels."""
        return index.isin([] if self._own is None else self._own.index)

    def made(self, predicted: pd.DataFrame, is_unfamiliar: np.ndarray) -> pd.DataFrame:
        """The new columns follow the prediction's own."""
        model = self._model
        is_own = self.are_own(predicted.index)
        if isinstance(model, Classifier):
            predictions, added = self._of_classes(model, predicted, is_own, is_unfamiliar)
            predictions = self._with_own_labels(predictions, is_own)
        else:
            assert isinstance(model, TargetPredictor)
            predictions = self._with_own_labels(
                predicted.iloc[:, : len(model.target_names_)], is_own
            )
            added = self._bounds(predictions, is_own)
        if self._own is not None:
            added["labeled"] = is_own
        others = predicted.iloc[:, predictions.shape[1] :]
        return pd.concat([predictions, pd.DataFrame(added, predicted.index), others], axis=1)

    def _of_classes(
        self,
        model: Classifier,
        predicted: pd.DataFrame,
        is_own: np.ndarray,
        is_unfamiliar: np.ndarray,
    ) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
        """The predictions under the threshold, and their marks."""
        probabilities = probabilities_in(predicted, model)
        predictions = predicted.iloc[:, :1]
        is_predicted = self._are_predicted(model, probabilities)
        chances = model.confidence_in(probabilities)
        if self.positive is not None:
            predictions = predictions.assign(prediction=model.classes_[is_predicted.argmax(1)])
            chances = probabilities[is_predicted]

        marks = {}
        if self._wanted.confidence:
            own = np.where(predicted.index.isin(self._in_bulk), np.nan, 1)
            marks["confidence"] = np.where(is_own, own, chances).astype("float32")
        if self.acceptance:
            confidence = pd.Series(chances, predicted.index)
            is_accepted = self.acceptance.are_accepted(confidence, is_unfamiliar, ~is_own)
            self.acceptance.count(probabilities[is_accepted], is_predicted[is_accepted])
            marks["accepted"] = is_accepted | is_own
        return predictions, marks

    def _are_predicted(self, model: Classifier, probabilities: np.ndarray) -> np.ndarray:
        """A mask with a column for each class or tag."""
        if isinstance(model, TagPredictor):
            return probabilities >= model.thresholds_
        ranks = probabilities
        if self.positive is not None:
            ranks = probabilities.copy()
            is_positive = probabilities[:, self.positive] >= self._wanted.threshold
            ranks[:, self.positive] = np.where(is_positive, np.inf, -np.inf)
        return ranks.argmax(1)[:, None] == np.arange(ranks.shape[1])

    def _bounds(self, predictions: pd.DataFrame, is_own: np.ndarray) -> dict[str, np.ndarray]:
        if self._margins is None:
            return {}
        bounds = {}
        for (name, values), margin in zip(predictions.items(), self._margins, strict=True):
            reach = np.where(is_own & ~predictions.index.isin(self._in_bulk), 0, margin)
            bounds[f"{name}_low"] = values.to_numpy() - reach
            bounds[f"{name}_high"] = values.to_numpy() + reach
        return bounds

    def _with_own_labels(self, predictions: pd.DataFrame, is_own: np.ndarray) -> pd.DataFrame:
        if self._own is None or self._own.empty:
            return predictions
        predictions = predictions.astype(self._own.dtypes.iloc[0])
        predictions.loc[is_own] = self._own.loc[predictions.index[is_own]].to_numpy()
        return predictions


def _settle_threshold(model: Classifier, wanted: Wanted) -> int | None:
    """The place of a classifier's positive class. Tags have their thresholds in the model."""
    place = None if wanted.positive is None else _place_of(wanted.positive, model)
    if isinstance(model, TagPredictor):
        model.thresholds_[slice(None) if place is None else place] = wanted.threshold
        return None
    if place is None:
        place = _usual_positive(model)
        name = _tables.shortened(model.classes_.tolist()[place])
        warn(f"{option('threshold')} is for the class {name}; {option('positive')} overrules that.")
    return place


def _place_of(name: object, model: Classifier) -> int:
    (place,) = _tables.places_among(np.array([name], object), model.classes_, keeps_case=False)
    if place < 0:
        classes = _tables.listed([str(known) for known in model.classes_], _MOST_NAMED)
        raise ValueError(f"{option('positive', name)} is none of the model's classes: {classes}")
    return int(place)


def _usual_positive(model: ClassPredictor) -> int:
    """Of two classes: the one that says yes, or else the rarer."""
    if len(model.classes_) > 2:
        raise ValueError(
            f"Say which class {option('threshold')} is for: {option('positive', 'CLASS')}"
        )
    says_yes = [_tables.spelling_key(name) in _YES for name in model.classes_]
    if any(says_yes):
        return says_yes.index(True)
    first, second = model.class_shares_
    return 0 if first < second else 1
