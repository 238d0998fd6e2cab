"""What a user waits for, beside a peer. Each run is a new process, which gives its peak memory."""

import os
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd

from benchmarks import waiting
from benchmarks.timing import Result, run_python
from keras_sae.estimators import SAEClassifier

_PEER_PREDICT = """
import sys, joblib, pandas as pd
pd.DataFrame(joblib.load("peer.joblib").predict_proba(pd.read_csv("row.csv"))).to_csv(sys.stdout)
"""
_PEER_EMBED = """
import numpy as np, onnxruntime, pandas as pd, tokenizers
(text,) = pd.read_csv("row.csv")["text"]
ids = np.array([tokenizers.Tokenizer.from_file("tokenizer.json").encode(text).ids])
ids = ids[ids > 0][None]
inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
print(onnxruntime.InferenceSession("peer.onnx").run(None, inputs)[0].mean(1))
"""
_MINILM = "sentence-transformers/all-MiniLM-L6-v2"


class _Run(NamedTuple):
    """Python's arguments. Unless the `whole` process counts, it prints its own seconds."""

    arguments: list[str]
    whole: bool = True


def _part(*words: str) -> _Run:
    return _Run(["-m", "benchmarks.waiting", *words], whole=False)


def _command(model: str) -> _Run:
    return _Run(["-m", "keras_sae", "predict", model, "row.csv"])


def waits(rounds: int) -> Result:
    """On a table of 846 rows with 100 labels, and a first epoch on 1,024 × 64."""
    x, y = waiting.table()
    runs = {
        "row": {"ours": _part("our_row"), "peer": _part("peer_row")},
        "command": {"ours": _command("model.keras"), "peer": _Run(["-c", _PEER_PREDICT])},
        "fit": {"ours": _part("our_fit"), "peer": _part("peer_fit")},
        "fit_and_save": {"ours": _part("our_fit_and_save"), "peer": _part("peer_fit_and_save")},
        "first_epoch": {
            "ours, of one": _part("our_epoch", "1"),
            "ours, of 100": _part("our_epoch", "100"),
            "peer": _part("peer_epoch"),
        },
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        x[:1].to_csv(folder / "row.csv", index=False)
        SAEClassifier(random_state=0).fit(x, y).save(folder / "model.keras")
        joblib.dump(waiting.fitted_pipeline(x, y), folder / "peer.joblib")
        return {wait: _race(contenders, folder, rounds) for wait, contenders in runs.items()}


def ticket_waits(rounds: int) -> Result:
    """One new ticket, with MiniLM alone and with the default two, beside MiniLM's ONNX file."""
    from huggingface_hub import hf_hub_download

    texts = pd.DataFrame({"text": [waiting.ticket(number) for number in range(600)]})
    y = np.where(np.arange(600) < 60, np.arange(600) % waiting.TOPICS, -1)
    runs = {
        "ticket_command": {
            "ours, MiniLM": _command("one.keras"),
            "ours, two encoders": _command("two.keras"),
            "peer": _Run(["-c", _PEER_EMBED]),
        },
        "ticket": {
            "ours": _part("our_ticket", "one.keras"),
            "peer": _part("peer_ticket", "1"),
        },
        # E5 has twice MiniLM's layers, of the same size, and no ONNX file at hand.
        "ticket_two_encoders": {
            "ours": _part("our_ticket", "two.keras"),
            "peer": _part("peer_ticket", "3"),
        },
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["KERAS_SAE_CACHE"] = name
        (folder / "peer.onnx").symlink_to(
            hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
        )
        (folder / "tokenizer.json").symlink_to(hf_hub_download(_MINILM, "tokenizer.json"))
        for model, encoders in {"one.keras": {"text": _MINILM}, "two.keras": None}.items():
            SAEClassifier(encoders=encoders, random_state=0).fit(texts, y).save(folder / model)
        return {wait: _race(contenders, folder, rounds) for wait, contenders in runs.items()}


def suggest_round(rounds: int) -> Result:
    """154 more of Banking77's rows, which are embedded already. KERAS_SAE_TEXT names its folder."""
    questions = pd.read_csv(Path(os.environ["KERAS_SAE_TEXT"], "banking77_train.csv"))
    shuffled = questions.sample(frac=1, random_state=0).index
    first = questions.assign(category=questions["category"][shuffled[:154]])
    later = questions.assign(category=questions["category"][shuffled[:308]])
    words = ["-m", "keras_sae", "suggest", "--target=category", "--count=154"]
    # In this order. The last has other rows, so that the first finds no neighbours in the cache.
    runs = {
        "ours, first round": _Run([*words, "first.csv"]),
        "ours, next round": _Run([*words, "later.csv"]),
        "peer": _Run(["-c", "import pandas, sklearn.neighbors"]),
        "other": _Run([*words, "other.csv"]),
    }
    with tempfile.TemporaryDirectory() as name:
        for file, table in {"first": first, "later": later, "other": first[:500]}.items():
            table.to_csv(Path(name, f"{file}.csv"), index=False)
        result = _race(runs, Path(name), rounds)
    del result["other"]
    return {"suggest": result}


def _race(contenders: dict[str, _Run], folder: Path, rounds: int) -> Result:
    """Interleaved, after a round that fills the disk's caches."""
    measures: dict[str, list[tuple[float, int]]] = {name: [] for name in contenders}
    for _ in range(1 + rounds):
        for name, run in contenders.items():
            measures[name].append(_measured(run, folder))
    result = {}
    for name, (_, *timed) in measures.items():
        seconds, peaks = zip(*timed, strict=True)
        result[name] = {
            "median": round(statistics.median(seconds), 5),
            "range": [round(min(seconds), 5), round(max(seconds), 5)],
            "peak_mb": max(peaks),
        }
    return result


def _measured(run: _Run, folder: Path) -> tuple[float, int]:
    if (folder / "peer.onnx").exists():  # a ticket whose vector is not cached
        pd.DataFrame({"text": [waiting.new_ticket()]}).to_csv(folder / "row.csv", index=False)
    seconds, peak = run_python(run.arguments, folder)
    if not run.whole:
        seconds = float((folder / "printed.txt").read_text())
    return seconds, peak
