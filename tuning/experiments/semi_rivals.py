"""What `semi_supervised_sae` is compared with on MNIST. Each gives a test accuracy in percent."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import NearestNeighbors
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

from tuning.common import Experiment, accuracy
from tuning.papers import schulz_table

Rival = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int], float]
_NEIGHBORS = 10
_graphs: dict[int, sparse.csr_matrix] = {}


@cache
def _schulz_run() -> schulz_table.Run:
    return schulz_table.Run(Experiment("schulz_table"), "c_t_u_s")


def schulz(
    x: np.ndarray, y: np.ndarray, x_test: np.ndarray, y_test: np.ndarray, draw: int
) -> float:
    """C+T+U+S with the reproduction's settings. Fewer labels are repeated, for as many steps."""
    rows = np.flatnonzero(y >= 0)
    rows = np.tile(rows, math.ceil(schulz_table.LABELS / len(rows)))
    return accuracy(_schulz_run().fine_tuned(draw, rows), x_test, y_test)


def svm(x: np.ndarray, y: np.ndarray, x_test: np.ndarray, y_test: np.ndarray, draw: int) -> float:
    z, z_test = _components(x, x_test)
    search = GridSearchCV(SVC(C=10), {"gamma": [0.01, 0.02, 0.04]}).fit(z[y >= 0], y[y >= 0])
    return 100 * search.score(z_test, y_test)


def spreading(
    x: np.ndarray, y: np.ndarray, x_test: np.ndarray, y_test: np.ndarray, draw: int
) -> float:
    z, z_test = _components(x, x_test)

    def graph(nodes: np.ndarray, rows: np.ndarray) -> sparse.csr_matrix:
        """Found once for the training rows and once for the test rows; symmetric where square."""
        if len(rows) not in _graphs:
            links = NearestNeighbors(n_neighbors=_NEIGHBORS).fit(nodes).kneighbors_graph(rows)
            _graphs[len(rows)] = links + links.T if len(rows) == len(nodes) else links
        return _graphs[len(rows)].copy()

    def fitted(alpha: float, labels: np.ndarray) -> LabelSpreading:
        return LabelSpreading(graph, alpha=alpha, max_iter=300, tol=0.1).fit(z, labels)

    def held_out_accuracy(alpha: float) -> float:
        rows, right = np.flatnonzero(y >= 0), 0
        for _, held in StratifiedKFold(3).split(rows, y[rows]):
            labels = y.copy()
            labels[rows[held]] = -1
            right += (fitted(alpha, labels).transduction_[rows[held]] == y[rows[held]]).sum()
        return right

    model = fitted(max((0.99, 0.9), key=held_out_accuracy), y)
    votes = graph(z, z_test) @ model.label_distributions_
    return 100 * float(np.mean(votes.argmax(1) == y_test))


def _components(*parts: np.ndarray) -> list[np.ndarray]:
    flat = [part.reshape(len(part), -1).astype("float32") / 255 for part in parts]
    axes = PCA(50, random_state=0).fit(flat[0])
    return [axes.transform(part) for part in flat]


RIVALS: dict[str, Rival] = {"schulz": schulz, "svm": svm, "spreading": spreading}
