"""Audits, `evaluate`, the decisions of `predict`, and what the report claims."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats
from sklearn.metrics import f1_score, r2_score, roc_auc_score

from keras_sae import estimators
from keras_sae._numerics import scores
from keras_sae._tables import FileTable, Origin
from keras_sae.labeling import _evidence
from keras_sae.labeling._photos import sorting
from tests.helpers import normal

ROWS = 600
TABLE = pd.DataFrame(normal(ROWS, 3).astype(float).round(3), columns=["a", "b", "noise"])
TABLE.insert(0, "id", [f"T{number}" for number in range(ROWS)])
SIGNAL = (2 * TABLE["a"] + TABLE["b"] + 0.7 * normal(ROWS, 1, seed=1)[:, 0]).round(3)
SIDE = pd.Series(np.where(SIGNAL > 0, "up", "down"))
CHURN = pd.Series(np.where(SIGNAL > 2.7, "gone", "stays"))
TAGS = SIDE + np.where(TABLE["b"] > 0, "; wide", "")
TEXT = TABLE.to_csv(index=False)
SOURCE = ("data.csv", "--target", "y", "--id", "id")
FIT = ("fit", *SOURCE, "--out", "m.keras")


def with_labels(truth, count):
    return TABLE.assign(y=truth[:count]).to_csv(index=False)


def label(run, text, truth, name, *flags):
    """Suggests rows, labels them correctly, and returns their positions."""
    run(text, "suggest", *SOURCE, "--out", name, *flags)
    sheet = pd.read_csv(name)
    rows = sheet["id"].str[1:].astype(int).to_numpy()
    sheet.assign(y=truth[rows].to_numpy()).to_csv(name, index=False)
    return rows


def predict(run, text, *flags):
    run(text, "predict", "m.keras", "data.csv", "--out", "p.parquet", *flags)
    return pd.read_parquet("p.parquet")


def section(title, path="r.html"):
    """The cells of the table under this heading."""
    part = Path(path).read_text("utf-8").split(f"<h2>{title}")[1].split("<h2>")[0]
    rows = [re.findall(r"<td[^>]*>(.*)</td>", row) for row in part.split("<tr>")]
    return [row for row in rows if row]


def test_chosen_labels_claim_nothing_until_an_audit_is_held_out(run):
    label(run, TEXT, SIDE, "first.csv", "--count", 30)
    printed = run(TEXT, *FIT, "--labels=first.csv", "--report=r.html")
    assert "accuracy on the table is not known" in printed
    assert "95%" not in printed and "95% " not in Path("r.html").read_text()
    before = predict(run, TEXT, "--confidence", "--accept", 0.9)
    assert "only from rows that `suggest` chose" in run.errors
    for least, share in section("How sure")[:-1]:
        assert share == f"{(before['confidence'] >= float(least[2:])).mean():.0%}"
    counts = {row[0]: int(row[1].split()[0]) for row in section("Each class")}
    assert counts == before["prediction"].value_counts().to_dict()
    evaluate = ("evaluate", "m.keras", "data.csv", "--labels=first.csv")
    assert "trained on all of these" in run(TEXT, *evaluate, fails=True)

    audit = label(run, TEXT, SIDE, "audit.csv", "--labels=first.csv", "--audit")
    right = (before["prediction"] == SIDE)[audit].sum()
    low, high = stats.beta.ppf([0.025, 0.975], [right, right + 1], [101 - right, 100 - right])
    claim = f"is {right}.0%, and between {low:.1%} and {high:.1%} with"
    assert claim in run(TEXT, *evaluate, "--labels=audit.csv", "--out=c.keras", "--report=r.html")
    assert len(section("Its mistakes")) == 100 - right
    assert claim in run(TEXT, *FIT, "--labels=first.csv", "--labels=audit.csv")
    after = predict(run, TEXT, "--confidence", "--accept", 0.9)
    assert "chose" not in run.errors and after["prediction"].equals(before["prediction"])
    calibrated = estimators.load("c.keras").predict_proba(TABLE).max(1)
    np.testing.assert_allclose(after["confidence"], calibrated, atol=1e-4)
    assert not np.allclose(before["confidence"], calibrated, atol=0.01)
    assert (after["prediction"] == SIDE)[after["accepted"]].mean() >= 0.9

    run(TEXT, *FIT, "--labels=first.csv", "--labels=audit.csv", "--train-on-audit")
    edited = TABLE.assign(noise=0).to_csv(index=False)
    assert "trained on all of these" in run(edited, *evaluate, "--labels=audit.csv", fails=True)


def test_evaluate_leaves_out_what_it_trained_on_and_counts_an_unknown_class(run):
    run(with_labels(SIDE, 40), *FIT)
    is_right = predict(run, TEXT)["prediction"] == SIDE
    truth = SIDE.mask(SIDE.index == 50, "sideways")
    printed = run(with_labels(truth, 90), "evaluate", "m.keras", "data.csv")
    assert "trained on 40 of the labels" in printed and "'sideways' in line 52" in printed
    assert "On 50 labeled rows that it has not trained on, the model's accuracy is " in printed
    assert f"is {is_right[40:90].drop(50).sum() / 50:.1%}, and between" in printed

    edited = TABLE.assign(noise=0, y=SIDE[:40]).to_csv(index=False)
    assert "trained on all" in run(edited, "evaluate", "m.keras", "data.csv", fails=True)

    text = with_labels(SIDE, 40)
    label(run, text, SIDE, "more.csv")
    evaluate = ("evaluate", "m.keras", "data.csv", "--labels=more.csv")
    assert "between" not in run(text, *evaluate)
    assert "cannot calibrate" in run(text, *evaluate, "--out=c.keras", fails=True)


@pytest.mark.parametrize("accuracy", [0.5, 0.75, 0.9, 0.97, 0.995])
def test_an_audit_s_interval_holds_the_truth_95_times_in_100(accuracy):
    intervals = [scores.exact_interval(np.arange(50) < right, np.ones(50)) for right in range(51)]
    holds = [low <= accuracy <= high for low, high in intervals]
    assert stats.binom.pmf(range(51), 50, accuracy) @ holds >= 0.95


def test_the_interval_of_an_auc_holds_the_truth_with_few_positives():
    rng = np.random.default_rng(0)
    is_positive = np.arange(100) < 8
    truth = stats.norm.cdf(2 / 2**0.5)
    held = 0
    for drawn in rng.normal(size=(100, 100)) + 2 * is_positive:
        low, high = scores.ranking(is_positive, drawn, np.ones(100)).interval
        held += low <= truth <= high and low > 0.5
    assert held >= 92


def test_uneven_classes_lead_with_ranking_and_take_a_threshold(run):
    text = with_labels(CHURN, 150)
    audit = label(run, text, CHURN, "audit.csv", "--audit", "--count", 200)
    printed = run(text, *FIT, "--labels=audit.csv", "--report=r.html")
    found = predict(run, text, "--threshold", 0.2, "--confidence")
    chance = found["probability_gone"]
    auc = roc_auc_score(CHURN[audit] == "gone", chance[audit])
    assert printed.index(f"AUC is {auc:.3f}") < printed.index("model's accuracy")
    assert "constant guess" not in Path("r.html").read_text()

    is_flagged = found["prediction"] == "gone"
    assert is_flagged.equals(chance >= 0.2)
    np.testing.assert_allclose(found["confidence"], chance.where(is_flagged, 1 - chance), atol=1e-5)
    is_gone = (CHURN == "gone")[audit]
    shares = [is_flagged, is_flagged[audit][is_gone], is_gone[is_flagged[audit]]]
    assert ["0.2", *(f"{share.mean():.0%}" for share in shares)] in section("Finding gone")
    assert [row[0] for row in section("Which columns matter")] == ["a", "b", "noise"]
    other = predict(run, text, "--threshold", 0.9, "--positive", "Stays")
    assert (other["prediction"] == "stays").equals(other["probability_stays"] >= 0.9)


def test_flags_add_only_their_columns_and_labels_are_kept_if_asked(run):
    wrong = SIDE.copy()
    wrong[SIGNAL[:40].idxmax()] = "down"
    wrong[1] = "lone"
    text = with_labels(wrong, 40)
    run(text, *FIT, "--report=r.html")
    assert {row[0]: row[3] for row in section("Each class")}["lone"] == "one label"
    plain = predict(run, text)
    assert list(plain) == ["prediction", "probability_down", "probability_lone", "probability_up"]
    assert predict(run, text, "--confidence").drop(columns="confidence").equals(plain)

    Path("more.csv").write_text("id,y\nT500,new\n")
    kept = predict(run, text, "--labels=more.csv", "--accept=90%")
    assert kept.index[kept["labeled"]].tolist() == [*range(40), 500]
    assert kept["prediction"][kept["labeled"]].tolist() == [*wrong[:40], "new"]
    assert kept["accepted"][kept["labeled"]].all() and "of 559 predictions" in run.errors
    assert kept["prediction"][40:500].equals(plain["prediction"][40:500])
    for flags, message in (
        (["--interval=0.9"], "for a regression"),
        (["--threshold=0.3"], "--positive"),
        (["--threshold=0.3", "--positive=left"], "none of the model's classes"),
        (["--sort-into=out"], "for photos"),
    ):
        assert message in run(text, "predict", "m.keras", "data.csv", *flags, fails=True)


def test_a_regression_s_audit_and_intervals(run):
    text = with_labels(SIGNAL, 60)
    audit = label(run, text, SIGNAL, "audit.csv", "--audit")
    printed = run(text, *FIT, "--labels=audit.csv", "--report=r.html")
    found = predict(run, text, "--interval", 0.9, "--keep-labels")
    assert f"R² is {r2_score(SIGNAL[audit], found['prediction'][audit]):.3f}, and" in printed
    is_covered = SIGNAL.between(found["prediction_low"], found["prediction_high"])
    assert is_covered[audit].sum() in (90, 91)  # the 91st error is the bound
    assert found["prediction_low"][:60].tolist() == SIGNAL[:60].tolist()
    assert "takes --interval" in run(
        text, "predict", "m.keras", "data.csv", "--accept=.9", fails=True
    )


def test_targets_are_matched_by_name_and_no_other_column_is_taken_for_one(run):
    table = TABLE.assign(y=SIGNAL, z=100 * TABLE["b"])
    run(table[:40].to_csv(index=False), *FIT, "--target=z")
    text = table.to_csv(index=False)
    evaluate = ("evaluate", "m.keras", "data.csv")
    assert run(text, *evaluate, "--target=z", "--target=y") == run(text, *evaluate)
    assert "has 2 target(s)" in run(text, *evaluate, "--target=y", fails=True)

    numbers = table[["y", "a", "b"]][:40]
    run(numbers.to_csv(index=False, header=False), "fit", "data.csv", "--target=1", "--out=m.keras")
    text = numbers[["a", "b"]].to_csv(index=False, header=False)
    assert "keep the target's column" in run(text, *evaluate, fails=True)


def test_tags_that_are_all_right_still_leave_a_doubt():
    tags = np.eye(3, dtype=int)[np.arange(30) % 3]
    jaccard = 0.025 ** (1 / 30)
    assert scores.micro_f1_interval(tags, tags, np.ones(30)) == pytest.approx(
        (2 * jaccard / (1 + jaccard), 1)
    )


def test_an_audit_of_tags_counts_one_that_the_model_lacks(run):
    text = with_labels(TAGS, 60)
    run(text, *FIT, "--task=multilabel")
    truth = TAGS.mask(TAGS.index % 9 == 0, "up; odd")
    audit = label(run, text, truth, "audit.csv", "--audit", "--task=multilabel")
    printed = run(text, "evaluate", "m.keras", "data.csv", "--labels=audit.csv", "--report=r.html")
    given = truth.str.get_dummies("; ")
    found = predict(run, text)["prediction"].str.get_dummies("; ").reindex_like(given).fillna(0)
    assert f"is {f1_score(given.loc[audit], found.loc[audit], average='micro'):.1%}," in printed
    found = predict(run, text, "--threshold=0.1", "--positive=wide", "--keep-labels")
    assert found["prediction"][:60].tolist() == TAGS[:60].tolist()
    has_tag = found["prediction"].str.contains("wide")
    assert has_tag[60:].equals(found["probability_wide"][60:] >= 0.1)


class TakesPhotos:
    task = "classification"

    def __init__(self):
        self.columns_ = {"path": "image"}


def test_sorting_overwrites_nothing_and_stays_in_its_folder(tmp_path):
    x = pd.DataFrame({"path": ["a/1.png", "b/1.png", "a/2.png", "a/3.png", "a/4.png"]})
    table = FileTable(x, Origin(str(tmp_path / "photos")))
    for name in x["path"]:
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "photos" / name).write_text(name)
    results = pd.DataFrame({"prediction": ["cat", "cat", "../up", "cat", "_._up"]})
    out = tmp_path / "out"
    with pytest.raises(KeyError), sorting(out, tmp_path / "photos", TakesPhotos()) as sorter:
        sorter.copy(table, results)
        sorter.copy(table, pd.DataFrame())
    assert not list(out.iterdir())
    with sorting(out, tmp_path / "photos", TakesPhotos()) as sorter:
        sorter.copy(table, results.assign(accepted=x.index != 3))
    copies = {path.read_text(): path.relative_to(out).as_posix() for path in out.rglob("*.png")}
    expected = ["cat/1.png", "cat/1_2.png", "_._up/2.png", "3.png", "_._up_2/4.png"]
    assert [copies[name] for name in x["path"]] == expected
    for folder, message in ((out, "an empty folder"), (tmp_path / "photos/sorted", "outside")):
        with (
            pytest.raises(ValueError, match=message),
            sorting(folder, tmp_path / "photos", TakesPhotos()),
        ):
            pass


@pytest.mark.parametrize("right", [0, 30, 40])
def test_a_cross_validated_accuracy_has_the_interval_of_half_as_many_rows(right):
    labels = np.arange(40) < right
    rows = np.arange(40)
    evidence = _evidence.Evidence(
        "classification",
        "cross-validation",
        False,
        rows,
        labels,
        rows >= 0,
        rows,
        np.ones(40),
        rows,
        [],
    )
    assert evidence.interval == pytest.approx(stats.binomtest(right // 2, 20).proportion_ci())


def test_an_output_is_refused_before_any_work(run):
    Path("m.keras").write_text("a model")
    arguments = ("evaluate", "m.keras", "data.csv", "--out=m.keras")
    assert "would overwrite" in run(TEXT, *arguments, fails=True)
    assert Path("m.keras").read_text() == "a model"
    errors = run("", "fit", "data.csv", "--target=y", f"--out={'m' * 300}.keras", fails=True)
    assert "too long" in errors


@pytest.mark.slow
@pytest.mark.pretrained
def test_photos_from_a_sheet_to_their_folders(run):
    Path("photos").mkdir()
    for number in range(24):
        colour = (250 - number, 0, 0) if number % 2 else (0, 0, 250 - number)
        Image.new("RGB", (32, 32), colour).save(f"photos/{number}.png")
    Path("photos/99.png").write_text("broken")
    kinds = pd.Series(["blue", "red"] * 12, [f"{number}.png" for number in range(24)])
    kinds[:12].to_csv("first.csv", header=False)
    kinds[12:].to_csv("rest.csv", header=False)
    run("", "fit", "photos", "--labels=first.csv", "--out=m.keras")
    printed = run("", "evaluate", "m.keras", "photos", "--labels=rest.csv", "--report=r.html")
    assert "is 100.0%, and between 73.5% and" in printed
    assert Path("r.html").read_text().count("data:image/jpeg") >= 10
    run("", "predict", "m.keras", "photos", "--sort-into=sorted")
    assert {path.name: path.parent.name for path in Path("sorted").glob("*/*")} == kinds.to_dict()


def test_an_audit_that_cannot_calibrate_leaves_the_warning_about_chosen_labels(run):
    label(run, TEXT, SIDE, "first.csv", "--count", 30)
    label(run, TEXT, "side" + SIDE, "audit.csv", "--labels=first.csv", "--audit", "--count", 20)
    assert "could not calibrate" in run(TEXT, *FIT, "--labels=first.csv", "--labels=audit.csv")
    predict(run, TEXT, "--accept", 0.9)
    assert "only from rows that `suggest` chose" in run.errors
