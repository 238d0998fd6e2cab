"""Building a model's parts for rows of a shape, and checking that they fit each other."""

from typing import Any

import keras

from keras_sae._backend import structure
from keras_sae._inputs import Field, same_rows
from keras_sae._utils import arrays
from keras_sae.models import _inputs
from keras_sae.models._inputs import Port


def build(model: keras.Model, input_shape: Any) -> None:
    if model._ports is not None:  # KerasTuner builds a built model again
        return
    shapes = arrays.each(lambda shape: tuple(shape[1:]) or (1,), input_shape)
    inner = model._inner_shape or shapes
    counts = _inputs.by_input("categories", model.categories, shapes, None)
    symbolic = lambda shape: keras.KerasTensor((None, *shape), model.variable_dtype)  # noqa: E731
    features = arrays.each(symbolic, inner)
    features = model._feature_scaler(model.kernel(features)) if model.kernel else features
    codes = model.encoder(features)
    wanted = arrays.each(lambda f, n: (*f.shape[1:], *[n] * bool(n)), features, counts)
    _check_decoder(structure.trace(model.decoder, codes), wanted)
    if model.head is not None:
        model._width = _head_width(structure.trace(model.head, codes), model.task)

    # Last, so that a failed build leaves no wrong shape behind.
    modes = model._scalings(shapes)
    if isinstance(shapes, dict):
        first, *others = sorted(shapes)
        model.scaler.mode = modes[first] or "auto"
        more = {name: model._new_scaler(modes[name] or "auto", f"scaler_{name}") for name in others}
        scalers = {first: model.scaler, **more}
        del model.scaler  # torch refuses a dict where a layer was
        model.scaler = scalers
    arrays.each(lambda shape, scaler: scaler.build((None, *shape)), inner, model.scaler)
    ports = arrays.each(
        lambda shape, *rest: Port(Field(shape), *rest), shapes, model.scaler, counts
    )
    for name, port in ports.items() if isinstance(ports, dict) else [(None, ports)]:
        if not model.kernel:
            port.suit(model.encoder, name, (modes[name] if name else modes) == "auto")
    model._ports = model._decoded_ports = ports
    if model.kernel:
        model._decoded_ports = Port(Field((model.kernel.units,)), model._feature_scaler)
    if model._target_scaler:
        model._target_scaler.build((None, model._width))
        model._target = Port(Field((model._width,)), model._target_scaler)
    if model.augmentation is not None:
        _inputs.build_augmentation(ports, model.augmentation)


def _check_decoder(decoded: Any, wanted: Any) -> None:
    shapes = arrays.each(lambda output: tuple(output.shape[1:]), decoded)
    names = [sorted(value) if isinstance(value, dict) else None for value in (shapes, wanted)]
    if names[0] != names[1] or not all(arrays.parts(arrays.each(same_rows, shapes, wanted))):
        raise ValueError(f"`decoder` must give rows of the shape {wanted}. Received: {shapes}")


def _head_width(prediction: keras.KerasTensor, task: str | None) -> int:
    if len(prediction.shape) != 2 or (task, prediction.shape[1]) == ("classification", 1):
        raise ValueError(
            "`head` must give one column for each class, label or target; two classes need two "
            f"columns, or task='multilabel'. Received: shape={tuple(prediction.shape)}"
        )
    return prediction.shape[1]
