"""`keras-sae zoo`."""

from argparse import Namespace

from keras_sae import zoo


def run(options: Namespace) -> None:
    table = [("name", "data", "labels", "test accuracy", "paper")]
    for name in zoo.names():
        card = zoo.info(name)
        scores = (card[kind].get("test_accuracy") for kind in ("measured", "published"))
        ours, paper = ("" if score is None else f"{score:.2f}%" for score in scores)
        table.append((name, card["data"]["title"], f"{card['labels']:,}", ours, paper))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        cells = zip(row, "<<>>>", widths, strict=True)
        print("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip())
