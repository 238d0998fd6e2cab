"""What counts as a label: tags, named classes, marks, and the task that labels imply."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from keras_sae import _tables, labeling, models
from keras_sae._tables.labels.fitting import read_training_classes, read_training_targets
from keras_sae._tables.labels.names import class_descriptions, in_words
from keras_sae._tables.labels.tags import read_training_tags
from keras_sae._tables.parsing.notation import Notation
from keras_sae.estimators import LabeledKFold
from keras_sae.labeling._settings import Settings

NAN = np.nan
MATRIX = [[1, 1], [0, 0], [NAN, NAN], [0, 1]]


def read_classes(y, unlabeled="auto", classes=None):
    columns = _tables.as_columns(y, is_single=True)
    return read_training_classes(columns, unlabeled, Notation(), classes=classes)


@pytest.mark.parametrize(
    ("y", "tags"),
    [
        ([["b", "a"], [], None, ("b",)], ["a", "b"]),
        (pd.Series([{"a", "b"}, set(), NAN, {"b"}], index=list("wxyz")), ["a", "b"]),
        (np.array(["b; a;", "none", "", " b"]), ["a", "b"]),
        (pd.DataFrame({"tags": ["['a', 'b']", "[]", "n/a", "b"]}), ["a", "b"]),
        (["['a' 'b']", "-", None, '["b"]'], ["a", "b"]),
        ([[7, 3], [], None, [7]], [3, 7]),
        (MATRIX, [0, 1]),
        ([[1, 1], [0, 0], None, [0, 1]], [0, 1]),
        (np.array([[1, 1], [0, 0], [1, -1], [0, 1]]), [0, 1]),
        (np.ma.masked_equal([[1, 1], [0, 0], [1, 9], [0, 1]], 9), [0, 1]),
        (sparse.csr_matrix(MATRIX), [0, 1]),
        (pd.DataFrame(MATRIX, columns=["z", "a"]), ["z", "a"]),
        (pd.DataFrame(MATRIX, columns=["z", "a"]).astype("boolean"), ["z", "a"]),
    ],
)
def test_every_form_of_tags_gives_one_matrix(y, tags):
    labels = read_training_tags(y)
    classes = np.array(labels.target["classes"], labels.target["dtype"])
    assert classes.tolist() == tags
    known, values, found = _tables.read_test_tags(y, classes, labels.target)
    assert labels.known.tolist() == known.tolist() == [True, True, False, True]
    assert labels.values.tolist() == values.tolist() == [[1, 1], [0, 0], [0, 1]]
    assert found.tolist() == tags


@pytest.mark.parametrize(
    ("y", "tags"),
    [
        ([["a", "b"], ["c", "a"]], ["a", "b", "c"]),
        (np.array([["a", "b"], ["c", "a"]]), ["a", "b", "c"]),
        ([[0, 1], [2, 0]], [0, 1, 2]),
    ],
)
def test_equally_long_lists_of_tags_are_no_matrix(y, tags):
    labels = read_training_tags(y)
    assert labels.target["classes"] == tags
    assert labels.values.tolist() == [[1, 1, 0], [1, 0, 1]]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, 1, 2], "0 in row 0. A row takes a list"),
        ([["a"], [None, "b"]], "row 1. A tag is text"),
        ([["a"], [3]], "mix text and numbers"),
        ([[0, 1, 0], [1, 0]], "equally long"),
        (np.array([[0, 2], [1, 0]]), "column 1 has 2 in row 0"),
        ([[1, -1], [-1, 1], [1, 1]], "Use 0"),
        ([None, None], "No row has a label"),
        ([[], []], "No labeled row has a tag"),
    ],
)
def test_bad_tags_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        read_training_tags(y)


def test_spellings_of_a_tag_are_merged_and_new_tags_are_counted():
    with pytest.warns(UserWarning, match="Merged spellings"):
        labels = read_training_tags([["Card"], ["card", "pin"], ["card"]])
    assert labels.target["classes"] == ["card", "pin"]
    classes = np.array(["card", "pin"], object)
    _, values, found = _tables.read_test_tags(["PIN; fee", "fee"], classes, labels.target)
    assert values.tolist() == [[0, 1, 1], [0, 0, 1]]
    assert found.tolist() == ["card", "pin", "fee"]
    reordered = pd.DataFrame({"pin": [1], "card": [0]})
    assert _tables.read_test_tags(reordered, classes, labels.target)[1].tolist() == [[0, 1]]


def test_named_tags_join_those_seen():
    with pytest.warns(UserWarning, match="not among the named classes.*'fee'"):
        labels = read_training_tags(["PIN; fee", None], classes=["pin", "card"])
    assert labels.target["classes"] == ["card", "fee", "pin"]
    assert labels.values.tolist() == [[0, 1, 1]]
    assert read_training_tags([None, NAN], classes=["b", "a"]).values.shape == (0, 2)
    assert read_training_tags(MATRIX, classes=["b", "a"]).target["classes"] == ["b", "a"]
    with pytest.raises(ValueError, match=r"2 column.*3 tags"):
        read_training_tags(MATRIX, classes=["a", "b", "c"])


def test_named_classes_join_those_seen():
    with pytest.warns(UserWarning, match="not among the named classes.*'fee'"):
        labels = read_classes(["lost  CARD", None, "fee", "NA"], classes=["Lost card", "NA", "pin"])
    assert labels.target["classes"] == ["Lost card", "NA", "fee", "pin"]
    assert labels.values.argmax(1).tolist() == [0, 2, 1]
    classes = np.array(labels.target["classes"], object)
    assert _tables.read_test_classes(["NA", "n/a"], classes, labels.target)[0].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("y", "classes", "places"),
    [
        ([3, -1, 4], ["3", "4"], [0, 1]),
        (["3", None, "4"], [3, 4], [0, 1]),
        ([3.0, NAN, 4.0], np.array([3, 4]), [0, 1]),
        ([-1, 0, 1], [-1, 0, 1], [0, 1, 2]),
        (["a", "A"], ["A", "a"], [1, 0]),
        ([None, None], {"a": "first", "b": None}, []),
    ],
)
def test_a_label_takes_the_name_that_it_matches(y, classes, places):
    labels = read_classes(y, classes=classes)
    assert labels.target["classes"] == list(classes)
    assert labels.values.argmax(1).tolist() == places


def test_names_become_words():
    names = ["card_arrival", "cardArrival", "Card-arrival", "ATMSupport", "ATMs", "C++", 3, "1.2"]
    words = [*["card arrival"] * 3, "atm support", "atms", "c++", "", ""]
    assert [in_words(name) for name in names] == words
    classes = {"lost_card": "It is gone.", 7: "A fee", "topUp": None, 8: ""}
    texts = ["lost card: It is gone.", "A fee", "top up", ""]
    assert class_descriptions(classes) == dict(zip(classes, texts, strict=True))


@pytest.mark.parametrize("classes", ["ab", [], ["a", "a"], ["a", None], {"a": 1}])
def test_bad_names_are_refused(classes):
    with pytest.raises((TypeError, ValueError), match=r"`classes`|description"):
        class_descriptions(classes)


@pytest.mark.parametrize(
    ("labels", "gaps", "task", "remedy"),
    [
        ([2, 1, 0, 2, 1], 0, "classification", "regression"),
        ([2, 1, 0, 2, 1], 50, "classification", "regression"),
        ([2, 1, 0], 50, "classification", "regression"),
        ([7, 1, 4, 4, 9], 50, "classification", "regression"),
        ([*range(77)] * 3, 500, "classification", "regression"),
        ([0, 1, 2] * 4, 50, "classification", None),
        ([3, 8, 5, 2], 50, "regression", "classification"),
        ([23, 45, 31, 45, 62], 50, "regression", "classification"),
        ([*range(1, 31)], 0, "regression", "classification"),
        ([1200, 950, 1200, 1800], 50, "regression", None),
        ([-3, 2, 0, 2, 5], 50, "regression", None),
        ([2, 1.5, 0, 2, 1], 50, "regression", None),
    ],
)
def test_the_task_of_few_labels_in_a_file(labels, gaps, task, remedy):
    column = pd.DataFrame({"y": [*map(str, labels), *[""] * gaps]})
    with warnings.catch_warnings(record=True, action="always") as notes:
        found = _tables.read_file_labels(column, task=None, unlabeled=None, missing=())
    assert found.task == task
    remedies = [str(note.message).partition("task=")[2] for note in notes]
    assert remedies == ([f"{remedy!r}`."] if remedy else [])


@pytest.mark.parametrize("values", [[0, 1, 0, 1, 7, 7], [0.0, 1, 0, 1, 7, 7], list("ababxx")])
def test_masked_entries_are_no_labels(values):
    known = [True] * 4 + [False] * 2
    y = np.ma.array(values, mask=np.logical_not(known))
    labels = read_classes(y)
    assert labels.target["classes"] == values[:2]
    assert labels.known.tolist() == read_classes(list(y)).known.tolist() == known
    assert _tables.read_test_classes(y, np.array(values[:2]), labels.target)[0].tolist() == known
    x = np.arange(12.0).reshape(6, 2) ** 2
    assert sorted(labeling.suggest(x, y, 2)) == [4, 5]
    assert sorted(row for _, test in LabeledKFold(2).split(x, y) for row in test) == [0, 1, 2, 3]


@pytest.mark.parametrize("dtype", [int, float])
def test_masked_targets_are_no_labels(dtype):
    y = np.ma.array([1, 3, 50, 2], dtype, mask=[0, 0, 1, 0])
    labels = read_training_targets(_tables.as_columns(y), None, Notation())
    assert labels.target["center"] == [2]


@pytest.mark.parametrize("head", [{"num_classes": 3}, {"num_targets": 1}])
def test_masked_entries_are_no_labels_to_a_keras_model(head):
    schema = models.dense_sae(2, units=2, **head).schema
    rows = schema.rows(np.ones((3, 2)), np.ma.array([0, 2, 1], "uint8", mask=[0, 1, 0]), None)
    assert schema.labeled(rows).tolist() == [True, False, True]


@pytest.mark.parametrize("kind", [list, tuple, set, frozenset, np.array])
def test_several_marks_hold_in_training_and_in_scoring(kind):
    y = [1, 3, 98, 99]
    unlabeled = kind([98, 99])
    labels = read_classes(y, unlabeled)
    known, _, _ = _tables.read_test_classes(y, np.array([1, 3]), labels.target)
    targets = read_training_targets(_tables.as_columns(y), unlabeled, Notation())
    assert labels.known.tolist() == known.tolist() == targets.known.tolist() == [1, 1, 0, 0]


def test_classes_that_look_like_joined_tags_get_a_note():
    with pytest.warns(UserWarning, match="'a; B'.*SAEMultiLabelClassifier.*task='multilabel'"):
        read_classes(["a", "b", "a; B", "c"])
    with warnings.catch_warnings(action="error"):
        read_classes(["animal; cat", "animal; dog", "plant; fern", "animal"])


def read_file(columns, task="multilabel", unlabeled=None, classes=()):
    return _tables.read_file_labels(
        pd.DataFrame(columns),
        task=task,
        unlabeled=unlabeled,
        missing=(),
        classes=classes,
    )


def test_a_file_tells_no_tags_from_no_label():
    column = {"y": ["a; b", "None", "-", "[]", "", "NA"]}
    with pytest.warns(UserWarning, match="'NA' marks a row with no label"):
        assert read_file(column).y.tolist() == [["a", "b"], [], [], [], None, None]
    with pytest.warns(UserWarning, match="'-' marks"):
        assert read_file(column, unlabeled=["-"]).y.tolist()[1:] == [[], None, [], None, ["NA"]]


def test_a_file_may_have_a_column_a_tag():
    with pytest.warns(UserWarning, match=r"1 row.*Write 0"):
        y = read_file({"b": ["1", "0.0", "1", ""], "a": ["No", "TRUE", "", ""]}).y
    labels = read_training_tags(y)
    assert labels.target["classes"] == ["b", "a"]
    assert labels.values.tolist() == [[1, 0], [0, 1]]
    with pytest.raises(ValueError, match="'a' has '2' in row 1"):
        read_file({"b": ["1", "0"], "a": ["0", "2"]})


def test_named_classes_settle_the_task_and_the_marks_of_a_file():
    found = read_file({"y": ["none", "NA", "mild"]}, task=None, classes=["None", "NA", "mild"])
    assert found.y.tolist() == ["none", "NA", "mild"]
    numbers = {"y": ["120", "350", "910"]}
    assert read_file(numbers, task=None, classes=["120"]).task == "classification"
    with pytest.raises(ValueError, match="no classes"):
        Settings(["y"], task="regression", classes=[("120", "")])


@pytest.mark.parametrize("labels", [["2.1", "2.10", "3.1"] * 2, ["01.1", "02.1", "02.2"]])
def test_codes_with_dots_are_classes_where_no_number_is_written_so(labels):
    assert read_file({"y": labels}, task=None).y.tolist() == labels


def test_a_few_dotted_labels_that_repeat_are_in_doubt_unless_they_are_ratings():
    with pytest.raises(ValueError, match=r"codes of classes or quantities.*task='classification'"):
        read_file({"y": ["1.1", "1.2", "2.1", "3.4"] * 5}, task=None)
    assert read_file({"y": ["1.5", "2", "4.5"] * 5}, task=None).task == "regression"
    assert read_file({"y": ["1.1", "1.2", "2.1", "3.4"]}, task=None).task == "regression"


@pytest.mark.parametrize("joined", ["fee, card", "fee|card", "late; Fee,card"])
def test_tags_that_may_be_joined_by_another_sign_are_refused(joined):
    labels = ["fee", joined, "late"]
    with pytest.raises(ValueError, match="separator ';'"):
        read_file({"y": labels})
    with pytest.raises(ValueError, match="separator ';'"):
        read_training_tags(labels)


def test_a_tag_may_hold_a_comma():
    assert read_file({"y": ["food, drink", "rent"]}).y[0] == ["food, drink"]
    assert read_file({"y": ["fee, EU", "fee"]}, classes=["fee, EU", "fee"]).y[0] == ["fee, EU"]
