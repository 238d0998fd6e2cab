"""`suggest`, `fit`, `evaluate` and `predict`, each on a project or on a table."""

import contextlib
import shlex
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

import pandas as pd

from keras_sae import _prediction
from keras_sae._numerics.scores import MEASURES
from keras_sae._utils.arguments import positive_int
from keras_sae._utils.warnings import warn
from keras_sae.cli import _flags, _projects
from keras_sae.labeling import for_commands
from keras_sae.labeling.for_commands import Estimator, State, Wanted, is_project, shown_label

_STANDARD_INPUT = Path("-")
_MOST_DOUBTFUL = 25  # labels to print; the report has room for more
_HOW_TO_TAG = " (tags joined by ';', or none for no tags; an empty cell stays unlabeled)"
_HOW_TO_TAG_IN_COLUMNS = " (0 or 1 in each; a row with an empty cell stays unlabeled)"


def suggest(flags: Namespace) -> None:
    _flags.check_output("--out", flags.out, *_projects.inputs(flags, flags.data))
    for_commands.require_new(flags.out)
    count = [] if flags.count is None else [positive_int("count", flags.count)]
    if flags.audit and flags.find is not None and not is_project(flags.data):
        raise ValueError("--audit with --find takes a project, which `keras-sae new` makes.")
    with _flags.printing_notes(sys.stderr):
        project = _projects.to_train(flags, needs_labels=False, opens_photos=not flags.audit)
        draw = project.audit if flags.audit else project.suggest
        rows = draw(*count, find=flags.find)
        # Label Studio's tasks may need a fit, which prints.
        with contextlib.redirect_stdout(sys.stderr if flags.out else sys.stdout):
            project.write_sheet(rows, flags.out, verbatim=flags.verbatim)
        state = project.ledger.state()
    print(_how_to_label(flags, state, len(rows)), file=sys.stderr)


def fit(flags: Namespace) -> None:
    if not (flags.out or is_project(flags.data)):
        raise ValueError("Say where to write the model: --out MODEL.keras")
    _check_model_and_report(flags, _projects.inputs(flags, flags.data))
    with _flags.printing_notes(sys.stdout):
        project = _projects.to_train(flags, needs_labels=True, opens_photos=True)
        state = project.ledger.state()
        _print_what_was_read(state, flags.train_on_audit)
        model = project.fit(search=flags.search, train_on_audit=flags.train_on_audit)
        evaluation = project.modeling.evaluation(None)
        if flags.search:
            settings = [f"{name}={value}" for name, value in model.network_.items()]
            print("The search chose", ", ".join(settings))
        if evaluation:
            print(evaluation)
        missing = for_commands.missing_classes(state)
        if not missing:
            _print_scores(model, searched=bool(flags.search))
        elif not evaluation:
            print(missing)
        _print_doubtful_labels(model.doubtful_labels_, state)
        if flags.out:
            model.save(flags.out)
            print(f"Saved {flags.out}")
        if flags.report:
            project.report(flags.report)
            print(f"Saved {flags.report}")
    if project.folder:
        print(f"Next: {project.status().next_step}")


def evaluate(flags: Namespace) -> None:
    from keras_sae import estimators  # they are slow to import

    _check_model_and_report(flags, _projects.inputs(flags, flags.model, flags.data))
    with _flags.printing_notes(sys.stdout):
        model = None
        if flags.data is None:
            project = _projects.opened(_require_project(flags.model), flags)
        else:
            model = estimators.load_supervised(_model_file(flags))
            _projects.set_flags(model, flags)
            project = _projects.for_model(model, flags.data, flags, needs_labels=True)
        calibrated = project.modeling.calibrated(model) if flags.out else None
        model = model and (calibrated or model)
        print(project.modeling.required_evaluation(model))
        if calibrated:
            calibrated.save(flags.out)
            print(f"Saved {flags.out}, calibrated on these labels.")
        if flags.report:
            project.report(flags.report, model)
            print(f"Saved {flags.report}")


def predict(flags: Namespace) -> None:
    _flags.check_output("--out", flags.out, *_projects.inputs(flags, flags.model, flags.data))
    wanted = Wanted(**{field.name: getattr(flags, field.name) for field in fields(Wanted)})
    keep = list(dict.fromkeys(flags.keep))
    with _flags.printing_notes(sys.stderr), _as_file(flags.data) as data:
        with contextlib.redirect_stdout(sys.stderr):  # a project may need a fit, which prints
            if data is None:
                project = _projects.opened(_require_project(flags.model), flags)
                predictions = project.modeling.predictions(wanted, keep)
                rows = project.ledger.state().rows
                data = Path(rows.source.folder) if rows.are_photos else None
            else:
                predictions = _predictions_for(data, flags, wanted, keep)
        summary = predictions.write(flags.out, flags.verbatim, flags.sort_into, data)
    if summary:
        print(summary, file=sys.stderr)


