"""From labels as a user gives them to the entries of the log, which holds each as it was typed."""

import contextlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from difflib import get_close_matches
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._tables.labels import arrays, inference, tag_input
from keras_sae._tables.labels.marks import DOUBTFUL_MARKS
from keras_sae._utils.warnings import option, silenced, warn
from keras_sae.labeling._settings import Settings

Label: TypeAlias = str | float

NO_TAGS = "[]"
_MOST_NAMED = 10  # labels or rows, in a message
_MOST_PLACES = 3


class Answer(NamedTuple):
    """A label for one target of one row, by their numbers. None removes a label."""

    row: int
    target: int
    label: Label | None
    labeler: str = ""  # if it is not whoever adds it
    place: str | None = None  # such as "row 7 of first.xlsx"


def as_label(value: Any) -> Label:
    """A gap is "". A fraction stays a float, which no notation can misread."""
    if isinstance(value, Mapping):
        value = arrays.items(value)
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if pd.api.types.is_list_like(value):
        return json.dumps([item.item() if isinstance(item, np.generic) else item for item in value])
    if pd.isna(value):
        return ""
    if isinstance(value, pd.Timedelta):
        return value.total_seconds()
    if isinstance(value, float | np.floating) and not float(value).is_integer():
        return float(str(value))  # a float32 by its shortest digits
    return _tables.as_text(value).strip()


def are_tags(labels: pd.DataFrame) -> bool:
    """Whether they are several columns of booleans, or Python's lists of more tags or of none."""
    if labels.shape[1] > 1:
        return all(pd.api.types.infer_dtype(values) == "boolean" for _, values in labels.items())
    values = labels.to_numpy().ravel()
    return any(isinstance(v, list | tuple | set | np.ndarray) and len(v) != 1 for v in values)


def is_minus_one_a_label(labels: pd.DataFrame, earlier: Callable[[], Iterable[Label]]) -> bool:
    """Whether the project's earlier labels show that a -1 among these is no mark."""
    new = pd.to_numeric(pd.Series(labels.map(as_label).to_numpy().ravel()), errors="coerce")
    if not (new == -1).any():
        return False
    old = pd.to_numeric(pd.Series(earlier(), dtype=object), errors="coerce").dropna()
    return bool(((old < 0) | (old % 1 > 0)).any()) or {*old, *new.dropna()} == {-1, 1}


def by_id(
    labels: Mapping[Any, Any] | pd.Series | pd.DataFrame, settings: Settings, column: str | None
) -> pd.DataFrame:
    """With the ids as its index, a column for some or all targets, and any others that it had."""
    targets = settings.targets
    if isinstance(labels, Mapping):
        ids = pd.Index(list(labels), object, name="id")
        labels = pd.Series(list(labels.values()), ids, object)
    if isinstance(labels, pd.Series):
        if len(targets) > 1 and labels.name not in targets:
            raise ValueError(f"Give the labels as a DataFrame with the columns {targets}.")
        return labels.to_frame(labels.name if len(targets) > 1 else targets[0])
    if not isinstance(labels, pd.DataFrame):
        raise TypeError(
            "`labels` must be a dict or a Series by id, a DataFrame, or a file. Received: "
            f"{type(labels).__name__}"
        )
    if settings.id in labels:
        labels = labels.set_index(settings.id)
    if column and len(targets) > 1:
        raise ValueError(f"With several targets there is no {option('label_column')}.")
    if not set([column] if column else targets) & set(labels):
        raise ValueError(
            f"`labels` has no column {column or targets[0]!r}. Say {option('label_column')}."
        )
    return labels.assign(**{targets[0]: labels[column]}) if column else labels


def of_column(values: pd.Series, settings: Settings, is_python: bool = False) -> np.ndarray:
    """A label for each row, and "" for a gap or a mark. In Python, -1 is a mark among classes."""
    if values.dtype == "str":
        labels = values.fillna("").str.strip().to_numpy(object)
    else:
        cells = values.to_numpy() if values.dtype == "float32" else values.astype(object)
        labels = np.array([as_label(value) for value in cells], object)
    distinct = pd.Series(pd.unique(labels), dtype=object)
    has_quantities = settings.task == "regression" or inference.has_fractions(distinct)
    marks = {_tables.folded(mark) for mark in settings.marks}
    if is_python and not has_quantities and _is_minus_one_a_mark(values, settings):
        marks.add("-1")
    found = [label for label in distinct if label and _tables.folded(str(label)) in marks]
    for mark in [] if has_quantities else found:
        warn(f"{mark!r} marks a row with no label; {option('unlabeled')} overrules that.")
    if not settings.has_tags:
        found.append(NO_TAGS)
    return np.where(pd.Series(labels, dtype=object).isin(found), "", labels)


