"""Pictures of a model and of its training. Each function returns a matplotlib figure."""

import math
from typing import TYPE_CHECKING, Any, Protocol

import keras
import numpy as np
from numpy.typing import ArrayLike

from keras_sae._backend import structure
from keras_sae._backend.tensors import to_numpy
from keras_sae._utils.arguments import Tensor, one_of, positive_int
from keras_sae._utils.arrays import Array
from keras_sae.layers import GaussianKernel, PrincipalComponents, TransformedTanh
from keras_sae.models import SupervisedAutoencoder

if TYPE_CHECKING:  # these are slow to import, so each waits until a picture needs it
    import keras_tuner
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.collections import PathCollection
    from matplotlib.figure import Figure

__all__ = ["codes", "filters", "history", "reconstruction_weight", "reconstructions"]

_MOST_POINTS = 3000  # a rule of thumb: t-SNE is slow on more
_MOST_LEGEND_ENTRIES = 20  # past this, the colours repeat
_MOST_PERPLEXITY = 30  # scikit-learn's default for t-SNE
_MOST_FILTERS_IN_A_ROW = 10
_METHOD_TITLES = {"tsne": "t-SNE", "pca": "PCA"}

# In inches.
_TITLE_HEIGHT = 0.4
_TILE_SIZE = 0.9
_LEAST_WIDTH_OF_TILES = 5  # so that the title fits


class _Estimator(Protocol):
    """What `codes` uses of a fitted estimator."""

    def transform(self, x: ArrayLike, /) -> ArrayLike: ...


def reconstructions(model: SupervisedAutoencoder, x: ArrayLike, *, count: int = 10) -> "Figure":
    """The first rows of `x` and their reconstructions: as images, or as scaled feature values."""
    first = slice(positive_int("count", count))
    shape = _row_shape(model)
    rows = model.schema.check(_rows_at(x, first))
    rebuilt = to_numpy(model(rows)["reconstruction"])
    if model.kernel is None and _is_image(shape):
        return _image_pairs(rows, rebuilt, shape)
    if model.schema.inputs.ids:
        inputs = rows
        outputs = model.decode(model.encode(rows))
    elif model.kernel:  # such a model reconstructs its kernel features
        inputs = model.kernel(model.scaler(rows.reshape(-1, *shape)))
        outputs = rebuilt
    else:
        inputs = model.scaler(rows.reshape(-1, *shape))
        outputs = model.scaler(rebuilt.reshape(-1, *shape))
    if model.kernel:
        return _curve_pairs(inputs, outputs, "kernel feature", "similarity")
    return _curve_pairs(inputs, outputs, "feature", "scaled value")


def codes(
    model: SupervisedAutoencoder | _Estimator,
    x: Array,
    y: ArrayLike | None = None,
    *,
    method: str = "tsne",
) -> "Figure":
    """A map of the codes of up to 3,000 rows, coloured by `y`. Unlabeled rows are grey.

    `model` is a Keras model or a fitted estimator; `method` is `"tsne"` or `"pca"`.
    """
    one_of("method", method, _METHOD_TITLES)
    shown, labels = _sample(x, y)
    if isinstance(model, keras.Model):
        encoded = model.encode(_rows_at(x, shown))
        is_regression = model.task == "regression"
    else:
        encoded = model.transform(_rows_at(x, shown))
        is_regression = not hasattr(model, "classes_")
    points = _in_two_axes(np.asarray(encoded), method)
    labeled = labels.notna()
    if not is_regression and -1 not in list(getattr(model, "classes_", [])):
        labeled = labeled & (labels != -1)

    figure, axes = _one_panel(size=(7, 5.5))
    if not labeled.all():
        _scatter(axes, points[~labeled], s=8, color="0.8", label="no label")
    if labeled.any() and is_regression:
        dots = _scatter(axes, points[labeled], s=14, c=labels[labeled].astype(float))
        figure.colorbar(dots, label="target")
    elif labeled.any():
        _scatter_classes(figure, axes, points, labels, labeled)
    axes.set(xticks=[], yticks=[], title=f"Codes ({_METHOD_TITLES[method]})")
    return figure


