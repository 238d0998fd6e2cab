"""`labeling.Project`, and the commands on one."""

import os
import shlex
import signal
import sqlite3
import stat
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from keras_sae import estimators
from keras_sae._numerics import scores
from keras_sae._utils.warnings import sent_to, warn
from keras_sae.labeling import Project
from tests.helpers import python_environment
from tests.tables.test_audits import SIDE, SIGNAL, TABLE, TAGS, label

TRUTH = SIDE.set_axis(TABLE["id"])
# Next week's rows are like the others, but their classes are the other way round.
LATER_TRUTH = TRUTH.where(np.arange(600) < 400, TRUTH.map({"up": "down", "down": "up"}))

pytestmark = pytest.mark.usefixtures("quick_fits")


def create(rows=TABLE, **options):
    return Project.create("p", rows, **{"target": "y", "id": "id"} | options)


def labels_of(project):
    return project.labels.dropna().to_dict()


def fill_in(path, truth):
    sheet = pd.read_csv(path)
    sheet.assign(y=truth[sheet["id"]].to_numpy()).to_csv(path, index=False)


def test_from_no_labels_to_accepted_answers():
    project = create()
    first = project.suggest(30)
    assert first.index.name == "id" and list(first) == ["a", "b", "noise"]
    project.add_labels(TRUTH[first.index])
    model = project.fit()
    assert project.evaluate().low is None and "is not known" in repr(project.evaluate())
    with pytest.warns(UserWarning, match=r"`suggest` chose.*`Project.audit`"):
        model.confidence_for(0.9)

    audit = project.audit(100)
    assert not set(audit.index) & set(first.index)
    project.add_labels(TRUTH[audit.index].to_dict())
    opened = Project("p")
    evaluation = opened.evaluate()
    right = (model.predict(TABLE) == TRUTH)[audit.index].sum()
    assert evaluation.score == pytest.approx(right / 100)
    assert (evaluation.low, evaluation.high) == pytest.approx(
        stats.binomtest(right, 100).proportion_ci()
    )
    assert (evaluation.source, evaluation.labels, evaluation.covered_rows) == ("audit", 100, 600)
    assert opened.history["what"].str.startswith("fitted").sum() == 1

    predictions = opened.predict(accept=0.9)
    assert list(predictions)[:3] == ["prediction", "accepted", "labeled"]
    is_right = predictions["prediction"] == TRUTH
    is_taken = predictions["accepted"] & ~predictions["labeled"]
    assert is_right[predictions["labeled"]].sum() == 130
    assert is_taken.sum() > 200 and is_right[is_taken].mean() >= 0.9
    assert repr(opened) == "<Project p: 600 rows, 130 labels of y>"
    modes = [stat.S_IMODE(path.stat().st_mode) for path in [Path("p"), *Path("p").rglob("*")]]
    assert not any(mode & 0o077 for mode in modes)


def test_the_log_has_each_label_s_origin_and_labeler_and_only_grows():
    project = create(TABLE.assign(y=SIDE[:2]), labeler="first")
    other = Project("p", labeler="second")
    other.add_labels(TRUTH[project.suggest(3).index])
    other.add_labels(TRUTH[project.audit(4).index])
    project.add_labels(TRUTH[project.labels.isna()][:5], bulk=True)
    counts = project.log.groupby(["origin", "labeler"]).size().to_dict()
    assert counts == {
        ("given", "first"): 2,
        ("suggested", "second"): 3,
        ("audited", "second"): 4,
        ("bulk", "first"): 5,
    }
    assert (pd.Timestamp.now("UTC") - project.log["time"]).max() < pd.Timedelta("1h")
    database = sqlite3.connect("p/project.sqlite")
    for statement in ("DELETE FROM labels", "UPDATE steps SET labeler = ''"):
        with pytest.raises(sqlite3.IntegrityError, match="only grows"), database:
            database.execute(statement)


