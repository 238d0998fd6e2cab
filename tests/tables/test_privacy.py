"""Nothing that an estimator writes holds a training row. Odd rows are planted, and searched for."""

import io
import json
import pickle
import re
import zipfile

import h5py
import keras
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from keras_sae import estimators, zoo
from keras_sae._numerics import summaries
from keras_sae.estimators import SAEClassifier, SAEMultiLabelClassifier, SAERegressor
from tests.fixtures import make
from tests.helpers import ROOT, normal

ROWS = 203
LABELED = 61
ODD = [3, 4, 100]  # two labeled rows, and one unlabeled with 20 copies
FORMAT_6 = ROOT / "tests" / "fixtures" / "format_6" / "table.keras"


def planted(width):
    """One odd row has each column's greatest value, one its least, and one has wild cells."""
    x = normal(ROWS, width).astype(float)
    x[3] = 5 + normal(width, seed=1) / 2
    x[4] = -5 + normal(width, seed=2) / 2
    x[100:121] = 3 * normal(width, seed=3)
    x[7, :3] = 98765.4321
    return pd.DataFrame(x, [f"person{row}@example.org" for row in range(ROWS)])


def labels_for(kind, x):
    values = x.to_numpy()[:, 3:5].copy()
    if kind is SAERegressor:
        values += 1000
    else:
        values = (values > 0).astype(float)
    values[LABELED:] = np.nan
    values[0] = 1 - values[0] if kind is not SAERegressor else values[0] + 30  # a doubtful one
    return values if kind is SAEMultiLabelClassifier else values[:, 0]


def content_of_file(path):
    """Its arrays and its text."""
    with zipfile.ZipFile(path) as archive:
        text = archive.read("config.json").decode()
        weights = io.BytesIO(archive.read("model.weights.h5"))
    arrays = []
    with h5py.File(weights) as file:
        file.visititems(lambda _, item: arrays.append(item[()]) if hasattr(item, "shape") else None)
    return arrays, text


def content_of_pickle(estimator):
    arrays = []

    class Collector(pickle.Pickler):
        def reducer_override(self, value):
            if isinstance(value, np.ndarray) and value.dtype.kind in "fiu":
                arrays.append(value)
            return NotImplemented

    file = io.BytesIO()
    Collector(file).dump(estimator)
    return arrays, file.getvalue().decode("latin-1")


def holds_any(arrays, rows):
    """Whether a vector in these arrays points as a row does, itself or under any stored map."""
    arrays = [np.asarray(array, float) for array in arrays if np.ndim(array) in (1, 2)]
    matrices = [side for array in arrays for side in (np.atleast_2d(array), np.atleast_2d(array).T)]
    images = [rows]
    for matrix in matrices:
        if len(matrix) == rows.shape[1]:
            images.append(rows @ matrix if matrix.shape[1] > 1 else rows * matrix.T)
    for image in images:
        for matrix in matrices:
            if matrix.shape[1] == image.shape[1] > 3:
                # In few dimensions, some of many vectors point nearly one way by chance.
                limit = 1e-6 if image.shape[1] < 30 else 1e-3
                if (cdist(image, matrix, "cosine") < limit).any():
                    return True
    return False


def quotes_any(text, cells):
    numbers = np.array(re.findall(r"-?\d+\.\d{3,}", text), float)
    return np.isclose(numbers[:, None], np.ravel(cells), rtol=1e-7, atol=0).any()


def test_the_search_finds_the_rows_in_an_older_file():
    rows = estimators.load(FORMAT_6).prepare(make.TABLE)
    arrays, text = content_of_file(FORMAT_6)
    assert holds_any(arrays, rows[:1]) and not holds_any(arrays, normal(5, rows.shape[1]))
    assert quotes_any(text, make.TABLE["size"].max())


@pytest.mark.filterwarnings("ignore:.*far beyond its other values")
@pytest.mark.parametrize(
    ("kind", "width", "options"),
    [
        (SAEClassifier, 8, {}),
        (SAEClassifier, 8, {"steps": 0, "members": ["kernel", "graph"]}),
        (SAERegressor, 8, {"steps": 0}),
        (SAEMultiLabelClassifier, 8, {}),
        pytest.param(SAEClassifier, 120, {"steps": 20}, marks=pytest.mark.slow),
    ],
)
def test_no_save_or_pickle_holds_a_row(kind, width, options, tmp_path, small_forest):
    x = planted(width)
    y = labels_for(kind, x)
    estimator = kind(random_state=0, **options).fit(x, y)
    estimator.save(tmp_path / "m.keras")
    for arrays, text in (content_of_file(tmp_path / "m.keras"), content_of_pickle(estimator)):
        assert not holds_any(arrays, estimator.prepare(x))
        assert not holds_any(arrays, x.to_numpy())
        assert not quotes_any(text, x.iloc[[*ODD, 7]]) and "example.org" not in text
        assert not any({ROWS, LABELED} & set(np.shape(array)) for array in arrays)
    labeled = np.arange(ROWS) < LABELED
    np.testing.assert_array_equal(estimators.load(tmp_path / "m.keras").was_labeled(x), labeled)


@pytest.mark.slow
@pytest.mark.pretrained
@pytest.mark.parametrize("rows", [6, 24])
def test_no_file_holds_the_vector_of_a_text(rows, tmp_path):
    texts = make.TEXTS["message"][:rows].tolist()
    labels = ["food", "travel"] * 2 + [None] * (rows - 4)
    classifier = SAEClassifier(steps=10, random_state=0).fit(texts, labels)
    classifier.save(tmp_path / "m.keras")
    arrays, text = content_of_file(tmp_path / "m.keras")
    assert not holds_any(arrays, classifier.prepare(texts)) and "pizza" not in text
    assert classifier.was_labeled(texts).sum() == 4


