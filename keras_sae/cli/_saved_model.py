"""A model that `fit` saved: what it notes of its table and labels, and opening it for another."""

import hashlib
import secrets
from argparse import Namespace
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._prediction import Classifier, Predictor, TagPredictor, TargetPredictor
from keras_sae.cli import _options, _training_data
from keras_sae.cli._labels import keys
from keras_sae.cli._training_data import Training

# What its thresholds and intervals rest on.
_EVIDENCE = "evidence"
_CHOSEN_LABELS = "chosen labels"
_MOST_NAMED = 12  # columns, in a message


class Given(NamedTuple):
    """A table's labels: classes, a 0/1 matrix with a last column for other tags, or numbers."""

    is_labeled: np.ndarray
    labels: np.ndarray


def metadata(data: Training, options: Namespace, rests_on_chosen: bool) -> dict[str, Any]:
    """`data` has only the labels that the model trained on."""
    is_labeled = data.is_labeled
    ids = keys.id_hashes(data.table[data.id_column][is_labeled]) if data.id_column else []
    row_keys = [str(key) for row, key in data.origins.keys.items() if is_labeled[row]]
    salt = secrets.token_hex(16)
    return {
        # With these, `predict` finds its way in a file with no header, or with the targets.
        "names": list(data.table.columns),
        "targets": data.targets,
        "header": data.layout.header,
        "id": data.id_column,
        "unlabeled": options.unlabeled,
        # These tell a training row that has been edited since.
        "salt": salt,
        "trained_keys": sorted(_salted(row_keys, salt)),
        "trained_ids": sorted(_salted(filter(None, ids), salt)),
        _EVIDENCE: _CHOSEN_LABELS if rests_on_chosen else None,
    }


def metadata_once_calibrated(estimator: Predictor) -> dict[str, Any]:
    return estimator.metadata_ | {_EVIDENCE: None}


def rests_on_chosen_labels(estimator: Predictor) -> bool:
    return estimator.metadata_.get(_EVIDENCE) == _CHOSEN_LABELS


def set_flags(estimator: Predictor, options: Namespace) -> None:
    # Flags that `fit` was given describe its file. What holds for this one too is in the model.
    at_fit = estimator.reading or {}
    kept = {name: value for name, value in at_fit.items() if name == "last_year"}
    estimator.reading = kept | (_options.reading(options) or {})
    estimator.encoders = _options.encoders(options)
    estimator.verbose = True


def task_of(estimator: Predictor) -> str:
    if isinstance(estimator, TargetPredictor):
        return "regression"
    if isinstance(estimator, TagPredictor):
        return "multilabel"
    return "classification"


def used_kinds(estimator: Predictor) -> dict[str, str]:
    return {name: kind for name, kind in estimator.columns_.items() if kind != "ignore"}


def read_labeled(options: Namespace, estimator: Predictor, needs_labels: bool) -> Training:
    """The table with its labels. Flags that are left out are as `fit` had them."""
    stored = estimator.metadata_
    flags = Namespace(**vars(options), task=task_of(estimator), column=[])
    flags.target = _targets(options, estimator)
    flags.unlabeled = options.unlabeled or stored.get("unlabeled")
    if not options.data.is_dir():
        names = _column_names(options, estimator)
        if options.labels and stored.get("id") in names:
            flags.id = options.id or stored["id"]
        if not options.target and not stored.get("header", True):
            _check_has_targets(names, stored)
    classes = [str(name) for name in getattr(estimator, "classes_", [])]
    return _training_data.with_labels(flags, needs_labels, classes)


