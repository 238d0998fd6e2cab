"""Writing a file whole, or not at all."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def whole_or_absent(path: Path, suffix: str | None = None) -> Iterator[Path]:
    """Yield a path to write to, whose content becomes that of `path` if all goes well.

    A link is followed, a file keeps its permissions, and a pipe or a device is written to.
    The yielded path ends in `suffix`, or as `path` does, for writers that choose a format by it.
    """
    is_special = path.exists() and not path.is_file()
    target = Path(os.path.realpath(path))
    parent = None if is_special else target.parent  # a rename needs one file system
    # The folder is its owner's alone, so nobody reads a private file while it is being written.
    with tempfile.TemporaryDirectory(prefix=".", dir=parent) as folder:
        partial = Path(folder) / f"partial{suffix or path.suffix}"
        yield partial
        if is_special:
            with partial.open("rb") as source, path.open("wb") as sink:
                shutil.copyfileobj(source, sink)
            return
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
