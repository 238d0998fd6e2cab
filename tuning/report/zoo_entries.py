"""The tables of docs/zoo.md and docs/results/transfer.md."""

import numpy as np

from keras_sae import zoo
from tuning.common import ROOT, Experiment
from tuning.experiments import omniglot, series_data, series_scores, strokes_mnist, transfer
from tuning.report.cells import Table, paired_difference, with_deviation

_RECONSTRUCTIONS = {
    "none": "None",
    "light": "Plain, at a tenth of the weight, as in the entries",
    "plain": "Plain",
    "masked": "Masked",
}


def entries() -> Table:
    table = [["Name", "Data", "Labels", "Test accuracy", "Paper", "Squared error", "MB"]]
    for card in map(zoo.info, zoo.names()):
        figures = (
            card["measured"]["test_accuracy"],
            card["published"].get("test_accuracy"),
            card["measured"].get("test_summed_squared_error_0_1"),
            (ROOT / "zoo" / card["name"] / "model.keras").stat().st_size / 1e6,
        )
        row = [f"`{card['name']}`", card["data"]["title"], f"{card['labels']:,}"]
        table.append([*row, *map(_cell, figures)])
    return table


def _cell(figure: float | None) -> str:
    return "" if figure is None else f"{figure:.2f}"


def transferred() -> Table:
    experiment = Experiment("transfer")
    uses = {"codes": "Codes", "fine_tuned": "Fine-tuned", "scratch": "From scratch"}
    rows = [("pixels", "Raw pixels", "codes", "")]
    for entry in transfer.ENTRIES:
        rows += [(entry, f"`{entry}`" if use == "codes" else "", use, uses[use]) for use in uses]
    rows.append((transfer.PRETRAINED, f"`{transfer.PRETRAINED}`", "codes", uses["codes"]))
    table = [["Entry", "Use", *transfer.TITLES.values()]]
    for entry, title, use, use_title in rows:
        runs = [experiment.column(f"{entry}_{name}", use) for name in transfer.TITLES]
        table.append([title, use_title, *(with_deviation(run, 1) for run in runs)])
    return table


def one_shot() -> Table:
    experiment = Experiment("omniglot")
    table = [["Codes", "Katakana", "Sanskrit", "Tagalog", "Their mean", "Development alphabets"]]
    for entry in omniglot.ENTRIES:
        (row,) = experiment.rows(entry)
        test = [float(row.pop(name)) for name in omniglot.TEST_ALPHABETS]
        figures = [*test, np.mean(test), np.mean([float(value) for value in row.values()])]
        title = "Raw pixels" if entry == "pixels" else f"`{entry}`"
        table.append([title, *(f"{figure:.1f}" for figure in figures)])
    return table


def mnist_on_codes() -> Table:
    table = [["Method", "Test error", "Each draw"]]
    for name, title in strokes_mnist.METHODS.items():
        errors = Experiment("strokes_mnist").column("errors", name)
        table.append([title, with_deviation(errors, 2), ", ".join(f"{e:.2f}" for e in errors)])
    return table


def frozen_series() -> Table:
    experiment = Experiment("series")
    methods = {"values": "Raw values", "minirocket": "MiniRocket", "frozen": "`series_conv1d`"}
    scores = {
        name: np.array([experiment.column(name, method) for method in methods])
        for name in series_data.DEVELOPMENT + series_data.UNSEEN
    }
    return _series_table(list(methods.values()), scores, rival=1)


def fine_tuned_series() -> Table:
    experiment = Experiment("series")
    draws = series_scores.FINE_TUNED_DRAWS
    scores = {}
    for name in series_data.DEVELOPMENT + series_data.UNSEEN:
        frozen = [experiment.column(name, method)[:draws] for method in ("minirocket", "frozen")]
        scores[name] = np.array([*frozen, experiment.column(f"{name}_fine_tuned", "accuracy")])
    return _series_table(["MiniRocket", "Frozen", "Fine-tuned"], scores, rival=0)


def _series_table(titles: list[str], scores: dict[str, np.ndarray], rival: int) -> Table:
    """Each set's scores are by method and draw. The last method's lead is shown too."""
    rows: dict[str, np.ndarray] = {}
    groups = {"Development": series_data.DEVELOPMENT, "Unseen": series_data.UNSEEN}
    for title, names in groups.items():
        rows |= {name: scores[name] for name in names}
        rows[f"**{title} sets**"] = np.mean([scores[name] for name in names], axis=0)
    rows["**All ten**"] = np.mean(list(scores.values()), axis=0)
    table = [["Data", *titles, "Lead over MiniRocket"]]
    for title, runs in rows.items():
        lead = paired_difference(runs[-1], runs[rival])
        table.append([title, *(with_deviation(run, 1) for run in runs), lead])
    return table


def reconstructions() -> Table:
    table = [["Reconstruction", "Omniglot", "Series"]]
    for name, title in _RECONSTRUCTIONS.items():
        runs = [Experiment(data).column(name, "accuracy") for data in ("omniglot", "series")]
        table.append([title, *(with_deviation(run, 1) for run in runs)])
    return table
