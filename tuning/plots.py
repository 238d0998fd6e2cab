"""The figures of docs/reproductions.md."""

import numpy as np
from matplotlib.figure import Figure

from tuning import schulz_convergence
from tuning.common import Experiment


def convergence() -> Figure:
    figure, experiment = (
        Figure(figsize=(6.5, 4), layout="constrained"),
        Experiment("schulz_convergence"),
    )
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
    figure, experiment = Figure(figsize=(9, 3.8), layout="constrained"), Experiment("le_stability")
    change, level = figure.subplots(1, 2)
    titles = {"sae": "linear SAE", "plain": "plain network", "l2": "L2-regularised network"}
    for (name, title), style in zip(titles.items(), ("-o", "--x", "-s"), strict=True):
        rows, low, median, high, loss = (
            experiment.column(name, column)
            for column in ("rows", "low", "median", "high", "test_loss")
        )
        change.loglog(rows, median, style, markersize=4, label=title)
        change.fill_between(rows, low, high, alpha=0.15)
        level.loglog(rows, loss, style, markersize=4)
    change.loglog(rows, 4 * median[-1] * rows[-1] / rows, "k:", label="slope of 1/t")
    change.set(xlabel="training rows t", ylabel="change in prediction loss")
    level.set(xlabel="training rows t", ylabel="test prediction loss")
    change.legend()
    return figure
