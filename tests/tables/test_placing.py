"""A label lands on a row only with proof, and a file's labels are the ones that it means."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from keras_sae import _tables
from keras_sae._utils.warnings import sent_to
from keras_sae.labeling import Project
from tests.tables.test_label_files import labels_by, read

pytestmark = [
    pytest.mark.usefixtures("quick_fits"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

WORDS = [
    "card",
    "fee",
    "late",
    "lost",
    "refund",
    "parcel",
    "broken",
    "login",
    "twice",
    "abroad",
    "limit",
    "cash",
]


def tickets(rows=60, seed=0, ids=None):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": [str(number) for number in ids or range(1, rows + 1)],
            "town": rng.choice(["Oslo", "Bern"], rows),
            "amount": rng.uniform(1, 999, rows).round(2).astype(str),
            "text": [" ".join(rng.choice(WORDS, 7)) for _ in range(rows)],
        }
    )


TABLE = tickets()


def sheet_of(table, count=20, folder="p", **options):
    """An audit, in which each row's label is the number of that row."""
    project = Project.create(folder, table, target="rank", **options)
    rows = project.audit(count)
    project.write_sheet(rows, f"{folder}.csv")
    sheet = pd.read_csv(f"{folder}.csv", dtype=str)
    return sheet.assign(rank=[f"row {n}" for n in project.rows.index.get_indexer(rows.index)])


def placed(table, file, *flags, column="id", name="a.csv"):
    if isinstance(file, pd.DataFrame):
        file = file.to_csv(index=False)
    Path(name).write_text(file, "utf-8")
    return labels_by(column, read(table, "--labels", name, *flags)[0])


@pytest.mark.parametrize("moves", ["sorted", "shifted"])
@pytest.mark.parametrize("flags", [(), ("--id", "id")])
def test_a_sheet_that_moved_without_its_keys_is_refused(moves, flags):
    sheet = sheet_of(TABLE, id="id")
    moved = sheet.sort_values("text") if moves == "sorted" else sheet[1:]
    with pytest.raises(ValueError, match="sorted or shifted without its row_key"):
        placed(TABLE, moved.assign(row_key=sheet["row_key"].to_numpy()[: len(moved)]), *flags)
    found = placed(TABLE, moved.drop(columns="row_key"), *flags)
    assert found == dict(zip(moved["id"], moved["rank"], strict=True))


def test_ids_that_a_spreadsheet_rounded_place_nothing_by_themselves():
    table = tickets(ids=range(4111111111111100, 4111111111111160))
    rounded = table.assign(rank=table["text"], id=table["id"].str[:15] + "0")[3:43]
    with pytest.raises(ValueError, match="dropped digits of 'id'"):
        placed(table, rounded[["id", "rank"]], "--id", "id")
    found = placed(table, rounded[["id", "text", "rank"]], "--id", "id", column="text")
    assert found == {text: text for text in rounded["text"]}
    assert len(placed(table, table.assign(rank="a")[["id", "rank"]], "--id", "id")) == 60


def test_an_audit_does_not_fit_a_table_whose_ids_start_afresh():
    sheet = sheet_of(TABLE, id="id")
    for file in (sheet, sheet.drop(columns="row_key"), sheet[["rank", "row_key"]]):
        with pytest.raises(ValueError, match="ids start afresh"):
            placed(tickets(seed=1), file, "--id", "id")


def test_zeros_before_an_id_are_restored_only_where_one_row_fits():
    table = tickets(4, ids=["0007", "000007", "0012", "13"])
    assert placed(table, "id,rank\n7,a\n12,b\n13,c\n", "--id=id") == {"0012": "b", "13": "c"}
    assert placed(table, "id,rank\n000007,a\n00012,b\n", "--id=id") == {"000007": "a"}


