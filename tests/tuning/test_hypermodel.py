import keras
import keras_tuner
import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

from keras_sae import models, zoo
from keras_sae.tuning import SAEHyperModel, two_stage_search
from tests.helpers import assert_same_weights, blobs
from tests.models.test_fit import Slices

pytestmark = pytest.mark.tensorflow
X, Y = blobs(rows=60)
FEW = np.where(np.arange(60) < 30, Y, -1)
# Batches wider than the data are never compiled, which keeps these searches short.
QUICK = {"batch_size": 128, "verbose": 0}
TINY = {"num_classes": 3, "units": 8, "contraction": 0.0, "learning_rate": 0.05}


def tuner_for(hypermodel, folder, kind=keras_tuner.RandomSearch, **options):
    limit = {} if kind is keras_tuner.Hyperband else {"max_trials": 1}
    options = {"objective": "val_accuracy", "seed": 1, **limit, **options}
    return kind(hypermodel, directory=folder, **options)


def trials(tuner):
    return [tuner.oracle.trials[name] for name in tuner.oracle.end_order]


@pytest.fixture
def fits(monkeypatch):
    """Each call of `fit`: its data, and the weights and step count that it started from."""
    calls, original = [], models.SupervisedAutoencoder.fit

    def fit(model, x, y=None, **options):
        steps = int(model.optimizer.iterations.numpy())
        calls.append({"x": x, "y": y, "start": model.get_weights(), "steps": steps, **options})
        return original(model, x, y, **options)

    monkeypatch.setattr(models.SupervisedAutoencoder, "fit", fit)
    return calls


def row_numbers(x):
    return [int(np.flatnonzero((row == X).all(1))[0]) for row in x]


COMMON = ["learning_rate", "reconstruction_weight", "contraction", "noise", "l2", "dropout"]
IF_WHITENED = ["whitened_learning_rate", "whitened_l2", "whitened_bandwidth"]
WITHOUT_CONTRACTION = [name for name in COMMON if name != "contraction"]


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("dense", [*COMMON, "units", "depth", "activation"]),
        ("two_layer", [*COMMON, "hidden_units", "units"]),
        ("kernel", [*COMMON, "centers", "bandwidth", "units", "whiten", *IF_WHITENED]),
        ("conv", [*COMMON, "filters", "units", "activation"]),
        ("semi_supervised", [*WITHOUT_CONTRACTION, "units", "radius", "entropy"]),
    ],
)
def test_hyperparameters_keep_their_stored_names_and_order(kind, names):
    space = keras_tuner.HyperParameters()
    SAEHyperModel((2, 3), num_classes=3, kind=kind).search_space.arguments(space)
    assert [entry.name for entry in space.space] == names


def drawn_arguments(tuner, count):
    """The builder's arguments in the next trials, each of which gets a score without training."""
    drawn = []
    for _ in range(count):
        trial = tuner.oracle.create_trial("tuner0")
        drawn.append(tuner.hypermodel.search_space.arguments(trial.hyperparameters))
        tuner.oracle.update_trial(trial.trial_id, {"val_accuracy": drawn[-1]["bandwidth"]})
        trial.status = "COMPLETED"
        tuner.oracle.end_trial(trial)
    tuner.save()
    return drawn


def kernel_tuner(folder, kind=keras_tuner.RandomSearch, fixed=(), **options):
    hypermodel = SAEHyperModel(6, num_classes=3, kind="kernel", centers=8, **dict(fixed))
    return tuner_for(hypermodel, folder, kind, max_trials=20, **options)


@pytest.mark.parametrize("kind", [keras_tuner.RandomSearch, keras_tuner.BayesianOptimization])
def test_the_kernel_search_tries_whitening_with_its_own_ranges(kind, tmp_path):
    for _ in ("new", "resumed"):
        drawn = drawn_arguments(kernel_tuner(tmp_path, kind), 8)
        assert {arguments["whiten"] for arguments in drawn} == {False, True}
        assert all((arguments["l2"] >= 1e-3) == arguments["whiten"] for arguments in drawn)


def test_a_kernel_search_stored_without_whiten_resumes_without_it(tmp_path):
    before = drawn_arguments(kernel_tuner(tmp_path, fixed={"whiten": False}), 3)
    tuner = kernel_tuner(tmp_path)
    best = tuner.hypermodel.search_space.arguments(tuner.get_best_hyperparameters()[0])
    assert best | {"whiten": False} == max(before, key=lambda arguments: arguments["bandwidth"])
    assert not any("whiten" in arguments for arguments in drawn_arguments(tuner, 4))


