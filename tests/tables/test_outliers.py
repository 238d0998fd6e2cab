import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from keras_sae import cli, estimators, models
from keras_sae._prediction.network import Network
from keras_sae.estimators._backpropagation import ForwardPass
from keras_sae.estimators._outliers import training
from tests.helpers import blobs, normal, to_numpy


def orders(rows=500, seed=0):
    """The price follows the weight, and the carrier the distance."""
    rng = np.random.default_rng(seed)
    weight, distance, hour = rng.uniform(1, 10, (3, rows))
    return pd.DataFrame(
        {
            "weight": weight,
            "price": 3 * weight + rng.normal(0, 0.5, rows),
            "distance": distance,
            "carrier": np.where(distance > 5, "air", "road"),
            "hour": hour,
        }
    )


def mispriced(rows=30, seed=1):
    """Each cell is usual. Only together are they odd."""
    table = orders(4 * rows, seed).query("abs(weight - 5.5) > 2")[:rows]
    return table.assign(price=33 - table["price"])


def area(detector, usual, odd):
    scores = detector.score_samples(pd.concat([usual, odd]))
    return roc_auc_score([1] * len(usual) + [0] * len(odd), scores)


@pytest.fixture(scope="module")
def detector():
    return estimators.SAEOutlierDetector(random_state=0).fit(pd.concat([orders(), mispriced(8)]))


def test_with_no_labels_it_finds_rows_whose_cells_do_not_fit_together(detector):
    odd = mispriced(seed=2)
    assert area(detector, orders(seed=3), odd) > 0.99
    assert (detector.predict(odd) == -1).mean() > 0.9
    assert (detector.predict(orders(seed=3)) == -1).mean() < 0.03
    shares = detector.explain(odd)
    assert shares.index.equals(odd.index)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert set(shares.idxmax(axis=1)) <= {"weight", "price"}


def test_new_rows_are_not_odd_for_being_new_to_a_small_wide_table():
    x = normal(500, 40)
    detector = estimators.SAEOutlierDetector(random_state=0).fit(x[:150])
    assert (detector.predict(x[150:]) == -1).mean() < 0.1
    assert (detector.predict(3 * x[150:]) == -1).mean() > 0.9


@pytest.mark.filterwarnings("ignore:These rows differ")
def test_a_new_category_is_odd(detector):
    odd = orders(20, seed=4).assign(carrier="sea")
    assert (detector.predict(odd) == -1).all()
    assert set(detector.explain(odd).idxmax(axis=1)) == {"carrier"}


def test_labels_find_a_kind_that_looks_ordinary_and_lose_no_other():
    def late(seed):
        return orders(2000, seed).query("hour > 9.6")

    def usual(seed):
        return orders(seed=seed).query("hour < 9")

    table = pd.concat([late(5)[:20], usual(6)])
    labels = [True] * 8 + [None] * (len(table) - 13) + [False] * 5
    taught = estimators.SAEOutlierDetector(random_state=0).fit(table, labels)
    untaught = estimators.SAEOutlierDetector(random_state=0).fit(table)
    assert area(untaught, usual(7), late(8)) + 0.03 < area(taught, usual(7), late(8))
    assert area(taught, usual(7), mispriced(seed=2)) > 0.97
    assert (taught.explain(late(8)).idxmax(axis=1) == "hour").mean() > 0.7
    again = estimators.SAEOutlierDetector(random_state=0).fit_predict(table, labels)
    np.testing.assert_array_equal(again, taught.predict(table))


@pytest.mark.filterwarnings("error")
def test_a_typing_slip_in_the_training_rows_is_the_oddest_and_later_dates_are_not_odd():
    table = orders(300).assign(day=pd.date_range("2020-01-01", periods=300, freq="3D"))
    table.loc[7, "hour"] = 9999
    detector = estimators.SAEOutlierDetector(random_state=0).fit(table)
    assert detector.score_samples(table).argmin() == 7
    assert detector.explain(table).loc[7].idxmax() == "hour"
    later = orders(100, 1).assign(day=pd.date_range("2026-01-01", periods=100, freq="3D"))
    assert (detector.predict(later) == -1).mean() < 0.15


def test_it_is_saved_as_the_other_estimators_are(detector, tmp_path, capsys):
    path = tmp_path / "detector.keras"
    rows = mispriced()
    detector.save(path)
    for copy in (estimators.load(path), pickle.loads(pickle.dumps(detector))):
        np.testing.assert_array_equal(
            copy.decision_function(rows), detector.decision_function(rows)
        )
    x = detector.prepare(orders())
    assert np.square(to_numpy(detector.model_(x)["reconstruction"]) - x).mean() < 0.1
    rows.to_csv(tmp_path / "rows.csv")
    assert cli.main(["predict", str(path), str(tmp_path / "rows.csv")]) != 0
    assert "outlier detector" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([1, -1] * 10, "Received: -1"),
        (["fraud", None] * 10, "Received: 'fraud'"),
        ([True] * 20, "not labeled as outliers"),
        ([True, False], "inconsistent numbers"),
    ],
)
def test_labels_that_could_be_misread_are_refused(labels, message):
    with pytest.raises(ValueError, match=message):
        estimators.SAEOutlierDetector().fit(orders(20), labels)


@pytest.mark.parametrize("head", [{"num_classes": 2}, {"num_labels": 1}])
def test_the_recipe_refuses_labels_of_one_class_and_names_the_detector(head):
    x, _ = blobs()
    with pytest.raises(ValueError, match=r"Every label is 1.*SAEOutlierDetector"):
        models.semi_supervised_sae(6, units=4, **head).fit(x, np.r_[[1] * 10, [-1] * 86])


def test_the_gradients_are_those_of_the_loss():
    shapes = [(3, 4), (4,), (4, 5), (5,), (5, 1), (1,), (5, 3), (3,)]
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    x, noisy = normal(2, 7, 3).astype(float)

    def network(flat):
        parts = np.split(flat, ends[:-1])
        return Network.of_weights("multilabel", list(map(np.reshape, parts, shapes)))

    def loss(flat):
        p = network(flat).prediction(noisy)
        error = np.square(network(flat).reconstruction(noisy) - x)[:5].mean()
        return error - 0.03 * (np.log(1 - p[:5]).mean() + np.log(p[5:]).mean())

    flat = 0.5 * normal(ends[-1], seed=1).astype(float)
    found = np.concatenate([g.ravel() for g in training.gradients(network(flat), noisy, x, 5)])
    np.testing.assert_allclose(found, optimize.approx_fprime(flat, loss), atol=1e-5)
    slopes = optimize.approx_fprime(x[0], lambda row: ForwardPass(network(flat), row).scores[0])
    np.testing.assert_allclose(
        ForwardPass(network(flat), x).slopes_of_score()[0], slopes, atol=1e-5
    )


class Unsupervised(estimators.SAEOutlierDetector):
    """scikit-learn's checks pass three classes as `y`, which its own detectors ignore."""

    def fit(self, X, y=None):
        return super().fit(X)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([Unsupervised(contamination=0.1, random_state=0)])
def test_it_follows_scikit_learn(estimator, check, monkeypatch):
    monkeypatch.setattr(training, "_UNITS", (16, 8))
    monkeypatch.setattr(training, "_LEAST_STEPS", 25)
    check(estimator)
