"""From a model's predictions to what `predict`'s flags ask: thresholds, acceptance, intervals."""

from argparse import Namespace

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._numerics.assurance import confidence_in_tags
from keras_sae._prediction import (
    Classifier,
    ClassPredictor,
    Predictor,
    TagPredictor,
    TargetPredictor,
)
from keras_sae._utils.warnings import warn
from keras_sae.cli import _audit, _saved_model

_YES = ("1", "true", "yes", "y")
_MOST_NAMED = 12  # classes, in a message


def confidence(estimator: Classifier, probabilities: np.ndarray) -> np.ndarray:
    """The chance that each row's usual prediction is right."""
    if isinstance(estimator, TagPredictor):
        return confidence_in_tags(probabilities, probabilities >= estimator.thresholds_)
    return probabilities.max(1)


def probabilities_in(predicted: pd.DataFrame, estimator: Classifier) -> np.ndarray:
    """Of a frame from `predict_frames`."""
    return predicted.iloc[:, 1 : 1 + len(estimator.classes_)].to_numpy()


class Decisions:
    """Checks the flags against the model at once, and then applies them to each chunk."""

    def __init__(self, estimator: Predictor, options: Namespace) -> None:
        _check_flags(options, _saved_model.task_of(estimator))
        self._flags: _ClassFlags | _RegressionFlags
        if isinstance(estimator, Classifier):
            self._flags = _ClassFlags(estimator, options)
        else:
            assert isinstance(estimator, TargetPredictor)
            self._flags = _RegressionFlags(estimator, options)
        if (options.accept or options.interval) and _saved_model.rests_on_chosen_labels(estimator):
            warn(
                "This model knows its errors only from rows that `suggest` chose, so what it "
                f"promises may not hold. {_audit.GET_AN_AUDIT}"
            )
        self._own = None
        if options.keep_labels or options.labels:
            self._own = _own_labels(estimator, options)

    def made(self, predicted: pd.DataFrame) -> pd.DataFrame:
        """The new columns follow the prediction's own."""
        is_own = np.zeros(len(predicted), bool)
        if self._own is not None:
            is_own = predicted.index.isin(self._own.index)
        predictions = self._with_own_labels(self._flags.predictions(predicted), is_own)
        added = self._flags.added(predicted, predictions, is_own)
        if self._own is not None:
            added["labeled"] = is_own
        others = predicted.iloc[:, predictions.shape[1] :]
        return pd.concat([predictions, pd.DataFrame(added, predicted.index), others], axis=1)

    def summary(self) -> str:
        return self._flags.summary()

    def _with_own_labels(self, predictions: pd.DataFrame, is_own: np.ndarray) -> pd.DataFrame:
        if self._own is None or self._own.empty:
            return predictions
        predictions = predictions.astype(self._own.dtypes.iloc[0])
        predictions.loc[is_own] = self._own.loc[predictions.index[is_own]].to_numpy()
        return predictions


class _ClassFlags:
    """--threshold, --confidence and --accept, for classes and tags."""

    def __init__(self, estimator: Classifier, options: Namespace) -> None:
        self._estimator = estimator
        self._options = options
        self._positive = self._settle_threshold() if options.threshold else None
        self._least = estimator.confidence_for(options.accept) if options.accept else None
        self._judged = 0
        self._accepted = 0

    def predictions(self, predicted: pd.DataFrame) -> pd.DataFrame:
        predictions = predicted.iloc[:, :1]
        if self._positive is None:
            return predictions
        places = self._places(probabilities_in(predicted, self._estimator))
        return predictions.assign(prediction=self._estimator.classes_[places])

    def added(
        self, predicted: pd.DataFrame, predictions: pd.DataFrame, is_own: np.ndarray
    ) -> dict[str, np.ndarray]:
        chances = self._chances(probabilities_in(predicted, self._estimator))
        marks = {}
        if self._options.confidence:
            marks["confidence"] = np.where(is_own, 1, chances).astype("float32")
        if self._least is not None:
            is_sure = chances.astype(float) >= self._least
            marks["accepted"] = is_sure | is_own
            self._judged += int((~is_own).sum())
            self._accepted += int((is_sure & ~is_own).sum())
        return marks

    def summary(self) -> str:
        if self._least is None or not self._judged:
            return ""
        return (
            f"Accepted {self._accepted:,} of {self._judged:,} predictions "
            f"({self._accepted / self._judged:.0%}): those with a confidence of {self._least:.3f} "
            "or more."
        )

    def _settle_threshold(self) -> int | None:
        """The place of a classifier's positive class. Tags have their thresholds in the model."""
        place = _positive_place(self._estimator, self._options.positive)
        if isinstance(self._estimator, TagPredictor):
            tags = slice(None) if place is None else place
            self._estimator.thresholds_[tags] = self._options.threshold
            return None
        if place is None:
            place = _usual_positive(self._estimator)
            name = _tables.shortened(self._estimator.classes_.tolist()[place])
            warn(f"--threshold is for the class {name}; --positive overrules that.")
        return place

    def _places(self, probabilities: np.ndarray) -> np.ndarray:
        """Of the predicted classes, under the threshold."""
        ranks = probabilities.copy()
        is_positive = probabilities[:, self._positive] >= self._options.threshold
        ranks[:, self._positive] = np.where(is_positive, np.inf, -np.inf)
        return ranks.argmax(1)

    def _chances(self, probabilities: np.ndarray) -> np.ndarray:
        """That each prediction is right."""
        if self._positive is None:
            return confidence(self._estimator, probabilities)
        return probabilities[np.arange(len(probabilities)), self._places(probabilities)]


