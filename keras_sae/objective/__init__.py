"""What a model is trained for: a task, and a loss that is a sum of named terms."""

from keras_sae.objective._objective import Objective
from keras_sae.objective._semi_supervised import Balance, Consistency, Entropy
from keras_sae.objective._tasks import (
    Classification,
    Multilabel,
    Regression,
    Task,
    get_task,
    task_of,
)
from keras_sae.objective._terms import Pair, Step, Term

# The others are for `keras_sae.models` alone.
__all__ = ["Classification", "Multilabel", "Regression", "Step", "Task", "Term"]
_INTERNAL = (Balance, Consistency, Entropy, Objective, Pair, get_task, task_of)
