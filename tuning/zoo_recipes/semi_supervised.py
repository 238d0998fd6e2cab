"""The entries that are a `semi_supervised_sae`: on MNIST, and on a pretrained encoder's vectors."""

import json
import os
from pathlib import Path

import keras
import numpy as np

from keras_sae import models, zoo
from keras_sae.estimators import SAEClassifier
from tuning import cards
from tuning.common import Experiment, Settings, a_few_a_class, percent_right
from tuning.experiments import embedded_data, semi_mnist

_ON_VECTORS: Settings = {
    "units": 256,
    "noise": 0.3,
    "radius": 0.4,
    "neighbor_noise": 0.0,
    "components": None,
}
_FIT: Settings = {"epochs": 20, "batch_size": 256}
_LEAST_CONFIDENCE = 0.8  # of a pseudo-label


def mnist(run: str, labels: int, folder: Path) -> Settings:
    """The first draw of one of the experiment's runs, "long" or "conv"."""
    extras = ", with convolutions and warps," if run == "conv" else ""
    return cards.publish(
        folder,
        semi_mnist.long_run(Experiment("semi_mnist"), run, labels, draw=0),
        "mnist",
        description=(
            f"`semi_supervised_sae`{extras} on the first draw of {labels:,} labels. Its "
            "settings were chosen by the error on 10,000 further labeled training rows."
        ),
        settings=semi_mnist.long_run_settings(run, labels),
        published={},
        labeled_rows=np.flatnonzero(semi_mnist.few_labels(labels, draw=0) >= 0),
    )


def banking77(folder: Path) -> Settings:
    """From every label, since they are there to be used."""
    data = _load("banking77")
    x, _ = data.vectors()
    # A few of these vectors' numbers hardly vary, and must not be magnified.
    settings = {**_ON_VECTORS, "scaling": "global"}
    model = _trained(x, data.y, len(data.names), settings)
    model.use_encoder("text")
    card = _card("banking77", folder, model, x, settings)
    return _save(model, folder, card, takes="a list of English questions")


def cifar10(folder: Path) -> Settings:
    """From 4 labels a class. The estimator's pseudo-labels train a network small enough to ship."""
    data = _load("cifar10")
    x, _ = data.vectors()
    few = a_few_a_class(data.y, 4, draw=0)
    probabilities = SAEClassifier(random_state=0).fit(x, few).predict_proba(x)
    pseudo_labels = np.where(probabilities.max(1) > _LEAST_CONFIDENCE, probabilities.argmax(1), -1)
    model = _trained(x, np.where(few >= 0, few, pseudo_labels), len(data.names), _ON_VECTORS)
    model.use_encoder("image")
    card = _card("cifar10", folder, model, x, _ON_VECTORS)
    labeled_rows = np.flatnonzero(few >= 0).tolist()
    card.update(labels=len(labeled_rows), labeled_rows=labeled_rows)
    return _save(model, folder, card, takes="paths or arrays of images of any size")


def _load(name: str) -> embedded_data.RawData:
    return embedded_data.load(name, Path(os.environ.get("KERAS_SAE_TEXT", "text")))


def _trained(
    x: np.ndarray, y: np.ndarray, classes: int, settings: Settings
) -> models.SupervisedAutoencoder:
    keras.utils.set_random_seed(0)
    model = models.semi_supervised_sae(x.shape[1], num_classes=classes, **settings)
    model.fit(x, y, verbose=0, **_FIT)
    return model


def _card(
    name: str, folder: Path, model: models.SupervisedAutoencoder, x: np.ndarray, settings: Settings
) -> Settings:
    """The card of a model that was trained on the vectors `x`, as if all had labels."""
    data = _load(name)
    predicted = model.predict(data.x_test, batch_size=256, verbose=0)["prediction"].argmax(1)
    card: Settings = {
        "license": cards.LICENSE,
        "classes": data.names,
        "data": {
            "name": name,
            "title": embedded_data.TITLES[name],
            "credit": embedded_data.CREDITS[name],
            "license": cards.DATA_LICENSES[name],
            "training_rows": len(x),
            "test_rows": len(data.x_test),
        },
        "encoder": json.loads(model.get_config()["notes"])["embedder"],
        "input_shape": list(x.shape[1:]),
        "input_range": [-0.1, 0.1],
        "labels": len(x),
        "recipe": cards.recipe(folder, {**settings, **_FIT}),
        "seed": 0,
        "measured": {"test_accuracy": round(percent_right(predicted, data.y_test), 2)},
        "published": {},
        "labeled_rows": "all",
    }
    card["golden_outputs"] = cards.golden_outputs(model, card)
    return card


def _save(
    model: models.SupervisedAutoencoder, folder: Path, card: Settings, takes: str
) -> Settings:
    description = f"`semi_supervised_sae` on a frozen encoder's vectors. It takes {takes}."
    zoo.save(model, folder, description=description, **card)
    return card
