"""What the page does, in Python: drafts, labels one at a time and in bulk, and the map."""

import numpy as np
import pandas as pd
import pytest

from keras_sae.labeling import Project, _pool

pytestmark = pytest.mark.usefixtures("quick_fits")

RNG = np.random.default_rng(0)
KINDS = pd.Series(np.array(["ash", "birch", "cedar"])[np.arange(300) % 3])
CENTERS = {"ash": (0, 0), "birch": (8, 0), "cedar": (0, 8)}
TREES = pd.DataFrame(RNG.normal(size=(300, 2)) + KINDS.map(CENTERS).tolist(), columns=["a", "b"])


def create(rows=TREES, **options):
    return Project.create("p", rows, **{"target": "y"} | options)


def label_suggestions(project, count, truth=KINDS):
    for row in project.draft().suggestions[:count]:
        project.label(row, truth[row], origin="suggested")


@pytest.mark.parametrize("columns", [2, 120])
def test_a_draft_finds_each_class_and_guesses_from_a_few_labels(columns):
    noise = pd.DataFrame(RNG.normal(size=(300, columns))).add_prefix("x") / 2
    project = create(noise + np.tile(TREES, columns // 2))
    assert project.draft().guesses([0]) == [None]
    label_suggestions(project, 9)
    draft = project.draft()
    assert len(draft.scores) == 291 and project.waiting.empty
    assert (draft.guesses(draft.scores.index) == KINDS[draft.scores.index]).mean() > 0.97
    assert set(KINDS[draft.surest("Birch", 50)]) == {"birch"}
    assert project.labels[draft.suggestions].isna().all()


def test_a_draft_guesses_tags_and_numbers():
    tags = TREES.apply(lambda row: [name for name in "ab" if row[name] > 4], axis=1)
    project = create(task="multilabel")
    label_suggestions(project, 20, tags)
    draft = project.draft()
    assert (pd.Series(draft.guesses(TREES.index)) == tags)[draft.scores.index].mean() > 0.95
    assert set(KINDS[draft.surest("a")]) == {"birch"}

    project = Project.create("q", TREES, target="y", task="regression")
    label_suggestions(project, 30, TREES["a"] * 2)
    scores = project.draft().scores["y"]
    assert (scores - TREES["a"][scores.index] * 2).abs().mean() < 1.5


def test_an_audit_neither_steers_a_draft_nor_gets_its_guesses():
    project = create()
    label_suggestions(project, 9)
    audited = project.audit(60).index
    before = project.draft()
    assert not set(audited) & {*before.scores.index, *before.suggestions}
    project.label(audited, "nonsense")
    after = project.draft()
    pd.testing.assert_frame_equal(after.scores, before.scores)
    assert after.suggestions.equals(before.suggestions)


def test_a_draft_of_a_large_table_takes_a_sample_with_all_labels_and_refills_it(monkeypatch):
    monkeypatch.setattr(_pool, "MOST_ROWS", 40)
    project = create()
    first = project.draft().scores.index
    outside = TREES.index.difference(first)
    project.add_labels(KINDS[outside[:9]].to_dict())
    assert set(project.draft().scores) == set(CENTERS)
    project.label(first[:30], None)
    assert len(project.draft().suggestions) == 30


@pytest.mark.pretrained
def test_named_classes_are_guessed_before_any_label():
    texts = [f"{start} {end}" for start in ("I wonder:", "Help,", "Hello.") for end in (
        "my parcel has not arrived", "where is my package?", "the courier is late",
        "I was charged twice", "the invoice is wrong", "please refund my payment")]  # fmt: skip
    project = create(
        pd.DataFrame({"text": texts}),
        classes=["delivery", "billing"],
        column_types={"text": "text"},
    )
    assert project.draft().guesses(range(6)) == ["delivery"] * 3 + ["billing"] * 3


def test_a_label_has_its_origin_and_undoing_it_frees_the_row():
    project = create()
    project.label(0, "ash")
    project.label(1, "birch", origin="suggested")
    project.label(2, None)
    step = project.label(3, "ash", origin="suggested", find="ash")
    assert project.log["origin"].tolist() == ["given", "suggested", "suggested"]
    assert project.waiting.index.tolist() == [2] and project.remaining("ash").found == 2
    assert list(project.status().remaining) == ["ash"]
    assert project.undo(step) == "labeled row 3"
    assert 3 in project.suggest(297).index


def test_a_receipt_makes_a_label_safe_to_send_twice():
    project = create()
    step = project.label(0, "ash", receipt="r")
    project.label(0, "birch")
    assert project.label(0, "ash", receipt="r") == step
    assert project.labels[0] == "birch"


@pytest.mark.parametrize("label", ["", " ", "NA", [], float("nan")])
def test_what_would_be_no_label_is_refused(label):
    project = create(task="classification")
    with pytest.raises(ValueError, match="marks a row with no label"):
        project.label(0, label)
    assert len(project.history) == 2


def test_labels_in_bulk_replace_none_and_answer_no_audit():
    project = create()
    project.label(0, "ash")
    audited = project.audit(10).index
    project.label(TREES.index, "birch", origin="bulk")
    assert project.labels[0] == "ash" and project.labels[audited].isna().all()
    assert project.status().by_origin["bulk"] == 289


def test_labels_in_bulk_keep_the_shares_of_the_others():
    project = create()
    project.add_labels(KINDS[:15].to_dict())
    project.label(KINDS.index[KINDS == "ash"], "ash", origin="bulk")
    assert pd.Series(project.fit().labels_).value_counts().tolist() == [5, 5, 5]
    for name, count in [("birch", 50), ("cedar", 20)]:
        project.label(KINDS.index[name == KINDS][:count], name, origin="bulk")
    assert pd.Series(project.fit().labels_).value_counts().tolist() == [20, 20, 20]
    project.label(project.labels.index[project.labels.isna()][:8], "oak", origin="bulk")
    assert "oak" in project.fit().classes_


def test_describing_a_class_leaves_a_project_open_to_others():
    project = create()
    project.add_class("ash", "a pale tree")
    project.add_labels(KINDS[:12].to_dict())
    assert project.fit().classes_.tolist() == ["ash", "birch", "cedar"]
    assert len(project.suggest(3, find="oak")) == 3
    project.configure(classes=list(CENTERS))
    with pytest.raises(ValueError, match="not in `classes`"):
        project.label(20, "oak")


def test_a_word_can_join_classes_that_are_numbers():
    project = create(classes=[0, 1])
    project.add_class("1", "tall")
    project.add_class("other")
    for row in range(12):
        project.label(row, ["0", "1", "other"][row % 3])
    assert project.fit().classes_.tolist() == ["0", "1", "other"]
    assert project.draft().guesses([12, 13, 14]) == ["0", "1", "other"]


def test_a_few_more_labels_do_not_show_that_the_model_has_settled():
    project = create()
    for count in (60, 61):
        project.add_labels(KINDS[:count].to_dict())
        project.fit()
    assert project.status().change is None and not project.status().is_settled
    project.add_labels(KINDS[:90].to_dict())
    project.fit()
    assert project.status().is_settled


def test_the_map_keeps_like_rows_together():
    plane = create(TREES[:90].assign(c=RNG.normal(size=90))).map()
    assert plane.min().eq(0).all() and np.allclose(plane.max(), 1)
    distances = np.linalg.norm(plane.to_numpy()[:, None] - plane.to_numpy(), axis=2)
    np.fill_diagonal(distances, np.inf)
    assert (KINDS[distances.argmin(1)].to_numpy() == KINDS[:90]).mean() > 0.95


def test_written_labels_stay_text_and_can_be_added_again():
    rows = TREES[:20].assign(id=[f"T{row}" for row in range(20)])
    project = create(rows, id="id", task="multilabel")
    labels = {"T1": ["=1+1", "b"], "T2": []}
    for row, tags in labels.items():
        project.label(row, tags)
    with pytest.warns(UserWarning, match="apostrophe"):
        project.write_labels("labels.csv")
    assert pd.read_csv("labels.csv")["y"].tolist() == ["'=1+1; b", "none"]
    other = Project.create("q", rows, target="y", id="id", task="multilabel")
    other.add_labels("labels.csv")
    assert other.labels.dropna().to_dict() == labels


@pytest.mark.parametrize("others", [["1", "2"], ["mild", "severe"]])
@pytest.mark.parametrize("renames", [False, True])
def test_a_class_named_none_stays_one(others, renames):
    project = create(TREES[:12])
    labels = [*others, "none"] * 4
    for row, label in enumerate(labels):
        project.label(row, "nil" if renames and label == "none" else label)
    if renames:
        project.rename_class("nil", "none")
    assert project.labels.tolist() == labels
    assert project.fit().classes_.tolist() == sorted(labels[:3])


@pytest.mark.parametrize("tag", ["none", "a;b"])
def test_a_tag_that_a_sheet_would_misread_is_refused(tag):
    with pytest.raises(ValueError, match="cannot be one"):
        create(task="multilabel").label(0, [tag])
