"""Which encoders a column gets, how they are known again, and which others work."""

import json
import os
import shutil
import warnings
from argparse import Namespace

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import normalize

from keras_sae import _formats, pretrained, zoo
from keras_sae._embedding import PRESETS, Embedder, _bert, _encoders, _fingerprints, _weights
from keras_sae._embedding._defaults import MULTILINGUAL, SECOND
from keras_sae._embedding._run import EmbeddingRun
from keras_sae._tables.columns import kinds
from keras_sae._tables.columns.base import Source
from keras_sae._tables.columns.preparation import Preparation
from keras_sae._tables.columns.texts import TextColumn
from keras_sae._tables.parsing.notation import Notation
from keras_sae._utils.warnings import Note
from keras_sae.cli import _flags
from tests.tables.test_pretrained import PHOTOS, folder_of, with_encoders

FIRST = PRESETS["text"]
TEXTS = ["Where is my card?", "I want a refund", "The film was a delight"]
SOURCE = Source(Notation.of(None), False)
OTHER_LANGUAGES = {
    "Chinese": ["我的卡丢了", "我想退款"],
    "Thai": ["บัตรของฉันหาย", "ขอเงินคืน"],
    "Russian": ["Я потерял карту", "Верните деньги"],
    "emoji": ["😀🎉", "😡👎"],
    "German": ["Ich habe meine Karte verloren", "Wann kommt das Paket bei mir an?"],
    "Vietnamese": ["Tôi bị mất thẻ ngân hàng", "Tôi muốn được hoàn tiền"],
    "Spanish": ["No he recibido mi tarjeta todavía", "Quiero cancelar mi pedido"],
}
TINY = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
TINY_VISION = {**TINY, "image_size": 32, "patch_size": 8}


def cells(texts):
    return TextColumn("message").cells_of(pd.Series(texts), SOURCE.notation)


def learned(texts, presets=None):
    column = TextColumn("message")
    column.learn(cells(texts), SOURCE, {"text": presets})
    return column


def moved(column, presets):
    return Preparation([column], {}).with_encoders({"text": presets}).used[0]


def reference(preset):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(_weights.locate(str(preset)).folder))


def linked_copy(folder, path, changes=None):
    """A copy of the files, in which `changes` are made to the JSON ones that it names."""
    shutil.copytree(folder, path, copy_function=os.symlink)
    for name, values in (changes or {}).items():
        config = _weights.read_json(path / name)
        (path / name).unlink(missing_ok=True)
        (path / name).write_text(json.dumps(config | values))
    return path


@pytest.fixture
def other_pooling(tmp_path):
    pooling = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    return linked_copy(folder_of("text"), tmp_path / "cls", {"1_Pooling/config.json": pooling})


@pytest.fixture(scope="module")
def saved_copy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    reference(FIRST).save(str(folder), create_model_card=False)
    return folder


@with_encoders
@pytest.mark.usefixtures("exact_vectors")
def test_text_gets_two_encoders_side_by_side():
    texts = [*TEXTS, "so " * 200 + "terrible " * 40]
    second = reference(SECOND)
    parts = [reference(FIRST).encode(texts), second.encode([f"query: {text}" for text in texts])]
    expected = np.hstack([normalize(part - part.mean(0)) for part in parts]) / 2**0.5

    column = learned([*texts, None])
    column.match_variance(9)
    column = kinds.from_json(json.loads(json.dumps(kinds.to_json(column))))
    vectors = column.read(cells([*texts, None]), SOURCE)
    features = np.ones((5, column.width), "float32")
    column.write_features(vectors, features)
    np.testing.assert_allclose(features[:4], 3 * expected, atol=1e-4)
    assert not features[4].any()
    np.testing.assert_array_equal(column.vectors([*texts, ""]), vectors)


@with_encoders
@pytest.mark.parametrize("presets", [[SECOND], [SECOND, FIRST]])
def test_named_encoders_are_the_only_ones(presets):
    assert [embedder.preset for embedder in learned(TEXTS, presets).embedders] == presets


