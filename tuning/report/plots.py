"""The docs' figures."""

import numpy as np
from matplotlib.figure import Figure

from tuning.common import Experiment
from tuning.experiments import semi_mnist
from tuning.papers import le_deep, le_width, schulz_convergence


def _mean_and_range(runs: list[np.ndarray]) -> tuple[list[float], list[float], list[float]]:
    """For each point of a curve, the mean, least and greatest of its runs."""
    return [run.mean() for run in runs], [run.min() for run in runs], [run.max() for run in runs]


def convergence() -> Figure:
    """Pretraining loss against SGD steps."""
    experiment = Experiment("schulz_convergence")
    figure = Figure(figsize=(6.5, 4), layout="constrained")
    axes = figure.subplots()
    for name in schulz_convergence.VARIANTS:
        result = experiment.settings(name)
        curves = np.array(result["curves"])
        steps = (np.arange(curves.shape[1]) + 1) * schulz_convergence.STEPS_A_POINT
        label = f"{name.replace('_', ' ')}, learning rate {result['learning_rate']:g}"
        axes.plot(steps, curves.mean(0), marker=".", label=label)
        axes.fill_between(steps, curves.min(0), curves.max(0), alpha=0.25)
    axes.set(xlabel="SGD steps", ylabel="pretraining loss (mean of the last 100 steps)")
    axes.legend()
    return figure


def stability() -> Figure:
    """The change in loss from one replaced row, and the loss, against the training rows."""
    experiment = Experiment("le_stability")
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    change, level = figure.subplots(1, 2)
    titles = {"sae": "linear SAE", "plain": "plain network", "l2": "L2-regularised network"}
    for (name, title), style in zip(titles.items(), ("-o", "--x", "-s"), strict=True):
        rows = experiment.column(name, "rows")
        low = experiment.column(name, "low")
        median = experiment.column(name, "median")
        high = experiment.column(name, "high")
        loss = experiment.column(name, "test_loss")
        change.loglog(rows, median, style, markersize=4, label=title)
        change.fill_between(rows, low, high, alpha=0.15)
        level.loglog(rows, loss, style, markersize=4)
    change.loglog(rows, 4 * median[-1] * rows[-1] / rows, "k:", label="slope of 1/t")
    change.set(xlabel="training rows t", ylabel="change in prediction loss")
    level.set(xlabel="training rows t", ylabel="test prediction loss")
    change.legend()
    return figure


def width() -> Figure:
    """Accuracy against width, with a panel for each architecture."""
    experiment = Experiment("le_width")
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    for axes, (architecture, sizes) in zip(panels, le_width.SIZES.items(), strict=True):
        for network, color in (("sae", "C0"), ("nn", "C1")):
            for part, style in (("test", "-o"), ("train", ":")):
                runs = [experiment.column(f"{architecture}_{n}_{network}", part) for n in sizes]
                mean, low, high = _mean_and_range(runs)
                label = f"{network.upper()}, {part}"
                axes.semilogx(sizes, mean, style, color=color, markersize=4, label=label)
                axes.fill_between(sizes, low, high, color=color, alpha=0.2)
        unit = "centres" if architecture == "kernel" else "units"
        axes.set(title=architecture, xlabel=unit)
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.minorticks_off()
    panels[0].set(ylabel="accuracy, %")
    panels[0].legend()
    return figure


def deep() -> Figure:
    """Training and test accuracy against epochs."""
    experiment = Experiment("le_deep")
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    titles = {name: f"SAE, prediction weight {w:g}" for name, (w, _) in le_deep.WEIGHTS.items()}
    titles |= {"nn": "NN", "two_stage": "autoencoder, then a head"}
    for axes, part in zip(panels, ("train", "test"), strict=True):
        for name, title in titles.items():
            curve = experiment.settings(f"{name}_0")[part]
            axes.plot(np.arange(len(curve)) + 1, curve, ".-", label=title)
        axes.set(title=part, xlabel="epoch")
    panels[0].set(ylabel="accuracy, %")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def labels() -> Figure:
    """MNIST test error against the number of labels."""
    experiment = Experiment("semi_mnist")
    figure = Figure(figsize=(8.5, 4), layout="constrained")
    axes = figure.subplots()
    for name, title in semi_mnist.METHODS.items():
        counts = sorted(semi_mnist.LONG) if name == "long" else semi_mnist.LABELS
        runs = [experiment.column(f"{name}_{count}", "error") for count in counts]
        mean, low, high = _mean_and_range(runs)
        axes.loglog(counts, mean, "-o", markersize=4, label=title)
        axes.fill_between(counts, low, high, alpha=0.2)
    axes.set(xlabel="labels", ylabel="MNIST test error, %")
    axes.minorticks_off()
    axes.set_xticks(semi_mnist.LABELS, [f"{count:,}" for count in semi_mnist.LABELS])
    errors = [1, 2, 5, 10, 20]
    axes.set_yticks(errors, map(str, errors))
    figure.legend(loc="outside right center")
    return figure


PLOTS = {  # by the name of the file in docs/images/
    "convergence": convergence,
    "stability": stability,
    "width": width,
    "deep": deep,
    "labels": labels,
}
