"""Predicting without Keras: the same answers, from a dict, a pipe or many threads."""

import http.client
import io
import json
import runpy
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import uvicorn

from keras_sae import estimators
from keras_sae._embedding import Embedder, _bert, _encoders
from keras_sae._embedding._defaults import SECOND
from keras_sae._tables.io.digits import joined_rows
from keras_sae.estimators import SAEClassifier, SAEMultiLabelClassifier, SAERegressor
from tests.helpers import ROOT, normal, run_python
from tests.tables.people import people

TABLE, LABELS, TRUTH = people()
X = normal(80, 5)
NO_BACKEND = "assert not {'keras', 'tensorflow', 'jax', 'torch'} & set(sys.modules)"
NO_SKLEARN = "assert 'sklearn' not in sys.modules"
OWN_ENCODER = keras.Sequential([keras.layers.Dense(4, "tanh")])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("serving") / "m.keras"
    SAEClassifier(steps=0, random_state=0).fit(TABLE, LABELS).save(path)
    return path


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (SAEClassifier(steps=0, class_weight="balanced"), np.digitize(X[:, 0], [0, 1])),
        (SAERegressor(steps=0), X[:, :2] ** 2 * [1, 100] + np.array([1e9, 1000])),
        (SAEMultiLabelClassifier(steps=0), (X[:, :3] > 0).astype(int)),
        (SAERegressor(steps=5, members=["network"], network={"components": 3}), X[:, 0]),
        (SAERegressor(steps=5, members=["network"], network={"encoder": OWN_ENCODER}), X[:, 0]),
    ],
    ids=["classes", "targets", "tags", "network", "own encoder"],
)
def test_the_arrays_and_the_keras_model_give_the_same_answers(estimator, y, tmp_path, small_forest):
    estimator.fit(X, y).save(tmp_path / "m.keras")
    rows = normal(50, 5, seed=1)
    model = keras.saving.load_model(tmp_path / "m.keras")
    x = estimator.prepare(rows)
    method = "predict_proba" if hasattr(estimator, "predict_proba") else "predict"
    found = getattr(estimator, method)(rows)
    expected = model.predict_on_batch(x)["prediction"].reshape(found.shape)
    np.testing.assert_allclose((found - expected) / found.std(0), 0, atol=1e-4)
    np.testing.assert_allclose(estimator.transform(rows), model.encode(x), atol=1e-4)
    errors = model.reconstruction_error(x)
    np.testing.assert_allclose(-estimator.score_samples(rows), errors, atol=1e-4)
    reopened = estimators.load(tmp_path / "m.keras")
    np.testing.assert_array_equal(getattr(reopened, method)(rows), found)


@pytest.mark.slow
def test_a_small_fit_its_codes_and_its_pickle_start_no_backend():
    program = (
        "import pickle, sys; from sklearn.datasets import load_wine; "
        "from keras_sae.estimators import SAEClassifier; x, y = load_wine(return_X_y=True); "
        "model = pickle.loads(pickle.dumps(SAEClassifier(random_state=0).fit(x[::3], y[::3]))); "
        "print(model.score(x, y), -model.score_samples(x).mean(), model.transform(x).shape[1]); "
        f"{NO_BACKEND}"
    )
    accuracy, error, width = map(float, run_python("-c", program).split())
    assert accuracy > 0.9 and error < 0.1 and width == 64


@pytest.mark.slow
def test_a_command_predicts_with_no_backend_and_keras_finds_the_classes_later(saved):
    TABLE[:1].to_csv(saved.parent / "row.csv", index=False)
    program = (
        "import sys; from keras_sae import cli; "
        f"assert not cli.main(['predict', 'm.keras', 'row.csv', '--accept=.8']); {NO_SKLEARN}; "
        "assert not cli.main(['predict', 'm.keras', 'row.csv', '--unfamiliarity', '--codes']); "
        f"{NO_BACKEND}; import tensorflow, keras; keras.saving.load_model('m.keras')"
    )
    assert run_python("-c", program, cwd=saved.parent).splitlines()[1].startswith("low,")


@pytest.mark.slow
@pytest.mark.parametrize("first", ["keras", "keras_sae.layers"])
def test_every_class_is_registered_whatever_is_imported_first(first):
    program = f"import {first}, keras_sae, keras; print(*keras.saving.get_custom_objects())"
    sources = "".join(path.read_text("utf-8") for path in (ROOT / "keras_sae").rglob("*.py"))
    found = run_python("-c", program).count("keras_sae>")
    assert found == sources.count("@keras.saving.register_keras_serializable")


def test_a_dict_is_a_row_and_threads_get_the_same_answers(saved):
    classifier = estimators.load(saved)
    rows = TABLE.to_dict("records")
    with ThreadPoolExecutor(8) as threads:
        found = np.concatenate(list(threads.map(classifier.predict_proba, rows)))
    np.testing.assert_allclose(found, classifier.predict_proba(TABLE), atol=1e-7)
    np.testing.assert_allclose(found, classifier.predict_proba(rows), atol=1e-7)
    with_attributes = type("Row", (dict,), {"__getattr__": dict.__getitem__})(rows[0])
    np.testing.assert_array_equal(classifier.predict_proba(with_attributes), found[:1])
    with pytest.raises(ValueError, match="A dict is one row"):
        classifier.predict(TABLE.to_dict("list"))


