import functools
import gzip
import hashlib
import http.server
import os
import shutil
import tarfile
import threading
from pathlib import Path

import numpy as np
import pytest

from keras_sae import datasets
from keras_sae.datasets._publishers import PUBLISHERS

VOWEL_ROWS = [
    [flag, 3, 1, *(np.arange(10) / 4 - label), label] for flag, label in [(0, 2), (1, 5), (0, 7)]
]
VOWEL_TEXT = "".join("  ".join(f"{value:g}" for value in row) + "\n" for row in VOWEL_ROWS)


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A folder, served on 127.0.0.1, that stands in for UCI."""
    folder = tmp_path / "served"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/vowel-context.data"
        monkeypatch.setitem(PUBLISHERS, "vowel", PUBLISHERS["vowel"]._replace(files={url: None}))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield folder
        server.shutdown()


def write_vowel(root, text=VOWEL_TEXT):
    (root / "vowel").mkdir()
    (root / "vowel" / "vowel-context.data").write_bytes(text.encode())


@pytest.mark.parametrize(
    "text", [VOWEL_TEXT, "\ufeff" + VOWEL_TEXT.replace("\n", " \r\n\r\n").replace("  ", "\t")]
)
def test_vowel_has_the_published_split_and_ten_features(tmp_path, monkeypatch, text):
    write_vowel(tmp_path, text)
    monkeypatch.setenv("KERAS_SAE_DATA", str(tmp_path))
    (x, y), (x_test, y_test) = datasets.load("vowel")
    assert (y.tolist(), y_test.tolist(), y.dtype, x.shape) == ([2, 7], [5], "int64", (2, 10))
    np.testing.assert_array_equal(x_test[0], np.arange(10) / 4 - 5)


def test_susy_keeps_the_low_level_features_and_tests_on_the_last_tenth(tmp_path):
    rows = np.c_[np.arange(20) % 2, np.arange(360).reshape(20, 18)]
    (tmp_path / "susy").mkdir()
    np.savetxt(tmp_path / "susy" / "SUSY.csv.gz", rows, delimiter=",")
    for _ in range(2):  # the second time from the saved copy
        (x, y), (x_test, _) = datasets.load("susy", data_dir=tmp_path)
        np.testing.assert_array_equal(np.c_[y, x], rows[:18, :9])
        np.testing.assert_array_equal(x_test, rows[18:, 1:9])
        (tmp_path / "susy" / "SUSY.csv.gz").write_bytes(b"")


def test_npz_wins_over_the_publishers_files(tmp_path):
    write_vowel(tmp_path)
    x, y = np.ones((1, 10)), np.uint8([[9]])
    np.savez(tmp_path / "vowel.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    labels = datasets.load("vowel", data_dir=tmp_path)[0][1]
    assert labels.tolist() == [9] and labels.dtype == "int64"


def test_a_download_is_kept_only_if_it_has_its_checksum(tmp_path, publisher, monkeypatch):
    (publisher / "vowel-context.data").write_text(VOWEL_TEXT)
    with pytest.raises(ValueError, match="not the published data"):
        datasets.load("vowel", data_dir=tmp_path)
    (url,), by_file = PUBLISHERS["vowel"].files, PUBLISHERS["vowel"]._replace(is_whole=len)
    monkeypatch.setitem(PUBLISHERS, "vowel", by_file._replace(files={url: "0" * 64}))
    with pytest.raises(OSError, match="hash does not match"):
        datasets.load("vowel", data_dir=tmp_path)
    assert os.listdir(tmp_path / "vowel") == []
    checksum = hashlib.sha256(VOWEL_TEXT.encode()).hexdigest()
    monkeypatch.setitem(PUBLISHERS, "vowel", by_file._replace(files={url: checksum}))
    assert datasets.load("vowel", data_dir=tmp_path)[1][1].tolist() == [5]
    assert os.listdir(tmp_path / "vowel") == ["vowel-context.data"]


def test_a_failed_download_says_which_files_to_put_where(tmp_path, publisher):
    with pytest.raises(OSError, match=r"(?s)Put these files in .*vowel:.*vowel-context\.data"):
        datasets.load("vowel", data_dir=tmp_path)
    assert os.listdir(tmp_path / "vowel") == []


def test_bad_names_and_files_are_named(tmp_path):
    with pytest.raises(ValueError, match="fashion_mnist"):
        datasets.load("mnsit")
    write_vowel(tmp_path, "<html>Not found</html>")
    with pytest.raises(ValueError, match=r"vowel-context\.data is not the publisher's"):
        datasets.load("vowel", data_dir=tmp_path)
    np.savez(tmp_path / "vowel.npz", x=np.ones(1))
    with pytest.raises(ValueError, match=r"vowel\.npz must be .* x_train"):
        datasets.load("vowel", data_dir=tmp_path)


@pytest.mark.real_data
def test_the_real_vowels_have_their_checksum():
    vowel = PUBLISHERS["vowel"]
    assert vowel.is_whole(vowel.read(Path(os.environ["KERAS_SAE_DATA"]) / "vowel"))


def test_cifar_is_a_label_and_three_planes_a_row(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (6, 32, 32, 3), "uint8")
    names = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    with tarfile.open(tmp_path / "cifar-10-binary.tar.gz", "w:gz") as archive:
        for label in (3, 5, 0, 1, 4, 2):
            planes = b"".join(images[label, ..., channel].tobytes() for channel in range(3))
            (tmp_path / "part").write_bytes(bytes([label]) + planes)
            archive.add(tmp_path / "part", f"cifar-10-batches-bin/{names[label]}.bin")
    x, y, x_test, y_test = PUBLISHERS["cifar10"].read(tmp_path)
    np.testing.assert_array_equal(np.r_[x, x_test], images)
    assert [*y, *y_test] == list(range(6))


@pytest.mark.real_data
def test_mnist_comes_quietly_and_in_published_order(tmp_path, monkeypatch, capfd):
    originals = Path(os.environ["KERAS_SAE_DATA"]) / "mnist"
    shutil.copytree(originals, tmp_path / "mnist")
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("opened a connection"))
    loaded = datasets.load("mnist", data_dir=tmp_path)
    for (x, y), split in zip(loaded, ("train", "t10k"), strict=True):
        pixels = gzip.decompress((originals / f"{split}-images-idx3-ubyte.gz").read_bytes())
        labels = gzip.decompress((originals / f"{split}-labels-idx1-ubyte.gz").read_bytes())
        assert x.shape[1:] == (28, 28) and x.tobytes() == pixels[16:]
        assert y.tolist() == list(labels[8:])
    assert capfd.readouterr() == ("", "")


def test_hide_labels_keeps_a_seeded_draw_and_leaves_its_input_alone():
    y = (np.arange(1000) % 10).astype("uint8")
    hidden = datasets.hide_labels(y, keep=50, seed=3)
    kept = hidden != -1
    assert kept.sum() == 50 and (hidden[kept] == y[kept]).all() and y.max() == 9
    assert (hidden == datasets.hide_labels(y, 50, seed=3)).all()
    assert (hidden != datasets.hide_labels(y, 50, seed=4)).any()
    assert (datasets.hide_labels(hidden, 50) == hidden).all()
    with pytest.raises(ValueError, match="from 0 to 50"):
        datasets.hide_labels(hidden, 51)


def test_hide_labels_stratifies_and_marks_floats_with_nan():
    hidden = datasets.hide_labels(np.repeat([0, 1, 2], [600, 300, 100]), 20, stratify=True)
    assert np.bincount(hidden[hidden >= 0]).tolist() == [12, 6, 2]
    assert np.isnan(datasets.hide_labels(-np.ones((10, 2)), 3)).all(1).sum() == 7


@pytest.mark.tensorflow
def test_mix_refuses_batches_and_marks_float_labels_with_nan():
    import tensorflow as tf

    rows, x = tf.data.Dataset.from_tensor_slices, np.ones((8, 2))
    _, y, weights = next(iter(datasets.mix(rows((x, -x, x[:, 0] * 3)), rows(x), 4)))
    np.testing.assert_array_equal(y[:, 0], [-1, np.nan, np.nan, np.nan])
    np.testing.assert_array_equal(weights, [3, 1, 1, 1])
    with pytest.raises(ValueError, match="single rows"):
        datasets.mix(rows((x, x)).batch(2), rows(x).batch(2))
