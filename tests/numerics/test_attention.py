import numpy as np

from keras_sae._numerics import attention
from tests.helpers import normal

SPANS = [slice(0, 40)]
CLASSES = np.arange(60) % 3
ONE_HOT = np.eye(3)[CLASSES]
# The deciding sentences have a direction in common, and one for each class.
DECIDING = 0.1 * normal(60, 40, seed=1) + 0.6 * np.eye(40)[0] + 0.5 * np.eye(40)[1 + CLASSES]
OTHERS = 0.16 * normal(60, 15, 40)
BAGS = list(np.concatenate([OTHERS, DECIDING[:, None]], axis=1, dtype="float32"))
MEANS = np.mean(BAGS, axis=1)


def share_found(found):
    pooled = np.array([found.pooled(bag) for bag in BAGS])
    return np.mean(np.linalg.norm(pooled - DECIDING, axis=1) < 0.3)


def test_short_texts_show_which_sentences_decide():
    assert share_found(attention.towards_typical(DECIDING, SPANS)) > 0.9


def test_labels_show_which_sentences_decide():
    assert share_found(attention.from_labels(BAGS, ONE_HOT, MEANS, SPANS)) > 0.9


def test_no_attention_is_learned_from_random_labels_or_against_a_better_reading():
    for seed in range(5):
        shuffled = np.random.default_rng(seed).permutation(ONE_HOT)
        assert attention.from_labels(BAGS, shuffled, MEANS, SPANS) is None
    assert attention.from_labels(BAGS, ONE_HOT, DECIDING, SPANS) is None