def test_the_flag_names_one_encoder_or_several():
    assert _flags.encoders(["a"]) == {"text": "a", "image": "a"}
    given = Namespace(encoder=["a", "image=c", "b"])
    assert _flags.encoders(given.encoder) == {"text": ["a", "b"], "image": "c"}


@with_encoders
def test_one_encoder_does_if_the_second_cannot_be_had(monkeypatch, tmp_path):
    monkeypatch.setattr("keras_sae._embedding._defaults.SECOND", str(tmp_path / "absent"))
    with pytest.warns(Note, match="all-MiniLM-L6-v2 alone"):
        assert learned(TEXTS).width == 384


@with_encoders
def test_a_folder_stands_for_the_encoder_that_it_matches(saved_copy, other_pooling, tmp_path):
    column = learned(TEXTS)
    second = linked_copy(_weights.locate(SECOND).folder, tmp_path / "second")
    both = moved(column, [second, saved_copy])
    assert [embedder.preset for embedder in both.embedders] == [str(saved_copy), str(second)]
    np.testing.assert_allclose(both.vectors(TEXTS), column.vectors(TEXTS), atol=1e-5)
    assert [embedder.preset for embedder in moved(column, second).embedders] == [FIRST, str(second)]

    limit = {"sentence_bert_config.json": {"max_seq_length": 128}}
    for wrong in (other_pooling, linked_copy(folder_of("text"), tmp_path / "short", limit)):
        with pytest.raises(ValueError, match="not the encoder that this model"):
            moved(column, wrong)


@with_encoders
def test_a_model_without_a_fingerprint_knows_its_encoder_too(saved_copy, other_pooling):
    embedder = Embedder.from_json(zoo.info("banking77_minilm")["encoder"])
    vectors = embedder.moved_to(saved_copy).embed(TEXTS)
    np.testing.assert_allclose(vectors, embedder.embed(TEXTS), atol=1e-5)
    with pytest.raises(ValueError, match="not the encoder that this model"):
        embedder.moved_to(other_pooling).embed(TEXTS)


@with_encoders
def test_an_older_column_keeps_its_one_encoder_without_a_prefix():
    folder, revision = _weights.locate(SECOND)
    old = {"kind": "text", "preset": SECOND, "revision": revision}
    old["digest"] = _weights.digest(folder)
    stored = {"name": "a", "kind": "text", "embedder": old, "center": [0] * 384}
    record = {"columns": [stored], "target": {"classes": []}, "writing": {}}
    column = kinds.from_json(_formats.estimator_record(record)["columns"][0])
    features = np.zeros((3, 384), "float32")
    column.write_features(column.vectors(TEXTS), features)
    np.testing.assert_allclose(features, reference(SECOND).encode(TEXTS), atol=1e-5)


@with_encoders
@pytest.mark.parametrize("preset", [FIRST, SECOND, MULTILINGUAL, PRESETS["image"]])
def test_the_known_fingerprints_are_what_the_encoders_compute(preset):
    kind = "image" if preset == PRESETS["image"] else "text"
    folder, revision = _weights.locate(preset)
    setup = _weights.Setup(kind, folder, _weights.checksum(folder))
    found = _fingerprints.of(EmbeddingRun(setup, _fingerprints.probes(kind)).vectors())
    np.testing.assert_allclose(found, _fingerprints.KNOWN[revision].fingerprint, atol=1e-3)


@with_encoders
@pytest.mark.usefixtures("exact_vectors")
def test_a_changed_copy_has_its_own_cache_which_needs_no_network(other_pooling, monkeypatch):
    texts = ["a text that no other test embeds"]
    changed = pretrained.embed_text(texts, preset=other_pooling)
    original = pretrained.embed_text(texts)
    np.testing.assert_allclose(original, reference(FIRST).encode(texts), atol=1e-5)
    assert np.abs(changed - original).max() > 0.01
    learned(TEXTS)
    monkeypatch.setattr(_encoders, "load", lambda *_: pytest.fail("loaded the network"))
    np.testing.assert_array_equal(pretrained.embed_text(texts, preset=other_pooling), changed)
    assert learned(TEXTS).width == 768