def test_the_users_choices_settle_whitening(tmp_path):
    space = keras_tuner.HyperParameters()
    space.Fixed("whiten", True)
    (declared,) = drawn_arguments(kernel_tuner(tmp_path / "a", hyperparameters=space), 1)
    assert declared["whiten"] and declared["l2"] < 1e-3
    (fixed,) = drawn_arguments(kernel_tuner(tmp_path / "b", fixed={"whiten": True}), 1)
    assert fixed["whiten"] and fixed["l2"] >= 1e-3
    assert "whiten" not in drawn_arguments(kernel_tuner(tmp_path / "c", fixed={"l2": 0}), 1)[0]
    space = keras_tuner.HyperParameters()
    space.Choice("units", [4, 8])
    only_declared = kernel_tuner(tmp_path / "d", hyperparameters=space, tune_new_entries=False)
    assert not drawn_arguments(only_declared, 1)[0]["whiten"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["dense", "two_layer", "kernel", "conv", "semi_supervised"])
def test_default_space_of_every_builder_searches_and_reloads(kind, tmp_path):
    x = X.reshape(-1, 2, 3)
    tuner = tuner_for(SAEHyperModel((2, 3), num_classes=3, kind=kind), tmp_path)
    tuner.search(x, FEW, epochs=3, validation_data=(x, Y), **QUICK)
    (trial,) = trials(tuner)
    searched = {"learning_rate", "units", "reconstruction_weight", "noise", "l2"}
    searched.add("radius" if kind == "semi_supervised" else "contraction")
    assert searched <= set(trial.hyperparameters.values)
    best = tuner.get_best_models()[0]
    assert (np.argmax(best(x)["prediction"], axis=1) == Y).mean() == pytest.approx(trial.score)


@pytest.mark.slow
def test_bayesian_search_with_the_users_own_hyperparameters(tmp_path):
    space = keras_tuner.HyperParameters()
    space.Fixed("units", 12)
    space.Fixed("depth", 2)
    space.Choice("activation", ["elu", "silu"])
    space.Fixed("epochs", 2)
    tuner = tuner_for(
        SAEHyperModel(6, num_classes=3, contraction=0.0),
        tmp_path,
        keras_tuner.BayesianOptimization,
        hyperparameters=space,
        max_trials=3,
        num_initial_points=2,
    )
    tuner.search(X, Y, validation_split=0.3, **QUICK)
    assert [trial.status for trial in trials(tuner)] == ["COMPLETED"] * 3
    layers = tuner.get_best_models()[0].encoder.layers[-1].layer.layers
    dense = [layer for layer in layers if isinstance(layer, keras.layers.Dense)]
    assert [layer.units for layer in dense] == [12, 6]
    assert dense[0].activation in (keras.activations.elu, keras.activations.silu)


@pytest.mark.parametrize("folds", [None, 2])
@pytest.mark.slow
def test_hyperband_resumes_weights_unless_they_saw_the_folds(folds, tmp_path, fits):
    space = keras_tuner.HyperParameters()
    space.Fixed("epochs", 1)  # which must not cut Hyperband's own plan short
    hypermodel = SAEHyperModel(6, folds=folds, **TINY)
    tuner = tuner_for(
        hypermodel, tmp_path, keras_tuner.Hyperband, max_epochs=2, factor=2, hyperparameters=space
    )
    tuner.search(X, Y, validation_split=0.0 if folds else 0.3, **QUICK)
    assert {trial.status for trial in trials(tuner)} == {"COMPLETED"}
    assert any("tuner/trial_id" in trial.hyperparameters.values for trial in trials(tuner))
    assert any(call["start"][0].any() or call["steps"] for call in fits) == (folds is None)
    assert all(call["epochs"] > call.get("initial_epoch", 0) for call in fits)


