"""The page's server, without a browser."""

import io
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from PIL import Image

from keras_sae import cli, estimators
from keras_sae._page import Server, _guard, _server, _trainer
from keras_sae._utils.warnings import Spelling
from keras_sae.labeling import Project, _draft
from tests.helpers import python_environment
from tests.page.conftest import KINDS, TREES, Client, until


def label(client, rows, answer, status=200, **fields):
    usual = {"task": "classification", "origin": "suggested", "receipt": os.urandom(8).hex()}
    return client.ask("label", status, rows=rows, label=answer, **usual | fields)


def next_cards(client, tab="a", mode="label", **fields):
    return client.ask("next", tab=tab, mode=mode, **fields)["cards"]


def guessed_cards(client):
    return until(lambda: [card for card in next_cards(client) if card["guess"] is not None])


def start_command(*arguments):
    command = [sys.executable, "-m", "keras_sae", "label", *arguments, "--no-browser"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=python_environment())
    return process, Client(next(line for line in process.stdout if "http://" in line).strip())


@pytest.mark.parametrize(
    "headers",
    [
        {"Authorization": None},
        {"Authorization": "Bearer wrong"},
        {"Authorization": "Bearer é"},
        {"Host": "example.invalid"},
        {"Host": "127.0.0.1.example.invalid"},
        {"Host": "localhost:80@example.invalid"},
        {"Origin": "http://example.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
    ids=str,
)
def test_nobody_else_gets_in(serve, headers):
    client = serve()
    for path in ("/", "/photo/small/0", "/download/labels"):
        assert client.request(path, **headers).status == 403
    fields = {
        "rows": [0],
        "label": "a",
        "task": "classification",
        "origin": "given",
        "receipt": "r",
    }
    assert client.request("/api/label", json.dumps(fields), **headers).status == 403
    assert client.project.labels.isna().all()


def test_it_listens_on_loopback_forbids_framing_and_serves_only_its_own_files(serve):
    client = serve()
    own = [
        c.laddr.ip for c in psutil.Process().net_connections() if c.laddr.port == client.address[1]
    ]
    assert set(own) == {"127.0.0.1"}
    page = client.request(f"/?token={client.token}", Authorization=None)
    assert page.status == 200 and page.getheader("Set-Cookie") is None
    for response in (page, client.request("/", Authorization=None), client.request("/absent")):
        policy = response.getheader("Content-Security-Policy")
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
    for path in ("/static/../_guard.py", "/static/%2e%2e/_guard.py", "/static/../download/labels"):
        assert client.request(path, Authorization=None).status == 404


def test_a_request_s_size_and_time_are_bounded(serve, monkeypatch):
    client = serve()
    assert client.request("/api/label", "", **{"Content-Length": str(2**20 + 1)}).status == 413
    monkeypatch.setattr(_guard, "SECONDS_A_REQUEST", 0.2)
    assert client.request("/api/label", "{", **{"Content-Length": "9"}).status == 408
    monkeypatch.setattr(_server, "_SECONDS_A_CONNECTION", 0.2)
    with socket.create_connection(client.address, timeout=30) as stalled:
        stalled.sendall(b"GET / HTTP/1.1\r\n")
        assert stalled.recv(1) == b""


def test_bad_requests_are_refused_and_change_nothing(serve):
    client = serve()
    for body in ("", "[]", "{", "[" * 100_000, b"\xff", '{"rows": "0"}'):
        assert client.request("/api/label", body).status == 400
    for rows, answer in [([150], "a"), ([-1], "a"), ([True], "a"), ([0], 5), ([0], "x" * 201)]:
        label(client, rows, answer, 400)
    label(client, [0], "\ud800", 400)
    label(client, [0], [float("inf")], 400, task="regression")
    label(client, [0], [10**400], 400, task="regression")
    label(client, [0], ["a"], 400, task="other")
    assert len(client.project.history) == 2


def test_two_tabs_get_different_rows_and_both_keep_their_labels(serve):
    client = serve()
    rows = [[card["row"] for card in next_cards(client, tab)] for tab in "ab"]
    assert not set(rows[0]) & set(rows[1])

    def label_all(own):
        for row in own:
            label(client, [row], KINDS[row])

    threads = [threading.Thread(target=label_all, args=[own]) for own in rows]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert client.project.labels.dropna().to_dict() == KINDS[rows[0] + rows[1]].to_dict()


def test_labels_from_python_reach_the_page_and_an_audit_s_rows_have_no_guess(serve):
    client = serve()
    client.project.add_labels(KINDS[:12].to_dict())
    assert all(card["guess"] == KINDS[card["row"]] for card in guessed_cards(client))
    client.ask("fit")
    assert client.ask("reasons", row=13, of="birch")["columns"][0] == "a"

    client.ask("audit", count=60)
    audited = client.project.waiting.index.tolist()
    cards = next_cards(client, mode="audit") + client.ask("cards", rows=audited)["cards"]
    assert all(card["row"] in audited and not (card["guess"] or card["ranking"]) for card in cards)
    assert not any(p["guess"] for p in client.ask("map")["points"] if p["row"] in audited)
    assert client.ask("reasons", row=audited[0], of="ash") == {"words": [], "columns": []}
    offered = client.ask("surest", name="ash")["cards"] + next_cards(client)
    assert offered and not any(card["row"] in audited for card in offered)


def test_a_failure_is_shown_costs_no_label_and_can_be_tried_again(serve, monkeypatch):
    client = serve()
    with monkeypatch.context() as patch:
        patch.setattr(_draft, "of", lambda *arguments: 1 / 0)
        for row in range(6):
            label(client, [row], KINDS[row])
        (failure,) = until(lambda: client.ask("work")["failures"])
        assert "ZeroDivisionError" in failure and len(next_cards(client)) == 8
    client.ask("retry")
    assert guessed_cards(client) and client.project.labels.count() == 6


def test_the_model_trains_by_itself_and_every_download_is_of_the_latest_labels(serve):
    client = serve()
    for row in range(24):
        label(client, [row], KINDS[row])
    until(lambda: client.ask("status")["rounds"])
    label(client, [24], "oak")
    for kind in ("labels", "predictions", "report", "model"):
        name = client.ask("prepare", kind=kind)["name"]
        response = client.request(f"/download/{kind}")
        assert "attachment" in response.getheader("Content-Disposition")
        Path(name).write_bytes(response.body)
    assert pd.read_csv("labels.csv")["y"].tolist() == [*KINDS[:24], "oak"]
    predictions = pd.read_csv("predictions.csv")
    assert (predictions["prediction"] == KINDS).mean() > 0.8 and "a" in predictions
    assert "oak" in estimators.load("model.keras").classes_
    assert "<html" in Path("report.html").read_text("utf-8")


def test_a_photo_is_served_by_its_row_and_only_if_it_is_one(serve):
    Image.new("RGB", (40, 20), "red").save("red.png")
    Path("secret.png").write_text("no photo")
    rows = pd.DataFrame({"photo": ["red.png", "secret.png", "absent.png"], "size": [1, 2, 3]})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("keras_sae._page._learning.Learning.keep_up", lambda learning: 0)
        client = serve(rows, column_types={"photo": "image"})
        photo = Image.open(io.BytesIO(client.request("/photo/small/0").body))
        assert photo.size == (256, 128) and np.allclose(photo.getpixel((9, 9)), (255, 0, 0), atol=3)
        for path in ("small/1", "small/2", "small/red.png", "huge/0", "small/../../red.png"):
            assert client.request(f"/photo/{path}").status == 404


def test_a_column_for_each_tag_or_number(serve):
    client = serve(target=["old", "tall"])
    assert client.ask("overview")["task"] == "regression"
    label(client, [0], ["tall"], task="multilabel")
    label(client, [1], ["wide"], 400, task="multilabel")
    label(client, [1], [1, 2], 400, task="regression")
    assert client.project.labels.loc[0].tolist() == [0, 1]
    assert client.ask("cards", rows=[0])["cards"][0]["label"] == ["tall"]
    assert [own["count"] for own in client.ask("overview")["classes"]] == [0, 1]


@pytest.mark.slow
def test_the_training_process_reports_errors_and_is_replaced_after_a_crash(tmp_path):
    trainer = _trainer.Trainer(Project.create(tmp_path / "p", TREES, target="y"), Spelling())
    try:
        with pytest.raises(OSError, match="process that trains has ended"):
            trainer.run(sys.exit)
        with pytest.raises(ValueError, match="has no step"):
            trainer.run(Project.undo)
        assert "150 rows" in trainer.run(repr)
    finally:
        trainer.close()


@pytest.mark.slow
def test_the_command_opens_the_digits_and_a_kill_loses_no_label(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    process, client = start_command()
    (card, *_) = next_cards(client)
    assert len(card["pixels"]) == 64 and max(card["pixels"]) == 1
    label(client, [card["row"]], "7")
    process.kill()
    process.wait()

    process, again = start_command()
    assert again.address == client.address and again.token != client.token
    assert again.ask("cards", rows=[card["row"]])["cards"][0]["label"] == "7"
    process.send_signal(signal.SIGINT)
    assert process.wait() == 0 and "keras-sae label keras_sae_digits" in process.stdout.read()


def test_the_command_makes_a_project_beside_its_data_or_opens_it(quick_fits, monkeypatch, capsys):
    opened = []

    def run(server):
        until(lambda: opened)
        (opener,) = Path("data/trees.csv.project").glob("*.html")
        assert server.link in opener.read_text() and opener.stat().st_mode & 0o077 == 0

    monkeypatch.setattr(Server, "run", run)
    monkeypatch.setattr("webbrowser.open", opened.append)
    Path("data").mkdir()
    for name in ("trees", "others"):
        TREES.to_csv(f"data/{name}.csv", index=False)
    for _ in range(2):
        assert not cli.main(["label", "data/trees.csv", "--target", "y"])
    assert capsys.readouterr().out.count("Made ") == 1
    assert "token" not in opened[0] and not list(Path("data").rglob("*.html"))

    with socket.create_server(("127.0.0.1", 0)) as taken:
        refusals = {
            "keeps its --target": ["data/trees.csv", "--target", "z"],
            "other rows": ["data/others.csv", "--project", "data/trees.csv.project"],
            "which column": ["data/others.csv"],
            "Name the table": ["--target", "y"],
            r"--port \d+ cannot be used": ["data/trees.csv", f"--port={taken.getsockname()[1]}"],
        }
        for message, arguments in refusals.items():
            assert cli.main(["label", *arguments]) == 1
            assert re.search(message, capsys.readouterr().err)
