"""The least confidence at which each of a project's rows is accepted, by its audits."""

import numpy as np
import pandas as pd

from keras_sae import _tables
from keras_sae._prediction import Classifier
from keras_sae._prediction.evidence import Cutoff, Verdicts
from keras_sae._utils.warnings import warn
from keras_sae.labeling._accepting import Bar
from keras_sae.labeling._evidence import Evidence, Part
from keras_sae.labeling._state import State


def of_project(model: Classifier, evidence: Evidence | None, state: State, accuracy: float) -> Bar:
    """Each audit sets the least confidence for its own rows. Uncovered rows are not accepted."""
    if evidence is None or evidence.source != "audit":  # any audit has been trained on
        own = model.cutoff_for(accuracy)
        if not state.is_uncovered.any():
            return Bar([own])
        cutoffs = {rows: own for rows, audited in state.strata if len(audited)}
    else:
        parts = evidence.parts
        cutoffs = {part.rows: _cutoff(model, evidence, part, state, accuracy) for part in parts}
        if len(cutoffs) == 1 and not evidence.uncovered_rows:
            return Bar(list(cutoffs.values()))

    places = np.full(len(state.rows), -1)
    for place, rows in enumerate(cutoffs):
        places[rows.start : rows.stop] = place
    if uncovered := ((places < 0) & ~state.is_labeled).sum():
        warn(f"No audit covers {uncovered:,} new row(s), so none of them is accepted. Audit again.")
    return Bar(list(cutoffs.values()), pd.Series(places, state.rows.cells.index))


def _cutoff(
    model: Classifier, evidence: Evidence, part: Part, state: State, accuracy: float
) -> Cutoff:
    """A rare class's labeled rows cannot be lost, so they count towards what is kept of it."""
    own = part.labels
    confidence = model.confidence_in(evidence.probabilities[own])
    span = slice(part.rows.start, part.rows.stop)
    if evidence.task == "multilabel":
        ids = [matrix[own].any(1).astype(int) for matrix in (evidence.labels, evidence.predictions)]
        labeled = np.array([0, state.items.index.unique().isin(part.rows).sum()])
    else:
        classes = pd.Index(evidence.classes)
        ids = [classes.get_indexer(names[own]) for names in (evidence.labels, evidence.predictions)]
        typed = state.items[state.items.index.isin(part.rows)].to_numpy()
        places = _tables.places_among(typed, classes, state.settings.keeps_case)
        labeled = np.bincount(places[places >= 0], minlength=len(classes))
    rows_a_label = max(1, (~state.is_labeled[span]).sum()) / len(own)
    verdicts = Verdicts(confidence, evidence.is_right[own], np.ones(len(own)), *ids)
    cutoff = verdicts.cutoff(accuracy, kept=labeled / rows_a_label)
    return Cutoff(cutoff.confidence) if evidence.task == "multilabel" else cutoff