def test_folds_are_stratified_start_afresh_and_end_in_a_refit(tmp_path, fits):
    weights = np.arange(60) + 1.0
    tuner = tuner_for(SAEHyperModel(6, folds=5, **TINY), tmp_path)
    board = keras.callbacks.TensorBoard(tmp_path / "board")
    tuner.search(X, FEW, sample_weight=weights, epochs=10, callbacks=[board], **QUICK)
    *folds, refit = fits
    held_out = [sorted(set(range(60)) - set(row_numbers(call["x"]))) for call in folds]
    assert sorted(np.concatenate(held_out)) == list(range(30))
    assert all(np.bincount(Y[rows]).tolist() == [2, 2, 2] for rows in held_out)
    assert len(refit["x"]) == 60
    for call in fits:
        assert_same_weights(call["start"], fits[0]["start"])
        assert call["steps"] == 0 and "validation_data" not in call
        np.testing.assert_array_equal(
            call["sample_weight"]["prediction"], weights[row_numbers(call["x"])]
        )
    assert trials(tuner)[0].score > 0.8
    restarted = tuner_for(SAEHyperModel(6, folds=5, **TINY), tmp_path).get_best_models()[0]
    np.testing.assert_allclose(restarted.scaler.center.numpy(), X.mean(0), rtol=1e-5)


@pytest.mark.slow
def test_a_splitter_divides_unlabeled_rows_too(tmp_path, fits):
    groups, y = np.arange(60) // 20, np.where(np.arange(60) % 2, Y, -1)
    tuner_for(SAEHyperModel(6, folds=GroupKFold(3), **TINY), tmp_path / "a").search(
        X, y, groups=groups, **QUICK
    )
    assert [len(set(groups[row_numbers(call["x"])])) for call in fits] == [2, 2, 2, 3]
    fits.clear()
    tuner_for(SAEHyperModel(6, folds=TimeSeriesSplit(2), **TINY), tmp_path / "b").search(
        X, y, **QUICK
    )
    assert [row_numbers(call["x"]) for call in fits] == [list(range(n)) for n in (20, 40, 60)]


@pytest.mark.slow
def test_shuffled_labels_score_at_chance(tmp_path):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(120, 20)), rng.permutation(np.arange(120) % 3)
    hypermodel = SAEHyperModel(20, folds=4, **{**TINY, "units": 64, "dropout": 0.0, "noise": 0.0})
    tuner = tuner_for(hypermodel, tmp_path)
    tuner.search(x, y, epochs=40, **QUICK)
    assert trials(tuner)[0].score < 0.45
    assert tuner.get_best_models()[0].evaluate(x, y, verbose=0)[1] > 0.9  # it can memorise them


@pytest.mark.parametrize(
    ("options", "objective", "y", "direction"),
    [
        ({"num_targets": 1}, "val_mae", X[:, 0], "min"),
        ({"num_classes": 2, "metrics": [keras.metrics.AUC(name="AUC")]}, "val_AUC", Y == 0, "max"),
    ],
)
@pytest.mark.slow
def test_users_choose_the_metric(options, objective, y, direction, tmp_path):
    hypermodel = SAEHyperModel(6, folds=2, **{**TINY, "num_classes": None, **options})
    tuner = tuner_for(hypermodel, tmp_path, objective=objective)
    tuner.search(X, y, epochs=40, **QUICK)
    score = trials(tuner)[0].score
    assert tuner.oracle.objective.direction == direction
    assert score > 0.9 if direction == "max" else score < 0.7 * X[:, 0].std()


def diverging(folder, rates, folds=None):
    space = keras_tuner.HyperParameters()
    space.Choice("learning_rate", rates)
    fixed = {"activation": "relu", "noise": 0, "l2": 0, "dropout": 0, "reconstruction_weight": 1}
    hypermodel = SAEHyperModel(6, num_classes=3, units=8, contraction=0, folds=folds, **fixed)
    return tuner_for(
        hypermodel, folder, keras_tuner.GridSearch, hyperparameters=space, max_trials=9
    )


@pytest.mark.slow
def test_diverging_trials_score_worst_and_the_search_goes_on(tmp_path):
    tuner = diverging(tmp_path, [1e30, 2e30, 3e30, 0.01])
    tuner.search(X, Y, epochs=3, validation_split=0.3, **QUICK)
    # As completed trials, which Hyperband counts and a chief does not give up on.
    assert [trial.status for trial in trials(tuner)] == ["COMPLETED"] * 4
    assert [trial.metrics.exists("diverged") for trial in trials(tuner)] == [True] * 3 + [False]
    assert max(trial.score for trial in trials(tuner)[:3]) < 0
    assert tuner.get_best_hyperparameters()[0]["learning_rate"] == 0.01


