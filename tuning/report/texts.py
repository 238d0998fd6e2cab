"""The tables of `tuning.experiments.texts`."""

import itertools

from tuning.common import Experiment
from tuning.experiments import text_data, texts
from tuning.report.cells import Table, with_deviation


def classes(shape: str) -> Table:
    experiment = Experiment("texts")
    header = ["Data", "Labels a class", "Ours", "Logistic regression", "Lead", "Least lead"]
    has_tail = shape == "tail"
    if has_tail:
        header.append("Mean recall, ours and theirs")
    table = [header]
    for name, labels in itertools.product(text_data.TITLES, text_data.LABELS_A_CLASS):
        ours, theirs, our_recall, their_recall = (
            experiment.column(name, column, shape=shape, labels=str(labels))
            for column in ("ours", "logistic", "ours_recall", "logistic_recall")
        )
        leads = ours - theirs
        row = [text_data.TITLES[name], str(labels), with_deviation(ours, 1)]
        row += [with_deviation(theirs, 1), f"{leads.mean():+.1f}", f"{leads.min():+.1f}"]
        if has_tail:
            row.append(f"{our_recall.mean():.0f} and {their_recall.mean():.0f}")
        table.append(row)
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
