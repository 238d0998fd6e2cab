"""Where a pickle of format 2 looks for an estimator's model."""

from keras_sae._estimator_model.model import TableAutoencoder

__all__ = ["TableAutoencoder"]
