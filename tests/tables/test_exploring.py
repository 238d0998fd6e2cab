"""Groups, search, rows unlike anything seen, explanations, and photos by name."""

import io
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import special, stats

from keras_sae import estimators, pretrained
from keras_sae._embedding import PRESETS, _defaults
from keras_sae._numerics import dependence
from keras_sae._prediction.explaining import distinct_words, without
from keras_sae.estimators import SAEClassifier, SAEMultiLabelClassifier, SAERegressor
from keras_sae.labeling import Project
from tests.helpers import ROOT, normal
from tests.tables.test_decisions import LINEAR
from tests.tables.test_pretrained import PHOTOS, TICKETS, with_encoders

pytestmark = pytest.mark.usefixtures("quick_fits")

KIND = np.repeat([0, 1, 2], [150, 100, 50])
NOISE = normal(300, 3).astype(float)
CUSTOMERS = pd.DataFrame(
    {
        "id": [f"C{row}" for row in range(300)],
        "age": (np.array([30, 70, 30])[KIND] + 3 * NOISE[:, 0]).round(),
        "spend": (np.array([100, 100, 900])[KIND] + 30 * NOISE[:, 1]).round(),
        "plan": np.array(["basic", "=pension", "basic"])[KIND],
        "secret": NOISE[:, 2],
    }
)
PLANS = pd.Series(np.array(["young", "old", "rich"])[KIND], CUSTOMERS["id"])
STRANGERS = CUSTOMERS[:15].assign(id=lambda rows: "N" + rows["id"], spend=-900, plan="staff")
HIDDEN = {"secret": "ignore"}
SMALL = LINEAR | {"network": {"units": 16}}


