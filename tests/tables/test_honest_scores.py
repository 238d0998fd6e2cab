"""Tables on which a model, or its held-out score, can go wrong without a sign."""

import functools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from keras_sae import models
from keras_sae.estimators import LabeledKFold, SAEClassifier, SAERegressor
from keras_sae.tuning import _cross_validation, _spaces
from tests.helpers import normal

QUICK = {"steps": 0, "network": {"units": 4}, "random_state": 0}
ORIGINAL = np.arange(180) % 60  # of each row, in a table that has all rows three times
THRICE = normal(60, 5)[ORIGINAL]
COIN_FLIPS = (normal(60, seed=1) > 0).astype(int)[ORIGINAL]

pytestmark = pytest.mark.usefixtures("small_forest")


def long_tail(sizes, seed):
    """Wide rows in overlapping classes of these sizes."""
    classes = np.repeat(np.arange(len(sizes)), sizes)
    return 0.5 * normal(len(sizes), 100)[classes] + normal(len(classes), 100, seed=seed), classes


def test_copies_do_not_give_their_labels_away():
    thrice = SAEClassifier(**QUICK).fit(THRICE, COIN_FLIPS)
    assert thrice.held_out_scores_["rows"] == 60
    assert thrice.held_out_scores_["model"] < 0.7
    np.testing.assert_array_equal(thrice.label_weights_, np.arange(180) < 60)
    noise = normal(60, seed=2)[ORIGINAL]
    assert SAERegressor(**QUICK).fit(THRICE, noise).held_out_scores_["model"] < 0.15


def test_of_three_labelers_the_one_who_is_outvoted_is_doubted():
    truth = (THRICE[:, 0] > 0).astype(int)
    labels = truth.copy()
    outvoted = np.abs(THRICE[:, 0] - 1).argmin()
    labels[outvoted] = 0
    classifier = SAEClassifier(**QUICK).fit(THRICE, labels)
    agreeing = SAEClassifier(**QUICK).fit(THRICE, truth)
    np.testing.assert_array_equal(classifier.predict_proba(THRICE), agreeing.predict_proba(THRICE))
    assert classifier.doubtful_labels_.index[0] == outvoted


@pytest.mark.parametrize(
    "rows",
    [
        THRICE,
        pd.DataFrame(THRICE).assign(kind="a"),
        pd.DataFrame(THRICE).assign(ticket_id=range(180)),
        sparse.csr_matrix(THRICE),
        [f"the ticket with number {number}" for number in ORIGINAL],
    ],
    ids=["array", "table", "ids", "sparse", "texts"],
)
def test_the_splitter_keeps_copies_in_one_fold(rows):
    folds = list(LabeledKFold(3).split(rows, COIN_FLIPS))
    assert sorted(np.concatenate([held_out for _, held_out in folds])) == list(range(180))
    for train, held_out in folds:
        assert not set(ORIGINAL[train]) & set(ORIGINAL[held_out])


def test_a_search_keeps_copies_in_one_fold():
    schema = models.dense_sae(5, num_classes=2, units=2).schema
    rows = schema.rows(THRICE, COIN_FLIPS, None)
    for train, held_out in _cross_validation.split(3, schema, rows, None, seed=0):
        assert not set(ORIGINAL[train]) & set(ORIGINAL[held_out])


@pytest.mark.slow
def test_on_a_hard_uneven_task_random_labels_keep_their_shares_and_the_score_is_a_count():
    rng = np.random.default_rng(0)
    truth = (rng.random(200) < 0.27).astype(int)
    x = rng.normal(size=(200, 384))
    x[:, :20] += 0.5 * truth[:, None]
    labels = np.where(np.arange(200) < 50, truth, -1)
    classifier = SAEClassifier(steps=20, random_state=0).fit(x, labels)
    assert classifier.class_shares_[1] == pytest.approx(truth[:50].mean())
    is_right = classifier.held_out_predictions_ == truth[:50]
    assert classifier.held_out_scores_["model"] == pytest.approx(is_right.mean())


@pytest.mark.slow
def test_rare_classes_are_not_blown_up_to_the_size_of_common_ones():
    sizes = [180, 180, *[10] * 6]
    x, classes = long_tail(sizes, seed=1)
    x_test, test_classes = long_tail(sizes, seed=2)
    labeled = np.concatenate([np.flatnonzero(classes == name)[:4] for name in range(8)])
    labels = np.where(np.isin(np.arange(len(x)), labeled), classes, -1)

    classifier = SAEClassifier(steps=100, random_state=0).fit(x, labels)
    is_right = classifier.held_out_predictions_ == classifier.labels_
    assert classifier.held_out_scores_["model"] == pytest.approx(is_right.mean())
    predicted = classifier.predict(x_test)
    simple = LogisticRegression().fit(x[labeled], classes[labeled])
    assert np.mean(predicted == test_classes) >= simple.score(x_test, test_classes) - 0.01
    assert np.mean(predicted < 2) == pytest.approx(360 / 420, abs=0.08)
    assert set(predicted) == set(classes)


@pytest.mark.filterwarnings("ignore:.*outside")
@pytest.mark.parametrize("matters", [False, True])
def test_only_a_date_that_matters_ages_the_rows(matters):
    table = pd.DataFrame(normal(120, 2), columns=["size", "weight"])
    table["day"] = pd.date_range("2024-01-01", periods=120, freq="6h")
    labels = np.arange(120) >= 60 if matters else table["size"] > 0
    classifier = SAEClassifier(**QUICK).fit(table, labels)

    soon, late = (table.assign(day=pd.Timestamp(day)) for day in ("2024-02-05", "2024-04-08"))
    is_unchanged = np.allclose(classifier.prepare(soon), classifier.prepare(late))
    assert is_unchanged != matters


@pytest.mark.slow
def test_a_search_on_a_wide_table_tunes_the_network_that_is_then_trained(monkeypatch):
    build = models.semi_supervised_sae
    built = []

    @functools.wraps(build)
    def recorded(*arguments, **options):
        built.append(build(*arguments, **options))
        return built[-1]

    monkeypatch.setattr(models, "semi_supervised_sae", recorded)
    monkeypatch.setitem(_spaces._BUILDERS, "semi_supervised", recorded)
    x, classes = long_tail([60, 60], seed=1)
    labels = np.where(np.arange(120) % 6 == 0, classes, -1)
    SAEClassifier(unlabeled=-1, steps=5, search=1, random_state=0).fit(x, labels)
    *_, trial, final = built
    assert [w.shape for w in trial.weights] == [w.shape for w in final.weights]
