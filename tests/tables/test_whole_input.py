"""No part of a table is thrown away: rare categories, time zones, and the ends of long texts."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import get_scorer

from keras_sae import _tables
from keras_sae._embedding import windows
from keras_sae._utils.warnings import Note
from keras_sae.estimators import LabeledKFold, SAEClassifier, SAEMultiLabelClassifier
from tests.helpers import normal
from tests.tables.test_pretrained import TICKETS, with_encoders

QUICK = {"members": ["linear"], "steps": 0, "network": {"units": 4}, "random_state": 0}


def preparer(table, labels):
    """From the preparation that `fit` learns, with no training."""
    preparation = _tables.read_training(
        table, labels, task="classification", unlabeled=None
    ).preparation

    def prepare(rows):
        drift = _tables.Drift(preparation.used)
        rows = rows[[column.name for column in preparation.used]]
        typed = preparation.read(rows, preparation.notation_for(_tables.NO_FILE, None), drift)
        drift.report()
        return preparation.matrix(typed, slice(None))

    return prepare


def shops(count, copies=4):
    numbers = np.arange(count * copies) % count
    kinds = np.random.default_rng(0).integers(2, size=count)
    return pd.DataFrame({"shop": [f"Shop{number}" for number in numbers]}), kinds[numbers]


@pytest.mark.slow
def test_every_shop_can_decide_the_label_but_only_fifty_are_stored_by_name():
    table, labels = shops(150)
    classifier = SAEClassifier(random_state=0).fit(table, labels)
    assert classifier.score(table.map(str.upper), labels) == 1
    assert pickle.dumps(classifier).count(b"Shop") == 50


def test_any_number_of_categories_are_told_apart_in_bounded_width():
    table, labels = shops(2000)
    prepare = preparer(table, labels)
    x = prepare(table[:2000])
    likeness = x @ x.T
    assert x.shape[1] == 306 and np.allclose(likeness.diagonal(), 1)
    assert np.abs(likeness - np.eye(2000)).max() < 0.4
    with pytest.warns(Note, match="a category that `fit` did not see"):
        assert not prepare(pd.DataFrame({"shop": ["Another"]})).any()
    many = pd.concat([table["shop"].rename(name) for name in "abcdefgh"], axis=1)
    assert preparer(many, labels)(many[:1]).shape == (1, 8 * 50 + 1024)


def test_a_rare_code_is_known_without_its_leading_zeros():
    codes = pd.DataFrame({"code": [f"{number % 80 + 1:04}" for number in range(320)]})
    prepare = preparer(codes, np.arange(320) % 2)
    np.testing.assert_array_equal(prepare(codes.astype(int)), prepare(codes))


CLOCKS = pd.Series(pd.date_range("2023-01-01 04:30", periods=60, freq="144h")) + pd.to_timedelta(
    np.arange(60) % 18, "h"
)
MORNINGS = CLOCKS.dt.hour < 12


def times(zone=None, as_text=False):
    stamps = CLOCKS.dt.tz_localize(zone)
    return pd.DataFrame({"t": stamps.astype(str) if as_text else stamps})


@pytest.mark.parametrize(
    ("zone", "as_text"), [("Asia/Tokyo", False), ("Asia/Kolkata", True), ("America/Denver", False)]
)
def test_times_are_read_on_the_clocks_of_the_training_rows(zone, as_text):
    prepare = preparer(times(zone, as_text), MORNINGS)
    expected = preparer(times(), MORNINGS)(times())
    in_utc = times(zone).assign(t=lambda rows: rows["t"].dt.tz_convert("UTC"))
    for rows in (times(), times(as_text=True), times(zone), in_utc, in_utc.astype(str)):
        np.testing.assert_allclose(prepare(rows), expected, atol=1e-4)


def test_arrow_s_dates_and_times_are_read_as_numpy_s():
    days = times().assign(t=CLOCKS.dt.normalize())
    for table, kind in ((days, "date32"), (times("Asia/Tokyo"), "timestamp[us, tz=Asia/Tokyo]")):
        arrow = table.astype(f"{kind}[pyarrow]")
        np.testing.assert_allclose(
            preparer(arrow, MORNINGS)(arrow), preparer(table, MORNINGS)(table)
        )


def test_a_time_whose_clock_is_not_known_is_refused():
    with pytest.raises(ValueError, match="training rows had no time zone"):
        preparer(times(), MORNINGS)(times("Asia/Tokyo"))
    with pytest.raises(
        ValueError, match="has no time zone, while the training rows are in several"
    ):
        preparer(times("America/Denver", as_text=True), MORNINGS)(times())


def test_a_masked_cell_is_a_gap():
    x = normal(30, 3)
    is_masked = np.arange(90).reshape(30, 3) % 7 == 0
    found = _tables.as_table(np.ma.masked_array(x, is_masked), least_rows=1)
    np.testing.assert_array_equal(found, np.where(is_masked, np.nan, x))


@pytest.mark.parametrize("form", [list, pd.Series])
def test_lists_of_tags_are_split_into_folds(form):
    tags = form([["a", "b"], [], None, ["b"]] * 6)
    held_out = [rows for _, rows in LabeledKFold(3).split(normal(24, 2), tags)]
    assert sorted(np.concatenate(held_out)) == [row for row in range(24) if row % 4 != 2]


@pytest.mark.parametrize("scorer", ["roc_auc", "average_precision"])
def test_two_tags_are_ranked(scorer):
    x = normal(60, 2)
    tags = (x > 0).astype(int)
    assert get_scorer(scorer)(SAEMultiLabelClassifier(**QUICK).fit(x, tags), x, tags) > 0.95


def test_sentences_cover_a_text_with_full_stops_or_without():
    text = "Dr. Roy wrote to us. Is it late?\nYes it is\nvery late.\n\n我的卡丢了我想退款。Bye"
    expected = [
        "Dr. Roy wrote to us.",
        "Is it late?",
        "Yes it is\nvery late.",
        "我的卡丢了我想退款。",
        "Bye",
    ]
    assert windows.sentences(text) == expected
    words = [f"w{number}" for number in range(100)]
    parts = [part.split() for part in windows.sentences(" ".join(words))]
    assert max(map(len, parts)) <= 24 and {word for part in parts for word in part} == set(words)


FILLER = [
    f"The {thing} was {quality} that evening."
    for thing in ("film", "music", "weather", "actor", "poem", "garden")
    for quality in ("dull", "lovely", "strange", "loud", "grey")
]


@with_encoders
def test_the_deciding_sentence_counts_wherever_it_stands():
    rng = np.random.default_rng(0)

    def hidden(text):
        sentences = rng.choice(FILLER, 60).tolist()
        sentences.insert(rng.integers(45, 61), f"{text}.")
        return " ".join(sentences)

    texts = TICKETS["message"].tolist()
    classifier = SAEClassifier(**QUICK).fit(texts, TICKETS["topic"])
    assert classifier.score([hidden(text) for text in texts], TICKETS["topic"]) > 0.9
    with pytest.raises(ValueError, match=r"in row 1\. A text may have 100,000 characters"):
        classifier.predict(["short", "word " * 30_000])
