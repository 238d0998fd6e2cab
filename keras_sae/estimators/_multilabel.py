"""The estimator for several tags a row. Pickles name this module, so it stays in it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from keras_sae import _tables
from keras_sae._numerics import thresholds
from keras_sae._prediction import Table, TagPredictor
from keras_sae._prediction.evidence import Verdicts
from keras_sae._tables import ClassNames, Encoders, Labels
from keras_sae.estimators._base import SAEEstimator
from keras_sae.estimators._members.network import STEPS
from keras_sae.estimators._saved import Seed

_TAGS_SHOWN = 12
_DOUBTFUL_PROBABILITY = 0.9  # against a label, of one of its tags; a rule of thumb


class SAEMultiLabelClassifier(ClassifierMixin, SAEEstimator, TagPredictor):
    """Gives each row of a table, each text or each photo any number of tags, from few labels.

    `y` has a list of tags for each row, `[]` where it has none and None where nobody has labeled
    it. Or it is a 0/1 matrix, with NaN in the unlabeled rows. See docs/text_and_photos.md.

    The arguments are those of `SAEClassifier`, less `unlabeled` and `class_weight`. So are the
    attributes, where labels and predictions are 0/1 matrices, and scores are micro-F1. The held-out
    ones have one threshold for all tags, since those that were fitted to each would flatter them.

    Attributes:
        classes_: The tags, in the order of the matrices' columns.
        thresholds_: For each tag, the least probability at which it is predicted. Change it in
            place to trade precision for recall; `save` keeps the change.
    """

    def __init__(
        self,
        *,
        classes: ClassNames | None = None,
        column_types: Mapping[Any, str] | None = None,
        reading: Mapping[str, Any] | None = None,
        encoders: Encoders | None = None,
        members: Sequence[str] | None = None,
        steps: int = STEPS,
        network: Mapping[str, Any] | None = None,
        search: int = 0,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.classes = classes
        self.column_types = column_types
        self.reading = reading
        self.encoders = encoders
        self.members = members
        self.steps = steps
        self.network = network
        self.search = search
        self.random_state = random_state
        self.verbose = verbose

    def score(self, X: Table, y: Table, sample_weight: ArrayLike | None = None) -> float:
        """Micro-F1 on the rows that have a label. A tag that the model lacks counts as missed."""
        predicted = self.predict(X)
        labels = self.read_labels(y)
        lacking = len(labels.classes) - len(self.classes_)
        return self._score(labels, np.pad(predicted, ((0, 0), (0, lacking))), sample_weight)

    def decision_function(self, X: Table) -> np.ndarray:
        """Each tag's probability less its threshold. scikit-learn's ranking scorers use it."""
        return self.predict_proba(X) - self.thresholds_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags

    def _describe_task(self, labels: Labels) -> str:
        names = [str(name) for name in labels.target["classes"]]
        return f"Tagging with any of {len(names)} tags ({_tables.listed(names, _TAGS_SHOWN)})"

    def _update_record(self) -> None:
        self._record.target["thresholds"] = np.asarray(self.thresholds_, float).tolist()
        super()._update_record()

    def _set_held_out(self, held_out: np.ndarray, labels: Labels, index: pd.Index) -> None:
        self.labels_ = labels.values.astype(int)
        self.held_out_proba_ = held_out.astype(float)
        self.thresholds_ = thresholds.for_each_tag(self.held_out_proba_, self.labels_)
        self._update_record()
        counts = self.label_weights_ > 0
        common = thresholds.best_common(self.held_out_proba_[counts], self.labels_[counts])
        self.held_out_predictions_ = (self.held_out_proba_ >= common).astype(int)

        against = np.abs(self.held_out_proba_ - self.labels_)
        against[:, self.labels_.sum(0) < 2] = 0  # a tag's only label cannot be predicted
        columns = {
            "label": self._joined(self.labels_),
            "prediction": self._joined(self.held_out_predictions_),
            "probability_of_label": 1 - against.max(1),
        }
        doubtful = pd.DataFrame(columns, index)[against.max(1) > _DOUBTFUL_PROBABILITY]
        self.doubtful_labels_ = doubtful.sort_values("probability_of_label")

    def _held_out_evidence(self, can_be_scored: bool) -> dict[str, Any]:
        weights = self.label_weights_ * can_be_scored
        return self._verdicts(self.held_out_proba_, self.labels_, weights)

    def _calibrate(self, prediction: np.ndarray, labels: np.ndarray) -> None:
        self._record.evidence = self._verdicts(prediction, labels, np.ones(len(labels)))

    def _verdicts(
        self, probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> dict[str, Any]:
        """A row with a tag that the model lacks is wrong."""
        own, others = np.hsplit(labels, [len(self.classes_)])
        decided = self._decided(probabilities)
        is_right = (decided == own).all(1) & ~others.any(1)
        has_tags = (matrix.any(1).astype(int) for matrix in (labels, decided))
        return Verdicts(self.confidence_in(probabilities), is_right, weights, *has_tags).to_json()
