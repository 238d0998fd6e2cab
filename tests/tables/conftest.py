import functools
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from keras_sae import _tables, cli, estimators
from keras_sae._utils.warnings import spelled
from keras_sae.cli import _flags, _projects
from keras_sae.estimators import SAEClassifier, SAEMultiLabelClassifier, SAERegressor
from keras_sae.labeling import _fitting


@pytest.fixture
def quick_fits(tmp_path, monkeypatch, small_forest):
    """Projects and commands fit small models, in a folder of their own."""
    monkeypatch.chdir(tmp_path)
    for kind in (SAEClassifier, SAEMultiLabelClassifier, SAERegressor):
        quick = functools.partial(kind, steps=0, network={"units": 4})
        monkeypatch.setattr(estimators, kind.__name__, quick)


@pytest.fixture
def run(quick_fits, capsys):
    """Runs a command on `text`, and returns what it printed."""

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
        layout = _tables.Layout()
        (table,) = _tables.chunks(Path("new.csv"), layout, names)
        notation = self.preparation.notation_for(_tables.Origin("", layout.delimiter), reading)
        drift = _tables.Drift(self.preparation.used)
        typed = self.preparation.read(table[names], notation, drift)
        drift.report()
        return self.preparation.matrix(typed, slice(None))


def state_of(path, *flags):
    """What `keras-sae fit` is to train on, with these flags."""
    options = cli._parse_arguments(["fit", str(path), *flags])
    state = _projects.to_train(options, needs_labels=True, opens_photos=False).ledger.state()
    _fitting.check(state)
    return state


@pytest.fixture(scope="session")
def read_file():
    """Reads a file as `keras-sae fit` does with these flags, and trains nothing."""

    def read_file(path, target, *flags):
        notes = io.StringIO()
        with spelled(_flags.FlagSpelling()), _flags.printing_notes(notes):
            state = state_of(path, "--target", target, *flags)
            table = _tables.read_training(
                state.rows.table, state.y, task=state.task, unlabeled=None, **state.arguments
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