def test_any_step_is_undone_and_brought_back():
    project = create(labeler="me")
    with pytest.raises(ValueError, match="no step to undo"):
        project.undo()
    project.add_labels({"T1": "a", "T2": "a"})
    project.add_labels({"T2": "b", "T3": None})
    project.rename_class("a", "c")
    Project("p", labeler="other").add_labels({"T4": "d"})
    assert labels_of(project) == {"T1": "c", "T2": "b", "T4": "d"}
    assert project.undo(4) == "added 1 labels"
    assert labels_of(project) == {"T1": "c", "T2": "c", "T4": "d"}
    assert project.undo() == "renamed 'a' to 'c'"
    assert labels_of(project) == {"T1": "a", "T2": "a", "T4": "d"}
    project.undo(7)
    project.remove_labels(["T1"])
    assert labels_of(project) == {"T2": "b", "T4": "d"}
    assert project.history.index[project.history["undone"]].tolist() == [5, 7]

    first = project.suggest(5).index
    project.undo()
    assert project.waiting.empty and project.suggest(5).index.equals(first)
    assert not set(project.suggest(5).index) & set(first)


def test_rows_that_are_undone_take_their_labels_with_them():
    project = create(TABLE[:50])
    project.add_rows(TABLE[:60])
    project.add_labels({"T55": "a", "T1": "b"})
    project.undo(3)
    assert len(project.rows) == 50 and labels_of(project) == {"T1": "b"}
    with pytest.raises(ValueError, match="no row with the id 'T55'"):
        project.add_labels({"T2": "a", "T55": "a"})
    assert project.add_rows(TABLE[:70]) == 20 and labels_of(project) == {"T1": "b"}
    with pytest.raises(ValueError, match="add those rows again"):
        project.undo(5)
    assert len(Project("p").rows) == 70


def test_classes_are_renamed_merged_and_split_and_older_sheets_follow():
    project = create(classes={"up": "rising", "down": "", "fee": ""})
    project.write_sheet(project.audit(12), "audit.csv")
    fill_in("audit.csv", TRUTH)
    project.add_labels("audit.csv")
    ids = project.labels.dropna().index
    project.add_labels({ids[0]: "FEE "})
    project.rename_class("fee", "down")
    project.rename_class("up", "rise")
    renamed = TRUTH[ids].replace("up", "rise")
    assert labels_of(project) == renamed.to_dict() | {ids[0]: "down"}
    project.add_labels("audit.csv")
    assert labels_of(project) == renamed.to_dict()
    with pytest.raises(ValueError, match=r"'ris' \(perhaps 'rise'\) in row T0"):
        project.add_labels({"T0": "ris"})
    with pytest.raises(ValueError, match="no class 'up'"):
        project.rename_class("up", "x")

    rows = project.split_class("rise", into=["slow", "fast"])
    assert set(rows.index) == set(renamed.index[renamed == "rise"])
    assert project.status().by_class.index.tolist() == ["down", "slow", "fast"]
    project.add_labels(dict.fromkeys(rows.index, "fast"))
    assert project.status().by_origin["audited"] == 12


def test_tags_are_lists_and_follow_a_new_name():
    project = create()
    project.add_labels({"T0": ["a", "b"], "T1": [], "T2": "b; c"})
    project.rename_class("b", "a")
    assert labels_of(project) == {"T0": ["a"], "T1": [], "T2": ["a", "c"]}
    with pytest.raises(ValueError, match="separator"):
        project.add_labels({"T3": "a, d"})
    assert project.split_class("c").index.tolist() == ["T2"]


