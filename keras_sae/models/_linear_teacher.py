"""The linear model that guides the recipe on a table of two overlapping classes.

There the border runs through the densest part of the data, so terms that move it away from the rows
do harm, and a network learns its few labels' noise.
"""

import numpy as np

from keras_sae._inputs import InputPipeline, Rows
from keras_sae.models._class_shares import sample_of
from keras_sae.objective import has_classes

_MOST_LABELS = 500  # a rule of thumb: from more, a network finds what a line cannot


def logit_for(
    pipeline: InputPipeline, rows: Rows, shares: np.ndarray | None
) -> tuple[np.ndarray, float] | None:
    """Its weights and bias, or None if it is not called for. `shares` overrule the labels' own."""
    single = pipeline.inputs.single
    is_table = single is not None and len(single.shape) == 1 and single.feed != "ids"
    if not is_table or pipeline.output_width != 2:
        return None
    if pipeline.schema().labeled(rows).sum() > _MOST_LABELS:
        return None
    sample = sample_of(pipeline, rows, 2)
    if sample is None:
        return None
    from keras_sae._numerics.linearity import linear_model_if_enough  # needs scikit-learn

    raw, ids = sample
    x = pipeline.packed_rows(raw)
    spread = np.sqrt(x.var(0).mean()) or 1.0  # the model may not scale its rows
    model = linear_model_if_enough(x / spread, ids)
    if model is None:
        return None
    label_counts = np.bincount(ids[ids >= 0])
    wanted = label_counts if shares is None else shares
    odds = wanted * _mean_weights(pipeline, rows) / label_counts
    return model.coef_[0] / spread, float(model.intercept_[0] + np.log(odds[1] / odds[0]))


def _mean_weights(pipeline: InputPipeline, rows: Rows) -> np.ndarray:
    """Of each class's labels, which move its odds as they do in the loss."""
    if "prediction" not in rows.weights:
        return np.ones(2)
    assert has_classes(pipeline.task) and rows.labels is not None
    is_labeled = pipeline.schema().labeled(rows)
    ids = pipeline.task.classes(rows.labels)[is_labeled]
    return np.bincount(ids, rows.weights["prediction"][is_labeled]) / np.bincount(ids) + 1e-9
