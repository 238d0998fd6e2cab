"""`series_conv1d` from five labels a class, frozen and fine-tuned, against MiniRocket."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from keras_sae import models, zoo
from keras_sae.models import SupervisedAutoencoder
from tuning.common import (
    Data,
    Experiment,
    Restartable,
    Settings,
    a_few_a_class,
    parser,
    percent_right,
)
from tuning.experiments import series_data
from tuning.generated import series, training

ENTRY = "series_conv1d"
DRAWS = 10
FINE_TUNED_DRAWS = 3
FINE_TUNING_STEPS = 100
TRIAL_STEPS = 400
_BATCH_SIZE = 32

Features = Callable[[np.ndarray, np.ndarray], list[np.ndarray]]  # of training and test rows


def trained(
    experiment: Experiment, reconstruction: str, steps: int, seed: int
) -> SupervisedAutoencoder:
    state = experiment.scratch / f"{reconstruction}_{steps}_{seed}.weights.h5"
    return series.trained(reconstruction, steps, seed, state)


def codes(model: SupervisedAutoencoder, train: np.ndarray, test: np.ndarray) -> list[np.ndarray]:
    resized = model.with_input_shape(train.shape[1:])
    return [resized.encode(x, batch_size=_BATCH_SIZE) for x in (train, test)]


def _values(train: np.ndarray, test: np.ndarray) -> list[np.ndarray]:
    return [x.reshape(len(x), -1) for x in (train, test)]


def frozen_accuracies(features: Features, data: tuple[Data, Data]) -> list[float]:
    """For each draw of labels."""
    (x, y), (x_test, y_test) = data
    train, test = features(x, x_test)
    draws = (a_few_a_class(y, series_data.LABELS_A_CLASS, draw) for draw in range(DRAWS))
    return [series_data.ridge((train, few), (test, y_test)) for few in draws]


def score_frozen(experiment: Experiment, names: list[str]) -> None:
    methods: dict[str, Features] = {
        "values": _values,
        "minirocket": series_data.minirocket_features,
        "frozen": partial(codes, zoo.load(ENTRY)),
    }
    for name in names:
        if missing := experiment.missing(name, "draw", range(DRAWS)):
            data = series_data.load(name)
            scores = {key: frozen_accuracies(features, data) for key, features in methods.items()}
            for draw in missing:
                experiment.record(name, draw=draw, **{key: scores[key][draw] for key in scores})


def score_fine_tuned(experiment: Experiment, names: list[str]) -> None:
    for name in names:
        table = f"{name}_fine_tuned"
        (x, y), (x_test, y_test) = series_data.load(name)
        options: Settings = {"num_classes": int(y.max()) + 1, "encoder": ENTRY}
        restartable = Restartable(partial(models.semi_supervised_sae, x.shape[1:], **options))
        epochs = math.ceil(FINE_TUNING_STEPS / math.ceil(len(x) / _BATCH_SIZE))
        for draw in experiment.missing(table, "draw", range(FINE_TUNED_DRAWS)):
            model = restartable.fresh(draw)
            few = a_few_a_class(y, series_data.LABELS_A_CLASS, draw)
            model.fit(x, few, batch_size=_BATCH_SIZE, epochs=epochs, verbose=0)
            predicted = model.predict(x_test, verbose=0)["prediction"].argmax(1)
            experiment.record(table, draw=draw, accuracy=percent_right(predicted, y_test))


def score_reconstructions(experiment: Experiment, names: list[str]) -> None:
    """Short runs, which chose the entry's setting and so are scored on the development sets."""
    sets = [series_data.load(name, development=True) for name in series_data.DEVELOPMENT]
    for seed in range(training.TRIAL_SEEDS):
        for name in training.RECONSTRUCTIONS:
            if experiment.missing(name, "seed", [seed]):
                features = partial(codes, trained(experiment, name, TRIAL_STEPS, seed))
                mean = np.mean([frozen_accuracies(features, data) for data in sets])
                experiment.record(name, seed=seed, accuracy=float(mean))


def main() -> None:
    parts = {
        "frozen": score_frozen,
        "fine_tuned": score_fine_tuned,
        "reconstructions": score_reconstructions,
    }
    names = series_data.DEVELOPMENT + series_data.UNSEEN
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments.add_argument("--data", nargs="+", choices=names, default=names)
    options = arguments.parse_args()
    for part in options.only:
        parts[part](Experiment("series", options.out), options.data)


if __name__ == "__main__":
    main()
