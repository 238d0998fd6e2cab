"""The page's main flows, in headless Chromium and by the keyboard."""

import os
import re
import signal

import pandas as pd
import pytest

from keras_sae.labeling import Project
from tests.helpers import ROOT
from tests.page.conftest import KINDS, TREES, until
from tests.page.test_server import guessed_cards, start_command

pytestmark = pytest.mark.slow

AXE = ROOT / "node_modules" / "axe-core" / "axe.min.js"
MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


def row_on(page):
    return int(page.locator("article").get_attribute("aria-label").removeprefix("Row "))


def press(page, *keys):
    """Return the row that was shown, once the keys have led to another."""
    row = row_on(page)
    for key in keys:
        page.keyboard.press(key)
    page.wait_for_selector(f'article[aria-label="Row {row}"]', state="detached")
    return row


def label_rightly(page):
    return press(page, *KINDS[row_on(page)], "Enter")


def saved_labels(page, project):
    page.wait_for_selector("#saved.saved")
    return project.labels.dropna().to_dict()


@pytest.fixture
def taught(serve):
    client = serve()
    client.project.add_labels(KINDS[:15].to_dict())
    guessed_cards(client)
    return client


def test_labeling_skipping_going_back_and_undoing(serve, visit):
    client = serve()
    page = visit(client.link)
    first = press(page, *"oak", "Enter")
    second = press(page, *"elm", "Enter")
    third = press(page, "1")
    fourth = press(page, "e", "Enter")
    skipped = press(page, "ArrowRight")
    expected = {first: "oak", second: "elm", third: "oak", fourth: "elm"}
    assert saved_labels(page, client.project) == expected
    assert client.project.waiting.index.tolist() == [skipped]

    press(page, "ArrowLeft")
    press(page, "ArrowLeft")
    assert press(page, "1") == fourth
    assert saved_labels(page, client.project) == expected | {fourth: "oak"}
    for _ in range(3):
        page.keyboard.press("Control+z")
    assert row_on(page) == fourth and client.project.labels[third] == "oak"
    del expected[fourth]
    assert saved_labels(page, client.project) == expected and client.project.waiting.empty

    page.keyboard.down("1")
    page.keyboard.down("1")  # as when the key is held
    assert saved_labels(page, client.project) == expected | {fourth: "oak"}


def test_many_classes_give_their_keys_to_the_guesses_and_take_a_new_one(serve, visit):
    client = serve(classes=[*(f"tree {number}" for number in range(12)), *KINDS[:3]])
    client.project.add_labels(KINDS[:15].to_dict())
    guessed_cards(client)
    page = visit(client.link)
    guessed = [press(page, "1"), press(page, "Enter")]
    typed = press(page, *"tree 1", "ArrowDown", "Enter")
    new = press(page, *"yew", "Enter")
    labels = saved_labels(page, client.project)
    assert [labels[row] for row in [*guessed, typed, new]] == [*KINDS[guessed], "tree 10", "yew"]


def test_a_new_class_is_not_taken_for_another(serve, visit):
    client = serve()
    client.project.add_labels({0: "not spam", 1: "old"})
    client.project.rename_class("old", "new")
    page = visit(client.link)
    page.route(re.compile("overview"), lambda route: None)  # the server is slow to list them
    rows = [press(page, *"spam", "Enter"), press(page, *"old", "Enter")]
    refused = press(page, *"N/A", "Enter")
    page.get_by_role("alert").get_by_text("was not saved").wait_for()
    assert row_on(page) == refused and page.locator(".choice").count() == 4
    assert client.project.labels[rows].tolist() == ["spam", "old"]


def test_classes_that_are_numbers_are_typed_as_they_are(serve, visit):
    client = serve(classes=list(range(1, 13)))
    page = visit(client.link)
    rows = [press(page, *"12", "Enter"), press(page, "1", "Enter")]
    assert saved_labels(page, client.project) == dict(zip(rows, [12, 1], strict=True))


