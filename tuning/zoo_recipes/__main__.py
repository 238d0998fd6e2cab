"""Rebuild zoo entries, from the settings that the tables' searches chose."""

import argparse
import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import keras
import keras_tuner
import numpy as np

from keras_sae import datasets, models, zoo
from keras_sae.estimators import SAEClassifier
from keras_sae.tuning import SAEHyperModel
from tuning import cards
from tuning.common import ROOT, Experiment, Settings, a_few_a_class, from_values, linear_decay
from tuning.experiments import embedded_data, semi_mnist
from tuning.papers import le_table, schulz_table

DECODER: Settings = {"units": [200, 256], "epochs": 12, "learning_rate": 3e-3}


def schulz(name: str, folder: Path) -> dict[str, Any]:
    run = schulz_table.Run(Experiment("schulz_table"), name)
    tuned = run.fine_tuned(draw=0)
    # Fine-tuning moves the tied matrices so far that the decoder's few own weights cannot make up
    # for it. So the decoder is untied, and refitted on the frozen encoder.
    decoder = fitted_decoder(tuned, run.x)
    model = models.SupervisedAutoencoder(tuned.encoder, tuned.head, decoder, scaling=tuned.scaling)
    model.build((None, 28, 28))
    model.scaler.set_weights(tuned.scaler.get_weights())
    return cards.publish(
        folder,
        model,
        "mnist",
        description=(
            f"Strategy {name.upper().replace('_', '+')} of Schulz et al. (2013): 784-500-100, "
            "on the first draw of 1,200 labels. The decoder was untied and refitted afterwards."
        ),
        settings={**run.settings, "finetuning_epochs": run.stopping_epoch, "decoder": DECODER},
        published={
            "test_accuracy": round(100 - run.strategy.paper[0], 3),
            "source": "Schulz et al. 2013, Table 1, mean of 10 draws",
        },
        labeled_rows=run.labeled_rows(0),
    )


def fitted_decoder(model: models.SupervisedAutoencoder, x: np.ndarray) -> keras.Sequential:
    keras.utils.set_random_seed(0)
    stack = [keras.layers.Dense(units, "relu") for units in DECODER["units"]]
    stack += [keras.layers.Dense(784), keras.layers.Reshape((28, 28))]
    trainer = keras.Sequential([keras.Input((100,)), *stack])
    trainer.compile(keras.optimizers.Adam(DECODER["learning_rate"]), "mse", jit_compile=True)
    # Fine-tuning shrinks all but the classes' directions of the code. So the decoder learns from
    # nearly whitened codes, and the whitening is then folded into its first layer.
    codes, scaled = model.encode(x), keras.ops.convert_to_numpy(model.scaler(x))
    center, (variances, axes) = codes.mean(0), np.linalg.eigh(np.cov(codes.T))
    whitening = axes / np.sqrt(variances + 1e-4 * variances.mean())
    epochs, decay = DECODER["epochs"], linear_decay(DECODER["epochs"])
    trainer.fit((codes - center) @ whitening, scaled, 250, epochs, verbose=0, callbacks=[decay])
    kernel, bias = stack[0].get_weights()
    stack[0].set_weights([whitening @ kernel, bias - center @ whitening @ kernel])
    return keras.Sequential(stack, name="decoder")


def le(table: str, architecture: str, folder: Path) -> dict[str, Any]:
    protocol = le_table.PROTOCOLS[table]
    x, y = datasets.load(protocol.data)[0]
    values = Experiment("le_table").settings(f"{table}_{architecture}_sae")["values"]
    keras.utils.set_random_seed(0)
    model = from_values(le_table.hypermodel(protocol, architecture, x, y), values)
    le_table.fit(model, protocol, x, y)
    paper = le_table.PAPER.get(table, {}).get(architecture)
    return cards.publish(
        folder,
        model,
        protocol.data,
        description=f"The {architecture} supervised autoencoder of Le et al. (2018).",
        settings={**values, "epochs": protocol.epochs, "batch_size": protocol.batch_size},
        published=_from_table_1(paper[0]) if paper else {},
    )