def test_labels_come_back_as_they_were_given():
    whole = Project.create("whole", TABLE.assign(y=[0, 1, 2, -1] * 150), target="y")
    assert whole.labels[:4].tolist() == [0, 1, 2, None]
    truths = Project.create("truths", TABLE.set_index("id"), target="y")
    truths.add_labels(TRUTH[:20] == "up")
    assert truths.labels[:20].tolist() == (SIDE[:20] == "up").tolist()
    assert truths.fit().predict(TABLE).dtype == bool
    TABLE.assign(id=range(1000, 1600)).to_csv("t.csv", index=False, sep=";", decimal=",")
    numbers = Project.create("numbers", "t.csv", target="y", id="id", task="regression")
    numbers.add_labels({1000: 1.234, np.int64(1001): -1, "1002": 7.5})
    assert labels_of(numbers) == {1000: 1.234, 1001: -1, 1002: 7.5}
    with pytest.raises(ValueError, match="'high' in row 1003 is no finite number"):
        numbers.add_labels({1003: "high"})


def test_an_audit_speaks_only_for_the_rows_that_it_was_drawn_from():
    project = create(TABLE[:400].assign(y=SIDE[:60]))
    project.add_labels(TRUTH[project.audit(60).index])
    before = project.evaluate()
    assert project.add_rows(TABLE[::-1]) == 200
    with pytest.warns(UserWarning, match="only for the 400 rows.*nothing of 200 new ones"):
        after = project.evaluate()
    assert (after.score, after.uncovered_rows) == (before.score, 200)
    assert "No audit covers 200 new rows" in project.status().next_step
    with pytest.warns(UserWarning, match="none of them is accepted"):
        accepted = project.predict(accept=0.8)["accepted"]
    assert accepted[:400].mean() > 0.5 and not accepted[400:].any()

    further = project.audit(20).index
    assert set(further) <= set(TABLE["id"][400:])
    project.add_labels(LATER_TRUTH[further])
    evaluation = project.evaluate()
    is_right = pd.Series(project.model.predict(TABLE) == LATER_TRUTH, TABLE["id"])
    assert evaluation.score == pytest.approx(
        (340 * before.score + 200 * is_right[further].mean()) / 540
    )
    assert evaluation.low < is_right[60:].mean() < evaluation.high < before.score
    assert evaluation.uncovered_rows == 0 and "on 20 labels for 200 rows" in evaluation.summary
    predictions = project.predict(accept=0.8)
    assert (predictions["accepted"] & ~predictions["labeled"])[400:].mean() < 0.1


@pytest.mark.parametrize("accuracies", [(0.95, 0.45), (0.99, 0.9), (0.6, 0.99)])
def test_the_interval_of_two_audits_holds_the_truth(accuracies):
    rng = np.random.default_rng(0)
    weights = np.repeat([1400 / 100, 500 / 15], [100, 15])
    truth = np.average(accuracies, weights=[1400, 500])
    audits = rng.random((400, 115)) < np.repeat(accuracies, [100, 15])
    intervals = np.array([scores.exact_interval(is_right, weights) for is_right in audits])
    assert np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])) >= 0.92


def test_a_sheet_s_audit_speaks_only_for_its_rows_with_no_project_too(run):
    table = TABLE.assign(y=SIDE[:60])
    old, new = (table[:rows].to_csv(index=False) for rows in (400, 600))
    truth = LATER_TRUTH.reset_index(drop=True)
    label(run, old, truth, "audit.csv", "--audit", "--count", 60)
    run(old, "fit", "data.csv", "--target=y", "--id=id", "--out=m.keras")
    evaluate = ("evaluate", "m.keras", "data.csv", "--labels=audit.csv")
    assert "not known" not in run(old, *evaluate)
    assert "not known" not in run(table[:400][::-1].to_csv(index=False), *evaluate)
    assert "nothing of 200 new ones" in run(new, *evaluate)
    assert "not known" in run(table[::-1].to_csv(index=False), *evaluate)
    assert "not known" in run(table[200:].to_csv(index=False), *evaluate)
    further = label(run, new, truth, "more.csv", "--labels=audit.csv", "--audit", "--count", 20)
    assert further.min() >= 400
    assert "on 20 labels for 200 rows" in run(new, *evaluate, "--labels=more.csv")
    assert "only for the 200 rows" in run(new, *evaluate[:3], "--labels=more.csv")
    sheet = pd.read_csv("audit.csv")  # as an earlier release wrote it
    sheet.assign(row_key=sheet["row_key"].str.removesuffix("-of400")).to_csv(
        "audit.csv", index=False
    )
    assert "not known" in run(new, *evaluate) and "not known" not in run(old, *evaluate)


