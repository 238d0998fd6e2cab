"""Text and photos. Those tests that need an encoder from the hub are marked."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

from keras_sae import pretrained, zoo
from keras_sae._embedding import PRESETS, Embedder, _images, _weights
from keras_sae.estimators import SAEClassifier
from tests.helpers import normal
from tests.tables.test_commands import frame

needs_encoders = [pytest.mark.pretrained, pytest.mark.slow, pytest.mark.tensorflow]
PHOTOS = [Image.fromarray(image).resize((96, 64)) for image in load_sample_images().images]
TOPICS = {
    "food": ["pizza", "soup", "salad", "pasta"],
    "travel": ["flights", "hotels", "trains", "visas"],
}
FRAMES = ["tell me about {}", "I have a question on {}", "what do {} cost", "help with {} please"]
TICKETS = pd.DataFrame(
    [(f.format(w), t) for t, words in TOPICS.items() for w in words for f in FRAMES],
    columns=["message", "topic"],
)


def with_encoders(test):
    for mark in needs_encoders:
        test = mark(test)
    return test


def test_every_way_to_save_a_photo_opens_upright_and_in_rgb(tmp_path):
    photo, turned = PHOTOS[0], Image.Exif()
    turned[0x0112] = 6
    photo.rotate(90, expand=True).save(tmp_path / "turned.jpg", exif=turned, quality=95)
    photo.convert("CMYK").save(tmp_path / "cmyk.jpg", quality=95)
    photo.convert("RGBA").save(tmp_path / "alpha.png")
    Image.fromarray(np.asarray(photo.convert("L")).astype("uint16") * 257).save(
        tmp_path / "deep.png"
    )
    for path in tmp_path.iterdir():
        expected = photo.convert("L").convert("RGB") if path.stem == "deep" else photo
        assert np.abs(np.asarray(_images.opened(path), float) - np.asarray(expected)).mean() < 5
    assert np.asarray(_images.opened(np.zeros((4, 4, 4), "uint8"))).min() == 255  # clear is white


def test_errors_say_what_to_install_or_give(monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr("importlib.util.find_spec", lambda name: None)
        with pytest.raises(ImportError, match=r'pip install ".\[pretrained\]"'):
            pretrained.embed_text(["a"])
    pytest.importorskip("sentence_transformers")
    with pytest.raises(OSError, match="not an encoder's folder"):
        pretrained.embed_text(["a"], preset=tmp_path)
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: open(tmp_path / "no"))  # noqa: SIM115
    with pytest.raises(OSError, match="give its folder"):
        pretrained.embed_text(["a"], preset="some/name")


@with_encoders
def test_text_vectors_are_the_models_own_and_are_kept(monkeypatch):
    import torch
    from transformers import AutoModel, AutoTokenizer

    texts, folder = (
        ["Where is my card?", "very " * 5000, "Hi"],
        _weights.locate(PRESETS["text"], None)[0],
    )
    tokens = AutoTokenizer.from_pretrained(folder)(
        texts, padding=True, truncation=True, max_length=256, return_tensors="pt"
    )
    with torch.no_grad():  # the mean over the tokens, of length 1, as the model's card has it
        summed = (
            (AutoModel.from_pretrained(folder)(**tokens)[0] * tokens["attention_mask"][..., None])
            .sum(1)
            .numpy()
        )
    found = pretrained.embed_text([*texts, " ", None])
    np.testing.assert_allclose(
        found[:3], summed / np.linalg.norm(summed, axis=1, keepdims=True), atol=1e-5
    )
    assert found.dtype == "float32" and not found[3:].any()
    monkeypatch.setattr(_weights, "opened", lambda *_: pytest.fail("embedded again"))
    np.testing.assert_array_equal(pretrained.embed_text(texts[::-1]), found[2::-1])


@with_encoders
def test_image_vectors_are_the_models_own(tmp_path):
    import torch
    from transformers import AutoModel

    # DINOv2's own recipe: 256 pixels on the short side, the middle 224, and ImageNet's scaling.
    pixels = (
        np.asarray(PHOTOS[0].resize((384, 256), Image.Resampling.BICUBIC))[16:240, 80:304] / 255
    )
    pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        model = AutoModel.from_pretrained(_weights.locate(PRESETS["image"], None)[0])
        expected = model(torch.tensor(pixels.transpose(2, 0, 1)[None]).float()).pooler_output
    PHOTOS[0].save(tmp_path / "a.png")
    for images in ([tmp_path / "a.png"], np.asarray(PHOTOS[0])[None]):
        np.testing.assert_allclose(pretrained.embed_images(images), expected, atol=1e-3)


@with_encoders
def test_text_alone_needs_no_flag_and_the_model_knows_its_encoder(run, tmp_path):
    few = TICKETS.assign(topic=TICKETS["topic"].where(TICKETS.index % 3 == 0))
    assert "Text: message (sentence-" in run(
        few.to_csv(index=False), "fit", "data.csv", "--target", "topic", "--out", "m.keras"
    )
    predict, new = (
        ("predict", "m.keras", "data.csv"),
        "message\nI want a burger\nbook an airline seat\n",
    )
    assert frame(run(new, *predict))["prediction"].tolist() == ["food", "travel"]
    copy = shutil.copytree(_weights.locate(PRESETS["text"], None)[0], tmp_path / "copy")
    assert run(new, *predict, "--encoder", copy) == run(new, *predict)
    assert "not the encoder that this model" in run(
        new, *predict, "--encoder", PRESETS["image"], fails=True
    )
    assert Embedder.find("text").revision in SAEClassifier.load("m.keras").model_.record


@with_encoders
@pytest.mark.parametrize("decisive", ["topic", "size"])
def test_neither_text_nor_numbers_drown_the_other(decisive, small_forest):
    table = pd.concat([TICKETS] * 4, ignore_index=True).assign(
        size=normal(128), other=normal(128, seed=1)
    )
    y = table["size"] > 0 if decisive == "size" else table["topic"]
    x, train = table.drop(columns="topic"), table.index % 5 < 3
    model = SAEClassifier(column_types={"message": "text"}, steps=30, random_state=0).fit(
        x, y.where(train)
    )
    assert model.score(x[~train], y[~train]) > 0.9


@with_encoders
def test_a_handful_of_texts_is_not_taken_for_categories(small_forest):
    texts = ["charged twice", "late parcel", "double payment", "lost package"]
    classifier = SAEClassifier(steps=0).fit(texts, ["billing", "delivery"] * 2)
    new = ["The invoice is too high", "The courier never came"]
    assert classifier.predict(new).tolist() == ["billing", "delivery"]


@with_encoders
def test_a_folder_of_photos(run):
    for name, photo in zip(("temple", "flower"), PHOTOS, strict=True):
        Path("photos", name, "more").mkdir(parents=True)
        photo.save(f"photos/{name}/a.JPG")
        photo.convert("L").resize((50, 70)).save(f"photos/{name}/more/b.png")
        photo.rotate(10).save(f"photos/9.41\N{NARROW NO-BREAK SPACE}AM {name}.webp")
    Path("photos/temple/broken.jpg").write_bytes(Path("photos/temple/a.JPG").read_bytes()[:900])
    Path("photos/notes.txt").write_text("taken in May")
    said = run("", "fit", "photos", "--out", "m.keras")
    assert "broken.jpg" in said and "notes.txt" in said and "4 labeled and 2 unlabeled" in said
    out = frame(run("", "predict", "m.keras", "photos"))
    assert len(out) == 6 and "broken.jpg" in run.errors
    assert all(label in path for path, label in zip(out["path"], out["prediction"], strict=True))


@with_encoders
def test_zoo_entries_take_raw_text_and_pixels():
    name = "banking77_minilm"
    best = (
        zoo.load(name).predict_on_batch(["What is the exchange rate today?"])["prediction"].argmax()
    )
    assert zoo.info(name)["classes"][best] == "exchange_rate"
    model, pixels = zoo.load("cifar10_dinov2"), np.asarray(PHOTOS[0])[None]
    vectors = pretrained.embed_images(pixels)
    np.testing.assert_allclose(
        model.encode(pixels), model.encode(vectors / np.linalg.norm(vectors)), atol=1e-4
    )
