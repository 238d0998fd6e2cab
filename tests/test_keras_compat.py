"""Each fails, under its own name, if Keras or KerasTuner changes an internal that we use."""

import ast

import keras
import numpy as np
import pytest
from keras import layers

from keras_sae._backend import keras_compat as compat
from tests.helpers import BACKEND, ROOT, to_numpy

X = np.ones((4, 2), "float32")


def stock(optimizer="sgd", **options):
    model = keras.Sequential([keras.Input((2,)), layers.Dense(2, **options)])
    model.compile(optimizer, "mse")
    return model


def test_metrics_have_a_direction_which_callbacks_find_in_a_metrics_list():
    assert compat.direction(keras.metrics.SparseCategoricalAccuracy()) == "up"

    class Model(keras.Model):
        metrics = property(lambda self: [compat.direction_metrics({"luck": "up"})])

    model, stop = Model(), keras.callbacks.EarlyStopping("val_luck")
    stop.set_model(model)
    stop.on_train_begin()
    for epoch, luck in enumerate([1.0, 2.0]):
        stop.on_epoch_end(epoch, {"val_luck": luck})
    assert stop.best == 2 and compat.is_direction_metrics(model.metrics[0])


def test_a_wrapped_metric_keeps_its_function():
    function = keras.metrics.sparse_categorical_accuracy
    assert compat.unwrap(keras.metrics.MeanMetricWrapper(function)) is function


def test_a_backup_leaves_its_epoch_on_the_model(tmp_path):
    model, backup = stock(), keras.callbacks.BackupAndRestore(str(tmp_path))
    model.optimizer.build(model.trainable_variables)
    backup.set_model(model)
    backup.on_epoch_end(2)
    backup.on_train_begin()
    assert compat.resumed_epoch(model) == 3
    compat.forget_resumed_epoch(model)
    assert model.fit(X, X, verbose=0).epoch == [0]


def test_fit_flags_its_validation():
    model, seen = stock(), {}
    model.evaluate = lambda **options: seen.update(options) or {}
    model.fit(X, X, validation_data=(X, X), verbose=0)
    assert seen[compat.VALIDATION_FLAG]


def test_layers_list_their_layers_and_models_their_calls():
    first, second, start = layers.Dense(2), layers.Dense(2), keras.Input((2,))
    model = keras.Model(start, second(first(start)))
    assert compat.sublayers(layers.TimeDistributed(first)) == [first]
    _, (one, given, middle), (other, taken, _) = compat.calls(model)
    assert (one, other) == (first, second) and given[0] is start and taken[0] is middle[0]


def test_regularizers_end_the_list_of_losses():
    model = stock(kernel_regularizer=keras.regularizers.L2(1.0), activity_regularizer="l1")
    model(X)
    (kernel,) = compat.regularized_weights(model)
    assert len(model.losses) == 2
    assert to_numpy(model.losses[-1]) == pytest.approx(np.square(kernel.numpy()).sum())


def test_an_optimizer_knows_what_it_decays():
    model = stock(optimizer := keras.optimizers.AdamW())
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    optimizer.build(model.trainable_variables)
    assert [compat.decays(optimizer, weight) for weight in model.weights] == [True, False]


@pytest.mark.skipif(BACKEND != "jax", reason="for JAX's steps")
@pytest.mark.parametrize("mode", ["train", "test"])
def test_a_jax_step_takes_and_gives_the_state_in_this_order(mode):
    (model := stock("adam")).fit(X, X, verbose=0)
    state = tuple([v.value for v in group] for group in compat.jax_variables(model, mode))
    _, after = getattr(model, f"{mode}_step")(state, (X, X))
    assert [[v.shape for v in group] for group in after] == [[v.shape for v in g] for g in state]


def test_a_stateless_scope_is_noticed():
    with keras.StatelessScope():
        assert compat.is_stateless()
    assert not compat.is_stateless()


@pytest.mark.tensorflow
def test_a_trials_callbacks_carry_its_tuner_and_its_objective(tmp_path):
    import keras_tuner

    ended = []

    class Spy(keras_tuner.HyperModel):
        def build(self, hp):
            return stock()

        def fit(self, hp, model, callbacks, **_):
            (checkpoint,) = filter(compat.is_trial_checkpoint, callbacks)
            (found,) = filter(None, map(compat.tuner_of, callbacks))
            compat.after_search(
                found, lambda oracle: ended.append((oracle, checkpoint.objective.name))
            )
            return 0.0

    tuner = keras_tuner.RandomSearch(Spy(), "loss", 1, directory=tmp_path)
    tuner.search(verbose=0)
    assert ended == [(tuner.oracle, "loss")]


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)


@pytest.mark.parametrize("top", ["keras_sae", "tuning", "benchmarks"])
def test_a_private_name_is_imported_only_within_the_package_that_holds_it(top):
    for path in (ROOT / top).rglob("*.py"):
        own = list(path.relative_to(ROOT).parts)
        for parts in imported_names(path):
            for depth, part in enumerate(parts):
                is_private = part == "src" or (part.startswith("_") and not part.endswith("__"))
                if is_private and path.name != "keras_compat.py":
                    assert parts[:depth] == own[:depth], (path, parts)
