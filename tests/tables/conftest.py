import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from keras_sae import cli, tables
from keras_sae.cli import _fit
from keras_sae.estimators import SAEClassifier, SAERegressor, _base


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, small_forest):
    """Runs a command on `text`, in a folder of its own, and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    for kind in (SAEClassifier, SAERegressor):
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
    preparation: tables.Preparation
    columns: dict
    matrix: np.ndarray
    labels: list
    said: str

    @property
    def kinds(self):
        return {column.name: column.kind for column in self.preparation.columns}

    def again(self, text, **reading):
        """The matrix that `predict` makes of another file."""
        Path("new.csv").write_text(text, "utf-8")
        names = [column.name for column in self.preparation.used]
        (table,) = tables.without_footer(tables.chunks(Path("new.csv"), tables.Layout(), names))
        notation = self.preparation.notation_for(table, reading)
        drift = tables.Drift(self.preparation.used)
        typed = self.preparation.read(table[names], notation, drift)
        drift.report()
        return self.preparation.matrix(typed, slice(None))


@pytest.fixture
def read(tmp_path, monkeypatch, capsys):
    """Runs `fit` on a text or a file up to where training starts, and returns what it read."""
    monkeypatch.chdir(tmp_path)

    def read(source, target, *flags):
        seen, learn = {}, tables.learn

        def stop(known, values, *_):
            seen["labels"] = known, values
            raise KeyboardInterrupt

        def summary(self, labels):
            seen["target"] = labels.target
            return ""

        if not isinstance(source, Path):
            Path("data.csv").write_bytes(source.encode() if isinstance(source, str) else source)
            source = "data.csv"
        with monkeypatch.context() as patch:
            patch.setattr(
                tables, "learn", lambda *a, **k: seen.setdefault("learnt", learn(*a, **k))
            )
            patch.setattr(_base._ensemble, "rows_to_use", stop)
            for kind in (SAEClassifier, SAERegressor):
                patch.setattr(kind, "_summary", summary)
            status = cli.main(["fit", str(source), "--target", target, "--out", "m.keras", *flags])
        said, errors = capsys.readouterr()
        if status != 130:
            raise ValueError(errors)
        (preparation, typed, *_), (known, values) = seen["learnt"], seen["labels"]
        labels, target = np.full(len(known), None), seen["target"]
        if "classes" in target:
            labels[known] = np.array(target["classes"], object)[values.argmax(1)]
        else:
            labels[known] = (values + target["center"])[:, 0]
        columns = {c.name: values for c, values in zip(preparation.used, typed, strict=True)}
        matrix = preparation.matrix(typed, slice(None))
        return Reading(preparation, columns, matrix, labels.tolist(), said)

    return read
