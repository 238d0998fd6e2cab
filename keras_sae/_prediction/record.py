"""What a fitted estimator stores beside its weights, as JSON in its model."""

import json
from dataclasses import dataclass, field
from typing import Any, Self

from keras_sae._prediction.json_values import Json, decoded, encoded
from keras_sae._tables import Preparation


@dataclass
class Record:
    """Everything of a fitted estimator that is not in its Keras layers.

    Attributes:
        estimator: The class's name.
        arguments: The estimator's, still encoded: decoding may need the user's own classes.
        target: The classes and their type, or the mean of the regression targets.
        formula: The outline of its `Formula`, if it has one. Files before format 6 have none.
        evidence: As the module `evidence` stores it. Files before format 5 have none.
        temperature: What `calibrate` found.
        metadata: Whatever `save` was given.
    """

    estimator: str
    arguments: Json
    has_column_names: bool
    preparation: Preparation
    target: dict[str, Any]
    member_weights: dict[str, float]
    held_out_scores: dict[str, float]
    formula: list[list[str]] | None = None
    evidence: dict[str, Any] | None = None
    temperature: float = 1.0
    metadata: dict[str, Any] = field(default_factory=dict)

    @property
    def outputs(self) -> int:
        """The number of classes, tags or targets."""
        return len(self.target["center" if "center" in self.target else "classes"])

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        if "arguments" not in stored:
            _upgrade_format_1(stored)
        return cls(
            estimator=stored["estimator"],
            arguments=stored["arguments"],
            has_column_names=stored["named"],
            preparation=Preparation.from_json(stored["columns"], stored["writing"]),
            target=stored["target"] | {"mark": decoded(stored["target"].get("mark"))},
            member_weights=stored["shares"],
            held_out_scores=stored["scores"],
            formula=stored.get("formula"),
            evidence=stored.get("evidence"),
            temperature=stored.get("temperature", 1.0),
            metadata=stored.get("file", {}),
        )

    def to_json(self) -> str:
        stored = {
            "estimator": self.estimator,
            "named": self.has_column_names,
            "target": self.target | {"mark": encoded(self.target.get("mark"))},
            "shares": self.member_weights,
            "scores": self.held_out_scores,
            "formula": self.formula,
            "evidence": self.evidence,
            "temperature": self.temperature,
            "file": self.metadata,
            "arguments": self.arguments,
            **self.preparation.to_json(),
        }
        return json.dumps(stored, default=lambda array: array.tolist())


def _upgrade_format_1(stored: dict[str, Json]) -> None:
    """It held the arguments and the mark as plain JSON, and the delimiter among the metadata."""
    parameters = stored.pop("parameters")
    column_types = parameters["column_types"]
    parameters["column_types"] = dict(column_types) if column_types else None
    stored["arguments"] = encoded(parameters)
    stored["target"]["mark"] = encoded(stored["target"].get("mark"))
    stored["writing"]["delimiter"] = stored.get("file", {}).get("delimiter")
