"""What is in a pile, and why: groups, unfamiliar rows, explanations, and photos by name."""

import re
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score

from keras_sae.estimators import SAEClassifier
from keras_sae.labeling import Project
from tuning.common import Experiment, Scores, only_at, parser, percent_right
from tuning.experiments import embedded_data, table_data, text_data

DRAWS = 3
TEXTS = ("banking77", "clinc150", "sst2")
TABLES = ("digits", "penguins")
TITLES = {
    "banking77": "Banking77",
    "clinc150": "CLINC150",
    "sst2": "SST-2",
    "digits": "Digits",
    "penguins": "Penguins",
}
REMOVED = 2  # words or cells of each row
_ROWS = 1500
_LABELS = 100
_NEW_ROWS = 500
_EXPLAINED_ROWS = 60
_MOST_CLASSES = 25
_UNSEEN_CLASSES = 0.2  # as a share, and at least one
_PHOTOS = 2000
_PHOTO_KINDS = {"path": "image"}


def _pile(name: str, folders: tuple[Path, Path], draw: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Shuffled rows of some random classes, and their ids."""
    tables, texts = folders
    if name in TABLES:
        x, y = table_data.load(name, tables)
    else:
        table, _ = text_data.parts(name, texts)
        x, y = table[["text"]], table["category"].to_numpy()
    rng = np.random.default_rng(draw)
    ids = pd.Index(rng.permutation(np.unique(y))[:_MOST_CLASSES]).get_indexer(y)
    rows = rng.permutation(np.flatnonzero(ids >= 0))
    return x.iloc[rows].reset_index(drop=True), ids[rows]


def _fitted(x: pd.DataFrame, y: np.ndarray) -> SAEClassifier:
    return SAEClassifier(unlabeled=-1, random_state=0).fit(x, only_at(y, np.arange(_LABELS)))


def _grouping(x: pd.DataFrame, y: np.ndarray, model: SAEClassifier) -> Scores:
    """k-means is told the number of classes, and ours is not."""
    with tempfile.TemporaryDirectory() as folder:
        groups = Project.create(Path(folder, "project"), x, target="class").groups()
    members = groups["rows"].explode()
    ids = pd.Series(members.index, members.to_numpy(int)).sort_index()
    k_means = KMeans(len(set(y)), n_init=3, random_state=0).fit_predict(model.prepare(x))
    return {
        "classes": len(set(y)),
        "groups": len(groups),
        "ours": adjusted_mutual_info_score(y, ids),
        "k_means": adjusted_mutual_info_score(y, k_means),
    }


def _without(row: pd.Series, parts: list[str], is_text: bool) -> pd.Series:
    if not is_text:
        return row.where(~row.index.isin(parts))
    words = "|".join(map(re.escape, parts)) or "$^"
    return row.str.replace(rf"(?i)(?<![\w'])(?:{words})(?![\w'])", "", regex=True)


def _removal(x: pd.DataFrame, model: SAEClassifier, draw: int) -> Scores:
    """The points that the predicted class's probability loses, without some words or cells."""
    rng = np.random.default_rng(draw)
    is_text = "text" in x
    used = [name for name, kind in model.columns_.items() if kind != "ignore"]
    changed: dict[str, list[pd.Series]] = {"named": [], "random": []}
    explained = model.explain(x, count=REMOVED)
    for (_, row), reasons in zip(x.iterrows(), explained["reasons"], strict=True):
        named = [reason.value if is_text else reason.column for reason in reasons]
        parts = sorted(set(re.findall(r"[\w']+", row["text"].lower()))) if is_text else used
        changed["named"].append(_without(row, named, is_text))
        changed["random"].append(_without(row, list(rng.permutation(parts)[: len(named)]), is_text))
    before = model.predict_proba(x)
    own = (np.arange(len(x)), before.argmax(1))
    after = {kind: model.predict_proba(pd.DataFrame(rows)) for kind, rows in changed.items()}
    return {kind: 100 * float((before - found)[own].mean()) for kind, found in after.items()}


def one_pile(name: str, folders: tuple[Path, Path], draw: int) -> Scores:
    """Where there are over two classes, some are unseen: in none of the training rows."""
    x, y = _pile(name, folders, draw)
    classes = y.max() + 1
    is_unseen = (y < max(1, _UNSEEN_CLASSES * classes)) & (classes > 2)
    seen = np.flatnonzero(~is_unseen)
    train, test = np.split(seen, [min(_ROWS, 3 * len(seen) // 4)])
    model = _fitted(x.iloc[train], y[train])

    def flagged(rows: pd.DataFrame) -> float:
        return 100 * float(model.is_unfamiliar(rows[:_NEW_ROWS]).mean()) if len(rows) else np.nan

    foreign = x[:0]
    if name in TEXTS:
        foreign = embedded_data.texts("clinc150", "oos_test", folders[1])[["text"]]
    return {
        **_grouping(x.iloc[train].reset_index(drop=True), y[train], model),
        "flagged_seen": flagged(x.iloc[test]),
        "flagged_unseen": flagged(x[is_unseen]),
        "flagged_foreign": flagged(foreign),
        **_removal(x.iloc[test[:_EXPLAINED_ROWS]], model, draw),
    }


def photos(folder: Path, draw: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A pile, and test photos."""
    train = embedded_data.cifar10_files("train", folder).sample(_PHOTOS, random_state=draw)
    return train, embedded_data.cifar10_files("test", folder)


def fitted_on_names(train: pd.DataFrame, draw: int) -> SAEClassifier:
    names = sorted(set(train["label"]))
    model = SAEClassifier(classes=names, column_types=_PHOTO_KINDS, random_state=draw)
    return model.fit(train[["path"]], None)


def photos_by_name(folder: Path, draw: int) -> Scores:
    """With no label. SigLIP alone takes the likeliest name by `Project.search`."""
    train, test = photos(folder, draw)
    model = fitted_on_names(train, draw)
    with tempfile.TemporaryDirectory() as scratch:
        rows = train[["path"]].reset_index(drop=True)
        project = Project.create(
            Path(scratch, "project"), rows, target="y", column_types=_PHOTO_KINDS
        )
        found = {name: project.search(name, count=_PHOTOS)["similarity"] for name in model.classes_}
    by_name = pd.DataFrame(found).sort_index().idxmax(axis=1).to_numpy()
    truth = train["label"].to_numpy()
    return {
        "siglip": percent_right(by_name, truth),
        "pile": percent_right(model.predict(train[["path"]]), truth),
        "test": percent_right(model.predict(test[["path"]]), test["label"].to_numpy()),
        "confidence": 100 * float(model.predict_proba(test[["path"]]).max(1).mean()),
    }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("tables", type=Path, help="holds the tables")
    arguments.add_argument("texts", type=Path, help="holds the text files")
    arguments.add_argument("--only", nargs="+", default=[*TITLES, "photos"])
    options = arguments.parse_args()
    experiment = Experiment("pile", options.out)
    folders = (options.tables, options.texts)
    runs: dict[str, Callable[[int], Scores]] = {
        name: partial(one_pile, name, folders) for name in TITLES
    }
    runs["photos"] = partial(photos_by_name, experiment.scratch / "photos")
    warnings.simplefilter("ignore")
    for name in options.only:
        for draw in experiment.missing(name, "draw", range(DRAWS)):
            experiment.record(name, draw=draw, **runs[name](draw))


if __name__ == "__main__":
    main()
