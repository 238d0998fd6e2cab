import functools
import gc
import os

import keras
import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "real_data: needs the folder that KERAS_SAE_DATA names")
    config.addinivalue_line("markers", "tensorflow: needs the TensorFlow backend")
    config.addinivalue_line("markers", "pretrained: needs that extra, and encoders from the hub")
    config.addinivalue_line("markers", "slow: left out of a quick run, with -m 'not slow'")
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        # Grappler takes longer over a tiny model than its fit does. Subprocesses still run it.
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
        for gpu in tf.config.list_physical_devices("GPU"):  # workers share it
            tf.config.experimental.set_memory_growth(gpu, True)


def pytest_collection_finish():
    # Tracing makes millions of small objects; by default they are all swept again and again.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)


def pytest_runtest_logfinish():
    # What outlives a test, such as TensorFlow's graphs, need never be swept again.
    gc.collect()
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Free text is embedded by default, which must not make other tests depend on the network."""

    def missing(*arguments):
        raise ImportError("this test is not marked as pretrained")

    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("pretrained"):
            patch.setattr("keras_sae._tables.columns.selection._texts_that_count", missing)
        return (yield)


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not os.environ.get("KERAS_SAE_DATA"):
        pytest.skip("needs real data: set KERAS_SAE_DATA")
    if item.get_closest_marker("tensorflow") and keras.backend.backend() != "tensorflow":
        pytest.skip("needs the TensorFlow backend")
    if item.get_closest_marker("pretrained") and (reason := why_no_encoders()):
        (pytest.fail if os.environ.get("KERAS_SAE_NEEDS_HUB") else pytest.skip)(reason)


@functools.cache
def why_no_encoders():
    from keras_sae._embedding import Embedder

    try:
        Embedder.find("text"), Embedder.find("image")
    except (ImportError, OSError) as error:
        return f"needs the pretrained encoders: {error}"


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["KERAS_SAE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def exact_vectors(monkeypatch):
    monkeypatch.setenv("KERAS_SAE_PRECISION", "float32")


@pytest.fixture
def small_forest(monkeypatch):
    """A whole forest is most of a small fit."""
    monkeypatch.setattr("keras_sae.estimators._members.forest._TREES", 3)


@pytest.fixture(autouse=True)
def seeded():
    keras.utils.set_random_seed(0)


@pytest.fixture
def float64():
    """On TensorFlow only: on the other backends Keras rounds 64-bit results to 32."""
    if keras.backend.backend() == "tensorflow":
        keras.config.set_floatx("float64")
        keras.config.set_dtype_policy("float64")
    yield
    keras.config.set_floatx("float32")
    keras.config.set_dtype_policy("float32")


@pytest.fixture(params=["mixed_bfloat16", "mixed_float16"])
def mixed_precision(request):
    keras.config.set_dtype_policy(request.param)
    yield request.param
    keras.config.set_dtype_policy("float32")