def of_table(
    labels: pd.DataFrame, rows: np.ndarray, settings: Settings, is_python: bool
) -> list[Answer]:
    """`labels` has a column for some targets, and `rows` the number of each of its rows."""
    answers = []
    for target, values in labels.items():
        column = settings.targets.index(target)
        typed = of_column(values, settings, is_python)
        pairs = zip(rows[typed != ""].tolist(), typed[typed != ""], strict=True)
        answers += [Answer(row, column, label) for row, label in pairs]
    return answers


def repeated(answer: object, rows: np.ndarray, settings: Settings) -> list[Answer]:
    """One answer for all these rows. With several targets, it is a dict with a value for each."""
    targets = settings.targets
    values = [answer]
    if len(targets) > 1:
        if not isinstance(answer, Mapping) or set(answer) != set(targets):
            raise ValueError(f"Give the label as a dict with the keys {targets}.")
        values = [answer[target] for target in targets]
    if settings.has_tags and isinstance(answer, list):
        _require_writable_tags(answer, settings)
    answers = []
    for target, value in enumerate(values):
        with silenced():
            (label,) = of_column(pd.Series([value], dtype=object), settings)
        if label == "":
            raise ValueError(f"{value!r} marks a row with no label, so it cannot be one.")
        answers += [Answer(row, target, label) for row in rows.tolist()]
    return answers


def is_doubtful(name: object) -> bool:
    """Whether a file could mean a class by it, or no label."""
    return _tables.spelling_key(name) in (*DOUBTFUL_MARKS, "-1")


def _require_writable_tags(tags: list[object], settings: Settings) -> None:
    """In a sheet, these would read as other tags."""
    for tag in map(str, tags):
        if tag in settings.class_names:
            continue
        if tag_input.SEPARATOR in tag:
            raise ValueError(
                f"{tag!r} cannot be one tag, since {tag_input.SEPARATOR!r} parts tags."
            )
        if _tables.spelling_key(tag) in tag_input.NO_TAGS:
            raise ValueError(f"{tag!r} means that a row has no tags, so it cannot be one.")


def items_of(label: Label, settings: Settings) -> list[str]:
    """Its class, or its tags."""
    text = _tables.as_text(label)
    if settings.has_tags:
        named = {_tables.spelling_key(name) for name in settings.class_names}
        return [str(tag) for tag in tag_input.split(text, named)]
    if text not in settings.class_names:
        with contextlib.suppress(ValueError):  # the labels' reader names a nested list
            return [_tables.as_text(item) for item in arrays.items(text) or [text]]
    return [text]


def meaning_of(label: Label, settings: Settings) -> frozenset[str]:
    """What all spellings of one answer have in common."""
    keeps_case = settings.keeps_case
    return frozenset(_tables.spelling_key(item, keeps_case) for item in items_of(label, settings))


def with_classes_replaced(label: Label, new_names: Mapping[str, str], settings: Settings) -> Label:
    """`new_names` goes by the old ones' spelling keys."""
    old = items_of(label, settings)
    new = [new_names.get(_tables.spelling_key(item, settings.keeps_case), item) for item in old]
    if new == old:
        return label
    if len(new) == 1 and not settings.has_tags:
        return new[0]
    return json.dumps(list(dict.fromkeys(new)))


def by_vote(answers: list[Answer], settings: Settings, name: str) -> list[Answer]:
    """Of several answers for one row, the commonest counts, or else the last."""
    by_cell = defaultdict(list)
    for answer in answers:
        by_cell[answer.row, answer.target].append(answer)
    chosen = []
    disputed = []
    for own in by_cell.values():
        meanings = [meaning_of(answer.label or "", settings) for answer in own if len(own) > 1]
        votes = Counter(meanings)
        if len(votes) > 1:
            own = [own[place] for place in np.argsort([votes[m] for m in meanings], kind="stable")]
            disputed.append(own[-1].place or "an unnamed row")
        chosen.append(own[-1])
    if disputed:
        warn(
            f"{name} has differing labels for {len(disputed):,} row(s). The commonest counts, or "
            f"else the last: {_tables.listed(disputed, _MOST_NAMED)}."
        )
    return chosen


