"""`keras-sae fit --report`: one page on how far a model can be trusted."""

import base64
import io
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import r2_score

from keras_sae import _tables, plots
from keras_sae._utils.files import whole_or_absent
from keras_sae.cli._training_data import Training

MEASURES = {
    "classification": (
        "accuracy",
        ".1%",
        {"model": "this model", "linear": "logistic regression", "constant": "the commonest class"},
    ),
    "regression": (
        "R²",
        ".3f",
        {"model": "this model", "linear": "ridge regression", "constant": "the mean"},
    ),
}
_THRESHOLDS = (0.99, 0.95, 0.9, 0.8, 0.7, 0.5, 0.0)
_MAP_ROWS, _MOST_DOUBTFUL, _MOST_COLUMNS = 1200, 50, 500


def write(path: Path, estimator: Any, data: Training, name: str, notes: list[str]) -> None:
    import jinja2

    x, scores = data.x, estimator.held_out_scores_
    sample = x.iloc[np.sort(np.random.default_rng(0).permutation(len(x))[:_MAP_ROWS])]
    sample = pd.concat(_tables.without_footer([sample], is_quiet=True))
    measure, form, titles = MEASURES[data.task]
    page = {
        "name": name,
        "targets": ", ".join(data.targets),
        "rows": len(x),
        "labeled": len(estimator.labeled_rows_),
        "measure": measure,
        "form": f"{{:{form}}}".format,
        "scores": {}
        if math.isnan(scores["model"])
        else {titles[key]: scores[key] for key in titles},
        "columns": _columns(estimator, x),
        "column_count": x.shape[1],
        "notes": notes,
        "doubts": _doubts(estimator, x),
        "doubt_count": len(estimator.doubtful_labels_),
    }
    with warnings.catch_warnings(action="ignore"):  # `fit` has said all there is on these rows
        predicted = estimator.predict(sample).reshape(len(sample), -1)[:, 0]
        page["map"] = _picture(plots.codes(estimator, sample, predicted))
        if page["scores"]:
            page |= (_of_classes if data.task == "classification" else _of_values)(estimator)
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    template = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True).get_template(
        "_report.html"
    )
    with whole_or_absent(path) as partial:
        partial.write_text(template.render(page), "utf-8", "replace")


def shown(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else " ".join(str(value).split())


def _interval(right: int, rows: int) -> tuple[float, float]:
    """Wilson's, at 95%."""
    return tuple(stats.binomtest(int(right), int(rows)).proportion_ci(method="wilson"))


def _of_classes(estimator: Any) -> dict[str, Any]:
    given, predicted = estimator.labels_, estimator.held_out_predictions_
    is_right, sureness = given == predicted, estimator.held_out_proba_.max(1)
    accepted = []
    for least in _THRESHOLDS:
        if count := int((rows := sureness >= least).sum()):
            right = is_right[rows].sum()
            accepted.append((least, rows.mean(), count, right / count, *_interval(right, count)))
    classes = []
    for name in estimator.classes_:
        own, taken = given == name, predicted == name
        confusions = pd.Series(predicted[own & ~is_right]).value_counts().head(3)
        precision = is_right[taken].mean() if taken.any() else None
        classes.append(
            (
                shown(name),
                int(own.sum()),
                is_right[own].mean(),
                precision,
                [(shown(n), c) for n, c in confusions.items()],
            )
        )
    return {
        "interval": _interval(is_right.sum(), len(given)),
        "accepted": accepted,
        "classes": sorted(classes, key=lambda entry: (entry[2], -entry[1])),
        "has_few": np.median([entry[1] for entry in classes]) < 10,
    }


def _of_values(estimator: Any) -> dict[str, Any]:
    given, predicted = estimator.labels_, estimator.held_out_predictions_
    draws = np.random.default_rng(0).integers(len(given), size=(200, min(len(given), 20_000)))
    errors = np.abs(given - predicted).reshape(len(given), -1)
    return {
        "interval": np.quantile([r2_score(given[d], predicted[d]) for d in draws], [0.025, 0.975]),
        "errors": [
            (share, ", ".join(f"{e:.4g}" for e in np.quantile(errors, share, axis=0)))
            for share in (0.5, 0.8, 0.95)
        ],
    }


def _columns(estimator: Any, x: pd.DataFrame) -> list[tuple[str, str, str]]:
    found = []
    for name, kind in list(estimator.columns_.items())[:_MOST_COLUMNS]:
        read_as = f"left out: {estimator.left_out_[name]}" if kind == "ignore" else kind
        examples = _tables.Cells(x[name].iloc[:200]).text[:3]
        found.append((name, read_as, " · ".join(_cut(example, 60) for example in examples)))
    return found


def _doubts(estimator: Any, x: pd.DataFrame) -> list[tuple[str, ...]]:
    doubtful = estimator.doubtful_labels_.head(_MOST_DOUBTFUL)
    kinds = estimator.columns_
    names = sorted((n for n in kinds if kinds[n] != "ignore"), key=lambda n: kinds[n] != "text")[:6]
    return [
        (
            _tables.place(doubtful.index, row),
            shown(entry.label),
            shown(entry.prediction),
            " · ".join(_cut(x.at[entry.Index, name], 200) for name in names),
        )
        for row, entry in enumerate(doubtful.itertuples())
    ]


def _cut(value: Any, length: int) -> str:
    text = "" if pd.isna(value) else shown(value)
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _picture(figure: Any) -> str:
    """SVG whose text the browser sets, since it has fonts for every script."""
    import matplotlib

    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
