"""Teaching one supervised autoencoder what the ensemble answers (Hinton et al. 2015).

The constants here and in `lesson` were chosen on the tables' development splits, and on held-out
training rows of the text sets.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from keras_sae._numerics.calibration import matching_temperature
from keras_sae._prediction.network import Dense, Network
from keras_sae._utils.arguments import Shape, shape_of
from keras_sae.estimators._distillation import descent, lesson
from keras_sae.estimators._distillation.lesson import Lesson, Teachers
from keras_sae.estimators._training_set import TrainingSet

__all__ = ["Teachers", "distill", "units_for"]


class _Recipe(NamedTuple):
    units: Shape
    learning_rate: float
    first_scale: float  # of the first layer's weights, over He's
    size: lesson.Size
    passes: float  # over the lesson


_FOR_COLUMNS = _Recipe(
    units=(128, 64),
    learning_rate=0.02,
    first_scale=1.3,
    size=lesson.Size(made_up=14_000, real_share=0.2),
    passes=12,
)
# Vectors vary in more directions than a lesson covers, and there the first weights stay as noise.
_FOR_VECTORS = _Recipe(
    units=(256,),
    learning_rate=0.004,
    first_scale=0.2,
    size=lesson.Size(made_up=7000, real_share=1.0),
    passes=6,
)
_LEAST_STEPS = 300
# Over that of the capped answers, which lean low: a cap only ever takes confidence away.
_MOST_ADDED_CONFIDENCE = 0.04


def units_for(training: TrainingSet, options: Mapping[str, Any]) -> Shape:
    """The widths of the encoder's layers. The last of the user's `units` is that of the code."""
    usual = _recipe(training).units
    if options.get("units") is None:
        return usual
    given = shape_of("units", options["units"])
    return given if given[0] >= usual[0] else (usual[0], *given)


def distill(
    training: TrainingSet, teachers: Teachers, units: Shape, rng: np.random.Generator
) -> tuple[Network, Lesson]:
    """The network, and a lesson that it has not seen, on which to test it."""
    taught, unseen, capped = lesson.prepare(training, teachers, _recipe(training).size, rng)
    vectors = training.x[:, training.plain_width :]
    if len(vectors) < vectors.shape[1]:
        network = _trained_within_span(training, taught, units, rng)
    else:
        network = _trained(training, taught, units, rng)
    if network.task == "classification":
        network = _as_confident_as_its_teachers(network, unseen, capped)
    return network, unseen


def _trained(
    training: TrainingSet, taught: Lesson, units: Shape, rng: np.random.Generator
) -> Network:
    recipe = _recipe(training)
    steps = max(_LEAST_STEPS, round(recipe.passes * len(taught.x) / descent.BATCH_SIZE))
    network = descent.untrained(training.task.name, taught, units, recipe.first_scale, rng)
    schedule = descent.Schedule(steps, recipe.learning_rate, training.plain_width)
    return descent.trained(network, taught, schedule, rng)


def _trained_within_span(
    training: TrainingSet, taught: Lesson, units: Shape, rng: np.random.Generator
) -> Network:
    """Few texts or photos teach nothing about other directions, where weights would be noise."""
    spanned = linalg.orth(training.x[:, training.plain_width :].T)
    axes = linalg.block_diag(np.eye(training.plain_width), spanned).astype("float32")
    network = _trained(training, taught._replace(x=taught.x @ axes), units, rng)
    first, *others = network.encoder
    return network._replace(
        encoder=[Dense(axes @ first.kernel, first.bias), *others],
        decoder=Dense(network.decoder.kernel @ axes.T, network.decoder.bias @ axes.T),
    )


def _as_confident_as_its_teachers(network: Network, unseen: Lesson, capped: Lesson) -> Network:
    """The network with its logits scaled, since among many classes it comes out too unsure.

    It is surer of its training rows than of new ones, and must not get much too sure of those.
    """
    temperature = _temperature_for(network, unseen)
    if len(capped.x):
        temperature = max(temperature, _temperature_for(network, capped, _MOST_ADDED_CONFIDENCE))
    head = Dense(network.head.kernel / temperature, network.head.bias / temperature)
    return network._replace(head=head)


def _temperature_for(network: Network, test: Lesson, added_confidence: float = 0) -> float:
    """The one at which its mean confidence is that of these answers, and so much more."""
    logits = network.head.apply(network.codes(test.x))
    return matching_temperature(logits, float(test.answers.max(1).mean()) + added_confidence)


def _recipe(training: TrainingSet) -> _Recipe:
    return _FOR_VECTORS if training.has_vectors else _FOR_COLUMNS
