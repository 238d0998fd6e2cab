"""`models.compare` on the defaults of `semi_supervised_sae`, for tables with few labels."""

from pathlib import Path

import keras
import numpy as np
import pandas as pd

from keras_sae import datasets, models
from tuning.common import Experiment, parser
from tuning.experiments import table_data

# Each table's title, and the score that is shown.
TABLES = {
    "bank": ("Bank", "average_precision"),
    "german_credit": ("German credit", "average_precision"),
    "breast_cancer": ("Breast cancer", "average_precision"),
    "wine": ("Wine", "accuracy"),
    "energy": ("Energy", "r2"),
    "concrete": ("Concrete", "r2"),
}
CONTENDERS = ("model", "labels alone", "linear")
LABELS = 150  # so that each fold trains on 100
DRAWS = 3


def _compared(name: str, folder: Path, draw: int) -> pd.DataFrame:
    table, y = table_data.load(name, folder)
    x = pd.get_dummies(table).to_numpy("float32")
    keras.utils.set_random_seed(draw)
    if name in table_data.REGRESSION:
        model = models.semi_supervised_sae(x.shape[1], num_targets=1)
    else:
        model = models.semi_supervised_sae(x.shape[1], num_classes=int(np.max(y)) + 1)
    return models.compare(model, x, datasets.hide_labels(y, LABELS, seed=draw), seed=draw)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds the tables")
    arguments.add_argument("--only", nargs="+", choices=TABLES, default=TABLES)
    options = arguments.parse_args()
    experiment = Experiment("table_checks", options.out)
    for name in options.only:
        _, score = TABLES[name]
        for draw in experiment.missing(name, "draw", range(DRAWS)):
            scores = _compared(name, options.folder, draw)[score]
            experiment.record(name, draw=draw, **scores.to_dict())


if __name__ == "__main__":
    main()