def _from_table_1(accuracy: float) -> dict[str, Any]:
    return {"test_accuracy": accuracy, "source": "Le et al. 2018, Table 1, reshuffled splits"}


def mnist_relu(folder: Path) -> dict[str, Any]:
    """Beyond the table's settings: input noise, and twice the epochs."""
    x, y = datasets.load("mnist")[0]
    fixed: Settings = {
        "units": 512,
        "activation": "relu",
        "contraction": 0.0,
        "l2": 0.0,
        "dropout": 0.1,
    }
    hypermodel = SAEHyperModel((28, 28), num_classes=10, reconstruction_weight=1.0, **fixed)
    space = keras_tuner.HyperParameters()
    space.Choice("noise", [0.4, 0.8, 1.2])
    space.Fixed("learning_rate", 2e-3)
    fit: Settings = {"epochs": 20, "batch_size": 250}
    values = Experiment("zoo_searches").search(
        folder.name, hypermodel, space, 3, x[:15000], y[:15000], validation_split=0.25, **fit
    )
    keras.utils.set_random_seed(0)
    model = from_values(hypermodel, values)
    model.fit(x, y, verbose=0, callbacks=[linear_decay(fit["epochs"])], **fit)
    return cards.publish(
        folder,
        model,
        "mnist",
        description="The ReLU supervised autoencoder of Le et al. (2018), with input noise.",
        settings={**fixed, **values, **fit},
        published=_from_table_1(le_table.PAPER["mnist"]["relu"][0]),
    )


def cifar10_conv(folder: Path) -> dict[str, Any]:
    """The paper's convolutions, with one narrow dense layer so that the file stays small."""
    x, y = datasets.load("cifar10")[0]
    fixed: Settings = {"filters": (32, 64), "units": (128,), "activation": "relu", "dropout": 0.3}
    fixed |= {"contraction": 0.0, "l2": 0.0, "noise": 0.0}
    hypermodel = SAEHyperModel((32, 32, 3), kind="conv", num_classes=10, **fixed)
    space = keras_tuner.HyperParameters()
    space.Float("learning_rate", 1e-3, 3e-3, sampling="log")
    space.Float("reconstruction_weight", 0.3, 3.0, sampling="log")
    fit: Settings = {"epochs": 16, "batch_size": 100}
    keras.config.set_dtype_policy("mixed_bfloat16")  # for speed; the entry is float32
    brief = {**fit, "epochs": 3, "validation_split": 0.2}
    values = Experiment("zoo_searches").search(
        folder.name, hypermodel, space, 3, x[:10000], y[:10000], **brief
    )
    keras.utils.set_random_seed(0)
    trained = from_values(hypermodel, values)
    trained.fit(x, y, verbose=0, callbacks=[linear_decay(fit["epochs"])], **fit)
    keras.config.set_dtype_policy("float32")
    model = from_values(hypermodel, values)
    model.set_weights(trained.get_weights())
    return cards.publish(
        folder,
        model,
        "cifar10",
        description="The convolutional supervised autoencoder of Le et al. (2018), narrowed.",
        settings={**fixed, **values, **fit, "trained_in": "mixed_bfloat16"},
        published={},
    )


def mnist_semi(labels: int, folder: Path, run: str = "long") -> dict[str, Any]:
    with_what = ", with convolutions and warps," * (run == "conv")
    return cards.publish(
        folder,
        semi_mnist.long_run(Experiment("semi_mnist"), labels, 0, run),
        "mnist",
        description=(
            f"`semi_supervised_sae`{with_what} on the first draw of {labels:,} labels. Its "
            "settings were chosen by the error on 10,000 further labeled training rows."
        ),
        settings=semi_mnist.CONV if run == "conv" else semi_mnist.LONG[labels],
        published={},
        labeled_rows=np.flatnonzero(semi_mnist.few_labels(labels, 0) >= 0),
    )


