"""Data sets of tensorflow-datasets, built here, with no connection."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from keras_sae import datasets, models
from tests.helpers import quick

pytestmark = [pytest.mark.tensorflow, pytest.mark.slow]


@pytest.fixture(autouse=True)
def no_connection(monkeypatch):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("opened a connection"))


def examples(first, count, label, side=lambda index: 4):
    """Each image is filled with its number."""
    for index in range(first, first + count):
        image = np.full((side(index), 4, 3), index, "uint8")
        yield index, {"image": image, "label": label(index)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    import tensorflow_datasets as tfds

    def store(name, height, splits):
        features = {"image": tfds.features.Image(shape=(height, 4, 3))}
        features["label"] = tfds.features.ClassLabel(num_classes=2)
        tfds.dataset_builders.store_as_tfds_dataset(
            name,
            "1.0.0",
            tfds.features.FeaturesDict(features),
            {split: list(rows) for split, rows in splits.items()},
            data_dir=folder,
            download_config=tfds.download.DownloadConfig(try_download_gcs=False),
        )

    folder = tmp_path_factory.mktemp("catalogue")
    splits = {
        "train": examples(0, 8, lambda index: index % 2),
        "unlabelled": examples(100, 60, lambda _: -1),
        "test": examples(200, 3, lambda _: -1),
        "val": examples(210, 4, lambda index: index % 2),
    }
    store("tiles", 4, splits)
    store("strips", None, {"train": examples(0, 6, lambda _: 0, side=lambda index: 2 + index)})
    return folder


def test_unlabeled_rows_join_the_training_rows_and_the_test_rows_have_labels(folder):
    (x, y), (x_test, y_test) = datasets.load("tiles", data_dir=folder)
    numbers = x[:, 0, 0, 0]
    assert sorted(numbers) == [*range(8), *range(100, 160)] and y.dtype == "int64"
    np.testing.assert_array_equal(y, np.where(numbers < 100, numbers.astype(int) % 2, -1))
    assert sorted(x_test[:, 0, 0, 0]) == [210, 211, 212, 213]
    np.testing.assert_array_equal(y_test, x_test[:, 0, 0, 0] % 2)


def test_a_stream_has_labels_in_every_batch_and_fit_takes_it_as_it_is(folder):
    stream = datasets.stream("tiles", batch_size=8, data_dir=folder)
    batches = list(stream.as_numpy_iterator())
    assert all((y >= 0).sum() == 2 for _, y in batches)
    assert sorted(n for x, y in batches for n in x[y < 0, 0, 0, 0]) == list(range(100, 160))
    model = quick(models.dense_sae((4, 4, 3), num_classes=2, units=4))
    test = datasets.stream("tiles", split="test", data_dir=folder)
    assert np.isfinite(model.fit(stream, validation_data=test, verbose=0).history["val_loss"][0])
    assert model.scaler.center.numpy().mean() == pytest.approx(98, abs=2)


def test_images_of_several_sizes_need_one_and_bad_names_are_named(folder):
    with pytest.raises(ValueError, match="give `image_size`"):
        datasets.load("strips", data_dir=folder)
    (x, _), (x_test, _) = datasets.load("strips", data_dir=folder, image_size=(3, 5))
    assert (x.shape, x.dtype, x_test.shape) == ((6, 3, 5, 3), "uint8", (0, 3, 5, 3))
    with pytest.raises(ValueError, match="Did you mean stl10"):
        datasets.load("stl_10", data_dir=folder)
    with pytest.raises(ValueError, match="must be like"):
        datasets.load("huggingface:mnist", data_dir=folder)


def test_reversed_keys_names_as_labels_and_files_that_are_put_in_by_hand(tmp_path):
    import tensorflow_datasets as tfds

    class Faces(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")
        MANUAL_DOWNLOAD_INSTRUCTIONS = "Put names.txt there."

        def _info(self):
            features = {
                "label": tfds.features.Text(),
                "image": tfds.features.Image(shape=(4, 4, 3)),
            }
            features = tfds.features.FeaturesDict(features)
            return tfds.core.DatasetInfo(
                builder=self, features=features, supervised_keys=("label", "image")
            )

        def _split_generators(self, manager):
            return {"train": self._generate_examples(manager.manual_dir / "names.txt")}

        def _generate_examples(self, path):
            return examples(0, 3, path.read_text().split().__getitem__)

    with pytest.raises(AssertionError, match=f"{tmp_path}/downloads/manual"):
        datasets.load("faces", data_dir=tmp_path)
    (tmp_path / "downloads" / "manual").mkdir(parents=True, exist_ok=True)
    (tmp_path / "downloads" / "manual" / "names.txt").write_text("b a b")
    (x, y), _ = datasets.load("faces", data_dir=tmp_path)
    assert dict(zip(x[:, 0, 0, 0], y, strict=True)) == {0: 1, 1: 0, 2: 1}


@pytest.mark.real_data
def test_mnists_own_files_serve_the_catalogue_and_a_stream(tmp_path):
    shutil.copytree(Path(os.environ["KERAS_SAE_DATA"]) / "mnist", tmp_path / "mnist")
    (x, y), (x_test, _) = datasets.load("mnist:3.0.1", data_dir=tmp_path)
    (own_x, own_y), _ = datasets.load("mnist", data_dir=tmp_path)
    assert (x.shape, len(x_test)) == ((60_000, 28, 28, 1), 10_000)
    ink = np.bincount(y, x.sum((1, 2, 3)))
    np.testing.assert_array_equal(ink, np.bincount(own_y, own_x.sum((1, 2))))
    assert len(datasets.stream("mnist", batch_size=100, data_dir=tmp_path)) == 600
