import csv
import functools
import io
import os
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest

from keras_sae import cli
from keras_sae.cli import _fit, _reading
from keras_sae.estimators import SAEClassifier, SAERegressor
from tests.helpers import ROOT
from tests.tables.people import people

TABLE, LABELS, TRUTH = people()
TABLE["rank"] = LABELS
CLEAN = TABLE.to_csv(index=False)
FIT = ("fit", "data.csv", "--target", "rank", "--out", "model.keras")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command on `text`, in a folder of its own, and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    for kind in (SAEClassifier, SAERegressor):
        monkeypatch.setattr(_fit, kind.__name__, functools.partial(kind, steps=0))

    def run(text, *arguments, fails=False):
        Path("data.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        status = cli.main(list(map(str, arguments)))
        out, error = capsys.readouterr()
        assert status == fails, error
        assert not fails or error.rpartition("]\n")[2].count("\n") == 1  # after any progress
        return error if fails else out

    return run


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Fitted with the defaults."""
    folder = tmp_path_factory.mktemp("model")
    (folder / "data.csv").write_text(CLEAN, "utf-8")
    path = folder / "model.keras"
    assert cli.main(["fit", str(folder / "data.csv"), "--target", "rank", "--out", str(path)]) == 0
    return path


def frame(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


def fitted_on(run, monkeypatch, text, *arguments):
    """What the estimator would be given."""
    seen = []

    def stop(self, x, y):
        seen.append((x.loc[:, [self.column_types[name] != "ignore" for name in x]], y))
        raise ValueError

    monkeypatch.setattr(SAEClassifier, "fit", stop)
    monkeypatch.setattr(SAERegressor, "fit", stop)
    error = run(text, *FIT, *arguments, fails=True)
    assert seen, error
    return seen[0][0].reset_index(drop=True), seen[0][1].tolist()


def test_fit_says_how_it_read_the_table_and_how_it_scores(run):
    said = run(CLEAN, *FIT, "--column", "member=ignore")
    assert "Numbers: height\n  Categories: town\n  Dates: joined\n" in said
    assert "Left out: id (an id), member (as asked), note (free text" in said
    assert "3 classes (low, mid, top), from 45 labeled and 45 unlabeled rows" in said
    assert "the commonest class    33.3%" in said


def test_predict_matches_the_estimator_whatever_the_chunks_and_the_columns_order(
    run, model, monkeypatch
):
    estimator, table = SAEClassifier.load(model), pd.concat([TABLE] * 3)
    monkeypatch.setattr(_reading, "_CHUNK_CELLS", 1)
    text = table.iloc[:, -2::-1].to_csv(index=False)
    out = frame(run(text, "predict", model, "data.csv", "--codes", "--keep", "id"))
    assert out["id"].tolist() == table["id"].astype(str).tolist()
    assert (out["prediction"][:90] == TRUTH).mean() > 0.95
    for start, expected in (("prob", estimator.predict_proba), ("code", estimator.transform)):
        np.testing.assert_allclose(out.filter(like=start).astype(float), expected(table), atol=1e-4)
    assert run(CLEAN.splitlines()[0], "predict", model, "data.csv").count("\n") == 1


SAVED_AS = {
    "semicolons and decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=",", quoting=csv.QUOTE_ALL),
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,,,,\n\n", 3),
    "title": "Members, by rank\nExported in May,,,,,,\n\n" + CLEAN,
    "spaces": CLEAN.replace(",", ", ").replace("\n", " \n").replace("Oslo", "Oslo "),
    "short unlabeled rows": CLEAN.replace(",\n", "\n"),
    "a delimiter after each row": CLEAN.replace("\n", ",\n"),
    "a name in capitals": CLEAN.replace("rank", "RANK"),
    "totals": CLEAN + f",{TABLE['height'].sum():.1f},,,Total,,\n",
    "day first": TABLE.to_csv(index=False, date_format="%d/%m/%Y"),
    "upper-case booleans": CLEAN.replace("True", "TRUE").replace("False", "FALSE"),
    **{mark: TABLE.to_csv(index=False, na_rep=mark) for mark in ("NA", "?", "#N/A", "null")},
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(run, monkeypatch, form):
    (x, y), (clean, _) = (fitted_on(run, monkeypatch, text) for text in (SAVED_AS[form], CLEAN))
    pd.testing.assert_frame_equal(x, clean)
    np.testing.assert_array_equal(x["height"], TABLE["height"])
    assert y == LABELS.tolist()


def test_parquet_gives_what_csv_does(run, model):
    TABLE.sample(frac=1).sort_index().to_parquet("data.parquet", index=True)
    assert run("", "predict", model, "data.parquet") == run(CLEAN, "predict", model, "data.csv")


def test_a_table_with_no_header_is_matched_by_position(run):
    table = TABLE[["height", "rank", "town"]]
    whole, bare = (t.to_csv(index=False, header=False) for t in (table, table.iloc[:, ::2]))
    assert "Read 90 rows, with no header" in run(whole, *FIT[:3], "2", *FIT[4:])
    predict = ("predict", "model.keras", "data.csv")
    assert run(whole, *predict) == run(bare, *predict)
    assert (frame(run(bare, *predict))["prediction"] == TRUTH).mean() > 0.9


def test_labels_stay_as_typed_and_never_become_formulas(run):
    text = CLEAN.replace(",low", ",=1+1").replace(",mid", ",007").replace(",top", ",-2")
    run(text, *FIT)
    out = frame(run(text, "predict", "model.keras", "data.csv", "--keep", "rank"))
    assert set(out["prediction"]) == {"'=1+1", "007", "-2"} == set(out["rank"]) - {""}


def test_several_targets_are_a_regression(run):
    text = TABLE.assign(rank=TABLE["height"] * 2 + 1e7, half=TABLE["height"] / 2).to_csv()
    assert "Regression, from 88 labeled" in run(text, *FIT, "--target", "half")
    run(text, "predict", "model.keras", "data.csv", "--out", "out.csv")
    errors = pd.read_csv("out.csv")["prediction_rank"] - (TABLE["height"] * 2 + 1e7)
    assert errors.abs().max() < 1


@pytest.mark.parametrize(
    ("text", "message", "flags"),
    [
        (CLEAN.replace("rank", "ranks"), "no column 'rank'. Did you mean 'ranks'?", None),
        (TABLE.assign(rank="").to_csv(), "No row has a label", None),
        (TABLE.assign(rank="a").to_csv(), "one class only", None),
        ("", "holds no table", None),
        (CLEAN.replace("town", "id"), "Two columns are named 'id'", None),
        (CLEAN + "Total,5\n", "Line 92 has 2 cell(s)", None),
        (CLEAN + '1,2,3,4,5,6,"low\n1,2,3,4,5,6,top\n', "line 92 is never closed", None),
        ('a\trank\n"so\tx\n1\ty\n2\tx\n5"\ty\n', "takes in the rows below", None),
        (
            "x,rank\n" + "".join(f"{i},a\ntbd,b\ntbd,a\n" for i in range(8)),
            "'tbd'",
            ["--missing=tbd"],
        ),
        ("rank" + ",x" * 10001, "the limit is 10,000", None),
        (CLEAN.encode("cp1252"), "--encoding", ["--encoding", "cp1252"]),
        (CLEAN.replace(",,", ",n.d.,", 1), "'n.d.' in line 6", ["--missing", "n.d."]),
        ('x,rank\n"1,500",a\n"2,250",b\n', "--decimal", ["--decimal", ","]),
        ("x,rank\n01/02/2024,a\n03/04/2024,b\n", "--date-order", ["--date-order", "dmy"]),
        ("x,rank\n1,None\n2,mild\n3,bad\n", "may be a class", ["--unlabeled="]),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_or_unclear_file_gets_one_line_and_a_flag_settles_it(
    run, monkeypatch, text, message, flags
):
    assert message in run(text, *FIT, fails=True)
    assert not Path("model.keras").exists()
    if flags:
        assert len(fitted_on(run, monkeypatch, text, *flags)[0]) > 1


def test_a_failure_leaves_existing_files_whole(run, model, monkeypatch):
    def interrupted(self, path):
        Path(path).write_text("half")
        raise OSError("No space left on device")

    for name in ("model.keras", "out.csv"):
        Path(name).write_text("old")
    monkeypatch.setattr(keras.Model, "save", interrupted)
    assert "No space left" in run(CLEAN, *FIT, fails=True)
    lacking = TABLE.drop(columns="town").to_csv()
    error = run(lacking, "predict", model, "data.csv", "--out", "out.csv", fails=True)
    assert "lacks the column 'town'" in error
    assert "damaged" in run(CLEAN, "predict", "model.keras", "data.csv", fails=True)
    assert Path("model.keras").read_text() == Path("out.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["data.csv", "model.keras", "out.csv"]


@pytest.mark.tensorflow
def test_a_search_sets_the_network(run):
    said = run(CLEAN, *FIT, "--search", "1")
    chosen = SAEClassifier.load("model.keras").network
    assert f"noise={chosen['noise']}" in said


@pytest.mark.parametrize(
    ("name", "target", "expected"),
    [
        ("penguins", "species", "344 rows"),
        ("german_credit", "default", "2 classes (1, 2)"),
        ("bank_additional", "y", "2 classes (no, yes)"),
        ("letter_recognition", "letter", "26 classes"),
        ("breast_cancer_wdbc", "diagnosis", "Left out: id"),
        ("winequality_red_decimal_comma", "quality", "Numbers: fixed acidity"),
        ("horse_colic_noheader", "24", "300 rows, with no header"),
        ("concrete", "strength", "Regression"),
        ("energy_efficiency", "heatload", "Regression"),
    ],
)
def test_published_tables_are_read_as_they_stand(name, target, expected, run, monkeypatch, capsys):
    path = ROOT.parent / "shared" / "data" / "tables" / f"{name}.csv"
    if not path.exists():
        pytest.skip("needs the published tables")

    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(SAEClassifier, "fit", stop)
    monkeypatch.setattr(SAERegressor, "fit", stop)
    assert cli.main(["fit", str(path), "--target", target, "--out", "model.keras"]) == 130
    assert expected in capsys.readouterr().out


def test_the_estimator_reads_a_table_as_the_command_did(run):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "mass_index": np.where(np.arange(60) % 9, rng.normal(25, 3, 60).round(2), -999),
            "pain": rng.choice(["None", "Mild"], 60),
            "zip": rng.choice(["02134", "90210"], 60),
            "km": rng.choice(["950", "1.500", "2.250"], 60),
        }
    )
    table["rank"] = rng.normal(size=60) + (table["pain"] == "None") + (table["zip"] < "1")
    text = table.to_csv(index=False, sep=";", decimal=",", float_format="%.2f")
    assert "Numbers: mass_index, km" in run(
        text, *FIT, "--missing=-999", "--column", "zip=category"
    )
    said = frame(run(text, "predict", "model.keras", "data.csv"))["prediction"].astype(float)
    estimator = SAERegressor.load("model.keras")
    read = pd.read_csv("data.csv", sep=";", decimal=",", dtype={"km": str})
    np.testing.assert_allclose(estimator.predict(read), said, atol=1e-5)
    means = [column["parts"][0]["mean"] for column in estimator._preparation.used[::3]]
    assert means == pytest.approx([25, 1570], rel=0.1)


def test_an_empty_last_column_shifts_nothing(run):
    run(TABLE[["rank", "height", "town"]].to_csv(index=False), *FIT)
    predict = ("predict", "model.keras", "data.csv")
    assert run("low,150,\ntop,180,\n", *predict) == run("height,town\n150,\n180,\n", *predict)
