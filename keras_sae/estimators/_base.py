"""What the classifier and the regressor share."""

import copy
import os
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from keras_sae import _tables
from keras_sae._backend.tensors import to_numpy
from keras_sae._tables import Labels
from keras_sae._utils.files import whole_or_absent
from keras_sae.estimators import _ensemble, _familiarity, _search, _taught_rows, _voters
from keras_sae.estimators._network import STEPS
from keras_sae.estimators._record import Record, open_model


class SAEEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    _is_classifier: bool

    def __init__(
        self,
        *,
        unlabeled: Any = None,
        column_types: Mapping[Any, str] | None = None,
        reading: Mapping[str, Any] | None = None,
        encoders: Mapping[str, Any] | None = None,
        members: Sequence[str] | None = None,
        steps: int = STEPS,
        network: Mapping[str, Any] | None = None,
        search: int = 0,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.unlabeled = unlabeled
        self.column_types = column_types
        self.reading = reading
        self.encoders = encoders
        self.members = members
        self.steps = steps
        self.network = network
        self.search = search
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Train on all rows of `X`. Where `y` has None, NaN or the mark, a row has no label."""
        for name in ("steps", "search"):
            if not isinstance(value := getattr(self, name), Integral) or int(value) < 0:
                raise ValueError(f"`{name}` must be 0 or more. Received: {name}={value!r}")
        _voters.check(self.members, self.steps)
        preparation, typed, labels, kept, row_names, is_named = _tables.read_training(
            X,
            y,
            classifies=self._is_classifier,
            unlabeled=self.unlabeled,
            column_types=self.column_types,
            reading=self.reading,
            encoders=self.encoders,
            verbose=bool(self.verbose),
        )
        if self.verbose:
            print(preparation.describe(), self._summary(labels), sep="\n", flush=True)
        seed = int(check_random_state(self.random_state).randint(2**31))
        is_small = not preparation.is_wide and len(labels.values) < _voters.MANY_LABELS
        asks_network = bool(self.network or self.search or self.steps != STEPS)
        voters = _voters.of(self.members, self.steps, is_small, asks_network)
        view = _ensemble.View.of(preparation, self._is_classifier and "network" in voters)
        used, others = _ensemble.rows_to_use(
            labels.known, labels.values, view, self._is_classifier, seed
        )
        labeled = np.flatnonzero(labels.known)
        rows = np.sort(np.r_[labeled[used], others])
        x = np.concatenate(
            list(preparation.matrices(typed, rows, _rows_at_once(preparation.width)))
        )
        data = _ensemble.Data(
            x, np.flatnonzero(labels.known[rows]), labels.values[used], self._is_classifier, view
        )
        # On small matrices BLAS's threads gain nothing, and on a busy machine they cost tenfold.
        with (
            _seeded(seed),
            threadpool_limits(1 if len(data.y) < 2000 and not view.is_wide else None, "blas"),
        ):
            network = dict(self.network or {})
            if self.search:
                network |= _search.network(data, network, self.search, seed, bool(self.verbose))
            fitted = _ensemble.fit(data, voters, self.steps, network, seed, bool(self.verbose))
        parameters = self.get_params(deep=False) | ({"network": network} if self.search else {})
        kind = "SAEClassifier" if self._is_classifier else "SAERegressor"
        record = Record(
            kind, parameters, is_named, preparation, labels.target, fitted.shares, fitted.scores
        )
        self._take(fitted.model, record)
        self.model_.record, self.network_ = record.to_json(), network
        held_out = np.empty(labels.values.shape, "float32")
        held_out[used] = fitted.held_out
        if not used.all():  # the model has not seen these
            held_out[~used] = self._outputs(typed, labeled[~used], ["prediction"])["prediction"]
        self.labeled_rows_ = np.flatnonzero(kept)[labeled]
        self._keep_held_out(held_out, labels, row_names[self.labeled_rows_])
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The network's codes."""
        return self._run(X, "codes")

    def score_samples(self, X: Any) -> np.ndarray:
        """Minus the mean squared error of each prepared row's reconstruction: low is unusual."""
        return self._run(X, "fit")

    def unfamiliarity(self, X: Any) -> np.ndarray:
        """Higher where a row is less like any known class: in deviations of the training rows."""
        return self._run(X, "unfamiliarity")

    def prepare(self, X: Any) -> np.ndarray:
        """The float32 rows that `model_` takes, and so does an export of it."""
        return self._run(X, "prepared")

    def predict_frames(
        self, frames: Iterable[Any], *, codes: bool = False, unfamiliarity: bool = False
    ) -> Iterator[pd.DataFrame]:
        """Predict for a table that comes in chunks, in bounded memory.

        Yields DataFrames with the chunks' index and the columns of `keras-sae predict`. How the
        rows differ from the training rows is reported once, at the end.
        """
        wanted = ["prediction", *["unfamiliarity"] * unfamiliarity, *["codes"] * codes]
        for index, typed in self._read(frames, least_rows=0):
            size = _rows_at_once(self.model_.schema.target.shape[0])
            for start in range(0, len(index) or 1, size):
                rows = np.arange(start, min(start + size, len(index)))
                found = self._outputs(typed, rows, wanted)
                parts = self._frames(found["prediction"])
                parts += (
                    [pd.DataFrame({"unfamiliarity": found["unfamiliarity"]})]
                    if unfamiliarity
                    else []
                )
                parts += [pd.DataFrame(found["codes"]).add_prefix("code_")] if codes else []
                yield pd.concat(parts, axis=1).set_axis(index[rows])

    def save(
        self, path: str | os.PathLike[str], *, metadata: Mapping[str, Any] | None = None
    ) -> None:
        """Write one `.keras` file, with no pickle. If that fails, an existing file stays whole.

        Args:
            path: Of the file.
            metadata: Anything that JSON holds, which comes back as `metadata_`.
        """
        check_is_fitted(self)
        if metadata is not None:
            self._record.file = dict(metadata)
            self.model_.record = self._record.to_json()
        with whole_or_absent(Path(path), ".keras") as partial:
            self.model_.save(partial)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open what `save`, or `keras-sae fit`, wrote."""
        record = Record.of(model := open_model(path))
        if (record.estimator == "SAEClassifier") != cls._is_classifier:
            raise ValueError(f"This file holds an {record.estimator}. Load it with that class.")
        return cls._around(model, record)

    @property
    def columns_(self) -> dict[str, str]:
        """How each column was read: "number", "category", "date", "text", "image" or "ignore"."""
        return self._record.preparation.kinds

    @property
    def left_out_(self) -> dict[str, str]:
        """Why each ignored column was."""
        return self._record.preparation.left_out

    @property
    def metadata_(self) -> dict[str, Any]:
        """What `save` was given."""
        return self._record.file

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if hasattr(self, "model_"):
            self._record = Record.of(self.model_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _summary(self, labels: Labels) -> str:
        raise NotImplementedError

    def _keep_held_out(self, held_out: np.ndarray, labels: Labels, index: pd.Index) -> None:
        raise NotImplementedError

    def _frames(self, prediction: np.ndarray) -> list[pd.DataFrame]:
        raise NotImplementedError

    @classmethod
    def _around(cls, model: keras.Model, record: Record) -> Self:
        estimator = cls(**copy.copy(record.parameters))
        estimator._take(model, record)
        return estimator

    def _take(self, model: keras.Model, record: Record) -> None:
        self.model_, self._record = model, record
        self.member_weights_, self.held_out_scores_ = record.shares, record.scores
        self.n_features_in_ = len(record.preparation.columns)
        self._n_features_out = model.head.input_shape[1] - record.preparation.width
        if record.named:
            self.feature_names_in_ = np.array(list(self.columns_), object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _run(self, X: Any, wanted: str) -> np.ndarray:
        ((index, typed),) = self._read([X], least_rows=1)
        return self._outputs(typed, np.arange(len(index)), [wanted])[wanted]

    def _read(
        self, frames: Iterable[Any], least_rows: int
    ) -> Iterator[tuple[pd.Index, _tables.Typed]]:
        check_is_fitted(self)
        preparation, notation = self._record.preparation.with_encoders(self.encoders or {}), None
        drift = _tables.Drift(preparation.used)
        for frame in frames:
            table = self._used_columns(_tables.as_table(frame, least_rows))
            notation = notation or preparation.notation_for(table, self.reading)
            yield table.index, preparation.read(table, notation, drift, bool(self.verbose))
        drift.report()

    def _used_columns(self, table: pd.DataFrame) -> pd.DataFrame:
        preparation = self._record.preparation
        if self._record.named and all(isinstance(name, str) for name in table.columns):
            return table.iloc[
                :, _tables.positions([c.name for c in preparation.used], table.columns)
            ]
        if table.shape[1] != 1 or self.n_features_in_ != 1:  # a list of texts needs no name
            validate_data(self, table, reset=False, skip_check_array=True)
        return table.iloc[:, preparation.positions]

    def _outputs(
        self, typed: _tables.Typed, rows: np.ndarray, wanted: list[str]
    ) -> dict[str, np.ndarray]:
        """Eagerly, since a trace would seldom pay."""
        model, preparation = self.model_, self._record.preparation
        # A forest gathers a value for each row, tree and output.
        size = _rows_at_once(max(preparation.width, 25 * model.schema.target.shape[0], 1000))
        parts, stored = [], model.familiar.read() if model.familiar else {}
        for x in preparation.matrices(typed, rows, size):
            # In whole blocks, so that a row rounds the same way wherever it stands.
            padded = np.pad(x, [(0, -len(x) % 64 if len(x) else 64), (0, 0)])
            both = model.encoder(keras.ops.convert_to_tensor(padded), training=False)
            part = {"prepared": x, "codes": to_numpy(both)[:, : self._n_features_out]}
            if "prediction" in wanted:
                prediction = to_numpy(model.head(both))
                part["prediction"] = _taught_rows.tempered(stored, padded, prediction)
            if "fit" in wanted or ("unfamiliarity" in wanted and not stored):
                part["fit"] = -np.square(to_numpy(model.decoder(both)) - padded).mean(1)
            if "unfamiliarity" in wanted:  # a file of format 1 has only its reconstruction
                part["unfamiliarity"] = (
                    _familiarity.scores(stored, padded) if stored else -part["fit"]
                )
            parts.append({name: part[name][: len(x)].copy() for name in wanted})
        return {name: np.concatenate([part[name] for part in parts]) for name in wanted}


def _rows_at_once(width: int) -> int:
    return int(np.clip(2**22 // width // 64 * 64, 64, 8192))


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Keras draws its seeds from Python's generator. The caller's own draws stay undisturbed."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)
