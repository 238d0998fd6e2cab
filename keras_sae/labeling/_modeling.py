"""A project's latest model: fitting and keeping it, and using it with what the audits tell."""

import copy
import os
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from keras_sae._prediction import Classifier, how_to_audit
from keras_sae._prediction.explaining import Reason
from keras_sae._utils.files import scratch_folder
from keras_sae._utils.warnings import action, once_each, silenced, warn
from keras_sae.labeling import (
    _bars,
    _bulk,
    _drawing,
    _evidence,
    _explaining,
    _fitting,
    _predicting,
    _state,
    _store,
)
from keras_sae.labeling._decisions import Wanted
from keras_sae.labeling._evidence import Evaluation, Evidence
from keras_sae.labeling._fitting import Estimator
from keras_sae.labeling._ledger import Ledger
from keras_sae.labeling._predicting import InProject, Predictions
from keras_sae.labeling._sheets.label_studio import Guess
from keras_sae.labeling._state import State


class Modeling:
    """Whatever uses the project's model first fits it again if the labels have changed.

    Attributes:
        notes: What was said of the table and the labels, which a report repeats.
    """

    def __init__(self, ledger: Ledger, verbose: bool) -> None:
        self.notes: list[str] = []
        self._ledger = ledger
        self._verbose = verbose
        self._model: Estimator | None = None
        self._file_stamp: tuple[int, int] | None = None  # of the file that `_model` is also in
        self._folds: Evidence | None = None  # if this object fitted `_model`, on all the labels

    def latest(self) -> "Estimator | None":
        """Another process may have saved a newer one."""
        folder = self._ledger.store.folder
        path = folder / _store.MODEL if folder else None
        if path and path.exists() and (stamp := _stamp(path)) != self._file_stamp:
            from keras_sae import estimators  # they are slow to import

            try:
                self._model = estimators.load_supervised(path)
            except ValueError as error:
                raise ValueError(f"{error} To replace it, {action('fit')}.") from None
            self._model.verbose = self._verbose
            self._file_stamp = stamp
            self._folds = None
        return self._model

    def fit(self, search: int, train_on_audit: bool) -> Estimator:
        with once_each(self._new_notes()):
            state = self._ledger.state()
            _fitting.check(state)
            is_held_out = _fitting.held_out(state) & (not train_on_audit)
            spent = (state.is_audit & state.is_labeled & ~is_held_out).sum()
            if spent and not train_on_audit:
                warn(
                    f"The audit's {spent:,} label(s) are trained on. Holding them out takes "
                    f"{_fitting.LEAST_LABELS} of them, and as many others."
                )
            model = _fitting.fitted(state, is_held_out, search, self._verbose)
            folds = None if is_held_out.any() else _evidence.by_cross_validation(model, state)
            evidence = self._calibrated_on_audit(model, state) or folds
        if self._ledger.store.folder:
            self._keep(model, state, evidence, search)
        self._model = model
        self._folds = folds
        return copy.deepcopy(model)

    def current(self) -> Estimator:
        """A copy of the model of today's labels, calibrated on today's audits."""
        with once_each([]):
            model, _ = self._current(self._ledger.state())
        return model

    def doubtful_labels(self) -> pd.DataFrame:
        model = self.current()
        if not hasattr(model, "doubtful_labels_"):  # a saved model has forgotten its labels
            model = self._refit()
        return model.doubtful_labels_

    def evaluation(self, model: "Estimator | None") -> Evaluation | None:
        """Of the project's model, or another. None if the labels are too few."""
        with once_each([]):
            state = self._ledger.state()
            if model is not None:
                return self._on_unseen(model, state).evaluation()
            _, evidence = self._current(state)
        return evidence.evaluation() if evidence else self._recorded("cross-validation")

    def required_evaluation(self, model: "Estimator | None") -> Evaluation:
        found = self.evaluation(model)
        if found is None and (missing := _evidence.missing_classes(self._ledger.state())):
            raise ValueError(missing)
        if found is None:
            raise ValueError(
                "The labels are too few to score the model. That takes 10, and two of most "
                f"classes. Label more rows. {how_to_audit()}"
            )
        return found

    def calibrated(self, model: "Estimator | None") -> Estimator:
        """A copy of the project's model or another, calibrated on the labels that score it."""
        state = self._ledger.state()
        if model is None:
            model, evidence = self._current(state)
            if evidence is None or evidence.source == "cross-validation":
                raise ValueError(f"No label is held out to calibrate on. {how_to_audit()}")
            return model
        model = copy.deepcopy(model)
        _fitting.calibrate(model, state.with_labels_of(_fitting.new_labels(model, state)))
        return model

    def latest_audit(self, state: State) -> tuple[Evaluation | None, bool]:
        """Without any fit: the latest model's audit, and whether that model is current."""
        model = self.latest()
        if model is None or not _fitting.is_current(model, state):
            return self._recorded("audit"), False
        evidence = _on_held_out(model, state)
        return evidence.evaluation() if evidence and evidence.source == "audit" else None, True

    def predictions(self, wanted: Wanted, keep: list[str]) -> Predictions:
        with once_each([]):
            state = self._ledger.state()
            wanted.check(state.task)
            model, evidence = self._current(state)
        bar = None
        if wanted.accept and isinstance(model, Classifier):
            bar = _bars.of_project(model, evidence, state, wanted.accept)

        def similar_labeled(ids: pd.Index) -> list[str]:
            positions = state.rows.cells.index.get_indexer(ids)
            return list(
                map(_explaining.as_text, _explaining.similar_labeled(model, state, positions))
            )

        is_later = state.rows.numbers >= self._ledger.steps("add_rows")[0].details["stop"]
        project = InProject(bar, state.rows.cells.index[is_later], similar_labeled)
        chunk = _predicting.chunk_of_rows(model, state.rows, keep)
        return Predictions(model, [chunk], wanted, _predicting.own_labels(model, state), project)

    def explanations(self, ids: Iterable[object], of: object, count: int) -> pd.DataFrame:
        with once_each([]):
            state = self._ledger.state()
            positions = state.positions_of(ids)
            if not len(positions):
                raise ValueError("Name the rows to explain, by their ids.")
            model, _ = self._current(state)
        x = _predicting.inputs(model, state.rows).take(positions)
        similar = _explaining.similar_labeled(model, state, positions)
        return model.explain(x, of=of, count=count).assign(similar_labeled=similar)

    def latest_reasons(self, row_id: object, of: str | None) -> list[Reason]:
        """Without any fit. There are none if no model knows that class, nor for an audit's row."""
        state = self._ledger.state()
        positions = state.positions_of([row_id])
        model = self.latest()
        if model is None or model.task != state.task or state.is_blind[positions].any():
            return []
        classes = getattr(model, "classes_", [])
        if of is not None and not any(state.settings.are_one_class(of, own) for own in classes):
            return []
        x = _predicting.inputs(model, state.rows).take(positions)
        with silenced():
            return model.explain(x, of=of)["reasons"].iloc[0]

    def guesses(self, state: State, positions: np.ndarray) -> list[Guess] | None:
        """None if the labels so far make no model."""
        if state.y is None and not state.classes:
            return None
        try:
            model, _ = self._current(state)
        except ValueError as error:
            warn(f"The tasks have no predictions. {error}")
            return None
        return _drawing.guesses(model, state, positions)

    def report(self, path: Path, model: "Estimator | None") -> None:
        from keras_sae.labeling import _report  # it imports Matplotlib

        evidence: Evidence | None
        with once_each(self.notes):
            state = self._ledger.state()
            if model is not None:
                evidence = self._on_unseen(model, state)
            else:
                model, evidence = self._current(state)
        if evidence is None and not hasattr(model, "labels_"):  # a saved model has no folds
            model = self._refit()
            evidence = self._folds
        searches = self._ledger.searches()
        _report.write(path, model, state, evidence, searches, self.notes)

    def _current(self, state: State) -> tuple[Estimator, Evidence | None]:
        """A copy of the model of today's labels, calibrated on today's audits, and its evidence."""
        latest = self.latest()
        if latest is None or not _fitting.is_current(latest, state):
            latest = self._refit()
        model = copy.deepcopy(latest)
        return model, self._calibrated_on_audit(model, state) or self._folds

    def _refit(self) -> Estimator:
        fits = self._ledger.steps("fit")
        return self.fit(fits[-1].details["search"] if fits else 0, train_on_audit=False)

    def _calibrated_on_audit(self, model: Estimator, state: State) -> Evidence | None:
        """It changes the model, and gives its evidence on the held-out labels if there are any."""
        is_new = _fitting.own_new_labels(model, state)
        if is_new.sum() >= _fitting.LEAST_LABELS:
            try:
                _fitting.calibrate(model, state.with_labels_of(is_new))
            except ValueError as error:  # which must not cost the model
                warn(f"The audit could not calibrate the model. {error}")
        return _on_held_out(model, state)

    def _on_unseen(self, model: Estimator, state: State) -> Evidence:
        return _evidence.on_new_labels(model, state, _fitting.new_labels(model, state))

    def _keep(self, model: Estimator, state: State, evidence: Evidence | None, search: int) -> None:
        folder = self._ledger.store.folder
        assert folder
        with silenced():
            is_round, changed, compared = self._change_from_latest(model, state)
        with scratch_folder(folder) as scratch:
            partial = scratch / _store.MODEL
            model.save(partial)
            partial.chmod(0o600)
            self._file_stamp = _stamp(partial)
            _store.replace_durably(partial, folder / _store.MODEL)
        self._ledger.record(
            "fit",
            labels=len(model.labeled_rows_),
            bulk=int((state.is_bulk & state.is_teaching & ~_bulk.are_surplus(state)).sum()),
            is_round=is_round,
            changed=changed,
            compared=compared,
            search=search,
            evaluation=asdict(evidence.evaluation()) if evidence else None,
        )

    def _change_from_latest(self, model: Estimator, state: State) -> tuple[bool, int, int]:
        """Whether its labels are others than the latest model's, and how its predictions differ."""
        try:
            before = self.latest()
            if before is None or _fitting.is_current(before, state):
                return before is None, 0, 0
            steps = self._ledger.steps("fit", "rename_class")
            last_fit = max((step.number for step in steps if step.kind == "fit"), default=0)
            new_names = _state.renamings([s for s in steps if s.number > last_fit], state.settings)
            return True, *_fitting.changed_predictions(before, model, new_names, state)
        except (OSError, ValueError):  # a model that no longer opens or fits the rows is replaced
            return True, 0, 0

    def _recorded(self, source: str) -> Evaluation | None:
        """The last fit's score, if it is from this source."""
        fits = self._ledger.steps("fit")
        stored = fits[-1].details["evaluation"] if fits else None
        return Evaluation(**stored) if stored and stored["source"] == source else None

    def _new_notes(self) -> list[str]:
        """A project on the disk may be fitted many times, and each fit says its own."""
        if self._ledger.store.folder:
            self.notes = []
        return self.notes


def _on_held_out(model: Estimator, state: State) -> Evidence | None:
    """With labels of one class alone, any score would be that of a constant answer."""
    if state.classes_without_labels and state.items.nunique() < 2:
        return None
    is_new = _fitting.own_new_labels(model, state)
    return _evidence.on_new_labels(model, state, is_new) if is_new.sum() > 1 else None


def _stamp(path: Path) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_ino, status.st_mtime_ns
