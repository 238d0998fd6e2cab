"""What a model knows of the table and the labels that a project fitted it on."""

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Provenance:
    """It is stored under its fields' names. A model that no project fitted has the defaults.

    Attributes:
        names: The table's columns, with the targets, by which a file with no header is read.
        targets: The names of those that hold labels.
        header: Whether the table's file had one.
        id: The column that names the rows.
        unlabeled: The marks of no label, if the user named any.
        salt: Of the hashes. Before format 7 there is none.
        trained_keys: A hash of the sheet's key of each row whose label it trained on.
        trained_ids: A hash of the id of each such row.
        labels_digest: A hash of those labels, which tells a project whether they have changed.
        rests_on_chosen: Whether it knows its errors only from rows that were not drawn at random.
        rests_on_found: Whether those come from a search for one class, and so tell nothing.
    """

    names: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    header: bool = True
    id: str | None = None
    unlabeled: list[str] | None = None
    salt: str | None = field(default_factory=lambda: secrets.token_hex(16))
    trained_keys: list[str] = field(default_factory=list)
    trained_ids: list[str] = field(default_factory=list)
    labels_digest: str = ""
    rests_on_chosen: bool = False
    rests_on_found: bool = False

    def with_training(self, keys: Iterable[str], ids: Iterable[str], labels: str) -> Self:
        """`labels` is any text that changes whenever they do."""
        return replace(
            self,
            trained_keys=sorted(map(self._hashed, keys)),
            trained_ids=sorted(map(self._hashed, ids)),
            labels_digest=self._hashed(labels),
        )

    def has_keys(self, keys: Iterable[str]) -> np.ndarray:
        return self._are_among(keys, set(self.trained_keys))

    def has_ids(self, ids: Iterable[str]) -> np.ndarray:
        return self._are_among(ids, set(self.trained_ids))

    def is_of_labels(self, labels: str) -> bool:
        return self._hashed(labels) == self.labels_digest

    def _are_among(self, names: Iterable[str], hashes: set[str]) -> np.ndarray:
        return np.array([self._hashed(name) in hashes for name in names], bool)

    def _hashed(self, text: str) -> str:
        """Salted, so that no sheet or other model can be matched with it."""
        if self.salt is None:
            return text
        return hashlib.blake2b(text.encode(), digest_size=8, key=self.salt.encode()).hexdigest()
