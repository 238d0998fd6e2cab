"""The README and the pages under docs/: their examples, tables and links."""

import doctest
import importlib.util
import re

import pytest

from keras_sae import layers, tuning
from tests.helpers import ROOT
from tuning.report.pages import with_current_tables

pytestmark = pytest.mark.tensorflow
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"(<!-- needs: pretrained -->\n)?```python\n(.*?)```", re.S)
# A block marked `python title=...` is a whole script, which needs other processes around it.
SCRIPT = re.compile(r"```python [^\n]+\n(.*?)```", re.S)


def page_id(page):
    return page.relative_to(ROOT).with_suffix("").as_posix().removeprefix("docs/")


def examples():
    """Each page's blocks as one program, and apart from those, the ones that need an encoder."""
    for page in PAGES:
        blocks = EXAMPLE.findall(page.read_text("utf-8"))
        plain = [code for needs_encoder, code in blocks if not needs_encoder]
        pretrained = [code for needs_encoder, code in blocks if needs_encoder]
        if plain:
            yield pytest.param("\n".join(plain), id=page_id(page))
        if pretrained:
            name = f"{page_id(page)}-pretrained"
            yield pytest.param("\n".join(pretrained), marks=pytest.mark.pretrained, id=name)


def scripts():
    for page in PAGES:
        for code in SCRIPT.findall(page.read_text("utf-8")):
            yield pytest.param(code, id=page_id(page))


@pytest.mark.slow
@pytest.mark.parametrize("code", list(examples()))
def test_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, {"__name__": "example"})


@pytest.mark.parametrize("code", list(scripts()))
def test_scripts_compile(code):
    compile(code, "script", "exec")


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_every_python_block_is_run_or_compiled(page):
    text = page.read_text("utf-8")
    assert text.count("```py") == len(EXAMPLE.findall(text)) + len(SCRIPT.findall(text))


@pytest.mark.parametrize(
    "owner",
    [
        layers.TransformedTanh,
        layers.ContractivePenalty,
        layers.AdversarialPenalty,
        layers.ClusterPenalty,
        layers.NeighborNoise,
        layers.RandomTimeWarp,
        layers.RandomWarp,
        tuning.SAEHyperModel,
    ],
)
def test_docstring_examples_are_true(owner):
    (example,) = [found for found in doctest.DocTestFinder().find(owner) if found.examples]
    assert doctest.DocTestRunner().run(example).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_tables_match_the_results_and_links_lead_somewhere(page):
    text = page.read_text("utf-8")
    assert with_current_tables(text) == text, "run `python -m tuning.report`"
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", text):
        assert (page.parent / target).exists()


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_quoted_experiments_exist(page):
    for module in re.findall(r"python -m ((?:tuning|benchmarks)[\w.]*)", page.read_text("utf-8")):
        assert importlib.util.find_spec(module), module
