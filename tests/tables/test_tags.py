"""`SAEMultiLabelClassifier`. How tags are read is in test_labels.py."""

import numpy as np
import pytest
from sklearn.metrics import f1_score

from keras_sae import estimators
from keras_sae.estimators import SAEMultiLabelClassifier
from tests.helpers import normal

X = normal(300, 3)
TRUTH = (X > [0.0, 0.5, 1.0]).astype(int)
NAMES = np.array(["late", "lost", "torn"])
LABELED = 120
TAGS = [NAMES[row > 0].tolist() for row in TRUTH[:LABELED]] + [None] * (len(X) - LABELED)


def fit(y):
    return SAEMultiLabelClassifier(members=["linear", "kernel"], steps=0, random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def fitted():
    return fit(TAGS)


def test_tags_are_learnt_and_scored_by_micro_f1(fitted):
    expected = f1_score(TRUTH[LABELED:], fitted.predict(X[LABELED:]), average="micro")
    assert expected > 0.85
    assert fitted.score(X[LABELED:], TRUTH[LABELED:]) == pytest.approx(expected)
    assert fitted.held_out_scores_["model"] == pytest.approx(expected, abs=0.08)
    assert fitted.classes_.tolist() == NAMES.tolist()


def test_a_row_with_no_tags_is_a_label_and_none_is_not(fitted):
    assert [] in TAGS
    np.testing.assert_array_equal(fitted.labeled_rows_, np.arange(LABELED))
    assert not fitted.predict([[-2.0, -2.0, -2.0]]).any()


def test_a_matrix_gives_what_the_lists_give(fitted):
    matrix = np.where(np.arange(len(X))[:, None] < LABELED, TRUTH, np.nan)
    np.testing.assert_array_equal(fit(matrix).predict_proba(X), fitted.predict_proba(X))


def test_a_changed_threshold_is_saved(tmp_path):
    tagger = fit(TAGS)
    tagger.thresholds_[2] = 0
    tagger.save(tmp_path / "tags.keras")
    predicted = estimators.load(tmp_path / "tags.keras").predict(X)
    np.testing.assert_array_equal(predicted, tagger.predict(X))
    assert predicted[:, 2].all()
