"""Audits after `suggest`, the rows that can be accepted, and a regression's intervals."""

import contextlib
import io
import re
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from keras_sae import cli, labeling
from keras_sae.estimators import SAEClassifier, SAERegressor
from tuning.common import Experiment, Scores, calibration_error, only_at, parser, percent_right
from tuning.experiments import embedded_data, table_data
from tuning.experiments.embedded_data import Rows

DRAWS = 3
TABLE_SPLITS = 5
ROUNDS = 3
LABELS_A_ROUND = {"banking77": 154, "cifar10": 20}
AUDITS = 20  # of each model, since one is mostly luck
AUDIT_ROWS = 100
GOOD_ERROR = 5
ACCURACY = 0.95
COVERAGE = 0.9
SIMULATED_AUDITS = 100
SIMULATED_ROWS = 50
SIMULATED_TABLES = ("digits", "german_credit")
_REST_ROWS = 2000
_CIFAR_ROWS = 2000
_CIFAR_TEST_ROWS = 1000
_INTERVAL = re.compile(r"between ([\d.]+)% and ([\d.]+)%")


def _suggested(x: Rows | pd.DataFrame, y: np.ndarray, count: int, draw: int) -> np.ndarray:
    """The labels after some rounds of `suggest`, with -1 for the other rows."""
    rows = np.empty(0, int)
    for _ in range(ROUNDS):
        more = labeling.suggest(x, only_at(y, rows), count, seed=draw, unlabeled=-1)
        rows = np.r_[rows, more]
    return only_at(y, rows)


def _acceptance(classifier: SAEClassifier, probabilities: np.ndarray, y: np.ndarray) -> Scores:
    is_accepted = probabilities.max(1) >= classifier.confidence_for(ACCURACY)
    is_right = classifier.classes_[probabilities.argmax(1)] == y
    accuracy = is_right[is_accepted].mean() if is_accepted.any() else np.nan
    return {"accepted": 100 * float(is_accepted.mean()), "right": 100 * float(accuracy)}


def _trust(classifier: SAEClassifier, x: Rows, y: np.ndarray) -> Scores:
    probabilities = classifier.predict_proba(x)
    places = pd.Index(classifier.classes_).get_indexer(y)  # a class may have got no label
    error = calibration_error(probabilities, places)
    acceptance = _acceptance(classifier, probabilities, y)
    return {
        "accuracy": percent_right(probabilities.argmax(1), places),
        "error": error,
        "is_calibrated": 100 * (error < GOOD_ERROR),
        **acceptance,
        "falls_short": 100 * (acceptance["right"] < 100 * ACCURACY),
    }


def _rows_at(x: Rows, rows: np.ndarray) -> Rows:
    return [x[row] for row in rows] if isinstance(x, list) else x[rows]


