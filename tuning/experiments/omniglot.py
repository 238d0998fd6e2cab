"""Omniglot's one-shot task: match a drawing with one of 20 characters of its alphabet.

`KERAS_SAE_SHARED` names the folder that holds the two small sets, as zip files.
"""

import os
import zipfile
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial.distance import cdist

from keras_sae import datasets, zoo
from keras_sae.models import SupervisedAutoencoder
from tuning.common import Experiment, parser
from tuning.generated import strokes, training

ENTRIES = ("pixels", "mnist_c_t_u_s", "mnist_semi_conv_100", "strokes_conv")
TEST_ALPHABETS = ("Japanese_(katakana)", "Sanskrit", "Tagalog")
TRIAL_STEPS = 300
WAYS = 20
_DRAWERS = 20
_CHOICES = 20  # of 20 characters from an alphabet


@cache
def alphabets(split: str) -> dict[str, np.ndarray]:
    """Each alphabet's drawings, by character and drawer.

    "development" is the first small set, and "test" the second's alphabets that the first lacks.
    """
    if split == "development":
        return _read("omniglot_small1.zip")
    seen = alphabets("development")
    return {name: x for name, x in _read("omniglot_small2.zip").items() if name not in seen}


def _read(name: str) -> dict[str, np.ndarray]:
    images = defaultdict(list)
    with zipfile.ZipFile(Path(os.environ["KERAS_SAE_SHARED"]) / name) as archive:
        for member in sorted(name for name in archive.namelist() if name.endswith(".png")):
            images[member.split("/")[1]].append(Image.open(archive.open(member)).convert("L"))
    prepared = {alphabet: datasets.prepare_drawings(own) for alphabet, own in images.items()}
    return {alphabet: x.reshape(-1, _DRAWERS, 28, 28) for alphabet, x in prepared.items()}


def one_shot(encode: Callable[[np.ndarray], np.ndarray], split: str) -> dict[str, float]:
    """Each alphabet's accuracy in percent, by the nearest code, over all pairs of drawers."""
    scores = {}
    for name, drawings in alphabets(split).items():
        codes = encode(drawings.reshape(-1, 28, 28)).reshape(len(drawings) * _DRAWERS, -1)
        distances = cdist(codes, codes).reshape(*drawings.shape[:2], *drawings.shape[:2])
        scores[name] = _accuracy(distances.transpose(1, 3, 0, 2))
    return scores


def _accuracy(distances: np.ndarray) -> float:
    """They are by the query's drawer, the examples' drawer, and then the two characters."""
    by_others = distances[~np.eye(_DRAWERS, dtype=bool)]
    rng = np.random.default_rng(0)
    shares = []
    for _ in range(_CHOICES):
        chosen = rng.permutation(by_others.shape[1])[:WAYS]
        nearest = by_others[:, chosen][:, :, chosen].argmin(2)
        shares.append(np.mean(nearest == np.arange(len(chosen))))
    return 100 * float(np.mean(shares))


def trained(
    experiment: Experiment, reconstruction: str, steps: int, seed: int
) -> SupervisedAutoencoder:
    state = experiment.scratch / f"{reconstruction}_{steps}_{seed}.weights.h5"
    return strokes.trained(reconstruction, steps, seed, state)


def _pixels(x: np.ndarray) -> np.ndarray:
    return x.astype("float32")


def score_entries(experiment: Experiment) -> None:
    for name in ENTRIES:
        if not experiment.rows(name):
            encode = _pixels if name == "pixels" else zoo.load(name).encode
            experiment.record(name, **one_shot(encode, "development"), **one_shot(encode, "test"))


def score_reconstructions(experiment: Experiment) -> None:
    """Short runs, which chose the entry's setting and so are scored on the development set."""
    for seed in range(training.TRIAL_SEEDS):
        for name in training.RECONSTRUCTIONS:
            if experiment.missing(name, "seed", [seed]):
                model = trained(experiment, name, TRIAL_STEPS, seed)
                scores = one_shot(model.encode, "development")
                experiment.record(name, seed=seed, accuracy=float(np.mean(list(scores.values()))))


def main() -> None:
    parts = {"entries": score_entries, "reconstructions": score_reconstructions}
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = arguments.parse_args()
    for part in options.only:
        parts[part](Experiment("omniglot", options.out))


if __name__ == "__main__":
    main()
