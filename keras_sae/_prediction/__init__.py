"""What a fitted estimator does, without scikit-learn, which is slow to import.

The estimators are these predictors with `fit` added. `keras-sae predict` takes them bare.
"""

from keras_sae._prediction.predictor import Predictor, how_to_audit
from keras_sae._prediction.predictors import (
    Classifier,
    ClassPredictor,
    TagPredictor,
    TargetPredictor,
    load,
)
from keras_sae._prediction.reader import Table

__all__ = [
    "ClassPredictor",
    "Classifier",
    "Predictor",
    "Table",
    "TagPredictor",
    "TargetPredictor",
    "how_to_audit",
    "load",
]