@with_encoders
@pytest.mark.parametrize("is_online", [True, False])
def test_a_partial_snapshot_is_completed_or_refused(is_online, monkeypatch, tmp_path):
    snapshot = linked_copy(folder_of("text"), tmp_path / ("0" * 40))
    (snapshot / "modules.json").rename(tmp_path / "modules.json")

    def download(*args, local_files_only, **kwargs):
        if is_online and not local_files_only:
            (tmp_path / "modules.json").rename(snapshot / "modules.json")
        return str(snapshot)  # as the hub's client does without a connection too

    expected = pretrained.embed_text(TEXTS)
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    if is_online:
        np.testing.assert_array_equal(pretrained.embed_text(TEXTS, preset="a/online"), expected)
    else:
        with pytest.raises(OSError, match="only some of its files"):
            pretrained.embed_text(TEXTS, preset="a/offline")


@with_encoders
def test_only_a_download_with_a_known_checksum_goes_without_the_hub_s_client(monkeypatch, tmp_path):
    def download(*args, **kwargs):
        raise OSError("asked the client")

    known = (_weights.checksum(folder_of("text")),)
    for name in ("whole", "partial"):
        snapshot = tmp_path / f"models--a--{name}" / "snapshots" / "1"
        snapshot.parent.mkdir(parents=True)
        linked_copy(folder_of("text"), snapshot)
    (snapshot / "tokenizer_config.json").unlink()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert _weights.locate("a/whole", "1", known).folder.is_relative_to(tmp_path)
    with pytest.raises(OSError, match="asked the client"):
        _weights.locate("a/partial", "1", known)


@with_encoders
@pytest.mark.usefixtures("exact_vectors")
def test_encoders_get_their_prefix(tmp_path):
    prompts = {"config_sentence_transformers.json": {"prompts": {"query": "ask: "}}}
    own = linked_copy(folder_of("text"), tmp_path / "own", prompts)
    expected = pretrained.embed_text([f"ask: {text}" for text in TEXTS])
    np.testing.assert_allclose(pretrained.embed_text(TEXTS, preset=own), expected, atol=1e-5)

    nameless = linked_copy(_weights.locate(SECOND).folder, tmp_path / "encoder")
    assert Embedder.find("text", nameless).prefix == "query: "
    named = linked_copy(folder_of("text"), tmp_path / "multilingual-e5-base")
    assert Embedder.find("text", named).prefix == "query: "


@with_encoders
def test_an_encoder_with_only_a_list_of_word_pieces_is_judged_too(tmp_path):
    folder = linked_copy(folder_of("text"), tmp_path / "plain")
    (folder / "tokenizer.json").unlink()
    with pytest.warns(Note, match="cannot read many"):
        pretrained.embed_text(OTHER_LANGUAGES["Thai"], preset=folder)


@with_encoders
@pytest.mark.parametrize("language", OTHER_LANGUAGES)
def test_other_languages_get_an_encoder_that_reads_them(language):
    texts = OTHER_LANGUAGES[language]
    with pytest.warns(Note, match=f"their encoder is {MULTILINGUAL}") as notes:
        assert [embedder.preset for embedder in learned(texts).embedders] == [MULTILINGUAL]
    assert not any("cannot read" in str(note.message) for note in notes)

    remedy = f"cannot read many.*such as {MULTILINGUAL}"
    with pytest.warns(Note, match=remedy):
        learned(texts, FIRST)
    with pytest.warns(Note, match=remedy):
        learned(TEXTS).read(cells(texts), SOURCE)
    with pytest.warns(Note, match=remedy):
        pretrained.embed_text(iter(texts))


@with_encoders
@pytest.mark.usefixtures("exact_vectors")
def test_a_long_text_is_the_mean_of_its_passages_but_an_older_model_reads_its_start():
    english = ["thanks a lot 😀", "Zbigniew Brzezinski Okonkwo", "the atorvastatin is hepatotoxic"]
    long = "so " * 300 + "pizza " * 100
    with warnings.catch_warnings(action="error", category=Note):
        found = pretrained.embed_text([*english, long])[-1:]
    passages = reference(FIRST).encode(["so " * 216, "so " * 116 + "pizza " * 100])
    np.testing.assert_allclose(found, normalize(passages.mean(0, keepdims=True)), atol=1e-5)
    with pytest.raises(ValueError, match="Row 1 has 120,000 characters"):
        pretrained.embed_text(["short", "a" * 120_000])

    with pytest.warns(Note, match="only the start of a text"):
        model = zoo.load("banking77_minilm")
        np.testing.assert_allclose(model.encode([long]), model.encode(["so " * 254]), atol=1e-4)


