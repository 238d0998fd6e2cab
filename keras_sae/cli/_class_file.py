"""The file that `--classes` names: a class a line, and after the first colon its description."""

from pathlib import Path


def read(path: Path) -> dict[str, str]:
    """An estimator's `classes`. A class with no description has ""."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8. Save it as UTF-8 text.") from None
    classes: dict[str, str] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        name, _, description = map(str.strip, line.partition(":"))
        if not name:
            raise ValueError(f"Line {number} of {path} has no name before its colon.")
        if name in classes:
            raise ValueError(f"Line {number} of {path} repeats the class {name!r}.")
        classes[name] = description
    if not classes:
        raise ValueError(f"{path} names no class. Write one on each line.")
    return classes
