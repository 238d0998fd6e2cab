import numpy as np
import pytest
from scipy import optimize, sparse, stats
from sklearn.linear_model import RidgeCV

from keras_sae._prediction.ensembles import steps
from keras_sae.estimators import _members
from keras_sae.estimators._members import relevance, ridge
from keras_sae.estimators._tasks import Classification
from keras_sae.estimators._weighting import HeldOutScores, convex_weights
from tests.helpers import normal

X = normal(40, 4).astype(float)
ALL_ROWS = np.arange(40)
ONE_HOT = np.eye(3)[X[:, :3].argmax(1)]


def test_the_leave_one_out_error_is_that_of_refitting():
    gram = ridge.gaussian(X / 2, X / 2)
    y = np.sin(X[:, :1])
    y -= y.mean()

    def refitted(strength):
        errors = []
        for row in range(40):
            rest = np.arange(40) != row
            dual = np.linalg.solve(gram[rest][:, rest] + 1 + strength * np.eye(39), y[rest])
            errors.append((gram[row, rest] + 1) @ dual - y[row])
        return np.square(errors).mean()

    best = min(map(refitted, ridge.STRENGTHS))
    assert ridge.on_gram(gram, y).error == pytest.approx(best, rel=1e-5)


def test_the_linear_member_is_ridge_regression():
    y = X @ [[1.0], [2], [0], [0]] + normal(40, 1, seed=1)
    expected = RidgeCV(ridge.STRENGTHS).fit(X, y).predict(X).ravel()
    found = _members.RidgeMember(X, X).fit(ALL_ROWS, y)(X).ravel()
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_relevance_gradient_agrees_with_finite_differences_and_finds_the_column():
    def part(index):
        return lambda logs: relevance.negative_log_posterior(logs, X / 3, ONE_HOT)[index]

    assert optimize.check_grad(part(0), part(1), normal(6).astype(float) / 3) < 1e-3
    assert relevance.column_scales(X / 3, np.sin(2 * X[:, [2]])).argmax() == 2


def test_relevance_is_the_same_for_sparse_rows_and_finds_their_column():
    x = np.eye(30)[np.arange(120) % 30]
    y = x[:, [7]] - x[:, [7]].mean()
    logs = normal(32).astype(float) / 3
    as_sparse = relevance.negative_log_posterior(logs, sparse.csr_array(x), y)
    np.testing.assert_allclose(
        np.r_[as_sparse], np.r_[relevance.negative_log_posterior(logs, x, y)]
    )
    assert relevance.column_scales(x, y).argmax() == 7


@pytest.mark.parametrize("values", [5, 5000])
def test_gelu_is_x_times_the_normal_distribution(values):
    x = np.linspace(-8, 8, values)[None]
    np.testing.assert_allclose(steps.Gelu().apply(x), x * stats.norm.cdf(x), rtol=1e-10)


@pytest.mark.parametrize("columns", [4, 3])
@pytest.mark.parametrize(
    "kind",
    [
        _members.LogisticMember,
        _members.KernelMember,
        _members.RelevanceMember,
        _members.WhitenedMember,
        _members.ForestMember,
        _members.GraphMember,
    ],
)
def test_each_member_learns_its_labels_from_the_columns_that_it_is_given(kind, columns):
    scorer = kind(X, X[:, :columns]).fit(ALL_ROWS, ONE_HOT)
    assert np.mean(scorer(X).argmax(1) == ONE_HOT.argmax(1)) > 0.8
    assert np.allclose(scorer(X), scorer(X * [1, 1, 1, -1])) == (columns == 3)


def test_independent_errors_are_weighed_by_their_precision():
    predictions = normal(2, 20000, 1) * np.array([1, 2])[:, None, None]
    weights = convex_weights(
        predictions, np.zeros((20000, 1)), np.array([0.5, 0.5]), np.ones(20000)
    )
    assert weights == pytest.approx([0.8, 0.2], abs=0.01)


@pytest.mark.parametrize(("labels", "leader"), [(4, 0), (400, 1)])
def test_the_prior_leads_until_the_labels_outweigh_it(labels, leader):
    one_hot = np.eye(2)[np.arange(labels) % 2]
    scores = np.array([0.5, 1.5])[:, None, None] * one_hot + normal(2, labels, 2, seed=3)
    task = Classification(one_hot, named=np.zeros(0, int))
    evidence = HeldOutScores(scores, np.zeros((2, 2)), task, prior=np.array([1.0, 0.0]))
    assert evidence.blend(np.arange(labels)).weights.argmax() == leader
