"""The commands that make and change a project, and how any command gets its project."""

import sys
from argparse import Namespace
from pathlib import Path

from keras_sae._prediction import Predictor
from keras_sae.cli import _flags
from keras_sae.labeling import Project, for_commands
from keras_sae.labeling.for_commands import is_project, own_files


def new(flags: Namespace) -> None:
    with _flags.printing_notes(sys.stdout):
        project = created(flags.project, flags)
    print(project.status())


def add(flags: Namespace) -> None:
    if not (flags.rows or flags.labels):
        raise ValueError("Say what to add: --labels SHEET or --rows DATA")
    project = Project(flags.project, labeler=flags.labeler)
    with _flags.printing_notes(sys.stdout):
        for path in flags.rows:
            count = project.add_rows(path, reading=_flags.reading(flags))
            print(f"Added {count:,} new rows of {path}.")
        _add_labels(project, flags.labels, flags.label_column, flags.bulk)


def status(flags: Namespace) -> None:
    project = Project(flags.project)
    print(project.history.to_string() if flags.history else project.status())


def undo(flags: Namespace) -> None:
    print(f"Undone: {Project(flags.project, labeler=flags.labeler).undo(flags.step)}.")


def classes(flags: Namespace) -> None:
    project = Project(flags.project, labeler=flags.labeler)
    if bool(flags.split) != bool(flags.out):
        raise ValueError("--split writes the class's rows to --out SHEET. Give both.")
    _flags.check_output("--out", flags.out)
    for_commands.require_new(flags.out)
    for line in flags.add:
        name, _, description = line.partition(":")
        project.add_class(name, description.strip())
    for old, new_name in flags.rename:
        project.rename_class(old, new_name)
    if flags.split:
        rows = project.split_class(flags.split, flags.into)
        project.write_sheet(rows, flags.out)
        print(f"Label the {len(rows):,} rows of {flags.out} again, and add them.")
    for name, count in project.status().by_class.items():
        print(f"{count:>7,}  {name}")


def inputs(flags: Namespace, *paths: Path | None) -> list[Path | None]:
    """The files that no output may overwrite, with those of any project among `paths`."""
    of_projects = [file for path in paths if path and is_project(path) for file in own_files(path)]
    return [*paths, *of_projects, getattr(flags, "classes", None), *flags.labels]


def created(folder: Path, flags: Namespace) -> Project:
    project = Project.create(
        folder,
        flags.data,
        target=flags.target,
        id=flags.id,
        seed=flags.seed or 0,
        labeler=flags.labeler,
        **_flags.settings(flags),
    )
    print(f"Made {folder}.")
    _add_labels(project, flags.labels, flags.label_column, bulk=False)
    return project


def opened(folder: Path, flags: Namespace) -> Project:
    """A project, which keeps whatever the flags tell it."""
    project = Project(folder, labeler=flags.labeler, verbose=True)
    settings = project.ledger.settings()
    if flags.target not in (None, settings.targets) or flags.id not in (None, settings.id):
        raise ValueError("A project keeps its --target and its --id. Leave them out.")
    project.configure(seed=getattr(flags, "seed", None), **_flags.settings(flags))
    for path in flags.labels:
        project.add_labels(path, label_column=flags.label_column)
    return project


def to_train(flags: Namespace, *, needs_labels: bool, opens_photos: bool) -> Project:
    """The project that the flags name, or one in memory for their table."""
    if is_project(flags.data):
        return opened(flags.data, flags)
    given = for_commands.checked_settings(**_flags.settings(flags))
    settings = for_commands.settings_for(flags.data, flags.target, flags.id, flags.seed or 0, given)
    needs_labels = needs_labels and not settings.classes
    return for_commands.of_files(
        _files(flags, flags.data), settings, needs_labels=needs_labels, opens_photos=opens_photos
    )


def for_model(model: Predictor, data: Path, flags: Namespace, *, needs_labels: bool) -> Project:
    """The table with its labels, to compare with a saved model."""
    given = for_commands.checked_settings(**_flags.settings(flags))
    files = _files(flags, data)
    return for_commands.for_model(
        model, files, flags.target, flags.id, given, needs_labels=needs_labels
    )


def set_flags(model: Predictor, flags: Namespace) -> None:
    """Those of a model's fit describe its file. What holds for another too is in the model."""
    kept = {name: value for name, value in (model.reading or {}).items() if name == "last_year"}
    given = for_commands.checked_settings(**_flags.settings(flags))
    model.reading = kept | given.get("reading", {})
    model.encoders = _flags.encoders(flags.encoder)
    model.verbose = True


def _files(flags: Namespace, data: Path) -> for_commands.Files:
    layout = for_commands.layout_in(_flags.reading(flags))
    return for_commands.Files(data, layout, flags.labels, flags.label_column)


def _add_labels(project: Project, paths: list[Path], label_column: str | None, bulk: bool) -> None:
    for path in paths:
        added = project.add_labels(path, label_column=label_column, bulk=bulk)
        print(f"Added {added.labels:,} labels of {path}.")
