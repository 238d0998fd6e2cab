"""`keras-sae fit`: train an estimator on a table or on photos, say how it does, and save it."""

import sys
from argparse import Namespace

import numpy as np
import pandas as pd

from keras_sae._utils.warnings import warn
from keras_sae.cli import (
    _audit,
    _evaluate,
    _evidence,
    _held_out,
    _options,
    _report,
    _saved_model,
    _training_data,
    _verdict,
)
from keras_sae.estimators import SAEClassifier, SAEMultiLabelClassifier, SAERegressor

_MOST_DOUBTFUL = 25  # labels to print; the report has room for more


def run(options: Namespace) -> None:
    _check_outputs(options)
    with _options.printing_notes(sys.stdout) as notes:
        data = _training_data.read(options, needs_labels=True)
        print(f"Read {_what_was_read(data)}. Target: {', '.join(data.targets)}.")
        if not options.data.is_dir():
            print("--column NAME=KIND and --task overrule what follows.")
        is_audited = _held_out_audit(data, options)
        training = data.with_labels_of(~is_audited)
        estimator = fit_estimator(training, options.seed, options.search)
        is_calibrated = False
        evidence: _evidence.Evidence | None
        if is_audited.any():
            audit = data.with_labels_of(is_audited)
            is_calibrated = _calibrate(estimator, audit)
            evidence = _evaluate.scored(estimator, audit, "audit")
        else:
            evidence = _evidence.by_cross_validation(estimator, training)
    if options.search:
        settings = [f"{name}={value}" for name, value in estimator.network_.items()]
        print("The search chose", ", ".join(settings))
    if evidence:
        print(*_verdict.sentences(evidence), sep="\n")
    _print_scores(estimator, data.task, searched=bool(options.search))
    _print_doubtful_labels(estimator.doubtful_labels_, data)

    rests_on_chosen = _evidence.are_chosen(training) and not is_calibrated
    estimator.save(options.out, metadata=_saved_model.metadata(training, options, rests_on_chosen))
    print(f"Saved {options.out}")
    if options.report:
        _report.write(options.report, estimator, data, evidence, options.data.name, notes)
        print(f"Saved {options.report}")


def _check_outputs(options: Namespace) -> None:
    inputs = [options.data, options.classes, *options.labels]
    _options.check_model_output(options.out, *inputs)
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


def _held_out_audit(data: _training_data.Training, options: Namespace) -> np.ndarray:
    if options.train_on_audit:
        return np.zeros(len(data.table), bool)
    is_audited = _audit.to_hold_out(data)
    if is_audited.any():
        print(f"The audit's {is_audited.sum():,} labels are held out, to score and to calibrate.")
        _audit.warn_of_gaps(data)
    return is_audited


def _calibrate(estimator: _held_out.Estimator, audit: _training_data.Training) -> bool:
    """Return whether the audit could. One that cannot must not cost the model."""
    try:
        _evaluate.calibrate(estimator, audit)
    except ValueError as error:
        warn(f"The audit could not calibrate the model. {error}")
        return False
    return True


def fit_estimator(data: _training_data.Training, seed: int, search: int = 0) -> _held_out.Estimator:
    arguments = {"search": search, "random_state": seed, "verbose": True, **data.arguments}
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


def _print_doubtful_labels(doubtful: pd.DataFrame, data: _training_data.Training) -> None:
    if len(doubtful) == 0:
        return
    print(f"Labels to check, since the other labels disagree most ({len(doubtful):,} in all):")
    for doubt in doubtful.head(_MOST_DOUBTFUL).itertuples():
        place = data.origins.place(data.table.index.get_loc(doubt.Index))
        label = _held_out.shown_label(doubt.label)
        print(f"  {place}: labeled {label}, predicted {_held_out.shown_label(doubt.prediction)}")
