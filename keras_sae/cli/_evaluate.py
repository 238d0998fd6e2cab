"""`keras-sae evaluate`: score a model on labels that it has not trained on."""

import sys
from argparse import Namespace

import numpy as np

from keras_sae import estimators
from keras_sae._utils.warnings import warn
from keras_sae.cli import _audit, _evidence, _options, _report, _saved_model, _verdict
from keras_sae.cli._evidence import Evidence
from keras_sae.cli._held_out import Estimator
from keras_sae.cli._labels import spelling
from keras_sae.cli._training_data import Training


def run(options: Namespace) -> None:
    _check_outputs(options)
    estimator = estimators.load(options.model)
    _saved_model.set_flags(estimator, options)
    with _options.printing_notes(sys.stdout) as notes:
        data = _saved_model.read_labeled(options, estimator, needs_labels=True)
        data = data.with_labels_of(_are_new(estimator, data))
        data, source = _most_telling(data)
        if options.out:
            _check_is_random(data)
            calibrate(estimator, data)
        evidence = scored(estimator, data, source)
    print(*_verdict.sentences(evidence), sep="\n")
    if options.out:
        estimator.save(options.out, metadata=_saved_model.metadata_once_calibrated(estimator))
        print(f"Saved {options.out}, calibrated on these labels.")
    if options.report:
        _report.write(options.report, estimator, data, evidence, options.data.name, notes)
        print(f"Saved {options.report}")


def calibrate(estimator: Estimator, data: Training) -> None:
    assert data.y is not None
    is_labeled = data.is_labeled
    estimator.calibrate(_saved_model.inputs(estimator, data.x)[is_labeled], data.y[is_labeled])


def scored(estimator: Estimator, data: Training, source: _evidence.Source) -> Evidence:
    """On all the labels of `data`, with a note on any of a class that the model lacks."""
    if data.task != "regression":
        labels = spelling.one_by_one(data.y)
        if strangers := spelling.strangers(labels, estimator.classes_, data.origins):
            warn(f"The model lacks some classes, whose rows count as errors: {strangers}.")
    return _evidence.on_new_labels(estimator, data, source)


def _check_outputs(options: Namespace) -> None:
    inputs = [options.model, options.data, *options.labels]
    _options.check_model_output(options.out, *inputs)
    _options.check_output("--report", options.report, options.out, *inputs)


def _are_new(estimator: Estimator, data: Training) -> np.ndarray:
    """A mask of the labeled rows that the model has not trained on."""
    _audit.warn_of_gaps(data)
    # Of equal rows, the first count as those that it trained on.
    rows = np.flatnonzero(data.is_labeled)
    rows = rows[np.argsort(data.origins.is_audit[rows], kind="stable")]
    if not len(rows):
        raise ValueError("No row has all its labels.")
    is_new = data.is_labeled.copy()
    is_new[rows] = ~estimator.was_labeled(_saved_model.inputs(estimator, data.x).iloc[rows])
    is_new &= ~_saved_model.were_named_in_training(estimator, data)

    if not is_new.any():
        raise ValueError(f"The model trained on all of these labels. {_audit.GET_AN_AUDIT}")
    if is_new.sum() < len(rows):
        warn(f"The model trained on {len(rows) - is_new.sum():,} of the labels. They are left out.")
    return is_new


def _most_telling(data: Training) -> tuple[Training, _evidence.Source]:
    """With only an audit's labels if there are any, or else those that `suggest` did not choose."""
    is_audited = data.is_labeled & data.origins.is_audit
    is_unchosen = data.is_labeled & ~data.origins.is_suggested
    is_kept = next(mask for mask in (is_audited, is_unchosen, data.is_labeled) if mask.any())
    others = data.is_labeled.sum() - is_kept.sum()
    if others:
        warn(f"{others:,} new label(s) were not drawn at random. They are left out.")
    if data.task == "regression" and is_kept.sum() < 2:
        raise ValueError("R² takes 2 labels that the model has not trained on.")
    return data.with_labels_of(is_kept), "audit" if is_audited.any() else "new labels"


def _check_is_random(data: Training) -> None:
    if _evidence.are_chosen(data):
        raise ValueError(
            f"`suggest` chose these rows, so they cannot calibrate a model. {_audit.GET_AN_AUDIT}"
        )
