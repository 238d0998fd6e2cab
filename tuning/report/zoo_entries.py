"""The table of docs/zoo.md."""

from keras_sae import zoo
from tuning.common import ROOT
from tuning.report.cells import Table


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
