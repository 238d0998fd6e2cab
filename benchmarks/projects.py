"""What a person waits for in a project of a million rows."""

import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import Result, run_python
from keras_sae.labeling import Project

_ROWS = 1_000_000
_EARLIER_LABELS = 10_000
_TIMED_LABELS = 500
_OPENING = "from keras_sae.labeling import Project; print(Project('project'))"


def large_project(rounds: int) -> Result:
    """Each wait's seconds, as the median and the range."""
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(_ROWS, 10))).add_prefix("x")
    table["id"] = [f"T-{number}" for number in range(_ROWS)]
    labels = pd.Series(np.where(table["x0"] > 0, "high", "low"), table["id"])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "project")
        project = Project.create(path, table, target="label", id="id")
        project.add_labels(labels.iloc[:_EARLIER_LABELS])
        later = labels.iloc[_EARLIER_LABELS:].sample(_TIMED_LABELS, random_state=0)
        adding = [_seconds_to_add(project, {row: label}) for row, label in later.items()]
        opening = timeit.repeat(lambda: repr(Project(path)), number=1, repeat=rounds)
        starting = [run_python(["-c", _OPENING], Path(folder))[0] for _ in range(rounds)]
        command = ["-m", "keras_sae", "status", "project"]
        status = [run_python(command, Path(folder))[0] for _ in range(rounds)]
    waits = {"open": opening, "start": starting, "label": adding, "status": status}
    return {wait: _summary(seconds) for wait, seconds in waits.items()}


def _seconds_to_add(project: Project, label: dict) -> float:
    start = time.perf_counter()
    project.add_labels(label)
    return time.perf_counter() - start


def _summary(seconds: list[float]) -> Result:
    low, median, high = np.quantile(seconds, [0, 0.5, 1]).round(5).tolist()
    return {"median": median, "range": [low, high]}
