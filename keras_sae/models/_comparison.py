"""Whether the unlabeled rows helped."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_sae._backend import restart
from keras_sae._backend.tensors import to_numpy
from keras_sae._inputs import Moments, Rows, Schema, UserData, scaling_for
from keras_sae._utils import arrays
from keras_sae._utils.arguments import positive_int
from keras_sae.models._supervised_autoencoder import SupervisedAutoencoder, starting_copy
from keras_sae.objective import has_classes

if TYPE_CHECKING:
    import pandas as pd

_SLICE_ROWS = 256  # a memory bound
_STRENGTHS = np.logspace(-3, 3, 7)  # of the linear model's penalty
_INNER_FOLDS = 3


def compare(
    model: SupervisedAutoencoder,
    x: UserData,
    y: UserData,
    *,
    folds: int = 3,
    epochs: int = 20,
    seed: int = 0,
    **fit_options: Any,
) -> "pd.DataFrame":
    """Cross-validate a model against itself on the labels alone, and against a linear model.

    The model stays as it is. Its copies start as it started: from pretrained weights, if it did.
    "Labels alone" is the same network and augmentation, trained for as many steps on the labeled
    rows with the supervised loss only. The linear model picks its penalty within each fold.

    Args:
        model: Built and compiled, with a task.
        x: Arrays, as `fit` takes them.
        y: Their labels, with -1 (NaN in regression) where there is none.
        folds: Of the labeled rows. Copies of a row share a fold.
        epochs: Of each fit.
        seed: Seeds the folds.
        **fit_options: Further arguments of `fit`, such as `batch_size`.

    Returns:
        A row each for "model", "labels alone" and "linear". The columns are a score's mean over
        the folds, and as `NAME_std` its deviation: `accuracy` for classes, `average_precision` for
        the rarer of two classes or for several labels a row, and `r2` in regression.
    """
    import pandas as pd

    if not (model.built and model.compiled and model.task and arrays.is_array(x)):
        raise ValueError("`compare` needs a built, compiled model with a task, and arrays.")
    schema = model.schema
    rows = schema.without_weightless_labels(
        schema.rows(x, y, fit_options.pop("sample_weight", None))
    )
    labeled = schema.labeled(rows)
    splits = _splits(schema, rows, positive_int("folds", folds), seed)
    whole = _Contender(starting_copy(model), {"epochs": epochs, "verbose": 0, **fit_options})
    alone = _Contender(starting_copy(model, labels_alone=True), whole.options)
    scores = []
    for train, held_out in splits:
        known = rows.subset(train[labeled[train]])
        test = rows.subset(held_out)
        predictions = {"model": whole.predict(rows.subset(train), test)}
        predictions["labels alone"] = alone.predict(known, test, **whole.steps_of(known))
        predictions["linear"] = _linear(schema, known, test)
        for name, predicted in predictions.items():
            scores.append({"name": name, **_scores(schema, rows, test, predicted)})
    by_name = pd.DataFrame(scores).groupby("name", sort=False)
    table = by_name.mean().join(by_name.std().add_suffix("_std"))
    return table[sorted(table)].rename_axis(None)


class _Contender:
    """One compiled copy, which starts over for each fold."""

    def __init__(self, model: SupervisedAutoencoder, options: dict[str, Any]) -> None:
        self.options = options
        self._model = model
        model.optimizer.build(model.trainable_variables)
        self._reset = restart.remember(restart.training_state(model))

    def predict(self, train: Rows, test: Rows, **options: Any) -> np.ndarray:
        self._reset()
        self._model.fit(
            train.x, train.labels, sample_weight=train.weights, **self.options | options
        )
        task = self._model.schema.task
        assert task is not None
        outputs = (self._model(x)["prediction"] for x in arrays.slices(test.x, _SLICE_ROWS))
        return np.concatenate([to_numpy(task.probabilities(output)) for output in outputs])

    def steps_of(self, rows: Rows) -> dict[str, int]:
        """Options under which a fit on these rows takes as many steps as its latest did."""
        most_rows = self.options.get("batch_size") or 64
        batch_size = math.ceil(rows.size / math.ceil(rows.size / most_rows))
        return {"steps_per_epoch": self._model.history.params["steps"], "batch_size": batch_size}


def _splits(schema: Schema, rows: Rows, count: int, seed: int) -> list[tuple[np.ndarray, ...]]:
    from keras_sae._numerics import copies, folds  # these need scikit-learn

    labeled = schema.labeled(rows)
    if rows.labels is None or count < 2 or labeled.sum() < 2 * count:
        raise ValueError("`compare` needs at least two folds, and two labeled rows for each.")
    ids = schema.task.classes(rows.labels)[labeled] if has_classes(schema.task) else None
    groups = copies.of_rows(rows.x, np.flatnonzero(labeled))
    return list(folds.keeping_copies_together(labeled, ids, groups, count, seed))


def _linear(schema: Schema, train: Rows, test: Rows) -> np.ndarray:
    """Logistic or ridge regression: a column for each of the model's outputs."""
    from sklearn.linear_model import RidgeCV

    features = _feature_map(schema, train)
    x = features(train)
    x_test = features(test)
    assert schema.task and train.labels is not None
    if has_classes(schema.task):
        return _logistic(x, schema.task.classes(train.labels), x_test, schema.target.shape[0])
    columns = []
    for y in train.labels.reshape(train.size, -1).T:
        known = schema.task.is_known(y)
        if schema.task.outputs == "multilabel":
            columns.append(_logistic(x[known], y[known].round().astype(int), x_test, 2)[:, 1])
        else:
            columns.append(RidgeCV(_STRENGTHS).fit(x[known], y[known]).predict(x_test))
    return np.column_stack(columns)


