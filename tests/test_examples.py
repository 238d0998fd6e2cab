"""The scripts in `examples/`, and the tutorial."""

import os
import re
import runpy
import shlex
from pathlib import Path

import pandas as pd
import pytest

from keras_sae import cli
from tests.helpers import ROOT

pytestmark = [pytest.mark.tensorflow, pytest.mark.slow]


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(f"{ROOT}/examples/{name}.py")


@pytest.mark.pretrained
def test_text(example):
    found = example("text")
    assert found["classifier"].predict(found["new"]).tolist() == ["billing", "delivery", "account"]


@pytest.mark.pretrained
def test_photos(example):
    example("photos")
    rows = pd.read_csv("photos.csv")
    assert len(rows) == 12
    assert rows["prediction"].tolist() == rows["path"].str.extract(r"(\w+)_\d")[0].tolist()


def test_time_series(example):
    assert example("time_series")["accuracy"] > 0.8


def test_anomalies(example, capsys):
    example("anomalies")
    assert float(capsys.readouterr().out.split()[-1]) > 0.7


@pytest.fixture
def truth(tmp_path, monkeypatch):
    """It writes the tutorial's files, from twenty of Banking77's intents, to be short."""
    if not os.environ.get("KERAS_SAE_TEXT"):
        pytest.skip("set KERAS_SAE_TEXT: Banking77")
    questions = pd.read_csv(Path(os.environ["KERAS_SAE_TEXT"]) / "banking77_train.csv")
    monkeypatch.chdir(tmp_path)
    questions = questions[questions["category"].isin(sorted(set(questions["category"]))[::4])]
    questions = questions.drop_duplicates("text").sample(700, random_state=0)
    tickets = pd.DataFrame({"id": [f"T-{number}" for number in range(700)]})
    tickets["opened"] = pd.date_range("2026-01-01", periods=700, freq="3h")
    tickets["text"] = questions["text"].to_numpy()
    tickets.to_csv("tickets.csv", index=False)
    Path("classes.txt").write_text("\n".join(questions["category"].unique()))
    return pd.Series(questions["category"].to_numpy(), tickets["id"])


def label_the_sheets(truth):
    """The data set's own labels stand in for the user's."""
    for path in Path().glob("*.xlsx"):
        sheet = pd.read_excel(path, engine="calamine")
        sheet.assign(intent=truth[sheet["id"]].to_numpy()).to_excel(path, index=False)


def follow_the_commands(page, truth):
    lines = re.findall(r"^keras-sae (.*)", page, re.M)
    assert len(lines) == 6
    for line in lines:
        assert cli.main(shlex.split(line)) == 0
        label_the_sheets(truth)
    assert "100 random rows" in Path("report.html").read_text("utf-8")


def follow_the_script(page, truth):
    script = re.search(r"```python title.*?\n(.*?)```", page, re.S)[1]
    exec(script, {"input": lambda prompt: label_the_sheets(truth)})


@pytest.mark.pretrained
@pytest.mark.parametrize("follow", [follow_the_commands, follow_the_script])
def test_the_tutorial_ends_in_accepted_answers(follow, truth):
    follow((ROOT / "docs" / "labeling.md").read_text("utf-8").replace("154", "60"), truth)
    predictions = pd.read_csv("predictions.csv", index_col="id")
    is_right = predictions["prediction"] == truth
    is_taken = predictions["accepted"] & ~predictions["labeled"]
    assert is_right[predictions["labeled"]].sum() == 160
    assert is_taken.sum() > 250 and is_right[is_taken].mean() >= 0.95