def after_rounds(folder: Path, name: str, draw: int) -> Scores:
    """On the test rows and on the rest of the table, before an audit and after the mean one."""
    data = embedded_data.load(name, folder)
    rng = np.random.default_rng(draw)
    if name == "cifar10":
        # Of so few rows, `suggest` picks the same ones whatever its seed.
        photos = rng.permutation(len(data.y))[:_CIFAR_ROWS]
        data = data._replace(x=np.asarray(data.x)[photos], y=data.y[photos])
        test = slice(_CIFAR_TEST_ROWS)
        data = data._replace(x_test=data.x_test[test], y_test=data.y_test[test])
    x, x_test = data.for_estimator()
    labels = _suggested(x, data.y, LABELS_A_ROUND[name], draw)
    classifier = SAEClassifier(unlabeled=-1, random_state=0).fit(x, labels)
    unlabeled = rng.permutation(np.flatnonzero(labels < 0))
    rest, auditable = np.split(unlabeled, [min(_REST_ROWS, len(unlabeled) // 2)])
    judged = {"test": (x_test, data.y_test), "rest": (_rows_at(x, rest), data.y[rest])}

    runs = [{f"{part}_before": _trust(classifier, *rows) for part, rows in judged.items()}]
    for _ in range(AUDITS):
        audit = rng.choice(auditable, AUDIT_ROWS, replace=False)
        classifier.calibrate(_rows_at(x, audit), data.y[audit])
        runs.append({f"{part}_after": _trust(classifier, *rows) for part, rows in judged.items()})
    means = pd.json_normalize(runs, sep="_").mean().to_dict()
    return {"cross_validated": 100 * classifier.held_out_scores_["model"], **means}


def on_a_table(folder: Path, name: str, draw: int) -> Scores:
    """From random labels and no audit: the intervals' coverage, or the accepted rows."""
    *_, split = table_data.splits(name, folder, draw + 1)
    if name not in table_data.REGRESSION:
        classifier = SAEClassifier(unlabeled=-1, steps=0, random_state=0).fit(split.x, split.y)
        return _acceptance(classifier, classifier.predict_proba(split.x_test), split.y_test)
    regressor = SAERegressor(steps=0, random_state=0).fit(split.x, split.y)
    low, high = regressor.predict_interval(split.x_test, coverage=COVERAGE)
    is_covered = (low <= split.y_test) & (split.y_test <= high)
    width = (high - low).mean() / split.y_test.std()
    return {"covered": 100 * float(is_covered.mean()), "width": float(width)}


def _run(*arguments: object) -> str:
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        status = cli.main([str(argument) for argument in arguments])
    if status:
        raise RuntimeError(printed.getvalue())
    return printed.getvalue()


def simulated_audits(folder: Path, name: str, draw: int) -> Scores:
    """How often `keras-sae evaluate` holds the accuracy on all the rows that have no label."""
    x, y = table_data.load(name, folder)
    labels = _suggested(x, y, count=20, draw=draw)
    is_open = labels < 0
    table = x.assign(id=range(len(x)), target=np.where(is_open, "", labels.astype(str)))
    held = 0
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        table.to_csv("table.csv", index=False)
        source = ("table.csv", "--target", "target", "--id", "id")
        _run("fit", *source, "--task", "classification", "--out", "model.keras")
        _run("predict", "model.keras", "table.csv", "--out", "predictions.csv")
        predictions = pd.read_csv("predictions.csv")["prediction"].to_numpy()
        truth = percent_right(predictions[is_open], y[is_open])
        for seed in range(SIMULATED_AUDITS):
            path = f"audit_{seed}.csv"
            drawing = ("--audit", "--count", SIMULATED_ROWS, "--seed", seed, "--out", path)
            _run("suggest", *source, "--task", "classification", *drawing)
            sheet = pd.read_csv(path)
            sheet.assign(target=y[sheet["id"]]).to_csv(path, index=False)
            printed = _run("evaluate", "model.keras", "table.csv", "--labels", path)
            low, high = map(float, _INTERVAL.findall(printed)[0])
            held += low <= truth <= high
    return {"accuracy": truth, "held": held}


def runs(tables: Path, texts: Path) -> dict[str, tuple[Callable[[int], Scores], int]]:
    """From a draw to its scores, and the number of draws, by the name of the result file."""
    found: dict[str, tuple[Callable[[int], Scores], int]] = {}
    for name in LABELS_A_ROUND:
        found[f"rounds_{name}"] = partial(after_rounds, texts, name), DRAWS
    for name in (*table_data.REGRESSION, *table_data.CLASSIFICATION):
        found[f"table_{name}"] = partial(on_a_table, tables, name), TABLE_SPLITS
    for name in SIMULATED_TABLES:
        found[f"simulated_{name}"] = partial(simulated_audits, tables, name), 1
    return found


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("tables", type=Path, help="holds the tables")
    arguments.add_argument("texts", type=Path, help="holds the text files of `embedded_data`")
    arguments.add_argument("--only", nargs="+", default=[""], help="the starts of runs' names")
    options = arguments.parse_args()
    experiment = Experiment("audits", options.out)
    for name, (run, draws) in runs(options.tables, options.texts).items():
        if name.startswith(tuple(options.only)):
            for draw in experiment.missing(name, "draw", range(draws)):
                experiment.record(name, draw=draw, **run(draw))


if __name__ == "__main__":
    main()
