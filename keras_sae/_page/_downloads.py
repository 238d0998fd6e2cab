"""The files that the page hands out. Each function writes one."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from keras_sae.labeling import Project
from keras_sae.labeling.for_commands import Wanted


class Download(NamedTuple):
    name: str
    write: Callable[[Project, Path], None]
    needs_model: bool = True


def _predictions(project: Project, path: Path) -> None:
    state = project.ledger.state()
    wanted = Wanted(confidence=state.task != "regression")
    columns = [] if state.rows.are_photos else state.rows.cells.columns.tolist()
    predictions = project.modeling.predictions(wanted, keep=columns)
    predictions.write(path, verbatim=False, sort_into=None, data=None)


def _model(project: Project, path: Path) -> None:
    project.modeling.current().save(path)


DOWNLOADS = {
    "labels": Download("labels.csv", Project.write_labels, needs_model=False),
    "predictions": Download("predictions.csv", _predictions),
    "report": Download("report.html", Project.report),
    "model": Download("model.keras", _model),
}