def test_tags_and_numbers(serve, visit):
    client = serve()
    page = visit(client.link)
    page.get_by_label("several tags").check()
    both = press(page, *"old", "Enter", *"tall", "Enter", "Enter")
    none = press(page, "Enter")
    assert saved_labels(page, client.project) == {both: ["old", "tall"], none: []}

    client = serve(Project.create("q", TREES, target="y"))
    page = visit(client.link)
    page.get_by_label("a number").check()
    rows = [press(page, *"-1", "Enter"), press(page, *"2.5", "Enter")]
    assert saved_labels(page, client.project) == dict(zip(rows, [-1, 2.5], strict=True))
    press(page, "ArrowLeft")
    press(page, *"7", "Enter")
    for key in (*"1,5", "Enter"):
        page.keyboard.press(key)
    assert saved_labels(page, client.project) == dict(zip(rows, [-1, 7], strict=True))


def test_a_label_is_saved_only_once_it_is_on_the_disk_and_outlasts_a_reload(serve, visit):
    client = serve(classes=["ash", "birch"])
    page = visit(client.link)
    page.route(
        "**/api/label", lambda route: route.fulfill(status=503, json={"error": "Disk full."})
    )
    rows = [press(page, "1"), press(page, "2")]
    page.get_by_text("Disk full.").wait_for()
    assert page.inner_text("#saved") == "Not saved" and client.project.labels.isna().all()
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    page.get_by_text("Disk full.").wait_for()
    page.unroute("**/api/label")
    assert saved_labels(page, client.project) == dict(zip(rows, ["ash", "birch"], strict=True))


def test_a_killed_server_is_named_and_its_successor_saves_what_was_left(quick_fits, visit):
    project = Project.create("p", TREES, target="y", classes=["ash", "birch"])
    process, client = start_command("p")
    try:
        page = visit(client.link)
        saved = press(page, "1")
        assert saved_labels(page, project) == {saved: "ash"}
        process.send_signal(signal.SIGSTOP)
        unsaved = press(page, "2")
        assert page.inner_text("#saved") == "Saving…"
        process.kill()
        process.wait()
        page.get_by_text(re.compile("The server is gone.*keeps 1 unsaved change")).wait_for()

        process, client = start_command("p")
        page = visit(client.link)
        page.wait_for_selector("article")
        assert saved_labels(page, project) == {saved: "ash", unsaved: "birch"}
    finally:
        process.kill()


def test_cells_and_classes_stay_text(serve, visit):
    rows = TREES.assign(**{MARKUP: [MARKUP, "plain"] * 75})
    client = serve(rows, classes={MARKUP: MARKUP, "other": ""})
    client.project.add_labels({row: [MARKUP, "other"][row % 2] for row in range(12)})
    guessed_cards(client)
    page = visit(client.link)
    for screen in ("label", "bulk", "explore", "explore/map", "status"):
        page.goto(f"{client.link}#{screen}")
        page.get_by_text(MARKUP).locator("visible=true").first.wait_for()
        assert page.locator("main img, main b").count() == 0


def test_a_grid_takes_all_but_the_struck_rows_and_can_be_undone(taught, visit):
    page = visit(taught.link, "bulk/birch")
    page.wait_for_selector(".tile:focus")
    for key in ("ArrowRight", "Space", "Enter"):
        page.keyboard.press(key)
    labels = pd.Series(saved_labels(page, taught.project))[15:]
    assert len(labels) == 23 and (labels == KINDS[labels.index]).all()
    assert taught.project.status().by_origin["bulk"] == 23
    page.get_by_text("23 rows labeled in bulk.").wait_for()
    page.wait_for_selector(".tile:focus")
    page.keyboard.press("Control+z")
    assert len(saved_labels(page, taught.project)) == 15


