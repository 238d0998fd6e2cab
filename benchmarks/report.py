"""The tables of docs/results/benchmarks.md, which `python -m tuning.report` writes."""

import json
from pathlib import Path

from benchmarks.timing import Result

Table = list[list[str]]


def _result(case: str, backend: str = "tensorflow") -> Result:
    path = Path(__file__).parent / "results" / f"{backend}.json"
    return json.loads(path.read_text())[case]["result"]


def _time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.5 else f"{1000 * seconds:.3g} ms"


def times(*cases: str) -> Table:
    """Each contender, and its time as a multiple of the case's first. A case may be "case:jax"."""
    table = [["Case", "Contender", "Median", "Range", "Against the first"]]
    for case in cases:
        entries = _result(*case.split(":"))
        title = f"`{case.replace(':', '` on `')}`"
        group = 2 if case == "xla" else len(entries)  # that case has a pair for each model
        for index, (name, entry) in enumerate(entries.items()):
            if index % group == 0:
                first = entry["median"]
                ratio = ""
            else:
                ratio = f"{entry['median'] / first:.2f}×"
            table.append([title, name, _time(entry["median"]), _range(entry), ratio])
            title = ""  # only a case's first row names it
    return table


def recipe() -> Table:
    entries = _result("recipe")
    table = [["Contender", "Median", "Range", "Against the first", "Test error of each draw"]]
    for name, entry in entries.items():
        against = f"{entry['median'] / entries['ours']['median']:.2f}×"
        errors = ", ".join(f"{error:.2f}" for error in entry.get("errors", []))
        table.append([name, _time(entry["median"]), _range(entry), against, errors])
    return table


def waits() -> Table:
    titles = {
        "row": "`predict_proba` on one row, warm",
        "command": "`keras-sae predict` on one row",
        "fit": "`SAEClassifier.fit`, warm",
        "fit_and_save": "`fit` and `save`, with TensorFlow's start",
        "first_epoch": "The first epoch of `semi_supervised_sae`",
        "ticket": "One new ticket with MiniLM, warm",
        "ticket_two_encoders": "One new ticket with both default encoders, warm",
        "ticket_command": "`keras-sae predict` on one new ticket",
        "suggest": "`keras-sae suggest` on Banking77",
    }
    results = _result("waits") | _result("ticket_waits") | _result("suggest_round")
    table = [["Wait", "Contender", "Median", "Range", "Against the peer", "Peak memory, MB"]]
    for wait, title in titles.items():
        for name, entry in results[wait].items():
            ratio = entry["median"] / results[wait]["peer"]["median"]
            against = "" if name == "peer" else f"{ratio:.2f}×"
            times = [_time(entry["median"]), _range(entry)]
            table.append([title, name, *times, against, str(entry["peak_mb"])])
            title = ""  # only a wait's first row names it
    return table


def _range(entry: Result) -> str:
    """Empty for what was run once."""
    low, high = entry.get("range", (0, 0))
    return f"{_time(low)} to {_time(high)}" if low < high else ""


def scale() -> Table:
    result = _result("scale")
    table = [["Rows", "First fit", "Epoch", "Data, MB", "Peak above the runtime's own, MB"]]
    for rows in ("60000", "600000"):
        run = result[rows]
        durations = [_time(run["first_fit"]), _time(run["epoch"])]
        peak = run["peak_mb"] - result["runtime_mb"]
        table.append([f"{int(rows):,}", *durations, str(run["data_mb"]), str(peak)])
    return table


def search_memory() -> Table:
    trials = _result("search_memory")
    fits = _result("fit_memory")
    return [
        ["Resident MB after", *trials],
        ["Trials of a search", *map(str, trials.values())],
        ["Fits of `SAEClassifier`", *map(str, fits.values())],
    ]


def table_limits() -> Table:
    titles = {
        "many_classes": "`keras-sae predict`, 50,000 rows and 1,000 classes",
        "many_categories": "`keras-sae fit`, 100,000 rows of 50 category columns",
        "many_rows": "`keras-sae fit`, 1,000,000 rows of 50 numbers",
        "suggestions": "`keras-sae suggest`, 100 of 100,000 rows of 50 numbers",
        "wide_row": "`predict` in Python, one row of 10,000 columns",
    }
    rows = [
        [title, _time(_result(case)["seconds"]), str(_result(case).get("peak_mb", ""))]
        for case, title in titles.items()
    ]
    return [["Work", "Time", "Peak memory, MB"], *rows]


def embedding() -> Table:
    table = [["Encoder", "Contender", "A second", "Range", "Against the first", "Least cosine"]]
    for title, entries in _result("embedding").items():
        first = next(iter(entries.values()))["median"]
        for name, entry in entries.items():
            rate, low, high = (f"{own:.4g}" for own in (entry["median"], *entry["range"]))
            against = f"{entry['median'] / first:.2f}×"
            table.append([title, name, rate, f"{low} to {high}", against, f"{entry['cosine']:.4f}"])
            title = ""  # only an encoder's first row names it
    return table


def page_waits() -> Table:
    titles = {
        "first_row": "From the command to the first row",
        "key": "From a key to the next row",
        "key_while_training": "The same, while the model trains",
        "learning": "From a key until the tab has suggestions that know its label",
        "learning_while_reading": "The same, while rows are still being read",
    }
    results = [_result("page_of_texts"), _result("page_of_a_table")]
    table = [["Median, 95th percentile and most", "10,003 texts", "200,000 rows of a table"]]
    for wait, title in titles.items():
        times = [own["median_p95_most"].get(wait, []) for own in results]
        table.append([title, *(", ".join(map(_time, own)) for own in times)])
    memory = [f"{own['peak_mb']} or {own['resident_mb']}" for own in results]
    return [*table, ["Peak memory, MB", *memory]]


def project_waits() -> Table:
    titles = {
        "open": "Open the project and print it",
        "start": "The same, with starting Python and importing",
        "label": "Add one label, and have it on the disk",
        "status": "`keras-sae status`",
    }
    results = _result("large_project")
    rows = [
        [title, _time(results[wait]["median"]), _range(results[wait])]
        for wait, title in titles.items()
    ]
    return [["Wait", "Median", "Range"], *rows]