@pytest.mark.parametrize(
    "piped",
    [TABLE.to_csv(index=False), TABLE.to_json(orient="records", lines=True, date_format="iso")],
    ids=["csv", "json lines"],
)
def test_predict_reads_standard_input(run, saved, monkeypatch, piped):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
    from_pipe = run(TABLE.to_csv(index=False), "predict", saved, "-", "--keep=id")
    assert from_pipe == run(Path("data.csv").read_text(), "predict", saved, "data.csv", "--keep=id")


def test_the_example_of_a_service(saved):
    app = runpy.run_path(f"{ROOT}/examples/service.py")["app_for"](saved, seconds_to_send=0.5)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    listening = socket.create_server(("127.0.0.1", 0))
    address = listening.getsockname()
    threading.Thread(target=server.run, args=[[listening]], daemon=True).start()

    def posted(body, **headers):
        connection = http.client.HTTPConnection(*address)
        connection.request("POST", "/", body, headers)
        return connection

    try:
        stalled = [posted("{", **{"Content-Length": "50"}) for _ in range(50)]  # past its threads
        response = posted(TABLE.iloc[2].to_json(date_format="iso")).getresponse()
        assert (response.status, json.load(response)["prediction"]) == (200, "top")
        response = posted('{"town": "Oslo"}').getresponse()
        assert response.status == 400 and "'height' is missing" in json.load(response)["error"]
        assert posted("", **{"Content-Length": "100001"}).getresponse().status == 413
        assert {connection.getresponse().status for connection in stalled} == {408}
    finally:
        server.should_exit = True


@pytest.mark.pretrained
@pytest.mark.parametrize("preset", [None, SECOND])
def test_onnx_runtime_gives_torch_s_vectors(preset):
    setup = Embedder.find("text", preset).setup()
    texts = ["Where is my card?", "Déjà vu, привет 你好 [SEP]", "long " * 600]
    encoder = _encoders.load(setup, len(texts))
    assert isinstance(encoder, _bert.Bert)
    expected = _encoders.TextEncoder(setup).encode(texts)
    np.testing.assert_allclose(encoder.encode(texts), expected, atol=1e-5)


@pytest.mark.slow
@pytest.mark.pretrained
def test_new_tickets_in_many_threads_start_neither_keras_nor_torch(tmp_path):
    path = ROOT / "tests" / "fixtures" / "format_7" / "texts.keras"
    rows = [{"message": f"where is pizza {number}", "day": "2020-02-02"} for number in range(8)]
    program = (
        "import sys; from concurrent.futures import ThreadPoolExecutor as Threads; "
        f"from keras_sae import estimators; model = estimators.load({str(path)!r}); "
        f"print([p[0].tolist() for p in Threads(4).map(model.predict_proba, {rows})]); {NO_BACKEND}"
    )
    found = json.loads(run_python("-c", program, KERAS_SAE_CACHE=str(tmp_path)))
    expected = estimators.load(path).predict_proba(pd.DataFrame(rows))
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.slow
@pytest.mark.pretrained
def test_commands_on_tickets_import_neither_scikit_learn_nor_the_hub_s_client(tmp_path):
    path = ROOT / "tests" / "fixtures" / "format_7" / "texts.keras"
    messages = [f"where is my pizza of {number} days ago" for number in range(40)]
    table = pd.DataFrame({"message": messages}).assign(y=pd.Series(["food", "money"]))
    table.to_csv(tmp_path / "data.csv", index=False)
    row = table[:1].assign(day="2020-02-02")
    row.to_csv(tmp_path / "row.csv", index=False)
    expected = estimators.load(path).predict_proba(row)  # which downloads the encoders
    program = (
        "import sys; from keras_sae import cli; "
        f"assert not cli.main(['predict', {str(path)!r}, 'row.csv']); "
        "assert 'scipy.sparse' not in sys.modules; "
        "assert not cli.main(['suggest', 'data.csv', '--target=y', '--out=sheet.csv']); "
        f"{NO_SKLEARN}; {NO_BACKEND}; assert 'huggingface_hub.hf_api' not in sys.modules"
    )
    printed = pd.read_csv(io.StringIO(run_python("-c", program, cwd=tmp_path)))
    np.testing.assert_allclose(printed.iloc[:, 1:], expected, atol=1e-5)


def test_unquoted_commas_below_a_lone_name_are_named_as_the_cause(run, saved):
    said = run("height\nwell, so, it goes\n", "predict", saved, "data.csv", fails=True)
    assert "start in line 2" in said and "needs quotes" in said


def test_floats_in_bulk_are_written_as_python_writes_each():
    bits = np.random.default_rng(0).integers(0, 2**32, 100_000, "uint32")
    values = np.nan_to_num(bits.view("float32"))
    edges = np.r_[
        10.0 ** np.arange(-45, 39), 0.5 ** np.arange(60), 0, -0.0, 999_999.5, 9.9999996e-5
    ]
    values[: len(edges)] = edges
    rows = values.reshape(-1, 100)
    expected = ["".join(f"\t{value:.6g}" for value in row) for row in rows.tolist()]
    assert joined_rows(rows, "\t") == expected
    assert joined_rows(rows[:2, :0], ",") == ["", ""] and joined_rows(rows[:0], ",") == []
