"""Labels kept apart from their table find their rows again, and none is lost without a word."""

import io
import json
import shutil
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from python_calamine import CalamineWorkbook

from keras_sae import _tables
from keras_sae._utils.warnings import spelled
from keras_sae.cli import _flags
from keras_sae.estimators import SAEClassifier
from tests.helpers import ROOT
from tests.tables.conftest import state_of
from tests.tables.people import people
from tests.tables.test_commands import frame

TABLE, _, TRUTH = people()
TEXT = TABLE.to_csv(index=False)
RANK = dict(zip(TABLE["id"], TRUTH, strict=True))
SUGGEST = ("suggest", "data.csv", "--target", "rank")


def read(source, *flags):
    """What `fit` is to train on, and its notes."""
    if isinstance(source, pd.DataFrame):
        source.to_csv("data.csv", index=False)
        source = "data.csv"
    if "--target" not in flags:
        flags = (*flags, "--target", "rank")
    notes = io.StringIO()
    with spelled(_flags.FlagSpelling()), _flags.printing_notes(notes):
        data = state_of(source, *flags)
    return data, notes.getvalue()


def labels_by(column, data):
    return dict(zip(data.rows.cells[column][data.is_labeled], data.y[data.is_labeled], strict=True))


def of_rows(rows):
    return {str(number): RANK[number] for number in rows["id"]}


def filled_sheet(run, *flags, name="sheet.csv"):
    run(TEXT, *SUGGEST, "--count", 12, "--out", name, *flags)
    sheet = pd.read_csv(name)
    sheet["rank"] = sheet["id"].map(RANK)
    sheet.to_csv(name, index=False)
    return sheet


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def photos():
    for number in range(6):
        folder = Path("photos", "red" if number == 0 else "")
        folder.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (40, 30), (40 * number, 0, 0)).save(folder / f"shot {number}.png")


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.assign(channel="web"),
        lambda table: table[table.columns[::-1]],
        lambda table: table.drop(columns="member"),
        lambda table: table.rename(columns=str.upper).rename(columns={"ID": "id"}),
        lambda table: table.sample(frac=1, random_state=0).assign(week=2),
        lambda table: table.assign(height=table["height"].map("{:.3f}".format)),
    ],
)
def test_a_sheet_survives_next_week_s_export(run, change):
    sheet = filled_sheet(run)
    data, notes = read(change(TABLE), "--labels", "sheet.csv")
    assert labels_by("id", data) == of_rows(sheet)
    assert not notes


def test_a_sheet_survives_other_types_and_another_kind_of_file(run, monkeypatch):
    sheet = filled_sheet(run, "--column", "height=category")
    sheet[["rank", "row_key"]].to_csv("sheet.csv", index=False)
    monkeypatch.setattr("keras_sae._tables.io.whole._CELLS_KEPT_AS_TEXT", 0)  # as in a large table
    data, _ = read(TABLE, "--labels", "sheet.csv")
    assert data.rows.cells["height"].dtype == float
    assert labels_by("id", data) == of_rows(sheet)
    TABLE.astype({"id": str, "height": "float32"}).to_parquet("data.parquet")
    assert labels_by("id", read("data.parquet", "--labels", "sheet.csv")[0]) == of_rows(sheet)


@pytest.mark.parametrize("when", [(), ("suggest", "fit"), ("fit",)])
def test_an_edited_row_is_found_by_its_id_and_a_lost_one_is_named(run, when):
    flags = {command: ("--id", "id") if command in when else () for command in ("suggest", "fit")}
    sheet = filled_sheet(run, *flags["suggest"])
    table = TABLE[TABLE["id"] != sheet["id"][0]].copy()
    table.loc[table["id"] == sheet["id"][1], "note"] = "edited"
    data, notes = read(table, "--labels", "sheet.csv", *flags["fit"])
    assert labels_by("id", data) == of_rows(sheet[1:] if when else sheet[2:])
    assert ("gone: line 2." if when else "gone: line 2, line 3.") in notes


