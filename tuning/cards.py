"""Writing a trained model into the zoo's layout, with its card."""

from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_sae import datasets, zoo
from keras_sae.models import SupervisedAutoencoder
from tuning.common import accuracy

DATA: dict[str, dict[str, Any]] = {
    "mnist": {
        "title": "MNIST",
        "credit": "LeCun, Cortes and Burges",
        "classes": [str(digit) for digit in range(10)],
    },
    "cifar10": {
        "title": "CIFAR-10",
        "credit": "Krizhevsky 2009",
        "classes": [
            *("airplane", "automobile", "bird", "cat", "deer"),
            *("dog", "frog", "horse", "ship", "truck"),
        ],
    },
    "vowel": {
        "title": "Deterding vowels, speaker split",
        "credit": "Deterding, Niranjan and Robinson; UCI",
        "classes": ["hid", "hId", "hEd", "hAd", "hYd", "had", "hOd", "hod", "hUd", "hud", "hed"],
    },
    "susy": {
        "title": "SUSY, 20,000-row subset",
        "credit": "Baldi, Sadowski and Whiteson 2014; UCI",
        "classes": ["background", "signal"],
    },
}


def golden_outputs(model: SupervisedAutoencoder, card: dict[str, Any]) -> dict[str, list[Any]]:
    """Outputs on two made-up rows, which pin the weights and the code down without any data."""
    shape, (low, high) = card["input_shape"], card["input_range"]
    wave = np.sin(np.arange(2 * np.prod(shape)) ** 2.0).reshape(2, *shape)
    x = (low + high) / 2 + (high - low) / 4 * wave
    outputs = {**model(x), "codes": model.encode(x)}
    flat = {k: keras.ops.convert_to_numpy(v).reshape(2, -1)[:, :10] for k, v in outputs.items()}
    return {name: values.astype("float64").round(5).tolist() for name, values in flat.items()}


def measure(model: SupervisedAutoencoder, data: str) -> dict[str, float]:
    x, y = datasets.load(data)[1]
    scores = {"test_accuracy": round(accuracy(model, x, y), 2)}
    if x.dtype == "uint8" and model.kernel is None:
        error = (model.predict(x, 500, verbose=0)["reconstruction"] - x) / 255
        scores["test_summed_squared_error_0_1"] = round(float(np.square(error).sum()) / len(x), 2)
    return scores


def publish(
    folder: Path,
    model: SupervisedAutoencoder,
    data: str,
    *,
    description: str,
    settings: dict[str, Any],
    published: dict[str, Any],
    labeled_rows: np.ndarray | None = None,
) -> dict[str, Any]:
    x, source = datasets.load(data)[0][0], dict(DATA[data])
    model.trainable = True
    model.compile(keras.optimizers.Adam())
    card: dict[str, Any] = {
        "classes": source.pop("classes"),
        "data": {"name": data, **source, "training_rows": len(x)},
        "input_shape": list(x.shape[1:]),
        "input_range": [round(float(x.min()), 3), round(float(x.max()), 3)],
        "labels": len(x if labeled_rows is None else labeled_rows),
        "recipe": {"command": f"python -m tuning.zoo_recipes {folder.name}", "settings": settings},
        "seed": 0,
        "measured": measure(model, data),
        "published": published,
    }
    card["golden_outputs"] = golden_outputs(model, card)
    card["labeled_rows"] = "all" if labeled_rows is None else labeled_rows.tolist()
    zoo.save(model, folder, description=description, **card)
    return card
