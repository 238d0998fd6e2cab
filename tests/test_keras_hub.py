"""KerasHub's backbones as encoders. They run where the `hub` extra is installed."""

import os
import runpy

import keras
import numpy as np
import pytest

from keras_sae import models
from tests.helpers import ROOT, quick

keras_hub = pytest.importorskip("keras_hub", exc_type=ImportError)
pytestmark = [pytest.mark.tensorflow, pytest.mark.slow]

Y = np.arange(16) % 2
MASK = np.arange(6) < 3 + np.arange(16)[:, None] % 4
TEXTS = {"token_ids": MASK * (1 + 5 * Y[:, None] + np.arange(6) % 5), "padding_mask": MASK}
PHOTOS = np.random.default_rng(0).integers(0, 256, (16, 8, 8, 3)).astype("uint8")
SMALL = {"num_layers": 1, "num_heads": 2, "hidden_dim": 8, "intermediate_dim": 8}


def for_texts():
    backbone = keras_hub.models.DistilBertBackbone(12, max_sequence_length=6, **SMALL)
    return backbone, TEXTS, {"token_ids": 6, "padding_mask": 6}


def for_photos():
    return keras_hub.models.DINOV2Backbone(4, image_shape=(8, 8, 3), **SMALL), PHOTOS, (8, 8, 3)


def standardized(codes):
    return (codes - codes.mean(1, keepdims=True)) / np.sqrt(codes.var(1, keepdims=True) + 1e-3)


def test_a_texts_code_is_the_mean_of_its_tokens():
    backbone, x, shapes = for_texts()
    model = models.semi_supervised_sae(shapes, num_classes=2, encoder=backbone)
    model.adapt(x)
    tokens = backbone.predict_on_batch(x)
    means = (tokens * MASK[..., None]).sum(1) / MASK.sum(1, keepdims=True)
    np.testing.assert_allclose(model.encode(x), standardized(means), atol=1e-4)
    with pytest.raises(ValueError, match="padding_mask"):
        models.semi_supervised_sae(6, num_classes=2, encoder=backbone)


@pytest.mark.parametrize("has_class_token", [True, False])
def test_a_photo_s_code_is_its_class_token_or_else_the_mean_of_its_patches(has_class_token):
    backbone = keras_hub.models.ViTBackbone(
        (8, 8, 3), 4, 1, 2, 8, 8, use_class_token=has_class_token
    )
    model = models.semi_supervised_sae((8, 8, 3), num_classes=2, encoder=backbone, scaling=None)
    tokens = backbone.predict_on_batch(PHOTOS.astype("float32"))
    expected = tokens[:, 0] if has_class_token else tokens.mean(1)
    np.testing.assert_allclose(model.encode(PHOTOS), standardized(expected), atol=1e-4)


@pytest.mark.parametrize(("make", "is_frozen"), [(for_texts, True), (for_photos, False)])
def test_a_backbone_trains_or_stays_and_is_saved_and_exported(make, is_frozen, tmp_path):
    import tensorflow as tf

    backbone, x, shapes = make()
    backbone.trainable = not is_frozen
    before = backbone.get_weights()
    model = models.semi_supervised_sae(shapes, num_classes=2, encoder=backbone)
    quick(model).fit(x, np.where(np.arange(16) < 4, Y, -1), verbose=0)
    assert all(map(np.array_equal, before, backbone.get_weights())) == is_frozen

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert len(loaded.trainable_weights) == len(model.trainable_weights)
    expected = loaded.predict_on_batch(x)["prediction"]
    tolerance = 1e-5 if is_frozen else 1e-2  # KerasHub may not save DINOv2's tuned positions
    np.testing.assert_allclose(model.predict_on_batch(x)["prediction"], expected, atol=tolerance)
    floats = keras.tree.map_structure(np.float32, x)
    np.testing.assert_allclose(loaded.predictor().predict_on_batch(floats), expected, atol=1e-5)
    loaded.export(tmp_path / "served", verbose=False)
    served = tf.saved_model.load(tmp_path / "served")
    np.testing.assert_allclose(served.serve(floats)["prediction"], expected, atol=1e-5)


@pytest.fixture
def example(tmp_path, monkeypatch):
    if not os.environ.get("KERAS_SAE_NEEDS_HUB"):
        pytest.skip("downloads a backbone: set KERAS_SAE_NEEDS_HUB")
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(f"{ROOT}/examples/{name}.py")


def test_the_example_for_text(example):
    assert example("hub_text")["predicted"].tolist() == [0, 1]


def test_the_example_for_photos(example):
    assert example("hub_photos")["accuracy"] > 0.9
