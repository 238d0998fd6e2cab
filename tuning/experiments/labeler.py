"""A simulated labeler on the page: the labels and the keys that it takes to reach an accuracy."""

import itertools
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from keras_sae.labeling import Draft, Project
from tuning.common import Experiment, Scores, parser

DRAWS = 3
ACCURACY = 85.0
WAYS = ("page", "random", "bulk")

_CHECKPOINTS = (50, 100, 150, 200, 250, 300, 400, 500, 650, 800, 1000, 1300, 1600, 2000)
_LABELS_A_DRAFT = 10  # the page makes a new one after each label, which would take too long here
_KEYED_GUESSES = 9
_LABELS_BEFORE_BULK = 100
_KEYS_A_GRID = 3  # to choose the next class, to enter the grid and to accept it
_KEYS_A_STRIKE = 3  # two arrows, and the space bar


@dataclass
class _Effort:
    labels: int = 0
    keys: int = 0
    keys_without_guesses: int = 0
    bulk: int = 0


def _keys_to_type(name: str, names: list[str]) -> int:
    """Its first letters, and arrows down the classes that start so, and Enter: the fewest."""
    counts = []
    for letters in range(1, len(name) + 1):
        start = name[:letters].lower()
        listed = [own for own in sorted(names, key=str.lower) if own.lower().startswith(start)]
        counts.append(letters + listed.index(name) + 1)
    return min(counts)


def _label_rows(
    project: Project, draft: Draft, ids: pd.Index, truth: pd.Series, effort: _Effort, origin: str
) -> None:
    names = truth.unique().tolist()
    for row in ids:
        typed = _keys_to_type(truth[row], names)
        is_guessed = row in draft.scores.index and not draft.scores.empty
        guesses = draft.scores.loc[row].nlargest(_KEYED_GUESSES).index if is_guessed else []
        effort.keys += 1 if truth[row] in guesses else typed
        effort.keys_without_guesses += typed
        effort.labels += 1
        project.label(row, truth[row], origin=origin)


def _accept_grid(project: Project, ids: pd.Index, name: str, truth: pd.Series) -> tuple[int, int]:
    """The rows that were accepted, and those that were struck."""
    right = ids[truth[ids] == name]
    if len(right):
        project.label(right, name, origin="bulk")
    return len(right), len(ids) - len(right)


def simulate(train: pd.DataFrame, test: pd.DataFrame, way: str, seed: int) -> Scores:
    """The effort at `ACCURACY`, interpolated between the checkpoints on either side."""
    truth = train["category"]
    names = sorted(truth.unique())
    at_random = np.random.default_rng(seed).permutation(train.index)
    grids = itertools.cycle(names)
    effort = _Effort()
    curve = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "project")
        project = Project.create(path, train[["text"]], target="intent", classes=names, seed=seed)
        for checkpoint in _CHECKPOINTS:
            while effort.labels < checkpoint:
                draft = project.draft()
                if way == "random":
                    ids = pd.Index(at_random[effort.labels :][:_LABELS_A_DRAFT])
                    _label_rows(project, draft, ids, truth, effort, "given")
                else:
                    ids = draft.suggestions[:_LABELS_A_DRAFT]
                    _label_rows(project, draft, ids, truth, effort, "suggested")
                if way == "bulk" and effort.labels >= _LABELS_BEFORE_BULK:
                    name = next(grids)
                    grid = draft.surest(name).difference(ids)
                    accepted, struck = _accept_grid(project, grid, name, truth)
                    effort.bulk += accepted
                    effort.keys += _KEYS_A_GRID + _KEYS_A_STRIKE * struck
            accuracy = 100 * project.fit().score(test[["text"]], test["category"])
            curve.append(vars(effort) | {"accuracy": accuracy})
            print(way, seed, curve[-1], flush=True)
            if accuracy >= ACCURACY:
                break
    last = pd.DataFrame(curve[-2:])
    reached = {name: float(np.interp(ACCURACY, last["accuracy"], last[name])) for name in last}
    return reached | {"accuracy_at_100": curve[1]["accuracy"]}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("texts", type=Path, help="holds the text files")
    options = arguments.parse_args()
    experiment = Experiment("labeler", options.out)
    train = pd.read_csv(options.texts / "banking77_train.csv")
    test = pd.read_csv(options.texts / "banking77_test.csv")
    warnings.simplefilter("ignore")
    for draw, way in itertools.product(range(DRAWS), WAYS):
        if list(experiment.missing(way, "draw", [draw])):
            experiment.record(way, draw=draw, **simulate(train, test, way, draw))


if __name__ == "__main__":
    main()