def test_a_counter_is_no_id():
    table = TABLE.rename(columns={"id": "ticket"})
    some = table.assign(rank=table["text"]).sample(20, random_state=0)
    expected = dict(zip(some["ticket"], some["rank"], strict=True))
    with_index = some[["ticket", "rank"]].reset_index(drop=True).to_csv()
    export = some.assign(annotation_id=range(1, 21), annotator=1, id=range(1, 21))
    for file in (with_index, export, export.drop(columns="ticket")):
        assert placed(table, file, "--id=ticket", column="ticket") == expected
    for file in (
        some[["rank"]].assign(n=range(1, 21)),
        some["rank"].reset_index(drop=True).to_csv(),
    ):
        with pytest.raises(ValueError, match=r"No label of|no column"):
            placed(table, file, "--id=ticket")


def test_a_text_that_two_rows_share_names_neither():
    table = TABLE.assign(text=TABLE["text"].mask(TABLE.index == 1, TABLE["text"][0]))
    Path("a.csv").write_text(table[1:4].assign(rank="a")[["text", "rank"]].to_csv(index=False))
    data, notes = read(table, "--labels=a.csv")
    assert list(labels_by("id", data)) == ["3", "4"] and "left out" in notes and "line 2." in notes


def make_photos(*names):
    for number, name in enumerate(names):
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), (9 * number, 0, 0)).save(Path("photos", name))


def test_photos_go_by_their_names_as_label_studio_changes_them():
    make_photos("1.png", "2.png", "my cat (2).png", "a b.png", "a_b.png", "dogs/9.png")
    names = ["2.png", "my_cat_2.png", "a_b.png"]
    export = pd.DataFrame({"image": [f"/data/upload/3/0a1b2c3d-{name}" for name in names]})
    export = export.assign(annotation_id=[1, 2, 3], annotator=1, id=[1, 2, 3], choice=list("xyz"))
    found = placed("photos", export, column="path")
    assert found == {"2.png": "x", "my cat (2).png": "y", "dogs/9.png": "dogs"}
    found = placed(
        "photos", "file,rank\ncats/9.png,x\nx/1.png,y\ny/1.png,z\n2.png,w\n", column="path"
    )
    assert found == {"2.png": "w", "dogs/9.png": "dogs"}


def test_a_folder_takes_a_target_for_each_tag():
    make_photos("a.jpg", "b.jpg")
    Path("a.csv").write_text("filename, early, late\na.jpg, 1, 0\nb.jpg, 1, 1\n")
    flags = ("--task=multilabel", "--target", "early", "--target", "late", "--labels=a.csv")
    assert read("photos", *flags)[0].y.to_dict("list") == {"early": [1, 1], "late": [0, 1]}


@pytest.mark.parametrize(
    "expected",
    [
        {
            "cat/1.png": "cat",
            "Unlabeled/2.png": "",
            "unlabeled/cat/3.png": "",
            "test/4.png": "test",
        },
        {"train/cat/1.png": "cat", "test/cat/2.png": "cat!", "val/dog/3.png": "dog!"},
        {"cat/1.png": "cat", "train/2.png": "", "test/cat/3.png": "cat!"},
        {"cat/train/1.png": "cat", "cat/test/2.png": "cat!"},
        {"bus/1.png": "bus", "train/2.png": "train"},
    ],
)
def test_folders_that_are_no_classes(expected):
    """A photo that is held out has a ! after its label."""
    make_photos(*expected)
    table = _tables.photos(Path("photos"))
    marks = np.where(_tables.are_held_out(table["path"].tolist()), "!", "")
    assert (table["label"] + marks).to_dict() == expected


