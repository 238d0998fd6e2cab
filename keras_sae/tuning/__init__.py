"""KerasTuner searches over the builders."""

from keras_sae.tuning._hypermodel import SAEHyperModel
from keras_sae.tuning._two_stage import TwoStageResult, two_stage_search

__all__ = ["SAEHyperModel", "TwoStageResult", "two_stage_search"]
