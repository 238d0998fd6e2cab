"""Where the project and the work behind the page stand."""

from dataclasses import asdict

from keras_sae._page._cards import Json
from keras_sae._page._learning import Learning
from keras_sae._utils.progress import Progress
from keras_sae.labeling import Project
from keras_sae.labeling.for_commands import State

_FIRST_STEPS = 2  # which made the project
_LATEST_STEPS = 12


def of_work(learning: Learning) -> Json:
    """It reads no row and no label."""
    return {
        "step": learning.keep_up(),
        "version": learning.version,
        "isReading": learning.reading.is_busy and learning.reading.latest is None,
        "part": learning.part,
        "progress": of_progress(learning.reading.progress),
        "isTraining": learning.fitting.is_busy,
        "failures": [f"{title} failed. {why}" for title, why in learning.failures.items()],
    }


def of_progress(progress: Progress | None) -> Json | None:
    return progress._asdict() if progress else None


def of_project(project: Project, state: State) -> Json:
    assert project.folder
    settings = state.settings
    pool = project.exploring.pool
    searches = project.ledger.searches()
    counted = [str(step.details["name"]) for step in searches if step.details.get("ranks")]
    has_several = len(settings.targets) > 1
    return {
        "identity": project.ledger.identity(),
        "name": project.folder.name.removesuffix(".project"),
        "targets": settings.targets,
        "task": "regression" if has_several and state.task == "classification" else state.task,
        "isTaskOpen": state.entries.empty,
        "isClosed": settings.is_closed,
        "takesWords": pool is None or pool.space.takes_words,
        "classes": _classes(state),
        "rows": len(state.rows),
        "labels": int(state.is_labeled.sum()),
        "skipped": int((state.is_waiting & ~state.is_blind).sum()),
        "auditOpen": int((state.is_waiting & state.is_blind).sum()),
        "scoreOpen": int((state.is_waiting & state.is_audit).sum()),
        "scoreDone": int((state.is_labeled & state.is_audit).sum()),
        "counted": next(reversed(counted), None),
        "formerNames": [str(step.details["old"]) for step in searches if "old" in step.details],
    }


def of_status(project: Project, learning: Learning) -> Json:
    status = project.status()
    history = project.history.iloc[_FIRST_STEPS:].tail(_LATEST_STEPS)
    # The page takes a setting's step along with a label, which depends on it.
    fixed = [step.number for step in project.ledger.steps("fit", "configure")]
    history = history.assign(canUndo=~history["undone"] & ~history.index.isin(fixed))
    return {
        "byOrigin": status.by_origin,
        "rounds": status.rounds.to_dict("records"),
        "change": status.change,
        "isSettled": status.is_settled,
        "audit": asdict(status.audit) if status.audit else None,
        "isModelCurrent": status.is_model_current,
        "remaining": [[name, asdict(left)] for name, left in status.remaining.items()],
        "notes": learning.notes,
        "history": history.reset_index().to_dict("records")[::-1],
    }


def _classes(state: State) -> list[Json]:
    """In the order that they were named in, or else of their first labels."""
    settings = state.settings
    if state.task == "multilabel" and len(settings.targets) > 1:
        counts = state.labels()[state.is_labeled].sum()
        return [_class(name, counts[name], "") for name in settings.targets]
    first_steps = state.entries["first_step"].groupby(level=0).min()
    oldest_first = state.items.iloc[
        first_steps[state.items.index].to_numpy().argsort(kind="stable")
    ]
    named = settings.class_names
    used = [state.class_of(item) for item in oldest_first.unique()]
    names = dict.fromkeys(named + used if settings.is_closed else used + named)
    descriptions = {str(name): text for name, text in settings.classes}
    return [
        _class(name, state.class_counts.get(name, 0), descriptions.get(name, "")) for name in names
    ]


def _class(name: str, count: int, description: str) -> Json:
    return {"name": name, "count": int(count), "description": description}
