"""The entries that are trained on generated data alone. A stopped run goes on where it was."""

from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np

from keras_sae import zoo
from keras_sae.models import SupervisedAutoencoder
from tuning import cards
from tuning.common import Data, Experiment, Settings, accuracy
from tuning.experiments import omniglot, series_scores
from tuning.generated import characters, drawings, signals, training

RECONSTRUCTION = "light"
STROKES_STEPS = 4800
SERIES_STEPS = 4000
_TEST_BATCHES = 32


def strokes(folder: Path) -> Settings:
    model = omniglot.trained(Experiment("omniglot"), RECONSTRUCTION, STROKES_STEPS, seed=0)
    card = {
        "description": (
            "Codes for handwriting, symbols and sketches, as datasets.prepare_drawings gives them. "
            "It learned to tell random characters apart. Its own head counts their strokes."
        ),
        "classes": [str(count) for count in range(1, characters.MOST_STROKES + 1)],
        "input_range": [0.0, 255.0],
    }
    return _publish(folder, model, card, "Generated characters", drawings.batches, STROKES_STEPS)


def series(folder: Path) -> Settings:
    model = series_scores.trained(Experiment("series"), RECONSTRUCTION, SERIES_STEPS, seed=0)
    card = {
        "description": (
            "Codes for series of any length, channels and units. It learned to tell random classes "
            "of series apart. Its own head names the strongest part of a standardised one."
        ),
        "classes": signals.KINDS,
        "input_range": [-3.0, 3.0],
    }
    return _publish(folder, model, card, "Generated series", signals.batches, SERIES_STEPS)


def _test_rows(batches: training.Batches) -> Data:
    stream: Iterator[Data] = batches(np.random.default_rng(1), training.BATCH_SIZE)
    x, y = zip(*(next(stream) for _ in range(_TEST_BATCHES)), strict=True)
    return np.concatenate(x), np.concatenate(y)


def _publish(
    folder: Path,
    model: SupervisedAutoencoder,
    card: Settings,
    title: str,
    batches: training.Batches,
    steps: int,
) -> Settings:
    model.compile(keras.optimizers.Adam())
    rows = steps * training.BATCH_SIZE
    card |= {
        "license": cards.LICENSE,
        "data": {"name": "generated", "title": title, "license": cards.LICENSE},
        "input_shape": list(model.schema.inputs.shape),
        "labels": rows,
        "recipe": cards.recipe(folder, {"steps": steps, "reconstruction": RECONSTRUCTION}),
        "seed": 0,
        "measured": {"test_accuracy": round(accuracy(model, *_test_rows(batches)), 2)},
        "published": {},
        "labeled_rows": "all",
    }
    card["golden_outputs"] = cards.golden_outputs(model, card)
    zoo.save(model, folder, **card)
    return card