def given(estimator: Predictor, data: Training) -> Given:
    """The labels, read as the estimator reads them. A class that it lacks stays as it was typed."""
    assert data.y is not None
    if not isinstance(estimator, Classifier):
        numbers = _tables.read_file_targets(data.y, estimator.reading, data.layout.delimiter)
        is_labeled = ~np.isnan(numbers).any(1)
        return Given(is_labeled, numbers[is_labeled])
    is_labeled = data.is_labeled
    y = data.y[is_labeled]
    if data.task == "multilabel":
        _, tags, _ = _tables.read_test_tags(y, estimator.classes_, {"keeps_case": False})
        counts = y.map(len) if isinstance(y, pd.Series) else y.sum(axis=1)
        return Given(is_labeled, np.c_[tags, counts > tags.sum(1)].astype(int))
    typed = y.to_numpy(object)
    places = _tables.places_among(typed, estimator.classes_, keeps_case=False)
    return Given(
        is_labeled, np.where(places >= 0, estimator.classes_.astype(object)[places], typed)
    )


def were_named_in_training(estimator: Predictor, data: Training) -> np.ndarray:
    """A mask of the rows whose key or id is a training row's, though they may have been edited."""
    stored = estimator.metadata_
    is_named = np.zeros(len(data.table), bool)
    salt = stored.get("salt")
    if stored.get("id") in data.table:
        ids = map(str, keys.id_hashes(data.table[stored["id"]]))
        is_named |= pd.Series(_salted(ids, salt)).isin(stored["trained_ids"]).to_numpy()
    row_keys = pd.Series(_salted(map(str, data.origins.keys.values()), salt), data.origins.keys)
    is_named[row_keys.index[row_keys.isin(stored.get("trained_keys", []))].tolist()] = True
    return is_named


def _salted(names: Iterable[str], salt: str | None) -> list[str]:
    """So that no sheet or other model can be matched with them. Before format 7 there is none."""
    if salt is None:
        return list(names)
    key = salt.encode()
    return [hashlib.blake2b(name.encode(), digest_size=8, key=key).hexdigest() for name in names]


def inputs(estimator: Predictor, x: pd.DataFrame) -> pd.DataFrame:
    """A whole table or folder, with its columns named as the estimator takes them."""
    if keys.is_folder(x):
        used = used_kinds(estimator)
        if list(used.values()) != ["image"]:
            names = _tables.listed(list(used), _MOST_NAMED)
            folder = x.attrs["folder"]
            raise ValueError(f"{folder} is a folder, but this model takes a table of {names}.")
        return x[["path"]].set_axis(list(used), axis=1)
    if hasattr(estimator, "feature_names_in_"):
        return x
    x = x.drop(columns=keys.COLUMN, errors="ignore")
    return x.set_axis(range(x.shape[1]), axis=1)


def _targets(options: Namespace, estimator: Predictor) -> list[str] | None:
    """In the order of the model's outputs, where they have its names."""
    given = options.target
    if not given:
        return estimator.metadata_.get("targets")
    if isinstance(estimator, TargetPredictor):
        names = estimator.target_names_
        if len(given) != len(names):
            raise ValueError(f"The model has {len(names)} target(s). Name each.")
        return names if set(names) == set(given) else given
    if isinstance(estimator, TagPredictor) and len(given) == 1:
        tags = estimator.classes_.tolist()
        if given[0] in tags and len(tags) > 1:
            raise ValueError(f"The model has {len(tags)} tags. Give a --target for each.")
    return given


def _column_names(options: Namespace, estimator: Predictor) -> list[str]:
    """Only read where `fit` left notes that depend on them."""
    stored = estimator.metadata_
    if stored.get("header", True) and not (stored.get("id") and options.labels):
        return []
    expected = [stored["id"]] if stored["header"] else ["1"]
    layout = _options.layout(options)
    return list(next(_tables.chunks(options.data, layout, expected, stored["targets"])))


def _check_has_targets(names: list[str], stored: dict[str, Any]) -> None:
    """With no header, another column may stand in a target's place."""
    if len(names) < len(stored["names"]) and set(names) & set(stored["targets"]):
        raise ValueError(
            f"The table has {len(names)} columns and no header, but the model's had "
            f"{len(stored['names'])}. To give labels, keep the target's column, even if empty."
        )
