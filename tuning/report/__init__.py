"""Write the docs' tables and plots from the committed results and the zoo's cards."""

import re
from collections.abc import Callable, Iterable

import numpy as np
from scipy import stats

from benchmarks import report as benchmarks
from keras_sae import zoo
from tuning.common import ROOT, Experiment
from tuning.experiments import (
    kernel_tables,
    semi_mnist,
    semi_other_data,
    semi_tries,
    table_data,
    table_peers,
    tables,
)
from tuning.papers import le_table, schulz_table
from tuning.report import estimators as report_estimators
from tuning.report import plots

Table = list[list[str]]


def _spread(values: np.ndarray, *, of_mean: bool, sign: str = "") -> str:
    spread = stats.sem(values) if of_mean else values.std(ddof=1)
    return f"{values.mean():{sign}.2f} ± {spread:.2f}"


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def schulz() -> Table:
    experiment = Experiment("schulz_table")
    ours = experiment.column("c_t_u_s", "error")
    table = [["Strategy", "Paper", "Ours", "Less C+T+U+S, paired", "p"]]
    for name, strategy in schulz_table.STRATEGIES.items():
        errors = experiment.column(name, "error")
        paired = ["", ""]
        if name != "c_t_u_s":
            difference = _spread(errors - ours, of_mean=True, sign="+")
            paired = [difference, _p(stats.ttest_rel(errors, ours).pvalue)]
        paper = "{:g} ± {:.2f}".format(*strategy.paper)
        table.append(
            [name.upper().replace("_", "+"), paper, _spread(errors, of_mean=False), *paired]
        )
    return table


def le(data: str) -> Table:
    experiment = Experiment("le_table")
    table = [["Model", "SAE train", "NN train", "SAE test", "NN test", "p", "Paper, SAE / NN"]]
    for architecture in le_table.ARCHITECTURES:
        columns = [
            experiment.column(f"{data}_{architecture}_{network}", part)
            for part in ("train", "test")
            for network in ("sae", "nn")
        ]
        paper = le_table.PAPER.get(data, {}).get(architecture)
        table.append(
            [
                architecture,
                *(_spread(column, of_mean=True) for column in columns),
                _p(stats.ttest_rel(*columns[2:]).pvalue),
                "{:.2f} / {:.2f}".format(*paper) if paper else "",
            ]
        )
    return table if data in le_table.PAPER else [row[:-1] for row in table]


def vowel_kernel() -> Table:
    experiment = Experiment("vowel_kernel")
    on_tables = {name: _spread(v, of_mean=False) for name, v in kernel_tables.means().items()}

    def on_vowel(table: str, column: str) -> str:
        return _spread(experiment.column(table, column), of_mean=False)

    return [
        ["Model", "Vowels", "Mean of the ten tables"],
        ["Kernel SAE, the paper's form", on_vowel("accuracy", "sae"), ""],
        ["Kernel SAE, whitened", on_vowel("whitened", "sae"), on_tables["sae"]],
        ["RBF SVM", on_vowel("accuracy", "svm"), on_tables["svm"]],
    ]


def semi() -> Table:
    experiment = Experiment("semi_mnist")

    def cell(name: str) -> str:
        errors = experiment.column(name, "error")
        return _spread(errors, of_mean=False) if len(errors) else ""

    titles = {"long": "Ours, a long run", **semi_mnist.METHODS}
    rows = [[title, *(cell(f"{n}_{k}") for k in semi_mnist.LABELS)] for n, title in titles.items()]
    return [["Labels", *(f"{labels:,}" for labels in semi_mnist.LABELS)], *rows]


def semi_conv() -> Table:
    experiment = Experiment("semi_mnist")
    errors, seconds = (experiment.column("conv_100", name) for name in ("error", "cpu_seconds"))
    draws = ", ".join(f"{error:.2f}" for error in errors)
    return [
        ["Test error", "Each draw", "Minutes on one core"],
        [_spread(errors, of_mean=False), draws, f"{seconds.mean() / 60:.0f}"],
    ]


def tries() -> Table:
    errors = {
        title: Experiment("semi_tries").column(name, "error")
        for name, (title, _) in semi_tries.TRIES.items()
    }
    rows = [[title, ", ".join(f"{e:.2f}" for e in found)] for title, found in errors.items()]
    return [["Variant", "Error"], *rows]


