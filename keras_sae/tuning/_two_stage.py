"""The search of Schulz et al.: first the pretraining, then the fine-tuning."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import keras
import keras_tuner
import numpy as np
from numpy.typing import ArrayLike

from keras_sae._inputs import numeric, numeric_labels
from keras_sae._utils.arguments import FilePath, Logs, non_negative
from keras_sae.models import SupervisedAutoencoder, kernel_sae, pretrain_layerwise
from keras_sae.objective import task_of
from keras_sae.tuning import _resuming, _trials
from keras_sae.tuning._cross_validation import Folds
from keras_sae.tuning._hypermodel import SAEHyperModel
from keras_sae.tuning._spaces import Arguments

_Space: TypeAlias = keras_tuner.HyperParameters | None  # the user's own, for one stage
_Callbacks: TypeAlias = Sequence[keras.callbacks.Callback]

# Fine-tuning searches these afresh; pretraining settles everything else.
_RETUNED = ("learning_rate", "contraction", "l2", "noise", "dropout")


class TwoStageResult(NamedTuple):
    """The best model of each stage, and the tuner that found it."""

    model: SupervisedAutoencoder
    pretrained: SupervisedAutoencoder
    pretraining: keras_tuner.Tuner
    finetuning: keras_tuner.Tuner


def two_stage_search(
    x: ArrayLike,
    y: ArrayLike,
    *,
    directory: str | os.PathLike[str],
    kind: str = "two_layer",
    layerwise: bool = False,
    trials: tuple[int, int] = (10, 10),
    epochs: tuple[int, int] = (10, 50),
    hyperparameters: tuple[_Space, _Space] = (None, None),
    callbacks: tuple[_Callbacks, _Callbacks] = ((), ()),
    batch_size: int = 128,
    validation_split: float = 1 / 6,
    folds: Folds | None = 5,
    groups: ArrayLike | None = None,
    seed: int = 0,
    verbose: int = 1,
    **fixed: Any,
) -> TwoStageResult:
    """Tune pretraining on validation reconstruction, then fine-tuning by cross-validation.

    Pretraining uses no label. Every fine-tuning fold starts from the best pretrained weights and
    trains on labeled rows alone, with a reconstruction weight of 0 unless you give another.
    Calling it again with the same `directory` resumes, and may add `trials`. It refuses to resume
    with other rows, labels or settings.

    Args:
        x: An array of raw inputs.
        y: Labels, with -1 (NaN in regression) where there is none.
        directory: Where both searches keep their trials.
        kind: As in `SAEHyperModel`.
        layerwise: Pretrain greedily, with `models.pretrain_layerwise`. Needs a tied dense model.
        trials: How many, for (pretraining, fine-tuning).
        epochs: Likewise.
        hyperparameters: Likewise, each a `keras_tuner.HyperParameters` that overrides defaults.
        callbacks: Likewise, each a list.
        batch_size: In both stages.
        validation_split: The share of rows, drawn at random, that scores pretraining.
        folds: As in `SAEHyperModel`.
        groups: Each row's group, for a splitter given as `folds`.
        seed: Seeds the searches and the splits.
        verbose: 0 for silence.
        **fixed: The builder's arguments, such as `num_classes`. They hold in both stages.
    """
    rows = numeric("x", x)
    labels = numeric_labels(y)
    labeled, objective = _labeled_rows_and_objective(rows, labels, fixed)
    settings = [kind, layerwise, epochs, batch_size, validation_split, folds, seed, fixed]
    _resuming.require_same(directory, rows=rows, labels=labels, groups=groups, settings=settings)
    search = _Search(directory, batch_size, seed, verbose)
    first = _Stage("pretraining", trials[0], epochs[0], hyperparameters[0], callbacks[0])
    second = _Stage("finetuning", trials[1], epochs[1], hyperparameters[1], callbacks[1])

    unsupervised = _pretraining_hypermodel(
        rows.shape[1:], kind, layerwise, fixed, first.hyperparameters
    )
    training, validation = _hold_out(rows, validation_split, seed)
    lowest_error = keras_tuner.Objective("val_reconstruction_loss", "min")
    pretraining = search.run(
        first, unsupervised, lowest_error, rows[training], validation_data=(rows[validation],)
    )
    pretrained = pretraining.get_best_models()[0]

    chosen = unsupervised.search_space.arguments(pretraining.get_best_hyperparameters()[0])
    arguments = _finetuning_arguments(chosen, fixed, second.hyperparameters)
    supervised = SAEHyperModel(
        rows.shape[1:], kind=kind, folds=folds, pretrained=pretrained, seed=seed, **arguments
    )
    if groups is not None:
        groups = np.asarray(groups)[labeled]
    finetuning = search.run(
        second, supervised, objective, rows[labeled], labels[labeled], groups=groups
    )
    return TwoStageResult(finetuning.get_best_models()[0], pretrained, pretraining, finetuning)


class _Stage(NamedTuple):
    """The settings that each stage has for itself."""

    name: str  # of its folder
    trials: int
    epochs: int
    hyperparameters: _Space
    callbacks: _Callbacks


class _Search(NamedTuple):
    """The settings that hold in both stages."""

    directory: FilePath
    batch_size: int
    seed: int
    verbose: int

    def run(
        self,
        stage: _Stage,
        hypermodel: SAEHyperModel,
        objective: keras_tuner.Objective,
        *data: np.ndarray,
        **options: Any,
    ) -> keras_tuner.Tuner:
        """Run or resume one stage's random search."""
        tuner = keras_tuner.RandomSearch(
            hypermodel,
            objective,
            max_trials=stage.trials,
            hyperparameters=stage.hyperparameters,
            seed=self.seed + 1,  # KerasTuner takes 0 for no seed
            directory=self.directory,
            project_name=stage.name,
        )
        tuner.search(
            *data,
            batch_size=self.batch_size,
            verbose=self.verbose,
            epochs=stage.epochs,
            callbacks=list(stage.callbacks),
            **options,
        )
        _trials.require_success(tuner.oracle)
        return tuner


