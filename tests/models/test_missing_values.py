import keras
import numpy as np
import pandas as pd
import pytest

from keras_sae import models, objective
from keras_sae._numerics import gaussian
from tests.helpers import blobs, normal, quick, to_numpy


def correlated(rows=600, seed=0):
    mixing = np.random.default_rng(9).normal(size=(2, 5))
    return (normal(rows, 2, seed=seed) @ mixing + 0.1 * normal(rows, 5, seed=seed + 1)) * 10 + 100


def with_gaps(x, share=0.2, seed=0):
    return np.where(np.random.default_rng(seed).random(x.shape) < share, np.nan, x)


def conditional_means(x, mean, covariance):
    filled = x.copy()
    for row in filled:
        gaps = np.isnan(row)
        slopes = np.linalg.solve(covariance[~gaps][:, ~gaps], covariance[~gaps][:, gaps])
        row[gaps] = mean[gaps] + (row[~gaps] - mean[~gaps]) @ slopes
    return filled


def test_expected_values_are_the_textbook_conditional_means():
    whole = correlated()
    mean, covariance = whole.mean(0), np.cov(whole.T)
    x = with_gaps(whole[:50], 0.5)
    found, _ = gaussian.expected(x, gaussian.Gaussian(mean, np.linalg.inv(covariance)))
    np.testing.assert_allclose(found, conditional_means(x, mean, covariance), rtol=1e-8)


def test_the_covariance_is_recovered_though_every_row_has_a_gap():
    covariance = np.array([[1, 0.8, 0.5], [0.8, 1, 0.4], [0.5, 0.4, 1]])
    x = np.random.default_rng(0).multivariate_normal(np.zeros(3), covariance, 6000)
    x[np.arange(6000), np.arange(6000) % 3] = np.nan
    np.testing.assert_allclose(np.linalg.inv(gaussian.fitted(x).precision), covariance, atol=0.05)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_the_encoder_gets_the_best_linear_guess(offset):
    whole = correlated(4000) + offset
    x = with_gaps(whole[:40], 0.3)
    model = models.SupervisedAutoencoder(
        keras.layers.Identity(), None, keras.layers.Identity(), scaling="columns", missing=True
    )
    model.adapt(whole)
    expected = conditional_means(x, whole.mean(0), np.cov(whole.T))
    np.testing.assert_allclose(model.impute(x) - offset, expected - offset, atol=0.6)


def test_a_constant_column_disturbs_no_guess():
    whole = np.c_[correlated(), np.full(600, 0.1)]
    model = models.SupervisedAutoencoder(
        keras.layers.Identity(), None, keras.layers.Identity(), scaling="columns", missing=True
    )
    x = with_gaps(whole)
    model.adapt(x)
    assert np.abs(model.impute(x) - whole)[np.isnan(x)].mean() < 0.3 * whole.std(0).mean()


def test_the_reconstruction_learns_what_no_line_can():
    a = np.random.default_rng(0).uniform(-2, 2, 1500)
    whole = np.c_[a, a + 0.05 * normal(1500), a**2]
    model = models.dense_sae(3, units=64, missing=True, learning_rate=1e-2)
    history = model.fit(with_gaps(whole), epochs=25, verbose=0)
    rows = whole.copy()
    rows[:, 2] = np.nan
    assert np.isfinite(history.history["loss"]).all()
    assert np.std(model.impute(rows)[:, 2] - a**2) < 0.5 * np.std(a**2)


def test_gaps_add_nothing_to_the_error():
    x = with_gaps(correlated(64))
    model = quick(models.dense_sae(5, units=4, missing=True))
    model.adapt(x)
    squares = np.square((to_numpy(model(x)["reconstruction"]) - x) / np.nanstd(x, 0))
    np.testing.assert_allclose(model.reconstruction_error(x), np.nanmean(squares, 1), rtol=1e-3)
    loss = model.evaluate(x, verbose=0, return_dict=True)["reconstruction_loss"]
    assert loss == pytest.approx(np.nansum(squares) / x.size, rel=1e-3)


