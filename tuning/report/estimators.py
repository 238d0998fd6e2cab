"""The tables of docs/results/tables.md and docs/results/text_and_photos.md."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from tuning.common import Experiment
from tuning.experiments import (
    coverage,
    embedded_data,
    embeddings,
    table_data,
    table_peers,
    tables,
    text_data,
)
from tuning.report.cells import Table, paired_difference, with_deviation


def _scores(experiment: Experiment, method: str, names: Sequence[str]) -> np.ndarray:
    """By table and split."""
    return np.array([experiment.column(method, "score", data=name) for name in names])


def _title(name: str) -> str:
    return name.replace("_", " ")


def against_peers(task: str) -> Table:
    names: Sequence[str] = table_data.CLASSIFICATION
    methods = list(tables.METHODS)
    if task == "regression":
        names = table_data.REGRESSION
        methods = ["ours", *table_peers.FOR_REGRESSION]
    # By table, method and split.
    scores = np.stack([_scores(Experiment("tables"), method, names) for method in methods], axis=1)
    table = [["Table", *(tables.METHODS[method] for method in methods), "Ours less the best peer"]]
    for name, by_method in zip(names, scores, strict=True):
        ours, *peers = by_method
        best_peer = max(peers, key=np.mean)
        row = [with_deviation(splits, 1) for splits in by_method]
        table.append([_title(name), *row, paired_difference(ours, best_peer)])
    means = scores.mean(2)
    lead = (means[:, 0] - means[:, 1:].max(1)).mean()
    ranks = stats.rankdata(-means, axis=1).mean(0)
    table.append(["**Mean**", *(f"{mean:.1f}" for mean in means.mean(0)), f"{lead:+.2f}"])
    table.append(["**Mean rank**", *(f"{rank:.1f}" for rank in ranks), ""])
    return table


def held_out() -> Table:
    """The held-out score less the test score, over all runs of each group of data sets."""
    groups = {
        "The ten tables, accuracy": _gaps(
            "tables", ["ours"], "score", data=table_data.CLASSIFICATION
        ),
        "The two regressions, R²": _gaps("tables", ["ours"], "score", data=table_data.REGRESSION),
        "The five text sets as published, accuracy": _gaps(
            "texts", list(text_data.TITLES), "ours", shape=["even"]
        ),
    }
    table = [["Data", "Runs", "Held-out score less test score", "Standard error of that mean"]]
    for title, gaps in groups.items():
        table.append([title, str(len(gaps)), with_deviation(gaps, 1), f"{stats.sem(gaps):.1f}"])
    return table


def interval_coverage() -> Table:
    table = [["Task", "Stated accuracy", "True accuracy", "Intervals that held it"]]
    for name in [*coverage.MADE_UP, coverage.ABSTRACTS]:
        right, rows, truth = (
            Experiment("coverage").column(name, c) for c in ("right", "rows", "truth")
        )
        wrong = rows - right
        # That of `fit`, for which a cross-validated row counts as half of one.
        low = 100 * np.where(right, stats.beta.ppf(0.025, right / 2, wrong / 2 + 1), 0)
        high = 100 * np.where(wrong, stats.beta.ppf(0.975, right / 2 + 1, wrong / 2), 1)
        held = np.sum((low <= truth) & (truth <= high))
        scores = [with_deviation(100 * right / rows, 1), with_deviation(truth, 1)]
        table.append([name.replace("_", ", ").capitalize(), *scores, f"{held} of {len(rows)}"])
    return table


def _gaps(name: str, files: list[str], score: str, **among: Sequence[str]) -> np.ndarray:
    """Of the runs that had labels enough for a held-out score."""
    rows = [row for file in files for row in Experiment(name).rows(file)]
    rows = [row for row in rows if all(row[column] in among[column] for column in among)]
    gaps = np.array([float(row["held_out"]) - float(row[score]) for row in rows])
    return gaps[~np.isnan(gaps)]


def embedded() -> Table:
    experiment = Experiment("embeddings")
    table = [["Data", "Labels a class", *embeddings.METHODS.values()]]
    for name, count in embedded_data.LABELS_A_CLASS.items():
        row = [embedded_data.TITLES[name], str(count)]
        for method in embeddings.METHODS:
            row.append(with_deviation(experiment.column(f"{name}_{method}", "accuracy"), 1))
        table.append(row)
    return table
