"""`PseudoLabel` and `MeanTeacher`, in place of our recipe's terms and beside them.

All scores are on held-out training rows, since they decide the defaults.
"""

from functools import partial
from pathlib import Path

import keras

from keras_sae import datasets, models, objective
from tuning.common import Data, Experiment, Settings, a_few_a_class, accuracy, parser
from tuning.experiments import semi_other_data, sensors

TITLES = {"mnist": "MNIST", "letters": "Letters", "watch": "Sensor windows"}
METHODS = {
    "none": "No such term",
    "ours": "Our recipe",
    "pseudo_label": "`PseudoLabel`",
    "mean_teacher": "`MeanTeacher`",
    "ours_pseudo_label": "Ours and `PseudoLabel`",
    "ours_mean_teacher": "Ours and `MeanTeacher`",
}
DRAWS = 3
EPOCHS = 15
LABELS_A_CLASS = 10
MNIST_ROWS = 15_000
_TUNING_DRAW = DRAWS  # one that is not scored
_WITHOUT_OURS: Settings = {"adversarial": 0.0, "entropy": 0.0, "balance": 0.0}
_CANDIDATES: dict[str, list[Settings]] = {
    "pseudo_label": [{"noise": 0.2}, {"noise": 0.7}, {"noise": 0.4, "threshold": 0.95}],
    "mean_teacher": [{"noise": 0.2}, {"noise": 0.7}, {"noise": 0.4, "weight": 100.0}],
}
_TERMS = {"pseudo_label": objective.PseudoLabel, "mean_teacher": objective.MeanTeacher}


def _load(name: str, folder: Path, draw: int) -> tuple[Data, Data]:
    if name == "watch":
        return sensors.load(folder / "watch.npz", development=draw)
    if name == "letters":
        return semi_other_data.load(name, folder / "tables", development=True)
    (x, y), _ = datasets.load(name)
    return (x[:MNIST_ROWS], y[:MNIST_ROWS]), (x[-10_000:], y[-10_000:])


def _score(name: str, folder: Path, draw: int, method: str, settings: Settings) -> float:
    (x, y), held_out = _load(name, folder, draw)
    options: Settings = {} if method.startswith("ours") else dict(_WITHOUT_OURS)
    if name == "watch":
        options["encoder"] = "conv1d"
    keras.utils.set_random_seed(draw)
    if term := _TERMS.get(method.removeprefix("ours_")):
        options["terms"] = [term(**settings)]
    model = models.semi_supervised_sae(x.shape[1:], num_classes=int(y.max()) + 1, **options)
    model.fit(x, a_few_a_class(y, LABELS_A_CLASS, draw), epochs=EPOCHS, verbose=0)
    return accuracy(model, *held_out)


def _best_settings(name: str, folder: Path, term: str) -> Settings:
    return max(_CANDIDATES[term], key=partial(_score, name, folder, _TUNING_DRAW, term))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("folder", type=Path, help="holds watch.npz and tables/")
    arguments.add_argument("--only", nargs="+", choices=TITLES, default=TITLES)
    options = arguments.parse_args()
    experiment = Experiment("methods", options.out)
    for name in options.only:
        for method in METHODS:
            term = method.removeprefix("ours_")
            settings = {}
            if term in _TERMS:
                find = partial(_best_settings, name, options.folder, term)
                settings = experiment.settings(f"{name}_{term}", find)
            for draw in experiment.missing(f"{name}_{method}", "draw", range(DRAWS)):
                score = _score(name, options.folder, draw, method, settings)
                experiment.record(f"{name}_{method}", draw=draw, accuracy=score)


if __name__ == "__main__":
    main()
