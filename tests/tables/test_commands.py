"""The `fit` and `predict` commands, on files as people save them."""

import csv
import gzip
import io
import os
import stat
import threading
import zipfile
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest

from keras_sae import _prediction, cli
from keras_sae._numerics import scores
from keras_sae._tables.io import grid
from keras_sae.estimators import SAEClassifier, SAERegressor
from keras_sae.labeling import _settings
from keras_sae.labeling._evidence import Evidence
from keras_sae.labeling._report.scores import class_scores
from tests.helpers import ROOT
from tests.tables.people import people

TABLE, LABELS, TRUTH = people()
TABLE["rank"] = LABELS
CLEAN = TABLE.to_csv(index=False)
FIT = ("fit", "data.csv", "--target", "rank", "--out", "model.keras")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Fitted with the defaults."""
    folder = tmp_path_factory.mktemp("model")
    (folder / "data.csv").write_text(CLEAN, "utf-8")
    path = folder / "model.keras"
    assert cli.main(["fit", str(folder / "data.csv"), "--target", "rank", "--out", str(path)]) == 0
    return path


@pytest.fixture(scope="module")
def clean_matrix(tmp_path_factory, read_file):
    path = tmp_path_factory.mktemp("clean") / "data.csv"
    path.write_text(CLEAN, "utf-8")
    return read_file(path, "rank").matrix


def frame(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


def test_fit_says_how_it_read_the_table_and_how_it_scores(run):
    said = run(CLEAN, *FIT, "--column", "member=ignore")
    assert "Numbers: height\n  Categories: town\n  Dates: joined\n" in said
    assert "Left out: id (an id), member (as asked), note (free text" in said
    assert "3 classes (low, mid, top), from 45 labeled and 45 unlabeled rows" in said
    assert "the commonest class    33.3%" in said


def test_predict_matches_the_estimator_whatever_the_chunks_and_the_columns_order(
    run, model, monkeypatch
):
    estimator = SAEClassifier.load(model)
    table = pd.concat([TABLE] * 3)
    monkeypatch.setattr(grid, "CHUNK_CELLS", 1)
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
    "a total of one column, and a source": CLEAN + ",,Total,,,,\nSource: the club\n",
    "recased categories": CLEAN.replace("Oslo", "OSLO", 3).replace("Malmö", "Malmo\u0308", 2),
    "recased labels": CLEAN.replace(",low", ",LOW ", 2),
    "day first": TABLE.to_csv(index=False, date_format="%d/%m/%Y"),
    "upper-case booleans": CLEAN.replace("True", "TRUE").replace("False", "FALSE"),
    **{mark: TABLE.to_csv(index=False, na_rep=mark) for mark in ("NA", "?", "#N/A", "null")},
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, clean_matrix, form):
    found = read(SAVED_AS[form], "rank")
    np.testing.assert_array_equal(found.matrix, clean_matrix)
    np.testing.assert_array_equal(found.columns["height"], TABLE["height"])
    assert found.labels == LABELS.tolist()


def read_sheet(path):
    return pd.read_excel(path, engine="calamine")


def zipped(path, table):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("inner.csv", table.to_csv(index=False))


def two_sheets(path, table):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Members"]}).to_excel(book, sheet_name="Cover", index=False)
        table.to_excel(book, sheet_name="Data", index=False, startrow=2)


WRITERS = {
    "data.csv.gz": lambda path, table: table.to_csv(path, index=False),
    "data.tsv.xz": lambda path, table: table.to_csv(path, index=False, sep="\t"),
    "data.csv.bz2": lambda path, table: table.to_csv(path, index=False),
    "data.zip": zipped,
    "data.txt": lambda path, t: t.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "data.jsonl": lambda path, t: t.to_json(path, orient="records", lines=True, date_format="iso"),
    "data.XLSX": lambda path, table: table.to_excel(path, index=False, engine="xlsxwriter"),
    "data.ods": lambda path, table: table.to_excel(path, index=False),
    "sheets.xlsx": two_sheets,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_kind_of_file_reads_as_csv(read, clean_matrix, name):
    WRITERS[name](Path(name), TABLE)
    found = read(Path(name), "rank")
    np.testing.assert_array_equal(found.matrix, clean_matrix)
    assert found.labels == LABELS.tolist()


def test_a_choice_of_sheets_is_not_guessed(read):
    with pd.ExcelWriter("data.xlsx") as book:
        TABLE.to_excel(book, sheet_name="May", index=False)
        TABLE[:60].to_excel(book, sheet_name="June", index=False)
    with pytest.raises(ValueError, match=r"May, June\. Say --sheet"):
        read(Path("data.xlsx"), "rank")
    assert len(read(Path("data.xlsx"), "rank", "--sheet", "june").labels) == 60


def test_a_large_file_reads_as_a_small_one(read, monkeypatch):
    text = pd.concat([TABLE] * 4).to_csv(index=False)
    expected = read(text, "rank").matrix
    monkeypatch.setattr(grid, "CHUNK_CELLS", 1)
    monkeypatch.setattr("keras_sae._tables.io.whole._CELLS_KEPT_AS_TEXT", 1000)
    np.testing.assert_array_equal(read(text, "rank").matrix, expected)
    with pytest.raises(ValueError, match="'tall' in line 362"):
        read(text + "1,tall,Oslo,True,2020-01-01,,low\n", "rank")


def test_limits_and_damage_get_a_clear_refusal(read, monkeypatch):
    Path("cut.csv.gz").write_bytes(gzip.compress(CLEAN.encode())[:-20])
    Path("whole.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    Path("not.xlsx").write_text(CLEAN)
    for name in ("cut.csv.gz", "not.xlsx"):
        with pytest.raises(ValueError, match="is damaged"):
            read(Path(name), "rank")
    monkeypatch.setattr("keras_sae._tables.io.streams._MOST_UNPACKED", 1000)
    with pytest.raises(ValueError, match="unpacks to more than"):
        read(Path("whole.csv.gz"), "rank")
    monkeypatch.setattr("keras_sae._tables.frames.MOST_CELLS", 100)
    with pytest.raises(ValueError, match="100 cells, the limit"):
        read(CLEAN, "rank")


@pytest.mark.slow
def test_predict_gives_a_row_for_each_and_keeps_ids_as_they_are(run, model):
    ids = ["+44 20 7946-0001", "", "=cmd()", "007"]
    table = TABLE[:4].assign(Phone=ids, a=1, b=2).rename(columns={"a": "twice", "b": "twice"})
    lines = table.to_csv(index=False).splitlines()
    lines[2] = "," * 9
    text = "\n".join([*lines, "Total,,,,,,,,,"])
    predict = ("predict", model, "data.csv", "--keep", "phone")
    assert frame(run(text, *predict))["Phone"].tolist() == [*ids[:2], "'=cmd()", "007"]
    assert frame(run(text, *predict, "--verbatim"))["Phone"].tolist() == ids
    for name, reader in (("out.xlsx", read_sheet), ("out.parquet", pd.read_parquet)):
        run(text, *predict, "--out", name, "--unfamiliarity")
        found = reader(name)
        assert found["Phone"].fillna("").tolist() == ids and "unfamiliarity" in found
        np.testing.assert_allclose(found.filter(like="prob").sum(axis=1), 1, atol=1e-5)
    assert "appears twice" in run(text, *predict[:4], "twice", fails=True)


@pytest.mark.slow
def test_out_follows_links_feeds_pipes_and_keeps_permissions(run, model):
    predict = ("predict", model, "data.csv", "--out")
    received = []
    expected = run(CLEAN, *predict[:3])
    Path("private.csv").touch(0o600)
    Path("link.csv").symlink_to("private.csv")
    run(CLEAN, *predict, "link.csv")
    assert Path("link.csv").is_symlink() and Path("private.csv").read_text() == expected
    assert stat.S_IMODE(os.stat("private.csv").st_mode) == 0o600
    os.mkfifo("pipe")
    reader = threading.Thread(target=lambda: received.append(Path("pipe").read_text()), daemon=True)
    reader.start()
    run(CLEAN, *predict, "pipe")
    reader.join(10)
    assert received == [expected] and Path("pipe").is_fifo()
    Path("model.keras").symlink_to("data.csv")
    assert "would overwrite" in run(CLEAN, *FIT, fails=True)
    Path("model.bin").write_bytes(model.read_bytes())
    assert run(CLEAN, "predict", "model.bin", "data.csv") == expected


def test_sigterm_leaves_nothing_behind(run, model, monkeypatch):
    monkeypatch.setattr(_prediction.ClassPredictor, "_frames", lambda *_: os.kill(os.getpid(), 15))
    with pytest.raises(SystemExit, match="143"):
        run(CLEAN, "predict", model, "data.csv", "--out", "out.csv")
    assert os.listdir() == ["data.csv"]


def test_parquet_gives_what_csv_does(run, model):
    TABLE.sample(frac=1).sort_index().to_parquet("data.parquet", index=True)
    assert run("", "predict", model, "data.parquet") == run(CLEAN, "predict", model, "data.csv")


@pytest.mark.slow
def test_a_table_with_no_header_is_matched_by_position(run):
    table = TABLE[["height", "rank", "town"]]
    whole, bare = (t.to_csv(index=False, header=False) for t in (table, table.iloc[:, ::2]))
    assert "Read 90 rows, with no header" in run(whole, *FIT[:3], "2", *FIT[4:])
    predict = ("predict", "model.keras", "data.csv")
    assert run(whole, *predict) == run(bare, *predict)
    assert (frame(run(bare, *predict))["prediction"] == TRUTH).mean() > 0.9


@pytest.mark.slow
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


def test_tags_go_from_suggest_to_predict(run):
    tags = {"low": "none", "mid": "tall", "top": "tall; giant"}
    text = TABLE.assign(rank=TABLE["rank"].map(tags)).to_csv(index=False)
    task = ("--task", "multilabel")
    sheet = frame(run(text, "suggest", "data.csv", "--target", "rank", *task, "--count", 5))
    assert set(sheet["id"]) <= set(TABLE["id"][TABLE["rank"].isna()].astype(str))
    assert "none for no tags" in run.errors
    said = run(text, *FIT, *task, "--report", "report.html")
    assert "Held-out micro-F1, by cross-validation over 45 labeled rows" in said
    assert "the commonest tags" in said
    assert "Each tag, weakest first" in Path("report.html").read_text("utf-8")
    out = frame(run(text, "predict", "model.keras", "data.csv"))
    assert list(out) == ["prediction", "probability_giant", "probability_tall"]
    expected = pd.Series(TRUTH).map({"low": "", "mid": "tall", "top": "giant; tall"})
    assert (out["prediction"] == expected.to_numpy()).mean() > 0.85


def test_the_scores_of_tags_by_hand():
    labels = np.array([[1, 1, 0], [1, 0, 0], [0, 0, 0]])
    predictions = np.array([[1, 0, 0], [0, 0, 0], [1, 0, 1]])
    rows = np.arange(3)
    tags = np.array(["a", "b", "c"])
    evidence = Evidence(
        "multilabel", "audit", False, rows, labels, predictions, predictions, np.ones(3), tags, []
    )
    assert class_scores(evidence) == [("a", 2, 0.5, 0.5, []), ("b", 1, 0, None, [])]
    assert evidence.score == pytest.approx(1 / 3)
    low, high = scores.micro_f1_interval(
        labels.repeat(99, 0), predictions.repeat(99, 0), np.ones(297)
    )
    assert 0.25 < low < 1 / 3 < high < 0.42


def test_a_file_of_classes(tmp_path):
    path = tmp_path / "classes.txt"
    path.write_bytes("\ufefflost card : Gone: for good\r\n\r\ncafé\r\n".encode())
    assert _settings.read_classes(path) == {"lost card": "Gone: for good", "café": ""}
    bad = {b"a\na: b": "Line 2 .* repeats", b": b": "no name", b"\n": "no class", b"\xe9": "UTF-8"}
    for content, message in bad.items():
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            _settings.read_classes(path)


@pytest.mark.pretrained
@pytest.mark.slow
@pytest.mark.tensorflow
def test_class_names_need_no_target_column(run):
    Path("classes.txt").write_text("weather: rain, sun and wind\nfood\n", "utf-8")
    weather = ["rain", "snow", "fog", "a storm", "sunshine", "frost"]
    food = ["pizza", "soup", "pasta", "a salad", "cheese", "bread"]
    frames = ["We will have {} again today", "I really do like {} a lot", "Is there any {} now"]
    texts = [sentence.format(word) for word in weather + food for sentence in frames]
    text = pd.DataFrame({"text": texts}).to_csv(index=False)
    named = ("--classes", "classes.txt", "--column", "text=text")
    assert len(frame(run(text, "suggest", *FIT[1:4], *named, "--count", 4))) == 4
    assert "no row has a label" in run(text, *FIT, *named, "--report", "report.html")
    assert "No row has a label" in Path("report.html").read_text("utf-8")
    out = frame(run(text, "predict", "model.keras", "data.csv"))
    assert (out["prediction"] == np.repeat(["weather", "food"], 18)).mean() > 0.85
    assert "would overwrite" in run(text, *FIT, *named, "--report", "classes.txt", fails=True)


def short_id(value):
    return value[:20] if isinstance(value, str) else ""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("rank", "ranks"), "no column 'rank'. Did you mean 'ranks'?"),
        (TABLE.assign(rank="").to_csv(), "No row has a label"),
        (TABLE.assign(rank="a").to_csv(), "one class only"),
        ("", "holds no table"),
        (CLEAN.replace("town", "id"), "Two columns are named 'id'"),
        (CLEAN + "7,5\n", "Line 92 has 2 cell(s)"),
        (CLEAN + '1,2,3,4,5,6,"low\n1,2,3,4,5,6,top\n', "line 92 is never closed"),
        ('a,rank\n"so,x\n1,y\nsay "hi",y\n', "line 2 is never closed"),
        ("rank" + ",x" * 10001, "the limit is 10,000"),
    ],
    ids=short_id,
)
def test_a_bad_file_gets_one_line(run, text, message):
    assert message in run(text, *FIT, fails=True)
    assert not Path("model.keras").exists()


UNCLEAR_MARK = 'x,rank\n"1,500",a\n"2,250",b\n'
UNCLEAR_ORDER = "x,rank\n01/02/2024,a\n03/04/2024,b\n"
UNCLEAR_LABEL = "x,rank\n1,None\n2,mild\n3,bad\n"


def days_since_1970(*dates):
    return np.array(dates, "datetime64[D]").astype(float)


@pytest.mark.parametrize(
    ("text", "message", "flags", "column", "values", "labels"),
    [
        (
            "x,rank\n" + "".join(f"{i},a\ntbd,b\ntbd,a\n" for i in range(8)),
            "'tbd'",
            ["--missing=tbd"],
            "x",
            np.ravel([[i, np.nan, np.nan] for i in range(8)]),
            ["a", "b", "a"] * 8,
        ),
        (
            "größe,rank\n1,früh\n2,5 €\n".encode("cp1252"),
            "--encoding",
            ["--encoding", "cp1252"],
            "größe",
            [1, 2],
            ["früh", "5 €"],
        ),
        (
            CLEAN.replace(",,", ",n.d.,", 1),
            "'n.d.' in line 6",
            ["--missing", "n.d."],
            "height",
            TABLE["height"],
            LABELS.tolist(),
        ),
        (UNCLEAR_MARK, "--decimal", ["--decimal", ","], "x", [1.5, 2.25], ["a", "b"]),
        (UNCLEAR_MARK, "--decimal", ["--decimal", "."], "x", [1500, 2250], ["a", "b"]),
        (
            UNCLEAR_ORDER,
            "--date-order",
            ["--date-order", "dmy"],
            "x",
            days_since_1970("2024-02-01", "2024-04-03"),
            ["a", "b"],
        ),
        (
            UNCLEAR_ORDER,
            "--date-order",
            ["--date-order", "mdy"],
            "x",
            days_since_1970("2024-01-02", "2024-03-04"),
            ["a", "b"],
        ),
        (
            UNCLEAR_LABEL,
            "may be a class",
            ["--unlabeled="],
            "x",
            [1, 2, 3],
            ["None", "mild", "bad"],
        ),
        (
            UNCLEAR_LABEL,
            "may be a class",
            ["--unlabeled=None"],
            "x",
            [1, 2, 3],
            [None, "mild", "bad"],
        ),
    ],
    ids=short_id,
)
def test_an_unclear_file_gets_one_line_and_a_flag_settles_it(
    run, read, text, message, flags, column, values, labels
):
    assert message in run(text, *FIT, fails=True)
    assert not Path("model.keras").exists()
    found = read(text, "rank", *flags)
    np.testing.assert_array_equal(found.columns[column], values)
    assert found.labels == labels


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


@pytest.mark.slow
@pytest.mark.tensorflow
def test_a_search_sets_the_network(run):
    said = run(CLEAN, *FIT, "--search", "1")
    chosen = SAEClassifier.load("model.keras").network
    assert f"noise={chosen['noise']}" in said


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "target", "rows", "classes", "kinds"),
    [
        ("penguins", "species", 344, 3, {"island": "category"}),
        ("german_credit", "default", 1000, 2, {}),
        ("bank_additional", "y", 4119, 2, {"age": "number"}),
        ("letter_recognition", "letter", 20000, 26, {}),
        ("breast_cancer_wdbc", "diagnosis", 569, 2, {"id": "ignore"}),
        ("winequality_red_decimal_comma", "quality", 1599, 6, {"fixed acidity": "number"}),
        ("horse_colic_noheader", "24", 300, 2, {"4": "number"}),
        ("concrete", "strength", 1030, None, {}),
        ("energy_efficiency", "heatload", 768, None, {}),
    ],
)
def test_published_tables_are_read_as_they_stand(name, target, rows, classes, kinds, read):
    path = ROOT.parent / "shared" / "data" / "tables" / f"{name}.csv"
    if not path.exists():
        pytest.skip("needs the published tables")
    found = read(path, target)
    assert len(found.matrix) == rows and kinds.items() <= found.kinds.items()
    if classes:
        assert len(set(found.labels)) == classes
    assert isinstance(found.labels[0], float) == (classes is None)


@pytest.mark.slow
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
    means = [column.parts[0].mean for column in estimator._record.preparation.used[::3]]
    assert means == pytest.approx([25, 1570], rel=0.1)


@pytest.mark.slow
def test_an_empty_last_column_shifts_nothing(run):
    run(TABLE[["rank", "height", "town"]].to_csv(index=False), *FIT)
    predict = ("predict", "model.keras", "data.csv")
    assert run("low,150,\ntop,180,\n", *predict) == run("height,town\n150,\n180,\n", *predict)
