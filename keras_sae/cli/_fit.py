"""`keras-sae fit`."""

import math
import sys
from argparse import Namespace
from typing import Any

from keras_sae import _tables
from keras_sae.cli import _options, _report, _training_data
from keras_sae.estimators import SAEClassifier, SAERegressor

_MOST_DOUBTFUL = 25


def run(options: Namespace) -> None:
    out, inputs = options.out, (options.data, *options.labels)
    if out.suffix != ".keras":
        raise ValueError(f"--out must be a .keras file in an existing folder: {out}")
    _options.check_output("--out", out, *inputs)
    _options.check_output("--report", options.report, out, *inputs)
    with _options.printing_notes(sys.stdout) as notes:
        data = _training_data.read(options, needs_labels=True)
        layout = data.layout
        start = f", from {data.table.index.name} {layout.skip_rows + 1}" if layout.skip_rows else ""
        sheet = f" of the sheet {layout.sheet}" if layout.sheet else ""
        header = "" if layout.header else ", with no header (--header overrules that)"
        print(
            f"Read {len(data.table):,} rows{sheet}{start}{header}. Target: "
            f"{', '.join(data.targets)}."
        )
        if not options.data.is_dir():
            print("--column NAME=KIND and --task overrule what follows.")
        kind = SAEClassifier if data.task == "classification" else SAERegressor
        own = {"search": options.search, "random_state": options.seed, "verbose": True}
        estimator = kind(unlabeled=None, **data.arguments, **own).fit(data.x, data.y)
    if options.search:
        print("The search chose", ", ".join(f"{k}={v}" for k, v in estimator.network_.items()))
    _print_scores(estimator.held_out_scores_, data.task, bool(options.search))
    _print_doubts(estimator.doubtful_labels_)
    source = {"names": list(data.table.columns), "targets": data.targets, "header": layout.header}
    estimator.save(out, metadata=source)
    print(f"Saved {out}")
    if options.report:
        _report.write(options.report, estimator, data, options.data.name, notes)
        print(f"Saved {options.report}")


def _print_scores(scores: dict[str, Any], task: str, searched: bool) -> None:
    if math.isnan(scores["model"]):
        print(f"No held-out score: {scores['rows']:,} labels are too few, or too few a class.")
        return
    measure, form, names = _report.MEASURES[task]
    print(f"Held-out {measure}, by cross-validation over {scores['rows']:,} labeled rows:")
    for key, title in names.items():
        print(f"  {title:<21}{scores[key]:>7{form}}")
    if searched:
        print("  The search saw the same labels, so the first figure may be a little high.")


def _print_doubts(doubtful: Any) -> None:
    if len(doubtful):
        print(f"Labels to check, since the other labels disagree most ({len(doubtful):,} in all):")
    for row in range(min(len(doubtful), _MOST_DOUBTFUL)):
        label, prediction = (
            _report.shown(doubtful[name].iloc[row]) for name in ("label", "prediction")
        )
        print(f"  {_tables.place(doubtful.index, row)}: labeled {label}, predicted {prediction}")
