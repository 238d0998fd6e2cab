"""What a project is told of its labels and its columns."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self, TypeAlias

from keras_sae import _tables
from keras_sae._tables.labels import marks, names
from keras_sae._utils.arguments import KINDS, TASKS, FilePath, one_of
from keras_sae._utils.warnings import LAYOUT_KEYS, option

Classes: TypeAlias = _tables.ClassNames | FilePath
ClassName: TypeAlias = str | int


@dataclass(frozen=True)
class Settings:
    """They are stored under these names, which are those of `Project.create`'s arguments.

    Attributes:
        classes: Each named class and its description, as pairs, which JSON keeps whole.
        takes_other_classes: Whether a label may be none of the named classes.
        reading: Only how cells are written, since each file has a layout of its own.
    """

    targets: list[str]
    id: str | None = None
    task: str | None = None
    classes: list[tuple[ClassName, str]] = field(default_factory=list)
    takes_other_classes: bool = False
    unlabeled: list[str] | None = None
    column_types: dict[str, str] = field(default_factory=dict)
    reading: dict[str, Any] = field(default_factory=dict)
    encoders: dict[str, list[str]] = field(default_factory=dict)
    seed: int = 0

    def __post_init__(self) -> None:
        one_of("task", self.task, (*TASKS, None))
        if self.classes and self.task == "regression":
            raise ValueError(
                f"A regression has no classes. Leave out {option('classes')} or {option('task')}."
            )
        if self.id in self.targets:
            raise ValueError(
                f"{self.id!r} cannot be both the {option('id')} and a {option('target')}."
            )

    @property
    def class_names(self) -> list[str]:
        return [str(name) for name, _ in self.classes]

    @property
    def is_closed(self) -> bool:
        """Whether a label must be one of the named classes."""
        return bool(self.classes) and not self.takes_other_classes

    @property
    def has_tags(self) -> bool:
        """Whether one cell may hold several labels."""
        return self.task == "multilabel" and len(self.targets) == 1

    @property
    def marks(self) -> list[str]:
        """The text that means no label, beside a blank."""
        if self.unlabeled is not None:
            return self.unlabeled
        return [*_tables.clear_marks_beside(self.class_names), *self.missing]

    @property
    def missing(self) -> Sequence[str]:
        return _tables.Notation.of(self.reading).missing

    @property
    def keeps_case(self) -> bool:
        is_asked = _tables.Notation.of(self.reading).keeps_case(self.targets[0])
        return is_asked or names.differ_by_case(list(self.class_names))

    def are_one_class(self, first: object, second: object) -> bool:
        keys = {_tables.spelling_key(name, self.keeps_case) for name in (first, second)}
        return len(keys) == 1

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A dict gains the new entries, and any other setting is replaced."""
        merged = {
            name: getattr(self, name) | value if isinstance(value, dict) else value
            for name, value in changes.items()
        }
        return replace(self, **merged)


def checked(
    task: str | None,
    classes: Classes | None,
    unlabeled: object,
    column_types: _tables.ColumnTypes | None,
    reading: _tables.Reading | None,
    encoders: _tables.Encoders | None,
) -> dict[str, Any]:
    """Those that were given, as `Settings` holds them."""
    notation = {name: value for name, value in (reading or {}).items() if name not in LAYOUT_KEYS}
    _tables.Notation.of(notation)  # which checks it
    kinds = {
        str(name): one_of("a column's kind", kind, KINDS)
        for name, kind in (column_types or {}).items()
    }
    presets = {kind: _tables.presets_for(kind, encoders or {}) for kind in encoders or {}}
    given = {
        "task": task,
        "classes": None if classes is None else _named_classes(classes),
        "column_types": kinds,
        "reading": notation,
        "encoders": {kind: [os.fspath(one) for one in own] for kind, own in presets.items()},
    }
    found: dict[str, Any] = {name: value for name, value in given.items() if value}
    if unlabeled is not None:
        found["unlabeled"] = [_tables.as_text(mark) for mark in marks.as_list(unlabeled)]
    return found


def layout_in(reading: _tables.Reading | None) -> _tables.Layout:
    given: dict[str, Any] = dict(reading or {})
    return _tables.Layout(**{name: given[name] for name in LAYOUT_KEYS if name in given})


def read_classes(path: Path) -> dict[str, str]:
    """A class a line, and after the first colon its description."""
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


def class_name(name: object) -> ClassName:
    if isinstance(name, Integral) and not isinstance(name, bool):
        return int(name)
    return _tables.as_text(name).strip()


def _named_classes(classes: Classes) -> list[tuple[ClassName, str]]:
    given: Any = read_classes(Path(classes)) if isinstance(classes, str | os.PathLike) else classes
    if not isinstance(given, Mapping):
        given = dict.fromkeys(names.class_names(given))
    names.class_descriptions(given)  # which checks them
    return [(class_name(name), description or "") for name, description in given.items()]
