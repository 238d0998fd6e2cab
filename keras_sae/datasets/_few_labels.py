"""Making and streaming partly labeled data."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from keras_sae._utils.arguments import Tensor, non_negative, positive_int

if TYPE_CHECKING:  # only `mix` needs it, and the backend may be another
    import tensorflow as tf


def hide_labels(
    y: ArrayLike, keep: int, *, seed: int | None = None, stratify: bool = False
) -> np.ndarray:
    """Return a copy of `y` in which only `keep` random rows still have their label.

    The others become -1 where `y` holds integers, and NaN where it holds floats. So give
    regression targets as floats. Rows that had no label are never among those kept.

    Args:
        y: Class ids, label indicators or regression targets.
        keep: How many rows keep their label.
        seed: Seeds the draw.
        stratify: Keep the classes in their proportions, rather than leave that to chance.
    """
    y = np.asarray(y)
    if y.dtype.kind not in "biuf":
        raise ValueError(f"`y` must hold numbers. Received: dtype={y.dtype}")
    if y.dtype.kind == "f":
        no_label = np.nan
        missing = np.isnan(y)
    else:
        y = y.astype("int64")  # booleans and unsigned integers cannot hold -1
        no_label = -1
        missing = y == -1
    labeled = np.flatnonzero(~missing.reshape(len(y), -1).all(1))
    if not isinstance(keep, int | np.integer) or not 0 <= keep <= len(labeled):
        raise ValueError(
            f"`keep` must be a whole number from 0 to {len(labeled)}, the rows that have a label. "
            f"Received: keep={keep!r}"
        )
    order = np.random.default_rng(seed).permutation(labeled)
    if stratify:
        order = order[_interleaved(y[order])]
    kept = order[:keep]
    hidden = np.full_like(y, no_label)
    hidden[kept] = y[kept]
    return hidden


def _interleaved(labels: np.ndarray) -> np.ndarray:
    """An order of the rows in which every beginning has the classes in their proportions."""
    _, classes = np.unique(labels, axis=0, return_inverse=True)
    classes = classes.ravel()
    place = np.empty(len(labels))  # within its class, as a fraction
    for index, count in enumerate(np.bincount(classes)):
        place[classes == index] = (np.arange(count) + 0.5) / count
    return np.argsort(place, kind="stable")


def mix(
    labeled: "tf.data.Dataset",
    unlabeled: "tf.data.Dataset",
    batch_size: int = 128,
    *,
    labeled_share: float = 0.25,
) -> "tf.data.Dataset":
    """Batch two `tf.data` streams together, with a fixed number of labeled rows in each batch.

    An epoch is one pass over `unlabeled`; `labeled` repeats as needed. Shuffle both beforehand.
    Unlabeled rows get the label -1 if the labels are integers, and NaN if they are floats. So
    give regression targets as floats.

    Args:
        labeled: Single rows `(x, y)` or `(x, y, sample_weight)`, not batches.
        unlabeled: Single rows `x`.
        batch_size: Rows in a batch, of both kinds together.
        labeled_share: The share of them that is labeled.
    """
    import tensorflow as tf

    non_negative("labeled_share", labeled_share, below=1)
    if positive_int("batch_size", batch_size) < 2:
        raise ValueError("`batch_size` must be at least 2, to hold a row of each kind.")
    _check_streams(labeled, unlabeled)
    count = min(max(1, round(batch_size * labeled_share)), batch_size - 1)
    pairs = tf.data.Dataset.zip(labeled.repeat().batch(count), unlabeled.batch(batch_size - count))
    return pairs.map(tf.autograph.experimental.do_not_convert(_join)).prefetch(tf.data.AUTOTUNE)


def _check_streams(labeled: object, unlabeled: object) -> None:
    import tensorflow as tf

    specs = getattr(labeled, "element_spec", None)
    row = getattr(unlabeled, "element_spec", None)
    if not (isinstance(specs, tuple) and len(specs) in (2, 3) and isinstance(row, tf.TensorSpec)):
        raise ValueError(
            "`labeled` must be a tf.data.Dataset of (x, y), and `unlabeled` one of x alone. "
            f"Received elements: {specs} and {row}"
        )
    if not specs[0].is_compatible_with(row) or row.shape[:1].as_list() == [None]:
        raise ValueError(
            "Both streams must yield single rows, not batches, of one shape and type. "
            f"Received: {specs[0]} and {row}"
        )


def _join(labeled: tuple[Tensor, ...], unlabeled: Tensor) -> tuple[Tensor, ...]:
    """One batch, in which the unlabeled rows come last, with no label and a weight of 1."""
    import tensorflow as tf

    x, y, *weights = labeled
    count = tf.shape(unlabeled)[0]
    if y.dtype.is_floating:
        y = _extended(y, count, np.nan)
    else:
        y = _extended(tf.cast(y, "int64"), count, -1)
    weights = [_extended(weight, count, 1) for weight in weights]
    return tf.concat([x, unlabeled], 0), y, *weights


def _extended(values: Tensor, rows: Tensor, filler: float) -> Tensor:
    """The values, and after them so many rows of `filler`."""
    import tensorflow as tf

    padding = [[0, rows]] + [[0, 0] for _ in range(1, len(values.shape))]
    return tf.pad(values, padding, constant_values=tf.cast(filler, values.dtype))
