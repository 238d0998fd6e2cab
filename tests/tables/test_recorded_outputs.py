"""The commands that take a table, held to what they printed and wrote when it was recorded.

After a deliberate change, record again: `KERAS_SAE_RECORD=1 pytest` on this file.
"""

import os
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from tests.helpers import ROOT
from tests.tables.test_audits import CHURN, SIDE, SIGNAL, TABLE, TAGS

RECORDS = ROOT / "tests" / "fixtures" / "commands"
NUMBER = r"-?\d+(?:\.\d+)?(?:e-?\d+)?"
CODES = rf"(?m)^((?:gone|stays),{NUMBER},{NUMBER})(?:,{NUMBER}){{4}}$"
SOURCE = "data.csv --target y --id id"
ROUNDS = [
    f"suggest {SOURCE} --count 30 --out first.csv",
    f"fit {SOURCE} --labels first.csv --out m.keras",
    "predict m.keras data.csv --keep id --accept 0.9",
    f"suggest {SOURCE} --labels first.csv --audit --count 40 --out audit.csv",
    "evaluate m.keras data.csv --labels audit.csv --out c.keras",
    "predict c.keras data.csv --labels first.csv --confidence --accept 0.9 --unfamiliarity",
]
SESSIONS = {
    "classes": (SIDE, 0, ROUNDS),
    "rare": (
        CHURN,
        150,
        [
            f"fit {SOURCE} --out m.keras",
            "predict m.keras data.csv --threshold 0.2 --codes",
            f"suggest {SOURCE} --count 5",
        ],
    ),
    "tags": (
        TAGS,
        60,
        [
            f"suggest {SOURCE} --task multilabel --audit --count 30 --out audit.csv",
            f"fit {SOURCE} --task multilabel --labels audit.csv --out m.keras",
            "predict m.keras data.csv --keep-labels --confidence",
        ],
    ),
    "numbers": (
        SIGNAL,
        60,
        [
            f"suggest {SOURCE} --count 10 --out first.csv",
            f"fit {SOURCE} --out m.keras",
            "evaluate m.keras data.csv --labels first.csv",
            "predict m.keras data.csv --interval 0.9 --keep-labels",
        ],
    ),
}


def transcript(run, truth, count, commands):
    text = TABLE.assign(y=truth[:count]).to_csv(index=False)
    lines = []
    for command in commands:
        words = shlex.split(command)
        printed = run(text, *words).splitlines()
        lines += [f"$ keras-sae {command}", *printed[: 4 if words[0] == "predict" else None]]
        lines += [line for line in run.errors.splitlines() if line and "Fitting" not in line]
        if words[0] == "suggest" and "--out" in words:
            sheet = pd.read_csv(words[-1])
            lines += sheet[:3].to_csv(index=False).splitlines()
            rows = sheet["id"].str[1:].astype(int)
            sheet.assign(y=truth[rows].to_numpy()).to_csv(words[-1], index=False)
    return "\n".join(lines) + "\n"


@pytest.mark.slow
@pytest.mark.tensorflow
@pytest.mark.parametrize("name", SESSIONS)
def test_the_commands_print_what_was_recorded(run, name):
    found = transcript(run, *SESSIONS[name])
    path = Path(RECORDS, f"{name}.txt")
    if os.environ.get("KERAS_SAE_RECORD"):
        path.write_text(found, "utf-8")
    recorded = path.read_text("utf-8")
    assert re.sub(NUMBER, "#", found) == re.sub(NUMBER, "#", recorded)
    # Another processor rounds otherwise, which training magnifies.
    # No loss fixes the codes' values, so they move further, and only their form is compared.
    texts = [re.sub(CODES, r"\1", text) for text in (found, recorded)]
    numbers = [[float(n) for n in re.findall(NUMBER, text)] for text in texts]
    assert numbers[0] == pytest.approx(numbers[1], rel=0.05, abs=0.05)
