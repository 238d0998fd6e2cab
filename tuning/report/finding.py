"""The tables of `tuning.experiments.finding` and `pile`."""

import numpy as np

from tuning.common import Experiment
from tuning.experiments import finding, pile, rare_data
from tuning.report.cells import Table, with_deviation

_ACCEPTING = {"accept_suggested": "Plain `suggest`", "accept_found": "`find`"}


def _recalls(method: str, budget: int) -> np.ndarray:
    """A row for each data set, and a column for each draw."""
    column = f"{method}_{budget}"
    experiment = Experiment("finding")
    return np.array([experiment.column(f"recall_{name}", column) for name in rare_data.TITLES])


def recall(budget: str) -> Table:
    ours = _recalls("ours", int(budget))
    rivals = np.array([_recalls(name, int(budget)) for name in finding.RIVALS])
    best_overall = rivals[rivals.mean((1, 2)).argmax()]
    best_for_each = rivals[rivals.mean(2).argmax(0), np.arange(len(ours))]
    table = [["Data", "Ours", "Logistic regression", "At its best for this data", "ASReview's"]]
    for row, (name, title) in enumerate(rare_data.TITLES.items()):
        cells = [with_deviation(own[row], 1) for own in (ours, best_overall, best_for_each)]
        runs = Experiment("finding").rows(f"recall_{name}")
        asreview = np.array([float(run.get(f"asreview_{budget}", "nan")) for run in runs])
        table.append(
            [title, *cells, "" if np.isnan(asreview).any() else with_deviation(asreview, 1)]
        )
    means = [with_deviation(own.mean(0), 1) for own in (ours, best_overall, best_for_each)]
    return [*table, ["Mean", *means, ""]]


def remaining() -> Table:
    table = [["Data", "Rows left", "Error", "Width of the interval", "Intervals that held, of 100"]]
    for row, title in enumerate(rare_data.TITLES.values()):
        cells = []
        for name in ("left", "error", "width", "held"):
            cells.append(np.mean([_recalls(name, budget)[row] for budget in finding.BUDGETS]))
        table.append([title, *(f"{cell:.0f}" for cell in cells)])
    return table


def accepting() -> Table:
    table = [["Data", "Labels from", "Rows accepted", "Of the class, lost", "Expected"]]
    for name in finding.ACCEPTING_DATA:
        for kind, source in _ACCEPTING.items():
            columns = ("accepted", "lost", "expected")
            figures = [Experiment("finding").column(f"{kind}_{name}", own) for own in columns]
            table.append([rare_data.TITLES[name], source, *(with_deviation(f, 1) for f in figures)])
    return table


def _of_piles(titles: dict[str, str], digits: int) -> Table:
    table = [["Data", *titles.values()]]
    for name, title in pile.TITLES.items():
        figures = [Experiment("pile").column(name, column) for column in titles]
        cells = ["" if np.isnan(own).any() else with_deviation(own, digits) for own in figures]
        table.append([title, *cells])
    return table


def groups() -> Table:
    counts = _of_piles({"classes": "Classes", "groups": "Groups"}, 0)
    scores = _of_piles({"ours": "Ours", "k_means": "k-means"}, 2)
    return [[*first, *second[1:]] for first, second in zip(counts, scores, strict=True)]


def flagged() -> Table:
    titles = {
        "flagged_seen": "Seen classes",
        "flagged_unseen": "Unseen classes",
        "flagged_foreign": "Out-of-scope queries",
    }
    return _of_piles(titles, 1)


def removal() -> Table:
    return _of_piles({"named": "The named ones", "random": "As many at random"}, 1)


def photos() -> Table:
    titles = {
        "siglip": "SigLIP alone, on the pile",
        "pile": "Ours, on the pile",
        "test": "Ours, on test photos",
        "confidence": "Its mean confidence there",
    }
    figures = [with_deviation(Experiment("pile").column("photos", name), 1) for name in titles]
    return [list(titles.values()), figures]
