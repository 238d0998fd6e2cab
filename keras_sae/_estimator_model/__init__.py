"""The Keras classes that an estimator is saved as.

They stand apart from `estimators`, so that `import keras_sae` registers them without scikit-learn.
`forest` and `precise` have layers that only files from before format 7 hold.
"""

from keras_sae._estimator_model import forest, model, precise

__all__ = ["forest", "model", "precise"]
