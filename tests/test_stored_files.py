"""Files that earlier releases wrote, on TensorFlow, must open whole on every backend."""

import gzip
import json
import pickle
import shutil
import sqlite3
import zipfile

import keras
import numpy as np
import pandas as pd
import pytest

from keras_sae import cli, estimators, labeling, objective, zoo
from keras_sae._formats import FORMAT
from tests.fixtures import make
from tests.helpers import BACKEND, ROOT, run_python, to_numpy

pytestmark = pytest.mark.filterwarnings("error:Skipping variable loading")
PICKLES = ROOT / "tests" / "fixtures" / "pickles"
FORMATS = [ROOT / "tests" / "fixtures" / f"format_{number + 1}" for number in range(FORMAT)]


def since_format(first):
    return pytest.mark.parametrize("folder", FORMATS[first - 1 :], ids=lambda path: path.name)


each_format = since_format(1)


def assert_outputs(found, folder, name, file="expected.json"):
    expected = json.loads((folder / file).read_text())[name]
    for output, values in found.items():
        np.testing.assert_allclose(values, expected[output], rtol=1e-4, atol=1e-4)


@each_format
@pytest.mark.parametrize("name", make.BUILDERS)
def test_models_open_with_their_optimizer(folder, name):
    model = keras.saving.load_model(folder / f"{name}.keras")
    assert_outputs(make.outputs(model), folder, name)
    assert int(to_numpy(model.optimizer.iterations)) == 3


@each_format
def test_weights_load_into_a_newly_built_model(folder):
    model = make.BUILDERS["two_layer"]()
    model.optimizer.build(model.trainable_variables)
    model.load_weights(folder / "two_layer.weights.h5")
    assert_outputs(make.outputs(model), folder, "two_layer")


@each_format
def test_an_estimator_opens_with_its_preparation(folder):
    estimator = make.SAEClassifier.load(folder / "table.keras")
    assert_outputs({"prediction": estimator.predict_proba(make.TABLE[:2])}, folder, "table")
    assert estimator.classes_.tolist() == ["no", "yes"]
    found = estimator.unfamiliarity(make.TABLE[:2])
    if folder.name == "format_1":
        np.testing.assert_array_equal(found, -estimator.score_samples(make.TABLE[:2]))
    else:
        assert_outputs({"unfamiliarity": found}, folder, "table")


@since_format(3)
def test_a_tagger_opens_with_its_thresholds(folder):
    tagger = estimators.load(folder / "tags.keras")
    found = {"prediction": tagger.predict_proba(make.TABLE[:2]), "thresholds": tagger.thresholds_}
    assert_outputs(found, folder, "tags")


@since_format(3)
@pytest.mark.pretrained
@pytest.mark.slow
@pytest.mark.tensorflow
def test_a_classifier_of_texts_opens_with_its_encoders(folder):
    classifier = estimators.load(folder / "texts.keras")
    assert classifier.optional_columns_ == ["message"]
    without_the_idle_column = make.TEXTS[-2:].drop(columns="day")
    found = classifier.predict_proba(without_the_idle_column)
    assert_outputs({"prediction": found}, folder, "texts")
    if folder in FORMATS[7:]:
        found = classifier.predict_proba(make.LONG_TEXTS)
        assert_outputs({"prediction": found}, folder, "long_texts")


@since_format(13)
@pytest.mark.pretrained
@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_a_model_of_quick_vectors_knows_its_rows_in_any_precision(folder, precision, monkeypatch):
    monkeypatch.setenv("KERAS_SAE_PRECISION", precision)
    classifier = estimators.load(folder / "quick.keras")
    assert classifier.was_labeled(make.TEXTS[:12]).all()
    assert classifier.predict(make.TEXTS[:12]).tolist() == ["A", "B"] * 6


@since_format(8)
def test_an_estimator_opens_with_its_rare_categories_and_its_time_zone(folder):
    prepared = estimators.load(folder / "shops.keras").prepare(make.NEW_SHOPS)
    assert_outputs({"prepared": prepared}, folder, "shops")


@since_format(2)
def test_a_model_of_several_inputs_and_its_zoo_entry_open(folder):
    for model in (keras.saving.load_model(folder / "named.keras"), zoo.load(folder / "zoo_entry")):
        assert_outputs({"prediction": to_numpy(model(make.NAMED)["prediction"])}, folder, "named")


@since_format(2)
@pytest.mark.parametrize("name", make.LATER_BUILDERS)
def test_whitened_and_warped_models_open(folder, name):
    model = keras.saving.load_model(folder / f"{name}.keras")
    assert_outputs(make.outputs(model), folder, name, "later.json")


@since_format(4)
def test_terms_open_with_their_state(folder):
    model = zoo.load(folder / "terms")
    found = {**make.outputs(model), "confidence": to_numpy(model.terms[0].confidence)}
    assert_outputs(found, folder, "terms")
    assert to_numpy(model.terms[1].steps) == 3


