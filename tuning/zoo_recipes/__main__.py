"""Rebuild zoo entries, from the settings that the tables' searches chose."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tuning.common import ROOT, Settings
from tuning.experiments import semi_mnist
from tuning.papers import schulz_table
from tuning.zoo_recipes import generated, le, schulz, semi_supervised

# Each trains an entry, writes it into the folder, and returns its card.
RECIPES: dict[str, Callable[[Path], Settings]] = {
    **{f"mnist_{name}": partial(schulz.strategy, name) for name in schulz_table.STRATEGIES},
    "strokes_conv": generated.strokes,
    "series_conv1d": generated.series,
    "mnist_sae_linear": partial(le.from_table, "mnist", "linear"),
    "mnist_sae_sigmoid": partial(le.from_table, "mnist", "sigmoid"),
    "mnist_sae_kernel": partial(le.from_table, "mnist", "kernel"),
    **{f"mnist_semi_{n}": partial(semi_supervised.mnist, "long", n) for n in semi_mnist.LONG},
    "mnist_semi_conv_100": partial(semi_supervised.mnist, "conv", 100),
    "banking77_minilm": semi_supervised.banking77,
    "cifar10_dinov2": semi_supervised.cifar10,
    "mnist_sae_relu": le.mnist_relu,
    "cifar10_sae_conv": le.cifar10_conv,
    "vowel_sae_kernel": partial(le.from_table, "vowel_speakers", "kernel"),
    "susy_sae_sigmoid": partial(le.from_table, "susy", "sigmoid"),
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
