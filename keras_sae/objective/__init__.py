"""What a model is trained for: a task, and a loss that is a sum of named terms."""

from keras_sae.objective._methods import MeanTeacher, PseudoLabel
from keras_sae.objective._objective import Objective
from keras_sae.objective._outputs import OUTPUTS, ROW_WEIGHT, by_output, known_keys
from keras_sae.objective._scorers import LossArgument, MetricsArgument, WeightsArgument
from keras_sae.objective._semi_supervised import Balance, Consistency, Entropy, Line, LinearTeacher
from keras_sae.objective._tasks import (
    Classification,
    Multilabel,
    Regression,
    Task,
    get_task,
    has_classes,
    task_of,
)
from keras_sae.objective._term_weights import TermWeights
from keras_sae.objective._terms import Pair, Step, Term, View

__all__ = [
    "Classification",
    "MeanTeacher",
    "Multilabel",
    "PseudoLabel",
    "Regression",
    "Step",
    "Task",
    "Term",
]

# These are for the rest of this package alone.
_INTERNAL = (
    OUTPUTS,
    ROW_WEIGHT,
    Balance,
    Consistency,
    Entropy,
    Line,
    LinearTeacher,
    LossArgument,
    MetricsArgument,
    Objective,
    Pair,
    TermWeights,
    View,
    WeightsArgument,
    by_output,
    get_task,
    has_classes,
    known_keys,
    task_of,
)
