"""`keras-sae demo`: a plain network and an SAE on scikit-learn's digits, with 100 labels."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import keras
import numpy as np

from keras_sae import datasets, models
from keras_sae._utils.progress import Bar

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_IMAGE_SHAPE = (8, 8)
_DARKEST_PIXEL = 16
_CLASSES = 10
_LABELS = 100
_TEST_SHARE = 0.3
# Small enough for a first try on a CPU.
_UNITS = (128, 64)
_BATCH_SIZE = 64
_EPOCHS = 50


def demo(options: Namespace) -> None:
    """Train one network twice: on the labeled rows alone, and with the terms that need no label."""
    picture = options.out
    if not picture.parent.is_dir() or picture.suffix not in (".png", ".pdf", ".svg"):
        raise ValueError(
            f"--out must be a .png, .pdf or .svg file in an existing folder: {picture}"
        )
    x, x_test, y, y_test = _split_digits(options.seed)
    y = datasets.hide_labels(y, _LABELS, seed=options.seed, stratify=True)
    print(f"Digits: {len(x):,} training images, {_LABELS} of them labeled; {len(x_test)} to test.")

    keras.utils.set_random_seed(options.seed)
    plain = _plain_network()
    labeled = np.resize(np.flatnonzero(y >= 0), len(x))  # repeated, so that it takes as many steps
    _train(plain, "plain network", x[labeled], y[labeled])
    _print_accuracy("plain network", plain.predict(x_test, verbose=0)["prediction"], y_test)

    keras.utils.set_random_seed(options.seed)
    sae = models.semi_supervised_sae(_IMAGE_SHAPE, num_classes=_CLASSES, units=_UNITS)
    _train(sae, "SAE", x, y)
    outputs = sae.predict(x_test, verbose=0)
    _print_accuracy("SAE", outputs["prediction"], y_test)

    _draw(picture, x_test, y_test, outputs["reconstruction"], sae.encode(x_test))
    print(f"Reconstructions and codes: {picture}")


def _split_digits(seed: int) -> list[np.ndarray]:
    """The training images, the test images, and the labels of each."""
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    digits = load_digits()
    labels = digits.target
    return train_test_split(
        digits.images, labels, test_size=_TEST_SHARE, stratify=labels, random_state=seed
    )


def _plain_network() -> models.SupervisedAutoencoder:
    """The SAE's network, without any term that needs no label."""
    return models.semi_supervised_sae(
        _IMAGE_SHAPE,
        num_classes=_CLASSES,
        units=_UNITS,
        reconstruction_weight=0.0,
        adversarial=0.0,
        neighbor_noise=0.0,
        entropy=0.0,
        balance=0.0,
    )


def _train(model: models.SupervisedAutoencoder, title: str, x: np.ndarray, y: np.ndarray) -> None:
    with Bar(title, _EPOCHS, verbose=True, unit="epoch") as bar:
        progress = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: bar.advance())
        model.fit(x, y, batch_size=_BATCH_SIZE, epochs=_EPOCHS, callbacks=[progress], verbose=0)


def _print_accuracy(title: str, probabilities: np.ndarray, y: np.ndarray) -> None:
    accuracy = (probabilities.argmax(1) == y).mean()
    print(f"{title:>14}: {accuracy:.1%} test accuracy")


def _draw(
    path: Path, x: np.ndarray, y: np.ndarray, reconstructions: np.ndarray, codes: np.ndarray
) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 7.5), layout="constrained")
    top, bottom = figure.subplots(2, height_ratios=[1, 3.6])
    first_of_each_digit = [np.flatnonzero(y == digit)[0] for digit in range(_CLASSES)]
    _draw_reconstructions(top, x[first_of_each_digit], reconstructions[first_of_each_digit])
    _draw_codes(bottom, codes, y)
    for axes in (top, bottom):
        axes.set(xticks=[], yticks=[])
    figure.savefig(path, dpi=110)


def _draw_reconstructions(axes: "Axes", images: np.ndarray, reconstructions: np.ndarray) -> None:
    """A row of images above a row of their reconstructions, each with a margin of one pixel."""
    rows = [[np.pad(image, 1) for image in row] for row in (images, reconstructions)]
    axes.imshow(np.block(rows), cmap="gray_r", vmin=0, vmax=_DARKEST_PIXEL)
    axes.set_title("Test images, and the SAE's reconstructions")


def _draw_codes(axes: "Axes", codes: np.ndarray, y: np.ndarray) -> None:
    from sklearn.manifold import TSNE

    across, up = TSNE(random_state=0).fit_transform(codes).T
    # Each digit lies in the middle of one of the ten colours.
    points = axes.scatter(across, up, c=y, s=12, cmap="tab10", vmin=-0.5, vmax=9.5)
    handles, names = points.legend_elements()
    axes.legend(handles, names, title="digit", loc="center left", bbox_to_anchor=(1, 0.5))
    axes.set_title("Its codes of the test images (t-SNE)")
