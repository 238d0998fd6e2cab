"""scikit-learn estimators for tables, texts and photos, where most rows have no label."""

from keras_sae.estimators._estimators import SAEClassifier, SAERegressor
from keras_sae.estimators._loading import load
from keras_sae.estimators._loading import load_supervised as load_supervised
from keras_sae.estimators._multilabel import SAEMultiLabelClassifier
from keras_sae.estimators._outliers import SAEOutlierDetector
from keras_sae.estimators._splitter import LabeledKFold

__all__ = [
    "LabeledKFold",
    "SAEClassifier",
    "SAEMultiLabelClassifier",
    "SAEOutlierDetector",
    "SAERegressor",
    "load",
]
