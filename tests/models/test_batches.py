import numpy as np
import pytest

from keras_sae._inputs import Batches, Field, Rows, Schema
from keras_sae.objective import Classification


def epoch(batches, number=0):
    return [batches.indices(number * batches.steps + step) for step in range(batches.steps)]


def batches_of(labeled, batch_size, shuffle=True):
    rows = Rows(np.zeros((len(labeled), 1)), np.where(labeled, 0, -1))
    schema = Schema(Field((1,)), Classification(), Field((2,)))
    return Batches(schema, rows, batch_size, shuffle=shuffle, labeled_share=0.25)


def test_fully_labeled_rows_come_once_an_epoch_in_a_new_order():
    batches = batches_of(np.ones(100, bool), 32)
    first, second = (np.concatenate(epoch(batches, number)) for number in (0, 1))
    assert [len(batch) for batch in epoch(batches)] == [32, 32, 32, 4]
    assert sorted(first) == sorted(second) == list(range(100))
    assert (first != second).mean() > 0.9


@pytest.mark.parametrize("seed", range(20))
def test_unlabeled_rows_come_once_and_every_batch_has_its_share(seed):
    rng = np.random.default_rng(seed)
    labeled = rng.random(rng.integers(200, 2000)) < rng.choice([0.02, 0.1, 0.5, 0.9])
    size = int(rng.integers(8, 130))
    batches = epoch(batches_of(labeled, size))
    visits = np.bincount(np.concatenate(batches), minlength=len(labeled))
    assert (visits[~labeled] == 1).all()
    assert visits[labeled].min() >= max(1, visits[labeled].max() - 1)
    assert min(labeled[batch].sum() for batch in batches[:-1]) >= size // 4


def test_without_shuffling_rows_keep_their_order():
    batches = batches_of(np.arange(50) < 2, 16, shuffle=False)
    assert np.concatenate(epoch(batches, 3)).tolist() == list(range(50))