def test_new_rows_are_known_by_their_ids_or_their_cells():
    project = create(TABLE[:50].assign(y=SIDE[:5]))
    project.add_labels({"T0": "corrected"})
    later = TABLE[:60].assign(y=SIDE[:55], extra=1)
    later.loc[7, "noise"] = 99
    later[later.columns[::-1]].to_csv("later.csv", index=False)
    with pytest.warns(UserWarning) as notes:
        assert project.add_rows("later.csv") == 10
    assert "1 known row(s) differ in later.csv, and stay as they were: T7." in [
        str(n.message) for n in notes
    ]
    assert labels_of(project) == TRUTH[:55].to_dict() | {"T0": "corrected"}
    np.testing.assert_array_equal(project.rows.astype(float), TABLE[:60].iloc[:, 1:])
    with pytest.raises(ValueError, match="numbers them afresh"):
        project.add_rows(TABLE[100:200].assign(id=TABLE["id"][:100].to_numpy()))
    with pytest.raises(ValueError, match="lack the project's column 'b'"):
        project.add_rows(TABLE.drop(columns="b"))

    unnamed = Project.create("unnamed", TABLE[:50].drop(columns="id"), target="y")
    assert unnamed.add_rows(TABLE[40:70].drop(columns="id")) == 20
    assert unnamed.rows.index.tolist() == list(range(70))


def test_status_counts_what_each_round_changed_and_says_when_to_stop():
    project = create()
    assert "`Project.suggest`" in project.status().next_step
    project.add_labels(TRUTH[project.suggest(12).index])
    assert "`Project.fit`" in project.status().next_step and project.model is None
    first = project.fit()
    project.add_labels(TRUTH[project.suggest(60).index])
    project.rename_class("up", "rise")
    second = project.fit()
    rows = TABLE[project.labels.isna().to_numpy()]
    changed = ((first.predict(rows) == "up") != (second.predict(rows) == "rise")).sum()
    project.fit()
    assert project.status().rounds.to_numpy().tolist() == [[12, 0, 0], [72, changed, 528]]
    assert changed > 16 and "still changing" in project.status().next_step
    surest = rows["id"].iloc[rows["a"].argmax()]
    project.add_labels({surest: "rise"})
    assert project.predict()["labeled"].sum() == 73  # which fits again
    assert "still changing" in project.status().next_step  # one more label shows nothing
    project.add_labels(dict.fromkeys(rows.nlargest(12, "a")["id"], "rise"))
    project.fit()
    assert "Stop, and label the random rows" in str(project.status())


def test_labels_in_bulk_count_in_no_score():
    project = create(TABLE.assign(y=SIDE[:30]))
    audit = project.audit(30).index
    project.add_labels(TRUTH[audit[:20]])
    project.add_labels(
        TRUTH[[*audit[20:], *project.labels[30:].index.difference(audit)[:50]]], bulk=True
    )
    assert project.evaluate().labels == 20


def test_new_metadata_does_not_make_training_labels_count(run):
    run(
        TABLE.assign(y=SIDE[:40]).to_csv(index=False),
        "fit",
        "data.csv",
        "--target=y",
        "--id=id",
        "--out=m.keras",
    )
    model = estimators.load("m.keras")
    assert model.metadata_ == {}
    model.save("m.keras", metadata={"owner": "support"})
    edited = TABLE.assign(noise=0, y=SIDE[:60]).to_csv(index=False)
    assert "On 20 labeled rows" in run(edited, "evaluate", "m.keras", "data.csv")


