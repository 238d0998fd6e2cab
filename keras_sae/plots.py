"""Pictures of a model and of its training. Each function returns a matplotlib figure."""

import math
from typing import TYPE_CHECKING, Any

import keras
import numpy as np

from keras_sae._backend import structure
from keras_sae._backend.tensors import to_numpy
from keras_sae._utils.arguments import one_of, positive_int
from keras_sae.layers import GaussianKernel, PrincipalComponents, TransformedTanh
from keras_sae.models import SupervisedAutoencoder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["codes", "filters", "history", "reconstruction_weight", "reconstructions"]
_MOST_POINTS, _MOST_LEGEND_ENTRIES = 3000, 20


def reconstructions(model: SupervisedAutoencoder, x: Any, *, count: int = 10) -> "Figure":
    """The first rows of `x` and their reconstructions: as images, or as scaled feature values."""
    first = slice(positive_int("count", count))
    shape, rows = (
        _row_shape(model),
        model.schema.check(x.iloc[first] if hasattr(x, "iloc") else np.asarray(x)[first]),
    )
    rebuilt = to_numpy(model(rows)["reconstruction"])
    if model.kernel is None and _is_image(shape):
        pairs = np.stack([rows, rebuilt]).reshape(-1, *shape)
        low, span = float(rows.min()), float(np.ptp(rows.astype(float))) or 1
        figure = _tiles(np.clip((pairs - low) / span, 0, 1), columns=len(rows))
        figure.suptitle("Inputs, and below them their reconstructions")
        return figure
    if model.schema.inputs.ids:
        scaled = rows, model.decode(model.encode(rows))
    elif model.kernel:
        scaled = model.kernel(model.scaler(rows.reshape(-1, *shape))), rebuilt
    else:
        scaled = model.scaler(rows.reshape(-1, *shape)), model.scaler(rebuilt.reshape(-1, *shape))
    figure, panels = _panels(len(rows), columns=2, size=(4.2, 1.5))
    for axes, *pair in zip(panels, *map(to_numpy, scaled), strict=True):
        for values, label in zip(pair, ("input", "reconstruction"), strict=True):
            axes.plot(values.ravel(), ".-", linewidth=0.8, label=label)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figure.supxlabel("kernel feature" if model.kernel else "feature")
    figure.supylabel("similarity" if model.kernel else "scaled value")
    return figure


def codes(model: Any, x: Any, y: Any = None, *, method: str = "tsne") -> "Figure":
    """A map of the codes of up to 3,000 rows, coloured by `y`. Unlabeled rows are grey.

    `model` is a Keras model or a fitted estimator; `method` is `"tsne"` or `"pca"`.
    """
    import pandas as pd
    from matplotlib import colormaps

    one_of("method", method, ("tsne", "pca"))
    if y is not None and (len(y) != len(x) or np.size(y) != len(y)):
        raise ValueError("`y` must have one value for each row of `x`.")
    shown = np.sort(np.random.default_rng(0).permutation(len(x))[:_MOST_POINTS])
    rows = x.iloc[shown] if hasattr(x, "iloc") else np.asarray(x)[shown]
    is_keras = isinstance(model, keras.Model)
    points = _in_two_axes(
        np.asarray(model.encode(rows) if is_keras else model.transform(rows)), method
    )
    labels = pd.Series(np.ravel(y)[shown] if y is not None else np.full(len(shown), np.nan))
    regresses = (model if is_keras else model.model_).task == "regression"
    has_class_minus_one = -1 in list(getattr(model, "classes_", []))
    known = labels.notna() & (regresses or has_class_minus_one or labels != -1)
    figure, (axes,) = _panels(1, columns=1, size=(7, 5.5))
    if not known.all():
        axes.scatter(*points[~known].T, s=8, color="0.8", label="no label")
    if regresses and known.any():
        colored = axes.scatter(*points[known].T, s=14, c=labels[known].astype(float))
        figure.colorbar(colored, label="target")
    elif known.any():
        classes = sorted(labels[known].unique())
        colors = colormaps["tab10" if len(classes) <= 10 else "tab20"]
        for index, name in enumerate(classes):
            chosen, color = points[known & (labels == name)], colors(index % colors.N)
            axes.scatter(*chosen.T, s=14, color=color, label=name)
        if len(classes) <= _MOST_LEGEND_ENTRIES:
            names = ["no label"] * (not known.all()) + [_as_text(name) for name in classes]
            figure.legend(axes.collections, names, loc="outside right center")
    axes.set(xticks=[], yticks=[], title=f"Codes ({'t-SNE' if method == 'tsne' else 'PCA'})")
    return figure


