"""Finding a rare class beside two rivals, counting what is left of it, and accepting around it."""

import itertools
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from keras_sae.estimators import SAEClassifier
from keras_sae.labeling import Project
from tuning.common import Experiment, Scores, parser
from tuning.experiments import rare_data
from tuning.experiments.rare_data import Pile

DRAWS = 5
BUDGETS = (100, 200)
RIVALS = {
    f"logistic_{strength}_{weights}": partial(LogisticRegression, C=strength, class_weight=weights)
    for strength, weights in itertools.product((0.1, 1, 10, 100), (None, "balanced"))
}
AUDITS = 10  # at each budget of each draw
AUDIT_ROWS = 100
ACCURACY = 0.95
ACCEPTING_DATA = ("banking77", "clinc150", "cifar10", "bank")
ACCEPTING_DRAWS = 3
ACCEPTING_AUDITS = 5

_ROUND = 20
_OTHER = "other"
_RARE = "wanted"

Scorer = Callable[[np.ndarray], np.ndarray]  # from the labeled rows' positions to all rows' scores


@contextmanager
def _project(pile: Pile, seed: int) -> Iterator[Project]:
    """With the labels that are known at the start."""
    classes = {_name(pile): pile.description.partition(": ")[2], _OTHER: ""}
    with tempfile.TemporaryDirectory() as folder:
        project = Project.create(
            Path(folder, "project"),
            pile.rows,
            target="class",
            classes=classes,
            column_types=pile.column_types,
            seed=seed,
        )
        _label(project, pile, pd.Index(pile.known))
        yield project


def _name(pile: Pile) -> str:
    return pile.description.partition(": ")[0] or _RARE


def _label(project: Project, pile: Pile, ids: pd.Index) -> None:
    project.add_labels({row: _name(pile) if pile.is_rare[row] else _OTHER for row in ids})


def _label_up_to(project: Project, pile: Pile, budget: int, find: str | None) -> None:
    while (count := int(project.labels.notna().sum())) < budget:
        _label(project, pile, project.suggest(_ROUND - count % _ROUND, find=find).index)


def _recall(pile: Pile, labeled: np.ndarray) -> float:
    return 100 * float(pile.is_rare[labeled].sum() / pile.is_rare.sum())


def _recall_at(project: Project, pile: Pile, budget: int, find: str | None) -> float:
    """It labels the project up to the budget first."""
    _label_up_to(project, pile, budget, find)
    return _recall(pile, np.flatnonzero(project.labels.notna()))


def _vectors(pile: Pile) -> np.ndarray:
    """As an estimator prepares the rows. They do not depend on these two labels."""
    any_labels = np.r_[0, 1, np.full(len(pile.rows) - 2, -1)]
    reader = SAEClassifier(members=["linear"], steps=0, column_types=pile.column_types)
    x = reader.fit(pile.rows, any_labels).prepare(pile.rows)
    return normalize(x) if pile.description else x


def _rival_recalls(pile: Pile, searched: np.ndarray, scorer: Scorer) -> list[float]:
    """It goes down the `searched` rows until both classes have a label."""
    labeled = pile.known
    while len(labeled) < max(BUDGETS):
        ranked = np.argsort(-scorer(labeled)) if len(set(pile.is_rare[labeled])) == 2 else searched
        new = ranked[~np.isin(ranked, labeled)]
        labeled = np.r_[labeled, new[: _ROUND - len(labeled) % _ROUND]]
    return [_recall(pile, labeled[:budget]) for budget in BUDGETS]


def _asreview(pile: Pile) -> Scorer:
    """The settings of ELAS u4, the default model of ASReview 3.0.8."""
    texts = pile.rows.fillna("").agg(" ".join, axis=1)
    x = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, max_df=0.95).fit_transform(texts)

    def scores(labeled: np.ndarray) -> np.ndarray:
        y = pile.is_rare[labeled]
        weights = np.where(y, 1, y.sum() / (9.8 * (~y).sum()))
        return LinearSVC(C=0.11).fit(x[labeled], y, weights / weights.mean()).decision_function(x)

    return scores


