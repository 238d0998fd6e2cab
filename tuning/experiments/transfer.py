"""Whether the zoo's image models help on other 28 × 28 images, from ten labels a class."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import keras
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegressionCV

from keras_sae import models, zoo
from tuning.common import (
    Data,
    Experiment,
    Scores,
    a_few_a_class,
    accuracy,
    grey_cifar10,
    parser,
    percent_right,
)

TITLES = {"digits": "Other digits", "letters": "Printed letters", "photos": "Grey photos"}
ENTRIES = (
    "mnist_c_t_u_s",
    "mnist_sae_relu",
    "mnist_semi_1200",
    "mnist_semi_conv_100",
    "strokes_conv",
)
PRETRAINED = "cifar10_dinov2"
DRAWS = 3
LABELS_A_CLASS = 10
TRAINING_ROWS = 200
TEST_ROWS = 200
STEPS = 300
_SIDE = 28
_FONTS = ("DejaVuS*.ttf", "STIXGeneral*.ttf", "cm[brst][sbrt0-9]*.ttf")


def _resized(images: np.ndarray, side: int) -> np.ndarray:
    return np.array([Image.fromarray(image).resize((side, side)) for image in images])


def _digits(count: int) -> Data:
    """scikit-learn's, with a margin as in MNIST."""
    digits = load_digits()
    images = _resized((digits.images[:count] * 255 / 16).astype("uint8"), 20)
    return np.pad(images, [(0, 0), (4, 4), (4, 4)]), digits.target[:count]


def _letters(count: int) -> Data:
    """A to J in matplotlib's fonts, at random sizes, places and angles."""
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    fonts = sorted(f for p in _FONTS for f in folder.glob(p) if "Display" not in f.name)
    rng = np.random.default_rng(0)
    y = np.arange(count) % 10
    images = []
    for label in y:
        image = Image.new("L", (_SIDE, _SIDE))
        font = ImageFont.truetype(fonts[rng.integers(len(fonts))], int(rng.integers(18, 27)))
        left, top = _SIDE / 2 + rng.uniform(-2, 2, 2)
        ImageDraw.Draw(image).text((left, top), "ABCDEFGHIJ"[label], 255, font, anchor="mm")
        images.append(image.rotate(rng.uniform(-15, 15), Image.Resampling.BILINEAR))
    return np.array(images), y


def _photos(count: int) -> Data:
    _, (x, y) = grey_cifar10()  # the test split, which no entry has trained on
    return _resized(x[:count], _SIDE), y[:count]


def images(name: str, count: int) -> Data:
    """At most so many of one of the sets in `TITLES`."""
    return {"digits": _digits, "letters": _letters, "photos": _photos}[name](count)


def load(name: str) -> tuple[Data, Data]:
    x, y = images(name, TRAINING_ROWS + TEST_ROWS if name == "letters" else 2000)
    train = np.flatnonzero(a_few_a_class(y, TRAINING_ROWS // 10, draw=0) >= 0)
    others = np.setdiff1d(np.arange(len(y)), train)
    test = np.random.default_rng(0).permutation(others)[:TEST_ROWS]
    return (x[train], y[train]), (x[test], y[test])


def _linear(features: Callable[[np.ndarray], np.ndarray], train: Data, test: Data) -> float:
    x = features(train[0])
    spread = x.std(0).mean()
    model = LogisticRegressionCV(Cs=np.logspace(-4, 2, 4), cv=3, max_iter=300, scoring="accuracy")
    model.fit(x / spread, train[1])
    return percent_right(model.predict(features(test[0]) / spread), test[1])


def _pixels(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1).astype("float32")


class _Pair:
    """An entry with a fresh head, and the same network untrained. Each is compiled once."""

    def __init__(self, entry: str) -> None:
        self.tuned = zoo.load(entry, num_classes=10)
        self.scratch = self.tuned.from_config(self.tuned.get_config())
        self._starts = []
        for model in (self.tuned, self.scratch):
            model.compile(keras.optimizers.Adam(1e-3))
            model.optimizer.build(model.trainable_variables)
            variables = model.variables + model.optimizer.variables
            self._starts += [(variable, variable.numpy().copy()) for variable in variables]

    def scores(self, train: Data, test: Data) -> Scores:
        for variable, value in self._starts:
            variable.assign(value.copy())
        codes = _linear(self.tuned.encode, train, test)
        fine_tuned = _trained(self.tuned, train, test)
        return {
            "codes": codes,
            "fine_tuned": fine_tuned,
            "scratch": _trained(self.scratch, train, test),
        }


def _trained(model: models.SupervisedAutoencoder, train: Data, test: Data) -> float:
    model.fit(*train, batch_size=25, epochs=10, steps_per_epoch=STEPS // 10, verbose=0)
    return accuracy(model, *test)


def _scorer(entry: str) -> Callable[[Data, Data], Scores]:
    if entry in ENTRIES:
        return _Pair(entry).scores
    features = zoo.load(entry).encode if entry == PRETRAINED else _pixels
    linear = partial(_linear, features)
    return lambda train, test: {"codes": linear(train, test)}


def main() -> None:
    options = parser(__doc__).parse_args()
    experiment = Experiment("transfer", options.out)
    for entry in ("pixels", *ENTRIES, PRETRAINED):
        keras.utils.set_random_seed(0)
        score = _scorer(entry)
        for name in TITLES:
            (x, y), test = load(name)
            for draw in experiment.missing(f"{entry}_{name}", "draw", range(DRAWS)):
                is_labeled = a_few_a_class(y, LABELS_A_CLASS, draw) >= 0
                scores = score((x[is_labeled], y[is_labeled]), test)
                experiment.record(f"{entry}_{name}", draw=draw, **scores)


if __name__ == "__main__":
    main()
