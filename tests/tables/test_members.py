import keras
import numpy as np
import pytest
from scipy import optimize
from sklearn.linear_model import RidgeCV

from keras_sae.estimators import _kernel_ridge, _mixture
from keras_sae.estimators._members import Members
from tests.helpers import normal, to_numpy

X = normal(40, 4).astype(float)
ONE_HOT = np.eye(3)[X[:, :3].argmax(1)]


def test_the_leave_one_out_error_is_that_of_refitting():
    gram, y = _kernel_ridge.gaussian(X / 2, X / 2), np.sin(X[:, :1])
    y -= y.mean()

    def refitted(strength):
        errors = []
        for row in range(40):
            rest = np.arange(40) != row
            dual = np.linalg.solve(gram[rest][:, rest] + 1 + strength * np.eye(39), y[rest])
            errors.append((gram[row, rest] + 1) @ dual - y[row])
        return np.square(errors).mean()

    best = min(map(refitted, _kernel_ridge._RIDGES))
    assert _kernel_ridge.on_gram(gram, y).error == pytest.approx(best, rel=1e-5)


def test_the_linear_member_is_ridge_regression():
    y = X @ [[1.0], [2], [0], [0]] + normal(40, 1, seed=1)
    expected = RidgeCV(_kernel_ridge._RIDGES).fit(X, y).predict(X).ravel()
    np.testing.assert_allclose(
        Members(X, False).linear(X, y).scores(X).ravel(), expected, atol=1e-5
    )


def test_the_relevance_gradient_agrees_with_finite_differences_and_finds_the_column():
    def part(index):
        return lambda logs: _kernel_ridge.negative_log_posterior(logs, X / 3, ONE_HOT)[index]

    assert optimize.check_grad(part(0), part(1), normal(6).astype(float) / 3) < 1e-3
    assert _kernel_ridge.relevance(X / 3, np.sin(2 * X[:, [2]])).argmax() == 2


@pytest.mark.parametrize("name", Members(X, True).by_name())
def test_each_member_s_layers_compute_its_features(name):
    member, inputs = Members(X, True).by_name()[name](X, ONE_HOT), keras.Input((4,))
    model = keras.Model(inputs, keras.layers.Identity()(member.as_layers(inputs)))
    np.testing.assert_allclose(to_numpy(model(X)), member.features(X), atol=1e-4)


def test_independent_errors_are_weighed_by_their_precision():
    predictions = normal(2, 20000, 1) * np.array([1, 2])[:, None, None]
    shares = _mixture.shares(predictions, np.zeros((20000, 1)))
    assert shares == pytest.approx([0.8, 0.2], abs=0.01)
