import functools
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from keras_sae import _tables, cli
from keras_sae.cli import _fit, _options, _training_data
from keras_sae.estimators import SAEClassifier, SAEMultiLabelClassifier, SAERegressor


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, small_forest):
    """Runs a command on `text`, in a folder of its own, and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    for kind in (SAEClassifier, SAEMultiLabelClassifier, SAERegressor):
        quick = functools.partial(kind, steps=0, network={"units": 4})
        monkeypatch.setattr(_fit, kind.__name__, quick)

    def run(text, *arguments, fails=False):
        Path("data.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        status = cli.main(list(map(str, arguments)))
        out, run.errors = capsys.readouterr()
        assert status == fails, run.errors
        assert not fails or run.errors.splitlines()[-1].startswith("keras-sae: ")
        return run.errors if fails else out

    return run


class Reading(NamedTuple):
    """What `fit` made of a file, and the notes that it printed."""

    preparation: _tables.Preparation
    columns: dict
    matrix: np.ndarray
    labels: list
    notes: str

    @property
    def kinds(self):
        return self.preparation.kinds

    def again(self, text, **reading):
        """The matrix that `predict` makes of another file."""
        Path("new.csv").write_text(text, "utf-8")
        names = [column.name for column in self.preparation.used]
        (table,) = _tables.chunks(Path("new.csv"), _tables.Layout(), names)
        notation = self.preparation.notation_for(table, reading)
        drift = _tables.Drift(self.preparation.used)
        typed = self.preparation.read(table[names], notation, drift)
        drift.report()
        return self.preparation.matrix(typed, slice(None))


@pytest.fixture(scope="session")
def read_file():
    """Reads a file as `keras-sae fit` does with these flags, and trains nothing."""

    def read_file(path, target, *flags):
        arguments = ["fit", str(path), "--target", target, "--out", "m.keras", *flags]
        notes = io.StringIO()
        with _options.printing_notes(notes):
            data = _training_data.read(cli._parse_arguments(arguments), needs_labels=True)
            table = _tables.read_training(
                data.x, data.y, task=data.task, unlabeled=None, **data.arguments
            )
        names = [column.name for column in table.preparation.used]
        columns = dict(zip(names, table.typed, strict=True))
        matrix = table.preparation.matrix(table.typed, slice(None))
        return Reading(table.preparation, columns, matrix, by_row(table.labels), notes.getvalue())

    return read_file


@pytest.fixture
def read(tmp_path, monkeypatch, read_file):
    """The same for a text or a file, in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def read(source, target, *flags):
        if not isinstance(source, Path):
            Path("data.csv").write_bytes(source.encode() if isinstance(source, str) else source)
            source = "data.csv"
        return read_file(source, target, *flags)

    return read


def by_row(labels):
    """Each row's class or first target, or None."""
    found = np.full(len(labels.known), None)
    if "classes" in labels.target:
        found[labels.known] = np.array(labels.target["classes"], object)[labels.values.argmax(1)]
    else:
        found[labels.known] = (labels.values + labels.target["center"])[:, 0]
    return found.tolist()