def test_a_project_and_its_estimator_state_one_micro_f1():
    tags = TAGS.set_axis(TABLE["id"])
    project = create(TABLE.assign(y=TAGS[:60]), task="multilabel")
    model = project.fit()
    held_out = f1_score(model.labels_, model.held_out_predictions_, average="micro")
    assert project.evaluate().score == pytest.approx(held_out) == model.held_out_scores_["model"]
    rows = project.audit(40)
    given = tags[rows.index].where(np.arange(40) % 2 == 0, "up; odd; rare; new")
    project.add_labels(given)
    matrix = given.str.get_dummies("; ")
    found = pd.DataFrame(model.predict(rows), rows.index, model.classes_).reindex_like(matrix)
    expected = f1_score(matrix, found.fillna(0), average="micro")
    with pytest.warns(UserWarning, match="lacks some classes"):
        assert project.evaluate().score == pytest.approx(expected) == model.score(rows, given)


def test_a_regression_s_project_writes_its_report():
    project = create(TABLE.assign(y=SIGNAL[:60]))
    score = project.fit().held_out_scores_["model"]
    opened = Project("p")
    assert opened.evaluate().score == pytest.approx(score)
    assert list(opened.predict(interval=0.9))[:3] == [
        "prediction",
        "prediction_low",
        "prediction_high",
    ]
    opened.report("r.html")
    page = Path("r.html").read_text()
    assert f"<strong>{score:.3f}</strong>" in page and "--" not in page.split("</style>")[
        1
    ].replace("--cells", "")


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (TABLE, {"target": None}, "which column holds the labels"),
        (TABLE, {"target": "noises"}, "Did you mean 'noise'"),
        (TABLE.assign(id="same"), {}, "as an earlier row has"),
        (TABLE.assign(id=TABLE["id"][1:]), {}, "each row needs an id"),
        (TABLE.assign(y="c"), {"classes": ["a", "b"]}, "not in `classes`"),
        (TABLE, {"task": "ranking"}, "`task` must be one of"),
    ],
)
def test_a_refused_project_leaves_nothing_behind(rows, options, message):
    with pytest.raises(ValueError, match=message):
        create(rows, **options)
    assert os.listdir() == []


def test_no_folder_is_overwritten_and_a_damaged_one_is_named():
    create()
    for folder, message in (("p", "a project already"), ("p/rows", "new or an empty folder")):
        with pytest.raises(ValueError, match=message):
            Project.create(folder, TABLE, target="y")
    with pytest.raises(ValueError, match="is no project"):
        Project("q")
    Path("p/project.sqlite").write_text("torn" * 100)
    with pytest.raises(OSError, match="cannot be used"):
        Project("p")


LABELER = """
import sys
from keras_sae.labeling import Project
project = Project("p", labeler=sys.argv[1])
for number in range(int(sys.argv[1]), 600, 2):
    project.add_labels({f"T{number}": "a"})
    print(f"T{number}", flush=True)
"""


@pytest.mark.slow
def test_two_processes_share_a_project_and_a_kill_loses_nothing_that_was_acknowledged():
    project = create()
    commands = ([sys.executable, "-c", LABELER, first] for first in "01")
    options = {"env": python_environment(), "stdout": subprocess.PIPE, "text": True}
    killed, other = (subprocess.Popen(command, **options) for command in commands)
    acknowledged = [killed.stdout.readline().strip() for _ in range(40)]
    killed.send_signal(signal.SIGKILL)
    for process in (killed, other):
        acknowledged += process.stdout.read().split()
        process.wait()
    assert other.returncode == 0 and len(acknowledged) >= 340
    assert set(acknowledged) <= set(labels_of(project))
    assert len(project.log) == len(project.history) - 2 <= len(acknowledged) + 1