@pytest.mark.parametrize("way", ["group", "map", "like"])
def test_exploring_leads_to_like_rows_that_can_be_labeled(taught, visit, way):
    page = visit(
        taught.link, {"group": "explore", "map": "explore/map", "like": "explore/like:0"}[way]
    )
    if way == "group":
        page.locator(".groups button").first.click()
    if way == "map":
        page.locator("circle.guessed").first.hover(force=True)
        page.locator(".preview").get_by_text("Guess:").wait_for()
        page.mouse.down()
        page.mouse.up()
    page.wait_for_selector(".tile:focus")
    for key in ("Enter", *"yew", "Enter", "Enter"):
        page.keyboard.press(key)
    rows = [row for row, name in saved_labels(page, taught.project).items() if name == "yew"]
    assert KINDS[rows].nunique() == 1 and min(rows) >= 15


def test_a_hunt_brings_the_class_and_an_audit_counts_the_rest(taught, visit):
    page = visit(taught.link, "find")
    page.get_by_label("Class").fill("cedar")
    page.keyboard.press("Enter")
    assert {KINDS[press(page, "1")] for _ in range(5)} == {"cedar"}
    page.get_by_text("10 rows found. How many remain is not known").wait_for()
    page.get_by_text("Count what is left").click()
    page.get_by_text("100 to go").wait_for()
    audited = taught.project.waiting.index
    taught.project.add_labels(KINDS[audited].to_dict())
    page.goto(f"{taught.link}#find/cedar")
    left = taught.project.remaining("cedar")
    page.get_by_text(f"between {left.low} and {left.high}").wait_for()


def test_tidying_classes_and_a_wrong_label(taught, visit):
    project = taught.project
    project.add_labels(KINDS[:45].to_dict() | {3: "birch", 2: "cedar tree"})
    page = visit(taught.link, "tidy")
    page.get_by_label("Name of cedar tree").fill("cedar")
    page.get_by_role("button", name="Merge").click()
    page.get_by_text("Merged cedar tree into cedar.").first.wait_for()
    page.get_by_label("Description of ash").fill("pale")
    page.keyboard.press("Enter")
    until(lambda: project.ledger.settings().classes == [["ash", "pale"]])

    page.get_by_text("Doubtful labels").click()
    page.get_by_text("The other labels suggest ash").wait_for()
    assert label_rightly(page) == 3
    assert saved_labels(page, project) == KINDS[:45].to_dict()


def test_an_audit_hides_guesses_and_ends_in_the_project_s_score(taught, visit):
    page = visit(taught.link, "status")
    page.get_by_text("Not known yet").wait_for()
    page.get_by_text("Start an audit").click()
    page.get_by_label("Rows").fill("12")
    page.keyboard.press("Enter")
    press(page, "ArrowRight")
    for number in range(12):
        if number == 11:
            page.get_by_text("Label them now").click()
        page.wait_for_selector("article")
        assert page.locator(".usual, mark").count() == 0
        label_rightly(page)
    page.get_by_text("See the score").click()
    shown = page.locator(".figure:has(small)").inner_text()
    score = taught.project.evaluate()
    assert score.source == "audit" and score.labels == 12
    assert shown == f"{score.score:.1%} accuracy, {score.low:.1%} to {score.high:.1%}"
    with page.expect_download() as download:
        page.get_by_role("button", name="Labels").click()
    assert pd.read_csv(download.value.path())["label_origin"].eq("audited").sum() == 12


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_every_screen_is_accessible_and_fits(taught, visit, scheme, width):
    if not AXE.exists():
        (pytest.fail if os.environ.get("KERAS_SAE_NEEDS_BROWSER") else pytest.skip)(
            "needs npm install"
        )
    page = visit(taught.link)
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 740})
    page.evaluate(AXE.read_text("utf-8"))
    screens = {
        "label": ".usual",
        "bulk": ".tile",
        "explore": ".groups li",
        "explore/map": "circle",
        "find": "datalist",
        "find/ash": "article",
        "tidy": ".classes li",
        "audit": "input[type=number]",
        "status": ".bars",
    }
    for screen, last_drawn in screens.items():
        page.goto(f"{taught.link}#{screen}")
        page.wait_for_selector(last_drawn, state="attached")
        found = page.evaluate("axe.run({preload: false})")["violations"]
        assert [(screen, own["id"], own["nodes"][0]["html"]) for own in found] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width, screen
