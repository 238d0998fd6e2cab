"""The number of the stored format, and how older files and pickles are brought up to date.

Each function takes what was stored, and returns it as today's code reads it. Files before format 7
hold no number, so this module tells them apart by their keys.
"""

import importlib
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any, TypeAlias

FORMAT = 13
KEY = "format"  # under which a configuration, notes, a record or a pickle holds its number

Stored: TypeAlias = dict[str, Any]

_LAST_UNNUMBERED = 6


class NewerFormatError(ValueError):
    """A later release wrote this."""


def number_of(stored: Mapping[str, Any], what: str = "model") -> int:
    """Raises if it is past today's."""
    number = stored.get(KEY, _LAST_UNNUMBERED)
    if number > FORMAT:
        raise NewerFormatError(
            f"A newer keras-sae wrote this {what}, in format {number}. This one reads formats up "
            f"to {FORMAT}, so upgrade it."
        )
    return number


# Keras models.


def model_config(stored: Stored) -> Stored:
    """That of a `SupervisedAutoencoder` or a subclass, without its number."""
    config = {key: value for key, value in stored.items() if key != KEY}
    if number_of(stored) > _LAST_UNNUMBERED:
        return config
    if {"adversarial", "neighbor_noise", "anneal"} <= config.keys():  # a ConsistentAutoencoder
        return {"class_shares": "labels", "linear": 0.0} | config
    if "record" in config and "familiar" not in config:  # an estimator's model of format 1
        _use_precise_layers(config["head"])
    return config


def model_notes(stored: Mapping[str, Any] | None) -> Any:
    """A model of format 1 stored none. It has one input, and was trained on scaled values."""
    if stored is not None and number_of(stored) > _LAST_UNNUMBERED:
        return stored
    blank: Stored = {"inputs": [{}], "target": {}, "temperature": 1.0, "gives_logits": False}
    return blank | {"embedder": None} | dict(stored or {})


def _use_precise_layers(head: Stored) -> None:
    for layer in head["config"]["layers"]:
        name = layer["class_name"]
        if name in ("Dense", "GaussianKernel"):
            layer["module"] = "keras_sae._estimator_model.ensemble_layers"
            layer["registered_name"] = f"keras_sae>Precise{name}"


# Estimators.


def estimator_record(stored: Stored) -> Stored:
    record = stored if number_of(stored) > _LAST_UNNUMBERED else _of_ensemble(stored)
    columns = [_left_out_if_muted(column) for column in record["columns"]]
    return {"provenance": _provenance_in(record["file"])} | record | {"columns": columns}


def _provenance_in(metadata: Stored) -> Stored:
    """Up to format 8, `keras-sae fit` kept it among the user's metadata."""
    if not {"names", "targets", "header"} <= metadata.keys():
        return {}
    names = ("names", "targets", "header", "id", "unlabeled", "trained_keys", "trained_ids")
    found = {name: metadata[name] for name in names if name in metadata}
    rests_on_chosen = metadata.get("evidence") == "chosen labels"
    return found | {"salt": metadata.get("salt"), "rests_on_chosen": rests_on_chosen}


def _left_out_if_muted(column: Stored) -> Stored:
    """Up to format 7, a column that made no features was still read."""
    if not column.get("is_muted"):
        return column
    return {"name": column["name"], "kind": "ignore", "reason": "no bearing on the labels"}


def _of_ensemble(stored: Stored) -> Stored:
    """Before format 7 an estimator was its ensemble, and it stays one."""
    unknown: Stored = {"formula": None, "evidence": None, "labeled_rows": None}
    record: Stored = unknown | {"is_ensemble": True, "temperature": 1.0, "file": {}} | stored
    if "parameters" in record:
        record = _from_format_1(record)
    record["target"] = _with_defaults_of_target(record["target"], record["file"])
    record["columns"] = [_with_list_of_embedders(column) for column in record["columns"]]
    record["writing"] = {"delimiter": None, "percent": None} | record["writing"]
    return record


def _from_format_1(record: Stored) -> Stored:
    """It held the arguments and the mark as plain JSON, and the delimiter among the metadata."""
    parameters = record["parameters"]
    parameters["column_types"] = dict(parameters["column_types"] or {}) or None
    return record | {
        "arguments": _tagged(parameters),
        "target": record["target"] | {"mark": _tagged(record["target"].get("mark"))},
        "writing": record["writing"] | {"delimiter": record["file"].get("delimiter")},
    }


def _tagged(value: Any) -> Any:
    """Plain JSON, with each container's kind before its content, as `json_values` reads it."""
    if isinstance(value, dict):
        return ["dict", [[key, _tagged(part)] for key, part in value.items()]]
    if isinstance(value, list):
        return ["list", [_tagged(part) for part in value]]
    return value


def _with_defaults_of_target(target: Stored, metadata: Stored) -> Stored:
    if "center" in target:
        names = target.get("names") or metadata.get("targets") or range(len(target["center"]))
        return {"mark": None} | target | {"names": list(names)}
    classes = len(target["classes"])
    reading = {"mark": None, "keeps_case": True, "has_text_marks": False}
    return reading | {"shares": [1.0] * classes, "offsets": [0.0] * classes} | target


def _with_list_of_embedders(column: Stored) -> Stored:
    if "embedder" not in column:
        return column
    return column | {"embedders": [column["embedder"]], "widths": [len(column["center"])]}


# Pickles.


def estimator_state(stored: Stored, task: str) -> Stored:
    """What a pickled estimator holds, without its number."""
    state = {key: value for key, value in stored.items() if key != KEY}
    if number_of(stored) > _LAST_UNNUMBERED:
        return state
    for name in ("_record", "_n_features_out"):  # its model holds both
        state.pop(name, None)
    if "model_" in state:
        state["_fitted"] = {"model": state.pop("model_")}
    if task == "classification":
        return {"classes": None, "class_weight": None} | state
    return state


class _Superseded:
    """Stands in for a pickled object that its owner makes anew."""


class _FormerModule(ModuleType):
    """One that a pickle names, and that no longer exists. Its classes are imported on demand."""

    def __init__(self, name: str, homes: Mapping[str, str | None]) -> None:
        super().__init__(name)
        self._homes = homes

    def __getattr__(self, name: str) -> type:
        if name not in self._homes:
            raise AttributeError(name)
        home = self._homes[name]
        return getattr(importlib.import_module(home), name) if home else _Superseded


# For each class of a former module, where it is now. None if nothing reads its objects any more.
_FORMER_MODULES: dict[str, dict[str, str | None]] = {
    "keras_sae._table_model": {"TableAutoencoder": "keras_sae._estimator_model.model"},
    "keras_sae.estimators._record": {"Record": None},
    "keras_sae.tables._columns": {"Column": None, "Part": None},
    "keras_sae.tables._preparation": {"Preparation": None},
}


def keep_former_modules_importable() -> None:
    for name, homes in _FORMER_MODULES.items():
        sys.modules[name] = _FormerModule(name, homes)
