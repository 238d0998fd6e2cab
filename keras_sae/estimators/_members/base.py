"""What a member is, before and after it is fitted."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from keras_sae._estimator_model.precise import Dense
from keras_sae._utils import arrays
from keras_sae._utils.arguments import Tensor

# Bounds on the time and memory of one fit of a shallow member.
_MOST_LABELS = 10_000
_MOST_VALUES = 2**24


class HeadInput(NamedTuple):
    """What the members' layers start from, as symbolic tensors."""

    codes: Tensor
    rows: Tensor


class Features(Protocol):
    """One function of prepared rows, in NumPy for fitting and in Keras for the saved model."""

    def of_array(self, x: np.ndarray) -> np.ndarray: ...

    def of_tensor(self, head_input: HeadInput) -> Tensor: ...


class LinearModel(NamedTuple):
    """A fitted member: scores(x) = features(x) · weights + bias."""

    features: Features
    weights: np.ndarray
    bias: np.ndarray

    def scores(self, x: np.ndarray) -> np.ndarray:
        """Logits, or standardised targets."""
        return self.features.of_array(x) @ self.weights + self.bias


class Member(ABC):
    """A kind of model, which can be fitted again and again on some labels of the same rows.

    Args:
        x: All training rows.
        row_weights: Their sample weights, if they have any.

    Attributes:
        follows_class_shares: Whether its scores suit the classes' shares of all rows as they are.
            Otherwise they suit the labels' shares, and are shifted.
    """

    follows_class_shares = False

    def __init__(self, x: np.ndarray, row_weights: np.ndarray | None = None) -> None:
        self._x = x
        self._row_weights = row_weights

    @abstractmethod
    def fit(self, rows: np.ndarray, y: np.ndarray) -> LinearModel:
        """`rows` are positions, in random order, and `y` has their one-hot labels or targets."""

    def held_out_scores(self, rows: np.ndarray, y: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        """The scores of the rows at `held_out`, after a fit on `rows`."""
        model = self.fit(rows, y)
        return np.concatenate([model.scores(part) for part in arrays.slices(self._x[held_out])])


class ShallowMember(Member):
    """A member that is solved outside Keras, in float64.

    Args:
        sample: Some of the rows, labeled or not, in random order. The member uses only as many
            columns of `x` as this has.
    """

    def __init__(
        self, x: np.ndarray, sample: np.ndarray, row_weights: np.ndarray | None = None
    ) -> None:
        super().__init__(x, row_weights)
        self._sample = sample

    def fit(self, rows: np.ndarray, y: np.ndarray) -> LinearModel:
        most = min(_MOST_LABELS, _MOST_VALUES // self._x.shape[1])
        columns = self._sample.shape[1]
        rows = rows[:most]
        row_weights = None if self._row_weights is None else self._row_weights[rows]
        model = self._solve(self._x[rows, :columns].astype(float), y[:most], row_weights)
        if columns == self._x.shape[1]:
            return model
        return model._replace(features=_OfFirstColumns(model.features, columns))

    @abstractmethod
    def _solve(self, x: np.ndarray, y: np.ndarray, row_weights: np.ndarray | None) -> LinearModel:
        """Fit to these labeled rows."""


@dataclass(frozen=True)
class _OfFirstColumns:
    """The same features, of a row that has further columns."""

    features: Features
    columns: int

    def of_array(self, x: np.ndarray) -> np.ndarray:
        return self.features.of_array(x[:, : self.columns])

    def of_tensor(self, head_input: HeadInput) -> Tensor:
        rows = head_input.rows[:, : self.columns]
        return self.features.of_tensor(HeadInput(head_input.codes, rows))


def frozen_dense(
    inputs: Tensor,
    weights: np.ndarray,
    bias: np.ndarray | float = 0.0,
    activation: str | None = None,
) -> Tensor:
    """The output of a new Dense layer with these weights."""
    units = weights.shape[1]
    layer = Dense(units, activation, kernel_initializer="zeros", dtype="float32", trainable=False)
    outputs = layer(inputs)
    layer.set_weights([weights, np.broadcast_to(bias, units)])
    return outputs