def test_a_dataframe_comes_back_with_only_its_gaps_changed():
    table = pd.DataFrame(with_gaps(correlated(60)) + 1e-9, range(100, 160), list("abcde"))
    table["b"] = table["b"].round().astype("Int64")
    table["e"] = np.arange(60)
    model = models.dense_sae(5, units=4, missing=True)
    model.adapt(table)
    given = table[list("edcba")].assign(note="x")
    before = given.copy()
    filled = model.impute(given)
    pd.testing.assert_frame_equal(given, before)
    assert not filled.isna().any(axis=None)
    pd.testing.assert_frame_equal(filled.mask(given.isna()).astype(given.dtypes), given, rtol=0)
    assert filled["e"].dtype == given["e"].dtype
    as_array = model.impute(table.astype(float).to_numpy())
    np.testing.assert_array_equal(filled[list("abcde")].to_numpy(float), as_array)
    masked = np.ma.masked_invalid(table.astype(float).to_numpy())
    np.testing.assert_array_equal(model.impute(masked), as_array)


@pytest.mark.parametrize(
    ("builder", "shape", "options"),
    [
        (models.dense_sae, (6,), {"units": 8, "tied": True, "scaling": None}),
        (models.two_layer_sae, (6,), {"units": (8, 4), "contraction": 0.1}),
        (models.conv_sae, (20, 20), {"filters": 2, "units": 4}),
        (models.semi_supervised_sae, (6,), {"units": 8, "terms": [objective.MeanTeacher()]}),
        (models.semi_supervised_sae, (12, 2), {"units": 8, "encoder": "conv1d"}),
    ],
)
@pytest.mark.slow
def test_every_builder_trains_on_gaps_and_keeps_its_answers(builder, shape, options, tmp_path):
    x, y = blobs(features=np.prod(shape))
    x = with_gaps(x).reshape(-1, *shape)
    x[0] = np.nan
    y[30:] = -1
    model = quick(builder(shape, num_classes=3, missing=True, **options))
    history = model.fit(x, y, verbose=0, validation_split=0.2)
    assert np.isfinite(list(history.history.values())).all()
    filled = model.impute(x)
    assert np.isfinite(filled).all()
    np.testing.assert_array_equal(filled[~np.isnan(x)], x[~np.isnan(x)])
    model.save(tmp_path / "m.keras")
    for copy in (keras.saving.load_model(tmp_path / "m.keras"), model.with_head()):
        np.testing.assert_allclose(copy.impute(x), filled, rtol=1e-5)
    model.predictor().save(tmp_path / "p.keras")
    stock = keras.saving.load_model(tmp_path / "p.keras")
    np.testing.assert_allclose(to_numpy(stock(x)), to_numpy(model(x)["prediction"]), atol=2e-3)


def test_of_several_inputs_the_quantities_may_have_gaps():
    x = {"size": with_gaps(correlated(64)), "kind": np.arange(64) % 3}
    shapes = {"size": 5, "kind": ()}
    model = quick(models.dense_sae(shapes, units=4, categories={"kind": 3}, missing=True))
    model.fit(x, verbose=0)
    filled = model.impute(x)
    assert np.isfinite(filled["size"]).all()
    np.testing.assert_array_equal(filled["kind"], x["kind"])
    with pytest.raises(ValueError, match=r"kind.*NaN"):
        model.impute(x | {"kind": with_gaps(x["kind"])})


def test_what_cannot_be_filled_is_refused():
    x = with_gaps(correlated(40))
    plain = models.dense_sae(5, units=2)
    with pytest.raises(ValueError, match="build the model with missing=True"):
        plain.fit(x)
    with pytest.raises(ValueError, match="`impute` needs"):
        plain.impute(x)
    model = models.dense_sae(5, units=2, missing=True)
    with pytest.raises(ValueError, match="no scaling yet"):
        model.impute(x)
    with pytest.raises(ValueError, match="infinite"):
        model.fit(np.r_[x, [[np.inf] * 5]])
    with pytest.raises(ValueError, match="Column 'c' has no value"):
        model.fit(pd.DataFrame(x, columns=list("abcde")).assign(c=np.nan))
    with pytest.raises(ValueError, match="kernel model"):
        models.kernel_sae(5, missing=True)
    with pytest.raises(ValueError, match="mask padding"):
        models.semi_supervised_sae((8, 2), encoder="conv1d", mask_value=0.0, missing=True)