def test_each_thread_hears_its_own_notes():
    heard = {name: [] for name in "ab"}
    both_listen = threading.Barrier(2)

    def work(name):
        with sent_to(lambda note: heard[name].append(str(note))):
            both_listen.wait()
            warn(name)
            both_listen.wait()

    hook = warnings.showwarning
    threads = [threading.Thread(target=work, args=name) for name in heard]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert heard == {"a": ["a"], "b": ["b"]} and warnings.showwarning is hook


def test_the_commands_of_a_project(run):
    def command(line, **options):
        return run(TABLE[:400].to_csv(index=False), *shlex.split(line), **options)

    assert "Next: Label the rows of `keras-sae suggest`" in command(
        "new p data.csv --target y --id id"
    )
    command("suggest p --count 30 --out first.csv")
    assert "keras-sae add p --labels first.csv" in run.errors
    command("suggest p --audit --out audit.csv")
    fill_in("first.csv", TRUTH)
    fill_in("audit.csv", TRUTH)
    assert "Added 100 labels of audit.csv" in command("add p --labels first.csv --labels audit.csv")
    summary = Project("p").evaluate().summary
    assert summary in command("fit p --report r.html") and summary in command("evaluate p")
    assert summary in command("status p")
    command("predict p --accept 0.9 --keep a --out p.csv")
    written = pd.read_csv("p.csv", index_col="id").drop(columns="a")
    pd.testing.assert_frame_equal(
        written, Project("p").predict(accept=0.9), check_dtype=False, atol=1e-5
    )
    assert command("predict p/model.keras --keep id data.csv").count("\n") == 401

    TABLE.to_csv("week2.csv", index=False)
    assert "Added 200 new rows" in command("add p --rows week2.csv")
    assert "nothing of 200 new ones" in command("evaluate p")
    assert "rise" in command("classes p --rename up rise")
    assert "Undone: renamed 'up' to 'rise'" in command("undo p")
    command("classes p --split up --out again.csv")
    assert set(pd.read_csv("again.csv")["id"]) == set(Project("p").waiting.index)
    assert "took back the labels of 'up'" in command("status p --history")
    for line, message in (
        ("fit p --target z", "keeps its --target"),
        ("predict p --out p/project.sqlite", "would overwrite"),
        ("predict p week2.csv", "add --rows"),
        ("evaluate p/model.keras", "name its data too"),
        ("add p", "what to add"),
        ("status nowhere", "is no project"),
    ):
        assert message in command(line, fails=True)


NO_IDS = TABLE.drop(columns="id")
NUMBERED = TABLE.assign(id=np.arange(1, 601))


def test_a_sheet_that_was_opened_as_a_frame_goes_by_its_keys():
    project = create(NO_IDS, id=None)
    rows = project.rows.sample(20, random_state=0)
    project.write_sheet(rows, "sheet.csv")
    project.add_labels(pd.read_csv("sheet.csv").assign(y=SIDE[rows.index].to_numpy()))
    assert labels_of(project) == SIDE[rows.index].to_dict()


def test_an_index_that_may_be_a_count_places_no_label():
    project = create(NUMBERED)
    rows = project.rows.iloc[100:120]
    with pytest.raises(ValueError, match="Has the index been reset"):
        project.add_labels(rows.assign(y="up").set_axis(pd.Index(range(1, 21), name="id")))
    with pytest.raises(ValueError, match=r"may only count.*rename_axis\('id'\)"):
        project.add_labels(SIDE[100:120])
    assert not labels_of(project)
    project.add_labels(rows.assign(y="up"))
    assert labels_of(project) == dict.fromkeys(range(101, 121), "up")


def test_with_no_id_later_rows_keep_their_index_or_are_said_to_lose_it():
    project = create(NO_IDS[:400], id=None)
    later = NO_IDS[400:500].sample(frac=1, random_state=0)
    project.add_rows(later)
    project.add_labels(SIDE[later.index])
    pd.testing.assert_series_equal(project.rows["a"], NO_IDS["a"][:500], check_names=False)

    with pytest.warns(UserWarning, match="numbered from 500 on"):
        project.add_rows(NO_IDS[500:].reset_index(drop=True))
    with pytest.raises(ValueError, match="may only count"):
        project.add_labels(SIDE[500:].reset_index(drop=True))
    assert project.add_labels(SIDE[500:].rename_axis("row")).labels == 100


