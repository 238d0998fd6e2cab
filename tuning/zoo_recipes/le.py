"""The entries of Le et al. (2018)."""

from pathlib import Path

import keras
import keras_tuner

from keras_sae import datasets
from keras_sae.tuning import SAEHyperModel
from tuning import cards
from tuning.common import Experiment, Settings, fit_with_decay, from_values
from tuning.papers import le_table


def from_table(table: str, architecture: str, folder: Path) -> Settings:
    """A model of the paper's table, with the settings found there, on the published split."""
    protocol = le_table.PROTOCOLS[table]
    (x, y), _ = datasets.load(protocol.data)
    values = Experiment("le_table").settings(f"{table}_{architecture}_sae")["values"]
    fit: Settings = {"epochs": protocol.epochs, "batch_size": protocol.batch_size}
    keras.utils.set_random_seed(0)
    model = from_values(le_table.hypermodel(protocol, architecture, x, y), values)
    fit_with_decay(model, x, y, **fit)
    return cards.publish(
        folder,
        model,
        protocol.data,
        description=f"The {architecture} supervised autoencoder of Le et al. (2018).",
        settings={**values, **fit},
        published=_published(table, architecture),
    )


def _published(table: str, architecture: str) -> Settings:
    if table not in le_table.PAPER:
        return {}
    accuracy, _ = le_table.PAPER[table][architecture]
    return {"test_accuracy": accuracy, "source": "Le et al. 2018, Table 1, reshuffled splits"}


def mnist_relu(folder: Path) -> Settings:
    """Beyond the table's settings: input noise, and twice the epochs."""
    (x, y), _ = datasets.load("mnist")
    fixed: Settings = {
        "units": 512,
        "activation": "relu",
        "contraction": 0.0,
        "l2": 0.0,
        "dropout": 0.1,
    }
    hypermodel = SAEHyperModel((28, 28), num_classes=10, reconstruction_weight=1.0, **fixed)
    space = keras_tuner.HyperParameters()
    space.Choice("noise", [0.4, 0.8, 1.2])
    space.Fixed("learning_rate", 2e-3)
    fit: Settings = {"epochs": 20, "batch_size": 250}
    values = Experiment("zoo_searches").search(
        folder.name, hypermodel, space, 3, x[:15000], y[:15000], validation_split=0.25, **fit
    )
    keras.utils.set_random_seed(0)
    model = from_values(hypermodel, values)
    fit_with_decay(model, x, y, **fit)
    return cards.publish(
        folder,
        model,
        "mnist",
        description="The ReLU supervised autoencoder of Le et al. (2018), with input noise.",
        settings={**fixed, **values, **fit},
        published=_published("mnist", "relu"),
    )


def cifar10_conv(folder: Path) -> Settings:
    """The paper's convolutions, with one narrow dense layer so that the file stays small."""
    (x, y), _ = datasets.load("cifar10")
    fixed: Settings = {
        "filters": (32, 64),
        "units": (128,),
        "activation": "relu",
        "dropout": 0.3,
        "contraction": 0.0,
        "l2": 0.0,
        "noise": 0.0,
    }
    hypermodel = SAEHyperModel((32, 32, 3), kind="conv", num_classes=10, **fixed)
    space = keras_tuner.HyperParameters()
    space.Float("learning_rate", 1e-3, 3e-3, sampling="log")
    space.Float("reconstruction_weight", 0.3, 3.0, sampling="log")
    fit: Settings = {"epochs": 16, "batch_size": 100}
    brief_fit = {**fit, "epochs": 3, "validation_split": 0.2}

    keras.config.set_dtype_policy("mixed_bfloat16")  # for speed; the entry is float32
    values = Experiment("zoo_searches").search(
        folder.name, hypermodel, space, 3, x[:10000], y[:10000], **brief_fit
    )
    keras.utils.set_random_seed(0)
    trained = from_values(hypermodel, values)
    fit_with_decay(trained, x, y, **fit)

    keras.config.set_dtype_policy("float32")
    model = from_values(hypermodel, values)
    model.set_weights(trained.get_weights())
    return cards.publish(
        folder,
        model,
        "cifar10",
        description="The convolutional supervised autoencoder of Le et al. (2018), narrowed.",
        settings={**fixed, **values, **fit, "trained_in": "mixed_bfloat16"},
        published={},
    )
