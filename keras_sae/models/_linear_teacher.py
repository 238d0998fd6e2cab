"""The linear model that guides the recipe on a table whose few labels support nothing more.

Where two classes overlap, their border runs through the densest part of the data. So terms that
move it away from the rows do harm, and a network learns its few labels' noise.
"""

import numpy as np

from keras_sae._inputs import InputPipeline, Rows
from keras_sae.models._balance import sample_of
from keras_sae.objective import Line, has_classes

_MOST_LABELS = 500  # a rule of thumb: from more, a network finds what a line cannot


def line_for(pipeline: InputPipeline, rows: Rows, shares: np.ndarray | None) -> Line | None:
    """None if it is not called for. `shares` overrule those of the labels' classes."""
    single = pipeline.inputs.single
    is_table = single is not None and len(single.shape) == 1 and single.feed != "ids"
    labeled = pipeline.schema().labeled(rows)
    if not is_table or labeled.all() or not 0 < labeled.sum() <= _MOST_LABELS:
        return None
    if pipeline.target and not rows.weights:
        return _regression_line(pipeline, rows.take(np.flatnonzero(labeled)))
    if has_classes(pipeline.task) and pipeline.output_width == 2:
        return _logit(pipeline, rows, shares)
    return None


def _regression_line(pipeline: InputPipeline, labeled: Rows) -> Line | None:
    from keras_sae._numerics.linearity import regressor_if_enough  # needs scikit-learn

    assert pipeline.target and labeled.labels is not None
    scaler = pipeline.target.scaler
    y = (labeled.labels.reshape(labeled.size, -1) - scaler.center.numpy()) / scaler.scale.numpy()
    if np.isnan(y).any() or pipeline.target.field.origin is not None:
        return None
    model = regressor_if_enough(pipeline.packed_rows(labeled.x), y)
    return model and Line(model.coef_.reshape(y.shape[1], -1).T, model.intercept_)


def _logit(pipeline: InputPipeline, rows: Rows, shares: np.ndarray | None) -> Line | None:
    from keras_sae._numerics.linearity import classifier_if_enough  # likewise

    sample = sample_of(pipeline, rows, 2)
    if sample is None:
        return None
    raw, ids = sample
    x = pipeline.packed_rows(raw)
    spread = np.sqrt(x.var(0).mean()) or 1.0  # the model may not scale its rows
    model = classifier_if_enough(x / spread, ids)
    if model is None:
        return None
    label_counts = np.bincount(ids[ids >= 0])
    wanted = label_counts if shares is None else shares
    odds = wanted * _mean_weights(pipeline, rows) / label_counts
    return Line(model.coef_.T / spread, model.intercept_ + np.log(odds[1] / odds[0]))


def _mean_weights(pipeline: InputPipeline, rows: Rows) -> np.ndarray:
    """Of each class's labels, which move its odds as they do in the loss."""
    if "prediction" not in rows.weights:
        return np.ones(2)
    assert has_classes(pipeline.task) and rows.labels is not None
    is_labeled = pipeline.schema().labeled(rows)
    ids = pipeline.task.classes(rows.labels)[is_labeled]
    return np.bincount(ids, rows.weights["prediction"][is_labeled]) / np.bincount(ids) + 1e-9
