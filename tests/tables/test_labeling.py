"""Going round the loop: suggest, label, fit, and read the report."""

import html
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from keras_sae import labeling
from keras_sae._embedding import _cache
from keras_sae.labeling import _suggesting
from tests.helpers import normal
from tests.tables.people import people
from tests.tables.test_commands import frame

CLUSTER = np.repeat(np.arange(6), [400, 200, 100, 50, 30, 20])
X = 6 * normal(6, 8, seed=1)[CLUSTER] + normal(800, 8)


@pytest.mark.parametrize("rows", [X, X.reshape(-1, 2, 4), pd.DataFrame(X).add_prefix("c")])
def test_the_first_rows_cover_every_cluster_the_largest_first(rows):
    chosen = labeling.suggest(rows, None, 8)
    assert set(CLUSTER[chosen]) == set(range(6)) and CLUSTER[chosen[0]] == 0
    np.testing.assert_array_equal(chosen, labeling.suggest(rows, count=8))


def test_later_rows_find_a_class_with_no_label_and_are_never_labeled_ones():
    labels = np.where((np.arange(800) % 25 == 0) & (CLUSTER != 4), CLUSTER, -1)
    chosen = labeling.suggest(X, labels, 30)
    assert CLUSTER[chosen[0]] == 4 and (labels[chosen] == -1).all() and len(set(chosen)) == 30


def test_later_rows_lie_where_the_classes_meet():
    x = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
    labels = np.where(np.arange(1000) < 40, np.where(x[:, 0] > 0, "right", "left"), None)
    assert np.median(np.abs(x[labeling.suggest(x, labels, 10), 0])) < 0.3


def test_few_open_rows_duplicates_and_mistakes():
    chosen = labeling.suggest(np.r_[X[:3], X[:3]], [0.5, *[np.nan] * 5], 20)
    assert sorted(chosen) == [1, 2, 3, 4, 5]
    for labels, count, message in (
        (CLUSTER, 1, "already"),
        ([0], 1, "800 rows"),
        (None, 0, "count"),
    ):
        with pytest.raises(ValueError, match=message):
            labeling.suggest(X, labels, count)


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_fit_takes_a_filled_sheet_back(run, read, name):
    table, _, truth = people()
    text = table.to_csv(index=False)
    suggest = ("suggest", "data.csv", "--target", "rank")
    run(text, *suggest, "--count", "12", "--out", name)
    assert "may hold somebody's labels" in run(text, *suggest, "--out", name, fails=True)
    sheet = pd.read_csv(name) if "csv" in name else pd.read_excel(name, engine="calamine")
    sheet["rank"] = sheet["id"].map(dict(zip(table["id"], truth, strict=True)))
    sheet = sheet.sort_values("height").assign(height="reformatted")
    if "csv" in name:
        sheet.to_csv(name, index=False, sep=";")
    else:
        sheet.to_excel(name, index=False)
    found = read(table[::-1].to_csv(index=False), "rank", "--labels", name).labels[::-1]
    assert found == np.where(table["id"].isin(sheet["id"]), truth, None).tolist()
    again = frame(run(text, *suggest, "--labels", name))
    assert len(again) == 20 and not set(again["id"].astype(int)) & set(sheet["id"])
    with pytest.raises(ValueError, match=r"has changed since.*--id"):
        read(table.assign(town="Rome").to_csv(index=False), "rank", "--labels", name)


def test_a_sheet_is_utf_8_says_what_it_replaces_and_its_key_is_no_feature(run, read):
    text = people()[0].assign(town="Köln").to_csv(index=False).encode("cp1252")
    flags = ("--encoding", "cp1252")
    run(text, "suggest", "data.csv", "--target", "rank", *flags, "--out", "a.csv")
    sheet = pd.read_csv("a.csv").assign(rank=["früh", "spät"] * 10)
    sheet.to_csv("a.csv", index=False)
    sheet.assign(rank=["früh", "spät"] * 9 + ["spät"] * 2).to_csv("b.csv", index=False)
    fit = ("fit", "data.csv", "--target", "rank", "--out", "m.keras", *flags)
    both = read(text, "rank", *flags, "--labels=a.csv", "--labels=b.csv")
    assert both.labels.count("spät") == 11 and "b.csv replaces 1 label" in both.notes
    assert read(Path("a.csv"), "rank").kinds["row_key"] == "ignore"
    sheet.to_csv("c.csv", index=False, encoding="cp1252")
    assert "c.csv is not UTF-8" in run(text, *fit, "--labels=c.csv", fails=True)


@pytest.mark.parametrize("target", ["rank", pytest.param("height", marks=pytest.mark.slow)])
def test_the_report_stands_alone_and_users_text_stays_text(run, target):
    table, labels, _ = people()
    hostile = "<script>alert(1)</script>"
    labels[3] = "top"
    table = table.rename(columns={"town": hostile}).assign(
        rank=[hostile if v == "mid" else v for v in labels]
    )
    fit = ("fit", "data.csv", "--target", target, "--out", "m.keras", "--report", "r.html")
    printed = run(table.to_csv(index=False), *fit)
    page = Path("r.html").read_text("utf-8")
    assert "<script" not in page and html.escape(hostile) in page
    assert "http" not in page.replace("http-equiv", "")
    assert f"<strong>{printed.split('this model')[1].split()[0]}</strong>" in page
    if target == "rank":
        assert "in all):\n  line 5: labeled top, predicted low" in printed
        assert "<td>line 5</td>" in page


@pytest.mark.pretrained
def test_a_later_round_on_the_same_texts_finds_no_neighbours_again(monkeypatch):
    things = ["card", "parcel", "password", "refund", "invoice", "phone"]
    texts = [f"my {thing} is {days} days late" for days in range(2, 12) for thing in things]
    labels = ["a", "b", *[None] * 58]
    searches = []
    search = _suggesting.roughly_nearest_others
    monkeypatch.setattr(
        _suggesting, "roughly_nearest_others", lambda *given: searches.append(1) or search(*given)
    )
    expected = labeling.suggest(texts, labels, 5)
    labeling.suggest(texts[::-1], None, 5)
    labeling.suggest(texts, None, 5)
    assert len(searches) == 3
    np.testing.assert_array_equal(labeling.suggest(texts, labels, 5), expected)
    assert len(searches) == 3
    with _cache.opened() as cache:
        cache.put_note("suggest 1", cache.get_note("suggest 1")[:-100])
    np.testing.assert_array_equal(labeling.suggest(texts, labels, 5), expected)


def test_a_huge_mark_for_missing_pixels_is_refused():
    images = normal(50, 4, 4)
    images[7, 0, 0] = -3.4e38
    with pytest.raises(ValueError, match="whose squares overflow"):
        labeling.suggest(images)
