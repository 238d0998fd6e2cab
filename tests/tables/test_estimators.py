import copy
import pickle
import warnings
import zipfile

import keras
import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.datasets import load_digits, make_friedman1
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from keras_sae.estimators import LabeledKFold, SAEClassifier, SAERegressor
from tests.helpers import blobs, normal, to_numpy
from tests.tables.people import people

TABLE, LABELS, TRUTH = people()
X, Y = blobs(rows=60)
QUICK = {"steps": 0, "network": {"units": 4}, "random_state": 0}


class Halving(keras.optimizers.schedules.LearningRateSchedule):
    def __call__(self, step):
        return 0.01 * 0.5 ** keras.ops.cast(step, "float32")

    def get_config(self):
        return {}


@pytest.fixture(scope="module")
def fitted():
    return SAEClassifier(steps=100, random_state=0).fit(TABLE, LABELS)


NOT_MET = {
    "check_sample_weight_equivalence_on_dense_data": "copies count once, and unlabeled rows count"
}


@parametrize_with_checks(
    [SAEClassifier(**QUICK), SAERegressor(**QUICK)], expected_failed_checks=lambda _: NOT_MET
)
@pytest.mark.filterwarnings("ignore:The labels are -1 and 1")
@pytest.mark.slow
def test_scikit_learn_s_own_checks(estimator, check, small_forest, monkeypatch):
    # A network for each fold would only change the held-out score, at six times the cost.
    for task in ("Classification", "Regression"):
        monkeypatch.setattr(f"keras_sae.estimators._tasks.{task}.strays", lambda *_: False)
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
    with pytest.warns(UserWarning, match="90 of 90 rows have a category"):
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
    for again in (SAEClassifier.load(tmp_path / "model.keras"), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(again.predict_proba(TABLE), fitted.predict_proba(TABLE))
        assert again.get_params() == fitted.get_params()
    with pytest.raises(ValueError, match="holds an SAEClassifier"):
        SAERegressor.load(tmp_path / "model.keras")


def test_a_copy_keeps_what_describes_single_rows_and_a_pickle_does_not(fitted):
    duplicate = copy.deepcopy(fitted)
    np.testing.assert_array_equal(duplicate.held_out_proba_, fitted.held_out_proba_)
    np.testing.assert_array_equal(duplicate.predict_proba(TABLE), fitted.predict_proba(TABLE))
    assert not hasattr(pickle.loads(pickle.dumps(fitted)), "labels_")


@pytest.mark.slow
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
        ([0, 1, 9], "9", [0, 1], None),
        (["0", "1", "9"], 9.0, ["0", "1"], None),
        (["yes ", "yes", "Yes", "no", " ", "NA"], "auto", ["no", "yes"], None),
        (["EU", "NA"], None, ["EU", "NA"], None),
    ],
)
def test_marks_of_unlabeled_rows(labels, unlabeled, classes, warning, recwarn, small_forest):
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


@pytest.mark.slow
def test_regression_on_two_targets_of_any_size_with_gaps():
    x = normal(150, 3)
    truth = np.c_[1e9 + np.sin(2 * x[:, 0]).astype(float), x[:, 1] / 1000]
    y = np.where(np.arange(150)[:, None] < 80, truth, np.nan)
    assert SAERegressor(steps=50, random_state=0).fit(x, y).score(x[80:], truth[80:]) > 0.9


@pytest.mark.slow
def test_in_a_pipeline_and_a_grid_search(small_forest):
    pipeline = make_pipeline(StandardScaler(), SAEClassifier(**QUICK))
    grid = {"saeclassifier__column_types": [dict.fromkeys(range(5), "ignore"), None]}
    search = GridSearchCV(pipeline, grid, cv=LabeledKFold(2))
    with config_context(transform_output="pandas"):
        grid["saeclassifier__column_types"][0] = {f"x{index}": "ignore" for index in range(5)}
        search.fit(X, np.where(np.arange(60) % 2, Y, np.nan))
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


@pytest.mark.parametrize("mark", [None, np.nan, -1])
def test_the_splitter_tests_on_labeled_rows_and_trains_on_all_others(mark):
    y = np.array([label if row < 18 else mark for row, label in enumerate(Y.tolist())])
    folds = list(LabeledKFold(3).split(X, y))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(18))
    for train, test in folds:
        assert (
            sorted([*train, *test]) == list(range(60)) and np.bincount(Y[test]).tolist() == [2] * 3
        )


