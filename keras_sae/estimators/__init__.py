"""scikit-learn estimators for tables in which most rows have no label."""

from keras_sae.estimators._estimators import SAEClassifier, SAERegressor

__all__ = ["SAEClassifier", "SAERegressor"]
