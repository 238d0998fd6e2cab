"""scikit-learn estimators for tables, texts and photos, where most rows have no label."""

from keras_sae.estimators._estimators import SAEClassifier, SAERegressor
from keras_sae.estimators._loading import load
from keras_sae.estimators._multilabel import SAEMultiLabelClassifier
from keras_sae.estimators._splitter import LabeledKFold

__all__ = ["LabeledKFold", "SAEClassifier", "SAEMultiLabelClassifier", "SAERegressor", "load"]