class _Layerwise(SAEHyperModel):
    """Pretrains greedily, and scores the reconstruction through the whole stack."""

    def _train(
        self,
        hp: keras_tuner.HyperParameters,
        model: SupervisedAutoencoder,
        given: _trials.FitArguments,
    ) -> Logs:
        options = dict(given.options)
        (validation,) = options.pop("validation_data")
        chosen = self.search_space.arguments(hp)
        pretrain_layerwise(
            model,
            given.x,
            contraction=chosen["contraction"],
            learning_rate=chosen["learning_rate"],
            callbacks=_trials.without_checkpoints(given.callbacks),
            **options,
        )
        batch_size = options["batch_size"]
        logs = model.evaluate(validation, batch_size=batch_size, verbose=0, return_dict=True)
        scores = {f"val_{name}": value for name, value in logs.items()}
        _trials.save_checkpoint(model, scores, given.callbacks)
        return scores


def _labeled_rows_and_objective(
    x: np.ndarray, y: np.ndarray, fixed: Arguments
) -> tuple[np.ndarray, keras_tuner.Objective]:
    """Which rows fine-tuning trains on, and what scores it. Both follow from the task."""
    task, _ = task_of(fixed)
    if task is None:
        raise ValueError(
            "Fine-tuning needs a task: give `num_classes`, `num_labels` or `num_targets`."
        )
    labeled = task.is_labeled(y.reshape(len(y), -1))
    if len(y) != len(x) or not labeled.any():
        raise ValueError(f"`y` needs an entry for each of the {len(x)} rows, and some labels.")
    if task.name == "regression":
        return labeled, keras_tuner.Objective("val_mae", "min")
    return labeled, keras_tuner.Objective("val_accuracy", "max")


def _hold_out(x: np.ndarray, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the training rows, and of at least one validation row."""
    share = non_negative("validation_split", share, below=1)
    count = max(1, round(len(x) * share))
    order = np.random.default_rng(seed).permutation(len(x))
    return order[count:], order[:count]


def _pretraining_hypermodel(
    input_shape: tuple[int, ...], kind: str, layerwise: bool, fixed: Arguments, space: _Space
) -> SAEHyperModel:
    # Dropout on the head and the weight of the only loss mean nothing without labels.
    arguments = {"dropout": 0.0, **fixed, "reconstruction_weight": 1.0}
    if kind in ("kernel", kernel_sae) and not (space and "whiten" in space):
        # Whitening changes what is reconstructed, so the errors with and without do not compare.
        arguments.setdefault("whiten", False)
    if not layerwise:
        return SAEHyperModel(input_shape, kind=kind, **arguments)
    arguments = {"noise": 0.0, "l2": 0.0, **arguments, "tied": True}
    return _Layerwise(input_shape, kind=kind, **arguments)


def _finetuning_arguments(chosen: Arguments, fixed: Arguments, space: _Space) -> Arguments:
    """What fine-tuning does not search: what pretraining settled, and what the user fixed."""
    settled = {name: value for name, value in chosen.items() if name not in _RETUNED}
    arguments = {**settled, "reconstruction_weight": 0.0, **fixed}
    if space and "reconstruction_weight" in space:
        del arguments["reconstruction_weight"]
    return arguments
