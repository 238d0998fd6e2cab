"""Making and streaming partly labeled data."""

from typing import Any

import numpy as np

from keras_sae._utils.arguments import non_negative, positive_int


def hide_labels(
    y: Any, keep: int, *, seed: int | None = None, stratify: bool = False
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
    is_float = y.dtype.kind == "f"
    y = y if is_float else y.astype("int64")
    missing = np.isnan(y) if is_float else y == -1
    labeled = np.flatnonzero(~missing.reshape(len(y), -1).all(1))
    if not isinstance(keep, int | np.integer) or not 0 <= keep <= len(labeled):
        raise ValueError(
            f"`keep` must be a whole number from 0 to {len(labeled)}, the rows that have a label. "
            f"Received: keep={keep!r}"
        )
    order = np.random.default_rng(seed).permutation(labeled)
    if stratify:
        # Each row's place within its class, as a fraction, interleaves the classes in proportion.
        classes = np.unique(y[order], axis=0, return_inverse=True)[1].ravel()
        place = np.empty(len(order))
        for index, count in enumerate(np.bincount(classes)):
            place[classes == index] = (np.arange(count) + 0.5) / count
        order = order[np.argsort(place, kind="stable")]
    hidden = np.full_like(y, np.nan if is_float else -1)
    hidden[order[:keep]] = y[order[:keep]]
    return hidden


def mix(labeled: Any, unlabeled: Any, batch_size: int = 128, *, labeled_share: float = 0.25) -> Any:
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
    specs, row = getattr(labeled, "element_spec", None), getattr(unlabeled, "element_spec", None)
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
    count = min(max(1, round(batch_size * labeled_share)), batch_size - 1)

    def join(known: tuple[Any, ...], more: Any) -> tuple[Any, ...]:
        x, y, *weights = known
        y, mark = (y, np.nan) if y.dtype.is_floating else (tf.cast(y, "int64"), -1)

        def padded(values: Any, filler: float) -> Any:
            padding = [[0, tf.shape(more)[0]]] + [[0, 0]] * (len(values.shape) - 1)
            return tf.pad(values, padding, constant_values=tf.cast(filler, values.dtype))

        return tf.concat([x, more], 0), padded(y, mark), *(padded(w, 1) for w in weights)

    pairs = tf.data.Dataset.zip(labeled.repeat().batch(count), unlabeled.batch(batch_size - count))
    return pairs.map(tf.autograph.experimental.do_not_convert(join)).prefetch(tf.data.AUTOTUNE)
