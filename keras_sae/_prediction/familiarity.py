"""How unlike any known class a row is: a soft maximum of two signals, in deviations of the rows.

- It lies far from every group of training rows, and from every class's mean by the Mahalanobis
  distance (Lee et al. 2018).
- No class's labels reach it along the neighbour graph. This alone finds a class that occurs among
  the unlabeled rows, which the first takes for ordinary.

The weights and rates were chosen on training and validation rows of CLINC150, Banking77, MNIST and
two tables.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from keras_sae._numerics import geometry
from keras_sae._numerics.calibration import softmax
from keras_sae._numerics.neighbors import nearest
from keras_sae._numerics.summaries import LEAST_ROWS

_UNSEEN = 1.5  # the feature of an unseen category, which lies further out than a seen one
_NEAREST_NODES = 5
# Of the weighted distance to the nodes, for a file with no `far_from`. Angles stray less far.
_FAR = 2.0
_FAR_ANGLE = 1.5
_NODE_DECAY = 10  # of a node's weight, as its distance grows to twice the nearest one's
_MAXIMUM_HARDNESS = 2  # the inverse temperature of the soft maximum


@dataclass(frozen=True)
class Reference:
    """What new rows are compared with. It is stored, under its fields' names.

    Attributes:
        metric: A factor for each feature.
        is_wide: Whether rows are then scaled to length 1.
        nodes: The means of groups of training rows, in those coordinates.
        reach: How well the labels reach each group.
        one_hot: Where the features of each category column start and stop, if any count.
        means: Of the classes, after `whitening`. Both are None where there are no classes.
    """

    metric: np.ndarray
    is_wide: bool
    nodes: np.ndarray
    reach: np.ndarray
    one_hot: np.ndarray | None = None
    whitening: np.ndarray | None = None
    means: np.ndarray | None = None

    def signals(self, x: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
        """Three columns: the distance to the nodes, that to a class, and how little reaches it.

        For training rows, `own` has each one's node.
        """
        z = coordinates(x, self.metric, self.is_wide, self.one_hot)
        to_nodes, reach = self.surroundings(z, own)
        to_class = np.zeros(len(z))
        if self.means is not None:
            to_class = nearest(z @ self.whitening, self.means, 1).distances[:, 0]
        return np.c_[to_nodes, to_class, -reach]

    def distances(self, x: np.ndarray) -> np.ndarray:
        """The first of those."""
        z = coordinates(x, self.metric, self.is_wide, self.one_hot)
        return self.surroundings(z, None)[0]

    def surroundings(self, z: np.ndarray, own: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The distance to the nearest node, and the reach of the nodes around."""
        indices, distances = nearest(z, self.nodes, _NEAREST_NODES)
        if own is not None:  # a row drew its own node a tenth of the way towards itself
            distances[indices == own[:, None]] /= 1 - 1 / LEAST_ROWS
        least = distances.min(1, keepdims=True)
        weights = softmax(-_NODE_DECAY * distances / (least + 1e-12))
        return least[:, 0], (weights * self.reach[indices]).sum(1)


@dataclass(frozen=True)
class Familiarity:
    """Scores prepared rows.

    Attributes:
        centers: The median of each signal among the training rows.
        weights: Each signal's, over its deviation there.
        middle: The median of the joined signals there.
        spread: Their deviation.
        far_from: A row that is further from every node is unlike anything seen. None before
            format 11.
    """

    reference: Reference
    centers: np.ndarray
    weights: np.ndarray
    middle: float = 0.0
    spread: float = 1.0
    far_from: float | None = None

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, np.ndarray], kind: type[Reference] = Reference
    ) -> Self:
        reference = kind(
            arrays["metric"],
            bool(arrays["is_wide"]),
            arrays["nodes"],
            arrays["reach"],
            arrays.get("one_hot"),
            arrays.get("whitening"),
            arrays.get("means"),
        )
        middle = float(arrays["middle"])
        spread = float(arrays["spread"])
        far_from = float(arrays["far_from"]) if "far_from" in arrays else None
        return cls(reference, arrays["centers"], arrays["weights"], middle, spread, far_from)

    def to_arrays(self) -> dict[str, np.ndarray]:
        fields = vars(self.reference) | {
            "centers": self.centers,
            "weights": self.weights,
            "middle": self.middle,
            "spread": self.spread,
            "far_from": self.far_from,
        }
        stored = {name: value for name, value in fields.items() if value is not None}
        return {name: np.asarray(value, "float32") for name, value in stored.items()}

    def unfamiliarity(self, x: np.ndarray) -> np.ndarray:
        joined = self.joined(self.reference.signals(x))
        return ((joined - self.middle) / self.spread).astype("float32")

    def is_unfamiliar(self, x: np.ndarray) -> np.ndarray:
        """By the distance to the nodes alone: a row that no label reaches has still been seen."""
        distances = self.reference.distances(x)
        if self.far_from is None:
            most = _FAR_ANGLE if self.reference.is_wide else _FAR
            return (distances - self.centers[0]) * self.weights[0] > most
        return distances > self.far_from

    def joined(self, signals: np.ndarray) -> np.ndarray:
        to_rows, to_class, unreached = ((signals - self.centers) * self.weights).T
        far = to_rows + to_class
        if not self.weights[2]:
            return far
        hardness = _MAXIMUM_HARDNESS
        return np.logaddexp(hardness * far, hardness * unreached) / hardness


def coordinates(
    x: np.ndarray, metric: np.ndarray, compares_angles: bool, one_hot: np.ndarray | None
) -> np.ndarray:
    """An unseen category gets a feature too. As zeros, it would lie near every mean of others."""
    z = geometry.in_metric(x, metric)
    if one_hot is not None:
        unseen = [~x[:, start:stop].any(1) for start, stop in one_hot.astype(int)]
        z = np.c_[z, _UNSEEN * np.column_stack(unseen).astype(z.dtype)]
    return geometry.unit_length(z) if compares_angles else z
