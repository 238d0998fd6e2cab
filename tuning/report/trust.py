"""The tables of docs/results/trust.md."""

import numpy as np

from tuning.common import Experiment
from tuning.experiments import audits, embedded_data, table_data, tables, trust
from tuning.report.cells import Table, mean_over_tables, with_deviation


def _cells(experiment: str, run: str, columns: list[str], digits: int = 1) -> list[str]:
    """Each column's mean and deviation over the draws of a run."""
    return [with_deviation(Experiment(experiment).column(run, name), digits) for name in columns]


def _over_tables(method: str, splits: int, column: str = "score") -> str:
    return with_deviation(mean_over_tables(Experiment("tables"), method, splits, column), 1)


def calibration() -> Table:
    table = [["Data", "Accuracy", "Mean confidence", "Calibration error"]]
    columns = ["accuracy", "confidence", "calibration_error"]
    for name, title in embedded_data.TITLES.items():
        table.append([title, *_cells("embeddings", f"{name}_ours", columns)])
    accuracy = _over_tables("ours", tables.SPLITS)
    error = _over_tables("ours", tables.SPLITS, "calibration_error")
    table.append(["Mean of the ten tables", accuracy, "", error])
    return table


def keras_calibration() -> Table:
    table = [["Labels a class", "Accuracy", "Calibration error before", "After"]]
    columns = ["accuracy", "before", "after"]
    for count in trust.CALIBRATION_LABELS_A_CLASS:
        table.append([str(count), *_cells("trust", f"keras_calibration_{count}", columns)])
    return table


def audited() -> Table:
    header = ["Data", "Rows", "Cross-validated", "Accuracy", "Calibration error before", "After"]
    table = [[*header, "Accepted", "Of those, right", "Audits that fell short"]]
    for name in audits.LABELS_A_ROUND:
        for part, rows in {"test": "Test", "rest": "Unlabeled"}.items():
            after = [f"{part}_after_{score}" for score in ("error", "accepted", "right")]
            columns = ["cross_validated", f"{part}_after_accuracy", f"{part}_before_error", *after]
            short = Experiment("audits").column(f"rounds_{name}", f"{part}_after_falls_short")
            cells = _cells("audits", f"rounds_{name}", columns)
            table.append([embedded_data.TITLES[name], rows, *cells, f"{short.mean():.0f}%"])
    return table


def simulated_audits() -> Table:
    table = [["Table", "Accuracy", "Intervals that held it, of 100"]]
    for name in audits.SIMULATED_TABLES:
        (accuracy,) = Experiment("audits").column(f"simulated_{name}", "accuracy")
        (held,) = Experiment("audits").column(f"simulated_{name}", "held")
        table.append([_title(name), f"{accuracy:.1f}", f"{held:.0f}"])
    return table


def accepted_on_tables() -> Table:
    table = [["Table", "Accepted", "Of those, right", "Splits that fell short"]]
    for name in table_data.CLASSIFICATION:
        accepted = Experiment("audits").column(f"table_{name}", "accepted")
        right = Experiment("audits").column(f"table_{name}", "right")[accepted > 0]
        pooled = f"{np.average(right, weights=accepted[accepted > 0]):.1f}" if len(right) else ""
        short = (right < 100 * audits.ACCURACY).sum()
        table.append([_title(name), with_deviation(accepted, 1), pooled, str(short)])
    return table


def intervals() -> Table:
    table = [["Table", "Covered", "Range of the splits", "Width, in deviations of the target"]]
    for name in table_data.REGRESSION:
        covered = Experiment("audits").column(f"table_{name}", "covered")
        extremes = f"{covered.min():.1f} to {covered.max():.1f}"
        width = _cells("audits", f"table_{name}", ["width"], digits=2)
        table.append([_title(name), with_deviation(covered, 1), extremes, *width])
    return table


def _title(name: str) -> str:
    return "SUSY, 20,000-row subset" if name == "susy" else name.replace("_", " ").capitalize()


def unfamiliar() -> Table:
    table = [["Rows of no known class", "`unfamiliarity`", "Top probability", "Reconstruction"]]
    columns = ["unfamiliarity", "probability", "reconstruction"]
    titles = {
        "out_of_scope": "CLINC150's out-of-scope queries",
        "unknown_digits": "4 of MNIST's digits",
        "unknown_intents": "15 of Banking77's intents",
    }
    for run, title in titles.items():
        table.append([title, *_cells("trust", run, columns, digits=3)])
    return table


def wrong_labels() -> Table:
    return [
        ["Data", "Changed labels among the first 25"],
        ["Digits", *_cells("trust", "wrong_digits", ["flipped"])],
        ["Banking77", *_cells("trust", "wrong_banking77", ["flipped"])],
    ]


def first_rows() -> Table:
    table = [["Data", "Labels", *trust.CHOICES.values()]]
    for name, count in trust.FIRST_LABELS.items():
        row = [embedded_data.TITLES[name], str(count)]
        for choice in trust.CHOICES:
            row += _cells("trust", f"first_{name}_{choice}", ["accuracy"])
        table.append(row)
    random = _over_tables("ours", tables.SUGGESTED_SPLITS)
    suggested = _over_tables("suggested", tables.SUGGESTED_SPLITS)
    table.append(["Mean of the ten tables", "100 to 260", random, "", suggested])
    return table


def simulated_labeler() -> Table:
    ways = {
        "page": "The page's suggestions",
        "bulk": "The same, and grids",
        "random": "Random rows",
    }
    columns = ["labels", "bulk", "keys", "keys_without_guesses"]
    table = [["Rows", "Labels", "Labels in bulk", "Keys", "Keys with no guesses"]]
    return table + [[title, *_cells("labeler", way, columns, 0)] for way, title in ways.items()]