def check(
    answers: list[Answer],
    settings: Settings,
    place_of: Callable[[Answer], str],
    earlier: Callable[[], Iterable[Label]],
    are_quantities: bool,
) -> None:
    """Refuse what no model could train on, before it enters the log.

    `earlier` gives the labels that the project has.
    """
    labels = {answer.label: answer for answer in reversed(answers) if answer.label is not None}
    texts = [label for label in labels if isinstance(label, str)]
    if are_quantities:
        _require_numbers(labels, place_of)
        return
    if len(settings.targets) > 1 or any(text.startswith(("[", "{")) for text in texts):
        _require_readable(labels, settings, place_of)
    if settings.has_tags and any("," in text or "|" in text for text in texts):
        named = {_tables.spelling_key(name) for name in settings.class_names}
        known = [tag for label in earlier() for tag in items_of(label, settings)]
        named |= {_tables.spelling_key(tag) for tag in known}
        tag_input.require_our_separator(texts, named)
    if settings.classes and len(settings.targets) == 1:
        items = [(item, labels[label]) for label in labels for item in items_of(label, settings)]
        typed = pd.Series([item for item, _ in items], dtype=object)
        require_named(typed, settings, lambda row: place_of(items[row][1]))


def require_named(labels: pd.Series, settings: Settings, place_of: Callable[[int], str]) -> None:
    """`labels` has one class or tag an entry, and `place_of` takes its index."""
    if settings.takes_other_classes:
        return
    if others := strangers(labels, settings.class_names, place_of):
        raise ValueError(
            f"Some labels are not in {option('classes')}. Correct them, or add them to it: {others}"
        )


def strangers(
    labels: pd.Series, classes: Collection[object], place_of: Callable[[int], str]
) -> str:
    """Names the labels that are none of the classes. It is "" if there are none."""
    known = {_tables.spelling_key(name) for name in classes}
    others = [label for label in labels.unique() if _tables.spelling_key(label) not in known]
    parts = []
    for label in others[:_MOST_NAMED]:
        near = get_close_matches(str(label), map(str, classes), 1)
        guess = f" (perhaps {near[0]!r})" if near else ""
        parts.append(f"{_tables.shortened(label)}{guess} in {_places(labels, label, place_of)}")
    if len(others) > _MOST_NAMED:
        parts.append(f"and {len(others) - _MOST_NAMED:,} more")
    return "; ".join(parts)


def warn_of_typos(labels: pd.Series, place_of: Callable[[int], str]) -> None:
    for typo in _tables.find_typos(labels):
        warn(f"{typo} See {_places(labels, typo.name, place_of)}.")


def _places(labels: pd.Series, label: object, place_of: Callable[[int], str]) -> str:
    return _tables.listed([place_of(row) for row in labels.index[labels == label]], _MOST_PLACES)


def _is_minus_one_a_mark(values: pd.Series, settings: Settings) -> bool:
    if settings.unlabeled is not None or "-1" in settings.class_names:
        return False
    numbers = {value for value in values if isinstance(value, Real) and value == value}
    return -1 in numbers and numbers != {-1, 1} and min(numbers) == -1


def _require_numbers(labels: Mapping[Label, Answer], place_of: Callable[[Answer], str]) -> None:
    texts = [label for label in labels if isinstance(label, str)]
    cells = _tables.Cells(pd.Series(texts, dtype=object))
    wrong: list[Label] = [label for label in labels if isinstance(label, float) and np.isinf(label)]
    wrong += cells.text[~cells.numbers.is_number].tolist() if texts else []
    if wrong:
        raise ValueError(
            f"The label {_tables.shortened(wrong[0])} in {place_of(labels[wrong[0]])} is no finite "
            f"number, but the project is a regression. If it is none, say {option('task')}."
        )


def _require_readable(
    labels: Mapping[Label, Answer], settings: Settings, place_of: Callable[[Answer], str]
) -> None:
    """The blank row keeps "none" a class, as it is beside unlabeled rows."""
    index = pd.Index([*map(place_of, labels.values()), ""], name="the entry for")
    columns = pd.DataFrame(dict.fromkeys(settings.targets, (*labels, "")), index, dtype=object)
    with silenced():
        read(columns, settings)


def read(columns: pd.DataFrame, settings: Settings) -> _tables.FileLabels:
    """The task and the labels, from each target's column as it was typed."""
    return _tables.read_file_labels(
        columns,
        task=settings.task,
        unlabeled=settings.unlabeled,
        missing=settings.missing,
        classes=settings.class_names,
    )
