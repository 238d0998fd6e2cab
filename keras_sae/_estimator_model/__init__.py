"""The Keras classes that an estimator is saved as.

They stand apart from `estimators`, so that `import keras_sae` registers them without scikit-learn.
`ensemble_layers` has layers that only files from before format 7 hold.
"""

from keras_sae._estimator_model import ensemble_layers, model

__all__ = ["ensemble_layers", "model"]