def create(labels=0):
    project = Project.create("p", CUSTOMERS, target="y", id="id", column_types=HIDDEN)
    project.add_labels(PLANS[:: 300 // labels] if labels else {})
    return project


def test_groups_are_the_kinds_with_what_tells_them_apart():
    groups = create().groups()
    assert groups["size"].tolist() == [150, 100, 50]
    assert [set(PLANS[rows]) for rows in groups["rows"]] == [{"young"}, {"old"}, {"rich"}]
    old, rich = groups["telling"].iloc[1:]
    assert "plan = =pension (100%, elsewhere 0%)" in old and "age about 70" in old
    assert rich.startswith("spend about") and "secret" not in "".join(groups["example"])
    typical = CUSTOMERS.set_index("id").loc[groups["typical"].iloc[1]]
    assert len(typical) == 3 and (typical["age"] - 70).abs().max() <= 1
    assert len(Project("p").groups(5)) == 5


@pytest.mark.parametrize("rows", [2, 7, 40])
def test_a_small_pile_of_copies_has_groups_too(rows):
    table = pd.DataFrame({"a": np.arange(rows) % 2 + 0.5})
    assert Project.create("p", table, target="y").groups()["size"].sum() == rows


def test_a_search_by_a_row_gives_its_nearest_others():
    project = create()
    found = project.search(like="C260", count=30)
    assert "C260" not in found.index and set(PLANS[found.index]) == {"rich"}
    assert found["similarity"].is_monotonic_decreasing
    assert set(PLANS[project.search(like=["C160", "C260"]).index]) == {"old", "rich"}
    project.write_sheet(found, "sheet.csv")
    for arguments, message in (
        ({}, "either"),
        ({"text": "old", "like": "C1"}, "either"),
        ({"text": " "}, "must have words"),
        ({"text": "old"}, "no free text or photo"),
        ({"like": "nobody"}, "no row with the id"),
    ):
        with pytest.raises(ValueError, match=message):
            project.search(**arguments)


def test_the_commands_group_and_search_a_table_with_no_target(run):
    text = CUSTOMERS.drop(columns="secret").to_csv(index=False)
    printed = run(text, "groups", "data.csv", "--id=id", "--out=g.csv")
    assert printed.startswith("1. 150 rows (50%)")
    members = pd.read_csv("g.csv").set_index("id")
    assert (members["group"] == pd.Series(KIND + 1, PLANS.index)[members.index]).all()
    assert "'=pension" in set(members["plan"])
    found = pd.read_csv(io.StringIO(run(text, "search", "data.csv", "--id=id", "--like=C260")))
    assert len(found) == 20 and set(PLANS[found["id"]]) == {"rich"}
    assert "\x1b" not in run(text.replace("basic", "\x1b[2Jbasic"), "groups", "data.csv")
    assert "overwrite" in run(text, "groups", "data.csv", "--out=data.csv", fails=True)


@with_encoders
def test_texts_are_searched_by_meaning_and_by_spelling_and_grouped_by_topic():
    tickets = pd.concat([TICKETS["message"], pd.Series(["my order is XQ7731", "my order is late"])])
    project = Project.create("p", tickets.reset_index(drop=True).to_frame("text"), target="y")
    assert project.search("railway", count=4)["text"].str.contains("trains").all()
    assert project.search("xq7731").index[0] == 32
    groups = project.groups(9)
    assert {"pizza", "visas"} <= {telling.split("; ")[0] for telling in groups["telling"]}

    project.add_rows(pd.DataFrame({"text": [""]}))
    assert 34 not in project.search(like=0, count=50).index
    assert project.groups().iloc[-1][["telling", "rows"]].tolist() == ["(blank)", [34]]


@pytest.mark.parametrize("has_model", [False, True])
def test_added_rows_that_are_unlike_anything_are_counted_grouped_and_shown(has_model):
    project = create(labels=60)
    if has_model:
        project.fit()
    usual = CUSTOMERS[::10].assign(id=lambda rows: "M" + rows["id"])
    with pytest.warns(UserWarning, match="new rows are unlike anything seen") as notes:
        project.add_rows(pd.concat([usual, STRANGERS]))
    (note,) = [str(own.message) for own in notes if "unlike" in str(own.message)]
    assert 15 <= int(note.split()[0]) <= 17 and " of 45 " in note
    assert "id NC" in note and "plan: staff" in note and "secret" not in note


def test_new_rows_that_are_all_unfamiliar_are_compared_with_the_old_ones():
    project = create()
    with pytest.warns(UserWarning, match=r"30 of 30 new rows(?s:.*)age about 3\d\d \(elsewhere 3"):
        project.add_rows(CUSTOMERS[:30].assign(id=range(30), age=lambda rows: rows["age"] + 300))


def test_no_unfamiliar_row_is_accepted_however_sure_the_model_is(run):
    create(labels=100).fit()
    text = pd.concat([CUSTOMERS[1::3], STRANGERS]).to_csv(index=False)
    flags = ("--accept=.8", "--confidence")
    answers = pd.read_csv(io.StringIO(run(text, "predict", "p/model.keras", "data.csv", *flags)))
    assert answers["accepted"][:100].mean() > 0.9 and not answers["accepted"][100:].any()
    assert answers["confidence"][100:].max() > 0.9 and "is_unfamiliar" not in answers
    assert "rows are unlike anything seen" in run.errors and "spend about -900" in run.errors


@with_encoders
def test_a_foreign_text_stands_out_among_texts_that_form_no_groups():
    from tests.tables.test_finding import TICKETS as BANKING

    classifier = SAEClassifier(**SMALL).fit(BANKING, ["a", "b"] * 6 + [None] * 63)
    texts = ["Where can I see my card?", "", "Photosynthesis turns light into sugar"]
    assert classifier.is_unfamiliar(texts)[[0, 2]].tolist() == [False, True]
    table = classifier.read_table(texts)
    assert table.preparation.are_off_center(table.typed, np.arange(3)).tolist() == [0, 0, 1]


def test_an_older_model_knows_unfamiliar_rows_too():
    from tests.fixtures.make import SHOPS

    classifier = estimators.load(ROOT / "tests" / "fixtures" / "format_10" / "shops.keras")
    assert classifier.is_unfamiliar(SHOPS).mean() < 0.05
    with pytest.warns(UserWarning, match="did not see"):
        assert classifier.is_unfamiliar(SHOPS[:20].assign(shop="another")).all()


X = pd.DataFrame(normal(400, 8).astype(float), columns=list("abcdefgh"))


def test_the_named_cells_move_a_prediction_more_than_random_ones():
    classifier = SAEClassifier(**SMALL).fit(
        X, np.where(2 * X["a"] - X["b"] + normal(400, seed=1) > 0, "up", "down")
    )
    explained = classifier.explain(X, count=1)
    assert explained.index.equals(X.index)
    np.testing.assert_array_equal(explained["explained"], classifier.predict(X))
    reasons = explained["reasons"].explode().dropna()
    named = reasons.map(lambda reason: reason.column)
    assert named.isin(["a", "b"]).mean() > 0.9

    def log_odds(removed):
        rows = X.loc[named.index].mask(
            np.equal.outer(removed, X.columns.to_numpy()), X.mean(), axis=1
        )
        up = classifier.predict_proba(rows)
        return np.log(up[:, 1] / up[:, 0]) * np.where(
            explained["explained"][named.index] == "up", 1, -1
        )

    whole = log_odds(np.full(len(named), "", object))
    falls = whole - log_odds(named.to_numpy(object))
    np.testing.assert_allclose(falls, [reason.effect for reason in reasons], atol=0.01)
    at_random = whole - log_odds(np.random.default_rng(0).choice(X.columns, len(named)))
    assert falls.mean() > 3 * at_random.mean() > 0


def test_a_category_that_is_noise_is_no_reason():
    rows = X[["a"]].assign(noise=np.random.default_rng(0).choice(list("xyz"), 400))
    classifier = SAEClassifier(**SMALL).fit(rows, X["a"] > 0.8)
    clear = classifier.explain(rows[X["a"] < -0.5], count=1)
    assert clear["explanation"].str.startswith("a = ").all()


def test_a_regression_s_reasons_are_in_its_units_and_a_tag_has_its_own():
    y = pd.DataFrame({"price": 100 * X["a"] - 50 * X["b"], "size": X["c"]})
    row = pd.DataFrame([dict.fromkeys(X, 0.0) | {"a": 1.0, "b": 1.0, "c": 1.0}])
    regressor = SAERegressor(**SMALL).fit(X, y)
    first, second = regressor.explain(row)["reasons"][0]
    assert (first.column, second.column) == ("a", "b") and str(first) == "a = 1"
    effects = np.array([100, -50]) * (1 - X[["a", "b"]].mean())
    np.testing.assert_allclose([first.effect, second.effect], effects, rtol=0.15)
    assert regressor.explain(row, of="size")["explanation"][0] == "c = 1"
    with pytest.raises(ValueError, match="none of the model's outputs: price, size"):
        regressor.explain(row, of="weight")

    tagger = SAEMultiLabelClassifier(**SMALL).fit(X, (X[["c", "d"]] > 0).astype(int))
    assert tagger.explain(row, count=1).loc[0, ["explained", "explanation"]].tolist() == [
        "c",
        "c = 1",
    ]


def test_an_ensemble_of_an_earlier_release_says_that_it_cannot_explain():
    with pytest.raises(ValueError, match="cannot explain itself"):
        estimators.load(ROOT / "tests" / "fixtures" / "format_6" / "table.keras").explain(X)


def test_a_word_is_cut_wherever_it_stands_and_no_other_is_harmed():
    text = "Card? My card isn't a cardigan, 我的卡"
    assert distinct_words(text) == ["Card", "My", "isn't", "a", "cardigan", "我的", "卡"]
    assert without("card", text) == "? My  isn't a cardigan, 我的卡"


@with_encoders
def test_the_named_words_move_a_prediction_more_than_others_and_are_not_cached(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("KERAS_SAE_CACHE", str(tmp_path))
    classifier = SAEClassifier(**SMALL).fit(TICKETS["message"].tolist(), TICKETS["topic"])
    filler = " ".join(f"Note {n} of day {n + 50} was filed." for n in range(30))
    texts = [
        "could you please say where to get pizza",
        "our hotels were fine",
        f"{filler} I love soup.",
    ]
    before = classifier.predict_proba(texts)
    cache = sqlite3.connect(tmp_path / "vectors.sqlite")
    entries = cache.execute("SELECT COUNT(*) FROM entries").fetchone()
    reasons = [own[0] for own in classifier.explain(texts, of="food")["reasons"].iloc[::2]]
    assert [reason.value for reason in reasons] == ["pizza", "soup"]
    assert classifier.explain(texts[1:2])["explanation"][0].startswith('"hotels"')
    assert cache.execute("SELECT COUNT(*) FROM entries").fetchone() == entries

    after = classifier.predict_proba([without(word, texts[0]) for word in distinct_words(texts[0])])
    falls = special.logit(before[0, 0]) - special.logit(after[:, 0])
    assert falls[-1] == pytest.approx(reasons[0].effect, abs=0.02) and falls[-1] > 3 * falls.mean()


def test_a_project_adds_the_labeled_rows_that_are_most_alike(run):
    project = create(labels=60)
    explained = project.explain(["C161", "C160"])
    assert explained.index.tolist() == ["C161", "C160"] and set(explained["explained"]) == {"old"}
    for name, similar in explained["similar_labeled"].items():
        assert list(similar.values()) == ["old"] * 3 and name not in similar

    answers = pd.read_csv(io.StringIO(run("", "predict", "p", "--explain")), index_col="id")
    assert answers.loc["C161", "explanation"] == explained.loc["C161", "explanation"]
    assert answers.loc["C161", "similar_labeled"].count("(old)") == 3
    assert answers["explanation"][answers["labeled"]].isna().all()
    eager = project.predict(explain=True, threshold=1e-9, positive="rich")
    assert eager.loc["C1", "explanation"] == project.explain("C1", of="rich")["explanation"].item()

    project.report("r.html")
    page = Path("r.html").read_text("utf-8")
    assert "What is in the pile" in page and "old (100%)" in page


def test_the_evidence_is_a_gaussian_process_s(monkeypatch):
    monkeypatch.setattr(dependence, "_NOISES", [0.3])
    y = normal(12, 1).astype(float)
    contrasts = np.linalg.qr(np.c_[np.ones(12), np.eye(12)[:, :11]])[0][:, 1:]

    def expected(kernel):
        covariance = contrasts.T @ kernel @ contrasts + 0.3 * np.eye(11)
        z = contrasts.T @ y[:, 0]
        scale = z @ np.linalg.solve(covariance, z) / 11
        return stats.multivariate_normal.logpdf(z, cov=scale * covariance)

    first, second = (x @ x.T for x in (normal(12, 20, seed=seed) / 4 for seed in (1, 2)))
    found = dependence.log_evidence(first, y) - dependence.log_evidence(second, y)
    assert found == pytest.approx(expected(first) - expected(second), abs=1e-4)


@with_encoders
@pytest.mark.parametrize("order", [1, -1])
def test_the_labels_favour_the_encoder_that_they_come_from(order, tmp_path):
    texts = TICKETS["message"].tolist()
    presets = [PRESETS["text"], _defaults.SECOND][::order]
    vectors = pretrained.embed_text(texts, preset=presets[0], verbose=False)
    targets = vectors @ normal(384, 30)
    regressor = SAERegressor(encoders={"text": presets}, **SMALL).fit(texts, targets)
    regressor.save(tmp_path / "m.keras")
    squares = np.square(estimators.load(tmp_path / "m.keras").prepare(texts))
    assert squares[:, :384].sum() / squares.sum() == pytest.approx(6 / 7, abs=1e-3)


@with_encoders
def test_photos_are_sorted_and_searched_by_name(run):
    Path("photos").mkdir()
    for name, photo in zip(("a", "b"), PHOTOS, strict=True):
        for turn, own in enumerate((photo, photo.transpose(Image.Transpose.FLIP_LEFT_RIGHT))):
            own.save(f"photos/{name}{turn}.png")
    Path("classes.txt").write_text("temple\nflower\nsubmarine\n")
    printed = run("", "new", "p", "photos", "--classes=classes.txt") + run("", "fit", "p")
    assert "No photo seems to show submarine" in printed
    project = Project("p")
    assert project.predict()["prediction"].tolist() == ["temple"] * 2 + ["flower"] * 2
    assert set(project.search("an orange blossom", count=2).index) == {"b0.png", "b1.png"}
    assert project.suggest(1, find="temple").index[0].startswith("a")

    project.configure(encoders={"image": PRESETS["image"]})
    with pytest.raises(ValueError, match="compares photos with words"):
        project.search("a flower")
