import numpy as np
import pytest

from keras_sae._numerics import class_shares
from keras_sae._numerics.geometry import unit_length
from tests.helpers import normal


def estimated(sizes, labels_a_class, separation):
    count = len(sizes)
    labels = np.arange(count * labels_a_class) % count
    classes = np.r_[labels, np.repeat(np.arange(count), sizes)]
    x = unit_length(separation * normal(count, 50, seed=1)[classes] + normal(len(classes), 50))
    one_hot = np.eye(count)[labels]
    return class_shares.estimate(
        x[: len(labels)], one_hot, x[len(labels) :], class_shares.of_labels(one_hot)
    )


@pytest.mark.parametrize("sizes", [[900, 100], [500, 500], [400, 400, *[25] * 8]])
def test_shares_are_those_of_the_unlabeled_rows(sizes):
    np.testing.assert_allclose(estimated(sizes, 30, 0.5), np.divide(sizes, 1000), atol=0.05)


def test_one_label_a_class_leaves_the_labels_shares():
    np.testing.assert_array_equal(estimated([900, 100], 1, 0.5), [0.5, 0.5])


def test_a_slight_unevenness_leaves_the_labels_shares():
    np.testing.assert_array_equal(estimated([540, 460], 30, 0.5), [0.5, 0.5])
