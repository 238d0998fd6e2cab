"""`--report`: one page on how far a model can be trusted.

This module gathers the variables of the template, `page.html`. What needs no label is counted over
all rows, in the `census`. What needs labels comes from the evidence, in `scores`.
"""

import warnings
from pathlib import Path

from keras_sae._utils.files import whole_or_absent
from keras_sae.cli import _held_out, _saved_model, _thumbnails, _verdict
from keras_sae.cli._evidence import Evidence
from keras_sae.cli._held_out import Estimator
from keras_sae.cli._report import census, columns, row_map, scores
from keras_sae.cli._report.rows import Rows
from keras_sae.cli._training_data import Training


def write(
    path: Path,
    estimator: Estimator,
    data: Training,
    evidence: Evidence | None,
    name: str,
    notes: list[str],
) -> None:
    """`name` is that of the data's file, and `notes` are what the command printed."""
    x = _saved_model.inputs(estimator, data.x)
    rows = Rows(x, estimator.columns_, data.origins, _thumbnails.paths_in(x, estimator.columns_))
    measure = _held_out.MEASURES[data.task]
    page: dict[str, object] = {
        "name": name,
        "targets": ", ".join(data.targets),
        "rows": len(x),
        "labeled": int(data.is_labeled.sum()),
        "task": data.task,
        "measure": measure,
        "columns": columns.summaries(estimator, x),
        "column_count": len(estimator.columns_),
        "notes": notes,
    }
    if hasattr(estimator, "doubtful_labels_"):  # a saved model has forgotten its labels
        page["rivals"] = measure.titled_scores(estimator)
        page["doubts"] = rows.doubts(estimator.doubtful_labels_)
        page["doubt_count"] = len(estimator.doubtful_labels_)
    if evidence:
        page["evidence"] = evidence
        page["verdict"] = _verdict.sentences(evidence)
        page["is_like_a_guess"] = scores.is_like_a_guess(estimator, evidence)
    if evidence and evidence.source != "cross-validation":
        page["mistakes"] = rows.mistakes(evidence)
    with warnings.catch_warnings(
        action="ignore"
    ):  # the command has said all there is on these rows
        page["map"] = row_map.draw(estimator, x, data.task)
        page["influences"] = columns.influences(estimator, x)
        if data.task != "regression":
            page |= _of_classes(estimator, rows, evidence)
        elif evidence:
            page["error_bounds"] = _held_out.error_bounds(evidence.labels, evidence.predictions)
    html = _rendered(page)
    with whole_or_absent(path) as partial:
        partial.write_text(html, encoding="utf-8", errors="replace")


def _of_classes(estimator: Estimator, rows: Rows, evidence: Evidence | None) -> dict[str, object]:
    counted = census.take(estimator, rows.x, list(evidence.rankings) if evidence else [])
    has_tags = _saved_model.task_of(estimator) == "multilabel"
    page: dict[str, object] = {
        "levels": scores.levels(estimator, counted, evidence),
        "classes": scores.classes(counted, evidence, has_tags),
        "galleries": [] if has_tags else rows.galleries(counted, estimator.classes_),
    }
    if evidence:
        page["cuts"] = scores.cuts(counted, evidence)
    if evidence and not (evidence.are_chosen or _saved_model.rests_on_chosen_labels(estimator)):
        page["offers"] = scores.offers(estimator, counted)
    return page


def _rendered(page: dict[str, object]) -> str:
    import jinja2

    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    return environment.get_template("page.html").render(page)
