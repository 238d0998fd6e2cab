"""A model that `fit` saved: what it notes of its table and labels, and opening it for another."""

from argparse import Namespace
from typing import Any

import pandas as pd

from keras_sae import _tables, estimators
from keras_sae.cli import _options, _training_data
from keras_sae.cli._held_out import Estimator
from keras_sae.cli._training_data import Training

# What its thresholds and intervals rest on.
_EVIDENCE = "evidence"
_CHOSEN_LABELS = "chosen labels"
_MOST_NAMED = 12  # columns, in a message


def metadata(data: Training, options: Namespace, rests_on_chosen: bool) -> dict[str, Any]:
    """`data` has only the labels that the model trained on."""
    is_labeled = data.is_labeled
    return {
        # With these, `predict` finds its way in a file with no header, or with the targets.
        "names": list(data.table.columns),
        "targets": data.targets,
        "header": data.layout.header,
        "id": data.id_column,
        "unlabeled": options.unlabeled,
        # These tell a training row that has been edited since.
        "trained_keys": [str(key) for row, key in data.origins.keys.items() if is_labeled[row]],
        _EVIDENCE: _CHOSEN_LABELS if rests_on_chosen else None,
    }


def metadata_once_calibrated(estimator: Estimator) -> dict[str, Any]:
    return estimator.metadata_ | {_EVIDENCE: None}


def rests_on_chosen_labels(estimator: Estimator) -> bool:
    return estimator.metadata_.get(_EVIDENCE) == _CHOSEN_LABELS


def load(options: Namespace) -> Estimator:
    estimator = estimators.load(options.model)
    # Flags that `fit` was given describe its file. What holds for this one too is in the model.
    at_fit = estimator.reading or {}
    reading = {name: value for name, value in at_fit.items() if name == "last_year"}
    reading.update(_options.reading(options) or {})
    estimator.set_params(reading=reading, encoders=_options.encoders(options), verbose=True)
    return estimator


def task_of(estimator: Estimator) -> str:
    if isinstance(estimator, estimators.SAERegressor):
        return "regression"
    if isinstance(estimator, estimators.SAEMultiLabelClassifier):
        return "multilabel"
    return "classification"


def used_kinds(estimator: Estimator) -> dict[str, str]:
    return {name: kind for name, kind in estimator.columns_.items() if kind != "ignore"}


def read_labeled(options: Namespace, estimator: Estimator, needs_labels: bool) -> Training:
    """The table with its labels. Flags that are left out are as `fit` had them."""
    stored = estimator.metadata_
    flags = Namespace(**vars(options), task=task_of(estimator), column=[])
    flags.target = options.target or stored.get("targets")
    flags.unlabeled = options.unlabeled or stored.get("unlabeled")
    if not options.id and options.labels and _has_column(options, stored.get("id")):
        flags.id = stored["id"]
    classes = [str(name) for name in getattr(estimator, "classes_", [])]
    return _training_data.with_labels(flags, needs_labels, classes)


def inputs(estimator: Estimator, x: pd.DataFrame) -> pd.DataFrame:
    """A whole table or folder, with its columns named as the estimator takes them."""
    if x.index.name == "file":
        used = used_kinds(estimator)
        if list(used.values()) != ["image"]:
            names = _tables.listed(list(used), _MOST_NAMED)
            folder = x.attrs["folder"]
            raise ValueError(f"{folder} is a folder, but this model takes a table of {names}.")
        return x[["path"]].set_axis(list(used), axis=1)
    if hasattr(estimator, "feature_names_in_"):
        return x
    return x.set_axis(range(x.shape[1]), axis=1)


def _has_column(options: Namespace, name: str | None) -> bool:
    if not name or options.data.is_dir():
        return False
    first = next(_tables.chunks(options.data, _options.layout(options), [name]))
    return name in first
