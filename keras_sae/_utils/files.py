"""Writing a file whole, or not at all."""

import contextlib
import errno
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

SCRATCH_PREFIX = ".partial-"
# On Windows a file keeps its folder's rights when it leaves, so there it gets the usual ones.
_SCRATCH_MODE = 0o777 if os.name == "nt" else 0o700


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder for files that are then moved into `parent`. Nobody else can look into it."""
    folder = parent / f"{SCRATCH_PREFIX}{uuid.uuid4().hex}"
    folder.mkdir(_SCRATCH_MODE)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def require_writable(path: Path) -> None:
    """Raise now the `OSError` that `whole_or_absent` would raise, or a write to the file."""
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    if path.is_file() or not path.exists():
        with scratch_folder(Path(os.path.realpath(path)).parent) as folder:
            (folder / path.name).touch()


@contextlib.contextmanager
def whole_or_absent(path: Path, suffix: str | None = None) -> Iterator[Path]:
    """Yield a path to write to, whose content becomes that of `path` if all goes well.

    A link is followed, a file keeps its permissions, and a pipe or a device is written to.
    The yielded path ends in `suffix`, or as `path` does, for writers that choose a format by it.
    """
    is_special = path.exists() and not path.is_file()
    target = Path(os.path.realpath(path))
    parent = Path(tempfile.gettempdir()) if is_special else target.parent  # for the rename
    with scratch_folder(parent) as folder:
        partial = folder / f"partial{suffix or path.suffix}"
        yield partial
        if is_special:
            with partial.open("rb") as source, path.open("wb") as sink:
                shutil.copyfileobj(source, sink)
            return
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
