"""Text and photos. Those tests that need an encoder from the hub are marked."""

import hashlib
import shutil
import struct
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image, ImageOps
from sklearn.datasets import load_sample_images

from keras_sae import _tables, pretrained, zoo
from keras_sae._embedding import PRESETS, Embedder, _encoders, _images, _weights
from keras_sae.estimators import SAEClassifier
from tests.helpers import normal
from tests.tables.test_commands import frame

PHOTOS = [Image.fromarray(image).resize((96, 64)) for image in load_sample_images().images]
TOPICS = {
    "food": ["pizza", "soup", "salad", "pasta"],
    "travel": ["flights", "hotels", "trains", "visas"],
}
PHRASES = ["tell me about {}", "I have a question on {}", "what do {} cost", "help with {} please"]
TICKETS = pd.DataFrame(
    [
        (phrase.format(word), topic)
        for topic, words in TOPICS.items()
        for word in words
        for phrase in PHRASES
    ],
    columns=["message", "topic"],
)


def with_encoders(test):
    for mark in (pytest.mark.pretrained, pytest.mark.slow, pytest.mark.tensorflow):
        test = mark(test)
    return test


def folder_of(kind):
    """Where the files of the default encoder are."""
    return _weights.locate(PRESETS[kind]).folder


def test_every_way_to_save_a_photo_opens_upright_and_in_rgb(tmp_path):
    photo = PHOTOS[0]
    gray = photo.convert("L")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # to be turned clockwise
    photo.rotate(90, expand=True).save(tmp_path / "turned.jpg", exif=exif, quality=95)
    photo.convert("CMYK").save(tmp_path / "cmyk.jpg", quality=95)
    photo.convert("RGBA").save(tmp_path / "alpha.png")
    Image.fromarray(np.asarray(gray).astype("uint16") * 257).save(tmp_path / "16_bits.png")
    for path in tmp_path.iterdir():
        expected = gray.convert("RGB") if path.stem == "16_bits" else photo
        assert np.abs(np.asarray(_images.opened(path), float) - np.asarray(expected)).mean() < 5
    transparent = np.zeros((4, 4, 4), "uint8")
    assert np.asarray(_images.opened(transparent)).min() == 255


def is_like(image, expected):
    return np.abs(np.asarray(image, float) - np.asarray(expected.convert("RGB"))).mean() < 5


@pytest.mark.parametrize(
    ("white", "dtype"), [(1, "float32"), (255, "float32"), (1023, "uint16"), (4095, "uint16")]
)
def test_floats_and_deep_pixels_keep_their_brightness(tmp_path, white, dtype):
    gray = PHOTOS[0].convert("L")
    path = tmp_path / "deep.tif"
    Image.fromarray((np.asarray(gray) / 255 * white).astype(dtype)).save(path)
    assert is_like(_images.opened(path), gray)
    assert _images.digest(path) != hashlib.sha256(path.read_bytes()).digest()  # the black one's


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_despite_a_mistyped_tag(tmp_path, orientation):
    # The second tag is the resolution, which should be a fraction and is text.
    tags = struct.pack("<HHIHH", 0x112, 3, 1, orientation, 0) + struct.pack(
        "<HHI4s", 0x11A, 2, 4, b"dpi"
    )
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    PHOTOS[0].save(tmp_path / "a.jpg", exif=exif, quality=95)
    clean = PHOTOS[0].copy()
    clean.getexif()[ExifTags.Base.Orientation] = orientation
    expected = ImageOps.exif_transpose(clean)
    assert is_like(_images.opened(tmp_path / "a.jpg"), expected)
    with Image.open(tmp_path / "a.jpg") as image:
        assert is_like(_images.checked([image])[0], expected)


def test_heic_is_read_or_its_remedy_named(tmp_path, monkeypatch):
    pytest.importorskip("pillow_heif").from_pillow(PHOTOS[0]).save(tmp_path / "a.HEIC", quality=95)
    assert is_like(_images.opened(tmp_path / "a.HEIC"), PHOTOS[0])
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(OSError, match="pip install pillow-heif"):
        _images.digest(tmp_path / "a.HEIC")


@pytest.mark.parametrize(
    "labels",
    [
        {"test/a.png": "", "train/cat/b.png": "cat", "val/dog/c.png": "dog"},
        {"bus/a.png": "bus", "train/old/b.png": "train"},
    ],
)
def test_splits_are_no_classes(tmp_path, labels):
    for name in labels:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    assert _tables.photos(tmp_path)["label"].to_dict() == labels


@pytest.mark.slow
def test_errors_say_what_to_install_or_give(monkeypatch, tmp_path):
    def fail_to_download(*args, **kwargs):
        raise OSError("no connection")

    _weights._require_extra.cache_clear()  # an earlier test may have found the extra
    with monkeypatch.context() as patch:
        patch.setattr("importlib.util.find_spec", lambda name: None)
        with pytest.raises(ImportError, match=r'pip install ".\[pretrained\]"'):
            pretrained.embed_text(["a"])
    pytest.importorskip("sentence_transformers")
    with pytest.raises(OSError, match="not an encoder's folder"):
        pretrained.embed_text(["a"], preset=tmp_path)
    monkeypatch.setattr("huggingface_hub.snapshot_download", fail_to_download)
    with pytest.raises(OSError, match="give its folder"):
        pretrained.embed_text(["a"], preset="some/name")


