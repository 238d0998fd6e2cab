"""Finding a rare class, counting what is left of it, and accepting rows around it."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from keras_sae import estimators, labeling
from keras_sae._numerics import rare_counts
from keras_sae._prediction.evidence import Verdicts
from keras_sae.estimators import SAEClassifier
from keras_sae.labeling import Project, _finding, _remaining
from tests.helpers import normal
from tests.tables.test_decisions import LINEAR
from tests.tables.test_pretrained import with_encoders

pytestmark = pytest.mark.usefixtures("quick_fits")

# Of 1,000 rows, 15 frauds are of one kind and 15 of another. The last two columns are noise.
X = normal(1000, 4).astype(float)
X[:15, :2] = [4, 0] + 0.3 * X[:15, :2]
X[15:30, :2] = [0, -4] + 0.3 * X[15:30, :2]
TABLE = pd.DataFrame(X.round(3), columns=list("abcd"))
TRUTH = pd.Series(np.where(np.arange(1000) < 30, "fraud", "other"))

THINGS = ["card", "account", "transfer", "statement", "app", "address", "limit", "loan", "pin"]
ASKS = [
    "How do I change my {}?",
    "Where can I see my {}?",
    "Tell me about the {}",
    "Is my {} ready",
]
TICKETS = [f"{ask.format(thing)} {end}" for ask in ASKS for thing in THINGS for end in "AB"]
TICKETS += ["A thief took my wallet", "Somebody stole money from me", "I have been scammed"]


def create(known=(0,), **options):
    project = Project.create("p", TABLE, target="y", **options)
    project.add_labels(TRUTH[list(known)])
    return project


def label(project, rows):
    project.add_labels(TRUTH[rows.index])
    return (TRUTH[rows.index] == "fraud").sum()


def test_one_known_row_leads_to_its_kind_and_then_to_another():
    labels = np.where(np.arange(1000) == 0, "fraud", None)
    found = []
    for _ in range(4):
        rows = labeling.suggest(X, labels, 20, find="Fraud")
        assert len(set(rows)) == 20 and pd.isna(labels[rows]).all()
        labels[rows] = TRUTH[rows]
        found.append(np.flatnonzero(labels == "fraud"))
    assert (found[0] < 15).sum() >= 10 and len(found[-1]) >= 28


def test_a_search_looks_at_the_whole_table_and_skips_what_it_is_told_to(monkeypatch):
    monkeypatch.setattr("keras_sae.labeling._suggesting.MOST_ROWS", 50)
    monkeypatch.setattr(_finding, "_MOST_SMOOTHED", 100)
    labels = np.r_[1, 1, np.full(998, -1)]
    rows = labeling.suggest(X, labels, 12, find=1, skip=[2])
    assert 2 not in rows and (rows < 15).sum() >= 8


def test_from_nothing_the_odd_rows_come_first():
    assert (labeling.suggest(X, None, 20, find="fraud") < 30).sum() >= 3  # chance gives 0.6


def test_a_tag_is_found_like_a_class():
    tags = [["fraud", "urgent"], ["fraud"], *[None] * 996, [], ["urgent"]]
    assert (labeling.suggest(X, tags, 10, find="fraud") < 15).sum() >= 8


def test_the_finder_s_fit_is_the_most_probable_one():
    x = normal(30, 3).astype(float)
    y = x[:, 0] + normal(30, seed=1) > 0
    weights = np.linspace(0.1, 1, 30)
    offsets = 0.3 * x[:, 1]

    def loss(slopes):
        logits = offsets + x @ slopes
        return weights @ np.logaddexp(0, np.where(y, -logits, logits)) + slopes @ slopes / 2

    dual = _finding._logistic_dual(x @ x.T, y, weights, offsets)
    np.testing.assert_allclose(x.T @ dual, optimize.minimize(loss, np.zeros(3)).x, atol=1e-3)


def test_what_cannot_be_found_is_named():
    project = create(classes=["fraud", "other"])
    with pytest.raises(ValueError, match="none of the classes: fraud, other"):
        project.suggest(find="theft")
    with pytest.raises(ValueError, match="has no class 'theft'"):
        project.remaining("theft")
    with pytest.warns(UserWarning, match="Did you mean 'fraud'"):
        labeling.suggest(X, TRUTH.where(TRUTH.index < 2), 5, find="frauds")
    with pytest.raises(ValueError, match="fractions"):
        labeling.suggest(X, X[:, 0], 5, find="fraud")
    with pytest.raises(ValueError, match="an entry for each"):
        labeling.suggest(X, ["fraud"], 5, find="fraud")
    with pytest.raises(ValueError, match="classes or tags"):
        Project.create("q", TABLE, target="a").suggest(find="fraud")


@with_encoders
def test_a_description_finds_its_rows_and_plain_suggestions_look_for_it_too():
    classes = {"fraud": "theft and scams", "other": ""}
    assert set(labeling.suggest(TICKETS, None, 3, find="fraud", classes=classes)) == {72, 73, 74}
    labels = ["other" if row % 6 == 0 and row < 72 else None for row in range(75)]
    assert labeling.suggest(TICKETS, labels, 8, classes=classes)[0] >= 72


@with_encoders
def test_no_accuracy_is_claimed_while_a_named_class_has_no_label(run):
    text = pd.DataFrame({"text": TICKETS, "y": ["other"] * 30 + [""] * 45}).to_csv(index=False)
    Path("classes.txt").write_text("fraud: theft and scams\nother\n")
    source = ("data.csv", "--target=y", "--classes=classes.txt")
    printed = run(text, "fit", *source, "--out=m.keras", "--report=r.html")
    assert "not known, since no row is labeled fraud" in printed and "100.0%" not in printed
    assert "no row is labeled fraud" in Path("r.html").read_text("utf-8")
    assert np.isnan(estimators.load("m.keras").held_out_scores_["model"])

    run(text, "new", "p", *source)
    project = Project("p")
    project.add_labels(dict.fromkeys(project.audit(12).index.difference([72, 73, 74]), "other"))
    with pytest.raises(ValueError, match="no row is labeled fraud"):
        project.evaluate()


def test_a_random_sample_gives_the_textbook_interval():
    """Under a flat prior, the rows that 1 in 20 escaped are negative binomial."""
    is_hit = np.arange(1000) < 30
    found = rare_counts.left([rare_counts.Sample(20_000, is_hit, None, 30)], 19_000)
    expected = stats.nbinom(30.25, 0.05).ppf([0.5, 0.025, 0.975])
    np.testing.assert_allclose(found, expected, rtol=0.01)


@pytest.mark.parametrize(
    ("ranks", "is_proven"),
    [
        (np.r_[0:60:2], True),
        (np.r_[0:2000:50], False),
        (np.r_[0:20, 600:2000:200], True),
        ([], True),
    ],
    ids=["well ranked", "by chance", "a hidden kind", "none left"],
)
def test_the_interval_holds_in_nine_of_ten_weighted_audits(ranks, is_proven):
    rng = np.random.default_rng(0)
    held = 0
    for _ in range(100):
        drawn = _remaining.drawn_ranks(2000, 100, rng)
        is_hit = np.isin(drawn, ranks)
        found = rare_counts.left(
            [rare_counts.Sample(2000, is_hit, drawn, is_hit.sum())], 1900, is_proven
        )
        held += found.low <= len(ranks) - is_hit.sum() <= found.high
    assert held >= 90


def test_the_interval_holds_where_many_rows_head_a_long_ranking():
    rng = np.random.default_rng(0)
    held = 0
    for _ in range(30):
        drawn = _remaining.drawn_ranks(100_000, 200, rng)
        is_hit = drawn < 400
        sample = rare_counts.Sample(100_000, is_hit, drawn, is_hit.sum())
        found = rare_counts.left([sample], 99_800)
        held += found.low <= 400 - is_hit.sum() <= found.high
    assert held >= 27


def test_remaining_follows_the_audits_the_search_and_new_rows():
    project = create(known=(0, 15))
    unknown = project.remaining("fraud")
    assert (unknown.count, unknown.low, unknown.high) == (None, 0, 998)
    label(project, project.suggest(10, find="fraud"))
    assert "find='fraud'" in project.status().next_step

    hits = label(project, project.audit(100, find="fraud"))
    assert hits >= 5  # a random audit expects two
    first = project.remaining("fraud")
    assert first.low <= 30 - first.found <= first.high < 100 and first.labels == 100
    label(project, project.suggest(30, find="fraud"))
    label(project, project.audit(200))
    later = Project("p").remaining("fraud")
    assert later.found == 30 and later.low == 0 and later.high < first.high and later.labels == 300

    project.rename_class("fraud", "theft")
    assert project.remaining("theft").high == project.status().remaining["theft"].high == later.high
    project.add_rows(TABLE[:50] + 0.5)
    assert project.remaining("theft").high == later.high + 50
    project.report("r.html")
    assert "How many of theft are left" in Path("r.html").read_text("utf-8")


def test_audits_of_old_and_new_rows_add_up_and_labels_given_again_change_nothing():
    project = create(known=range(500, 700))
    label(project, project.audit(200))
    before = project.remaining("fraud")
    project.add_labels(project.labels.dropna())
    assert project.remaining("fraud") == before and before.count > 10

    project.add_rows(TABLE[-20:] + 0.01)
    project.add_labels(dict.fromkeys(project.audit(10).index, "other"))
    after = project.remaining("fraud")
    assert after.count == before.count and after.uncovered_rows == 0
    assert before.high < after.high <= before.high + 10
    for name in ("spam", ["fraud"]):
        with pytest.raises(ValueError, match="has no class"):
            project.remaining(name)


def test_an_audit_s_rows_that_lose_their_labels_may_all_be_of_the_class():
    project = create(known=(0, 15))
    hits = label(project, project.audit(100, find="fraud"))
    project.split_class("fraud")
    assert project.remaining("fraud").uncovered_rows >= hits
    assert "open rows" in project.status().next_step


def test_blank_rows_are_not_taken_for_odd_ones():
    table = TABLE.assign(kind=list("xy") * 500).mask(TABLE.index.to_series() >= 990, axis=0)
    labels = TRUTH.where(TRUTH.index.isin(range(30, 60)))
    assert labeling.suggest(table, labels, 20, find="fraud").max() < 990
    assert labeling.suggest(table, labels, 20, classes=["fraud", "other"]).max() < 990


def test_the_commands_find_and_count(run):
    text = TABLE.assign(id=range(1000), y=TRUTH[:1]).to_csv(index=False)
    source = ("data.csv", "--target=y", "--id=id")
    run(text, "suggest", *source, "--find=fraud", "--count=30", "--out=s.csv")
    sheet = pd.read_csv("s.csv")
    assert (sheet["id"] < 15).sum() >= 10
    sheet.assign(y=TRUTH[sheet["id"]].to_numpy()).to_csv("s.csv", index=False)
    run(text, "fit", *source, "--labels=s.csv", "--out=m.keras")
    refusal = run(text, "predict", "m.keras", "data.csv", "--accept=.9", fails=True)
    assert "come from a search" in refusal
    assert "takes a project" in run(text, "suggest", *source, "--audit", "--find=x", fails=True)

    run(text, "new", "p", *source, "--labels=s.csv")
    run(text, "suggest", "p", "--audit", "--find=fraud", "--out=a.csv")
    sheet = pd.read_csv("a.csv")
    sheet.assign(y=TRUTH[sheet["id"]].to_numpy()).to_csv("a.csv", index=False)
    run(text, "add", "p", "--labels=a.csv")
    printed = run(text, "remaining", "p", "fraud")
    found, low, high = map(int, re.search(r"(\d+) row.* (\d+) and (\d+)", printed).groups())
    assert low <= 30 - found <= high


@pytest.mark.filterwarnings("ignore:Always answering")
@pytest.mark.parametrize("separation", [0, 1.5, 3])
def test_a_rare_class_loses_no_more_than_was_allowed(separation):
    """The model is calibrated. Without the bound, nearly every row would be accepted."""
    rng = np.random.default_rng(0)
    is_rare = rng.random(20_000) < 0.025
    scores = rng.normal(size=20_000) + separation * is_rare
    chances = stats.logistic.cdf(separation * (scores - separation / 2) + np.log(0.025 / 0.975))
    chances += 1e-6 * rng.random(20_000)
    confidence = np.maximum(chances, 1 - chances)
    ids = np.array([is_rare, chances > 0.5], int)
    is_right = ids[0] == ids[1]
    lost, accepted = [], []
    for audit in rng.integers(20_000, size=(50, 100)):
        verdicts = Verdicts(confidence[audit], is_right[audit], np.ones(100), *ids[:, audit])
        is_accepted = confidence >= verdicts.cutoff(0.95).confidence
        lost.append((is_accepted & ~is_right)[is_rare].mean())
        accepted.append(is_accepted.mean())
    assert np.mean(lost) <= 0.055 and np.mean(accepted) >= 0.02 + 0.14 * separation


def test_a_model_that_misses_a_kind_does_not_wave_it_through(run):
    project = create(known=[*range(3), *range(30, 100)])
    label(project, project.audit(150))
    with pytest.warns(UserWarning, match="Always answering the commonest class"):
        answers = project.predict(accept=0.95)
    is_open = ~answers["labeled"]
    is_lost = answers["accepted"] & (answers["prediction"] != TRUTH)
    assert (answers["prediction"] != TRUTH)[:30].sum() >= 10 and is_lost[:30].sum() <= 3
    by_class = answers.attrs["acceptance"]
    accepted = answers["prediction"][answers["accepted"] & is_open].value_counts()
    assert {name: own["accepted"] for name, own in by_class.items() if own["accepted"]} == dict(
        accepted
    )
    assert 0 < by_class["fraud"]["lost"] < 3

    run("", "predict", "p", "--accept=.95")
    assert re.search(rf"{accepted['other']} +[\d.]+  other", run.errors)


def test_even_classes_are_accepted_as_before_and_their_losses_add_up():
    truth = pd.Series(np.where(X[:, 2] + 0.3 * normal(1000, seed=3) > 0, "up", "down"))
    project = Project.create("p", TABLE.assign(y=truth[:300]), target="y")
    answers = project.predict(accept=0.95)
    taken = answers[answers["accepted"] & ~answers["labeled"]]
    assert len(taken) > 350
    expected = taken["probability_up"][taken["prediction"] == "down"].sum()
    assert answers.attrs["acceptance"]["up"]["lost"] == pytest.approx(expected, abs=0.06)


def test_a_rare_class_s_lone_labels_are_not_doubted_but_a_slip_among_many_is():
    y = TRUTH.where(TRUTH.index >= 30)
    y[[0, 1, 15]] = "fraud"
    few = SAEClassifier(**LINEAR).fit(X[:400], y[:400])
    assert few.held_out_predictions_[2] == "other" and few.doubtful_labels_.empty

    y[:15] = "fraud"
    y[[15, 40]] = [None, "fraud"]
    assert 40 in SAEClassifier(**LINEAR).fit(X[:400], y[:400]).doubtful_labels_.index


def test_a_class_that_a_search_has_used_up_keeps_its_share():
    x = normal(600, 120)
    x[:30, :20] += 2
    y = np.where(np.arange(600) < 100, np.arange(600) < 30, -1)
    classifier = SAEClassifier(steps=5, unlabeled=-1, random_state=0).fit(x, y)
    assert 0.03 < classifier.class_shares_[1] < 0.12