@pytest.mark.slow
@pytest.mark.pretrained
def test_a_test_folder_is_held_out_and_scores_the_model():
    for split, count in (("train", 4), ("test", 3)):
        for name, colour in (("red", (200, 0, 0)), ("blue", (0, 0, 200))):
            for number in range(count):
                Path("photos", split, name).mkdir(parents=True, exist_ok=True)
                size = (32 + count, 32 + 9 * number)
                image = Image.new("RGB", size, tuple(part + 9 * number + count for part in colour))
                image.save(f"photos/{split}/{name}/{number}.png")
    project = Project.create("p", "photos")
    assert len(project.fit().labels_) == 8
    evaluation = project.evaluate()
    assert (evaluation.source, evaluation.labels, evaluation.score) == ("test folder", 6, 1)
    Path("later").mkdir()
    Image.new("RGB", (32, 32), (220, 10, 10)).save("later/0.png")
    assert project.add_rows("later") == 1 and project.add_rows("photos") == 0
    assert project.predict().loc["../later/0.png", "prediction"] == "red"


@pytest.mark.parametrize("other", ["label", "second opinion"])
def test_two_columns_that_may_be_the_labels_are_not_chosen_between(other):
    file = f"id,rank,{other}\n1,a,b\n2,b,b\n3,,a\n"
    with pytest.raises(ValueError, match=f"any of 'rank', '{other}'. Say --label-column"):
        placed(TABLE, file)
    assert placed(TABLE, file, "--label-column", other) == {"1": "b", "2": "b", "3": "a"}
    assert placed(TABLE, f"id,rank,{other}\n1,a,A\n2,b,\n") == {"1": "a", "2": "b"}


def test_votes_count_answers_and_not_spellings():
    votes = "id,rank\n1,card fee\n1,Card  Fee\n1,CARD FEE\n1,late\n1,late\n"
    assert placed(TABLE, votes)["1"].lower() == "card fee"
    votes = "id,rank\n1,a; b\n1,b;a\n1,c\n"
    assert sorted(placed(TABLE, votes, "--task=multilabel")["1"]) == ["a", "b"]


def test_a_workbook_has_a_tab_for_each_labeler():
    project = Project.create("p", TABLE, target="rank", id="id")
    with pd.ExcelWriter("a.xlsx") as book:
        pd.DataFrame({"How": ["Choose one."]}).to_excel(book, sheet_name="Read me", index=False)
        for tab, ids, labels in (("A", [1, 2], "xx"), ("B", [2, 3], "xy"), ("C", [2], "z")):
            pd.DataFrame({"id": ids, "rank": list(labels)}).to_excel(
                book, sheet_name=tab, index=False
            )
    project.add_labels("a.xlsx")
    assert project.labels.dropna().to_dict() == {1: "x", 2: "x", 3: "y"}
    assert project.log.loc[3, ["labeler", "place"]].tolist() == [
        "B",
        "row 3 of the tab B of a.xlsx",
    ]


@pytest.mark.parametrize("quoting", [0, 1, 2])
def test_a_csv_that_quotes_with_apostrophes(quoting):
    table = TABLE.assign(text=TABLE["text"] + ", isn't it")
    file = (
        table[:3]
        .assign(rank=["a, b", "c", "d"])
        .to_csv(index=False, quotechar="'", quoting=quoting)
    )
    assert placed(table, file) == {"1": "a, b", "2": "c", "3": "d"}


def test_apostrophes_in_a_valid_csv_stay():
    Path("t.csv").write_text("text,n\n'tis so,1\n'quoted',2\nthe boys',3\n")
    (table,) = _tables.chunks(Path("t.csv"), _tables.Layout(), ["text"])
    assert table["text"].tolist() == ["'tis so", "'quoted'", "the boys'"]


def export(*annotations):
    """Of the first rows, each with one annotation, given as the value of each question."""
    tasks = [
        {
            "data": {"text": text},
            "annotations": [{"result": [{"from_name": q, "value": v} for q, v in given.items()]}],
        }
        for text, given in zip(TABLE["text"], annotations, strict=False)
    ]
    return json.dumps(tasks)


