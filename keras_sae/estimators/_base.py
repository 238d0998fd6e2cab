"""What the classifier and the regressor share."""

import json
import os
import random
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from keras_sae import _arrays
from keras_sae._files import whole_or_absent
from keras_sae.estimators import _ensemble
from keras_sae.estimators._preparation import Preparation
from keras_sae.estimators._table_model import read_record


class SAEEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    column_types: Mapping[Any, str] | None
    network: Mapping[str, Any] | None
    steps: int
    random_state: Any
    verbose: bool

    def transform(self, X: Any) -> np.ndarray:
        """The network's codes."""
        return self._run(X, "codes")["codes"]

    def score_samples(self, X: Any) -> np.ndarray:
        """Minus the mean squared error of each prepared row's reconstruction: low is unusual."""
        return self._run(X, "fit")["fit"]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one `.keras` file, with no pickle. If that fails, an existing file stays whole."""
        check_is_fitted(self)
        with whole_or_absent(Path(path)) as partial:
            self.model_.save(partial)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open what `save`, or `keras-sae fit`, wrote."""
        return cls._around(open_model(path))

    @property
    def columns_(self) -> dict[str, str]:
        """How each column was read: "number", "category", "date" or "ignore"."""
        return {column["name"]: column["kind"] for column in self._preparation.columns}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @classmethod
    def _around(cls, model: keras.Model) -> Self:
        record = read_record(model)
        if record["estimator"] != cls._saved_as():
            raise ValueError(f"This file holds an {record['estimator']}. Load it with that class.")
        parameters = record["parameters"]
        kinds = parameters["column_types"]
        estimator = cls(**parameters | {"column_types": dict(kinds) if kinds else None})
        estimator._take(model)
        return estimator

    @classmethod
    def _saved_as(cls) -> str:
        raise NotImplementedError

    def _fit(self, X: Any, known: np.ndarray, y: np.ndarray, target: dict[str, Any]) -> None:
        if not isinstance(self.steps, Integral) or self.steps < 0:
            raise ValueError(f"`steps` must be 0 or more. Received: steps={self.steps!r}")
        table = _as_table(X, least_rows=2)
        check_consistent_length(table, known)
        named = all(isinstance(name, str) for name in table.columns)
        if table.columns.has_duplicates:
            raise ValueError(
                f"Two columns are named {table.columns[table.columns.duplicated()][0]!r}."
            )
        preparation = Preparation.learn(table, self.column_types or {}, named)
        x = preparation.transform(table.iloc[:, preparation.positions])
        seed = int(check_random_state(self.random_state).randint(2**31))
        # On small matrices BLAS's threads gain nothing, and on a busy machine they cost tenfold.
        threads = 1 if len(y) < 2000 else None
        with _seeded(seed), threadpool_limits(threads, "blas"):
            model, shares, scores = _ensemble.fit(
                x,
                np.flatnonzero(known),
                y,
                classifies="classes" in target,
                steps=self.steps,
                network_options=self.network or {},
                seed=seed,
                verbose=bool(self.verbose),
            )
        parameters = self.get_params() | {"column_types": [*(self.column_types or {}).items()]}
        if not isinstance(self.random_state, Integral):
            parameters["random_state"] = None
        record = {
            "estimator": self._saved_as(),
            "parameters": parameters,
            "named": named,
            "columns": preparation.columns,
            "writing": preparation.writing,
            "target": target,
            "shares": shares,
            "scores": scores,
        }
        model.record = json.dumps(record, default=_plain)
        self._take(model)

    def _take(self, model: keras.Model) -> None:
        record = read_record(model)
        self.model_, self.member_weights_ = model, record["shares"]
        self.held_out_scores_ = record["scores"]
        self._target = record["target"]
        self._preparation = Preparation(record["columns"], record["writing"])
        self.n_features_in_ = len(record["columns"])
        self._n_features_out = model.head.input_shape[1] - model._row_shape[0]
        if record["named"]:
            self.feature_names_in_ = np.array(list(self.columns_), object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _prepared(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        table, preparation = _as_table(X, least_rows=1), self._preparation
        has_names = all(isinstance(name, str) for name in table.columns)
        if not (has_names and hasattr(self, "feature_names_in_")):
            validate_data(self, table, reset=False, skip_check_array=True)
            return preparation.transform(table.iloc[:, preparation.positions])
        names = [column["name"] for column in preparation.used]
        for name in names:
            if (count := (table.columns == name).sum()) != 1:
                problem = "appears twice" if count else "is missing, and the model needs it"
                raise ValueError(f"Column {name!r} {problem}.")
        return preparation.transform(table[names])

    def _run(self, X: Any, *wanted: str, least_rows: int = 1) -> dict[str, np.ndarray]:
        """Any of "prediction", "codes" and "fit". Eagerly, since a trace would seldom pay."""
        if least_rows == 0 == len(X):
            widths = {"prediction": self.model_._prediction_width, "codes": self._n_features_out}
            return {name: np.zeros((0, widths[name])) for name in wanted}
        x, parts = self._prepared(X), []
        for rows in _arrays.slices(x):
            # In whole blocks, so that a row rounds the same way wherever it stands.
            count, rows = len(rows), np.pad(rows, [(0, -len(rows) % 64), (0, 0)])
            both = self.model_.encoder(keras.ops.convert_to_tensor(rows), training=False)
            part = {"codes": _arrays.to_numpy(both)[:, : self._n_features_out]}
            if "prediction" in wanted:
                part["prediction"] = _arrays.to_numpy(self.model_.head(both)).astype(float)
            if "fit" in wanted:
                part["fit"] = -np.square(_arrays.to_numpy(self.model_.decoder(both)) - rows).mean(1)
            parts.append({name: part[name][:count] for name in wanted})
        return {name: np.concatenate([part[name] for part in parts]) for name in wanted}


def open_model(path: str | os.PathLike[str]) -> keras.Model:
    with open(path, "rb") as file:
        is_archive = zipfile.is_zipfile(file)
    try:
        if is_archive:
            return keras.saving.load_model(path)
    except (KeyError, TypeError, zipfile.BadZipFile):
        pass
    raise ValueError(f"{path} is damaged, or is not a model that keras-sae wrote.")


def _as_table(X: Any, least_rows: int) -> pd.DataFrame:
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame):
        X = np.array(X, object) if isinstance(X, list) and np.asarray(X).dtype.kind == "U" else X
        options = {"dtype": None, "ensure_all_finite": False, "ensure_min_samples": least_rows}
        X = pd.DataFrame(check_array(X, **options))
    elif len(X) < least_rows:
        raise ValueError(f"X has {len(X)} rows, but needs at least {least_rows}.")
    return X.infer_objects()


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Keras draws its seeds from Python's generator. The caller's own draws stay undisturbed."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)
