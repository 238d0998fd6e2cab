import contextlib
import http.client
import json
import os
import shutil
import threading
import time
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pytest

from keras_sae._page import Server, _trainer
from keras_sae.labeling import Project
from tests.tables.conftest import quick_fits  # noqa: F401

KINDS = pd.Series(np.array(["ash", "birch", "cedar"])[np.arange(150) % 3])
_CENTERS = KINDS.map({"ash": (0, 0, 0), "birch": (8, 0, 0), "cedar": (0, 8, 0)}).tolist()
TREES = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 3)) + _CENTERS, columns=list("abc"))


def until(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.03)
    return found


class Client:
    def __init__(self, link):
        parts = urlsplit(link)
        self.link = link
        self.address = (parts.hostname, parts.port)
        (self.token,) = parse_qs(parts.query)["token"]

    def request(self, path, body=None, **headers):
        """The response, with its `body`. A header that is None is left out."""
        headers = {"Authorization": f"Bearer {self.token}"} | headers
        with contextlib.closing(
            http.client.HTTPConnection(*self.address, timeout=60)
        ) as connection:
            given = {name: value for name, value in headers.items() if value is not None}
            connection.request("GET" if body is None else "POST", path, body, given)
            response = connection.getresponse()
            response.body = response.read()
        return response

    def ask(self, call, status=200, **fields):
        while (response := self.request(f"/api/{call}", json.dumps(fields))).status == 202:
            pass
        assert response.status == status, response.body
        return json.loads(response.body)


@pytest.fixture
def serve(quick_fits, monkeypatch):  # noqa: F811
    """Serves a project, or rows and `Project.create`'s options. Fits stay in this process."""
    running = []

    def run_here(trainer, task, *arguments):
        with trainer._turn:
            return task(Project("p"), *arguments)

    def serve(rows=TREES, in_process=True, **options):
        if in_process:
            monkeypatch.setattr(_trainer.Trainer, "run", run_here)
        if not isinstance(rows, Project):
            rows = Project.create("p", rows, **{"target": "y"} | options)
        server = Server(Project(rows.folder), port=0)
        thread = threading.Thread(target=server.run)
        thread.start()
        running.append((server, thread))
        client = Client(server.link)
        client.project = rows
        return client

    yield serve
    for server, thread in running:
        server.stop()
        thread.join()


@pytest.fixture(scope="module")
def browser():
    missing = pytest.fail if os.environ.get("KERAS_SAE_NEEDS_BROWSER") else pytest.skip
    names = [os.environ.get("KERAS_SAE_BROWSER", "chromium"), "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        missing("needs Chromium on PATH, or in KERAS_SAE_BROWSER")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Opens a link in a new tab. A script's error, or a request to elsewhere, fails the test."""
    faults = []
    context = browser.new_context()
    context.set_default_timeout(60_000)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda r: urlsplit(r.url).hostname == "127.0.0.1" or faults.append(r.url))
    context.on("console", lambda message: "Policy" in message.text and faults.append(message.text))

    def visit(link, screen=""):
        page = context.new_page()
        page.goto(f"{link}#{screen}")
        return page

    yield visit
    context.close()
    assert not faults
