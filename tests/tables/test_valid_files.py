"""Valid files come back with every row and cell, and so does what we write."""

import csv
import datetime
import json
import re
import uuid
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pytest
import xlsxwriter
from pyarrow import parquet

from keras_sae import _tables
from keras_sae._tables.io import grid
from tests.tables.conftest import state_of

WORDS = [
    *("total", "Total", "Grand total", "average", "Average", "mean", "all", "sum", "note", "Note:"),
    *("Source:", "*", "Mean Girls", "Response", "Page | Site", "a; b", "so, so", '"', '5"', '"so'),
    *("'", "café", "😀", "-", "none", "x"),
]
NAMES = ["note", "total", "average", "source", "text", "all"]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cells_of(path, *expected, **layout):
    return pd.concat(_tables.chunks(Path(path), _tables.Layout(**layout), expected))


def rows_of(text, *expected, name="data.csv", **layout):
    Path(name).write_bytes(text.encode())
    return cells_of(name, *expected, **layout).to_numpy().tolist()


def random_table(rng):
    """Columns of single words, of texts and of small numbers, with gaps."""
    length = rng.integers(2, 30)
    gaps = rng.choice([0, 0.1, 0.5])

    def text():
        words = rng.choice(WORDS, rng.integers(1, 5))
        return "".join(word + rng.choice([" ", " ", " ", "\n", "\r\n", ", "]) for word in words)

    kinds = [lambda: rng.choice(WORDS[:12]), text, lambda: rng.integers(1, 6)]
    columns = {}
    for name in rng.choice(NAMES, rng.integers(1, 6), replace=False):
        draw = kinds[rng.integers(3)]
        columns[str(name)] = ["" if rng.random() < gaps else str(draw()) for _ in range(length)]
    table = pd.DataFrame(columns, dtype=object)
    if not table.iloc[-1].any():  # a sheet cannot end in an empty row
        table.iloc[-1, 0] = "1"
    return table


def by_csv(path, table, **options):
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file, **options).writerows([table.columns, *table.to_numpy()])


def by_xlsxwriter(path, table):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([table.columns, *table.to_numpy()]):
            sheet.write_row(row, 0, [int(cell) if cell.isdigit() else cell for cell in cells])


WRITERS = {
    "csv.csv": by_csv,
    "quoted.csv": lambda path, table: by_csv(path, table, quoting=csv.QUOTE_ALL),
    "csv.tsv": lambda path, table: by_csv(path, table, delimiter="\t"),
    "pandas.csv": lambda path, table: table.to_csv(path, index=False),
    "pandas.tsv": lambda path, table: table.to_csv(path, index=False, sep="\t"),
    "pandas.jsonl": lambda path, table: table.to_json(path, orient="records", lines=True),
    "book.xlsx": by_xlsxwriter,
}


