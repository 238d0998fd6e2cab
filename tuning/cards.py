"""Writing a trained model into the zoo's layout, with its card."""

from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np

from keras_sae import datasets, zoo
from keras_sae.models import SupervisedAutoencoder
from tuning.common import Scores, Settings, accuracy

LICENSE = "apache-2.0"  # of our weights
DATA_LICENSES = {
    "mnist": "cc-by-sa-3.0",
    "cifar10": "unknown",
    "vowel": "cc-by-4.0",
    "susy": "cc-by-4.0",
    "banking77": "cc-by-4.0",
}

_GOLDEN_VALUES = 10  # of each output and row


class Source(NamedTuple):
    """What a card tells of a data set."""

    title: str
    credit: str
    classes: list[str]


SOURCES = {
    "mnist": Source("MNIST", "LeCun, Cortes and Burges", [str(digit) for digit in range(10)]),
    "cifar10": Source(
        "CIFAR-10",
        "Krizhevsky 2009",
        ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"],
    ),
    "vowel": Source(
        "Deterding vowels, speaker split",
        "Deterding, Niranjan and Robinson; UCI",
        ["hid", "hId", "hEd", "hAd", "hYd", "had", "hOd", "hod", "hUd", "hud", "hed"],
    ),
    "susy": Source(
        "SUSY, 20,000-row subset",
        "Baldi, Sadowski and Whiteson 2014; UCI",
        ["background", "signal"],
    ),
}


def golden_outputs(model: SupervisedAutoencoder, card: Settings) -> dict[str, list[list[float]]]:
    """Outputs on two made-up rows, which pin the weights and the code down without any data."""
    shape = card["input_shape"]
    low, high = card["input_range"]
    wave = np.sin(np.arange(2 * np.prod(shape)) ** 2.0).reshape(2, *shape)
    x = (low + high) / 2 + (high - low) / 4 * wave
    golden = {}
    for name, output in {**model(x), "codes": model.encode(x)}.items():
        values = keras.ops.convert_to_numpy(output).reshape(2, -1)[:, :_GOLDEN_VALUES]
        golden[name] = values.astype("float64").round(5).tolist()
    return golden


def recipe(folder: Path, settings: Settings) -> Settings:
    """A card's account of how to rebuild the entry in this folder."""
    return {"command": f"python -m tuning.zoo_recipes {folder.name}", "settings": settings}


def measure(model: SupervisedAutoencoder, data: str) -> Scores:
    """The test accuracy, and for a model that reconstructs pixels, its squared error."""
    _, (x, y) = datasets.load(data)
    scores = {"test_accuracy": round(accuracy(model, x, y), 2)}
    if x.dtype == "uint8" and model.kernel is None:
        error = (model.predict(x, batch_size=500, verbose=0)["reconstruction"] - x) / 255
        scores["test_summed_squared_error_0_1"] = round(float(np.square(error).sum()) / len(x), 2)
    return scores


def publish(
    folder: Path,
    model: SupervisedAutoencoder,
    data: str,
    *,
    description: str,
    settings: Settings,
    published: Settings,
    labeled_rows: np.ndarray | None = None,
) -> Settings:
    """Measure the model, save it with its card, and return the card."""
    (x, _), _ = datasets.load(data)
    source = SOURCES[data]
    model.trainable = True
    model.compile(keras.optimizers.Adam())
    card: Settings = {
        "license": LICENSE,
        "classes": source.classes,
        "data": {
            "name": data,
            "title": source.title,
            "credit": source.credit,
            "license": DATA_LICENSES[data],
            "training_rows": len(x),
        },
        "input_shape": list(x.shape[1:]),
        "input_range": [round(float(x.min()), 3), round(float(x.max()), 3)],
        "labels": len(x) if labeled_rows is None else len(labeled_rows),
        "recipe": recipe(folder, settings),
        "seed": 0,
        "measured": measure(model, data),
        "published": published,
    }
    card["golden_outputs"] = golden_outputs(model, card)
    card["labeled_rows"] = "all" if labeled_rows is None else labeled_rows.tolist()
    zoo.save(model, folder, description=description, **card)
    return card
