"""Opening a saved estimator whose kind is not known."""

import os
from typing import TypeAlias

from keras_sae.estimators._estimators import SAEClassifier, SAERegressor
from keras_sae.estimators._multilabel import SAEMultiLabelClassifier
from keras_sae.estimators._outliers import SAEOutlierDetector
from keras_sae.estimators._saved import load_as

Supervised: TypeAlias = SAEClassifier | SAEMultiLabelClassifier | SAERegressor


def load(path: str | os.PathLike[str]) -> Supervised | SAEOutlierDetector:
    """Open what an estimator's `save`, or `keras-sae fit`, wrote, whichever kind it holds."""
    return load_as(path, [SAEClassifier, SAEMultiLabelClassifier, SAERegressor, SAEOutlierDetector])


def load_supervised(path: str | os.PathLike[str]) -> Supervised:
    """For projects and commands, which have no use for an outlier detector."""
    return load_as(path, [SAEClassifier, SAEMultiLabelClassifier, SAERegressor])
