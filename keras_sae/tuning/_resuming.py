"""A search resumes only on what it began with, or its trials would answer another question."""

import hashlib
import json
from pathlib import Path

import keras
import numpy as np

from keras_sae._utils import arrays
from keras_sae._utils.arguments import FilePath
from keras_sae._utils.files import whole_or_absent

_FILE = "keras_sae_search.json"  # in the search's folder: a hash of each thing that it was given
_WEIGHTS = "**/trial_*/checkpoint*"  # without these, nothing has been learned


def require_same(folder: FilePath, **given: object) -> None:
    """Raise if the search in this folder was given something else. A new one gets its record."""
    path = Path(folder) / _FILE
    digests = {name: _digest(value) for name, value in given.items()}
    if not (path.exists() and any(Path(folder).glob(_WEIGHTS))):
        path.parent.mkdir(parents=True, exist_ok=True)
        with whole_or_absent(path) as partial:
            partial.write_text(json.dumps(digests))
    stored = json.loads(path.read_bytes())
    changed = [name for name in digests if stored.get(name) != digests[name]]
    if changed:
        raise ValueError(
            f"The search in {folder} began with other {' and '.join(changed)}, so its trials say "
            "nothing of these. Choose another directory, or delete that one."
        )


def _digest(value: object) -> str:
    """Of arrays, numbers and text, in any nesting. Any other object counts by its class."""
    digest = hashlib.sha256()
    for place, leaf in keras.tree.flatten_with_path(value):
        digest.update(repr(place).encode())
        if arrays.is_sparse(leaf):
            leaf = leaf.tocsr()
            digest.update(_digest([leaf.data, leaf.indices, leaf.indptr]).encode())
        elif arrays.is_array(leaf) and np.ndim(leaf):
            for part in arrays.slices(np.asarray(leaf)):
                digest.update(_content(part))
        else:
            is_plain = leaf is None or np.isscalar(leaf)
            digest.update(str(leaf if is_plain else type(leaf).__name__).encode())
    return digest.hexdigest()


def _content(array: np.ndarray) -> bytes:
    """The same for equal numbers of any type."""
    if array.dtype.kind in "biuf":
        return array.astype("float64").tobytes()
    return repr(array.tolist()).encode()