def test_no_label_goes_to_a_look_alike_or_silently_to_an_id_s_new_row(run):
    sheet = filled_sheet(run, "--id", "id")
    few_columns = TABLE[["town", "member"]]
    data, _ = read(few_columns, "--labels", "sheet.csv")
    assert data.is_labeled.tolist() == TABLE["id"].isin(sheet["id"]).tolist()
    with pytest.raises(ValueError, match="No label of"):
        read(few_columns[::-1], "--labels", "sheet.csv")
    renumbered = TABLE.assign(id=np.roll(TABLE["id"], 1))
    data, _ = read(renumbered, "--labels", "sheet.csv", "--id", "id")
    assert labels_by("note", data) == dict(zip(sheet["note"], sheet["rank"], strict=True))


def test_an_id_must_tell_the_rows_apart_and_is_no_feature():
    table = TABLE.assign(rank=TRUTH)
    assert read(table, "--id", "ID")[0].arguments["column_types"] == {"ID": "ignore"}
    assert len(read(pd.concat([table, table]), "--id", "id")[0].rows) == 180
    for name, message in (("town", "earlier row"), ("idd", "no column 'idd'"), ("rank", "both")):
        with pytest.raises(ValueError, match=message):
            read(table, "--id", name)


@pytest.mark.parametrize("name", ["format_4.csv", "format_5.csv"])
def test_stored_sheets_still_fit(name):
    folder = ROOT / "tests" / "fixtures" / "sheets"
    sheet = pd.read_csv(folder / name, dtype=str)
    sheet.assign(amount="spoiled", id="").to_csv("sheet.csv", index=False)  # so only the key tells
    table = pd.read_csv(folder / "table.csv", dtype=str)[::-1]
    data, _ = read(table.assign(week=2), "--target", "kind", "--labels", "sheet.csv")
    assert data.y.tolist() == ["even", "odd", "even", "odd"]


@pytest.mark.parametrize("added", [0, 3])
def test_identical_rows_each_get_their_own_label(run, added):
    table = pd.DataFrame({"text": ["same"] * 4 + ["other"], "size": 1})
    run(table.to_csv(index=False), *SUGGEST, "--audit", "--out", "sheet.csv")
    sheet = pd.read_csv("sheet.csv").sort_values("row_key").assign(rank=list("aabbc"))
    sheet.to_csv("sheet.csv", index=False)
    longer = pd.concat([pd.DataFrame({"text": ["new"] * added, "size": 2}), table])
    data, _ = read(longer, "--labels", "sheet.csv")
    assert sorted(data.y.dropna()) == list("aabbc")


def test_a_blank_or_a_mark_wipes_no_known_label():
    table = TABLE.assign(a=np.arange(90.0), b=np.nan)
    Path("more.csv").write_text(f"id,a,b\n{TABLE['id'][3]},,7\n{TABLE['id'][4]},n/a,8\n")
    data, _ = read(table, "--target", "a", "--target", "b", "--labels", "more.csv")
    assert data.y.dropna().astype(float).to_numpy().tolist() == [[3, 7], [4, 8]]


SOME = TABLE[10:22].assign(rank=TRUTH[10:22])
DOCCANO = pd.DataFrame({"id": TABLE["id"][:12].to_numpy(), "text": SOME["note"]})


@pytest.mark.parametrize("flags", [(), ("--id", "id")])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", SOME[["id", "rank"]].to_csv(index=False)),
        ("a.csv", SOME[["id", "rank"]].to_csv(index=False, header=False)),
        ("a.csv", SOME[["id", "rank"]].to_csv(index=False, header=["person", "answer"], sep=";")),
        ("a.csv", SOME[["rank", "note"]].to_csv(index=False, header=["Label", "message"])),
        ("a.csv", SOME[["id", "rank"]].assign(by="me").to_csv(index=False)),
        # doccano's own ids, which happen to be those of other rows.
        ("a.csv", DOCCANO.assign(label=SOME["rank"], Comments="").to_csv(index=False)),
        ("a.json", DOCCANO.assign(label=[[r] for r in SOME["rank"]]).to_json(orient="records")),
        (
            "a.jsonl",
            DOCCANO.assign(label=[[r] for r in SOME["rank"]]).to_json(orient="records", lines=True),
        ),
        # Label Studio's CSV.
        (
            "a.csv",
            DOCCANO.assign(annotator=1, lead_time=2.5, topic=SOME["rank"]).to_csv(index=False),
        ),
    ],
    ids=lambda value: value[:24],
)
def test_any_file_of_ids_or_texts_and_labels(name, content, flags):
    Path(name).write_text(content)
    data, notes = read(TABLE, "--labels", name, *flags)
    assert labels_by("id", data) == of_rows(SOME)
    assert "left out" not in notes


