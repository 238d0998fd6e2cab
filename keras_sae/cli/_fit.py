"""`keras-sae fit`: train an estimator on a table or on photos, say how it does, and save it."""

import sys
from argparse import Namespace

import pandas as pd

from keras_sae import _tables
from keras_sae.cli import _held_out, _options, _report, _training_data
from keras_sae.estimators import SAEClassifier, SAEMultiLabelClassifier, SAERegressor

_MOST_DOUBTFUL = 25  # labels to print; the report has room for more


def run(options: Namespace) -> None:
    _check_outputs(options)
    with _options.printing_notes(sys.stdout) as notes:
        data = _training_data.read(options, needs_labels=True)
        print(f"Read {_what_was_read(data)}. Target: {', '.join(data.targets)}.")
        if not options.data.is_dir():
            print("--column NAME=KIND and --task overrule what follows.")
        estimator = _fit_estimator(data, options)
    if options.search:
        settings = [f"{name}={value}" for name, value in estimator.network_.items()]
        print("The search chose", ", ".join(settings))
    _print_scores(estimator, data.task, searched=bool(options.search))
    _print_doubtful_labels(estimator.doubtful_labels_)

    # With this, `predict` finds its way in a file that has no header, or still has the targets.
    source = {
        "names": list(data.table.columns),
        "targets": data.targets,
        "header": data.layout.header,
    }
    estimator.save(options.out, metadata=source)
    print(f"Saved {options.out}")
    if options.report:
        _report.write(options.report, estimator, data, options.data.name, notes)
        print(f"Saved {options.report}")


def _check_outputs(options: Namespace) -> None:
    if options.out.suffix != ".keras":
        raise ValueError(f"--out must be a .keras file in an existing folder: {options.out}")
    inputs = [options.data, options.classes, *options.labels]
    _options.check_output("--out", options.out, *inputs)
    _options.check_output("--report", options.report, options.out, *inputs)


def _what_was_read(data: _training_data.Training) -> str:
    """Such as "90 rows of the sheet May, from row 3"."""
    layout = data.layout
    text = f"{len(data.table):,} rows"
    if layout.sheet:
        text += f" of the sheet {layout.sheet}"
    if layout.skip_rows:
        line_or_row = data.table.index.name
        text += f", from {line_or_row} {layout.skip_rows + 1}"
    if not layout.header:
        text += ", with no header (--header overrules that)"
    return text


def _fit_estimator(data: _training_data.Training, options: Namespace) -> _held_out.Estimator:
    arguments = {
        "search": options.search,
        "random_state": options.seed,
        "verbose": True,
        **data.arguments,
    }
    if data.task == "regression":
        return SAERegressor(unlabeled=None, **arguments).fit(data.x, data.y)
    if data.task == "classification":
        return SAEClassifier(classes=data.classes, unlabeled=None, **arguments).fit(data.x, data.y)
    tags = data.y
    if tags is None:
        tags = pd.Series([None] * len(data.table), data.table.index, name=data.targets[0])
    return SAEMultiLabelClassifier(classes=data.classes, **arguments).fit(data.x, tags)


def _print_scores(estimator: _held_out.Estimator, task: str, searched: bool) -> None:
    measure = _held_out.MEASURES[task]
    scores = measure.titled_scores(estimator)
    rows = estimator.held_out_scores_["rows"]
    if rows == 0:
        print(
            "No held-out score: no row has a label, so the model rests on the classes' names "
            "alone. `keras-sae suggest` picks the rows to label."
        )
        return
    if not scores:
        print(f"No held-out score: {rows:,} labels are too few, or too few a class.")
        return
    print(f"Held-out {measure.name}, by cross-validation over {rows:,} labeled rows:")
    for title, score in scores.items():
        print(f"  {title:<21}{measure.format(score):>7}")
    if searched:
        print("  The search saw the same labels, so the first figure may be a little high.")


def _print_doubtful_labels(doubtful: pd.DataFrame) -> None:
    if len(doubtful) == 0:
        return
    print(f"Labels to check, since the other labels disagree most ({len(doubtful):,} in all):")
    for row in range(min(len(doubtful), _MOST_DOUBTFUL)):
        label = _held_out.shown_label(doubtful["label"].iloc[row])
        prediction = _held_out.shown_label(doubtful["prediction"].iloc[row])
        print(f"  {_tables.place(doubtful.index, row)}: labeled {label}, predicted {prediction}")
