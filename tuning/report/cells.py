"""What the tables have in common: how figures are written, and means over the ten tables."""

import numpy as np
from scipy import stats

from tuning.common import Experiment
from tuning.experiments import table_data

Table = list[list[str]]  # the header, then the rows


def with_deviation(values: np.ndarray, digits: int) -> str:
    return f"{values.mean():.{digits}f} ± {values.std(ddof=1):.{digits}f}"


def with_standard_error(values: np.ndarray) -> str:
    return f"{values.mean():.2f} ± {stats.sem(values):.2f}"


def paired_difference(first: np.ndarray, second: np.ndarray) -> str:
    """The mean of `first - second`, with its sign and its standard error."""
    differences = first - second
    return f"{differences.mean():+.2f} ± {stats.sem(differences):.2f}"


def paired_p_value(first: np.ndarray, second: np.ndarray) -> str:
    value = stats.ttest_rel(first, second).pvalue
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def mean_over_tables(
    experiment: Experiment, method: str, splits: int, column: str = "score"
) -> np.ndarray:
    """For each of the first splits, the mean over the ten classification tables."""
    names = table_data.CLASSIFICATION
    return np.mean([experiment.column(method, column, data=name)[:splits] for name in names], 0)
