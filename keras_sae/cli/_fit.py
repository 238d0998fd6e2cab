"""`keras-sae fit`."""

import json
import sys
import textwrap
from argparse import Namespace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from keras_sae.cli import _reading, _target
from keras_sae.estimators import SAEClassifier, SAERegressor, _columns, _labels, _search
from keras_sae.estimators._notation import Notation
from keras_sae.estimators._preparation import Preparation

_READ_AS = {"number": "Numbers", "category": "Categories", "date": "Dates", "ignore": "Left out"}


def run(options: Namespace, layout: _reading.Layout) -> None:
    out, targets = options.out, [name.strip() for name in options.target]
    if out.suffix != ".keras" or not out.parent.is_dir() or out.is_dir():
        raise ValueError(f"--out must be a .keras file in an existing folder: {out}")
    table = pd.concat(_reading.chunks(options.data, layout, targets, optional=targets))
    asked = dict(options.column)
    for name in (*targets, *asked):
        _require(name, table, layout)
    if len(table) < 2:
        raise ValueError(f"The table has {len(table)} row(s).")
    missing = (*_columns.MISSING, *options.missing)
    features = table.drop(columns=targets)
    if features.columns.empty:
        raise ValueError("The table has no column but the target. Check --delimiter.")
    read_as = {
        name: (asked[name], "as asked") if name in asked else _columns.infer(v, missing=missing)
        for name, v in features.items()
    }
    kinds = {name: kind for name, (kind, _) in read_as.items()}
    notation = Notation(options.decimal, options.date_order)
    numbers = [name for name, kind in kinds.items() if kind == "number"]
    _columns.observe(notation, (table[name] for name in (*numbers, *targets)), missing)
    if _ends_in_totals(features[numbers], notation, missing):
        print(f"Left out {table.index.name} {table.index[-1]}, which holds the columns' totals.")
        table, features = table[:-1], features[:-1]
    x = _columns.converted(features, kinds, notation, missing)
    target = _target.read(table[targets], options.task, options.unlabeled, missing, notation)
    summary = _summary(target)
    preparation = Preparation.learn(x, kinds, named=True)
    _describe(len(table), layout, read_as, preparation)
    print(
        f"Target: {', '.join(targets)}. {summary} --task overrules that.", *target.notes, sep="\n"
    )
    sys.stdout.flush()

    kind = SAEClassifier if target.task == "classification" else SAERegressor
    estimator = kind(unlabeled=None, column_types=kinds, random_state=options.seed, verbose=True)
    if options.search:
        rows = preparation.transform(x.iloc[:, preparation.positions])
        found = _search.network(rows, target.values, target.task, options.search, options.seed)
        estimator.set_params(network=found)
        print("The search chose", ", ".join(f"{name}={value}" for name, value in found.items()))
    estimator.fit(x, target.values)
    _report(estimator.held_out_scores_, target.task, bool(options.search))
    source = {
        "names": list(table.columns),
        "targets": targets,
        "header": layout.header,
        "delimiter": layout.delimiter,
    }
    writing = {"missing": options.missing, "notation": vars(notation)}
    record = json.loads(estimator.model_.record) | {"file": source, "writing": writing}
    estimator.model_.record = json.dumps(record)
    estimator.save(out)
    print(f"Saved {out}")


def _require(name: str, table: pd.DataFrame, layout: _reading.Layout) -> None:
    if name in table:
        return
    names = list(table.columns)
    if not layout.header:
        hint = f"With no header, the columns are 1 to {len(names)}. If it has one, say --header."
    elif near := get_close_matches(name, names):
        hint = f"Did you mean {near[0]!r}?"
    else:
        hint = f"Its columns are {_listed(list(map(repr, names)), 12)}."
        hint += " If those are not its names, say --skip-rows, --delimiter or --no-header."
    raise ValueError(f"The table has no column {name!r}. {hint}")


def _ends_in_totals(table: pd.DataFrame, notation: Notation, missing: tuple[str, ...]) -> bool:
    table = table.iloc[:, :20]
    marks = (*missing, "total", "totals", "sum")
    numbers = _columns.converted(table, dict.fromkeys(table, "number"), notation, marks)
    if numbers.empty:
        return False
    numbers = numbers.loc[:, numbers.iloc[-1].notna() & (numbers[:-1].abs() > 0).sum().gt(5)]
    last, rest = numbers.iloc[-1], numbers[:-1]
    is_sum = np.isclose(last, rest.sum(), rtol=1e-4) & (last.abs() > 2 * rest.abs().max())
    return bool(is_sum.sum() > len(last) / 2)


def _summary(target: _target.Target) -> str:
    known = ~pd.isna(target.values).reshape(len(target.values), -1).any(1)
    rows = f"{known.sum():,} labeled and {(~known).sum():,} unlabeled rows"
    if target.task == "regression":
        return f"Regression, from {rows};"
    classes, _ = _labels.classes_of(np.array(target.values[known].tolist()))
    names = _listed([str(name) for name in classes], 12)
    return f"Classification into {len(classes)} classes ({names}), from {rows};"


def _describe(
    rows: int, layout: _reading.Layout, read_as: dict[str, tuple[str, str]], used: Preparation
) -> None:
    start = f", from line {layout.skip_rows + 1}" if layout.skip_rows else ""
    header = "" if layout.header else ", with no header (--header overrules that)"
    print(f"Read {rows:,} rows{start}{header}.")
    for kind, title in _READ_AS.items():
        names = [
            c["name"] + (f" ({read_as[c['name']][1] or c['reason']})" if kind == "ignore" else "")
            for c in used.columns
            if c["kind"] == kind
        ]
        if names:
            text = f"{title}: {_listed(names, 60 if kind == 'number' else 1000)}"
            print(textwrap.fill(text, 100, initial_indent="  ", subsequent_indent="    "))
    print("  To overrule: --column NAME=number, =category, =date or =ignore.")


def _report(scores: dict[str, Any], task: str, searched: bool) -> None:
    measure, form, linear, constant = (
        ("accuracy", ".1%", "logistic regression", "the commonest class")
        if task == "classification"
        else ("R²", ".3f", "ridge regression", "the mean")
    )
    print(f"Held-out {measure}, by cross-validation over {scores['rows']:,} labeled rows:")
    for title, key in (("this model", "model"), (linear, "linear"), (constant, "constant")):
        print(f"  {title:<21}{scores[key]:>7{form}}")
    if searched:
        print("  The search saw the same labels, so the first figure may be a little high.")


def _listed(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" * (len(names) > most))
