"""`missing=True` on the tables' columns of numbers, with a fifth of the cells removed at random.

`imputation` is the root mean squared error in the test rows' gaps, in deviations. `few_labels` is
the accuracy of `semi_supervised_sae` with the gaps, and after an imputer has filled them.
"""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

from keras_sae import models
from tuning.common import Experiment, Scores, accuracy, parser
from tuning.experiments import table_data

SPLITS = 3
REMOVED_SHARE = 0.2
IMPUTATION_EPOCHS = 100
EPOCHS = 20
_BOUND = 5  # in deviations. Without it, `IterativeImputer` diverges on the digits' quiet pixels.
IMPUTERS = {
    "neighbors": KNNImputer,
    "iterative": partial(IterativeImputer, min_value=-_BOUND, max_value=_BOUND),
}


class Gapped(NamedTuple):
    """A split's standardised numbers with gaps, and the test rows as they were."""

    x: np.ndarray
    x_test: np.ndarray
    truth: np.ndarray
    split: table_data.Split


def gapped(split: table_data.Split, seed: int) -> Gapped:
    numbers = split.x.select_dtypes("number")
    numbers = numbers.loc[:, numbers.std() > 0]
    rng = np.random.default_rng(seed)

    def with_gaps(x: np.ndarray) -> np.ndarray:
        return np.where(rng.random(x.shape) < REMOVED_SHARE, np.nan, x)

    x, x_test = (
        ((table[numbers.columns] - numbers.mean()) / numbers.std()).to_numpy(float)
        for table in (split.x, split.x_test)
    )
    return Gapped(with_gaps(x), with_gaps(x_test), x_test, split)


def imputation_errors(data: Gapped, seed: int) -> Scores:
    keras.utils.set_random_seed(seed)
    model = models.dense_sae(data.x.shape[1], missing=True)
    model.fit(data.x, epochs=IMPUTATION_EPOCHS, verbose=0)
    filled = {"ours": model.impute(data.x_test), "mean": np.nan_to_num(data.x_test)}
    for name, imputer in IMPUTERS.items():
        filled[name] = imputer().fit(data.x).transform(data.x_test)
    is_removed = np.isnan(data.x_test) & ~np.isnan(data.truth)
    errors = {name: (x - data.truth)[is_removed] for name, x in filled.items()}
    return {name: float(np.sqrt(np.mean(error**2))) for name, error in errors.items()}


def few_label_accuracies(data: Gapped, seed: int) -> Scores:
    def score(x: np.ndarray, x_test: np.ndarray, missing: bool) -> float:
        keras.utils.set_random_seed(seed)
        classes = int(data.split.truth.max()) + 1
        model = models.semi_supervised_sae(x.shape[1], num_classes=classes, missing=missing)
        model.fit(x, data.split.y, epochs=EPOCHS, verbose=0)
        return accuracy(model, x_test, data.split.y_test)

    scores = {"ours": score(data.x, data.x_test, missing=True)}
    for name, imputer in IMPUTERS.items():
        fitted = imputer().fit(data.x)
        scores[name] = score(fitted.transform(data.x), fitted.transform(data.x_test), missing=False)
    return scores


PARTS: dict[str, tuple[Callable[[Gapped, int], Scores], tuple[str, ...]]] = {
    "imputation": (imputation_errors, table_data.CLASSIFICATION + table_data.REGRESSION),
    "few_labels": (few_label_accuracies, table_data.CLASSIFICATION),
}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds the tables")
    arguments.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = arguments.parse_args()
    experiment = Experiment("missing_values", options.out)
    warnings.filterwarnings("ignore", r"\[IterativeImputer\] Early stopping")
    for part in options.only:
        measure, names = PARTS[part]
        for name in names:
            for seed, split in enumerate(table_data.splits(name, options.folder, SPLITS)):
                if not len(experiment.column(part, "ours", data=name, split=str(seed))):
                    scores = measure(gapped(split, seed), seed)
                    experiment.record(part, data=name, split=seed, **scores)


if __name__ == "__main__":
    main()