def test_every_argument_survives_a_file(tmp_path, small_forest):
    schedule = keras.optimizers.schedules.CosineDecay(0.01, 10)
    given = {
        "unlabeled": np.int64(2),
        "column_types": {0: "ignore"},
        "reading": {"missing": ("x",)},
        "encoders": {},
        "steps": 0,
    }
    network = {"units": (4, 2), "learning_rate": schedule}
    classifier = SAEClassifier(**given, network=network, random_state=np.random.RandomState(3))
    with pytest.warns(UserWarning, match=r"no effect: `network\['learning_rate'\]`\.$"):
        classifier.fit(X, Y).save(tmp_path / "m.keras")
    found = SAEClassifier.load(tmp_path / "m.keras").get_params()
    assert {name: found[name] for name in given} == given and found["network"]["units"] == (4, 2)
    assert found["network"]["learning_rate"].get_config() == schedule.get_config()
    assert isinstance(found["random_state"], np.random.RandomState)


def test_one_label_a_class_gives_no_held_out_score(small_forest):
    with pytest.warns(UserWarning, match="too few"):
        model = SAEClassifier(**QUICK).fit(X, np.where(np.arange(60) < 3, Y, -1))
    assert np.isnan(model.held_out_scores_["model"]) and model.doubtful_labels_.empty
    assert model.score(X, Y) > 0.9


def test_one_wild_cell_does_not_erase_its_column(small_forest):
    x, x_test = normal(150, 5), normal(300, 5, seed=1)
    y = x[:, 0] > 0
    x[7, 0] = 999999999
    with pytest.warns(UserWarning, match="in row 7"):
        assert SAEClassifier(**QUICK).fit(x, y).score(x_test, x_test[:, 0] > 0) > 0.95


@pytest.mark.slow
def test_products_rounded_as_on_a_gpu_cost_nothing(monkeypatch, small_forest):
    x, y = make_friedman1(900, 5, random_state=0)
    model, matmul = SAERegressor(**QUICK).fit(x[:300], y[:300]), keras.ops.matmul
    exact = model.score(x[300:], y[300:])

    def tf32(tensor):
        bits = to_numpy(tensor).astype("float32").view("uint32")
        return ((bits + 0x1000) & 0xFFFFE000).view("float32")

    monkeypatch.setattr(keras.ops, "matmul", lambda a, b: matmul(tf32(a), tf32(b)))
    rounded = to_numpy(model.model_(model.prepare(x[300:]))["prediction"])[:, 0]
    assert exact > 0.95 and r2_score(y[300:], rounded) == pytest.approx(exact, abs=0.002)


@pytest.fixture(scope="module")
def digits():
    """The digit 9 is never seen, and 10 of the 100 labels are wrong."""
    x, y = load_digits(return_X_y=True)
    x, y, nines = x[y < 9], y[y < 9], x[y == 9]
    few = np.where(np.arange(1000) < 100, y[:1000], -1)
    few[5:100:10] = (few[5:100:10] + 4) % 9
    return SAEClassifier(steps=200, random_state=0).fit(x[:1000], few), x[1000:], y[1000:], nines


@pytest.mark.slow
def test_the_network_helps():
    x, y = load_digits(return_X_y=True)
    few = np.where(np.arange(1000) < 100, y[:1000], -1)

    def accuracy(members):
        model = SAEClassifier(members=members, steps=200, random_state=0).fit(x[:1000], few)
        return model.score(x[1000:], y[1000:])

    assert accuracy(["linear", "network"]) > accuracy(["linear"]) + 0.02


@pytest.mark.slow
def test_the_ensemble_beats_its_baseline_and_near_codes_have_one_class(digits):
    model, x, y, _ = digits
    assert model.member_weights_["network"] > 0.1
    assert model.held_out_scores_["model"] > model.held_out_scores_["linear"]
    raw, codes = (
        KNeighborsClassifier(1).fit(z[:18], y[:18]).score(z, y) for z in (x, model.transform(x))
    )
    assert codes > raw + 0.03


@pytest.mark.slow
def test_wrong_labels_and_rows_of_no_known_class_stand_out(digits):
    from cleanlab.filter import find_label_issues

    model, x, _, nines = digits
    flipped = set(range(5, 100, 10))
    assert len(flipped & set(model.doubtful_labels_.index[:10])) >= 8
    assert (
        len(
            flipped
            & set(np.flatnonzero(find_label_issues(model.labels_, model.held_out_proba_, n_jobs=1)))
        )
        >= 6
    )
    is_nine = np.arange(len(x) + len(nines)) >= len(x)
    assert roc_auc_score(is_nine, model.unfamiliarity(np.r_[x, nines])) > 0.75