@pytest.mark.slow
@pytest.mark.pretrained
@pytest.mark.parametrize("filled", [5, 13])
def test_no_summary_shows_a_text_of_a_mostly_empty_column(filled):
    texts = make.TEXTS["message"]
    table = pd.DataFrame({"body": [f"{text} {n}" for n in range(3) for text in texts]})
    table["note"] = pd.Series(texts[:filled].to_numpy(), np.arange(filled) * 5)
    kinds = dict.fromkeys(table, "text")
    classifier = SAEClassifier(column_types=kinds, members=["linear"], random_state=0)
    classifier.fit(table, ["food", "travel"] * 6 + [None] * 60)
    notes = classifier.prepare(table.dropna())[:, 768:]
    arrays, _ = content_of_pickle(classifier)
    of_notes = np.concatenate([a[:, 768:] for a in arrays if a.shape[1:] == (2 * 768,)])
    assert cdist(of_notes[of_notes.any(1)], notes, "cosine").min() > 0.01


@pytest.mark.parametrize("cells", [[123456.78], [123456.78, 234567.89]])
def test_the_cells_of_an_almost_empty_column_cannot_be_worked_out(cells):
    table = pd.DataFrame({"a": normal(30)}).assign(bonus=pd.Series(cells))
    classifier = SAEClassifier(members=["linear"]).fit(table, table["a"] > 0)
    _, text = content_of_pickle(classifier)
    mean, spread = map(float, re.findall(r'"mean": ([^,]+), "spread": ([^,]+)', text)[1])
    assert np.abs(np.subtract.outer([mean - spread, mean, mean + spread], cells)).min() > 100
    assert "123456" not in text


@pytest.mark.slow
@pytest.mark.tensorflow
@pytest.mark.filterwarnings("ignore:.*far beyond its other values")
def test_no_export_holds_a_row(tmp_path, small_forest):
    import tensorflow as tf

    x = planted(8)
    classifier = SAEClassifier(random_state=0).fit(x, labels_for(SAEClassifier, x))
    classifier.model_.export(tmp_path / "served", verbose=False)
    reader = tf.train.load_checkpoint(str(tmp_path / "served" / "variables" / "variables"))
    names = [name for name, shape in reader.get_variable_to_shape_map().items() if shape]
    assert names and not holds_any(map(reader.get_tensor, names), classifier.prepare(x))


def test_a_new_head_takes_along_no_rows_and_no_record_of_an_older_estimator(tmp_path):
    estimator = estimators.load(FORMAT_6)
    estimator.model_.with_head(num_classes=3).save(tmp_path / "m.keras")
    arrays, text = content_of_file(tmp_path / "m.keras")
    assert not holds_any(arrays, estimator.prepare(make.TABLE)) and "categories" not in text
    with pytest.raises(ValueError, match="not written by"):
        estimators.load(tmp_path / "m.keras")


def test_the_zoo_neither_takes_nor_gives_a_model_of_prepared_rows(tmp_path, monkeypatch):
    model = keras.saving.load_model(FORMAT_6)
    for given in (model, model.with_head(num_targets=1)):
        with pytest.raises(ValueError, match="estimator's `save`"):
            zoo.save(given, tmp_path / "entry")
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr("keras_sae._zoo.opened", lambda *_: keras.saving.load_model(FORMAT_6))
    with pytest.raises(ValueError, match=r"estimators\.load"):
        zoo.load("an older entry")


def test_two_fits_share_no_hash_and_rounding_hides_no_row():
    x = 50 + normal(3000, 3).astype(float)
    y = np.where(np.arange(3000) < 200, normal(3000, seed=1), np.nan)
    first, second = (SAERegressor(members=["linear"], random_state=0).fit(x, y) for _ in range(2))
    hashes = [json.loads(fit.model_.record)["labeled_rows"]["counts"] for fit in (first, second)]
    assert len(hashes[0]) == 200 and not hashes[0].keys() & hashes[1].keys()
    np.testing.assert_array_equal(first.was_labeled(x.astype("float32")), ~np.isnan(y))
    assert not first.was_labeled(x + 0.001).any()


def test_a_command_stores_no_key_of_a_sheet_and_no_plain_hash_of_an_id(run):
    table = pd.DataFrame(normal(40, 2), columns=["a", "b"]).assign(id=range(40))
    flags = ("data.csv", "--target=y", "--id=id")
    run(table.to_csv(index=False), "suggest", *flags, "--out=sheet.csv")
    sheet = pd.read_csv("sheet.csv")
    sheet.assign(y=sheet["a"] > 0).to_csv("sheet.csv", index=False)
    run(table.to_csv(index=False), "fit", *flags, "--labels=sheet.csv", "--out=m.keras")
    _, text = content_of_file("m.keras")
    assert not any(part in text for key in sheet["row_key"] for part in key.split("-")[1:])


@pytest.mark.parametrize("rows", [1, 19, 20, 37, 500])
def test_each_row_is_in_one_group_of_ten_or_more_near_rows(rows):
    x = normal(rows, 4)
    x[: rows // 20 * 10] += 100
    groups = summaries.groups(x)
    assert np.bincount(groups).min() >= min(rows, 10) and groups.max() + 1 == max(1, rows // 10)
    expected = pd.DataFrame(x).groupby(groups).mean()
    np.testing.assert_allclose(summaries.means(x, groups), expected, atol=1e-4)
    assert np.abs(x - summaries.means(x, groups)[groups]).max() < 10
