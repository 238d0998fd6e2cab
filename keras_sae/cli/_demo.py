"""`keras-sae demo`: a plain network and an SAE on scikit-learn's digits, with 100 labels."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import keras
import numpy as np
from tqdm import tqdm

from keras_sae import datasets, models

_LABELS = 100
_EPOCHS = 50


def run(options: Namespace) -> None:
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    picture, seed = options.out, options.seed
    if not picture.parent.is_dir() or picture.suffix not in (".png", ".pdf", ".svg"):
        raise ValueError(
            f"--out must be a .png, .pdf or .svg file in an existing folder: {picture}"
        )
    digits = load_digits()
    x, x_test, y, y_test = train_test_split(
        digits.images, digits.target, test_size=0.3, stratify=digits.target, random_state=seed
    )
    y = datasets.hide_labels(y, _LABELS, seed=seed, stratify=True)
    print(f"Digits: {len(x):,} training images, {_LABELS} of them labeled; {len(x_test)} to test.")
    # One network twice: on the labeled rows alone, repeated so that it takes as many steps, and
    # with every term that needs no label.
    terms = ("reconstruction_weight", "adversarial", "neighbor_noise", "entropy", "balance")
    runs: dict[str, tuple[Any, dict[str, Any]]] = {
        "plain network": (np.resize(np.flatnonzero(y >= 0), len(x)), dict.fromkeys(terms, 0.0)),
        "SAE": (slice(None), {}),
    }
    for title, (rows, changes) in runs.items():
        keras.utils.set_random_seed(seed)
        model = models.semi_supervised_sae((8, 8), num_classes=10, units=(128, 64), **changes)
        with tqdm(total=_EPOCHS, desc=title, unit="epoch", leave=False) as bar:
            tick = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: bar.update())
            model.fit(x[rows], y[rows], 64, _EPOCHS, callbacks=[tick], verbose=0)
        out = model.predict(x_test, verbose=0)
        print(f"{title:>14}: {(out['prediction'].argmax(1) == y_test).mean():.1%} test accuracy")
    _draw(picture, x_test, y_test, out["reconstruction"], model.encode(x_test))
    print(f"Reconstructions and codes: {picture}")


def _draw(path: Path, x: np.ndarray, y: np.ndarray, rebuilt: np.ndarray, codes: np.ndarray) -> None:
    from matplotlib.figure import Figure
    from sklearn.manifold import TSNE

    figure = Figure(figsize=(7, 7.5), layout="constrained")
    top, bottom = figure.subplots(2, height_ratios=[1, 3.6])
    shown = [np.flatnonzero(y == digit)[0] for digit in range(10)]
    framed = np.pad([x[shown], rebuilt[shown]], [(0, 0), (0, 0), (1, 1), (1, 1)])
    top.imshow(np.block([list(row) for row in framed]), cmap="gray_r", vmin=0, vmax=16)
    top.set_title("Test images, and the SAE's reconstructions")
    points = bottom.scatter(
        *TSNE(random_state=0).fit_transform(codes).T, c=y, s=12, cmap="tab10", vmin=-0.5, vmax=9.5
    )
    bottom.legend(
        *points.legend_elements(), title="digit", loc="center left", bbox_to_anchor=(1, 0.5)
    )
    bottom.set_title("Its codes of the test images (t-SNE)")
    for axes in (top, bottom):
        axes.set(xticks=[], yticks=[])
    figure.savefig(path, dpi=110)
