"""Class names as labels, and free text beside other columns."""

import numpy as np
import pandas as pd
import pytest

from keras_sae import _tables, labeling
from keras_sae.estimators import SAEClassifier
from tests.helpers import normal
from tests.tables.test_pretrained import TICKETS, with_encoders

TEXTS = TICKETS["message"].tolist()
TOPICS = TICKETS["topic"].to_numpy()
SURNAMES = ["Ng", "Diaz", "Roy", "Berg", "Cole", "Sato", "Khan", "Moss"]
FIRST_NAMES = ["Ann Lee", "Bo Kim", "Eva Rose", "Max Paul"]


def export():
    """The tickets beside columns that say nothing of their topics."""
    rng = np.random.default_rng(0)
    callers = [f"Dr {first} {last}" for first in FIRST_NAMES for last in SURNAMES]
    columns = {
        "id": np.arange(len(TEXTS)) + 1000,
        "opened": rng.permutation(pd.date_range("2024-01-01", periods=len(TEXTS))),
        "channel": rng.choice(["mail", "chat"], len(TEXTS)),
        "caller": rng.permutation(callers),
        "message": TEXTS,
    }
    return pd.DataFrame(columns)


def names_used(labels, classes=None):
    table = _tables.read_training(
        TEXTS, labels, task="classification", unlabeled="auto", classes=classes
    )
    return len(table.names.x)


@with_encoders
def test_descriptions_alone_train_a_model(tmp_path):
    classes = {"A": "food and meals", "B": "travel and trips"}
    with pytest.warns(UserWarning, match="too few to tell"):
        classifier = SAEClassifier(classes=classes, steps=50, random_state=0).fit(TEXTS, None)
    classifier.save(tmp_path / "model.keras")
    loaded = SAEClassifier.load(tmp_path / "model.keras")
    assert loaded.score(TEXTS, np.where(TOPICS == "food", "A", "B")) > 0.9
    assert loaded.classes == classes


@with_encoders
def test_the_labels_own_names_count_only_where_they_fit():
    is_food = TOPICS == "food"
    assert names_used(TOPICS) == 2
    assert names_used(is_food.astype(int)) == 0
    assert names_used(np.where(is_food, "class_a", "class_b")) == 0
    assert names_used(np.where(is_food, "travel", "food")) == 0
    assert names_used(np.where(is_food, "travel", "food"), classes=["food", "travel"]) == 0


@with_encoders
def test_suggest_starts_from_the_names():
    """Both topics are alike in size, but a name already stands for some rows of one."""
    classes = {"soup": "a question on soup", "pizza": "a question on pizza"}
    rows = labeling.suggest(TEXTS, count=6, classes=classes)
    assert len(set(rows)) == 6 and rows.max() < len(TEXTS)
    assert not any("soup" in TEXTS[row] or "pizza" in TEXTS[row] for row in rows)


def test_names_need_text_to_stand_in_for_labels():
    with pytest.raises(ValueError, match="only if the table has texts or photos"):
        SAEClassifier(classes=["food", "travel"]).fit(normal(20, 3), None)


@with_encoders
def test_the_labels_pick_the_text_that_counts_and_the_rest_cannot_sway_it():
    table = export()
    with pytest.warns(UserWarning, match="'caller' holds free text, and is left out"):
        classifier = SAEClassifier(steps=0, random_state=0).fit(table, TOPICS)
    assert classifier.optional_columns_ == ["message"]
    assert classifier.score(table, TOPICS) == 1

    later = table.assign(opened=table["opened"] + pd.Timedelta(days=61))
    np.testing.assert_array_equal(classifier.predict_proba(later), classifier.predict_proba(table))
    with pytest.warns(UserWarning, match="lacks the text in 'message'"):
        assert len(classifier.predict(table.drop(columns="message"))) == len(table)


@with_encoders
@pytest.mark.filterwarnings("ignore:.*holds free text")
def test_text_stays_out_where_a_number_explains_the_labels():
    table = export().assign(amount=normal(len(TEXTS)))
    classifier = SAEClassifier(steps=0, random_state=0).fit(table, table["amount"] > 0)
    assert "text" not in classifier.columns_.values()