@pytest.mark.filterwarnings("ignore:.*(may be a total|may be more of the header)")
@pytest.mark.parametrize("seed", range(20))
def test_tables_of_ordinary_words_come_back_whole(seed):
    table = random_table(np.random.default_rng(seed))
    for name, write in WRITERS.items():
        write(name, table)
        found = cells_of(name, table.columns[-1])
        assert list(found) == list(table), name
        assert found.to_numpy().tolist() == table.to_numpy().tolist(), name


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("state,beds,cost", ["Good,1,120", "Poor,2,130", "Average,3,250", "Good,2,180"]),
        ("state,beds", ["Good,1", "Poor,2", "Fair,1", "Total,4"]),
        ("film,year,score", ["Up,2009,8.3", "Her,2013,8", "Ran,1985,8.2", "Mean Girls,,7.1"]),
        ("text,topic", ["It is late,a", "I paid twice,b", "Where is it,", "Note: it is open,"]),
        ("text,topic", ["It is late,a", "I paid twice,b", "Hi,", "* sent by phone,", "Why,"]),
        ("size,cost", ["38,5", "40,6", "42,7", "44,9", "All,8"]),
        ("title,cost", ["Page | Site,0", "Shop | Site,1", "Help | Site,0"]),
        (",cost", ["0,5", "1,7"]),
        (None, ["Page | Site,0", "Shop | Site,1", "Help | Site,0"]),
        (None, ["5.1,,,", "4.9,3,1.4,a", "4.7,3.2,1.3,b"]),
        (None, ["ann,,", "bo,3,1.4", "cy,3.2,1.3"]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*may be a total")
def test_rows_that_only_look_like_totals_notes_or_titles_stay(header, rows):
    text = "\n".join([header, *rows] if header else rows)
    expected = header.split(",")[-1] if header else "1"
    assert rows_of(text, expected) == [row.split(",") for row in rows]


def test_a_doubtful_last_row_stays_and_a_flag_settles_it():
    text = "town,cost\n" + "".join(f"t{i},{100 + i}\n" for i in range(9)) + "Total,{}\n"
    with pytest.warns(UserWarning, match="line 11.*'footer_rows': 1"):
        assert len(rows_of(text.format(77), "cost")) == 10
    assert len(rows_of(text.format(77) + "\n,\nSee over\n,\n", "cost", footer_rows=2)) == 9
    assert len(rows_of(text.format(936), "cost", footer_rows=0)) == 10
    with pytest.warns(UserWarning, match="Left out line 11"):
        assert len(rows_of(text.format(936), "cost")) == 9


def test_a_frame_loses_no_row():
    table = pd.DataFrame({"town": [*"abcdefghi", "Total"], "cost": [*range(11, 100, 11), 495]})
    read = _tables.read_training(table[["town"]], table["cost"], task="regression", unlabeled=None)
    assert len(read.typed[0]) == read.labels.known.sum() == 10


def test_quotes_in_an_unquoted_tsv_are_text():
    rows = [['"so good', "a"], ['size 5"', "b"], ['"Yes" he said', "a"], ["x", '"b'], ['"end', "a"]]
    text = "\n".join("\t".join(row) for row in [["text", "label"], *rows])
    assert rows_of(text, "label", name="data.tsv") == rows


SURVEY = [
    f"{9100 + i},{'Yes' if i % 3 else 'No'},{'Green' if i % 2 else 'Black'}" for i in range(30)
]


@pytest.mark.parametrize("more", [[",Response,Response"], ["Id,Do you?,Which?", "a1,a2,a3"]])
def test_further_header_rows_are_named(read, more):
    text = "\n".join(["respondent,cycles,tea", *more, *SURVEY])
    with pytest.raises(ValueError, match=f"Line 2 .* --header-rows {len(more) + 1};"):
        read(text, "tea")
    found = read(text, "tea", "--header-rows", str(len(more) + 1))
    assert found.labels == ["Black", "Green"] * 15
    assert len(rows_of(text, "tea", header_rows=1)) == 30 + len(more)


def test_lower_header_rows_complete_blank_and_repeated_names():
    Path("data.csv").write_text("id,Sport,,size,size\n,Swim,Run,min,max\n1,2,3,4,5\n")
    names = list(cells_of("data.csv", "id", header_rows=2))
    assert names == ["id", "Sport", "Sport Run", "size min", "size max"]


def write_labels(name, labels):
    table = pd.DataFrame({"size": np.arange(len(labels)) / 7, "label": labels})
    if name.endswith("jsonl"):
        table.to_json(name, orient="records", lines=True)
    elif name.endswith("parquet"):
        table.to_parquet(name)
    else:
        table.to_csv(name, index=False)
    return Path(name)


@pytest.mark.parametrize("name", ["data.jsonl", "data.parquet", "data.csv"])
@pytest.mark.parametrize("wrap", [list, lambda items: {"choices": items}])
def test_labels_that_are_lists(read, name, wrap):
    single = [["low"], ["it's high"], []] * 2
    assert read(write_labels(name, list(map(wrap, single))), "label").labels == [
        *["low", "it's high", None] * 2
    ]
    several = read(write_labels(name, list(map(wrap, [*single, ["low", "odd"]]))), "label")
    assert "read as tags" in several.notes
    assert [label is None for label in several.labels] == [False, False, True] * 2 + [False]


def test_brackets_that_are_no_lists_stay_classes(read):
    for labels in (["[18, 25]", "[26, 35]"], ["[0,10]", "(10,20]"], ["[bug]", "{idea}"]):
        assert read(write_labels("data.csv", labels * 2), "label").labels == labels * 2
    with pytest.raises(ValueError, match=r"line 1\. A label is text"):
        read(write_labels("data.jsonl", [[{"a": 1}], ["b"]]), "label")


def training(x, y):
    return _tables.read_training(x, y, task="classification", unlabeled="auto")


def test_labels_that_are_lists_in_python():
    labels = [["a"], [], ["b"], None, {"choices": ["a"]}]
    for y in (labels, pd.Series(labels)):
        found = training(np.arange(5.0)[:, None], y).labels
        assert found.known.tolist() == [True, False, True, False, True]
        assert found.target["classes"] == ["a", "b"]
    with pytest.raises(ValueError, match="SAEMultiLabelClassifier"):
        training(np.eye(2), [["a"], ["a", "b"]])


def test_half_an_emoji_a_first_gap_and_a_tuple_are_taken(read):
    texts = [None, "red\ud83d", "blue", "red", "blue"]
    labels = ["a", "b\ud83d", "a", "b", "a"]
    expected = training(["", "red", "blue", "red", "blue"], list("ababa"))
    rows = [[text] for text in texts]
    for x in (texts, tuple(texts), rows, pd.DataFrame({"text": texts}, dtype=object)):
        found = training(x, labels)
        np.testing.assert_array_equal(found.typed, expected.typed)
        assert found.labels.target["classes"] == ["a", "b"]
    records = [json.dumps({"x": x, "y": y}) for x, y in zip(texts, labels, strict=True)]
    with zipfile.ZipFile("data.zip", "w") as archive:
        archive.writestr("inner.jsonl", "\n".join(records))
    np.testing.assert_array_equal(read(Path("data.zip"), "y").columns["x"], expected.typed[0])


def test_pythons_string_storage_reads_as_arrows(read):
    days = [f"Tue, {day}/01/2024" for day in range(13, 25)]
    table = pd.DataFrame({"town": list("abcdefghijkk"), "day": days, "y": list("ab") * 6})
    expected = read(table.to_csv(index=False), "y").matrix
    with pd.option_context("mode.string_storage", "python"):
        np.testing.assert_array_equal(read(table.to_csv(index=False), "y").matrix, expected)


@pytest.mark.parametrize(
    "form",
    [
        "2024-01-{} 14:00:00 GMT+0200",
        "Jan {} 2024 14:00:00 GMT+0200 (Eastern European Standard Time)",
        "{}/01/2024 07:00 UTC-5",
        "2024-01-{} 17:30 GMT+05:30",
    ],
)
def test_an_offset_from_gmt_keeps_its_sign(read, form):
    table = pd.DataFrame({"day": [form.format(15), "2024-01-16T12:00Z"], "y": ["a", "b"]})
    noon = (datetime.date(2024, 1, 15) - datetime.date(1970, 1, 1)).days + 0.5
    np.testing.assert_allclose(
        read(table.to_csv(index=False), "y").columns["day"], [noon, noon + 1]
    )


def test_a_workbook_gets_text_for_a_time_that_it_has_no_number_for(tmp_path):
    days = [datetime.date(1899, 12, 30), datetime.date(1900, 2, 1), datetime.date(1900, 3, 1)]
    with _tables.writer(tmp_path / "a.xlsx") as write:
        write(pd.DataFrame({"born": days}), pd.DataFrame({"prediction": list("abc")}))
    born = pd.read_excel(tmp_path / "a.xlsx", engine="calamine", dtype=object)["born"]
    assert born.tolist() == ["1899-12-30", "1900-02-01", datetime.datetime(1900, 3, 1)]


def test_a_column_keeps_its_decimal_mark_through_all_chunks(read):
    preparation = read("x,z,y\n1.5,1.5,a\n2.5,2.5,b\n", "y").preparation

    def read_chunks(*chunks):
        tables = [pd.DataFrame(rows, columns=["x", "z"]) for rows in chunks]
        notation = preparation.notation_for(_tables.Origin("", ","), None)
        drift = _tables.Drift(preparation.used)
        return [preparation.read(table, notation, drift)[0].tolist() for table in tables]

    assert read_chunks([["1,5", "1.5"]] * 2, [["1,250", "1.5"]] * 2) == [[1.5] * 2, [1.25] * 2]
    for first in ([["1,250", "1"]] * 2, [["1.250", "1"]]):
        with pytest.raises(ValueError, match="another decimal mark"):
            read_chunks(first, [["1,5", "1"]] * 2)


def test_only_filled_cells_of_the_sheet_that_is_read_count_towards_its_limit():
    with xlsxwriter.Workbook("data.xlsx") as book:
        colour = book.add_format({"bg_color": "red"})
        for name in ("Other", "Data", "Stray"):
            book.add_worksheet(name).write_blank("ZZ900000", None, colour)
        book.get_worksheet_by_name("Data").write_column("A1", ["cost", 1, 2])
        book.get_worksheet_by_name("Stray").write_column("ZZ900001", ["x"])
        book.get_worksheet_by_name("Stray").write("A1", "x")
    assert cells_of("data.xlsx", "cost")["cost"].tolist() == ["1", "2"]
    with pytest.raises(ValueError, match="Stray has 900,001 rows of 702 cells"):
        cells_of("data.xlsx", sheet="stray")


def ods_with(old, new):
    pd.DataFrame({"x": [1, 2], "cost": [3, 4]}).to_excel("plain.ods", index=False)
    with zipfile.ZipFile("plain.ods") as plain, zipfile.ZipFile("data.ods", "w") as changed:
        for name in plain.namelist():
            changed.writestr(name, re.sub(old, new, plain.read(name).decode()))
    return "data.ods"


def test_repeated_rows_count_towards_the_limit_of_an_ods_file():
    repeated = '<table:table-row table:number-rows-repeated="9000000">'
    with pytest.raises(ValueError, match="27,000,000 rows of 2 cells"):
        cells_of(ods_with("<table:table-row>", repeated))


def test_formulas_with_no_stored_value_are_named(recwarn):
    def book_with(value):
        with xlsxwriter.Workbook("data.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_column("A1", ["cost", 1, 2])
            sheet.write_formula("A4", "=A2+6", value=value)
        return "data.xlsx"

    assert cells_of(book_with(7), "cost")["cost"].tolist() == ["1", "2", "7"]
    assert not recwarn.list
    with pytest.warns(UserWarning, match="in A4 have no stored value"):
        cells_of(book_with(""), "cost")
    four = '<table:table-cell [^>]*value="4".*?</table:table-cell>'
    with pytest.warns(UserWarning, match="in B3 have no stored value"):
        cells_of(ods_with(four, '<table:table-cell table:formula="of:=2+2"/>'), "cost")


@pytest.mark.parametrize("name", ["data.csv", "data.jsonl", "data.parquet"])
def test_too_many_cells_are_refused_before_a_chunk_is_made(name, monkeypatch):
    path = write_labels(name, ['a\n"b\n\nc'] * 100)
    monkeypatch.setattr("keras_sae._tables.frames.MOST_CELLS", 200)
    assert len(_tables.read_whole(path, _tables.Layout(), ["label"], [])) == 100
    monkeypatch.setattr("keras_sae._tables.frames.MOST_CELLS", 190)
    monkeypatch.setattr("keras_sae._tables.io.whole.check_size", lambda *_: pytest.fail("late"))
    with pytest.raises(ValueError, match="190 cells, the limit"):
        _tables.read_whole(path, _tables.Layout(), ["label"], [])


KEPT = {
    "float": pyarrow.array([1234567, 0.1, None, 123456792.0], pyarrow.float32()),
    "id": pyarrow.array([2**63 + 1, None, 2**63 + 2, 7], pyarrow.uint64()),
    "text": pyarrow.array(["a\rb", "c", "d\ne ", None]),
    "money": pyarrow.array([Decimal("1.50"), None, Decimal("12345678901234567.89"), None]),
    "uuid": pyarrow.array([uuid.UUID(int=i).bytes for i in range(4)], pyarrow.uuid()),
}
KEPT_AS_TEXT = {
    "float": ["1234567", "0.1", "", "123456792"],
    "id": [str(2**63 + 1), "", str(2**63 + 2), "7"],
    "text": ["a\rb", "c", "d\ne ", ""],
    "uuid": [str(uuid.UUID(int=i)) for i in range(4)],
}


def copy_in_chunks(source, target):
    with _tables.writer(Path(target)) as write:
        for chunk in _tables.chunks(Path(source), _tables.Layout(), []):
            write(chunk, pd.DataFrame({"prediction": 0.5}, chunk.index))


def test_kept_columns_keep_their_values(monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_CELLS", 2 * len(KEPT))
    parquet.write_table(pyarrow.table(KEPT), "data.parquet")
    for name in ("out.csv", "out.xlsx"):
        copy_in_chunks("data.parquet", name)
        found = cells_of(name, "id")
        assert found[list(KEPT_AS_TEXT)].to_dict("list") == KEPT_AS_TEXT
        assert found["money"].iloc[2] == "12345678901234567.89"
    copy_in_chunks("data.parquet", "out.parquet")
    found = parquet.read_table("out.parquet").select(list(KEPT))
    assert found.to_pydict() == pyarrow.table(KEPT).to_pydict() | {"uuid": KEPT_AS_TEXT["uuid"]}


def test_a_dictionary_column_may_grow_in_a_later_chunk():
    groups = [[None] * 300, ["a"] * 300, [f"v{i}" for i in range(300)]]
    with _tables.writer(Path("out.parquet")) as write:
        for values in groups:
            chunk = pd.DataFrame({"kind": pd.Categorical(values)})
            write(chunk, pd.DataFrame({"prediction": 0.5}, chunk.index))
    assert parquet.read_table("out.parquet")["kind"].to_pylist() == [v for g in groups for v in g]


def test_a_workbook_may_outgrow_plain_zip(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1000)
    copy_in_chunks(write_labels("data.csv", ["a"] * 100), "out.xlsx")
    assert len(cells_of("out.xlsx", "label")) == 100


@pytest.mark.parametrize(
    ("name", "key"), [("data.csv", "r1-3a801bd626"), ("data.parquet", "r1-ec609a86c0")]
)
def test_the_keys_of_older_sheets_still_fit(name, key):
    table = pd.DataFrame({"n": pd.array([3, None], "Int8"), "text": [" a ", "b"], "y": ""})
    table.to_csv("data.csv", index=False)
    table.to_parquet("data.parquet")
    Path("sheet.csv").write_text(f"y,row_key\nlow,{key}\n")
    assert state_of(name, "--target=y", "--labels=sheet.csv").y.tolist() == ["low", None]