def ablation() -> Table:
    experiment = Experiment("semi_mnist")
    titles = {"defaults_1200": "The whole recipe"}
    titles |= {f"ablation_{name}": title for name, (title, _) in semi_mnist.ABLATIONS.items()}
    rows = [
        [title, _spread(experiment.column(name, "error"), of_mean=False)]
        for name, title in titles.items()
    ]
    return [["Variant", "Test error"], *rows]


def other_data() -> Table:
    experiment = Experiment("semi_other_data")
    table = [["Data", "Labels", "Ours", "Labels alone", "Least gain"]]
    for name, labels in semi_other_data.LABELS.items():
        ours, plain = (experiment.column(name, column) for column in ("ours", "labels_only"))
        spreads = (_spread(scores, of_mean=False) for scores in (ours, plain))
        title = {"susy": "SUSY, 20,000-row subset", "grey_cifar10": "grey CIFAR-10"}.get(name, name)
        table.append([title, f"{labels:,}", *spreads, f"{min(ours - plain):+.2f}"])
    return table


def estimators(task: str) -> Table:
    experiment, regresses = Experiment("tables"), task == "regression"
    names = table_data.REGRESSION if regresses else table_data.CLASSIFICATION
    methods = ["ours", *(table_peers.FOR_REGRESSION if regresses else table_peers.PEERS)]
    runs = np.array([[tables.results(experiment, m, name) for m in methods] for name in names])
    means = runs.mean(2)
    table = [["Table", *(tables.METHODS[m] for m in methods), "Ours less the best peer"]]
    for name, splits in zip(names, runs, strict=True):
        lead = splits[0] - splits[1 + splits[1:].mean(1).argmax()]
        cells = [f"{row.mean():.1f} ± {row.std(ddof=1):.1f}" for row in splits]
        table.append([name.replace("_", " "), *cells, _spread(lead, of_mean=True, sign="+")])
    lead = (means[:, 0] - means[:, 1:].max(1)).mean()
    table.append(["**Mean**", *(f"{mean:.1f}" for mean in means.mean(0)), f"{lead:+.2f}"])
    ranks = stats.rankdata(-means, axis=1).mean(0)
    return [*table, ["**Mean rank**", *(f"{rank:.1f}" for rank in ranks), ""]]


def zoo_entries() -> Table:
    table = [["Name", "Data", "Labels", "Test accuracy", "Paper", "Squared error", "MB"]]
    for card in map(zoo.info, zoo.names()):
        figures = (
            card["measured"]["test_accuracy"],
            card["published"].get("test_accuracy"),
            card["measured"].get("test_summed_squared_error_0_1"),
            (ROOT / "zoo" / card["name"] / "model.keras").stat().st_size / 1e6,
        )
        cells = ["" if figure is None else f"{figure:.2f}" for figure in figures]
        table.append([f"`{card['name']}`", card["data"]["title"], f"{card['labels']:,}", *cells])
    return table


TABLES: dict[str, Callable[..., Table]] = {
    "schulz": schulz,
    "le": le,
    "vowel_kernel": vowel_kernel,
    "semi_conv": semi_conv,
    "tries": tries,
    "semi": semi,
    "ablation": ablation,
    "other_data": other_data,
    "estimators": estimators,
    "zoo": zoo_entries,
    "times": benchmarks.times,
    "scale": benchmarks.scale,
    "search_memory": benchmarks.search_memory,
    "table_limits": benchmarks.table_limits,
    **report_estimators.TABLES,
}


def _markdown(table: Table) -> str:
    rows: Iterable[list[str]] = [table[0], ["---"] * len(table[0]), *table[1:]]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def with_current_tables(page: str) -> str:
    """Rewrite each table that follows a line `<!-- table: NAME ARGUMENT... -->`."""

    def rewrite(match: re.Match[str]) -> str:
        name, *arguments = match[1].split()
        return f"<!-- table: {match[1]} -->\n{_markdown(TABLES[name](*arguments))}"

    return re.sub(r"<!-- table: (.+) -->\n(?:\|.*\n)*", rewrite, page)


def main() -> None:
    for path in (ROOT / "docs").rglob("*.md"):
        path.write_text(with_current_tables(path.read_text("utf-8")), "utf-8")
    (ROOT / "docs" / "images").mkdir(exist_ok=True)
    papers = (plots.convergence, plots.stability, plots.width, plots.deep)
    for plot in (*papers, plots.labels, plots.rounds):
        plot().savefig(ROOT / "docs" / "images" / f"{plot.__name__}.png", dpi=110)