def filters(model: SupervisedAutoencoder, *, count: int = 40) -> "Figure":
    """The first layer's weights, a unit at a time. For a kernel model, its centres."""
    units = _first_units(model)[: positive_int("count", count)]
    largest = np.abs(units).max(tuple(range(1, units.ndim)), keepdims=True)
    units = units / np.where(largest, largest, 1)
    if _is_image(units.shape[1:]):
        figure = _tiles(units / 2 + 0.5, columns=min(_MOST_FILTERS_IN_A_ROW, len(units)))
    else:
        figure, axes = _one_panel(size=(7, 5))
        flat = units.reshape(len(units), -1)
        figure.colorbar(axes.imshow(flat, "RdBu_r", aspect="auto", vmin=-1, vmax=1))
        axes.set(xlabel="input", ylabel="unit")
    figure.suptitle("First-layer weights, each unit on its own scale")
    return figure


def history(record: keras.callbacks.History | dict[str, list[float]]) -> "Figure":
    """What `fit` returned: one panel for each loss and metric, with its validation curve."""
    logs = getattr(record, "history", record)
    names = [name for name in logs if not name.startswith("val_") and np.ndim(logs[name]) == 1]
    if not names:
        raise ValueError("This history is empty.")
    epoch_indices = getattr(record, "epoch", range(len(logs[names[0]])))
    epochs = np.array(epoch_indices) + 1
    figure, panels = _panels(len(names), columns=2, size=(4.2, 2.8))
    for axes, name in zip(panels, names, strict=True):
        axes.plot(epochs, logs[name], ".-", label="training")
        validation = logs.get(f"val_{name}")
        if validation:
            every = len(epochs) // len(validation)  # as `validation_freq` spaces them
            validated_epochs = epochs[every - 1 :: every][: len(validation)]
            axes.plot(validated_epochs, validation, ".-", label="validation")
            axes.legend()
        axes.set(xlabel="epoch", title=_as_text(name))
        axes.locator_params("x", integer=True)
    return figure


def reconstruction_weight(tuner: "keras_tuner.Tuner") -> "Figure":
    """Each finished trial's score against its reconstruction weight, from a KerasTuner search."""
    trials = [trial for trial in tuner.oracle.trials.values() if trial.status == "COMPLETED"]
    trials = [trial for trial in trials if not trial.metrics.exists("diverged")]
    weights = [trial.hyperparameters.values.get("reconstruction_weight") for trial in trials]
    if not trials or None in weights:
        raise ValueError("This search has no finished trial that tried a `reconstruction_weight`.")
    figure, axes = _one_panel(size=(6, 4))
    if min(weights) > 0:
        axes.set_xscale("log")
    else:  # the plain network has a place too
        nonzero = [weight for weight in weights if weight != 0]
        axes.set_xscale("symlog", linthresh=min(nonzero, default=1))
    axes.scatter(weights, [trial.score for trial in trials])
    axes.set(xlabel="reconstruction weight", ylabel=_as_text(tuner.oracle.objective.name))
    return figure


# What to draw.


def _row_shape(model: SupervisedAutoencoder) -> tuple[int, ...]:
    if not model.built or isinstance(model.schema.inputs, dict):
        raise ValueError("This plot needs a built model with one input.")
    return model.schema.inputs.shape


def _is_image(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3))


def _rows_at(x: Array, index: slice | np.ndarray) -> Array:
    """By position. A DataFrame stays one, and so keeps its columns' names."""
    from keras_sae._tables import FileTable

    if isinstance(x, FileTable):
        return x.take(index)
    if hasattr(x, "iloc"):
        return x.iloc[index]
    return np.asarray(x)[index]


def _sample(x: Array, y: Array | None) -> tuple[np.ndarray, "pd.Series"]:
    """The positions of the rows to map, and their labels: all missing if there is no `y`."""
    import pandas as pd

    if y is not None and (len(y) != len(x) or np.size(y) != len(y)):
        raise ValueError("`y` must have one value for each row of `x`.")
    shown = np.sort(np.random.default_rng(0).permutation(len(x))[:_MOST_POINTS])
    if y is None:
        return shown, pd.Series(np.full(len(shown), np.nan))
    return shown, pd.Series(np.ravel(y)[shown])


def _in_two_axes(values: np.ndarray, method: str) -> np.ndarray:
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    values = values.reshape(len(values), -1)
    if values.shape[1] <= 2 or len(values) < 3:  # too few to reduce
        return np.pad(values, [(0, 0), (0, 1)])[:, :2]
    if method == "pca":
        return PCA(2, random_state=0).fit_transform(values)
    perplexity = min(_MOST_PERPLEXITY, (len(values) - 1) / 3)
    return TSNE(perplexity=perplexity, random_state=0).fit_transform(values)