def test_ids_that_a_spreadsheet_unpadded_and_files_that_tell_no_row():
    Path("a.csv").write_text("id,rank\n7,low\n10,top\n")
    table = TABLE.assign(id=[f"{number:03}" for number in range(90)])
    assert labels_by("id", read(table, "--labels", "a.csv")[0]) == {"007": "low", "010": "top"}
    for content, message in (
        ("town,rank\nOslo,low\nBern,top\n", "No label of a.csv fits"),
        ("id,first,second\n7,low,top\n", "any of 'first', 'second'. Say --label-column"),
        ("id,rank,rank\n7,low,top\n", "two columns named 'rank'"),
    ):
        Path("a.csv").write_text(content)
        with pytest.raises(ValueError, match=message):
            read(table, "--labels", "a.csv")


def test_doccano_s_tags():
    DOCCANO[:3].assign(label=["a#b", "C#", ""], Comments="").to_csv("a.csv", index=False)
    data, _ = read(TABLE, "--labels", "a.csv", "--task", "multilabel")
    assert data.y.dropna().tolist() == [["a", "b"], ["C#"]]


def annotation(*choices, **more):
    return {"result": [{"from_name": "topic", "value": {"choices": list(choices)}}], **more}


def test_label_studio_s_export_by_majority_and_without_what_was_cancelled():
    answers = [
        [annotation("low"), annotation("low"), annotation("top")],
        [annotation("mid"), annotation("top", was_cancelled=True)],
        [{"result": []}],
        [],
    ]
    tasks = [
        {"id": number, "data": {"text": TABLE["note"][number]}, "annotations": given}
        for number, given in enumerate(answers)
    ]
    Path("a.json").write_text(json.dumps(tasks))
    data, notes = read(TABLE, "--labels", "a.json")
    assert data.y[:4].tolist() == ["low", "mid", None, None]
    assert "differing labels for 1 row" in notes and data.place(1) == "task 2 of a.json"
    data, _ = read(TABLE, "--labels", "a.json", "--task", "multilabel")
    assert data.y[:4].tolist() == [["low"], ["mid"], [], None]

    span = {"from_name": "name", "value": {"start": 0, "text": "call", "labels": ["verb"]}}
    for broken, message in (({"result": [span]}, "Task 1.*span"), (3, "Task 1.*not as")):
        Path("a.json").write_text(json.dumps([tasks[0] | {"annotations": [broken]}]))
        with pytest.raises(ValueError, match=message):
            read(TABLE, "--labels", "a.json")


@pytest.mark.parametrize("task", ["classification", "regression", "multilabel"])
def test_tasks_have_predictions_that_fit_their_interface_and_come_back(run, task):
    truth = {"classification": TRUTH, "multilabel": TRUTH + "; any", "regression": TABLE["height"]}
    table = TABLE.assign(rank=pd.Series(truth[task]).where(TABLE.index < 45))
    run(table.to_csv(index=False), *SUGGEST, "--task", task, "--count", 9, "--out", "tasks.json")
    tasks = json.loads(Path("tasks.json").read_text())
    interface = ElementTree.parse("tasks.xml")
    for one in tasks:
        (result,) = one["predictions"][0]["result"]
        control = interface.find(f"*[@name='{result['from_name']}']")
        shown = interface.find(f"*[@name='{result['to_name']}']")
        assert control.tag.lower() == result["type"] and control.get("toName") == result["to_name"]
        assert one["data"]["note"] in one["data"][shown.get("value").removeprefix("$")]
        assert set(result["value"].get("choices", [])) <= {item.get("value") for item in control}
        one["annotations"] = one.pop("predictions")
    Path("export.json").write_text(json.dumps(tasks))
    data, _ = read(table, "--task", task, "--labels", "export.json")
    rows = list(data.shown.index)
    assert len(rows) == 9 and min(rows) >= 45
    if task == "classification":
        assert (data.y.iloc[rows] == TRUTH[rows]).mean() > 0.8


def test_an_audit_s_tasks_show_no_prediction(run):
    text = TABLE.assign(rank=people()[1]).to_csv(index=False)
    run(text, *SUGGEST, "--audit", "--out", "tasks.json")
    assert {key for task in json.loads(Path("tasks.json").read_text()) for key in task} == {"data"}


