"""How many rows of a class are still to be found, by a project's audits."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from keras_sae import _tables
from keras_sae._numerics import rare_counts
from keras_sae._utils.warnings import action, option
from keras_sae.labeling import _state
from keras_sae.labeling._sheets import keys
from keras_sae.labeling._state import State
from keras_sae.labeling._store import Step

# A row's chance of being drawn falls as this power of its rank, after the first few.
_DRAWING_POWER = 0.75
_LEVEL_RANKS = 20
# A search has shown that it beats chance once so many of its labels are of the class.
_PROVING_ROWS = 10
_PROVING_SHARE = 0.1


@dataclass(frozen=True, repr=False)
class Remaining:
    """How many unlabeled rows are of a class. It prints as a few sentences.

    Attributes:
        count: The estimate. None until an audit has labels.
        low: The low end of an interval that holds the truth at least nine times in ten.
        high: Its high end. All of the `uncovered_rows` are counted into it.
        found: How many rows are labeled as the class.
        labels: How many labels of audits it rests on.
        uncovered_rows: How many unlabeled rows no audit could draw, or were drawn and skipped.
        summary: All of that in words.
    """

    count: int | None
    low: int
    high: int
    found: int
    labels: int
    uncovered_rows: int
    summary: str

    def __repr__(self) -> str:
        return self.summary


class _Audit(NamedTuple):
    """Masks and ranks have an entry for each of the project's rows."""

    bounds: tuple[int, int]  # the numbers of the rows that it was drawn among
    is_in_pool: np.ndarray
    rows: np.ndarray
    ranks: np.ndarray | None