def _rivals(project: Project, pile: Pile) -> Scores:
    """They start from our own search, by the description or else by the known rows."""
    like = None if pile.description else pile.known
    searched = project.search(pile.description or None, like=like, count=len(pile.rows)).index
    x = _vectors(pile)

    def of_model(build: Callable[[], LogisticRegression], labeled: np.ndarray) -> np.ndarray:
        return build().fit(x[labeled], pile.is_rare[labeled]).decision_function(x)

    scorers: dict[str, Scorer] = {name: partial(of_model, own) for name, own in RIVALS.items()}
    if "text" in pile.column_types.values():
        scorers["asreview"] = _asreview(pile)
    scores: Scores = {}
    for name, scorer in scorers.items():
        recalls = _rival_recalls(pile, searched.to_numpy(), scorer)
        scores |= {f"{name}_{n}": recall for n, recall in zip(BUDGETS, recalls, strict=True)}
    return scores


def _simulated_audits(project: Project, pile: Pile, draw: int) -> Scores:
    """Each is taken back again."""
    runs = []
    for seed in range(AUDITS):
        project.configure(seed=1000 + seed)
        _label(project, pile, project.audit(AUDIT_ROWS, find=_name(pile)).index)
        left = project.remaining(_name(pile))
        truth = pile.is_rare[project.labels.isna()].sum()
        assert left.count is not None
        held = left.low <= truth <= left.high
        runs.append((truth, abs(left.count - truth), left.high - left.low, 100 * held))
        project.undo()
        project.undo()
    project.configure(seed=draw)
    return dict(zip(("left", "error", "width", "held"), np.mean(runs, 0).tolist(), strict=True))


def first_recall(pile: Pile, draw: int) -> float:
    """Ours alone, at the least budget."""
    with _project(pile, draw) as project:
        return _recall_at(project, pile, min(BUDGETS), _name(pile))


def finding(pile: Pile, draw: int) -> Scores:
    """The recall at each budget, and how well `remaining` does there."""
    with _project(pile, draw) as project:
        scores = _rivals(project, pile)
        for budget in BUDGETS:
            scores[f"ours_{budget}"] = _recall_at(project, pile, budget, _name(pile))
            audits = _simulated_audits(project, pile, draw)
            scores |= {f"{name}_{budget}": value for name, value in audits.items()}
    return scores


def accepting(pile: Pile, draw: int, finds: bool) -> Scores:
    """From 100 labels, and each of some random audits: shares of the rows, and of the class."""
    runs = []
    with _project(pile, draw) as project:
        found = _recall_at(project, pile, min(BUDGETS), _name(pile) if finds else None)
        for audit in range(ACCEPTING_AUDITS):
            # Undoing the labels alone leaves the rows handed out, so the next audit has others.
            _label(project, pile, project.audit(AUDIT_ROWS).index)
            answers = project.predict(accept=ACCURACY)
            is_accepted = answers["accepted"] & ~answers["labeled"]
            is_lost = is_accepted & pile.is_rare & (answers["prediction"] == _OTHER)
            expected = answers.attrs["acceptance"][_name(pile)]["lost"]
            accepted = is_accepted.sum() / (~answers["labeled"]).sum()
            runs.append((accepted, *np.array([is_lost.sum(), expected]) / pile.is_rare.sum()))
            if audit + 1 < ACCEPTING_AUDITS:
                project.undo()
    means = (100 * np.mean(runs, 0)).tolist()
    return {"found": found, **dict(zip(("accepted", "lost", "expected"), means, strict=True))}


def main() -> None:
    runs: dict[str, tuple[Callable[[Pile, int], Scores], int]] = {
        "recall": (finding, DRAWS),
        "accept_found": (partial(accepting, finds=True), ACCEPTING_DRAWS),
        "accept_suggested": (partial(accepting, finds=False), ACCEPTING_DRAWS),
    }
    arguments = parser(__doc__)
    arguments.add_argument("tables", type=Path, help="holds the tables")
    arguments.add_argument("texts", type=Path, help="holds the text files")
    arguments.add_argument("--data", nargs="+", default=list(rare_data.TITLES))
    arguments.add_argument("--only", nargs="+", default=list(runs), choices=runs)
    options = arguments.parse_args()
    experiment = Experiment("finding", options.out)
    piles = rare_data.piles(options.texts, options.tables, experiment.scratch / "photos")
    warnings.simplefilter("ignore")
    for kind, name in itertools.product(options.only, options.data):
        if kind != "recall" and name not in ACCEPTING_DATA:
            continue
        run, draws = runs[kind]
        for draw in experiment.missing(f"{kind}_{name}", "draw", range(draws)):
            experiment.record(f"{kind}_{name}", draw=draw, **run(piles[name](draw), draw))


if __name__ == "__main__":
    main()
