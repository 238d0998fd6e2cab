"""`keras-sae zoo`: a table of the pretrained models."""

from argparse import Namespace

from keras_sae import zoo

_HEADER = ("name", "data", "labels", "test accuracy", "paper")
_ALIGNMENTS = ("<", "<", ">", ">", ">")  # words to the left, numbers to the right


def list_zoo(options: Namespace) -> None:
    rows = [_HEADER, *(_row(name) for name in zoo.names())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [
            f"{cell:{alignment}{width}}"
            for cell, alignment, width in zip(row, _ALIGNMENTS, widths, strict=True)
        ]
        print("  ".join(cells).rstrip())


def _row(name: str) -> tuple[str, ...]:
    card = zoo.info(name)
    return (
        name,
        card["data"]["title"],
        f"{card['labels']:,}",
        _percentage(card["measured"].get("test_accuracy")),
        _percentage(card["published"].get("test_accuracy")),
    )


def _percentage(accuracy: float | None) -> str:
    if accuracy is None:
        return ""
    return f"{accuracy:.2f}%"