def test_skipped_rows_do_not_come_back(run):
    sheet = filled_sheet(run)
    sheet.assign(rank=sheet["rank"][:6]).to_csv("sheet.csv", index=False)
    for flags in ((), ("--audit",)):
        again = frame(run(TEXT, *SUGGEST, "--labels", "sheet.csv", "--count", 90, *flags))
        assert set(again["id"].astype(int)) == set(TABLE["id"]) - set(sheet["id"])


def test_a_typo_is_named_where_it_is_and_refused_beside_classes(run):
    sheet = filled_sheet(run)
    sheet["rank"] = ["request_refund"] * 5 + ["requst_refund"] + ["lost_card"] * 6
    sheet.to_excel("sheet.xlsx", index=False)
    printed = run(TEXT, "fit", *SUGGEST[1:], "--labels", "sheet.xlsx", "--out", "m.keras")
    assert printed.count("'requst_refund' is nearly the same as 'request_refund'") == 1
    assert "See row 7 of sheet.xlsx." in printed
    Path("classes.txt").write_text("Request_Refund\nlost_card\n")
    with pytest.raises(ValueError, match=r"'requst_refund' \(perhaps 'Request_Refund'\) in row 7"):
        read(TABLE, "--labels", "sheet.xlsx", "--classes", "classes.txt")
    with pytest.warns(UserWarning, match="nearly the same"):
        SAEClassifier(steps=0).fit(TABLE[["height"]][:12], sheet["rank"])


@pytest.mark.parametrize(
    ("common", "rare", "is_typo"),
    [
        *[("request_refund", name, True) for name in ("requets_refund", "request refund")],
        *[("billing", name, True) for name in ("biling", "billling", "bulling")],
        *[("male", "female", False), ("cat", "car", False), ("class_1", "class_2", False)],
        *[("grade_a", "grade_b", False), ("stage II", "stage III", False), ("C", "C++", False)],
        *[("<=50K", ">50K", False), ("type O+", "type O-", False), ("Spam", "spam", False)],
    ],
)
def test_which_names_are_typos(common, rare, is_typo):
    assert _tables.find_typos([common, common, rare]) == [(rare, common)] * is_typo


def test_a_photo_s_label_follows_it_when_it_is_moved_renamed_or_retouched(run, photos):
    run("", "suggest", "photos", "--audit", "--out", "sheet.csv")
    sheet = pd.read_csv("sheet.csv")
    sheet.assign(label=sheet["path"].str[5]).to_csv("sheet.csv", index=False)
    Path("photos/2").mkdir()
    shutil.move("photos/shot 2.png", "photos/2/renamed.png")
    Image.new("RGB", (9, 9)).save("photos/shot 3.png")
    data, notes = read("photos", "--labels", "sheet.csv")
    assert data.y.tolist() == ["1", "3", "4", "5", "2", "red"] and not notes


def test_photos_by_their_names(photos):
    names = [
        "shot 1.png",
        r"C:\photos\shot 2.png",
        "/data/upload/3/0a1b2c3d-shot%203.png",
        "shot 4",
    ]
    pd.DataFrame({"image": names, "choice": list("abcd")}).to_csv("a.csv", index=False)
    assert read("photos", "--labels", "a.csv")[0].y.tolist() == [*"abcd", None, "red"]


def test_a_workbook_has_the_photos_a_list_of_classes_and_wrapped_text(run, photos):
    Path("photos/shot 5.png").write_text("broken")
    Path("classes.txt").write_text("red\n=dark, or black\n")
    run("", "suggest", "photos", "--audit", "--classes", "classes.txt", "--out", "sheet.xlsx")
    book = CalamineWorkbook.from_path("sheet.xlsx")
    classes = book.get_sheet_by_name("classes", load_merged_cells=False)
    assert classes.to_python() == [["red"], ["=dark, or black"]]
    with zipfile.ZipFile("sheet.xlsx") as archive:
        assert sum(name.startswith("xl/media/") for name in archive.namelist()) == 4
        cells = archive.read("xl/worksheets/sheet1.xml").decode()
        assert 'sqref="A2:A6"' in cells and "classes!$A$1:$A$2" in cells
        assert b'wrapText="1"' in archive.read("xl/styles.xml")
    data, notes = read("photos", "--target", "label", "--labels", "sheet.xlsx")
    assert "no label filled in" in notes and data.is_audit.sum() == 5
