"""The tables of docs/results/reproductions.md."""

import itertools

from tuning.common import Experiment
from tuning.experiments import kernel_centers, kernel_tables
from tuning.papers import le_table, schulz_table
from tuning.report import cells
from tuning.report.cells import Table


def schulz() -> Table:
    experiment = Experiment("schulz_table")
    reference = experiment.column("c_t_u_s", "error")
    table = [["Strategy", "Paper", "Ours", "Less C+T+U+S, paired", "p"]]
    for name, strategy in schulz_table.STRATEGIES.items():
        errors = experiment.column(name, "error")
        mean, deviation = strategy.paper
        row = [schulz_table.title(name), f"{mean:g} ± {deviation:.2f}"]
        row.append(cells.with_deviation(errors, 2))
        if name == "c_t_u_s":
            row += ["", ""]
        else:
            row.append(cells.paired_difference(errors, reference))
            row.append(cells.paired_p_value(errors, reference))
        table.append(row)
    return table


def le(data: str) -> Table:
    experiment = Experiment("le_table")
    paper = le_table.PAPER.get(data)
    table = [["Model", "SAE train", "NN train", "SAE test", "NN test", "p"]]
    if paper:
        table[0].append("Paper, SAE / NN")
    for architecture in le_table.ARCHITECTURES:
        runs = [f"{data}_{architecture}_{network}" for network in ("sae", "nn")]
        train = [experiment.column(run, "train") for run in runs]
        test = [experiment.column(run, "test") for run in runs]
        row = [architecture, *map(cells.with_standard_error, train + test)]
        row.append(cells.paired_p_value(*test))
        if paper:
            sae, plain = paper[architecture]
            row.append(f"{sae:.2f} / {plain:.2f}")
        table.append(row)
    return table


def vowel_kernel() -> Table:
    def on_vowels(table: str, column: str) -> str:
        return cells.with_deviation(Experiment("vowel_kernel").column(table, column), 2)

    def on_tables(experiment: str, method: str) -> str:
        means = cells.mean_over_tables(Experiment(experiment), method, kernel_tables.SPLITS)
        return cells.with_deviation(means, 2)

    return [
        ["Model", "Vowels", "Mean of the ten tables"],
        ["Kernel SAE, the paper's form", on_vowels("accuracy", "sae"), ""],
        ["Kernel SAE, whitened", on_vowels("whitened", "sae"), on_tables("kernel_tables", "sae")],
        ["RBF SVM", on_vowels("accuracy", "svm"), on_tables("tables", "svm")],
    ]


def centers() -> Table:
    experiment = Experiment("kernel_centers")
    table = [["Data", "Form", "Training rows as centres", "Drawn centres", "Drawn less rows"]]
    for name, form in itertools.product(kernel_centers.TITLES, kernel_centers.FORMS):
        rows, drawn = (experiment.column(f"{name}_{form}", kind) for kind in ("rows", "drawn"))
        scores = [cells.with_deviation(accuracies, 1) for accuracies in (rows, drawn)]
        gain = cells.paired_difference(drawn, rows)
        table.append([kernel_centers.TITLES[name], form, *scores, gain])
    return table
