"""The encoders' shortcuts: lower precision, photos that are decoded small, and threads."""

import os
import threading

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.preprocessing import normalize

from keras_sae import pretrained
from keras_sae._embedding import Embedder, _bert, _images, _machine
from keras_sae._utils.progress import Bar
from keras_sae.estimators import SAEClassifier
from tests.tables.test_pretrained import PHOTOS

TEXTS = [f"{start} {end}" for end in ("today", "again", "twice", "at home") for start in (
    "My card was refused", "The parcel came late", "I lost my password")]  # fmt: skip


@pytest.fixture
def on_cpu(monkeypatch):
    """Stands in for a CPU with these instructions, on which nothing is cached."""
    if not {"avx512_vnni", "avx512_bf16"} <= _machine._instructions():
        pytest.skip("needs a CPU with VNNI and bfloat16")
    monkeypatch.setenv("KERAS_SAE_CACHE", "off")
    return lambda *names: monkeypatch.setattr(_machine, "_instructions", lambda: frozenset(names))


@pytest.mark.pretrained
@pytest.mark.parametrize(
    ("embed", "items", "instruction"),
    [(pretrained.embed_text, TEXTS, "avx_vnni"), (pretrained.embed_images, PHOTOS, "avx512_bf16")],
)
def test_quick_vectors_are_near_the_exact_ones_and_cached_apart(
    on_cpu, embed, items, instruction, monkeypatch, tmp_path
):
    monkeypatch.setenv("KERAS_SAE_CACHE", str(tmp_path))
    on_cpu(instruction)
    quick = embed(items)
    on_cpu()
    exact = embed(items)
    cosines = (normalize(quick) * normalize(exact)).sum(1)
    assert 0.99 < cosines.min() < 0.99999
    on_cpu(instruction)
    monkeypatch.setenv("KERAS_SAE_PRECISION", "float32")
    np.testing.assert_allclose(embed(items), exact, atol=1e-3)


@pytest.mark.pretrained
def test_a_text_s_quick_vector_does_not_depend_on_the_others(on_cpu):
    alone = [pretrained.embed_text([text])[0] for text in TEXTS[:3]]
    np.testing.assert_allclose(pretrained.embed_text([*TEXTS, "so " * 99])[:3], alone, atol=1e-6)


@pytest.mark.pretrained
def test_an_older_model_s_encoder_stays_exact(on_cpu):
    stored = Embedder.find("text").to_json()
    assert stored.pop("is_quick")
    older = Embedder.from_json(stored).embed(TEXTS)
    on_cpu()
    np.testing.assert_array_equal(older, pretrained.embed_text(TEXTS))


@pytest.mark.pretrained
@pytest.mark.parametrize("kind", ["text", "image"])
def test_a_model_knows_its_labeled_rows_on_another_cpu(on_cpu, kind, tmp_path, small_forest):
    cells = TEXTS[:6]
    if kind == "image":
        cells = [str(tmp_path / f"{row}.png") for row in range(6)]
        for row, path in enumerate(cells):
            PHOTOS[row % 2].rotate(20 * row).save(path)
    rows = pd.DataFrame({"cell": cells})
    model = SAEClassifier(column_types={"cell": kind}, steps=0, random_state=0)
    model.fit(rows, ["a", "b", "a", "b", None, None])
    on_cpu()
    assert model.was_labeled(rows).tolist() == [True] * 4 + [False] * 2
    if kind == "text":
        assert model.was_labeled(rows.map(lambda text: f" {text.upper()}")).sum() == 4


def test_a_large_jpeg_is_decoded_small_but_large_enough(tmp_path):
    Image.new("RGB", (4000, 3000), "red").save(tmp_path / "a.jpg")
    assert _images.opened(tmp_path / "a.jpg", least_side=320).size == (500, 375)
    assert _images.opened(tmp_path / "a.jpg").size == (1024, 768)


@pytest.mark.pretrained
@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux's affinity")
@pytest.mark.parametrize("limit", ["variable", "affinity"])
def test_texts_take_no_more_threads_than_the_user_allows(limit, monkeypatch):
    monkeypatch.setenv("KERAS_SAE_CACHE", "off")
    monkeypatch.setenv("OMP_NUM_THREADS", "1" if limit == "variable" else "")
    if limit == "affinity":
        monkeypatch.setattr(os, "sched_getaffinity", lambda process: {0})
    used = set()
    encode = _bert.Bert.encode

    def noting(encoder, texts):
        used.add(
            (threading.get_ident(), encoder._session.get_session_options().intra_op_num_threads)
        )
        return encode(encoder, texts)

    monkeypatch.setattr(_bert.Bert, "encode", noting)
    pretrained.embed_text([f"{text} {number}" for text in TEXTS for number in range(10)])
    assert [own_threads for _, own_threads in used] == [1]


def test_a_bar_leaves_little_in_a_log(capsys, monkeypatch):
    seconds = iter(range(10_000))
    monkeypatch.setattr("tqdm.std.time", lambda: next(seconds) / 10)
    with Bar("Embedding", 1000, verbose=True) as bar:
        for _ in range(1000):
            bar.advance()
    log = capsys.readouterr().err
    assert "1000/1000" in log and log.count("Embedding") <= 4
