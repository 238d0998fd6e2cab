"""Take the docs' picture of the page, on the bundled digits."""

import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright
from sklearn.datasets import load_digits

from tuning.common import ROOT

_LABELS = 60
_MILLISECONDS_A_LABEL = 700


def _take(link: str, path: Path) -> None:
    truth = load_digits().target
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1000, "height": 590}, device_scale_factor=1.5)
        page.goto(link)
        for _ in range(_LABELS):
            title = page.locator("article").get_attribute("aria-label") or ""
            page.keyboard.press(str(truth[int(title.removeprefix("Row "))]))
            page.wait_for_timeout(_MILLISECONDS_A_LABEL)
        page.screenshot(path=path)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["label", "--project", str(Path(folder, "digits")), "--no-browser"]
        command = [sys.executable, "-m", "keras_sae", *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                link = next(line for line in server.stdout or () if "http://" in line)
                _take(link.strip(), ROOT / "docs" / "images" / "page.png")
            finally:
                server.send_signal(signal.SIGINT)
                server.wait()


if __name__ == "__main__":
    main()
