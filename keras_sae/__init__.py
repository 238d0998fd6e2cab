"""Supervised and contractive autoencoders for much data and few labels.

Importing the package registers its classes, so `keras.saving.load_model` opens its models.
"""

from keras_sae import datasets, estimators, layers, models, plots, zoo

__all__ = ["datasets", "estimators", "layers", "models", "plots", "zoo"]
__version__ = "0.1.0"
