"""The table of docs/zoo.md."""

from keras_sae import zoo
from tuning.common import ROOT, Experiment
from tuning.experiments import transfer
from tuning.report.cells import Table, with_deviation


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
