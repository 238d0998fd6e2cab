"""A project in memory, for a command that takes a table. Its rows go by their lines in the file."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from keras_sae import _tables
from keras_sae._prediction import Predictor, TagPredictor, TargetPredictor
from keras_sae._utils.warnings import once_each, option
from keras_sae.labeling import _rows
from keras_sae.labeling._project import Project
from keras_sae.labeling._settings import Settings
from keras_sae.labeling._store import Store


class Files(NamedTuple):
    """A table or a folder of photos, and the files of its labels."""

    data: Path
    layout: _tables.Layout
    labels: list[Path]
    label_column: str | None = None


def of_files(
    files: Files, settings: Settings, *, needs_labels: bool, opens_photos: bool
) -> Project:
    project = Project(Store(None), verbose=True)
    needs_targets = needs_labels and not files.labels
    with once_each(project.modeling.notes):
        batch = _rows.read(files.data, settings, files.layout, opens_photos, needs_targets)
        project.ledger.start(settings, batch)
        for path in files.labels:
            project.add_labels(path, label_column=files.label_column)
    return project


def for_model(
    model: Predictor,
    files: Files,
    targets: list[str] | None,
    id_column: str | None,
    given: dict[str, Any],
    *,
    needs_labels: bool,
) -> Project:
    """To compare a saved model with labels. What is not given is as it was at its fit."""
    provenance = model.provenance_
    if not files.data.is_dir():
        names = _column_names(model, files)
        if files.labels and provenance.id in names:
            id_column = id_column or provenance.id
        if not targets and not provenance.header:
            _check_has_targets(names, model)
    of_model = {
        "task": model.task,
        "unlabeled": provenance.unlabeled,
        "classes": [(str(name), "") for name in getattr(model, "classes_", [])],
        "takes_other_classes": True,
    }
    settings = _rows.settings_for(
        files.data, _targets(model, targets), id_column, 0, of_model | given
    )
    return of_files(files, settings, needs_labels=needs_labels, opens_photos=False)


def _targets(model: Predictor, given: list[str] | None) -> list[str]:
    """In the order of the model's outputs, where they have its names."""
    if not given:
        return model.provenance_.targets
    if isinstance(model, TargetPredictor):
        names = model.target_names_
        if len(given) != len(names):
            raise ValueError(f"The model has {len(names)} target(s). Name each.")
        return names if set(names) == set(given) else given
    if isinstance(model, TagPredictor) and len(given) == 1:
        tags = model.classes_.tolist()
        if given[0] in tags and len(tags) > 1:
            raise ValueError(f"The model has {len(tags)} tags. Give a {option('target')} for each.")
    return given


def _column_names(model: Predictor, files: Files) -> list[str]:
    """Only read where something that the model noted depends on them."""
    provenance = model.provenance_
    if provenance.header and not (provenance.id and files.labels):
        return []
    expected = [str(provenance.id)] if provenance.header else ["1"]
    return list(
        next(_tables.chunks(files.data, replace(files.layout), expected, provenance.targets))
    )


def _check_has_targets(names: list[str], model: Predictor) -> None:
    """With no header, another column may stand in a target's place."""
    provenance = model.provenance_
    if len(names) < len(provenance.names) and set(names) & set(provenance.targets):
        raise ValueError(
            f"The table has {len(names)} columns and no header, but the model's had "
            f"{len(provenance.names)}. To give labels, keep the target's column, even if empty."
        )
