"""The labeling loop: a project that keeps rows, labels and a model, and which rows to label."""

from keras_sae.labeling._draft import Draft
from keras_sae.labeling._evidence import Evaluation
from keras_sae.labeling._ledger import Added
from keras_sae.labeling._project import Project
from keras_sae.labeling._remaining import Remaining
from keras_sae.labeling._status import Status
from keras_sae.labeling._suggesting import suggest

__all__ = ["Added", "Draft", "Evaluation", "Project", "Remaining", "Status", "suggest"]
