"""The tables of docs/results/semi_supervised.md."""

import numpy as np

from tuning.common import Experiment
from tuning.experiments import (
    conv_tries,
    large_batches,
    methods,
    semi_mnist,
    semi_other_data,
    semi_tries,
    sensors,
    table_checks,
    transfer,
    untidy,
)
from tuning.report.cells import Table, paired_difference, with_deviation


def _mnist_error(run: str) -> str:
    """Empty where there is no such run."""
    errors = Experiment("semi_mnist").column(run, "error")
    return with_deviation(errors, 2) if len(errors) else ""


def _each_draw(errors: np.ndarray) -> str:
    return ", ".join(f"{error:.2f}" for error in errors)


def mnist() -> Table:
    table = [["Labels", *(f"{labels:,}" for labels in semi_mnist.LABELS)]]
    for method, title in semi_mnist.METHODS.items():
        errors = [_mnist_error(f"{method}_{labels}") for labels in semi_mnist.LABELS]
        table.append([title, *errors])
    return table


def ablation() -> Table:
    table = [["Variant", "Test error"], ["The whole recipe", _mnist_error("defaults_1200")]]
    for name, (title, _) in semi_mnist.ABLATIONS.items():
        table.append([title, _mnist_error(f"ablation_{name}")])
    return table


def variants() -> Table:
    table = [["Variant", "Error"]]
    for name, (title, _) in semi_tries.VARIANTS.items():
        table.append([title, _each_draw(Experiment("semi_tries").column(name, "error"))])
    return table


def convolutions() -> Table:
    experiment = Experiment("semi_mnist")
    titles = {
        "conv_defaults_100": "The defaults",
        "conv_100": "`batch_size=256`",
        "strong_100": "That, with stronger warps and no neighbour noise",
    }
    table = [["Settings", "Test error", "Each draw"]]
    for run, title in titles.items():
        errors = experiment.column(run, "error")
        table.append([title, with_deviation(errors, 2), _each_draw(errors)])
    return table


def batch_sizes() -> Table:
    experiment = Experiment("large_batches")
    table = [["Data", "Default", "Batches of 256", "Large batches", "Difference", "CPU seconds"]]
    for name, case in large_batches.CASES.items():
        runs = [f"{name}_{size}" for size in large_batches.BATCH_SIZES]
        small, large = (experiment.column(run, "accuracy") for run in runs)
        seconds = [f"{np.median(experiment.column(run, 'cpu_seconds')):.0f}" for run in runs]
        scores = [with_deviation(own, 2) for own in (small, large)]
        difference = paired_difference(large, small)
        default = "large" if case.is_default else "256"
        table.append([case.title, default, *scores, difference, " and ".join(seconds)])
    return table


def other_data() -> Table:
    experiment = Experiment("semi_other_data")
    titles = {"susy": "SUSY, 20,000-row subset", "grey_cifar10": "grey CIFAR-10"}
    table = [["Data", "Labels", "Ours", "Labels alone", "Least gain"]]
    for name, labels in semi_other_data.LABELS.items():
        ours = experiment.column(name, "ours")
        plain = experiment.column(name, "labels_only")
        scores = [with_deviation(ours, 2), with_deviation(plain, 2)]
        table.append([titles.get(name, name), f"{labels:,}", *scores, f"{min(ours - plain):+.2f}"])
    return table


def untidy_data() -> Table:
    experiment = Experiment("untidy")
    table = [["Data", "Fault", *untidy.METHODS.values()]]
    for name, heading in untidy.TITLES.items():
        for fault, title in untidy.FAULTS.items():
            row = [heading, title]
            for method in untidy.METHODS:
                accuracies = experiment.column(f"{name}_{method}", "accuracy", fault=fault)
                row.append(with_deviation(accuracies, 1))
            table.append(row)
            heading = ""  # only a data set's first row names it
    return table


def standard_methods() -> Table:
    experiment = Experiment("methods")
    table = [["Terms on unlabeled rows", *methods.TITLES.values()]]
    for method, title in methods.METHODS.items():
        runs = [experiment.column(f"{name}_{method}", "accuracy") for name in methods.TITLES]
        table.append([title, *(with_deviation(accuracies, 1) for accuracies in runs)])
    return table


def sensor_windows() -> Table:
    experiment = Experiment("sensors")
    table = [["Method", "Accuracy", "Seconds on one core"]]
    for name, title in sensors.METHODS.items():
        seconds = np.median(experiment.column(name, "cpu_seconds"))
        table.append(
            [
                title,
                with_deviation(experiment.column(name, "accuracy"), 1),
                f"{seconds:.0f}" if seconds else "under 1",
            ]
        )
    return table


def checked_tables() -> Table:
    experiment = Experiment("table_checks")
    scores = {"average_precision": "Average precision", "accuracy": "Accuracy", "r2": "R²"}
    table = [["Table", "Score", "Ours", "Labels alone", "Linear"]]
    for name, (title, score) in table_checks.TABLES.items():
        runs = [experiment.column(name, contender) for contender in table_checks.CONTENDERS]
        table.append([title, scores[score], *(with_deviation(run, 2) for run in runs)])
    return table


def conv_variants() -> Table:
    table = [["Variant", "Error"]]
    for name, (title, _) in conv_tries.VARIANTS.items():
        table.append([title, _each_draw(Experiment("conv_tries").column(name, "error"))])
    return table


def conv_on_other_images() -> Table:
    experiment = Experiment("conv_tries")
    table = [["Variant", *transfer.TITLES.values()]]
    for variant in conv_tries.ON_OTHER_IMAGES:
        title, _ = conv_tries.VARIANTS[variant]
        runs = [experiment.column(f"{variant}_{name}", "error") for name in transfer.TITLES]
        table.append([title, *(with_deviation(errors, 1) for errors in runs)])
    return table
