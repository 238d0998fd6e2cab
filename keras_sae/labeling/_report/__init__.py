"""One page on how far a model can be trusted.

This module gathers the variables of the template, `page.html`. What needs no label is counted over
all rows, in a census. What needs labels comes from the evidence.
"""

from pathlib import Path

from keras_sae._numerics.scores import MEASURES
from keras_sae._prediction import Classifier
from keras_sae._utils.files import whole_or_absent
from keras_sae._utils.warnings import option, silenced
from keras_sae.labeling import _photos, _predicting, _remaining
from keras_sae.labeling._evidence import Evidence, missing_classes
from keras_sae.labeling._fitting import Estimator
from keras_sae.labeling._report import columns, pile, rows, scores
from keras_sae.labeling._report.rows import Rows
from keras_sae.labeling._state import State
from keras_sae.labeling._store import Step


def write(
    path: Path,
    estimator: Estimator,
    state: State,
    evidence: Evidence | None,
    searches: list[Step],
    notes: list[str],
) -> None:
    """`searches` are as `_remaining` takes them. `notes` were said of the table and the labels."""
    x = _predicting.inputs(estimator, state.rows)
    shown = Rows(x, estimator.columns_, state.place, _photos.paths_in(x, estimator.columns_))
    measure = MEASURES[state.task]
    page: dict[str, object] = {
        "name": state.rows.source.name,
        "targets": ", ".join(state.settings.targets),
        "rows": len(x),
        "labeled": int(state.is_labeled.sum()),
        "task": state.task,
        "measure": measure,
        "columns": columns.summaries(estimator, x.cells),
        "column_count": len(estimator.columns_),
        "notes": notes,
        "missing_classes": missing_classes(state),
        "remaining": _remaining.of_sought(state, searches),
    }
    if hasattr(estimator, "doubtful_labels_"):  # a saved model has forgotten its labels
        page["rivals"] = measure.titled(estimator.held_out_scores_)
        page["doubts"] = shown.doubts(estimator.doubtful_labels_)
        page["doubt_count"] = len(estimator.doubtful_labels_)
    if evidence:
        page["evidence"] = evidence
        page["verdict"] = evidence.sentences()
        page["is_like_a_guess"] = scores.is_like_a_guess(estimator, evidence)
    with silenced():  # all there is on these rows has been said
        if evidence and evidence.source != "cross-validation":
            page["mistakes"] = shown.with_explanations(shown.mistakes(evidence), estimator)
        page["pile"] = pile.of(estimator, shown)
        page["map"] = rows.draw_map(estimator, x, state.task)
        page["influences"] = columns.influences(estimator, x)
        if isinstance(estimator, Classifier):
            page |= _of_classes(estimator, shown, state, evidence)
        elif evidence:
            page["error_bounds"] = scores.error_bounds(evidence.labels, evidence.predictions)
    html = _rendered(page)
    with whole_or_absent(path) as partial:
        partial.write_text(html, encoding="utf-8", errors="replace")


def _of_classes(
    estimator: Classifier, shown: Rows, state: State, evidence: Evidence | None
) -> dict[str, object]:
    counted = scores.census(estimator, shown.x, list(evidence.rankings) if evidence else [])
    has_tags = estimator.task == "multilabel"
    page: dict[str, object] = {
        "levels": scores.levels(estimator, counted, evidence),
        "classes": scores.classes(counted, evidence),
        "galleries": [] if has_tags else shown.galleries(counted, estimator.classes_),
    }
    if evidence:
        page["cuts"] = scores.cuts(counted, evidence)
    if evidence and not (evidence.are_chosen or estimator.provenance_.rests_on_chosen):
        page["offers"] = scores.offers(estimator, shown.x, state, evidence)
    return page


def _rendered(page: dict[str, object]) -> str:
    import jinja2

    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    return environment.get_template("page.html").render(page, option=option)