def filters(model: SupervisedAutoencoder, *, count: int = 40) -> "Figure":
    """The first layer's weights, a unit at a time. For a kernel model, its centres."""
    units = _first_units(model)[: positive_int("count", count)]
    largest = np.abs(units).max(tuple(range(1, units.ndim)), keepdims=True)
    units = units / np.where(largest, largest, 1)
    if _is_image(units.shape[1:]):
        figure = _tiles(units / 2 + 0.5, columns=min(10, len(units)))
    else:
        figure, (axes,) = _panels(1, columns=1, size=(7, 5))
        flat = units.reshape(len(units), -1)
        figure.colorbar(axes.imshow(flat, "RdBu_r", aspect="auto", vmin=-1, vmax=1))
        axes.set(xlabel="input", ylabel="unit")
    figure.suptitle("First-layer weights, each unit on its own scale")
    return figure


def history(record: keras.callbacks.History | dict[str, list[Any]]) -> "Figure":
    """What `fit` returned: one panel for each loss and metric, with its validation curve."""
    logs = getattr(record, "history", record)
    names = [name for name in logs if not name.startswith("val_") and np.ndim(logs[name]) == 1]
    if not names:
        raise ValueError("This history is empty.")
    epochs = np.array(getattr(record, "epoch", range(len(logs[names[0]])))) + 1
    figure, panels = _panels(len(names), columns=2, size=(4.2, 2.8))
    for axes, name in zip(panels, names, strict=True):
        axes.plot(epochs, logs[name], ".-", label="training")
        if values := logs.get(f"val_{name}"):
            every = len(epochs) // len(values)  # as `validation_freq` spaces them
            axes.plot(epochs[every - 1 :: every][: len(values)], values, ".-", label="validation")
            axes.legend()
        axes.set(xlabel="epoch", title=_as_text(name))
        axes.locator_params("x", integer=True)
    return figure


def reconstruction_weight(tuner: Any) -> "Figure":
    """Each finished trial's score against its reconstruction weight, from a KerasTuner search."""
    trials = [trial for trial in tuner.oracle.trials.values() if trial.status == "COMPLETED"]
    trials = [trial for trial in trials if not trial.metrics.exists("diverged")]
    weights = [trial.hyperparameters.values.get("reconstruction_weight") for trial in trials]
    if not trials or None in weights:
        raise ValueError("This search has no finished trial that tried a `reconstruction_weight`.")
    figure, (axes,) = _panels(1, columns=1, size=(6, 4))
    if min(weights) > 0:
        axes.set_xscale("log")
    else:  # the plain network has a place too
        axes.set_xscale("symlog", linthresh=min(filter(None, weights), default=1))
    axes.scatter(weights, [trial.score for trial in trials])
    axes.set(xlabel="reconstruction weight", ylabel=_as_text(tuner.oracle.objective.name))
    return figure


def _as_text(value: Any) -> str:
    return str(value).replace("$", r"\$")  # or matplotlib would read it as a formula


def _is_image(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3))


def _panels(count: int, columns: int, size: tuple[float, float]) -> tuple["Figure", list[Any]]:
    from matplotlib.figure import Figure

    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows + 0.4), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _tiles(images: np.ndarray, columns: int) -> "Figure":
    figure, panels = _panels(len(images), columns, size=(max(0.9, 5 / columns), 0.9))
    for axes, image in zip(panels, images, strict=True):
        axes.imshow(image, "gray", vmin=0, vmax=1)
        axes.set_axis_off()
    return figure


def _in_two_axes(values: np.ndarray, method: str) -> np.ndarray:
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    values = values.reshape(len(values), -1)
    if values.shape[1] <= 2 or len(values) < 3:
        return np.pad(values, [(0, 0), (0, 1)])[:, :2]
    if method == "pca":
        return PCA(2, random_state=0).fit_transform(values)
    return TSNE(perplexity=min(30, (len(values) - 1) / 3), random_state=0).fit_transform(values)


def _first_units(model: SupervisedAutoencoder) -> np.ndarray:
    """One entry for each unit, in the shape of what it looks at."""
    weighted = [leaf for leaf in structure.leaves(model.encoder) if leaf.weights]
    first, *rest = [model.kernel] if model.kernel else weighted or [None]
    if isinstance(first, keras.layers.Conv2D):
        return np.moveaxis(to_numpy(first.kernel), -1, 0)
    if isinstance(first, GaussianKernel):
        matrix = first.centers.numpy().T
    elif isinstance(first, TransformedTanh):
        matrix = first.hidden_kernel.numpy()
    elif isinstance(first, PrincipalComponents):
        follows = rest and isinstance(rest[0], keras.layers.Dense)
        matrix = first.axes.numpy() @ rest[0].kernel.numpy() if follows else first.axes.numpy()
    elif isinstance(first, keras.layers.Dense):
        matrix = to_numpy(first.kernel)
    else:
        raise ValueError(f"Cannot draw the filters of a first layer of {type(first).__name__}.")
    shape = _row_shape(model)
    return matrix.T.reshape(-1, *shape) if len(matrix) == math.prod(shape) else matrix.T


def _row_shape(model: SupervisedAutoencoder) -> tuple[int, ...]:
    if not model.built or isinstance(model.schema.inputs, dict):
        raise ValueError("This plot needs a built model with one input.")
    return model.schema.inputs.shape