@with_encoders
@pytest.mark.parametrize(
    "changes",
    [
        {"config_sentence_transformers.json": {"truncate_dim": 64}},
        {"tokenizer_config.json": {"do_lower_case": False}},
        {"tokenizer_config.json": {"truncation_side": "left"}},
        {"sentence_bert_config.json": {"processing_kwargs": {"text": {"max_length": 4}}}},
    ],
    ids=["truncate_dim", "casing", "truncation_side", "processing_kwargs"],
)
def test_an_encoder_s_own_settings_hold(changes, tmp_path):
    folder = linked_copy(folder_of("text"), tmp_path / "own", changes)
    texts = [*TEXTS, "so " * 300 + "pizza " * 100]
    found = EmbeddingRun(Embedder.find("text", folder).setup(), texts).vectors()
    np.testing.assert_allclose(found, reference(folder).encode(texts), atol=1e-5)


@with_encoders
def test_the_default_encoders_and_a_saved_copy_need_no_torch(saved_copy):
    folders = [_weights.locate(preset).folder for preset in (FIRST, SECOND, MULTILINGUAL)]
    assert all(map(_bert.Recipe.of, [*folders, saved_copy]))


def saved_vision_model(model, folder):
    """Save it with a processor, and return what that makes of the photos."""
    from transformers import AutoImageProcessor

    config = {"image_processor_type": "ViTImageProcessor", "size": {"height": 32, "width": 32}}
    model.eval().save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(config))
    return AutoImageProcessor.from_pretrained(folder)(PHOTOS, return_tensors="pt")["pixel_values"]


@with_encoders
@pytest.mark.parametrize("family", ["clip", "siglip"])
def test_a_model_of_images_and_text_gives_its_image_features(family, tmp_path):
    import torch
    from transformers import AutoConfig, AutoModel

    config = AutoConfig.for_model(family, text_config=TINY, vision_config=TINY_VISION)
    model = AutoModel.from_config(config)
    pixels = saved_vision_model(model, tmp_path)
    expected = model(input_ids=torch.tensor([[1, 2]]), pixel_values=pixels).image_embeds.detach()
    found = pretrained.embed_images(PHOTOS, preset=tmp_path)
    np.testing.assert_allclose(normalize(found), expected, atol=1e-5)


@with_encoders
def test_mae_sees_every_patch(tmp_path):
    from transformers import ViTMAEConfig, ViTMAEModel

    model = ViTMAEModel(ViTMAEConfig(**TINY_VISION, initializer_range=0.5))
    pixels = saved_vision_model(model, tmp_path)
    model.config.mask_ratio = 0.0
    expected = model(pixels).last_hidden_state[:, 0].detach()
    found = pretrained.embed_images(PHOTOS, preset=tmp_path)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@with_encoders
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_weights_run_in_full_precision(dtype, tmp_path):
    from transformers import AutoModel, ResNetConfig

    config = ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1])
    model = AutoModel.from_config(config, dtype=dtype)
    pixels = saved_vision_model(model, tmp_path)
    expected = model.float()(pixels).pooler_output.flatten(1).detach()
    found = pretrained.embed_images(PHOTOS, preset=tmp_path)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@with_encoders
def test_a_model_that_takes_no_images_is_refused(tmp_path):
    from transformers import BertConfig, BertModel

    saved_vision_model(BertModel(BertConfig(**TINY, vocab_size=8)), tmp_path)
    with pytest.raises(ValueError, match="gives no vector for an image"):
        pretrained.embed_images(PHOTOS, preset=tmp_path)
    with pytest.raises(ValueError, match="is no image encoder"):
        pretrained.embed_images(PHOTOS, preset=FIRST)
