"""The search of Schulz et al.: first the pretraining, then the fine-tuning."""

import os
from typing import Any, NamedTuple

import keras_tuner
import numpy as np

from keras_sae._backend.keras_compat import is_trial_checkpoint
from keras_sae._inputs import numeric
from keras_sae._utils.arguments import non_negative
from keras_sae.models import SupervisedAutoencoder, pretrain_layerwise
from keras_sae.objective import task_of
from keras_sae.tuning import _trials
from keras_sae.tuning._hypermodel import SAEHyperModel

# Fine-tuning searches these afresh; pretraining settles everything else.
_RETUNED = ("learning_rate", "contraction", "l2", "noise")


class TwoStageResult(NamedTuple):
    """The best model of each stage, and the tuner that found it."""

    model: SupervisedAutoencoder
    pretrained: SupervisedAutoencoder
    pretraining: keras_tuner.Tuner
    finetuning: keras_tuner.Tuner


def two_stage_search(
    x: Any,
    y: Any,
    *,
    directory: str | os.PathLike[str],
    kind: str = "two_layer",
    layerwise: bool = False,
    trials: tuple[int, int] = (10, 10),
    epochs: tuple[int, int] = (10, 50),
    hyperparameters: tuple[Any, Any] = (None, None),
    callbacks: tuple[Any, Any] = ((), ()),
    batch_size: int = 128,
    validation_split: float = 1 / 6,
    folds: Any = 5,
    groups: Any = None,
    seed: int = 0,
    verbose: int = 1,
    **fixed: Any,
) -> TwoStageResult:
    """Tune pretraining on validation reconstruction, then fine-tuning by cross-validation.

    Pretraining uses no label. Every fine-tuning fold starts from the best pretrained weights and
    trains on labeled rows alone, with a reconstruction weight of 0 unless you give another.
    Calling it again with the same `directory` resumes.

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
    x, y = numeric("x", x), numeric("y", y)
    task, _ = task_of(fixed)
    if task is None:
        raise ValueError(
            "Fine-tuning needs a task: give `num_classes`, `num_labels` or `num_targets`."
        )
    labeled = task.is_labeled(y.reshape(len(y), -1))
    if len(y) != len(x) or not labeled.any():
        raise ValueError(f"`y` needs an entry for each of the {len(x)} rows, and some labels.")

    def search(
        stage: int, hypermodel: SAEHyperModel, objective: Any, *data: Any, **more: Any
    ) -> Any:
        tuner = keras_tuner.RandomSearch(
            hypermodel,
            objective,
            max_trials=trials[stage],
            hyperparameters=hyperparameters[stage],
            seed=seed + 1,  # KerasTuner takes 0 for no seed
            directory=directory,
            project_name=("pretraining", "finetuning")[stage],
        )
        more |= {"epochs": epochs[stage], "callbacks": list(callbacks[stage])}
        tuner.search(*data, batch_size=batch_size, verbose=verbose, **more)
        _trials.require_success(tuner.oracle)
        return tuner

    # Dropout on the head and the weight of the only loss mean nothing without labels.
    unsupervised = {"dropout": 0.0, **fixed, "reconstruction_weight": 1.0}
    first = (_Layerwise if layerwise else SAEHyperModel)(x.shape[1:], kind=kind, **unsupervised)
    held_out = max(1, round(len(x) * non_negative("validation_split", validation_split, below=1)))
    validation, training = np.split(np.random.default_rng(seed).permutation(len(x)), [held_out])
    lowest_error = keras_tuner.Objective("val_reconstruction_loss", "min")
    pretraining = search(0, first, lowest_error, x[training], validation_data=(x[validation],))
    pretrained = pretraining.get_best_models()[0]

    chosen = first._arguments(pretraining.get_best_hyperparameters()[0])
    kept = {name: chosen[name] for name in chosen if name not in (*_RETUNED, "dropout")}
    supervised = {**kept, "reconstruction_weight": 0.0, **fixed}
    if "reconstruction_weight" in (hyperparameters[1] or ()):
        del supervised["reconstruction_weight"]
    second = SAEHyperModel(
        x.shape[1:], kind=kind, folds=folds, pretrained=pretrained, seed=seed, **supervised
    )
    objective = ("val_mae", "min") if task.name == "regression" else ("val_accuracy", "max")
    groups = None if groups is None else np.asarray(groups)[labeled]
    finetuning = search(
        1, second, keras_tuner.Objective(*objective), x[labeled], y[labeled], groups=groups
    )
    return TwoStageResult(finetuning.get_best_models()[0], pretrained, pretraining, finetuning)


class _Layerwise(SAEHyperModel):
    """Pretrains greedily, and scores the reconstruction through the whole stack."""

    def __init__(self, input_shape: Any, **options: Any) -> None:
        super().__init__(input_shape, **{"noise": 0.0, "l2": 0.0, **options, "tied": True})

    def _train(
        self,
        hp: Any,
        model: SupervisedAutoencoder,
        x: Any,
        y: Any,
        groups: Any,
        callbacks: Any,
        options: Any,
    ) -> Any:
        (validation,), chosen = options.pop("validation_data"), self._arguments(hp)
        strengths = {name: chosen[name] for name in ("contraction", "learning_rate")}
        others = [callback for callback in callbacks if not is_trial_checkpoint(callback)]
        pretrain_layerwise(model, x, **strengths, **options, callbacks=others)
        logs = model.evaluate(validation, None, options["batch_size"], 0, return_dict=True)
        return _trials.keep(model, {f"val_{name}": logs[name] for name in logs}, callbacks)