def _predictions_for(
    data: Path, flags: Namespace, wanted: Wanted, keep: list[str]
) -> for_commands.Predictions:
    model = _prediction.load(_model_file(flags))
    _projects.set_flags(model, flags)
    wanted.check(model.task)
    if data.is_dir():
        chunks = for_commands.chunks_of_photos(model, data)
    else:
        layout = for_commands.layout_in(_flags.reading(flags))
        folder = flags.data.parent  # where photos' paths start; for a pipe, the working folder
        chunks = for_commands.chunks_of_file(model, data, folder, layout, keep, flags.target or [])
    own = None
    if flags.keep_labels or flags.labels:
        project = _projects.for_model(model, data, flags, needs_labels=False)
        own = for_commands.own_labels(model, project.ledger.state())
        if own.labels.empty:
            warn("No row has a label to keep.")
    return for_commands.Predictions(model, chunks, wanted, own)


def _require_project(path: Path) -> Path:
    if not is_project(path):
        raise ValueError(f"{path} is no project. After a model, name its data too.")
    return path


def _model_file(flags: Namespace) -> Path:
    for path in (flags.model, flags.data):
        if is_project(path):
            raise ValueError(
                f"{path} is a project, so name it alone. `keras-sae add --rows` gives it more "
                f"rows, and its model for other data is {path / 'model.keras'}."
            )
    return flags.model


def _check_model_and_report(flags: Namespace, inputs: list[Path | None]) -> None:
    _flags.check_model_output(flags.out, *inputs)
    _flags.check_output("--report", flags.report, flags.out, *inputs)


@contextlib.contextmanager
def _as_file(path: Path | None) -> Iterator[Path | None]:
    """For `-`, a copy of standard input, since JSON Lines and labels are read twice."""
    if path != _STANDARD_INPUT:
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input.csv")
        with copy.open("w+b") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
            file.seek(0)
            has_objects = file.read(1) == b"{"
        yield copy.rename(copy.with_suffix(".jsonl")) if has_objects else copy


def _how_to_label(flags: Namespace, state: State, count: int) -> str:
    targets = state.settings.targets
    is_tasks = for_commands.is_for_label_studio(flags.out)
    then = _how_to_hand_back(flags, "EXPORT.json" if is_tasks else str(flags.out or "SHEET"))
    if is_tasks:
        return (
            f"Import these {count:,} tasks into Label Studio, with "
            f"{for_commands.interface_path(flags.out)} as the labeling interface. Label and export "
            f"them, then {then}"
        )
    how = ""
    if state.task == "multilabel":
        how = _HOW_TO_TAG if len(targets) == 1 else _HOW_TO_TAG_IN_COLUMNS
    return f"Fill in {', '.join(targets)} in these {count:,} rows{how}, then {then}"


def _how_to_hand_back(flags: Namespace, filled: str) -> str:
    if is_project(flags.data):
        return f"run {shlex.join(['keras-sae', 'add', str(flags.data), '--labels', filled])}"
    words = [word for sheet in [*flags.labels, filled] for word in ("--labels", str(sheet))]
    if flags.id:
        words += ["--id", flags.id]
    if flags.classes:
        words += ["--classes", str(flags.classes)]
    if flags.task == "multilabel":
        words += ["--task", "multilabel"]
    return f"give `fit` the same table and {shlex.join(words)}"


def _print_what_was_read(state: State, train_on_audit: bool) -> None:
    rows = state.rows
    targets = ", ".join(state.settings.targets)
    print(f"Read {len(rows):,} rows{rows.source.description}. Target: {targets}.")
    if not rows.are_photos:
        print("--column NAME=KIND and --task overrule what follows.")
    is_held_out = for_commands.held_out(state) & (not train_on_audit)
    if audited := (is_held_out & ~state.is_test).sum():
        print(f"The audit's {audited:,} labels are held out, to score and to calibrate.")
    if tested := (is_held_out & state.is_test).sum():
        print(f"The {tested:,} photos in test folders are held out, to score and to calibrate.")


def _print_scores(model: Estimator, searched: bool) -> None:
    measure = MEASURES[model.task]
    scores = measure.titled(model.held_out_scores_)
    rows = model.held_out_scores_["rows"]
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


def _print_doubtful_labels(doubtful: pd.DataFrame, state: State) -> None:
    if len(doubtful) == 0:
        return
    print(f"Labels to check, since the other labels disagree most ({len(doubtful):,} in all):")
    for doubt in doubtful.head(_MOST_DOUBTFUL).itertuples():
        place = state.place(state.rows.cells.index.get_loc(doubt.Index))
        label = shown_label(doubt.label)
        print(f"  {place}: labeled {label}, predicted {shown_label(doubt.prediction)}")