def test_an_answer_to_another_question_is_no_label():
    answers = [
        {"relevant": {"choices": ["No"]}},
        {"remark": {"text": ["unsure"]}},
        {"relevant": {"choices": ["Yes"]}, "rank": {"choices": ["fee"]}},
    ]
    assert placed(TABLE, export(*answers), name="a.json") == {"3": "fee"}
    file = export(*answers).replace('"rank"', '"topic"')
    with pytest.raises(ValueError, match="any of 'relevant', 'topic'"):
        placed(TABLE, file, name="a.json")
    assert placed(TABLE, file, "--label-column=topic", name="a.json") == {"3": "fee"}


def test_leaves_of_one_name_stay_apart_in_one_file_and_across_files():
    paths = [["Billing", "Other"], ["Clothes", "Men's"], ["Delivery", "Other"]]
    cells = [json.dumps([{"taxonomy": [path]}]) for path in paths]
    flat = TABLE[:3][["text"]].assign(annotation_id=[1, 2, 3], rank=cells)
    assert list(placed(TABLE, flat).values()) == ["Billing > Other", "Men's", "Delivery > Other"]
    assert placed(TABLE, flat.drop(columns="annotation_id")) == placed(TABLE, flat)
    Path("first.json").write_text(export({"rank": {"taxonomy": paths[:1]}}))
    assert list(placed(TABLE, flat[1:], "--labels=first.json").values()) == [
        "Billing > Other",
        "Men's",
        "Other",
    ]


def test_no_tags_survive_a_flat_export():
    flat = TABLE[:3][["text"]].assign(annotation_id=[1, 2, None], annotator=1)
    flat["rank"] = ['{"choices": ["a", "b"]}', "", ""]
    assert placed(TABLE, flat, "--task=multilabel") == {"1": ["a", "b"], "2": []}


def test_odd_class_names_survive_label_studio():
    classes = ["over $50", "a\x01b"]
    project = Project.create("p", TABLE, target="rank", id="id", classes=classes)
    project.write_sheet(project.audit(2), "tasks.json")
    choices = list(ElementTree.parse("tasks.xml").iter("Choice"))
    assert not any("$" in choice.get("value") for choice in choices)
    tasks = json.loads(Path("tasks.json").read_text())
    for task, choice in zip(tasks, choices, strict=True):
        value = {"choices": [choice.get("alias", choice.get("value"))]}
        task["annotations"] = [{"result": [{"from_name": "rank", "value": value}]}]
    Path("export.json").write_text(json.dumps(tasks))
    project.add_labels("export.json")
    assert set(project.labels.dropna()) == set(classes)


@pytest.mark.parametrize(
    "tags", [["Fees (EU)", "card"], ["देरी", "बिल"], ["C#", "C++", "F#"], ["#a", "#b"], ["bug #2"]]
)
def test_doccano_s_joints(tags):
    file = TABLE[:1][["id", "text"]].assign(label="#".join(tags), Comments="[]")
    assert placed(TABLE, file, "--task=multilabel") == {"1": tags}


def shuffled(frame, rng, columns=None):
    order = rng.permutation(len(frame))
    columns = list(frame) if columns is None else [name for name in columns if name in frame]
    return frame.assign(**{name: frame[name].to_numpy()[order] for name in columns})


def without(frame, column):
    return frame.drop(columns=column, errors="ignore")


def changed(frame, column, change):
    return frame.assign(**{column: change(frame[column])}) if column in frame else frame


def edited(frame, column, rng):
    return changed(frame, column, lambda cells: cells.mask(rng.random(len(cells)) < 0.1, "edited"))


def saved_by_a_spreadsheet(ids):
    return ids.map(lambda text: f"{float(f'{float(text):.15g}'):.0f}" if text.isdigit() else text)


def next_week(table, rng):
    """Other rows, which a hidden column numbers from 1000 on, under the same ids."""
    fresh = tickets(len(table), seed=rng.integers(1, 99)).assign(row=1000 + np.arange(len(table)))
    return table.assign(
        **{name: fresh[name].to_numpy() for name in without(table, "id") if name in fresh}
    )


