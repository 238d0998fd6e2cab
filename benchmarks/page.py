"""What a person waits for on the page of `keras-sae label`, in headless Chromium."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import Page, Response, sync_playwright

from benchmarks.timing import Result

_TABLE_ROWS = 200_000
_LABELS = 150
_SECONDS_A_LABEL = 1.0
# From a key's arrival to the end of the first frame that shows another row.
_TIMING_KEYS = """
window.keyTimes = [];
addEventListener("keydown", (event) => {
  const row = () => document.querySelector("article")?.ariaLabel;
  const before = row();
  const check = () => row() && row() !== before
    ? setTimeout(() => keyTimes.push((performance.now() - event.timeStamp) / 1000))
    : requestAnimationFrame(check);
  if (/^(\\d|Enter)$/.test(event.key)) requestAnimationFrame(check);
}, true);
"""


def page_of_texts(rounds: int) -> Result:
    """On Banking77, from the folder that KERAS_SAE_TEXT names."""
    tickets = pd.read_csv(Path(os.environ["KERAS_SAE_TEXT"], "banking77_train.csv"))
    return _waits(tickets[["text"]], tickets["category"], rounds)


def page_of_a_table(rounds: int) -> Result:
    """On 15 numbers and 5 categories, in five classes."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(_TABLE_ROWS, 15))
    table = pd.DataFrame(x.round(3)).add_prefix("x")
    for column in range(5):
        table[f"kind{column}"] = rng.choice(list("abcdefgh"), _TABLE_ROWS)
    return _waits(table, pd.Series(x[:, :5].argmax(1)).map("class {}".format), rounds)


def _waits(rows: pd.DataFrame, truth: pd.Series, rounds: int) -> Result:
    """Each round starts anew. The last one goes on to label, while it embeds and retrains."""
    seconds: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        data = Path(folder, "data.csv")
        rows.to_csv(data, index=False)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for number in range(rounds):
            page = browser.new_page()
            page.add_init_script(_TIMING_KEYS)
            start = time.perf_counter()
            with _command(data, Path(folder, str(number))) as (link, memory):
                page.goto(link)
                page.wait_for_selector("article")
                seconds["first_row"].append(time.perf_counter() - start)
                if number == rounds - 1:
                    seconds |= _label(page, truth)
                page.close()
    quantiles = {wait: np.quantile(own, [0.5, 0.95, 1]) for wait, own in seconds.items() if own}
    summary = {wait: own.round(4).tolist() for wait, own in quantiles.items()}
    proportional, resident = (np.max(memory, axis=0) / 1e6).round().astype(int).tolist()
    return {"median_p95_most": summary, "peak_mb": proportional, "resident_mb": resident}


def _label(page: Page, truth: pd.Series) -> dict[str, list[float]]:
    """The seconds from each key to the next row, and until the rows ahead know of its label."""
    pressed: list[float] = []
    is_reading: list[bool] = []
    is_training: list[bool] = []
    offers: list[tuple[float, int]] = []

    def note_offer(response: Response) -> None:
        if response.url.endswith("/api/next") and response.status == 200:
            offers.append((time.perf_counter(), response.json()["learned"]))

    page.on("response", note_offer)
    for _ in range(_LABELS):
        row = int(page.get_attribute("article", "aria-label").removeprefix("Row "))  # type: ignore[union-attr]
        work = page.inner_text("#work")
        is_reading.append("the rows" in work)
        is_training.append("Training" in work)
        choice = page.locator(".choice", has=page.get_by_text(truth[row], exact=True))
        key = choice.get_attribute("aria-keyshortcuts") if choice.count() else None
        if key is None:
            page.get_by_role("combobox").fill(truth[row])
        pressed.append(time.perf_counter())
        page.keyboard.press(key or "Enter")
        page.wait_for_timeout(1000 * _SECONDS_A_LABEL)
    while offers[-1][1] < _LABELS:
        page.wait_for_timeout(100)
    page.get_by_text("Training in the background").wait_for(state="detached", timeout=0)

    keys = np.array(page.evaluate("keyTimes"))
    learning = np.array(
        [
            next(time for time, learned in offers if learned > count) - start
            for count, start in enumerate(pressed)
        ]
    )
    return {
        "key": keys.tolist(),
        "key_while_training": keys[is_training].tolist(),
        "learning": learning[~np.array(is_reading)].tolist(),
        "learning_while_reading": learning[is_reading].tolist(),
    }


@contextlib.contextmanager
def _command(data: Path, project: Path) -> Iterator[tuple[str, list[tuple[int, int]]]]:
    """The link, and samples of the memory of all the command's processes. No vector is cached.

    Each sample counts the libraries that they share once (PSS), and then for each process (RSS).
    """
    arguments = ["label", str(data), "--target", "y", "--project", str(project), "--no-browser"]
    environment = os.environ | {"KERAS_SAE_CACHE": f"{project}.cache"}
    command = [sys.executable, "-m", "keras_sae", *arguments]
    process = psutil.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
    memory: list[tuple[int, int]] = []
    is_done = threading.Event()

    def sample() -> None:
        while not is_done.wait(0.25):
            with contextlib.suppress(psutil.NoSuchProcess):
                parts = [own.memory_full_info() for own in [process, *process.children()]]
                memory.append((sum(own.pss for own in parts), sum(own.rss for own in parts)))

    threading.Thread(target=sample).start()
    try:
        yield next(line for line in process.stdout if "http://" in line).strip(), memory
    finally:
        is_done.set()
        process.send_signal(signal.SIGINT)
        process.wait()
