"""Private: the loops that run a model over checked data, and the guards around them."""

from keras_sae._training._after_step import with_after_step
from keras_sae._training._epochs import Epochs
from keras_sae._training._model import Callbacks, Logs, TrainableModel, Verbosity
from keras_sae._training._trainer import Trainer, backend_runner

__all__ = [
    "Callbacks",
    "Epochs",
    "Logs",
    "TrainableModel",
    "Trainer",
    "Verbosity",
    "backend_runner",
    "with_after_step",
]
