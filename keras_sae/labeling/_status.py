"""Where a project stands, and whether to go on labeling."""

from dataclasses import dataclass

import pandas as pd

from keras_sae import _tables
from keras_sae._utils.warnings import action, option
from keras_sae.labeling._evidence import Evaluation
from keras_sae.labeling._remaining import Remaining
from keras_sae.labeling._state import State

_SETTLED = 0.03  # a rule of thumb: the share of predictions that a late round still changes
_LATE_SHARE = 0.1  # of the labels, which such a round has brought; a few more never change much
_LEAST_LATE = 10
_ROUND_ROWS = 20  # where rows were handed out one at a time, the latest so many are a round
_MOST_CLASSES = 12  # in a line
_MOST_ROUNDS = 8  # that are shown
_ORIGINS = {"given": "given", "suggested": "suggested", "audited": "audited", "bulk": "in bulk"}


@dataclass(frozen=True, repr=False)
class Status:
    """Where a project stands. It prints as a few lines.

    Attributes:
        rows: How many there are.
        labels: How many have a label.
        waiting: How many were suggested or drawn for an audit, and have none.
        by_origin: The labels' count for "given", "suggested", "audited" and "bulk".
        by_class: That for each class or tag.
        rounds: For each fit on other labels than the last: their count as `labels`, and how many
            predictions it `changed`, of the unlabeled rows that were `compared`.
        change: The share of predictions that the latest rounds changed, as far back as the last
            tenth of the labels that were not given in bulk. None until rounds can be compared.
        audit: The latest model's, or None.
        remaining: For each class that was searched for, how many are left.
        is_model_current: Whether that model was fitted on today's labels.
        next_step: What to do now, in words.
    """

    rows: int
    labels: int
    waiting: int
    by_origin: dict[str, int]
    by_class: pd.Series
    rounds: pd.DataFrame
    change: float | None
    audit: Evaluation | None
    remaining: dict[str, Remaining]
    is_model_current: bool
    next_step: str

    @property
    def is_settled(self) -> bool:
        """Whether the predictions change so little that more labels will hardly help."""
        return _is_settled(self.change)

    def __repr__(self) -> str:
        origins = [f"{count:,} {_ORIGINS[name]}" for name, count in self.by_origin.items() if count]
        counts = f"{self.rows:,} rows, {self.labels:,} labels"
        lines = [f"{counts} ({', '.join(origins)})." if origins else f"{counts}."]
        if self.waiting:
            lines.append(f"{self.waiting:,} rows were handed out, and have no label.")
        if len(self.by_class):
            classes = [f"{name} ({count:,})" for name, count in self.by_class.items()]
            lines.append(f"Labels by class: {_tables.listed(classes, _MOST_CLASSES)}.")
        for number, labels, changed, compared in self.rounds.tail(_MOST_ROUNDS).itertuples():
            line = f"Round {number}: {labels:,} labels"
            if compared:
                line += (
                    f" changed {changed:,} of {compared:,} predictions ({changed / compared:.1%})"
                )
            lines.append(f"{line}.")
        if self.audit and not self.is_model_current:
            lines.append("Before the latest changes:")
        if self.audit:
            lines.append(self.audit.summary)
        lines += [own.summary for own in self.remaining.values()]
        return "\n".join([*lines, f"Next: {self.next_step}"])


def of(
    state: State,
    rounds: pd.DataFrame,
    audit: Evaluation | None,
    is_model_current: bool,
    remaining: dict[str, Remaining],
) -> Status:
    origins = state.origins.value_counts()
    change = _latest_change(rounds)
    return Status(
        rows=len(state.rows),
        labels=int(state.is_labeled.sum()),
        waiting=int(state.is_waiting.sum()),
        by_origin={name: int(origins.get(name, 0)) for name in _ORIGINS},
        by_class=state.class_counts,
        rounds=rounds.drop(columns="own"),
        change=change,
        audit=audit,
        remaining=remaining,
        is_model_current=is_model_current,
        next_step=_next_in_search(state, remaining)
        or _next_step(state, change, audit, is_model_current),
    )


def _latest_change(rounds: pd.DataFrame) -> float | None:
    if rounds.empty:
        return None
    added = (rounds["own"].iloc[-1] - rounds["own"]).abs()
    starts = rounds.index[added >= max(_LEAST_LATE, _LATE_SHARE * rounds["own"].iloc[-1])]
    late = rounds.loc[starts.max() + 1 :] if len(starts) else rounds[:0]
    if late.empty or not late["compared"].all():
        return None
    return min(1.0, float((late["changed"] / late["compared"]).sum()))


def _is_settled(change: float | None) -> bool:
    return change is not None and change <= _SETTLED


def _next_in_search(state: State, remaining: dict[str, Remaining]) -> str:
    """It is "" unless the latest rows that were handed out come from a search for a class."""
    latest = state.shown[state.shown["step"] == state.shown["step"].max()]
    if not remaining or state.is_labeled.all() or not state.is_sought[latest.index].all():
        return ""
    if len(latest) == 1 and latest["stop"].isna().all():
        latest = state.shown[state.is_sought[state.shown.index]].tail(_ROUND_ROWS)
    name, left = list(remaining.items())[-1]
    if not state.is_labeled[latest.index].any():
        return f"Label the rows that were handed out, and {action('add_labels')}."
    more = f"label another round of {action('suggest')} with {option('find', name)}"
    if latest["stop"].notna().all():
        if gaps := (~state.is_labeled[latest.index]).sum():
            return f"Label the audit's {gaps:,} open rows, the hard ones too."
        return f"Stop if you can afford to miss {left.high:,} more. Otherwise {more}."
    if hits := state.has_class(name)[latest.index].sum():
        return f"The last round found {hits:,}, so {more}."
    audit = f"label the rows of {action('audit')} with {option('find', name)}"
    return f"The last round found none. To tell how many are left, {audit}."


def _next_step(
    state: State, change: float | None, audit: Evaluation | None, is_model_current: bool
) -> str:
    if state.is_labeled.all():
        return "Every row has a label."
    if gaps := (state.is_audit & ~state.is_labeled).sum():
        return (
            f"Label the audit's {gaps:,} open rows, the hard ones too, and {action('add_labels')}."
        )
    if not state.is_labeled.any():
        first = "Label the rows that were handed out" if state.is_shown.any() else ""
        return f"{first or 'Label the rows of ' + action('suggest')}, and {action('add_labels')}."
    if (missing := state.classes_without_labels) and not audit:
        names = _tables.listed(missing, _MOST_CLASSES)
        return (
            f"No row is labeled {names} yet, so label another round of {action('suggest')}, or "
            f"search for one class with {option('find', missing[0])}."
        )
    if not is_model_current:
        return f"The labels are newer than the model, so {action('fit')}."
    if uncovered := state.is_uncovered.sum():
        return f"No audit covers {uncovered:,} new rows. Label those of {action('audit')}."

    more = f"label another round of {action('suggest')}"
    decision = option("interval", 0.9) if state.task == "regression" else option("accept", 0.95)
    finish = f"{action('predict')} with {decision}"
    if _is_settled(change):
        last = finish if audit else f"label the random rows of {action('audit')}"
        return f"The last round changed little, so more labels will hardly help. Stop, and {last}."
    trend = "The predictions are still changing"
    if change is None:
        trend = "One round does not show whether more labels help"
    if audit:
        return f"If the audit's score will do, {finish}. {trend}, so otherwise {more}."
    return f"{trend}, so {more}, and fit again. {action('audit')} tells how good the model is now."
