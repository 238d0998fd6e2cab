import numpy as np
import pytest

from keras_sae._numerics import class_shares
from keras_sae._numerics.geometry import unit_length
from tests.helpers import normal


def estimated(sizes, label_counts, separation, by=class_shares.by_ridge, seed=0, **options):
    count = len(sizes)
    labels = np.repeat(np.arange(count), label_counts)
    classes = np.r_[labels, np.repeat(np.arange(count), sizes)]
    centers = separation * normal(count, 50, seed=100)
    x = unit_length(centers[classes] + normal(len(classes), 50, seed=seed))
    ids = np.r_[labels, np.full(sum(sizes), -1)]
    prior = class_shares.of_labels(np.eye(count)[labels])
    return class_shares.estimate(by(x), ids, prior, **options)


@pytest.mark.parametrize("by", [class_shares.by_ridge, class_shares.by_graph])
@pytest.mark.parametrize(
    ("sizes", "labels"), [([900, 100], 30), ([950, 50], [40, 20]), ([400, 400, *[25] * 8], 30)]
)
def test_shares_are_those_of_the_unlabeled_rows(sizes, labels, by):
    found = estimated(sizes, labels, 0.8, by, needs_proof=True)
    np.testing.assert_allclose(found, np.divide(sizes, 1000), atol=0.05)


@pytest.mark.parametrize(("sizes", "labels"), [([900, 100], 1), ([540, 460], 30)])
def test_one_label_a_class_or_a_slight_unevenness_leaves_the_labels_shares(sizes, labels):
    assert estimated(sizes, labels, 0.5) is None


@pytest.mark.parametrize("separation", [0, 0.1, 0.2, 0.5])
def test_labels_in_the_classes_own_shares_keep_them_however_hard_the_task(separation):
    for seed in range(5):
        assert estimated([720, 280], [36, 14], separation, seed=seed) is None


def test_a_classifier_without_skill_moves_nothing():
    def by_luck(x):
        """It is lopsided, and the labeled rows do not show that."""
        return lambda rows, ids: np.r_[np.arange(60) % 2, np.zeros(1000, int)]

    assert estimated([500, 500], 30, 0, by_luck) is None
