import shutil
import zipfile

import keras
import numpy as np
import pytest
from sklearn.datasets import load_digits

from keras_sae import cli, datasets, models, zoo
from tests.helpers import ROOT, assert_same_weights, to_numpy
from tuning.cards import golden_outputs

FLAGSHIP = "mnist_c_t_u_s"
ON_DATA_SETS = [
    card["name"]
    for card in map(zoo.info, zoo.names())
    if "encoder" not in card and card["data"]["name"] != "generated"
]
PIXELS = np.random.default_rng(0).integers(0, 256, (6, 28, 28), "uint8")
DIGITS = np.pad(np.kron(load_digits().images[:6], np.ones((3, 3))), [(0, 0), (2, 2), (2, 2)]) * 12


@pytest.mark.filterwarnings("error:Skipping variable loading")
@pytest.mark.parametrize("name", zoo.names())
def test_every_entry_loads_safely_and_matches_its_golden_outputs(name):
    model, card = zoo.load(name), zoo.info(name)
    assert card["license"] == "apache-2.0" and card["data"]["license"]
    assert len(card["classes"]) == model.num_outputs
    assert model.compiled and not model.optimizer.built
    assert model.encoder.trainable_weights and model.decoder.trainable_weights
    for output, values in golden_outputs(model, card).items():
        assert np.isfinite(values).all()
        np.testing.assert_allclose(values, card["golden_outputs"][output], rtol=2e-3, atol=2e-3)
    with zipfile.ZipFile(ROOT / "zoo" / name / "model.keras") as archive:
        assert set(archive.namelist()) == {"config.json", "metadata.json", "model.weights.h5"}


@pytest.mark.slow
@pytest.mark.real_data
@pytest.mark.parametrize("name", ON_DATA_SETS)
def test_every_entry_scores_what_its_card_says(name):
    card = zoo.info(name)
    x, y = datasets.load(card["data"]["name"])[1]
    if card["data"]["name"] == "susy" and len(x) != 10000:
        pytest.skip("the card's score is for the 20,000-row subset")
    out = {key: to_numpy(value) for key, value in zoo.load(name)(x).items()}
    scores = {"test_accuracy": 100 * (out["prediction"].argmax(1) == y).mean()}
    if "test_summed_squared_error_0_1" in card["measured"]:
        error = (out["reconstruction"] - x) / 255
        scores["test_summed_squared_error_0_1"] = np.square(error).sum() / len(x)
    assert scores == pytest.approx(card["measured"], abs=0.03)


def test_the_schulz_entries_share_their_1200_labels_and_the_zoo_stays_small():
    draws = {str(zoo.info(n)["labeled_rows"]) for n in zoo.names() if zoo.info(n)["labels"] == 1200}
    assert len(draws) == 1 and len(set(zoo.info(FLAGSHIP)["labeled_rows"])) == 1200
    sizes = {n: sum(p.stat().st_size for p in ROOT.glob(f"zoo/{n}/*")) for n in zoo.names()}
    assert sum(sizes.values()) < 45e6
    assert max(sizes["strokes_conv"], sizes["series_conv1d"]) < 4e6


@pytest.mark.parametrize("output", [{"num_classes": 5}, {"num_targets": 5}])
@pytest.mark.slow
def test_a_fresh_head_keeps_the_encoder_and_its_scaling(output):
    original, model = zoo.load(FLAGSHIP), zoo.load(FLAGSHIP, **output)
    np.testing.assert_array_equal(model.encode(PIXELS), original.encode(PIXELS))
    assert model.encode(PIXELS).shape == (6, 100)
    small, y = load_digits(n_class=5, return_X_y=True)
    x = np.pad(np.kron(small.reshape(-1, 8, 8), np.ones((3, 3))), [(0, 0), (2, 2), (2, 2)]) * 15
    model.fit(x, np.eye(5)[y] if "num_targets" in output else y, epochs=4, verbose=0)
    assert (to_numpy(model(x)["prediction"]).argmax(1) == y).mean() > 0.7
    assert tuple(model(PIXELS)["prediction"].shape) == (6, 5)
    assert_same_weights(model.scaler, original.scaler)


@pytest.mark.filterwarnings("error:These")
def test_unit_range_pixels_draw_a_warning():
    model = zoo.load(FLAGSHIP)
    model.encode(DIGITS.astype("float32"))
    for method in (model, model.encode, lambda x: model.predict(x, verbose=0)):
        with pytest.warns(UserWarning, match="0-1, but the model was trained on 0-255"):
            method(PIXELS.reshape(6, 784) / 255)
    for other in (PIXELS / 127.5 - 1, (PIXELS - 33.3) / 78.6):
        with pytest.warns(UserWarning, match="pass them unscaled"):
            model.encode(other)
    with pytest.warns(UserWarning, match=r"inverted.*model\.adapt"):
        model.encode(255 - DIGITS)


@pytest.mark.slow
def test_an_entry_takes_images_of_another_size_and_in_colour(tmp_path):
    large = np.kron(DIGITS, np.ones((2, 2)))[..., None].repeat(3, -1)
    zoo.save(zoo.load(FLAGSHIP, input_shape=(56, 56, 3)), tmp_path)
    out, expected = zoo.load(tmp_path)(large), zoo.load(FLAGSHIP)(DIGITS)
    np.testing.assert_allclose(*(to_numpy(o["prediction"]) for o in (out, expected)), atol=0.15)
    assert tuple(out["reconstruction"].shape) == large.shape


def test_an_entry_of_ones_own_is_saved_with_its_card_and_no_optimizer(tmp_path):
    model = models.dense_sae((28, 28), num_classes=2, units=3, dropout=0.1)
    folder = tmp_path / "mine"
    model.adapt(PIXELS)
    model.optimizer.build(model.trainable_variables)
    zoo.save(model, folder, description="Mine.", classes=np.array(["a", "b"]))
    card, loaded = zoo.info(folder), zoo.load(str(folder))
    assert card["description"] == "Mine."
    assert card["classes"] == ["a", "b"]
    assert card["input_shape"] == [28, 28]
    assert_same_weights(loaded, model)
    assert model.optimizer.built and not loaded.optimizer.built
    with pytest.raises(FileExistsError, match="overwrite=True"):
        zoo.save(model, folder)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match=f"no model '../zoo'.*{FLAGSHIP}"):
        zoo.load("../zoo")


@pytest.mark.parametrize("content", [b"{", b"\xff", b"[]", b'"sha256"', b'{"name": "mine"}'])
def test_a_damaged_card_is_refused(content, tmp_path):
    (tmp_path / "card.json").write_bytes(content)
    with pytest.raises(ValueError, match="not a card"):
        zoo.info(tmp_path)


def test_a_damaged_file_is_refused(tmp_path, monkeypatch):
    path = shutil.copytree(ROOT / "zoo" / FLAGSHIP, tmp_path / FLAGSHIP) / "model.keras"
    path.write_bytes(path.read_bytes()[:-1])
    monkeypatch.setattr("keras_sae._zoo.finding._FOLDER", tmp_path)
    monkeypatch.setattr(keras.saving, "load_model", lambda _: pytest.fail("opened the file"))
    with pytest.raises(ValueError, match="damaged"):
        zoo.load(FLAGSHIP)


def test_the_command_lists_every_entry_with_its_score(capsys):
    assert cli.main(["zoo"]) == 0
    lines = capsys.readouterr().out.splitlines()[1:]
    for line, name in zip(lines, zoo.names(), strict=True):
        assert line.startswith(name)
        assert f"{zoo.info(name)['measured']['test_accuracy']:.2f}%" in line