def mean_token_vectors(texts):
    """The mean over the tokens, of length 1, as the model's card has it."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder_of("text"))
    model = AutoModel.from_pretrained(folder_of("text"))
    tokens = tokenizer(texts, padding=True, truncation=True, max_length=256, return_tensors="pt")
    with torch.no_grad():
        vectors = model(**tokens).last_hidden_state
    summed = (vectors * tokens["attention_mask"][..., None]).sum(1).numpy()
    return summed / np.linalg.norm(summed, axis=1, keepdims=True)


@with_encoders
@pytest.mark.usefixtures("exact_vectors")
def test_text_vectors_are_the_models_own_and_are_kept(monkeypatch):
    texts = ["Where is my card?", "very " * 200, "Hi"]
    found = pretrained.embed_text([*texts, " ", None])
    np.testing.assert_allclose(found[:3], mean_token_vectors(texts), atol=1e-5)
    assert found.dtype == "float32"
    assert not found[3:].any()
    monkeypatch.setattr(_encoders, "load", lambda *_: pytest.fail("embedded again"))
    np.testing.assert_array_equal(pretrained.embed_text(texts[::-1]), found[2::-1])


@with_encoders
@pytest.mark.usefixtures("exact_vectors")
def test_image_vectors_are_the_models_own(tmp_path):
    import torch
    from transformers import AutoModel

    # DINOv2's own recipe: 256 pixels on the short side, the middle 224, and ImageNet's scaling.
    resized = np.asarray(PHOTOS[0].resize((384, 256), Image.Resampling.BICUBIC))
    middle = resized[16:240, 80:304] / 255
    scaled = (middle - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    batch = torch.tensor(scaled.transpose(2, 0, 1)[None]).float()
    model = AutoModel.from_pretrained(folder_of("image"))
    with torch.no_grad():
        expected = model(batch).pooler_output
    PHOTOS[0].save(tmp_path / "a.png")
    for images in ([tmp_path / "a.png"], np.asarray(PHOTOS[0])[None]):
        np.testing.assert_allclose(pretrained.embed_images(images), expected, atol=1e-3)


@with_encoders
def test_text_alone_needs_no_flag_and_the_model_knows_its_encoder(run, tmp_path):
    few = TICKETS.assign(topic=TICKETS["topic"].where(TICKETS.index % 3 == 0))
    said = run(few.to_csv(index=False), "fit", "data.csv", "--target", "topic", "--out", "m.keras")
    assert "Text: message (sentence-" in said

    predict = ("predict", "m.keras", "data.csv")
    new = "message\nI want a burger\nbook an airline seat\n"
    predictions = run(new, *predict)
    assert frame(predictions)["prediction"].tolist() == ["food", "travel"]

    copy = shutil.copytree(folder_of("text"), tmp_path / "copy")
    assert run(new, *predict, "--encoder", copy) == predictions
    error = run(new, *predict, "--encoder", PRESETS["image"], fails=True)
    assert "not the encoder that this model" in error
    assert Embedder.find("text").revision in SAEClassifier.load("m.keras").model_.record


@with_encoders
@pytest.mark.parametrize("decisive", ["topic", "size"])
def test_neither_text_nor_numbers_drown_the_other(decisive, small_forest):
    table = pd.concat([TICKETS] * 4, ignore_index=True)
    table = table.assign(size=normal(128), other=normal(128, seed=1))
    x = table.drop(columns="topic")
    y = table["size"] > 0 if decisive == "size" else table["topic"]
    is_labeled = table.index % 5 < 3
    classifier = SAEClassifier(column_types={"message": "text"}, steps=30, random_state=0)
    classifier.fit(x, y.where(is_labeled))
    assert classifier.score(x[~is_labeled], y[~is_labeled]) > 0.9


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
    whole = Path("photos/temple/a.JPG").read_bytes()
    Path("photos/temple/broken.jpg").write_bytes(whole[:900])
    Path("photos/notes.txt").write_text("taken in May")

    said = run("", "fit", "photos", "--out", "m.keras")
    assert "broken.jpg" in said
    assert "notes.txt" in said
    assert "4 labeled and 2 unlabeled" in said

    out = frame(run("", "predict", "m.keras", "photos"))
    assert len(out) == 6
    assert "broken.jpg" in run.errors
    assert all(label in path for path, label in zip(out["path"], out["prediction"], strict=True))


@with_encoders
@pytest.mark.usefixtures("exact_vectors")
def test_zoo_entries_take_raw_text_and_pixels():
    name = "banking77_minilm"
    outputs = zoo.load(name).predict_on_batch(["What is the exchange rate today?"])
    assert zoo.info(name)["classes"][outputs["prediction"].argmax()] == "exchange_rate"

    model = zoo.load("cifar10_dinov2")
    pixels = np.asarray(PHOTOS[0])[None]
    vectors = pretrained.embed_images(pixels)
    unit_vectors = vectors / np.linalg.norm(vectors)
    np.testing.assert_allclose(model.encode(pixels), model.encode(unit_vectors), atol=1e-4)
