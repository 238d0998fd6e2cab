"""The package as a user gets it: built into a wheel, and run away from the checkout."""

import os
import re
import subprocess
import sys
import tomllib
import zipfile

import pytest
from matplotlib import image
from packaging.requirements import Requirement

from keras_sae import zoo
from tests.helpers import ROOT, run_python

pytestmark = [pytest.mark.tensorflow, pytest.mark.slow]


def test_a_wheel_carries_the_zoo(tmp_path):
    builders = pytest.importorskip("hatchling.builders.wheel")
    (wheel,) = builders.WheelBuilder(str(ROOT)).build(
        directory=str(tmp_path), versions=["standard"]
    )
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    program = (
        "import keras, sys; before = set(sys.modules); "
        "from keras_sae import zoo; zoo.load('mnist_c_t_u_s'); print(zoo.__file__, *zoo.names()); "
        "assert not {'pandas', 'sklearn', 'keras_tuner'} & (set(sys.modules) - before)"
    )
    path, *names = run_python(
        "-c", program, cwd=tmp_path, PYTHONPATH=str(tmp_path / "site")
    ).split()
    assert path.startswith(str(tmp_path)) and names == zoo.names()
    assert (tmp_path / "site" / "keras_sae" / "labeling" / "_report" / "page.html").is_file()
    static = "keras_sae/_page/static"
    built, own = (
        {path.name for path in (root / static).rglob("*")} for root in (tmp_path / "site", ROOT)
    )
    assert "index.html" in built and built == own


@pytest.mark.parametrize("arguments", [["--help"], ["fit", "--mistyped"], ["zoo"]])
def test_light_commands_load_no_backend(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "keras_sae", *arguments]
    imported = re.findall(
        r"\| +(\S+)\n", subprocess.run(command, capture_output=True, text=True).stderr
    )
    assert "argparse" in imported and not {"keras", "numpy"} & set(imported)


def test_the_demo_prints_both_accuracies_draws_and_keeps_tensorflow_quiet(tmp_path):
    environment = {k: v for k, v in os.environ.items() if k != "TF_CPP_MIN_LOG_LEVEL"}
    command = [sys.executable, "-m", "keras_sae", "demo"]
    environment["PYTHONPATH"] = str(ROOT)
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    accuracies = re.findall(r"(plain network|SAE): ([\d.]+)%", result.stdout)
    assert len(accuracies) == 2 and all(float(value) > 80 for _, value in accuracies)
    assert float(accuracies[1][1]) > float(accuracies[0][1]) + 2
    progress = [line for line in result.stderr.splitlines() if line.strip()]
    assert progress and all("epoch" in line for line in progress)
    assert image.imread(tmp_path / "keras_sae_demo.png").std() > 0.05


def test_each_dependency_has_a_tested_version_within_its_bounds():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    versions = {pin.name: next(iter(pin.specifier)).version for pin in pins}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, project["dependencies"]):
        assert wanted.name == "h5py" or versions[wanted.name] in wanted.specifier