def test_a_search_keeps_the_precision(tmp_path):
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        tuner = tuner_for(SAEHyperModel(6, **TINY), tmp_path)
        tuner.search(X, Y, validation_split=0.3, **QUICK)
        assert tuner.get_best_models()[0].encoder.compute_dtype == "bfloat16"
    finally:
        keras.config.set_dtype_policy("float32")


@pytest.mark.slow
def test_a_backup_does_not_cut_the_folds_short(tmp_path):
    backup = keras.callbacks.BackupAndRestore(str(tmp_path / "backup"))
    stale = SAEHyperModel(6, folds=2, **TINY)
    model = stale.build(keras_tuner.HyperParameters())
    backup.set_model(model)
    backup.on_epoch_end(2)  # as a killed search leaves it
    tuner = tuner_for(stale, tmp_path)
    tuner.search(X, Y, epochs=4, callbacks=[backup], **QUICK)
    assert int(tuner.get_best_models()[0].optimizer.iterations.numpy()) == 4


@pytest.mark.slow
def test_a_builder_of_ones_own_searches_on_a_stream(tmp_path):
    def build(input_shape, learning_rate, width=2):
        return models.dense_sae(
            input_shape, num_classes=3, units=width, learning_rate=50 * learning_rate
        )

    space, stream = keras_tuner.HyperParameters(), Slices(*blobs())
    space.Fixed("width", 9)
    tuner = tuner_for(SAEHyperModel(6, kind=build), tmp_path, hyperparameters=space)
    tuner.search(stream, validation_data=stream, epochs=4, verbose=0)
    assert set(trials(tuner)[0].hyperparameters.values) == {"width", "learning_rate"}
    assert trials(tuner)[0].score > 0.9 and tuner.get_best_models()[0].encode(X).shape == (60, 9)


@pytest.mark.slow
def test_a_zoo_entry_is_fine_tuned(tmp_path, fits):
    x, name = np.random.default_rng(0).integers(0, 99, (60, 8, 8)), "mnist_sae_linear"
    tuner = tuner_for(SAEHyperModel((8, 8), kind=name, num_classes=3), tmp_path)
    tuner.search(x, Y, validation_split=0.3, **QUICK)
    kernel = zoo.load(name).encoder.get_weights()[0]
    assert any(np.array_equal(kernel, weight) for weight in fits[0]["start"])
    assert tuner.get_best_models()[0].predict_on_batch(x)["prediction"].shape == (60, 3)


def test_a_search_in_which_every_trial_failed_raises(tmp_path):
    with pytest.raises(RuntimeError, match=r"All 2 trials.*diverged"):
        diverging(tmp_path, [1e30, 2e30], folds=2).search(X, Y, epochs=3, **QUICK)


@pytest.mark.parametrize(
    ("folds", "options", "message"),
    [
        (None, {}, "needs validation rows"),
        (2, {"validation_data": (X, Y)}, "no `validation_data`"),
        (2, {"groups": Y}, "needs a splitter"),
        (40, {}, "as many labeled rows"),
    ],
)
def test_a_mistake_stops_the_search_at_once(folds, options, message, tmp_path):
    tuner = tuner_for(SAEHyperModel(6, folds=folds, **TINY), tmp_path, max_trials=5)
    with pytest.raises(ValueError, match=message):
        tuner.search(X, FEW, **options, **QUICK)
    assert len(tuner.oracle.trials) == 1


@pytest.mark.parametrize("layerwise", [False, True])
@pytest.mark.slow
def test_two_stages_fine_tune_every_fold_from_the_pretrained_weights(layerwise, tmp_path, fits):
    fixed = {**TINY, "units": (8, 4), "transformed": not layerwise, "learning_rate": 0.02}
    options = {"directory": tmp_path, "trials": (1, 1), "epochs": (15, 25), "layerwise": layerwise}
    result = two_stage_search(X, FEW, verbose=0, **options, **fixed)
    assert result.pretraining.oracle.objective.name == "val_reconstruction_loss"
    assert all(call["y"] is None and len(call["x"]) == 50 for call in fits[:-6])
    assert [len(call["x"]) for call in fits[-6:]] == [24] * 5 + [30]
    for call in fits[-6:]:
        assert_same_weights(call["start"], result.pretrained)
    assert result.model.evaluate(X, Y, verbose=0)[1] > 0.85
    fits.clear()
    assert_same_weights(two_stage_search(X, FEW, verbose=0, **options, **fixed).model, result.model)
    assert not fits


