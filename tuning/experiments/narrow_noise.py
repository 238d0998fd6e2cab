"""Hidden and swapped cells as the recipe's noise, on tables too narrow for its neighbour noise.

These runs choose a default, so they are on the development splits.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import pandas as pd
from keras import ops

from keras_sae import models
from tuning.common import Experiment, Settings, accuracy, parser
from tuning.experiments import table_data

SPLITS = 3
EPOCHS = 20
TABLES = ("breast_cancer", "letters", "penguins", "susy", "vowel", "wine")


class SwappedCells(keras.layers.Layer):
    """Takes a share of each row's cells from another row."""

    def __init__(self, share: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.share = share
        self.seed = keras.random.SeedGenerator()

    def call(self, x: Any) -> Any:
        is_swapped = keras.random.uniform(ops.shape(x), seed=self.seed) < self.share
        return ops.where(is_swapped, ops.roll(x, 1, axis=0), x)


NOISES: dict[str, tuple[str, Callable[[], Settings]]] = {
    "none": ("No noise", dict),
    "hidden": ("Hidden cells, by `missing=True`", lambda: {"missing": True}),
    "swapped": ("A tenth of the cells swapped", lambda: {"augmentation": SwappedCells(0.1)}),
}


def score(split: table_data.Split, seed: int, options: Settings) -> float:
    both = pd.get_dummies(pd.concat([split.x, split.x_test]))
    x = both.fillna(both[: len(split.x)].mean()).to_numpy("float32")
    keras.utils.set_random_seed(seed)
    classes = int(split.truth.max()) + 1
    model = models.semi_supervised_sae(x.shape[1], num_classes=classes, **options)
    model.fit(x[: len(split.x)], split.y, epochs=EPOCHS, verbose=0)
    return accuracy(model, x[len(split.x) :], split.y_test)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds the tables")
    options = arguments.parse_args()
    experiment = Experiment("narrow_noise", options.out)
    for name in TABLES:
        splits = list(table_data.splits(name, options.folder, SPLITS, development=True))
        for seed in experiment.missing(name, "split", range(SPLITS)):
            scores = {key: score(splits[seed], seed, make()) for key, (_, make) in NOISES.items()}
            experiment.record(name, split=seed, **scores)


if __name__ == "__main__":
    main()
