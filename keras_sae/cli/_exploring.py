"""`groups`, `search` and `remaining`, which look through the rows with no model."""

import sys
from argparse import Namespace

import pandas as pd

from keras_sae import _tables
from keras_sae.cli import _flags, _projects
from keras_sae.labeling import Project, for_commands

_NO_TARGET = "(no target)"  # a table that is only looked through needs none


def groups(flags: Namespace) -> None:
    with _flags.printing_notes(sys.stderr):
        project = _project(flags)
        found = project.groups(flags.count)
        if flags.out:
            _write_members(found, project, flags)
    rows = found["size"].sum()
    unit = project.rows.index.name or "row"
    for group in found.itertuples():
        print(f"{group.Index}. {group.size:,} rows ({group.size / rows:.0%}): {group.telling}")
        print(f"   {unit} {group.typical[0]}: {group.example}")


def search(flags: Namespace) -> None:
    with _flags.printing_notes(sys.stderr):
        project = _project(flags)
        rows = project.search(flags.text, like=_liked(project, flags), count=flags.count)
        with _tables.writer(flags.out, flags.verbatim) as write:
            write(_with_ids(rows.drop(columns="similarity")), rows[["similarity"]])


def remaining(flags: Namespace) -> None:
    with _flags.printing_notes(sys.stderr):
        print(Project(flags.project).remaining(flags.name))


def _project(flags: Namespace) -> Project:
    _flags.check_output("--out", flags.out, *_projects.inputs(flags, flags.data))
    _tables.check_writable(flags.out)
    if not (flags.target or for_commands.is_project(flags.data) or flags.data.is_dir()):
        flags.target = [_NO_TARGET]
    return _projects.to_train(flags, needs_labels=False, opens_photos=True)


def _liked(project: Project, flags: Namespace) -> list[object]:
    """Without a project, rows go by their lines in the file, but the user names them by --id."""
    if project.folder or not (flags.like and flags.id):
        return flags.like
    ids = project.rows[flags.id].astype("str").str.strip()
    if unknown := set(flags.like) - set(ids):
        raise ValueError(f"The table has no row with the id {unknown.pop()!r}.")
    return ids.index[ids.isin(flags.like)].tolist()


def _write_members(found: pd.DataFrame, project: Project, flags: Namespace) -> None:
    members = found["rows"].explode()
    rows = project.rows.loc[members.tolist()].rename(columns={"group": "group_input"})
    with _tables.writer(flags.out, flags.verbatim) as write:
        write(_with_ids(rows), pd.DataFrame({"group": members.index}, rows.index))


def _with_ids(rows: pd.DataFrame) -> pd.DataFrame:
    name = rows.index.name or "row"
    ids = rows.index.to_series(name=f"{name}_id" if name in rows else name)
    return pd.concat([ids, rows], axis=1)
