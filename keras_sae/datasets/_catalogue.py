"""The data sets of tensorflow-datasets, as rows for training with few labels."""

import difflib
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from keras_sae._utils.arguments import Tensor

if TYPE_CHECKING:  # both are slow to import, and the backend may be another
    import tensorflow as tf
    import tensorflow_datasets as tfds

_NAME = re.compile(r"(\w+)(/[\w.=,/-]+)?(:[\d.*]+)?")  # then a configuration, and a version
_UNLABELED_SPLITS = ("unlabelled", "unlabeled", "unsupervised")
_TEST_SPLITS = ("test", "validation", "val", "valid", "dev")
# What tensorflow-datasets makes in a data set's folder, beside one folder for each configuration.
_PREPARED = re.compile(r"\.config|.*\d+\.\d+\.\d+.*")
_ROWS_AT_ONCE = 256


class Catalogued(NamedTuple):
    """A prepared data set, and the size that its images are brought to, if any."""

    builder: "tfds.core.DatasetBuilder"
    image_size: tuple[int, int] | None

    @property
    def unlabeled_splits(self) -> list[str]:
        return [split for split in _UNLABELED_SPLITS if split in self.builder.info.splits]

    def test_split(self) -> str | None:
        """The first with labels: publishers often withhold those of "test"."""
        splits = sorted(self.builder.info.splits)
        # Some have several of a kind, such as "validation_matched".
        present = [s for kind in _TEST_SPLITS for s in splits if re.split("[_-]", s)[0] == kind]
        for split in present:
            _, y = next(self.rows(split).batch(_ROWS_AT_ONCE).as_numpy_iterator())
            if (y != -1).any():
                return split
        return next(iter(present), None)

    def rows(self, split: str, seed: int | None = None) -> "tf.data.Dataset":
        """Single rows `(x, y)`. With a `seed`, its files come in a random order."""
        import tensorflow as tf
        import tensorflow_datasets as tfds

        reading = tfds.ReadConfig(shuffle_seed=seed, try_autocache=False)
        examples = self.builder.as_dataset(
            split, shuffle_files=seed is not None, read_config=reading
        )
        x_key, y_key = self._keys()
        is_unlabeled = split in _UNLABELED_SPLITS
        ids = _ids_of_names(self.builder, y_key) if _is_name(self.builder, y_key) else None

        def as_row(example: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
            x = tf.nest.map_structure(self._sized, _picked(example, x_key))
            y = _picked(example, y_key) if y_key else tf.constant(-1)
            if ids is not None:
                y = ids.lookup(y)
            if not y.dtype.is_floating:
                y = tf.cast(y, "int64")
            if is_unlabeled:
                y = tf.ones_like(y) * (np.nan if y.dtype.is_floating else -1)
            return x, y

        return examples.map(tf.autograph.experimental.do_not_convert(as_row))

    def arrays(self, splits: list[str]) -> tuple[Any, np.ndarray]:
        """These splits' rows, one after another. With no split, there are none."""
        import tensorflow as tf

        batches = []
        for split in splits:
            batches += self.rows(split).batch(_ROWS_AT_ONCE).as_numpy_iterator()
        if not splits:
            first = next(self.rows("train").batch(1).as_numpy_iterator())
            batches = [tf.nest.map_structure(lambda part: part[:0], first)]
        return tf.nest.map_structure(_joined, *batches)

    def _keys(self) -> tuple[Any, Any]:
        """Of the input and of the label, which a data set may lack."""
        info = self.builder.info
        if info.supervised_keys:
            x_key, y_key = info.supervised_keys[:2]
            if _are_reversed(info.features, x_key, y_key):
                x_key, y_key = y_key, x_key
        else:
            inputs = [key for key in ("image", "text", "features") if key in info.features]
            if not inputs:
                raise ValueError(
                    f"{info.name} does not say which of {list(info.features)} is its input. Load "
                    "it with tensorflow-datasets, and give `datasets.mix` its rows."
                )
            x_key = inputs[0]
            y_key = "label" if "label" in info.features else None
        is_number = isinstance(y_key, str) and _is_number(info.features[y_key])
        if y_key and not (is_number or _is_name(self.builder, y_key)):
            raise ValueError(f"The target of {info.name}, {y_key!r}, is no class and no number.")
        return x_key, y_key

    def _sized(self, x: Tensor) -> Tensor:
        import tensorflow as tf

        if self.image_size and x.shape.rank == 3:
            resized = tf.image.resize(x, self.image_size, antialias=True)
            return tf.saturate_cast(tf.round(resized) if x.dtype.is_integer else resized, x.dtype)
        if not x.shape.is_fully_defined():
            raise ValueError(
                f"The rows of {self.builder.info.name} differ in size: {x.shape}. For images, give "
                "`image_size`."
            )
        return x


def prepared(name: str, data_dir: Path | None) -> "tfds.core.DatasetBuilder":
    """From the folder if it is there, and else from its publisher. Never from Google's mirror."""
    import tensorflow_datasets as tfds

    parts = _NAME.fullmatch(name)
    if not parts:  # a name with a namespace would be looked up in an index online
        raise ValueError(f"`name` must be like 'stl10' or 'emnist/letters'. Received: {name!r}")
    try:
        builder = tfds.builder(name, data_dir=data_dir)
    except tfds.core.registered.DatasetNotFoundError:
        known = [*tfds.list_builders(with_community_datasets=False), "vowel", "susy"]
        near = difflib.get_close_matches(parts[1], known)
        hint = f" Did you mean {' or '.join(near)}?" if near else ""
        raise ValueError(
            f"{name!r} is not in the data folder, the catalogue of tensorflow-datasets, or our "
            f"own: mnist, fashion_mnist, cifar10, vowel and susy.{hint}"
        ) from None
    if not builder.is_prepared():
        own_files = _own_files(builder, data_dir / parts[1]) if data_dir else None
        download = tfds.download.DownloadConfig(manual_dir=own_files, try_download_gcs=False)
        builder.download_and_prepare(download_config=download)
    if "train" not in builder.info.splits:
        raise ValueError(f"{name} has no split 'train', only {list(builder.info.splits)}.")
    return builder


def _own_files(builder: "tfds.core.DatasetBuilder", folder: Path) -> Path | None:
    """The folder, if the user has put files there. A failed download leaves it behind too."""
    for path in folder.glob("*"):
        is_prepared = _PREPARED.fullmatch(path.name) or path.name in builder.builder_configs
        if path.is_file() or not is_prepared:
            return folder
    return None


def _are_reversed(features: "tfds.features.FeaturesDict", x_key: Any, y_key: Any) -> bool:
    """Whether the keys name a label first and then its image, as those of `lfw` do."""
    import tensorflow_datasets as tfds

    if not (isinstance(x_key, str) and isinstance(y_key, str)):
        return False
    return isinstance(features[y_key], tfds.features.Image) and features[x_key].shape == ()


def _is_name(builder: "tfds.core.DatasetBuilder", y_key: Any) -> bool:
    """Whether the label is a class, but is given as text."""
    import tensorflow_datasets as tfds

    return y_key == "label" and isinstance(builder.info.features[y_key], tfds.features.Text)


def _ids_of_names(builder: "tfds.core.DatasetBuilder", y_key: str) -> "tf.lookup.StaticHashTable":
    """Their places among the sorted names of all splits. An empty name is no label."""
    import tensorflow as tf
    import tensorflow_datasets as tfds

    labels = builder.as_dataset("all", decoders=tfds.decode.PartialDecoding({y_key: True}))
    names = sorted({example[y_key] for example in labels.as_numpy_iterator()} - {b""})
    pairs = tf.lookup.KeyValueTensorInitializer(names, np.arange(len(names), dtype="int64"))
    return tf.lookup.StaticHashTable(pairs, default_value=-1)


def _picked(example: dict[str, Tensor], keys: Any) -> Tensor:
    import tensorflow as tf

    return tf.nest.map_structure(example.__getitem__, keys)


def _is_number(feature: Any) -> bool:
    return not isinstance(feature.np_dtype, dict) and np.dtype(feature.np_dtype).kind in "biuf"


def _joined(*batches: np.ndarray) -> np.ndarray:
    """Texts come as bytes."""
    values = np.concatenate(batches)
    if values.dtype != object:
        return values
    return np.vectorize(lambda text: text.decode(errors="replace"), [object])(values)
