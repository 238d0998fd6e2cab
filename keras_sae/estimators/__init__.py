"""scikit-learn estimators for tables, texts and photos, where most rows have no label."""

import os

from keras_sae.estimators._base import load_as
from keras_sae.estimators._estimators import SAEClassifier, SAERegressor
from keras_sae.estimators._multilabel import SAEMultiLabelClassifier
from keras_sae.estimators._splitter import LabeledKFold

__all__ = ["LabeledKFold", "SAEClassifier", "SAEMultiLabelClassifier", "SAERegressor", "load"]


def load(path: str | os.PathLike[str]) -> SAEClassifier | SAEMultiLabelClassifier | SAERegressor:
    """Open what an estimator's `save`, or `keras-sae fit`, wrote, whichever kind it holds."""
    return load_as(path, [SAEClassifier, SAEMultiLabelClassifier, SAERegressor])
