"""Opening a saved estimator whose kind is not known."""

import os

from keras_sae.estimators._base import load_as
from keras_sae.estimators._estimators import SAEClassifier, SAERegressor
from keras_sae.estimators._multilabel import SAEMultiLabelClassifier


def load(path: str | os.PathLike[str]) -> SAEClassifier | SAEMultiLabelClassifier | SAERegressor:
    """Open what an estimator's `save`, or `keras-sae fit`, wrote, whichever kind it holds."""
    return load_as(path, [SAEClassifier, SAEMultiLabelClassifier, SAERegressor])
