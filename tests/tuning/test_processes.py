import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import python_environment

pytestmark = [pytest.mark.tensorflow, pytest.mark.slow]


def start(folder, trials, **variables):
    command = [sys.executable, Path(__file__).parent / "search_script.py", folder, str(trials)]
    environment = python_environment(**variables)
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def trials_run(process):
    try:
        return process.communicate(timeout=300)[0].count("running a trial")
    finally:
        process.kill()


def completed(folder):
    trials = [json.loads(path.read_text()) for path in sorted(folder.glob("*/trial_*/trial.json"))]
    return [trial for trial in trials if trial["status"] == "COMPLETED"]


def test_a_killed_search_resumes_with_no_finished_trial_lost(tmp_path):
    killed = start(tmp_path, 4, DIE="1")
    assert trials_run(killed) == 3 and killed.returncode == -signal.SIGKILL
    before = completed(tmp_path)
    assert trials_run(start(tmp_path, 4)) == 2
    assert len(before) == 2 and len(completed(tmp_path)) == 4
    assert completed(tmp_path)[:2] == before


def test_a_chief_shares_trials_between_two_workers(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    oracle = {"KERASTUNER_ORACLE_IP": "127.0.0.1", "KERASTUNER_ORACLE_PORT": port}
    names = ("tuner0", "tuner1", "chief")
    processes = [start(tmp_path, 6, KERASTUNER_TUNER_ID=n, no_proxy="*", **oracle) for n in names]
    try:
        first, second, chief = map(trials_run, processes)
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert chief == 0 and first + second == 6 and min(first, second) > 0
    assert len(completed(tmp_path)) == 6
    assert len(list(tmp_path.glob("*/trial_*/checkpoint.weights.h5"))) == 6