@since_format(5)
def test_estimators_open_with_what_their_decisions_rest_on(folder):
    opened = [estimators.load(folder / f"{name}.keras") for name in ("calibrated", "regressor")]
    assert_outputs(make.decisions(*opened), folder, "decisions")


@since_format(6)
@pytest.mark.tensorflow
def test_an_estimator_predicts_from_its_arrays_alone(folder):
    program = (
        "import json, sys; from keras_sae import estimators; "
        f"rows = json.loads({make.TABLE[:2].to_json(orient='records', date_format='iso')!r}); "
        "print(estimators.load('table.keras').predict_proba(rows).tolist()); "
        "assert not {'keras', 'tensorflow', 'jax', 'torch'} & set(sys.modules)"
    )
    found = json.loads(run_python("-c", program, cwd=folder))
    assert_outputs({"prediction": found}, folder, "table")


@since_format(9)
@pytest.mark.filterwarnings("ignore:That holds only")
def test_a_project_opens_with_its_log_its_audit_and_its_model(folder, tmp_path):
    project = labeling.Project(shutil.copytree(folder / "project", tmp_path / "project"))
    assert make.project_answers(project) == json.loads((folder / "project.json").read_text())
    assert project.status().is_model_current
    labels = project.labels
    assert project.add_labels(folder / "audit.csv").labels == 12
    assert project.labels.equals(labels)


@since_format(10)
def test_a_model_that_fills_gaps_and_a_detector_open(folder):
    model = keras.saving.load_model(folder / "gaps.keras")
    detector = estimators.load(folder / "detector.keras")
    assert_outputs(make.gaps_and_outliers(model, detector), folder, "gaps_and_outliers")


@since_format(11)
def test_a_search_opens_with_its_weighted_audit(folder, tmp_path):
    project = labeling.Project(shutil.copytree(folder / "hunt", tmp_path / "hunt"))
    assert_outputs(make.search_answers(project), folder, "hunt")
    left = project.remaining("big")
    assert left.low <= (make.SIZES == "big").sum() - left.found <= left.high
    with pytest.raises(ValueError, match="come from a search"):
        project.model.confidence_for(0.9)


@since_format(12)
def test_a_project_of_the_page_opens_with_its_receipts_and_takes_other_classes(folder, tmp_path):
    project = labeling.Project(shutil.copytree(folder / "page", tmp_path / "page"))
    project.label(make.SIZES.index[0], "other", receipt=f"receipt of {make.SIZES.index[0]}")
    assert make.page_answers(project) == json.loads((folder / "page.json").read_text())
    project.label(make.SIZES.index[0], "other")
    assert project.labels.iloc[0] == "other"


def test_a_newer_project_is_refused(tmp_path):
    folder = shutil.copytree(FORMATS[-1] / "project", tmp_path / "project")
    sqlite3.connect(folder / "project.sqlite").execute(f"PRAGMA user_version = {FORMAT + 1}")
    with pytest.raises(ValueError, match="A newer keras-sae wrote this project"):
        labeling.Project(folder)


@pytest.mark.tensorflow
def test_what_a_command_kept_in_the_metadata_outlasts_new_metadata(tmp_path, capsys):
    folder = ROOT / "tests" / "fixtures" / "format_8" / "command"
    estimators.load(folder / "model.keras").save(tmp_path / "m.keras", metadata={"mine": 1})
    with pytest.warns(UserWarning, match="rows that `suggest` chose"):
        estimators.load(tmp_path / "m.keras").confidence_for(0.9)
    edited = pd.read_csv(folder / "table.csv").assign(noise=0)
    edited.to_csv(tmp_path / "edited.csv", index=False)
    sheets = [f"--labels={folder / name}" for name in ("first.csv", "audit.csv")]
    assert not cli.main(["evaluate", f"{tmp_path}/m.keras", f"{tmp_path}/edited.csv", *sheets])
    printed = capsys.readouterr().out
    assert "trained on 14 of the labels" in printed and "On 20 random rows" in printed


@keras.saving.register_keras_serializable(package="fixtures")
class Projected(objective.Term):
    name = "projected"

    def __init__(self, weight=1.0):
        super().__init__(weight)
        self.dense = keras.layers.Dense(2)
        self.dense.build((None, 3))

    def __call__(self, step):
        return keras.ops.square(self.dense(step.codes))


def test_a_term_whose_layer_was_never_stored_opens_with_its_optimizer():
    folder = ROOT / "tests" / "fixtures" / "format_3"
    model = keras.saving.load_model(folder / "own_term.keras")
    assert_outputs(make.outputs(model), folder, "own_term", "own_term.json")
    assert int(to_numpy(model.optimizer.iterations)) == 3


@each_format
@pytest.mark.tensorflow
def test_searches_reopen(folder, tmp_path):
    shutil.copytree(folder / "search", tmp_path / "search")
    assert_outputs(make.outputs(make.tuner(tmp_path).get_best_models()[0]), folder, "search")


