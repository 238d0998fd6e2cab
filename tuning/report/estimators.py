"""The docs' tables on texts and photos, calibration, and the choice of rows to label."""

import numpy as np

from tuning.common import Experiment
from tuning.experiments import embedded_data, embeddings, table_data, tables, trust, untidy

Table = list[list[str]]


def _spread(values: np.ndarray, digits: int = 1) -> str:
    return f"{values.mean():.{digits}f} ± {values.std(ddof=1):.{digits}f}"


def _over_tables(method: str, column: str, splits: int) -> np.ndarray:
    """For each split, the mean over the ten classification tables."""
    experiment, names = Experiment("tables"), table_data.CLASSIFICATION
    return np.mean([tables.results(experiment, method, n, column)[:splits] for n in names], axis=0)


def embedded() -> Table:
    experiment, methods = Experiment("embeddings"), {"ours": "Ours", **embeddings.PEERS}
    table = [["Data", "Labels a class", *methods.values()]]
    for name, count in embedded_data.LABELS_A_CLASS.items():
        cells = [_spread(experiment.column(f"{name}_{m}", "accuracy")) for m in methods]
        table.append([embedded_data.TITLES[name], str(count), *cells])
    return table


def setfit() -> Table:
    table = [["Method", "Test accuracy", "Seconds"]]
    for name, title in {"timed": "`keras-sae fit`", "setfit": "SetFit"}.items():
        (row,) = Experiment("embeddings").rows(f"banking77_{name}")
        table.append([title, f"{float(row['accuracy']):.1f}", f"{float(row['seconds']):.0f}"])
    return table


def calibration() -> Table:
    experiment, columns = Experiment("embeddings"), ("accuracy", "confidence", "calibration_error")
    table = [["Data", "Accuracy", "Mean confidence", "Calibration error"]]
    for name, title in embedded_data.TITLES.items():
        table.append([title, *(_spread(experiment.column(f"{name}_ours", c)) for c in columns)])
    accuracy, error = (_over_tables("ours", c, tables.SPLITS) for c in ("score", columns[2]))
    return [*table, ["Mean of the ten tables", _spread(accuracy), "", _spread(error)]]


def keras_calibration() -> Table:
    table = [["Labels a class", "Accuracy", "Calibration error before", "After"]]
    for count in (1, 10):
        run, columns = f"keras_calibration_{count}", ("accuracy", "before", "after")
        table.append([str(count), *(_spread(Experiment("trust").column(run, c)) for c in columns)])
    return table


def unfamiliar() -> Table:
    table = [["Rows of no known class", "`unfamiliarity`", "Top probability", "Reconstruction"]]
    runs = {
        "out_of_scope": "CLINC150's out-of-scope queries",
        "unknown_digits": "4 of MNIST's digits",
        "unknown_intents": "15 of Banking77's intents",
    }
    for run, title in runs.items():
        signs = ("unfamiliarity", "probability", "reconstruction")
        table.append([title, *(_spread(Experiment("trust").column(run, s), 3) for s in signs)])
    return table


def wrong_labels() -> Table:
    table = [["Data", "Changed labels among the first 25"]]
    for name, title in {"digits": "Digits", "banking77": "Banking77"}.items():
        table.append([title, _spread(Experiment("trust").column(f"wrong_{name}", "flipped"))])
    return table


def first_rows() -> Table:
    experiment, table = Experiment("trust"), [["Data", "Labels", *trust.CHOICES.values()]]
    for name, count in trust.FIRST_LABELS.items():
        cells = [_spread(experiment.column(f"first_{name}_{c}", "accuracy")) for c in trust.CHOICES]
        table.append([embedded_data.TITLES[name], str(count), *cells])
    mnist = _spread(100 - experiment.column("mnist_from_20", "error"))
    random, suggested = (
        _spread(_over_tables(m, "score", tables.SUGGESTED_SPLITS)) for m in ("ours", "suggested")
    )
    return [
        *table,
        ["MNIST", "20", "", "", mnist],
        ["Mean of the ten tables", "100 to 260", random, "", suggested],
    ]


def members() -> Table:
    experiment = Experiment("tables_development")

    def scores(method: str) -> np.ndarray:
        return np.array([tables.results(experiment, method, name) for name in names])

    names = (*table_data.CLASSIFICATION, *table_data.REGRESSION)
    gains = {"network": scores("with_network") - scores("no_network")}
    gains |= {name: scores("no_network") - scores(f"no_{name}") for name in tables.MEMBERS}
    table = [["Member", "Mean gain", "Largest", "Smallest"]]
    for member, gain in gains.items():
        by_table = gain.mean(1)
        ends = (by_table.argmax(), by_table.argmin())
        cells = [f"{by_table[i]:+.1f}, {names[i].replace('_', ' ')}" for i in ends]
        table.append([f"`{member}`", _spread(gain.mean(0), 2), *cells])
    return table


def untidy_data() -> Table:
    experiment, table = Experiment("untidy"), [["Data", "Fault", *untidy.METHODS.values()]]
    for name, data in untidy.TITLES.items():
        for fault, title in untidy.FAULTS.items():
            runs = (experiment.rows(f"{name}_{method}") for method in untidy.METHODS)
            cells = [[float(r["accuracy"]) for r in rows if r["fault"] == fault] for rows in runs]
            table.append([data * (fault == "tail"), title, *map(_spread, np.array(cells))])
    return table


TABLES = {
    table.__name__: table
    for table in (
        *(embedded, setfit, calibration, keras_calibration),
        *(unfamiliar, wrong_labels, first_rows, members, untidy_data),
    )
}
