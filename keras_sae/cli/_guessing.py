"""Predictions for the rows that `suggest` hands to a labeling tool."""

import numpy as np

from keras_sae._utils.warnings import warn
from keras_sae.cli import _decisions, _fit
from keras_sae.cli._labels.tasks import Guess
from keras_sae.cli._training_data import Training


def guesses(data: Training, rows: np.ndarray, seed: int) -> list[Guess] | None:
    """By a model of the labels so far. None if those do not make one yet."""
    try:
        estimator = _fit.fit_estimator(data, seed)
    except ValueError as error:
        warn(f"The tasks have no predictions. {error}")
        return None
    x = data.x.iloc[rows]
    predictions = estimator.predict(x).reshape(len(x), -1)
    if data.task == "regression":
        by_target = [dict(zip(data.targets, row, strict=True)) for row in predictions.tolist()]
        return [Guess(answers, None) for answers in by_target]

    if data.task == "multilabel" and len(data.targets) == 1:
        answers = [[estimator.classes_[row > 0].astype(str).tolist()] for row in predictions]
    else:
        answers = predictions.astype(str)[..., None].tolist()
    confidence = _decisions.confidence(estimator, estimator.predict_proba(x)).tolist()
    return [
        Guess(dict(zip(data.targets, row, strict=True)), chance)
        for row, chance in zip(answers, confidence, strict=True)
    ]
