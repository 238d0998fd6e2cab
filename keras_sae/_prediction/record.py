"""What a fitted estimator stores beside its weights, as JSON in its model."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from keras_sae import _formats
from keras_sae._prediction.json_values import Json, decoded, encoded
from keras_sae._prediction.provenance import Provenance
from keras_sae._tables import Preparation, TaskName

_TASKS: dict[str, TaskName] = {
    "SAEClassifier": "classification",
    "SAEMultiLabelClassifier": "multilabel",
    "SAEOutlierDetector": "multilabel",  # of one tag: being like the labeled outliers
    "SAERegressor": "regression",
}


@dataclass
class Record:
    """Everything of a fitted estimator that is not in its Keras layers.

    Attributes:
        estimator: The class's name.
        arguments: The estimator's, still encoded: decoding may need the user's own classes.
        target: The classes and their type, or the mean and the spread of the regression targets.
        labeled_rows: As `LabeledRows` stores them.
        evidence: As the module `evidence` stores it, or None if the file has none.
        is_ensemble: Whether it was fitted before format 7, and so is no single network.
        formula: The outline of an ensemble's `Formula`, if it has one.
        temperature: What `calibrate` found.
        metadata: Whatever `save` was given.
        provenance: What the project that fitted it noted.
    """

    estimator: str
    arguments: Json
    has_column_names: bool
    preparation: Preparation
    target: dict[str, Any]
    member_weights: dict[str, float]
    held_out_scores: dict[str, float]
    labeled_rows: dict[str, Any] | None
    evidence: dict[str, Any] | None = None
    is_ensemble: bool = False
    formula: list[list[str]] | None = None
    temperature: float = 1.0
    metadata: dict[str, Any] = field(default_factory=dict)
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def task(self) -> TaskName:
        return _TASKS[self.estimator]

    @property
    def outputs(self) -> int:
        """The number of classes, tags or targets."""
        return len(self.target["center" if self.task == "regression" else "classes"])

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = _formats.estimator_record(json.loads(text))
        return cls(
            estimator=stored["estimator"],
            arguments=stored["arguments"],
            has_column_names=stored["named"],
            preparation=Preparation.from_json(stored["columns"], stored["writing"]),
            target=stored["target"] | {"mark": decoded(stored["target"]["mark"])},
            member_weights=stored["shares"],
            held_out_scores=stored["scores"],
            labeled_rows=stored["labeled_rows"],
            evidence=stored["evidence"],
            is_ensemble=stored["is_ensemble"],
            formula=stored["formula"],
            temperature=stored["temperature"],
            metadata=stored["file"],
            provenance=Provenance(**stored["provenance"]),
        )

    def to_json(self) -> str:
        stored = {
            _formats.KEY: _formats.FORMAT,
            "estimator": self.estimator,
            "named": self.has_column_names,
            "target": self.target | {"mark": encoded(self.target.get("mark"))},
            "shares": self.member_weights,
            "scores": self.held_out_scores,
            "labeled_rows": self.labeled_rows,
            "is_ensemble": self.is_ensemble,
            "formula": self.formula,
            "evidence": self.evidence,
            "temperature": self.temperature,
            "file": self.metadata,
            "provenance": asdict(self.provenance),
            "arguments": self.arguments,
            **self.preparation.to_json(),
        }
        return json.dumps(stored, default=lambda array: array.tolist())
