"""What `semi_supervised_sae` is compared with on MNIST. Each gives a test accuracy in percent."""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import NearestNeighbors
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

from tuning.common import Data, Experiment, accuracy, percent_right
from tuning.papers import schulz_table

Rival = Callable[[Data, Data, int], float]  # of the training rows, the test rows and the draw
_COMPONENTS = 50
_NEIGHBORS = 10
_graphs: dict[int, sparse.csr_matrix] = {}  # by the number of rows


@cache
def _schulz_run() -> schulz_table.Run:
    return schulz_table.Run(Experiment("schulz_table"), "c_t_u_s")


def schulz(train: Data, test: Data, draw: int) -> float:
    """C+T+U+S with the reproduction's settings. Fewer labels are repeated, for as many steps."""
    _, y = train
    rows = np.flatnonzero(y >= 0)
    rows = np.tile(rows, math.ceil(schulz_table.LABELS / len(rows)))
    return accuracy(_schulz_run().fine_tuned(draw, rows), *test)


def svm(train: Data, test: Data, draw: int) -> float:
    """On the labeled rows' principal components, with the kernel width cross-validated."""
    (z, y), (z_test, y_test) = _on_components(train, test)
    search = GridSearchCV(SVC(C=10), {"gamma": [0.01, 0.02, 0.04]}).fit(z[y >= 0], y[y >= 0])
    return 100 * search.score(z_test, y_test)


def spreading(train: Data, test: Data, draw: int) -> float:
    """On all rows' principal components, with α cross-validated."""
    (z, y), (z_test, y_test) = _on_components(train, test)
    alpha = max((0.99, 0.9), key=partial(_right_when_held_out, z, y))
    model = _spread(z, y, alpha)
    votes = _graph(z, z_test) @ model.label_distributions_
    return percent_right(votes.argmax(1), y_test)


def _spread(z: np.ndarray, y: np.ndarray, alpha: float) -> LabelSpreading:
    return LabelSpreading(_graph, alpha=alpha, max_iter=300, tol=0.1).fit(z, y)


def _right_when_held_out(z: np.ndarray, y: np.ndarray, alpha: float) -> int:
    labeled = np.flatnonzero(y >= 0)
    right = 0
    for _, fold in StratifiedKFold(3).split(labeled, y[labeled]):
        held_out = labeled[fold]
        labels = y.copy()
        labels[held_out] = -1
        right += (_spread(z, labels, alpha).transduction_[held_out] == y[held_out]).sum()
    return right


def _graph(nodes: np.ndarray, rows: np.ndarray) -> sparse.csr_matrix:
    """Found once for the training rows and once for the test rows; symmetric where square."""
    if len(rows) not in _graphs:
        links = NearestNeighbors(n_neighbors=_NEIGHBORS).fit(nodes).kneighbors_graph(rows)
        if len(rows) == len(nodes):
            links = links + links.T
        _graphs[len(rows)] = links
    return _graphs[len(rows)].copy()


def _on_components(train: Data, test: Data) -> tuple[Data, Data]:
    x, y = train
    x_test, y_test = test
    pixels = _pixels(x)
    pca = PCA(_COMPONENTS, random_state=0).fit(pixels)
    return (pca.transform(pixels), y), (pca.transform(_pixels(x_test)), y_test)


def _pixels(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1).astype("float32") / 255


RIVALS: dict[str, Rival] = {"schulz": schulz, "svm": svm, "spreading": spreading}