@pytest.mark.slow
@pytest.mark.skipif(BACKEND == "tensorflow", reason="the fixtures come from this backend")
def test_a_file_saved_here_opens_on_another_backend(tmp_path):
    pytest.importorskip(other := "jax" if BACKEND == "torch" else "torch")
    model = keras.saving.load_model(ROOT / "tests" / "fixtures" / "format_1" / "two_layer.keras")
    model.fit(make.X, make.Y, verbose=0)
    model.save(tmp_path / "model.keras")
    (tmp_path / "expected.json").write_text(json.dumps({"model": make.outputs(model)}))
    program = (
        "import json, keras, keras_sae, numpy as np; model = "
        "keras.saving.load_model('model.keras');"
        f"print(json.dumps(model.predict_on_batch(np.array({make.X[:2].tolist()}))['prediction'].tolist()))"
    )
    found = run_python("-c", program, cwd=tmp_path, KERAS_BACKEND=other)
    assert_outputs({"prediction": json.loads(found)}, tmp_path, "model")


def unpickled(name):
    """A pickle names modules, and these name those of format 2, some of which have moved."""
    return pickle.loads(gzip.decompress((PICKLES / f"{name}.pickle.gz").read_bytes()))


def test_pickled_estimators_open_with_what_they_knew_of_their_training_rows():
    classifier = unpickled("classifier")
    found = {
        "prediction": classifier.predict_proba(make.TABLE[:2]),
        "held_out": classifier.held_out_proba_[:2],
    }
    assert_outputs(found, PICKLES, "classifier")
    regressor = unpickled("regressor")
    assert_outputs({"prediction": regressor.predict(make.TABLE[:2])}, PICKLES, "regressor")
    stored = json.loads(unpickled("estimator_model").record)
    assert stored["columns"] == json.loads(regressor.model_.record)["columns"]
    assert unpickled("splitter").get_n_splits() == 3


@pytest.mark.parametrize("name", ["dense", "semi_supervised"])
def test_pickled_models_open(name):
    assert_outputs(make.outputs(unpickled(name)), PICKLES.parent / "format_2", name)


def with_later_format(source, target):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name == "config.json":
                config = json.loads(content)
                config["config"] |= {"format": FORMAT + 1, "encoder": {"class_name": "Unheard"}}
                content = json.dumps(config)
            new.writestr(name, content)
    return target


def test_the_latest_fixtures_are_of_today_s_format():
    assert set(FORMATS) == set(FORMATS[0].parent.glob("format_*"))
    assert keras.saving.load_model(FORMATS[-1] / "dense.keras").get_config()["format"] == FORMAT


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("dense", keras.saving.load_model),
        ("table", keras.saving.load_model),
        ("table", estimators.load),
    ],
)
def test_a_newer_file_is_refused(name, load, tmp_path):
    path = with_later_format(FORMATS[-1] / f"{name}.keras", tmp_path / "m.keras")
    with pytest.raises(ValueError, match=f"A newer keras-sae .* format {FORMAT + 1}"):
        load(path)


def test_newer_weights_and_a_newer_pickle_are_refused(tmp_path, monkeypatch):
    model = make.BUILDERS["dense"]()
    with monkeypatch.context() as patch:
        patch.setattr("keras_sae._formats.FORMAT", FORMAT + 1)
        model.save_weights(tmp_path / "m.weights.h5")
        pickled = pickle.dumps(estimators.load(FORMATS[-1] / "table.keras"))
    with pytest.raises(ValueError, match="A newer keras-sae"):
        model.load_weights(tmp_path / "m.weights.h5")
    with pytest.raises(ValueError, match="A newer keras-sae"):
        pickle.loads(pickled)


@each_format
def test_an_estimator_answers_the_same_once_it_is_saved_or_pickled_again(folder, tmp_path):
    estimator = estimators.load(folder / "table.keras")
    estimator.save(tmp_path / "m.keras")
    for again in (estimators.load(tmp_path / "m.keras"), pickle.loads(pickle.dumps(estimator))):
        for method in ("predict_proba", "unfamiliarity", "transform"):
            expected = getattr(estimator, method)(make.TABLE)
            np.testing.assert_array_equal(getattr(again, method)(make.TABLE), expected)


@since_format(7)
def test_a_pickled_network_opens(folder):
    estimator = pickle.loads((folder / "table.pickle").read_bytes())
    assert_outputs({"prediction": estimator.predict_proba(make.TABLE[:2])}, folder, "table")


def test_a_wide_ensemble_and_its_pickle_keep_their_cap_on_confidence():
    folder = ROOT / "tests" / "fixtures" / "format_6"
    rows = np.sin(np.arange(40 * 100) ** 2.0).reshape(40, 100)
    pickled = pickle.loads(gzip.decompress((folder / "wide.pickle.gz").read_bytes()))
    for estimator in (estimators.load(folder / "wide.keras"), pickled):
        found = {
            "prediction": estimator.predict_proba(rows),
            "unfamiliarity": estimator.unfamiliarity(rows),
            "was_labeled": estimator.was_labeled(rows),
        }
        assert_outputs(found, folder, "wide", "wide.json")