def audited_with_later_rows_in_bulk():
    project = create()
    project.add_labels(TRUTH[:60])
    project.add_labels(TRUTH[400:], bulk=True)
    project.add_labels(TRUTH[project.audit(50).index])
    return project


def test_an_audit_does_not_cover_rows_that_it_could_not_draw():
    project = audited_with_later_rows_in_bulk()
    assert project.evaluate().uncovered_rows == 0
    project.undo(4)
    assert project.evaluate().covered_rows == 0
    predictions = project.predict(accept=0.8)
    assert predictions["accepted"].equals(predictions["labeled"])

    project.add_labels(LATER_TRUTH[project.audit(100).index])
    evaluation = project.evaluate()
    truth = (project.predict()["prediction"] == LATER_TRUTH)[project.labels.isna()].mean()
    assert evaluation.low < truth < evaluation.high < 0.8


def test_labels_in_bulk_claim_no_confidence():
    predictions = audited_with_later_rows_in_bulk().predict(confidence=True)
    assert predictions["confidence"][400:].isna().all()
    assert (predictions["confidence"][:60] == 1).all()


def test_new_rows_are_not_accepted_after_the_audit_was_trained_on():
    project = create(TABLE[:400])
    project.add_labels(TRUTH[project.audit(100).index])
    project.add_rows(TABLE[400:])
    is_accepted = project.predict(accept=0.8)["accepted"]
    assert is_accepted[:400].sum() > 200 and not is_accepted[400:].any()
    assert "No audit covers 200" in project.status().next_step


def test_typed_rows_join_those_of_a_text_file():
    days = pd.date_range("2026-01-01", periods=600)
    table = TABLE.assign(id=days)
    table[:400].to_csv("first.csv", sep=";", decimal=",", index=False)
    project = create("first.csv")
    assert project.add_rows(table) == 200
    project.add_labels(SIDE.set_axis(days)[380:420])
    project.add_labels({"2027-08-01": SIDE[577]})
    assert (project.predict()["prediction"].to_numpy() == SIDE).mean() > 0.8


def test_a_call_that_fails_changes_no_setting():
    project = create()
    project.add_labels(TRUTH[:20])
    with pytest.raises(ValueError, match="no row with the id"):
        project.add_labels({"nobody": ["up", "down"]})
    with pytest.raises(ValueError, match="not a number"):
        project.configure(task="regression")
    assert labels_of(project) == TRUTH[:20].to_dict()


def test_earlier_labels_tell_what_later_ones_are():
    project = create(NUMBERED)
    project.add_labels({1: 2.5, 2: 0.5})
    project.add_labels({3: -1.0})
    with pytest.raises(ValueError, match=r"'unsure' in row 4 is no finite number"):
        project.add_labels({4: "unsure"})
    assert labels_of(project) == {1: 2.5, 2: 0.5, 3: -1}


def test_columns_of_booleans_are_tags():
    project = create(NUMBERED, target=["u", "v"])
    labels = pd.DataFrame({"id": [1, 2], "u": [True, False], "v": [True, True]})
    with pytest.raises(ValueError, match="several targets"):
        project.add_labels(labels, label_column="v")
    project.add_labels(labels)
    assert project.labels.dropna().to_numpy().tolist() == [[1, 1], [0, 1]]


def test_a_former_name_means_the_renamed_class_in_python_too():
    project = create(NUMBERED[:400])
    project.add_labels({1: "fee", 2: "other"})
    project.rename_class("fee", "card fee")
    project.add_labels({3: "fee"})
    project.add_rows(NUMBERED[400:401].assign(y="fee"))
    assert labels_of(project) == {1: "card fee", 2: "other", 3: "card fee", 401: "card fee"}
