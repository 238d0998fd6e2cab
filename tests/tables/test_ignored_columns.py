"""A column that the model does not read stays out of reports, tasks and sorted folders."""

import base64
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.tables.people import people

BOTH_PHOTOS = ("--column", "passport=ignore", "--column", "picture=image")


def two_photos_a_row():
    """Passports are green, and the pictures red or blue."""
    for number in range(24):
        colour = (250 - number, 0, 0) if number % 2 else (0, 0, 250 - number)
        Image.new("RGB", (32, 32), colour).save(f"picture{number}.png")
        Image.new("RGB", (32, 32), (0, 250 - number, 0)).save(f"passport{number}.png")
    names = ("passport", "picture")
    columns = {name: [f"{name}{number}.png" for number in range(24)] for name in names}
    return pd.DataFrame(columns).assign(y=pd.Series(["blue", "red"] * 6))


def greens_in(path):
    """For each photo in the file, its mean green."""
    found = re.findall(r"data:image/jpeg;base64,([\w+/=]+)", Path(path).read_text("utf-8"))
    return [np.mean(Image.open(io.BytesIO(base64.b64decode(text))), (0, 1))[1] for text in found]


def test_a_report_has_no_cell_of_an_id_or_an_ignored_column(run):
    table, labels, truth = people()
    table = table.assign(
        email=[f"person{number}@example.org" for number in range(90)],
        branch=["Hidden A", "Hidden B"] * 45,
        owner="Constant Name",
    )
    labels = np.where(np.arange(90) == 0, "top", labels)
    flags = ("--target=y", "--id=email", "--column=branch=ignore", "--report=fit.html")
    run(table.assign(y=labels).to_csv(index=False), "fit", "data.csv", "--out=m.keras", *flags)
    wrong = table.assign(y=np.roll(truth, 1)).to_csv(index=False)
    run(wrong, "evaluate", "m.keras", "data.csv", "--report=evaluate.html")
    for name in ("fit.html", "evaluate.html"):
        page = Path(name).read_text("utf-8")
        assert "email" in page and table["town"][0] in page
        assert not re.search("example.org|Hidden [AB]|Constant Name", page)


@pytest.mark.parametrize("flags", [BOTH_PHOTOS, BOTH_PHOTOS[:2], ("--id", "passport")])
def test_tasks_show_the_photos_that_fit_reads(run, flags):
    text = two_photos_a_row().to_csv(index=False)
    run(text, "suggest", "data.csv", "--target=y", "--audit", "--out=tasks.json", *flags)
    greens = greens_in("tasks.json")
    assert len(greens) == 12 and max(greens) < 20


def test_tasks_hold_no_photos_that_fit_leaves_out(run):
    text = two_photos_a_row().assign(size=np.arange(24) / 7).to_csv(index=False)
    run(text, "suggest", "data.csv", "--target=y", "--audit", "--out=tasks.json")
    assert len(json.loads(Path("tasks.json").read_text())) == 12 and not greens_in("tasks.json")


@pytest.mark.slow
@pytest.mark.pretrained
def test_a_report_and_sorted_folders_have_the_photos_that_the_model_reads(run):
    text = two_photos_a_row().to_csv(index=False)
    run(text, "fit", "data.csv", "--target=y", "--out=m.keras", "--report=r.html", *BOTH_PHOTOS)
    assert max(greens_in("r.html")) < 20
    assert not re.search(r"passport\d", Path("r.html").read_text("utf-8"))
    run(text, "predict", "m.keras", "data.csv", "--sort-into=sorted")
    copies = {path.name for path in Path("sorted").rglob("*.png")}
    assert copies == {f"picture{number}.png" for number in range(24)}
