"""The members beside the network. Each is fitted outside Keras, and then becomes a few layers."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import keras
import numpy as np
from scipy import linalg, special
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import euclidean_distances

from keras_sae._estimator_model import Dense, Forest, GaussianKernel
from keras_sae._numerics.geometry import within_class_whitening
from keras_sae.estimators import _kernel_ridge

_BANDWIDTHS = (0.35, 0.7, 1.4, 2.8)
_CENTERS = 1000
_SEARCH_ROWS = 400  # with more labels, only the best bandwidth on these and its half are tried
_NODES, _NEIGHBORS, _LEAK = 1500, 7, 0.05
_MOST_WHITENED_COLUMNS = 1000
_TREES, _TREE_ROWS, _MOST_LEAF_VALUES = 100, 1500, 4000


class Member(NamedTuple):
    """scores(x) = features(x) · weights + bias."""

    features: Callable[[np.ndarray], np.ndarray]
    as_layers: Callable[[Any], Any]  # the same features, of a Keras tensor
    weights: np.ndarray
    bias: np.ndarray

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.features(x) @ self.weights + self.bias


Fit = Callable[[np.ndarray, np.ndarray], Member]


def _on_first(count: int, width: int, fit: Fit) -> Fit:
    """The same member, on the first columns alone."""

    def on_first(x: np.ndarray, y: np.ndarray) -> Member:
        features, as_layers, *head = fit(x[:, :count], y)
        return Member(lambda x: features(x[:, :count]), lambda x: as_layers(x[:, :count]), *head)

    return fit if count == width else on_first


def dense(inputs: Any, weights: np.ndarray, bias: Any = 0.0, activation: Any = None) -> Any:
    layer = Dense(
        weights.shape[1], activation, kernel_initializer="zeros", dtype="float32", trainable=False
    )
    outputs = layer(inputs)
    layer.set_weights([weights, np.broadcast_to(bias, weights.shape[1])])
    return outputs


class Members:
    """Fits members to labeled rows. `rows`, in random order, are all the training rows."""

    def __init__(self, rows: np.ndarray, classifies: bool, plain: int | None = None) -> None:
        """`plain` features come before those that are a pretrained encoder's vectors."""
        self._rows, self._classifies = rows.astype(float), classifies
        self._plain = rows.shape[1] if plain is None else plain

    def by_name(self, is_wide: bool = False) -> dict[str, Fit]:
        members: dict[str, Fit] = {"linear": self.linear, "kernel": self.kernel}
        width, columns = self._rows.shape[1], self
        if 0 < self._plain < width:
            columns = Members(self._rows[:, : self._plain], self._classifies)
        if self._plain:  # these pick out single columns, which in a vector mean nothing
            members["relevance"] = _on_first(self._plain, width, columns.relevance)
            members["forest"] = _on_first(self._plain, width, columns.forest)
        if self._classifies and self._plain == width <= _MOST_WHITENED_COLUMNS:
            members["whitened"] = self.whitened
        if self._classifies and len(self._rows) > 2 * _NEIGHBORS and not is_wide:
            members["graph"] = self.graph
        return members

    def linear(self, x: np.ndarray, y: np.ndarray) -> Member:
        if not self._classifies:
            _, weights, bias = _kernel_ridge.on_features(x, y)
            return Member(np.asarray, lambda inputs: inputs, weights, bias)
        # A class that this fold lacks gets a score far below the others.
        weights, bias = np.zeros((x.shape[1], y.shape[1])), np.where(y.any(0), 0.0, -10.0)
        if y.any(0).sum() > 1:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                warnings.filterwarnings("ignore", "The number of unique classes")
                fit = LogisticRegression(tol=1e-3).fit(x, y.argmax(1))
            scored = fit.classes_[-len(fit.coef_) :]
            weights[:, scored], bias[scored] = fit.coef_.T, fit.intercept_
        return Member(np.asarray, lambda inputs: inputs, weights, bias)

    def kernel(self, x: np.ndarray, y: np.ndarray) -> Member:
        return _kernel_member(x, y, self._unit(np.ones(x.shape[1])), _BANDWIDTHS)

    def relevance(self, x: np.ndarray, y: np.ndarray) -> Member:
        unit = self._unit(np.ones(x.shape[1]))
        return _kernel_member(x, y, unit * _kernel_ridge.relevance(x * unit, y), (1.0,))

    def whitened(self, x: np.ndarray, y: np.ndarray) -> Member:
        metric = self._unit(within_class_whitening(x, y.astype(float), 0.3).matrix)
        return _kernel_member(x, y, metric, _BANDWIDTHS)

    def forest(self, x: np.ndarray, y: np.ndarray) -> Member:
        """For thresholds, and numbers that are codes, which smooth members blur."""
        forest = RandomForestRegressor(
            _TREES,
            max_depth=12,
            max_features=min(max(1, round(0.4 * x.shape[1])), 20),
            max_leaf_nodes=int(np.clip(_MOST_LEAF_VALUES // y.shape[1], 2, 200)),
            max_samples=_TREE_ROWS if len(x) > _TREE_ROWS else None,
            random_state=0,
        ).fit(x, y if y.shape[1] > 1 else y[:, 0])
        return Member(
            lambda x: forest.predict(x).reshape(len(x), -1),
            lambda inputs: Forest.of(forest, x.shape[1])(inputs),
            np.eye(y.shape[1]),
            np.zeros(y.shape[1]),
        )

    def graph(self, x: np.ndarray, y: np.ndarray) -> Member:
        """Rows are alike if short paths join them, through unlabeled rows too."""
        pull, offset, embedding = self._graph

        def nearness(x: np.ndarray) -> np.ndarray:
            return special.softmax(x @ pull + offset, axis=1)

        _, weights, bias = _kernel_ridge.on_features(nearness(x) @ embedding, y)
        return Member(
            nearness, lambda x: dense(x, pull, offset, "softmax"), embedding @ weights, bias
        )

    @cached_property
    def _graph(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        nodes = self._rows[:_NODES]
        distances = euclidean_distances(nodes, squared=True)
        reach = np.partition(distances, _NEIGHBORS, axis=1)[:, [_NEIGHBORS]]
        reach = np.maximum(reach, 1e-3 * distances.mean() + 1e-9)
        links = np.exp(-4 * distances / reach) * (distances <= reach)
        links += links.T
        np.fill_diagonal(links, 0)
        degrees = np.sqrt(links.sum(1) + 1e-9)
        walks = linalg.inv((1 + _LEAK) * np.eye(len(nodes)) - links / np.outer(degrees, degrees))
        sharpness = 8 / np.median(reach)
        # A softmax over -‖x - node‖² does not depend on ‖x‖², so it is one Dense layer.
        pull, offset = 2 * sharpness * nodes.T, -sharpness * np.square(nodes).sum(1)
        return pull, offset, walks / np.linalg.norm(walks, axis=1, keepdims=True)

    def _unit(self, metric: np.ndarray) -> np.ndarray:
        """Rescale a metric so that two rows are, on average, 1 apart."""
        return metric / (np.sqrt(2 * _measured(self._rows, metric).var(0).sum()) or 1)


def _measured(x: np.ndarray, metric: np.ndarray) -> np.ndarray:
    return x * metric if metric.ndim == 1 else x @ metric


def _kernel_member(
    x: np.ndarray, y: np.ndarray, metric: np.ndarray, bandwidths: tuple[float, ...]
) -> Member:
    z, few = _measured(x, metric), slice(_SEARCH_ROWS)
    fits = {b: _kernel_ridge.on_centers(z[few] / b, y[few], _CENTERS) for b in bandwidths}
    bandwidth = min(fits, key=lambda b: fits[b].error)
    if len(x) > _SEARCH_ROWS:
        near = (bandwidth, bandwidth / 2)[: len(bandwidths)]
        fits = {b: _kernel_ridge.on_centers(z / b, y, _CENTERS) for b in near}
        bandwidth = min(fits, key=lambda b: fits[b].error)
    metric, centers = metric / bandwidth, z[:_CENTERS] / bandwidth

    def as_layers(inputs: Any) -> Any:
        if metric.ndim == 1:
            measured = keras.layers.Rescaling(metric.tolist(), dtype="float32")(inputs)
        else:
            measured = dense(inputs, metric)
        kernel = GaussianKernel(len(centers))
        outputs = kernel(measured)
        kernel.set_weights([centers, np.full(len(centers), 0.5**0.5)])
        return outputs

    def features(x: np.ndarray) -> np.ndarray:
        return _kernel_ridge.gaussian(_measured(x, metric), centers)

    return Member(features, as_layers, fits[bandwidth].weights, fits[bandwidth].bias)
