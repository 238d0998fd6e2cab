"""What every estimator does once it is fitted: saving, loading, pickling and copying."""

import copy
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from keras_sae import _formats
from keras_sae._prediction import opening
from keras_sae._prediction.json_values import decoded
from keras_sae._prediction.reader import FittedReader
from keras_sae._utils.files import whole_or_absent

if TYPE_CHECKING:
    from keras_sae._estimator_model.model import TableAutoencoder

Seed: TypeAlias = int | np.random.RandomState | None

# They describe single training rows, so neither a file nor a pickle holds them.
_OF_TRAINING_ROWS = (
    "labeled_rows_",
    "labels_",
    "label_weights_",
    "held_out_predictions_",
    "held_out_proba_",
    "doubtful_labels_",
)


class SavedEstimator(FittedReader, BaseEstimator):
    """A scikit-learn estimator whose whole state is its record and one network."""

    def save(
        self, path: str | os.PathLike[str], *, metadata: Mapping[str, Any] | None = None
    ) -> None:
        """Write one `.keras` file, with no pickle. If that fails, an existing file stays whole.

        It holds the network, the preparation and summaries of the rows, but no training row. See
        "What a saved file holds" in docs/tables.md.

        Args:
            path: Of the file.
            metadata: Anything that JSON holds, which comes back as `metadata_`.
        """
        check_is_fitted(self)
        if metadata is not None:
            self._record.metadata = dict(metadata)
        self._update_record()
        with whole_or_absent(Path(path), ".keras") as partial:
            self._fitted.model_to_save().save(partial)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open what `save`, or `keras-sae fit`, wrote."""
        return load_as(path, [cls])

    @property
    def model_(self) -> "TableAutoencoder":
        """The network as a Keras model, which takes prepared rows. It is made on first use."""
        return self._fitted.get_model()

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds what a saved file does."""
        state = dict(super().__getstate__())
        for name in _OF_TRAINING_ROWS:
            state.pop(name, None)
        if "_fitted" in state:
            state["_fitted"] = self._fitted.state()
        return state | {_formats.KEY: _formats.FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _formats.estimator_state(state, self.task)
        if "_fitted" in state:
            state["_fitted"] = opening.of_state(state["_fitted"])
        super().__setstate__(state)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Unlike a pickle, a copy stays in this process, and so it keeps every attribute."""
        of_rows = {name: value for name, value in vars(self).items() if name in _OF_TRAINING_ROWS}
        duplicate = type(self).__new__(type(self))
        duplicate.__setstate__(copy.deepcopy(self.__getstate__() | of_rows, memo))
        return duplicate

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def _update_record(self) -> None:
        self._fitted.update_model()

    def _check_is_fitted(self) -> None:
        check_is_fitted(self)

    def _check_unnamed(self, table: pd.DataFrame) -> None:
        validate_data(self, table, reset=False, skip_check_array=True)


Estimator = TypeVar("Estimator", bound=SavedEstimator)


def load_as(path: str | os.PathLike[str], kinds: Sequence[type[Estimator]]) -> Estimator:
    """The estimator in this file, as the one of `kinds` that wrote it."""
    fitted = opening.of_file(path)
    record = fitted.record
    for kind in kinds:
        if kind._stored_name == record.estimator:
            estimator = kind(**decoded(record.arguments))
            estimator._set_fitted(fitted)
            return estimator
    raise ValueError(f"This file holds an {record.estimator}. Load it with that class.")
