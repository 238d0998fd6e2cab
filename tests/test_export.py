import numpy as np
import pytest

from keras_sae import models
from keras_sae.estimators import SAEClassifier
from tests.helpers import blobs

pytestmark = pytest.mark.tensorflow
X, Y = blobs(rows=30, features=16)
IMAGES = X.reshape(-1, 4, 4)
TRAINING = {"num_classes": 3, "noise": 0.1, "dropout": 0.1, "contraction": 0.1}
KINDS = {
    "dense": lambda: models.dense_sae((4, 4), units=4, **TRAINING),
    "two_layer": lambda: models.two_layer_sae((4, 4), units=(5, 4), **TRAINING),
    "kernel": lambda: models.kernel_sae((4, 4), centers=6, units=4, num_targets=1),
    "conv": lambda: models.conv_sae((4, 4), filters=2, units=4, **TRAINING),
    "semi_supervised": lambda: models.semi_supervised_sae(
        (4, 4), units=4, components=5, **TRAINING
    ),
}
SLOW_KINDS = [
    pytest.param(kind, marks=pytest.mark.slow) for kind in [*KINDS, "table"] if kind != "dense"
]


@pytest.fixture(scope="module", params=["dense", *SLOW_KINDS])
def trained(request):
    if request.param == "table":
        model = SAEClassifier(steps=0, random_state=0).fit(X, Y).model_
        return model, (X - X.mean(0)) / X.std(0)
    model = KINDS[request.param]()
    model.run_eagerly, model.jit_compile = True, False  # quicker for one step
    model.fit(IMAGES, Y, verbose=0)
    return model, IMAGES


def assert_matches(model, x, found):
    expected = model.predict(x, verbose=0)
    assert set(found) == set(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-4, atol=1e-3)


def test_saved_model_matches_and_holds_no_training(trained, tmp_path):
    import tensorflow as tf

    model, x = trained
    model.export(tmp_path, verbose=False)
    loaded = tf.saved_model.load(tmp_path)
    assert_matches(model, x, loaded.serve(x))
    graph = loaded.signatures["serve"].graph.as_graph_def()
    nodes = [node for function in graph.library.function for node in function.node_def]
    work = " ".join(node.op for node in nodes if node.op != "StopGradient")
    assert "MatMul" in work and not any(op in work for op in ("Random", "Grad", "Assign"))
    stored = tf.train.list_variables(str(tmp_path / "variables" / "variables"))
    assert sum(np.prod(shape) for _, shape in stored) < 2 * model.count_params()


def test_litert_matches(trained, tmp_path):
    runtime = pytest.importorskip("ai_edge_litert.interpreter")
    (model, x), path = trained, str(tmp_path / "model.tflite")
    model.export(path, format="litert", verbose=False)
    assert_matches(model, x, runtime.Interpreter(path).get_signature_runner()(x=x))


@pytest.mark.slow
def test_onnx_matches(trained, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    (model, x), path = trained, str(tmp_path / "model.onnx")
    model.export(path, format="onnx", verbose=False)
    names = ["prediction", "reconstruction"]
    outputs = runtime.InferenceSession(path).run(names, {"x": x})
    assert_matches(model, x, dict(zip(names, outputs, strict=True)))