@pytest.mark.slow
def test_probabilities_are_calibrated_and_mapie_makes_sets_and_intervals(small_forest):
    from mapie.classification import SplitConformalClassifier
    from mapie.regression import SplitConformalRegressor

    x = normal(2200, 4)
    values = x[:, 0] + normal(2200, seed=1)
    y, (train, spare, test) = (
        np.digitize(values, [-0.6, 0.6]),
        np.split(np.arange(2200), [200, 700]),
    )
    classifier = SAEClassifier(**QUICK).fit(x[train], y[train])
    assert classifier.predict_proba(x[test]).max(1).mean() == pytest.approx(
        classifier.score(x[test], y[test]), abs=0.05
    )
    sets = (
        SplitConformalClassifier(classifier, 0.9)
        .conformalize(x[spare], y[spare])
        .predict_set(x[test])[1]
    )
    assert sets[np.arange(1500), y[test]].mean() == pytest.approx(0.9, abs=0.04)
    regressor = SplitConformalRegressor(SAERegressor(**QUICK).fit(x[train], values[train]), 0.9)
    low, high = (
        regressor.conformalize(x[spare], values[spare]).predict_interval(x[test])[1][..., 0].T
    )
    assert ((low < values[test]) & (values[test] < high)).mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.slow
def test_in_a_wide_table_labels_spread_and_a_class_with_none_stands_out():
    y = np.arange(1400) % 7
    x = normal(7, 128, seed=1)[y] * 0.35 + normal(1400, 128)
    few = np.where((np.arange(1000) < 14) & (y[:1000] < 6), y[:1000], -1)
    model, known = SAEClassifier(steps=100, random_state=0).fit(x[:1000], few), y[1000:] < 6
    alone = NearestCentroid().fit(x[:1000][few >= 0], few[few >= 0])
    assert (
        model.score(x[1000:][known], y[1000:][known])
        > alone.score(x[1000:][known], y[1000:][known]) + 0.15
    )
    assert roc_auc_score(~known, model.unfamiliarity(x[1000:])) > 0.7
    without = SAEClassifier(steps=0, random_state=0).fit(x[:1000], few)
    rows = x[1000:][known]
    assert model.score(rows, y[1000:][known]) > without.score(rows, y[1000:][known]) + 0.1


@pytest.mark.slow
def test_a_wide_model_is_no_more_confident_of_its_unlabeled_rows_than_right(tmp_path, small_forest):
    y = np.arange(500) % 5
    x = normal(5, 128, seed=1)[y] * 0.23 + normal(500, 128)
    model = SAEClassifier(steps=200, random_state=0).fit(x, np.where(np.arange(500) < 60, y, -1))
    p, raw = model.predict_proba(x[60:]), model.model_.predict_on_batch(model.prepare(x[60:]))
    assert abs(p.max(1).mean() - np.mean(p.argmax(1) == y[60:])) < 0.1
    np.testing.assert_allclose(raw["prediction"], p, atol=1e-5)
    model.save(tmp_path / "model.keras")
    again = SAEClassifier.load(tmp_path / "model.keras").predict_proba(x[60:] + 1e-6)
    np.testing.assert_allclose(again, p, atol=0.01)


@pytest.mark.slow
def test_members_choose_who_votes(small_forest):
    x, y = load_digits(n_class=3, return_X_y=True)
    x, y = x[:60, 20:30], y[:60]

    def voters(**options):
        weights = SAEClassifier(**{**QUICK, **options}).fit(x, y).member_weights_
        assert sum(weights.values()) == pytest.approx(1)
        return {name for name, weight in weights.items() if weight}

    assert voters(members=["kernel"]) == {"kernel"}
    assert voters(members=["network"], steps=5) == {"network"}
    assert "kernel" not in voters() and len(voters()) > 2
    for members, cause in [("forest", "a list"), (["tree"], "'tree'"), (["network"], "steps=0")]:
        with pytest.raises(ValueError, match=cause):
            voters(members=members)
    with pytest.raises(ValueError, match="None of `members` suits"):
        SAERegressor(members=["graph"]).fit(x, y)


@pytest.mark.slow
def test_a_member_that_diverges_is_no_silent_teacher():
    model = SAERegressor(members=["network"], steps=20, network={"learning_rate": 1e30, "units": 4})
    with pytest.raises(ValueError, match="diverged"), warnings.catch_warnings(action="ignore"):
        model.fit(*load_digits(n_class=2, return_X_y=True))


def test_labels_past_the_limit_are_scored_by_the_model_and_a_rare_class_keeps_its_own(monkeypatch):
    monkeypatch.setattr("keras_sae.estimators._training_set._MOST_LABELS", 20)
    y = np.where(np.arange(60) < 9, Y, Y % 2)
    model = SAEClassifier(members=["linear"], **QUICK).fit(X, y)
    assert model.held_out_scores_["rows"] == 20 and model.labels_.tolist() == y.tolist()
    is_final = np.isclose(model.held_out_proba_, model.predict_proba(X), atol=1e-7).all(1)
    assert is_final.sum() == 40 and not is_final[y == 2].any()


def test_a_pickle_needs_no_registered_arguments(small_forest):
    model = SAEClassifier(steps=0, network={"units": 4, "learning_rate": Halving()}).fit(X, Y)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
