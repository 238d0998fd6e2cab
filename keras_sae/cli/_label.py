"""`keras-sae label`: the project that its arguments mean, and the page for it."""

import contextlib
import shlex
import sys
from argparse import Namespace
from datetime import UTC, datetime
from pathlib import Path

from keras_sae._page import Server
from keras_sae.cli import _flags, _projects
from keras_sae.labeling import Project
from keras_sae.labeling.for_commands import is_project

_DIGITS = Path("keras_sae_digits")
_SUFFIX = ".project"


def label(flags: Namespace) -> None:
    with _flags.printing_notes(sys.stderr):
        folder = _prepared_folder(flags)
    server = Server(Project(folder, labeler=flags.labeler), flags.port, _flags.FlagSpelling())
    print(
        f"Labeling {folder}. Open this link, and stop with Ctrl+C:\n\n  {server.link}\n", flush=True
    )
    opening = server.in_browser() if flags.browser else contextlib.nullcontext()
    with opening, contextlib.suppress(KeyboardInterrupt):
        server.run()
    print(f"\nTo go on: {shlex.join(['keras-sae', 'label', str(folder)])}")


def _prepared_folder(flags: Namespace) -> Path:
    """Of a project, which is made if there is none."""
    if flags.data and is_project(flags.data):
        if flags.project:
            raise ValueError(f"{flags.data} is a project already. Leave out --project.")
        folder = flags.data
    else:
        folder = flags.project or (_beside(flags.data) if flags.data else _DIGITS)
    if is_project(folder):
        if flags.data not in (None, folder):
            _check_source(folder, flags.data)
        _projects.opened(folder, flags)
    elif flags.data:
        _projects.created(folder, flags)
    elif flags.target:
        raise ValueError("Name the table whose column --target is.")
    else:
        _create_digits(folder, flags)
    return folder


def _beside(data: Path) -> Path:
    data = data if data.name not in ("", "..") else data.resolve()
    return data.with_name(data.name + _SUFFIX)


def _check_source(folder: Path, data: Path) -> None:
    changed = datetime.fromtimestamp(int(data.stat().st_mtime), UTC)
    steps = Project(folder).ledger.steps("add_rows")
    own = [step for step in steps if step.details["source"]["name"] == data.name]
    adding = shlex.join(["keras-sae", "add", str(folder), "--rows", str(data)])
    if not own:
        raise ValueError(
            f"{folder} holds other rows than {data}. Choose another --project, or run {adding}"
        )
    if changed > datetime.fromisoformat(own[-1].time):
        print(
            f"{data} has changed since it was read. For its new rows, run {adding}", file=sys.stderr
        )


def _create_digits(folder: Path, flags: Namespace) -> None:
    from sklearn.datasets import load_digits

    rows = load_digits(as_frame=True).data.astype(int)
    Project.create(folder, rows, target="digit", classes=list(range(10)), labeler=flags.labeler)