def drawn_ranks(pool: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """In a random order, so that those which are labeled first are a sample too."""
    chances = (np.arange(pool) + _LEVEL_RANKS) ** -_DRAWING_POWER
    return rng.permutation(rng.choice(pool, min(count, pool), False, chances / chances.sum()))


def of(name: object, state: State, steps: list[Step]) -> Remaining:
    """`steps` are the project's searches and its renamings."""
    is_found = state.has_class(name)
    sought = _names_today(state, steps).values()
    is_known = is_found.any() or _is_among(name, [*sought, *state.settings.class_names], state)
    if not (is_known and _is_class(name, state)):
        raise ValueError(f"The project has no class {name!r}.")
    found = int(is_found.sum())
    unlabeled = int((~state.is_labeled).sum())
    start = f"{found:,} row(s) are labeled {name}."
    if not unlabeled:
        return Remaining(0, 0, 0, found, 0, 0, f"{start} Every row has a label, so none is left.")
    strata = _strata(_audits(name, state, steps))
    if not strata:
        summary = f"{start} How many more there are is not known. {_how_to_audit(name)}"
        return Remaining(None, 0, unlabeled, found, 0, unlabeled, summary)

    figures = [_of_stratum(audits, state, is_found) for audits in strata]
    count, low, high, covered, labels = np.sum(figures, axis=0).tolist()
    uncovered = unlabeled - covered
    high += uncovered
    lines = [
        f"{start} By {labels:,} audited rows, about {count:,} more are left: between {low:,} and "
        f"{high:,}, with 90% confidence."
    ]
    if uncovered:
        lines.append(
            f"The high end counts all of {uncovered:,} row(s) that no audit speaks for, since they "
            "are new, or were handed out and have no label."
        )
    if state.is_bulk.any():
        lines.append("Labels that were given in bulk are taken to be right.")
    if found:
        lines.append(f"So {found / (found + high):.0%} of them or more have been found.")
    return Remaining(count, low, high, found, labels, uncovered, "\n".join(lines))


def of_sought(state: State, steps: list[Step]) -> dict[str, Remaining]:
    """For each class that has been searched for and still is one, the latest search's last."""
    latest_first = dict.fromkeys(reversed(_names_today(state, steps).values()))
    names = [name for name in reversed(latest_first) if _is_class(name, state)]
    return {str(name): of(name, state, steps) for name in names}


def _is_class(name: object, state: State) -> bool:
    """Without named classes, it may be one that has no label yet."""
    settings = state.settings
    if state.task == "regression" or len(settings.targets) > 1:
        return False
    return not settings.is_closed or _is_among(name, settings.class_names, state)


def _is_among(name: object, names: Iterable[object], state: State) -> bool:
    return any(state.settings.are_one_class(name, own) for own in names)


def _how_to_audit(name: object) -> str:
    return f"Label the rows of {action('audit')} with {option('find', str(name))}."


def _names_today(state: State, steps: list[Step]) -> dict[int, str]:
    """By its step, the class that each search was for."""
    names = {}
    renames = [step for step in steps if step.kind == "rename_class"]
    for step in steps:
        if step.kind == "find":
            later = [own for own in renames if own.number > step.number]
            name = step.details["name"]
            key = _tables.spelling_key(name, state.settings.keeps_case)
            names[step.number] = _state.renamings(later, state.settings).get(key, name)
    return names


def _audits(name: object, state: State, steps: list[Step]) -> list[_Audit]:
    """The random ones and this class's, as far as they have labels, oldest first."""
    names = _names_today(state, steps)
    ranks = {step.number: step.details.get("ranks") for step in steps}
    audits = []
    for (step, *bounds), shown in state.shown.groupby(["step", "start", "stop"]):
        is_random = shown["key"].str.startswith(keys.AUDIT).all()
        is_for_it = step in names and state.settings.are_one_class(names[step], name)
        if (is_random or is_for_it) and state.is_labeled[shown.index].any():
            own_ranks = None if is_random else np.array(ranks[step])
            pool = _pool(state, step, *bounds)
            pool[shown.index] = True
            audits.append(_Audit(tuple(bounds), pool, shown.index.to_numpy(), own_ranks))
    return audits


def _strata(audits: list[_Audit]) -> list[list[_Audit]]:
    """Audits of the same rows go together. One that overlaps a later one's is left out."""
    strata: dict[tuple[int, int], list[_Audit]] = {}
    for audit in reversed(audits):
        start, stop = audit.bounds
        if audit.bounds in strata or all(stop <= low or high <= start for low, high in strata):
            strata.setdefault(audit.bounds, []).append(audit)
    return list(strata.values())


def _of_stratum(audits: list[_Audit], state: State, is_found: np.ndarray) -> list[int]:
    """The estimate's figures, the rows that it covers, and its labels. The latest comes first."""
    latest = audits[0]
    is_covered = latest.is_in_pool & ~state.is_labeled
    is_covered[latest.rows] = False  # a row that was skipped may be a hard one
    is_earlier = state.is_labeled & ~latest.is_in_pool
    is_proven = is_found[is_earlier].sum() >= max(_PROVING_ROWS, _PROVING_SHARE * is_earlier.sum())
    samples = [_sample(audit, state, is_found) for audit in audits]
    covered = int(is_covered.sum())
    labels = sum(len(sample.is_hit) for sample in samples)
    return [*rare_counts.left(samples, covered, is_proven), covered, labels]


def _pool(state: State, step: int, start: int, stop: int) -> np.ndarray:
    """A mask of the rows that had no label and were in no sheet before this step."""
    numbers = state.rows.numbers
    is_in_pool = (numbers >= start) & (numbers < stop)
    is_in_pool[state.entries.index[state.entries["first_step"] < step]] = False
    is_in_pool[state.shown.index[state.shown["step"] < step]] = False
    return is_in_pool


def _sample(audit: _Audit, state: State, is_found: np.ndarray) -> rare_counts.Sample:
    counts = (state.is_labeled & ~state.is_bulk)[audit.rows]
    return rare_counts.Sample(
        pool=int(audit.is_in_pool.sum()),
        is_hit=is_found[audit.rows[counts]],
        ranks=None if audit.ranks is None else audit.ranks[counts],
        found=int((is_found & audit.is_in_pool).sum()),
    )
