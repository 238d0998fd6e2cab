"""One score from two signals: a row's reconstruction error, and how like the known outliers it is.

Each is counted in deviations of the normal rows, and the score is their soft maximum.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from keras_sae._prediction.network import Network
from keras_sae._tables import Preparation
from keras_sae.estimators._backpropagation import ForwardPass

ODD = 3.0  # in deviations: the usual rule of thumb

_SURE_LOGIT = 2  # it is odd, however widely the normal rows' logits vary
_HARDNESS = 2  # the inverse temperature of the soft maximum
_ONE_DEVIATION = special.ndtr(1)  # as a quantile, which outliers cannot move
_LEAST_SPREAD = 0.05  # of a signal. Rows of a few categories may nearly all be equal.
_SHARED_ERROR = 0.5  # of the mean feature's, in each one's usual error: quiet ones must not rule
_USUAL_ROWS = 0.95  # the share whose errors count as usual
_NEW_CATEGORY = 30  # in usual errors


@dataclass(frozen=True)
class Oddness:
    """Scores prepared rows: higher is odder.

    Attributes:
        weights: For each feature's squared error.
        center: The normal rows' mean.
        middles: The median of each signal among the normal rows. With no labeled outlier, the
            reconstruction's is the only signal.
        spreads: Their deviations.
    """

    network: Network
    preparation: Preparation
    weights: np.ndarray
    center: np.ndarray
    middles: np.ndarray
    spreads: np.ndarray

    @classmethod
    def fitted(
        cls,
        network: Network,
        preparation: Preparation,
        x: np.ndarray,
        factors: np.ndarray,
        has_outliers: bool,
    ) -> Self:
        """To new rows that count as normal. In training, their features had these factors."""
        errors = np.square((network.reconstruction(x) - x) * factors)
        is_usual = errors.mean(1) <= np.quantile(errors.mean(1), _USUAL_ROWS)
        usual = errors[is_usual].mean(0)
        weights = factors**2 / (usual + _SHARED_ERROR * usual.mean() + 1e-12)
        for span in preparation.vector_spans():  # each counts as much as all plain features
            weights[span] *= max(1, preparation.plain_width) / len(weights[span])
        count = 2 if has_outliers else 1
        plain = cls(network, preparation, weights, x.mean(0), np.zeros(count), np.ones(count))
        signals = plain._signals(x, ForwardPass(network, x))
        middles, above = np.quantile(signals, [0.5, _ONE_DEVIATION], axis=0)
        spreads = above - middles
        spreads[1:] = np.minimum(spreads[1:], (_SURE_LOGIT - middles[1:]) / ODD)
        return replace(plain, middles=middles, spreads=np.maximum(spreads, _LEAST_SPREAD))

    @classmethod
    def from_json(
        cls, network: Network, preparation: Preparation, stored: Mapping[str, Any]
    ) -> Self:
        return cls(network, preparation, **{name: np.array(v) for name, v in stored.items()})

    def to_json(self) -> dict[str, Any]:
        names = ("weights", "center", "middles", "spreads")
        return {name: getattr(self, name).tolist() for name in names}

    def of(self, x: np.ndarray) -> np.ndarray:
        signals = self._signals(x, ForwardPass(self.network, x))
        return special.logsumexp(_HARDNESS * signals, axis=1) / _HARDNESS

    def shares_of_columns(self, x: np.ndarray) -> np.ndarray:
        """How much of each row's oddness is due to each used column. They add up to 1."""
        forward = ForwardPass(self.network, x)
        by_signal = special.softmax(_HARDNESS * self._signals(x, forward), axis=1)
        shares = by_signal[:, :1] * _as_shares(self._by_column(self._errors(x, forward)))
        if len(self.middles) > 1:
            pushes = self._by_column(forward.slopes_of_score() * (x - self.center))
            shares += by_signal[:, 1:] * _as_shares(np.maximum(pushes, 0))
        return shares

    def _signals(self, x: np.ndarray, forward: ForwardPass) -> np.ndarray:
        # The cube root of a sum of squares is nearly normal (Wilson and Hilferty 1931).
        error = np.cbrt(self._errors(x, forward).sum(1))
        signals = np.c_[error, forward.scores][:, : len(self.middles)]
        return (signals - self.middles) / self.spreads

    def _errors(self, x: np.ndarray, forward: ForwardPass) -> np.ndarray:
        errors = self.weights * np.square(forward.reconstruction - x)
        for span in self.preparation.closed_category_spans():
            # A new category has no feature. As zeros it lies between the others, and looks usual.
            is_new = ~x[:, span].any(1)
            errors[is_new, span.start] += _NEW_CATEGORY * len(self.preparation.used)
        return errors

    def _by_column(self, values: np.ndarray) -> np.ndarray:
        """Sums over each column's features."""
        sums = np.zeros((len(self.preparation.used), len(values)))
        np.add.at(sums, self.preparation.columns_of_all_features(), values.T)
        return sums.T


def _as_shares(values: np.ndarray) -> np.ndarray:
    values = values + 1e-12
    return values / values.sum(1, keepdims=True)