class _RegressionFlags:
    """--interval, for a regression."""

    def __init__(self, estimator: TargetPredictor, options: Namespace) -> None:
        self._width = len(estimator.target_names_)
        self._margins = estimator.margin_for(options.interval) if options.interval else None

    def predictions(self, predicted: pd.DataFrame) -> pd.DataFrame:
        return predicted.iloc[:, : self._width]

    def added(
        self, predicted: pd.DataFrame, predictions: pd.DataFrame, is_own: np.ndarray
    ) -> dict[str, np.ndarray]:
        if self._margins is None:
            return {}
        bounds = {}
        for (name, values), margin in zip(predictions.items(), self._margins, strict=True):
            reach = np.where(is_own, 0, margin)
            bounds[f"{name}_low"] = values.to_numpy() - reach
            bounds[f"{name}_high"] = values.to_numpy() + reach
        return bounds

    def summary(self) -> str:
        return ""


def _check_flags(options: Namespace, task: str) -> None:
    for_classes = ("confidence", "accept", "threshold", "sort_into")
    given = [name.replace("_", "-") for name in for_classes if getattr(options, name)]
    if task == "regression" and given:
        raise ValueError(f"--{given[0]} is for classes. A regression takes --interval.")
    if task != "regression" and options.interval:
        raise ValueError("--interval is for a regression. Classes take --confidence and --accept.")
    if options.positive and not options.threshold:
        raise ValueError("--positive names the class for --threshold. Give that too.")


def _positive_place(estimator: Classifier, name: str | None) -> int | None:
    if name is None:
        return None
    (place,) = _tables.places_among(np.array([name], object), estimator.classes_, keeps_case=False)
    if place < 0:
        classes = _tables.listed([str(known) for known in estimator.classes_], _MOST_NAMED)
        raise ValueError(f"--positive {name!r} is none of the model's classes: {classes}")
    return int(place)


def _usual_positive(estimator: ClassPredictor) -> int:
    """Of two classes: the one that says yes, or else the rarer."""
    if len(estimator.classes_) > 2:
        raise ValueError("Say which class --threshold is for: --positive CLASS")
    says_yes = [_tables.spelling_key(name) in _YES for name in estimator.classes_]
    if any(says_yes):
        return says_yes.index(True)
    first, second = estimator.class_shares_
    return 0 if first < second else 1


def _own_labels(estimator: Predictor, options: Namespace) -> pd.DataFrame:
    """As the prediction's columns would have them, for the rows that the user labeled."""
    data = _saved_model.read_labeled(options, estimator, needs_labels=False)
    if data.y is None:
        warn("No row has a label to keep.")
        return pd.DataFrame()
    is_labeled, labels = _saved_model.given(estimator, data)
    index = data.table.index[is_labeled]
    if not isinstance(estimator, Classifier):
        return pd.DataFrame(labels, index)
    if data.task == "multilabel":
        return pd.DataFrame(_joined_tags(data.y[is_labeled]), index, dtype="str")
    are_numbers = estimator.classes_.dtype.kind in "biuf"
    if are_numbers and pd.Index(labels).isin(estimator.classes_).all():
        return pd.DataFrame(labels, index, dtype=estimator.classes_.dtype)
    return pd.DataFrame(labels, index).astype("str")


def _joined_tags(y: pd.Series | pd.DataFrame) -> list[str]:
    rows = y if isinstance(y, pd.Series) else [y.columns[row > 0] for row in y.to_numpy()]
    return ["; ".join(map(str, tags)) for tags in rows]
