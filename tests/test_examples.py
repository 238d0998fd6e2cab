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


@pytest.mark.pretrained
@pytest.mark.skipif(not os.environ.get("KERAS_SAE_TEXT"), reason="set KERAS_SAE_TEXT: Banking77")
def test_the_tutorial_s_commands_go_round_the_loop(tmp_path, monkeypatch):
    questions = pd.read_csv(Path(os.environ["KERAS_SAE_TEXT"]) / "banking77_train.csv")
    monkeypatch.chdir(tmp_path)
    # Twenty of its intents, so that the test is short.
    questions = questions[questions["category"].isin(sorted(set(questions["category"]))[::4])]
    questions = questions.drop_duplicates("text").sample(1000, random_state=0)
    tickets = pd.DataFrame({"id": [f"T-{number}" for number in range(1000)]})
    tickets["opened"] = pd.date_range("2026-01-01", periods=1000, freq="3h")
    tickets["text"] = questions["text"].to_numpy()
    tickets.to_csv("tickets.csv", index=False)
    truth = pd.Series(questions["category"].to_numpy(), tickets["id"])
    Path("classes.txt").write_text("\n".join(truth.unique()))
    sheets = []
    page = (ROOT / "docs" / "labeling.md").read_text("utf-8")
    for line in re.findall(r"^keras-sae (.*)", page.replace("\\\n", ""), re.M):
        words = shlex.split(line.replace("--count 154", "--count 40"))
        assert cli.main(words) == 0
        if words[0] == "suggest":  # the data set's own labels stand in for the user's
            sheet = pd.read_excel(words[-1], engine="calamine")
            sheets.append(sheet)
            sheet.assign(intent=truth[sheet["id"]].to_numpy()).to_excel(words[-1], index=False)
    assert pd.concat(sheets)["id"].nunique() == 180
    assert "100 random rows" in Path("report.html").read_text("utf-8")
    predictions = pd.read_csv("predictions.csv", index_col="id")
    is_right = predictions["prediction"] == truth
    is_taken = predictions["accepted"] & ~predictions["labeled"]
    assert is_right[predictions["labeled"]].sum() == 180
    assert is_taken.sum() > 400 and is_right[is_taken].mean() >= 0.95