def _first_units(model: SupervisedAutoencoder) -> np.ndarray:
    """One entry for each unit, in the shape of what it looks at."""
    if model.kernel:
        weighted = iter([model.kernel])
    else:
        weighted = (leaf for leaf in structure.leaves(model.encoder) if leaf.weights)
    first = next(weighted, None)
    if isinstance(first, keras.layers.Conv2D):
        return np.moveaxis(to_numpy(first.kernel), -1, 0)
    units = _input_matrix(first, second=next(weighted, None)).T
    shape = _row_shape(model)
    if units.shape[-1] == math.prod(shape):
        return units.reshape(-1, *shape)
    return units


def _input_matrix(first: keras.Layer | None, second: keras.Layer | None) -> np.ndarray:
    """The first layer's weights, with a column for each unit."""
    if isinstance(first, GaussianKernel):
        return first.centers.numpy().T
    if isinstance(first, TransformedTanh):
        return first.hidden_kernel.numpy()
    if isinstance(first, PrincipalComponents):
        if isinstance(second, keras.layers.Dense):  # its units, seen through the projection
            return first.axes.numpy() @ second.kernel.numpy()
        return first.axes.numpy()
    if isinstance(first, keras.layers.Dense):
        return to_numpy(first.kernel)
    raise ValueError(f"Cannot draw the filters of a first layer of {type(first).__name__}.")


# How to draw it.


def _panels(count: int, columns: int, size: tuple[float, float]) -> tuple["Figure", list["Axes"]]:
    """A figure with a grid of panels, each of this width and height in inches."""
    from matplotlib.figure import Figure

    columns = min(columns, count)
    rows = math.ceil(count / columns)
    width, height = size
    figure = Figure(figsize=(width * columns, height * rows + _TITLE_HEIGHT), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _one_panel(size: tuple[float, float]) -> tuple["Figure", "Axes"]:
    figure, (axes,) = _panels(1, columns=1, size=size)
    return figure, axes


def _tiles(images: np.ndarray, columns: int) -> "Figure":
    """A grid of images, whose values are from 0 to 1."""
    width = max(_TILE_SIZE, _LEAST_WIDTH_OF_TILES / columns)
    figure, panels = _panels(len(images), columns, size=(width, _TILE_SIZE))
    for axes, image in zip(panels, images, strict=True):
        axes.imshow(image, "gray", vmin=0, vmax=1)
        axes.set_axis_off()
    return figure


def _image_pairs(rows: np.ndarray, rebuilt: np.ndarray, shape: tuple[int, ...]) -> "Figure":
    """Both on the scale of the inputs."""
    images = np.stack([rows, rebuilt]).reshape(-1, *shape)
    low = float(rows.min())
    span = float(np.ptp(rows.astype(float))) or 1
    figure = _tiles(np.clip((images - low) / span, 0, 1), columns=len(rows))
    figure.suptitle("Inputs, and below them their reconstructions")
    return figure


def _curve_pairs(inputs: Tensor, outputs: Tensor, xlabel: str, ylabel: str) -> "Figure":
    """A panel for each row, with its values and their reconstruction."""
    figure, panels = _panels(len(inputs), columns=2, size=(4.2, 1.5))
    for axes, row, rebuilt in zip(panels, to_numpy(inputs), to_numpy(outputs), strict=True):
        axes.plot(row.ravel(), ".-", linewidth=0.8, label="input")
        axes.plot(rebuilt.ravel(), ".-", linewidth=0.8, label="reconstruction")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figure.supxlabel(xlabel)
    figure.supylabel(ylabel)
    return figure


def _scatter(axes: "Axes", points: np.ndarray, **style: Any) -> "PathCollection":
    return axes.scatter(points[:, 0], points[:, 1], **style)


def _scatter_classes(
    figure: "Figure", axes: "Axes", points: np.ndarray, labels: "pd.Series", labeled: "pd.Series"
) -> None:
    """The labeled points, in a colour for each class, and a legend that covers the grey too."""
    from matplotlib import colormaps

    classes = sorted(labels[labeled].unique())
    colors = colormaps["tab10"] if len(classes) <= 10 else colormaps["tab20"]
    for index, name in enumerate(classes):
        members = points[labeled & (labels == name)]
        _scatter(axes, members, s=14, color=colors(index % colors.N), label=name)
    if len(classes) > _MOST_LEGEND_ENTRIES:
        return
    entries = [_as_text(name) for name in classes]
    if not labeled.all():
        entries.insert(0, "no label")
    figure.legend(axes.collections, entries, loc="outside right center")


def _as_text(value: object) -> str:
    return str(value).replace("$", r"\$")  # or matplotlib would read it as a formula
