import hashlib
import json
import socket
import threading
from pathlib import Path

import keras
import numpy as np
import pytest
from huggingface_hub import ModelCard, constants
from markdown import markdown

from keras_sae import models, zoo
from tests.helpers import assert_same_weights
from tests.hub_stand_in import Hub, Repository

NAME = "hf://owner/tiny"


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    server = Hub()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    look_up = socket.getaddrinfo

    def only_the_stand_in(host, port, *arguments, **options):
        assert (host, port) == server.server_address
        return look_up(host, port, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_the_stand_in)
    settings = {
        "ENDPOINT": server.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_TELEMETRY": True,
    }
    for name, value in settings.items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    yield server.repositories
    server.shutdown()
    server.server_close()


def tiny():
    return models.dense_sae(3, num_classes=2, units=2)


def replace_model(repository, model):
    """With a card that has the new file's checksum."""
    model.save("other.keras")
    content = Path("other.keras").read_bytes()
    card = json.dumps({"sha256": hashlib.sha256(content).hexdigest()}).encode()
    repository.commit({"model.keras": content, "card.json": card})


def test_an_upload_is_private_and_each_revision_loads(hub):
    first, second = tiny(), tiny()
    zoo.save(first, NAME, classes=["no", "yes"])
    repository = hub["owner/tiny"]
    assert repository.private
    assert set(repository.files) == {"README.md", "card.json", "model.keras"}
    assert not list(Path().glob("hf*"))
    commit = repository.head
    with pytest.raises(FileExistsError, match="overwrite=True"):
        zoo.save(second, NAME)
    zoo.save(second, Path(NAME), overwrite=True)
    assert_same_weights(zoo.load(NAME), second)
    assert_same_weights(zoo.load(NAME, revision=commit), first)
    assert zoo.info(f"{NAME}@{commit}")["classes"] == ["no", "yes"]


def test_nothing_is_published_unless_that_is_asked_for(hub):
    hub["owner/tiny"] = Repository(private=False)
    hub["owner/tiny"].commit({"README.md": b"My own words."})
    with pytest.raises(ValueError, match=r"is public.*private=False"):
        zoo.save(tiny(), NAME)
    assert len(hub["owner/tiny"].commits) == 1
    zoo.save(tiny(), NAME, private=False)
    assert hub["owner/tiny"].files["README.md"] == b"My own words."
    assert "model.keras" in hub["owner/tiny"].files
    zoo.save(tiny(), "hf://owner/new", private=False)
    assert not hub["owner/new"].private


def test_a_changed_or_unsafe_file_is_refused(hub):
    zoo.save(tiny(), NAME)
    repository = hub["owner/tiny"]
    repository.commit({"model.keras": repository.files["model.keras"] + b" "})
    with pytest.raises(ValueError, match="checksum"):
        zoo.load(NAME)
    with_code = models.SupervisedAutoencoder(
        keras.layers.Lambda(lambda x: x), None, keras.layers.Dense(3)
    )
    with_code.build((None, 3))
    replace_model(repository, with_code)
    with pytest.raises((ValueError, TypeError), match="arbitrary code"):
        zoo.load(NAME)
    replace_model(repository, keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)]))
    with pytest.raises(ValueError, match="Sequential, which is no zoo entry"):
        zoo.load(NAME)


@pytest.mark.parametrize(
    ("name", "revision", "message"),
    [
        ("hf://owner/absent", None, "does not exist, or is private"),
        (NAME, None, "has no card.json"),
        (NAME, "v9", "has no revision 'v9'"),
        (f"{NAME}@v1", "v2", "another revision"),
        ("hf://tiny", None, "hf://owner/name"),
        ("s3://owner/tiny", None, "hf://owner/name"),
        ("mnist_s", "v1", "Only an entry on Hugging Face"),
    ],
)
def test_a_wrong_address_is_named(hub, name, revision, message):
    hub["owner/tiny"] = Repository(private=False)
    hub["owner/tiny"].commit({"config.json": b"{}"})
    with pytest.raises(ValueError, match=message):
        zoo.load(name, revision=revision)


def test_the_readme_is_a_model_card_in_which_text_stays_text():
    classes = ["<img src=x>", "![a](b)"]
    zoo.save(tiny(), "mine", description="# Tiny\n*é*", license="mit", classes=classes)
    card = ModelCard.load(Path("mine/README.md"))
    assert (card.data.license, card.data.library_name) == ("mit", "keras")
    page = markdown(card.text)
    assert "<img" not in page and "<em>" not in page and page.count("<h1>") == 1
    assert "# Tiny *é*" in page
    assert zoo.info("mine")["sha256"] in page
    zoo.save(tiny(), "mine", overwrite=True)
    assert ModelCard.load(Path("mine/README.md")).data.license == "unknown"


@pytest.mark.parametrize("classes", [np.arange(10), ["only"], "ab"])
def test_names_that_do_not_match_the_classes_are_refused(hub, classes):
    for target in ("mine", NAME):
        with pytest.raises(ValueError, match="`classes`"):
            zoo.save(tiny(), target, classes=classes)
    assert not hub and not Path("mine").exists()
