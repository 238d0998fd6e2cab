import pickle
import zipfile

import keras
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from keras_sae.estimators import SAEClassifier, SAERegressor
from tests.helpers import blobs, normal
from tests.tables.people import people

TABLE, LABELS, TRUTH = people()
X, Y = blobs(rows=60)
QUICK = {"steps": 0, "network": {"units": 4}, "random_state": 0}


@pytest.fixture(scope="module")
def fitted():
    return SAEClassifier(steps=100, random_state=0).fit(TABLE, LABELS)


@parametrize_with_checks([SAEClassifier(**QUICK), SAERegressor(**QUICK)])
@pytest.mark.filterwarnings("ignore:The labels are -1 and 1")
def test_scikit_learn_s_own_checks(estimator, check, monkeypatch):
    # The checks fit hundreds of times, and a whole forest is most of each fit.
    monkeypatch.setattr("keras_sae.estimators._members._TREES", 3)
    check(estimator)


def test_a_mixed_table_is_read_and_learnt(fitted):
    assert list(fitted.columns_.values()) == [
        *("ignore", "number", "category", "category", "date", "ignore")
    ]
    assert fitted.score(TABLE[45:], TRUTH[45:]) > 0.9
    assert fitted.score(TABLE, LABELS) == fitted.score(TABLE[:45], TRUTH[:45])
    assert fitted.transform(TABLE).shape == (90, 64) and isinstance(fitted.model_, keras.Model)


def test_columns_match_by_name_and_a_new_category_is_no_error(fitted):
    shuffled = TABLE[["joined", "member", "town", "height"]].assign(extra=1)
    np.testing.assert_array_equal(fitted.predict_proba(shuffled), fitted.predict_proba(TABLE))
    assert fitted.score(TABLE.assign(town="Lima"), TRUTH) > 0.9
    with pytest.raises(ValueError, match="'height' is missing"):
        fitted.predict(TABLE.drop(columns="height"))


def test_an_odd_row_reconstructs_worst(fitted):
    table = TABLE.copy()
    table.loc[7, "height"] = 1e6
    assert fitted.score_samples(table).argmin() == 7


def test_the_file_holds_everything_and_no_pickle(fitted, tmp_path):
    fitted.save(tmp_path / "model.keras")
    with zipfile.ZipFile(tmp_path / "model.keras") as archive:
        assert set(archive.namelist()) == {"config.json", "metadata.json", "model.weights.h5"}
    for copy in (SAEClassifier.load(tmp_path / "model.keras"), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(copy.predict_proba(TABLE), fitted.predict_proba(TABLE))
        assert copy.get_params() == fitted.get_params()
    with pytest.raises(ValueError, match="holds an SAEClassifier"):
        SAERegressor.load(tmp_path / "model.keras")


def test_the_seed_fixes_the_network_too(fitted):
    again = SAEClassifier(steps=100, random_state=0).fit(TABLE, LABELS)
    np.testing.assert_allclose(again.transform(TABLE), fitted.transform(TABLE), atol=1e-5)


def test_the_held_out_score_of_shuffled_labels_is_chance():
    y = np.random.default_rng(0).permutation(np.arange(200) % 2)
    scores = SAEClassifier(**QUICK).fit(normal(200, 20), y).held_out_scores_
    assert scores["rows"] == 200 and scores["constant"] == 0.5
    assert 0.38 < scores["model"] < 0.62


@pytest.mark.parametrize(
    ("labels", "unlabeled", "classes", "warning"),
    [
        ([0, 1, 2, -1], "auto", [0, 1, 2], None),
        ([0.0, 1.0, np.nan], "auto", [0, 1], None),
        (["a", "b", -1, None, np.nan], "auto", ["a", "b"], None),
        ([-1, 1], "auto", [-1, 1], "read as a class"),
        ([-1, 0, 1], "auto", [0, 1], "unlabeled=None"),
        ([-1, 0, 1], None, [-1, 0, 1], None),
        (["a", "b", "?"], "?", ["a", "b"], None),
    ],
)
def test_marks_of_unlabeled_rows(labels, unlabeled, classes, warning, recwarn):
    y = labels * (60 // len(labels))
    assert SAEClassifier(unlabeled=unlabeled, **QUICK).fit(X, y).classes_.tolist() == classes
    said = [str(w.message) for w in recwarn if "-1" in str(w.message)]
    assert warning in said[0] if warning else not said


def test_wide_rows_constant_columns_and_a_class_with_one_label():
    x, y = blobs(rows=30, features=200)
    x[:, :20] = 3
    few = np.where(np.arange(30) < 12, y, -1)
    few[[5, 8, 11]] = -1
    assert (few == 2).sum() == 1
    assert SAEClassifier(**QUICK).fit(x, few).score(x, y) > 0.9


def test_regression_on_two_targets_of_any_size_with_gaps():
    x = normal(150, 3)
    truth = np.c_[1e9 + np.sin(2 * x[:, 0]).astype(float), x[:, 1] / 1000]
    y = np.where(np.arange(150)[:, None] < 80, truth, np.nan)
    assert SAERegressor(steps=50, random_state=0).fit(x, y).score(x[80:], truth[80:]) > 0.9


def test_in_a_pipeline_and_a_grid_search():
    pipeline = make_pipeline(StandardScaler(), SAEClassifier(**QUICK))
    grid = {"saeclassifier__column_types": [dict.fromkeys(range(5), "ignore"), None]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(X, np.where(np.arange(60) % 2, Y, -1))
    assert search.best_params_ == {"saeclassifier__column_types": None}
    assert search.best_score_ > 0.95


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X, [None] * 60, "No row has a label"),
        (X, ["a", None] * 30, "one class only"),
        (np.zeros((4, 10001)), [0, 1] * 2, "the limit is 10,000"),
        (normal(2002, 1), np.arange(2002) // 2, "the limit is 1,000"),
        (pd.DataFrame({"a": ["1.5", "2.5", "n.d.", "4"]}), [0, 1] * 2, "'n.d.' in row 2"),
    ],
)
def test_bad_input_names_its_cause(x, y, message):
    with pytest.raises(ValueError, match=message):
        SAEClassifier(**QUICK).fit(x, y)