def _logistic(x: np.ndarray, ids: np.ndarray, x_test: np.ndarray, classes: int) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV

    seen, counts = np.unique(ids, return_counts=True)
    probabilities = np.zeros((len(x_test), classes))
    if len(seen) < 2:
        probabilities[:, seen] = 1
        return probabilities
    model = LogisticRegression(max_iter=1000)
    if counts.min() > 1:
        folds = min(_INNER_FOLDS, counts.min())
        model = GridSearchCV(model, {"C": _STRENGTHS}, scoring="neg_log_loss", cv=folds)
    probabilities[:, seen] = model.fit(x, ids).predict_proba(x_test)
    return probabilities


def _feature_map(schema: Schema, train: Rows) -> Callable[[Rows], np.ndarray]:
    """Values scaled as a builder would scale them, with the mean in gaps, and counts of ids."""
    maps = []
    for field, x in zip(arrays.parts(schema.inputs), arrays.parts(train.dense().x), strict=True):
        if field.ids:
            maps.append(_id_map(x.reshape(len(x), -1)))
        else:
            maps.append(_value_map(x.reshape(len(x), *field.shape)))

    def features(rows: Rows) -> np.ndarray:
        parts = zip(maps, arrays.parts(rows.dense().x), strict=True)
        return np.hstack([function(x.reshape(len(x), -1)) for function, x in parts])

    return features


def _value_map(train: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    moments = Moments()
    moments.add(train)
    scaling = scaling_for(moments, "auto", train.shape[1:], "float64", allows_origin=False)
    return lambda x: np.nan_to_num((x - scaling.center.ravel()) / scaling.scale.ravel())


def _id_map(train: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    seen = np.unique(train)
    return lambda x: np.array([np.isin(seen, row) for row in x], float)


def _scores(schema: Schema, rows: Rows, test: Rows, predicted: np.ndarray) -> dict[str, float]:
    from sklearn.metrics import average_precision_score, r2_score

    task = schema.task
    assert task and rows.labels is not None and test.labels is not None
    if has_classes(task):
        ids = task.classes(test.labels)
        scores = {"accuracy": float(np.mean(predicted.argmax(1) == ids))}
        if predicted.shape[1] == 2:
            rare = np.bincount(
                task.classes(rows.labels)[schema.labeled(rows)], minlength=2
            ).argmin()
            scores["average_precision"] = average_precision_score(ids == rare, predicted[:, rare])
        return scores
    y = test.labels.reshape(test.size, -1)
    known = task.is_known(y)
    if task.outputs == "multilabel":
        return {"average_precision": average_precision_score(y[known] > 0.5, predicted[known])}
    columns = zip(y.T, predicted.T, known.T, strict=True)
    return {
        "r2": float(np.mean([r2_score(true[rows], found[rows]) for true, found, rows in columns]))
    }
