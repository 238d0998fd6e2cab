"""Running a model over data: check it, batch it, and choose the loop."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
import numpy as np

from keras_sae import _training
from keras_sae._backend import keras_compat
from keras_sae._inputs import Batches, BatchesDataset, Rows, streams
from keras_sae._utils import arrays
from keras_sae._utils.arguments import non_negative, positive_int
from keras_sae.models import _adaptation, _guards, _traits

_NO_LABELS = "None of the {} rows has a label, so the prediction cannot be scored."
_STEPS = ("train_step", "test_step", "make_train_function", "make_test_function", "compute_metrics")
_SAMPLE_BATCHES = 8


class _Data(NamedTuple):
    """All rows and no stream, or a stream's first batch and that stream."""

    rows: Rows
    stream: Any = None


class _Scoring(NamedTuple):
    data: _Data
    batch_size: int | None
    steps: int | None


class Trainer:
    """Does the work of a `SupervisedAutoencoder`'s `fit`, `evaluate`, `predict` and their kin."""

    def __init__(self, model: keras.Model) -> None:
        self.model = model
        self.is_in_own_step = False  # where nobody reads a single step's logs
        self._runners: dict[Any, _training.Runner] = {}
        self._signatures: dict[str, Any] = {}
        self._validation: Any = None
        self._knows_the_head = False

    def forget_traces(self) -> None:
        self._runners, self._signatures = {}, {}
        self.model.train_function = self.model.test_function = self.model.predict_function = None

    def fit(
        self,
        x: Any,
        y: Any,
        *,
        sample_weight: Any,
        class_weight: Any,
        validation_split: float,
        validation_data: Any,
        validation_steps: int | None,
        validation_batch_size: int | None,
        batch_size: int | None,
        steps_per_epoch: int | None,
        shuffle: bool,
        callbacks: Any,
        **options: Any,
    ) -> keras.callbacks.History:
        model = self.model
        if batch_size is not None:
            positive_int("batch_size", batch_size)
        data, held_out = self._read("fit", x, y, sample_weight), None
        if data.stream is None:
            _adaptation.note_columns(model, x)
        if validation_data is not None:
            held_out = self._read("fit", *streams.unpack(validation_data))
        elif validation_split:
            data, held_out = self._split(data, validation_split)
        has_labels = data.rows.labels is not None
        if not model._objective.weights["reconstruction"] and not self._has_a_label(data, 100):
            raise ValueError("With no labels and a reconstruction weight of 0, nothing can train.")
        if held_out and (has_labels or held_out.rows.labels is not None):
            self._require_a_label(held_out, validation_steps, "validation")
        data, class_weight = self._weighted(data, class_weight)
        _adaptation.adapt_once(model, data.rows, is_whole=data.stream is None)
        if data.stream is None:
            if not (batch_size or steps_per_epoch):
                batch_size = model._default_batch_size(data.rows.size)
            share = {"shuffle": bool(shuffle), "labeled_share": model.labeled_share}
            source = Batches(model.schema, data.rows, batch_size, steps_per_epoch, **share)
        else:
            source = self._checked(data, class_weight)
        validation = held_out and _Scoring(
            held_out, validation_batch_size or batch_size, validation_steps
        )
        whole = data.rows if data.stream is None else None
        helpers = model._callbacks(callbacks, options["epochs"], self._sample(data, source), whole)
        try:
            with helpers as own, model._objective.showing(prediction=has_labels, training=True):
                options["callbacks"] = _joined(own, callbacks, model)
                if isinstance(source, Batches) and self._runs_own_loop():
                    history = self._own_fit(source, validation, **options)
                else:
                    history = self._keras_fit(
                        data, source, validation, shuffle, steps_per_epoch, options
                    )
        finally:
            keras_compat.forget_resumed_epoch(model)
        if history is not None and history.history:
            _guards.check_outcome(model, data.rows, history.history)
        return history

    def evaluate(
        self,
        x: Any,
        y: Any,
        weights: Any,
        batch_size: int | None,
        steps: int | None,
        **options: Any,
    ) -> dict[str, Any]:
        if options.get(keras_compat.VALIDATION_FLAG):  # Keras's own `fit`, with checked data
            return self._score(self._validation, x, **options)
        data = self._read("evaluate", x, y, weights)
        if data.rows.labels is not None:
            self._require_a_label(data, steps, "evaluation")
        return self._score(_Scoring(data, batch_size, steps), **options)

    def on_batch(self, mode: str, x: Any, y: Any, weights: Any, class_weight: Any = None) -> Any:
        model = self.model
        data, _ = self._weighted(self._read(f"{mode}_on_batch", x, y, weights), class_weight)
        if mode == "train":
            _adaptation.adapt_once(model, data.rows, is_whole=False)
        batch = self._expect(mode, model.schema.batch(data.rows))
        shown = {"prediction": data.rows.labels is not None, "training": mode == "train"}
        with model._objective.showing(**shown):
            run = getattr(keras.Model, f"{mode}_on_batch")
            return self._in_order(run(model, *batch, return_dict=True))

    def predict(self, x: Any, batch_size: int | None, **options: Any) -> dict[str, Any]:
        data = self.inputs(x)
        self._expect("predict", self.model.schema.batch(data.rows.take(slice(1))))
        if any(map(arrays.is_sparse, arrays.parts(data.rows.x))) and data.stream is None:
            source = BatchesDataset(Batches(self.model.schema, data.rows, batch_size))
        elif data.stream is None:
            source = self.model.schema.batch(data.rows)[0]
        else:
            source = self._checked(data, inputs_only=True)
        return self.model._restored(keras.Model.predict(self.model, source, batch_size, **options))

    def predict_on_batch(self, x: Any) -> dict[str, Any]:
        batch = self.model.schema.batch(self.inputs(x).rows.take(slice(None)))
        outputs = keras.Model.predict_on_batch(self.model, *self._expect("predict", batch))
        return self.model._restored(outputs)

    def inputs(self, x: Any, *, check_range: bool = True) -> _Data:
        """Checked inputs, without whatever else a stream yields."""
        first, stream = (x, None) if arrays.is_array(x) else streams.peek(x)
        first = first if stream is None else streams.unpack(first)[0]
        self.build_for(first)
        rows = Rows(self.model.schema.check(first))
        if check_range:
            arrays.each(_guards.check_range, self.model._ports, rows.x)
        return _Data(rows, stream)

    def batches(self, x: Any, size: int | None = None, **checks: bool) -> Iterator[Any]:
        """Inputs for eager passes, a slice at a time."""
        data, schema = self.inputs(x, **checks), self.model.schema
        if data.stream is None:
            parts = arrays.slices(data.rows.x, size)
        else:
            parts = (schema.check(streams.unpack(b)[0]) for b in streams.iterate(data.stream))
        return (schema.batch(Rows(part).take(slice(None)))[0] for part in parts)

    def build_for(self, x: Any) -> None:
        if not self.model.built:
            shape = lambda part: (None, *(np.shape(part)[1:] or (1,)))  # noqa: E731
            with self._scope():
                self.model.build(arrays.each(shape, x))

    def note_the_head(self, rows: Rows) -> None:
        if not self._knows_the_head:
            batch = self.model.schema.batch(rows.take(slice(1)))[0]
            self.model._task.gives_logits = _traits.gives_logits(self.model, batch)
            self._knows_the_head = True

    def _read(self, method: str, x: Any, y: Any, weights: Any) -> _Data:
        model, stream = self.model, None
        if not model.compiled:
            raise ValueError(f"You must call `compile()` before `{method}()`.")
        if not arrays.is_array(x):
            if y is not None or weights is not None:
                raise ValueError("A stream yields its own labels and weights: pass only `x`.")
            first, stream = streams.peek(x)
            x, y, weights = streams.unpack(first)
        self.build_for(x)
        rows = model.schema.rows(x, y, weights)
        arrays.each(_guards.check_range, model._ports, rows.x)
        if rows.labels is not None:
            self.note_the_head(rows)
            has_gaps = not model._task.is_known(rows.labels).all()
            with self._scope():
                model._objective.metrics.prepare(
                    rows.labels, model.schema.target.shape[0], has_gaps
                )
        return _Data(rows, stream)

    def _split(self, data: _Data, share: float) -> tuple[_Data, _Data]:
        """The last labeled rows and the last unlabeled ones, wherever each kind stands."""
        if data.stream is not None:
            raise ValueError("`validation_split` needs arrays. Pass `validation_data` instead.")
        kept, labeled = (
            1 - non_negative("validation_split", share, below=1),
            self.model.schema.labeled(data.rows),
        )
        held = np.zeros(len(labeled), bool)
        for kind in (np.flatnonzero(labeled), np.flatnonzero(~labeled)):
            held[kind[math.floor(len(kind) * kept) :]] = True
        counted, noun = (held[labeled], "labeled rows") if labeled.any() else (held, "rows")
        if counted.all() or not counted.any():
            raise ValueError(f"{len(counted)} {noun} are too few for validation_split={share}.")
        if (np.diff(held.view("int8")) >= 0).all():  # slices are views, so nothing is copied
            sides: Any = slice(held.argmax()), slice(held.argmax(), None)
        else:
            sides = np.flatnonzero(~held), np.flatnonzero(held)
        return _Data(data.rows.subset(sides[0])), _Data(data.rows.subset(sides[1]))

    def _weighted(self, data: _Data, class_weight: Any) -> tuple[_Data, Any]:
        schema = self.model.schema
        if isinstance(class_weight, str) and class_weight == "balanced":
            if data.stream is not None and not streams.can_be_read_through(data.stream):
                raise ValueError(
                    "class_weight='balanced' must count the labels, which it cannot in a generator "
                    "or an endless stream. Pass a dict of weights."
                )
            class_weight = schema.balanced(self._parts(data))
        return data._replace(rows=schema.weighted(data.rows, class_weight)), class_weight

    def _parts(self, data: _Data, steps: int | None = None) -> Iterator[Rows]:
        if data.stream is None or not streams.is_repeatable(data.stream):
            return iter([data.rows])
        batches = itertools.islice(streams.iterate(data.stream), steps)
        return (self.model.schema.rows(*streams.unpack(batch)) for batch in batches)

    def _has_a_label(self, data: _Data, steps: int | None) -> bool:
        if data.rows.labels is None:
            return False
        is_unknown = data.stream is not None and not streams.is_repeatable(data.stream)
        return is_unknown or any(
            self.model.schema.labeled(r).any() for r in self._parts(data, steps)
        )

    def _require_a_label(self, data: _Data, steps: int | None, role: str) -> None:
        if not self._has_a_label(data, steps):
            raise ValueError(_NO_LABELS.format(role))

    def _checked(self, data: _Data, class_weight: Any = None, inputs_only: bool = False) -> Any:
        schema = self.model.schema

        def check(batch: Any) -> tuple[Any, ...]:
            rows = schema.rows(*streams.unpack(batch)[: 1 if inputs_only else 3])
            return schema.batch(schema.weighted(rows, class_weight).take(slice(None)))

        return streams.checked(data.stream, check)

    def _sample(self, data: _Data, source: Any) -> Iterator[Any]:
        """The inputs of the first few training batches."""
        if isinstance(source, Batches):
            for step in range(min(_SAMPLE_BATCHES, source.steps_per_pass - 1) or 1):
                yield source.batch(source.indices(step))[0]
        else:
            for rows in self._parts(data, _SAMPLE_BATCHES):
                yield self.model.schema.batch(rows)[0]

    def _own_fit(
        self, batches: Batches, validation: Any, *, validation_freq: Any, **options: Any
    ) -> keras.callbacks.History:
        def validate(epoch: int, callbacks: keras.callbacks.CallbackList) -> dict[str, Any]:
            every = isinstance(validation_freq, int)
            due = (epoch + 1) % validation_freq == 0 if every else epoch + 1 in validation_freq
            return (
                self._score(validation, callbacks=callbacks, verbose=0)
                if validation and due
                else {}
            )

        if not self.model.optimizer.built:
            self.model.optimizer.build(self.model.trainable_variables)
        return _training.fit(
            self.model, self._runner("train"), batches, validate=validate, **options
        )

    def _keras_fit(
        self, data: _Data, source: Any, validation: Any, shuffle: bool, steps: Any, options: Any
    ) -> keras.callbacks.History:
        if isinstance(source, Batches):
            source, steps, shuffle = BatchesDataset(source), None, False
            options["callbacks"] = _joined([source.callback()], options["callbacks"], self.model)
        if validation:
            self._validation = validation
            held_out, options["validation_steps"] = self._as_stream(validation)
            options["validation_data"] = held_out
        self._expect("train", self.model.schema.batch(data.rows.take(slice(1))))
        shuffle = shuffle and isinstance(source, keras.utils.PyDataset)
        try:
            return keras.Model.fit(
                self.model, source, shuffle=shuffle, steps_per_epoch=steps, **options
            )
        finally:
            self._validation = None

    def _score(self, scoring: _Scoring, stream: Any = None, **options: Any) -> dict[str, Any]:
        model, (rows, given) = self.model, scoring.data
        with model._objective.showing(prediction=rows.labels is not None, training=False):
            if given is None and self._runs_own_loop() and set(options) == {"callbacks", "verbose"}:
                logs = _training.evaluate(
                    model, self._runner("test"), self._in_turn(scoring), **options
                )
            else:
                self._expect("test", model.schema.batch(rows.take(slice(1))))
                stream, steps = self._as_stream(scoring) if stream is None else (stream, None)
                logs = keras.Model.evaluate(model, stream, steps=steps, return_dict=True, **options)
        return self._in_order(logs)

    def _in_turn(self, scoring: _Scoring) -> Batches:
        batches = Batches(self.model.schema, scoring.data.rows, scoring.batch_size, scoring.steps)
        batches.steps = min(batches.steps, batches.steps_per_pass)
        return batches

    def _as_stream(self, scoring: _Scoring) -> tuple[Any, int | None]:
        if scoring.data.stream is None:
            return BatchesDataset(self._in_turn(scoring)), None
        return self._checked(scoring.data), scoring.steps

    def _expect(self, mode: str, batch: tuple[Any, ...]) -> tuple[Any, ...]:
        """Drop a trace for rows of another shape, which TensorFlow would widen to unknown rank."""
        signature = keras.tree.map_structure(lambda part: str(part.shape[1:]), batch[0])
        if self._signatures.get(mode, signature) != signature:
            setattr(self.model, f"{mode}_function", None)
        self._signatures[mode] = signature
        return batch

    def _runs_own_loop(self) -> bool:
        """Keras's loop stays in charge wherever the user has asked for something of it."""
        model, backend = self.model, _training.backend()
        owners = (getattr(type(model), name).__module__ for name in _STEPS)
        return bool(
            backend
            and backend.is_usable(model)
            and not (model.run_eagerly or keras.config.max_steps_per_epoch())
            and model.steps_per_execution == 1
            and all(owner.startswith(("keras.", "keras_sae.")) for owner in owners)
            and model._objective.metrics.are_built()
        )

    def _runner(self, mode: str) -> _training.Runner:
        model, backend = self.model, _training.backend()
        assert backend

        def step(*args: Any) -> Any:
            self.is_in_own_step = True
            try:
                return getattr(model, f"{mode}_step")(*args)
            finally:
                self.is_in_own_step = False

        # A trace holds which layers were frozen, which metrics were built, and what is centred.
        frozen = tuple(weight.trainable for weight in model.weights)
        origins = tuple(port.field.origin is None for port in model._all_ports())
        key = (mode, model.jit_compile, frozen, len(model.metrics_variables), origins)
        if key not in self._runners:
            self._runners[key] = backend.Runner(
                model, mode, step, _traits.is_dense(model), _traits.ignores_padding(model)
            )
        return self._runners[key]

    def _in_order(self, logs: dict[str, Any]) -> dict[str, Any]:
        return {name: logs[name] for name in self.model.metrics_names if name in logs} | logs

    def _scope(self) -> Any:
        backend = _training.backend()
        return backend.scope(self.model) if backend else contextlib.nullcontext()


def _joined(own: list[keras.callbacks.Callback], given: Any, model: keras.Model) -> Any:
    if not isinstance(given, keras.callbacks.CallbackList):
        return [*own, *keras.tree.flatten(given or [])]
    for callback in own:
        callback.set_model(model)
    given.callbacks[:0] = own
    return given