def rates_and_widths(widths):
    space = keras_tuner.HyperParameters()
    space.Float("learning_rate", 0.001, 0.1, sampling="log")
    space.Choice("units", widths)
    space.Fixed("depth", 1)
    fixed = {"activation": "relu", "contraction": 0, "noise": 0, "l2": 0, "dropout": 0.2}
    return space, {"num_classes": 3, "folds": 2, "reconstruction_weight": 1.0, **fixed}


@pytest.mark.slow
def test_trials_of_one_shape_share_their_steps_and_nothing_else(tmp_path, monkeypatch):
    space, fixed = rates_and_widths([8])
    fitted = []
    original = models.SupervisedAutoencoder.fit

    def fit(model, *arguments, **options):
        fitted.append(model)
        return original(model, *arguments, **options)

    monkeypatch.setattr(models.SupervisedAutoencoder, "fit", fit)
    x = X.astype("float64") + 1e9  # such an offset is metadata, and no weight
    found = []
    for kind in ("dense", models.dense_sae):  # a function's trials share nothing
        keras.utils.set_random_seed(0)
        fitted.clear()
        hypermodel = SAEHyperModel(
            6, kind=kind, metrics=["accuracy", keras.metrics.F1Score("macro")], **fixed
        )
        tuner = tuner_for(
            hypermodel, tmp_path / str(len(found)), hyperparameters=space, max_trials=2
        )
        tuner.search(x, FEW, epochs=3, **QUICK)
        outputs = [model(x)["prediction"] for model in tuner.get_best_models(2)]
        found.append((len(set(map(id, fitted))), [t.score for t in trials(tuner)], outputs))
    shared, apart = found
    assert (shared[0], apart[0]) == (1, 2) and shared[1] == apart[1]
    np.testing.assert_allclose(shared[2], apart[2], atol=1e-6)


def test_a_search_stops_compiling_with_xla(monkeypatch):
    space, fixed = rates_and_widths(list(range(2, 10)))
    compiled = []

    def cross_validate(model, *_):
        compiled.append(model.jit_compile)
        return {"val_accuracy": 1.0}

    monkeypatch.setattr("keras_sae.tuning._cross_validation.cross_validate", cross_validate)
    hypermodel = SAEHyperModel(6, **fixed, learning_rate=0.01)
    for units, epochs in [(2, 1), *((units, 10_000) for units in range(3, 10))]:
        space.values["units"] = units
        hypermodel.fit(space, hypermodel.build(space), X, FEW, epochs=epochs)
    assert compiled == [False, *[True] * 6, False]


@pytest.mark.slow
def test_a_search_resumes_only_on_what_it_began_with(tmp_path):
    options = {
        "directory": tmp_path,
        "kind": "dense",
        "epochs": (1, 1),
        "folds": 2,
        **TINY,
        **QUICK,
    }
    with pytest.raises(ValueError, match="`kind` must be"):
        two_stage_search(X, FEW, **options | {"kind": "mistyped"})
    first = two_stage_search(X, FEW, trials=(1, 1), **options)
    assert_same_weights(two_stage_search(X, FEW * 1.0, trials=(1, 1), **options).model, first.model)
    with pytest.raises(ValueError, match="began with other labels"):
        two_stage_search(X, Y, trials=(1, 1), **options)
    with pytest.raises(ValueError, match="began with other rows and settings"):
        two_stage_search(X + 1, FEW, trials=(1, 1), **options | {"units": 4})

    hypermodel = SAEHyperModel(6, folds=2, **TINY)
    tuner_for(hypermodel, tmp_path).search(X, FEW, **QUICK)
    with pytest.raises(keras_tuner.errors.FatalValueError, match="began with other labels"):
        tuner_for(hypermodel, tmp_path, max_trials=2).search(X, Y, **QUICK)


def test_a_zoo_folder_is_a_kind(tmp_path):
    model = models.dense_sae(6, num_classes=3, units=2)
    zoo.save(model, tmp_path / "mine")
    trial = SAEHyperModel(kind=tmp_path / "mine", num_classes=2).build(
        keras_tuner.HyperParameters()
    )
    assert_same_weights(trial.encoder, model.encoder)
    assert trial.num_outputs == 2
