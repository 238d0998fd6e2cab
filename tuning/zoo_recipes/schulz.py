"""The entries of Schulz et al. (2013)."""

from pathlib import Path

import keras
import numpy as np

from keras_sae import models
from tuning import cards
from tuning.common import Experiment, Settings, fit_with_decay
from tuning.papers import schulz_table

DECODER: Settings = {"units": [200, 256], "epochs": 12, "learning_rate": 3e-3}


def strategy(name: str, folder: Path) -> Settings:
    """The first draw of a row of the paper's table, with a decoder of its own."""
    run = schulz_table.Run(Experiment("schulz_table"), name)
    tuned = run.fine_tuned(draw=0)
    # Fine-tuning moves the tied matrices so far that the decoder's few own weights cannot make up
    # for it. So the decoder is untied, and refitted on the frozen encoder.
    decoder = fitted_decoder(tuned, run.x)
    model = models.SupervisedAutoencoder(tuned.encoder, tuned.head, decoder, scaling=tuned.scaling)
    model.build((None, 28, 28))
    model.scaler.set_weights(tuned.scaler.get_weights())
    paper_error, _ = run.strategy.paper
    return cards.publish(
        folder,
        model,
        "mnist",
        description=(
            f"Strategy {schulz_table.title(name)} of Schulz et al. (2013): 784-500-100, "
            "on the first draw of 1,200 labels. The decoder was untied and refitted afterwards."
        ),
        settings={**run.settings, "finetuning_epochs": run.stopping_epoch, "decoder": DECODER},
        published={
            "test_accuracy": round(100 - paper_error, 3),
            "source": "Schulz et al. 2013, Table 1, mean of 10 draws",
        },
        labeled_rows=run.labeled_rows(0),
    )


def fitted_decoder(model: models.SupervisedAutoencoder, x: np.ndarray) -> keras.Sequential:
    """A new decoder, from the model's codes to its scaled inputs."""
    keras.utils.set_random_seed(0)
    stack = [keras.layers.Dense(units, "relu") for units in DECODER["units"]]
    stack += [keras.layers.Dense(784), keras.layers.Reshape((28, 28))]
    trainer = keras.Sequential([keras.Input((schulz_table.CODE_UNITS,)), *stack])
    trainer.compile(keras.optimizers.Adam(DECODER["learning_rate"]), "mse", jit_compile=True)
    codes = model.encode(x)
    scaled = keras.ops.convert_to_numpy(model.scaler(x))
    # Fine-tuning shrinks all but the classes' directions of the code. So the decoder learns from
    # nearly whitened codes, and the whitening is then folded into its first layer.
    center = codes.mean(0)
    variances, axes = np.linalg.eigh(np.cov(codes.T))
    whitening = axes / np.sqrt(variances + 1e-4 * variances.mean())
    whitened = (codes - center) @ whitening
    fit_with_decay(trainer, whitened, scaled, epochs=DECODER["epochs"], batch_size=250)
    kernel, bias = stack[0].get_weights()
    stack[0].set_weights([whitening @ kernel, bias - center @ whitening @ kernel])
    return keras.Sequential(stack, name="decoder")
