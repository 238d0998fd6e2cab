import doctest
import re

import pytest

from keras_sae import layers, tuning
from tests.helpers import ROOT
from tuning import report

pytestmark = pytest.mark.tensorflow
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# An example marked `python title=...` is a whole script, which needs other processes around it.
EXAMPLE = re.compile(r"(<!-- needs: pretrained -->\n)?```python\n(.*?)```", re.S)


def examples():
    for page in PAGES:
        found = EXAMPLE.findall(page.read_text("utf-8"))
        for marks in ([], [pytest.mark.pretrained]):
            if code := "\n".join(block for needs, block in found if bool(needs) == bool(marks)):
                yield pytest.param(code, marks=marks, id=page.stem + "-pretrained" * len(marks))


@pytest.mark.slow
@pytest.mark.parametrize("code", list(examples()))
def test_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, {"__name__": "example"})


@pytest.mark.parametrize(
    "owner",
    [
        *(layers.TransformedTanh, layers.ContractivePenalty, layers.AdversarialPenalty),
        *(layers.ClusterPenalty, layers.NeighborNoise, layers.RandomWarp, tuning.SAEHyperModel),
    ],
)
def test_docstring_examples_are_true(owner):
    (example,) = [found for found in doctest.DocTestFinder().find(owner) if found.examples]
    assert doctest.DocTestRunner().run(example).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_tables_match_the_results_and_links_lead_somewhere(page):
    text = page.read_text("utf-8")
    assert report.with_current_tables(text) == text, "run `python -m tuning.report`"
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / target).exists()