TO_SHEETS = {
    "sort": shuffled,
    "sort but for the key": lambda s, rng: shuffled(s, rng, without(s, "row_key")),
    "swap two keys": lambda s, rng: changed(s, "row_key", lambda k: [*k[:2][::-1], *k[2:]]),
    "shift the keys": lambda s, rng: changed(s, "row_key", lambda keys: keys.shift(1)),
    "drop rows": lambda s, rng: s.sample(frac=0.7, random_state=rng),
    "drop the key": lambda s, rng: without(s, "row_key"),
    "drop a column": lambda s, rng: without(s, rng.choice(["town", "amount"])),
    "save the ids": lambda s, rng: changed(s, "id", saved_by_a_spreadsheet),
    "round": lambda s, rng: changed(s, "amount", lambda a: a.astype(float).round(1).astype(str)),
    "edit": lambda s, rng: edited(s, "text", rng),
    "count": lambda s, rng: s.assign(n=range(1, len(s) + 1)),
    "export": lambda s, rng: s.assign(id=np.arange(1, len(s) + 1).astype(str), annotation_id=7),
}
TO_TABLES = {
    "sort": shuffled,
    "drop rows": lambda t, rng: t.sample(frac=0.7, random_state=rng),
    "add a column": lambda t, rng: t.assign(week=2),
    "drop a column": lambda t, rng: without(t, rng.choice(["town", "amount"])),
    "edit": lambda t, rng: edited(t, "text", rng),
    "renumber": lambda t, rng: shuffled(t, rng, ["id"]),
    "swap some ids": lambda t, rng: changed(t, "id", lambda ids: [*ids[:12][::-1], *ids[12:]]),
    "next week": next_week,
}
IDS = [
    range(1, 61),
    range(4111111111111100, 4111111111111160),
    [f"{number // 2:0{4 + 2 * (number % 2)}}" for number in range(60)],
    [f"T-{number}" for number in range(60)],
]


def test_whatever_is_done_each_label_is_on_its_own_row_or_is_named():
    rng = np.random.default_rng(0)
    tables = [tickets(ids=ids) for ids in IDS]
    sheets = [sheet_of(table, folder=f"p{n}", id="id") for n, table in enumerate(tables)]
    outcomes = []
    for trial in range(100):
        sheet = sheets[trial % 4]
        table = tables[trial % 4].assign(row=range(60))
        done = [rng.choice(list(steps), rng.integers(3), False) for steps in (TO_SHEETS, TO_TABLES)]
        for step in done[0]:
            sheet = TO_SHEETS[step](sheet, rng)
        for step in done[1]:
            table = TO_TABLES[step](table, rng)
        sheet.to_csv("a.csv", index=False)
        id_column = "id" if rng.random() < 0.7 else None
        rows = without(table, "row").reset_index(drop=True)
        project = Project.create(f"trial{trial}", rows, target="rank", id=id_column)
        notes = []
        try:
            with sent_to(lambda note, notes=notes: notes.append(str(note))):
                added = project.add_labels("a.csv")
        except ValueError as error:
            assert re.search("No label of|sorted or shifted", str(error)), done
            assert project.labels.isna().all()
            outcomes.append(0)
            continue
        labels = project.labels.set_axis(table["row"]).dropna()
        assert labels.tolist() == [f"row {row}" for row in labels.index], (done, id_column)
        lost = np.flatnonzero(~sheet["rank"].isin(labels))
        assert added.not_placed == [f"line {row + 2} of a.csv" for row in lost], done
        assert all(re.search(rf"line {row + 2}\b", " ".join(notes)) for row in lost)
        outcomes.append(len(labels) / len(sheet))
    assert np.mean(outcomes) > 0.5  # refusing every file would pass the rest
