"""The tables of `tuning.experiments.texts`, `long_texts` and `precision`."""

import itertools
from functools import partial

from tuning.common import Experiment
from tuning.experiments import embedded_data, long_texts, precision, text_data, texts
from tuning.report.cells import Table, paired_difference, with_deviation


def classes(shape: str) -> Table:
    experiment = Experiment("texts")
    header = ["Data", "Labels a class", "Ours", "Logistic regression", "Lead", "Least lead"]
    has_tail = shape == "tail"
    if has_tail:
        header += ["Macro-F1, ours and theirs", "Mean recall, likewise"]
    table = [header]
    for name, labels in itertools.product(text_data.TITLES, text_data.LABELS_A_CLASS[shape]):
        column = partial(experiment.column, name, shape=shape, labels=str(labels))
        ours = column("ours")
        theirs = column("logistic")
        leads = ours - theirs
        row = [text_data.TITLES[name], str(labels), with_deviation(ours, 1)]
        row += [with_deviation(theirs, 1), f"{leads.mean():+.1f}", f"{leads.min():+.1f}"]
        if has_tail:
            for measure in ("f1", "recall"):
                means = [column(f"{method}_{measure}").mean() for method in ("ours", "logistic")]
                row.append("{:.1f} and {:.1f}".format(*means))
        table.append(row)
    return table


def calibration() -> Table:
    counts = text_data.LABELS_A_CLASS["even"]
    table = [["Labels a class", *map(str, counts)]]
    for name, title in text_data.TITLES.items():
        errors = partial(Experiment("texts").column, name, "calibration_error", shape="even")
        table.append([title, *(with_deviation(errors(labels=str(count)), 1) for count in counts)])
    return table


def long() -> Table:
    table = [["Data", "Long training rows", "As they are", "Hidden"]]
    for name, share in itertools.product(long_texts.TITLES, long_texts.LONG_SHARES):
        column = partial(Experiment("long_texts").column, name, long=str(share))
        scores = [with_deviation(column(form), 1) for form in ("short", "hidden")]
        table.append([long_texts.TITLES[name], f"{share}%", *scores])
    return table


def names() -> Table:
    experiment = Experiment("texts")
    table = [["Rows", "Labels a class", "Ours", "Logistic regression"]]
    for rows, labels in texts.ROWS_AND_LABELS_BESIDE_NAMES:
        setting = {"rows": str(rows), "labels": str(labels)}
        scores = [experiment.column("names", of, **setting) for of in ("ours", "logistic")]
        table.append([f"{rows:,}", str(labels), *(with_deviation(draws, 1) for draws in scores)])
    return table


def tags() -> Table:
    titles = {
        "ours": "Ours",
        "ours_unnamed": "Ours, without the tags' names",
        "logistic": "One-against-rest logistic regression",
        "minilm": "The same, on MiniLM alone",
    }
    experiment = Experiment("texts")
    table = [["Method", "Micro-F1"]]
    for column, title in titles.items():
        table.append([title, with_deviation(experiment.column("tags", column), 1)])
    return table


def paired_precisions() -> Table:
    table = [["Data", "float32", "Quick", "Difference"]]
    for name, title in precision.PAIRED.items():
        exact, quick = (Experiment("precision").column(name, kind) for kind in ("exact", "quick"))
        scores = [with_deviation(exact, 1), with_deviation(quick, 1)]
        table.append([title, *scores, paired_difference(quick, exact)])
    return table


def precisions() -> Table:
    columns = ("exact", "quick", "moved", "same")
    table = [["Data", "float32", "Quick", "Quick, then moved", "The same class after moving"]]
    for name, title in embedded_data.TITLES.items():
        figures = (Experiment("precision").column(name, column) for column in columns)
        table.append([title, *(with_deviation(own, 2) for own in figures)])
    return table
