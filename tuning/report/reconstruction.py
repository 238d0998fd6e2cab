"""The tables of docs/results/gaps_and_outliers.md."""

import numpy as np

from tuning.common import Experiment
from tuning.experiments import missing_values, narrow_noise, outliers
from tuning.report.cells import Table, paired_difference, with_deviation

_FILLERS = {"ours": "Ours", "neighbors": "`KNNImputer`", "iterative": "`IterativeImputer`"}


def gaps(part: str) -> Table:
    """`part` is one of `missing_values.PARTS`."""
    experiment = Experiment("missing_values")
    _, names = missing_values.PARTS[part]
    digits = 2 if part == "imputation" else 1
    scores = np.array([[experiment.column(part, f, data=name) for f in _FILLERS] for name in names])
    table = [["Table", *_FILLERS.values()]]
    for title, row in zip([*map(_title, names), "Mean"], [*scores, scores.mean(0)], strict=True):
        table.append([title, *(with_deviation(runs, digits) for runs in row)])
    return table


def noise() -> Table:
    experiment = Experiment("narrow_noise")
    scores = {
        key: np.concatenate([experiment.column(name, key) for name in narrow_noise.TABLES])
        for key in narrow_noise.NOISES
    }
    table = [["Noise", "Accuracy", "Gain, ± standard error"]]
    for key, (title, _) in narrow_noise.NOISES.items():
        gain = "" if key == "none" else paired_difference(scores[key], scores["none"])
        table.append([title, f"{scores[key].mean():.1f}", gain])
    return table


def detectors(kind: str) -> Table:
    """`kind` is "labeled" or "unseen". A table of two classes has no unseen kind."""
    experiment = Experiment("outliers")
    rows = {}
    for name, (title, _) in outliers.TABLES.items():
        areas = np.array([experiment.column(name, f"{key}_{kind}") for key in outliers.METHODS])
        if not np.isnan(areas).any():
            rows[title] = areas
    rows["Mean"] = np.mean(list(rows.values()), axis=0)
    table = [["Table", *outliers.METHODS.values()]]
    for title, areas in rows.items():
        table.append([title, *(with_deviation(runs, 2) for runs in areas)])
    return table


def _title(name: str) -> str:
    return "SUSY, 20,000-row subset" if name == "susy" else name.replace("_", " ").capitalize()