def on_vectors(name: str, folder: Path) -> dict[str, Any]:
    """Every label for the texts, which are there to be used; 4 a class for the photos."""
    data = embedded_data.load(name, Path(os.environ.get("KERAS_SAE_TEXT", "text")))
    (x, x_test), y, is_text = data.vectors(), data.y, name == "banking77"
    few = y if is_text else a_few_a_class(y, 4, draw=0)
    if not is_text:  # the estimator's sure predictions teach a network small enough to ship
        p = SAEClassifier(random_state=0).fit(x, few).predict_proba(x)
        y = np.where(few >= 0, few, np.where(p.max(1) > 0.8, p.argmax(1), -1))
    settings: Settings = {
        "units": 256,
        "noise": 0.3,
        "radius": 0.4,
        "neighbor_noise": 0.0,
        "components": None,
    }
    if is_text:  # a few of these vectors' numbers hardly vary, and must not be magnified
        settings["scaling"] = "global"
    keras.utils.set_random_seed(0)
    model = models.semi_supervised_sae(x.shape[1], num_classes=len(data.names), **settings)
    model.fit(x, y, 256, 20, verbose=0)
    model.use_encoder("text" if is_text else "image")
    card: Settings = {
        "classes": data.names,
        "data": {
            "name": name,
            "title": embedded_data.TITLES[name],
            "credit": embedded_data.CREDITS[name],
            "training_rows": len(x),
            "test_rows": len(x_test),
        },
        "encoder": json.loads(model.get_config()["notes"])["embedder"],
        "input_shape": list(x.shape[1:]),
        "input_range": [-0.1, 0.1],
        "labels": int((few >= 0).sum()),
        "recipe": {
            "command": f"python -m tuning.zoo_recipes {folder.name}",
            "settings": {**settings, "epochs": 20, "batch_size": 256},
        },
        "seed": 0,
        "measured": {
            "test_accuracy": round(
                100
                * float(
                    np.mean(
                        model.predict(data.x_test, 256, 0)["prediction"].argmax(1) == data.y_test
                    )
                ),
                2,
            )
        },
        "published": {},
        "labeled_rows": "all" if is_text else np.flatnonzero(few >= 0).tolist(),
    }
    card["golden_outputs"] = cards.golden_outputs(model, card)
    raw = "a list of English questions" if is_text else "paths or arrays of images of any size"
    description = f"`semi_supervised_sae` on a frozen encoder's vectors. It takes {raw}."
    zoo.save(model, folder, description=description, **card)
    return card


RECIPES: dict[str, Callable[[Path], dict[str, Any]]] = {
    **{f"mnist_{name}": partial(schulz, name) for name in schulz_table.STRATEGIES},
    **{f"mnist_sae_{name}": partial(le, "mnist", name) for name in ("linear", "sigmoid", "kernel")},
    **{f"mnist_semi_{labels}": partial(mnist_semi, labels) for labels in semi_mnist.LONG},
    "mnist_semi_conv_100": partial(mnist_semi, 100, run="conv"),
    "banking77_minilm": partial(on_vectors, "banking77"),
    "cifar10_dinov2": partial(on_vectors, "cifar10"),
    "mnist_sae_relu": mnist_relu,
    "cifar10_sae_conv": cifar10_conv,
    "vowel_sae_kernel": partial(le, "vowel_speakers", "kernel"),
    "susy_sae_sigmoid": partial(le, "susy", "sigmoid"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=RECIPES)
    parser.add_argument("--out", type=Path, default=ROOT / "runs" / "zoo")
    options = parser.parse_args()
    for name in options.names:
        # Users store a released model's codes, so its weights never change.
        if (options.out / name / "card.json").exists():
            print(f"{options.out / name} exists, and is left as it is.")
        else:
            print(name, RECIPES[name](options.out / name)["measured"], flush=True)


if __name__ == "__main__":
    main()
