"""Run the benchmarks, each in a fresh process, and record them in benchmarks/results/."""

import argparse
import json
import multiprocessing
import os
import platform
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module, metadata
from pathlib import Path

from benchmarks.timing import Result

# Each case is a function in this module of the package, which only the case's process imports.
CASES = {
    "waits": "waits",
    "ticket_waits": "waits",
    "suggest_round": "waits",
    "embedding": "embedding",
    "mnist_epoch": "speed",
    "recipe": "recipe",
    "conv_recipe_epoch": "recipe",
    "small_table": "speed",
    "contractive_step": "speed",
    "transformed_step": "speed",
    "ten_fold_search": "speed",
    "xla": "speed",
    "precision": "speed",
    "table_fit": "speed",
    "scale": "memory",
    "search_memory": "memory",
    "fit_memory": "memory",
    "many_classes": "tables",
    "fit_many_classes": "tables",
    "many_categories": "tables",
    "many_rows": "tables",
    "wide_row": "tables",
    "suggestions": "tables",
    "large_project": "projects",
    "page_of_texts": "page",
    "page_of_a_table": "page",
}


def run_case(name: str, rounds: int) -> tuple[str, Result]:
    """The backend's name, and the case's result with the machine that it is from."""
    import keras

    keras.utils.set_random_seed(0)
    case = getattr(import_module(f"benchmarks.{CASES[name]}"), name)
    result = case(rounds)
    backend = keras.backend.backend()
    machine = {
        "devices": keras.distribution.list_devices(),
        "cores": os.cpu_count(),
        "architecture": platform.machine(),
        "keras": metadata.version("keras"),
        backend: metadata.version(backend),
    }
    return backend, {"result": result, "machine": machine}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.cases:
        # Not run here: a spawned process cannot import functions from `__main__`.
        task = import_module("benchmarks.__main__").run_case
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            backend, record = process.submit(task, name, options.rounds).result()
        print(name, json.dumps(record["result"]), flush=True)
        path = options.out / f"{backend}.json"
        recorded = json.loads(path.read_text()) if path.exists() else {}
        path.write_text(json.dumps({**recorded, name: record}, indent=1) + "\n")


if __name__ == "__main__":
    main()
