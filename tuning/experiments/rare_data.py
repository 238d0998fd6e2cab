"""Piles of rows in which one class is rare, and what a person knows of it at the start."""

import functools
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tuning.experiments import embedded_data, table_data

ROWS = 2000
RARE_SHARE = 0.025
KNOWN_ROWS = 2  # of the class, in a table, which cannot be searched by a description

TITLES = {
    "software": "Software reviews",
    "banking77": "Banking77",
    "clinc150": "CLINC150",
    "cifar10": "CIFAR-10",
    "bank": "Bank",
}

# Each class's description, and the intents that it is made of.
_INTENTS = {
    "banking77": {
        "fraud: a stolen card, or payments that the customer did not make": [
            "compromised_card",
            "card_payment_not_recognised",
            "cash_withdrawal_not_recognised",
            "direct_debit_payment_not_recognised",
        ],
        "something was declined or failed": [
            "declined_card_payment",
            "declined_cash_withdrawal",
            "declined_transfer",
            "top_up_failed",
        ],
        "getting a new card": ["order_physical_card", "getting_spare_card", "card_arrival"],
        "request refund": ["request_refund"],
        "wrong exchange rate for a card payment": ["card_payment_wrong_exchange_rate"],
    },
    "clinc150": {
        "travel abroad": ["international_visa", "plug_type", "vaccines", "lost_luggage"],
        "work and pay": ["payday", "pto_request", "w2", "insurance_change"],
        "small talk with the assistant": ["tell_joke", "how_old_are_you", "do_you_have_pets"],
        "report fraud": ["report_fraud"],
        "calendar update": ["calendar_update"],
    },
}
_PHOTO_CLASSES = ("cat", "deer", "truck", "bird", "ship")
_SOFTWARE = "systematic literature reviews in software engineering"


class Pile(NamedTuple):
    """`known` has the positions of the class's rows that have their label from the start."""

    rows: pd.DataFrame
    is_rare: np.ndarray
    description: str
    known: np.ndarray
    column_types: dict[str, str]


def thinned(is_rare: np.ndarray, most_rows: int, rng: np.random.Generator) -> np.ndarray:
    """The positions of random rows, of which `RARE_SHARE` are rare."""
    others = rng.permutation(np.flatnonzero(~is_rare))[: round(most_rows * (1 - RARE_SHARE))]
    count = round(len(others) * RARE_SHARE / (1 - RARE_SHARE))
    return rng.permutation(np.r_[others, rng.permutation(np.flatnonzero(is_rare))[:count]])


def of_intents(name: str, description: str, intents: list[str], folder: Path, draw: int) -> Pile:
    table = embedded_data.texts(name, "train", folder)
    is_rare = table["category"].isin(intents).to_numpy()
    rows = thinned(is_rare, ROWS, np.random.default_rng(draw))
    return _described(table[["text"]].iloc[rows], is_rare[rows], description, "text")


def of_photos(name: str, folder: Path, draw: int) -> Pile:
    """`folder` is where their files are written."""
    photos = embedded_data.cifar10_files("train", folder)
    is_rare = (photos["label"] == name).to_numpy()
    rows = thinned(is_rare, ROWS, np.random.default_rng(draw))
    return _described(photos[["path"]].iloc[rows], is_rare[rows], name, "image")


def of_table(name: str, rare_class: int, folder: Path, draw: int) -> Pile:
    table, y = _table(name, folder)
    rng = np.random.default_rng(draw)
    rows = thinned(y == rare_class, 2 * ROWS, rng)
    is_rare = y[rows] == rare_class
    known = np.flatnonzero(is_rare)[:KNOWN_ROWS]
    return Pile(table.iloc[rows].reset_index(drop=True), is_rare, "", known, {})


def piles(texts: Path, tables: Path, photos: Path) -> dict[str, Callable[[int], Pile]]:
    """From a draw to its pile, by the data's name. Draws take turns among the classes."""

    def of_some_intents(name: str, draw: int) -> Pile:
        classes = list(_INTENTS[name].items())
        return of_intents(name, *classes[draw % len(classes)], texts, draw)

    def of_some_photos(draw: int) -> Pile:
        return of_photos(_PHOTO_CLASSES[draw % len(_PHOTO_CLASSES)], photos, draw)

    return {
        "software": partial(_of_reviews, texts),
        "banking77": partial(of_some_intents, "banking77"),
        "clinc150": partial(of_some_intents, "clinc150"),
        "cifar10": of_some_photos,
        "bank": partial(of_table, "bank", 1, tables),
    }


def _of_reviews(folder: Path, draw: int) -> Pile:
    """A random nine in ten of the papers, so that draws differ."""
    papers = pd.read_csv(folder / "screening_software.csv")
    papers = papers.sample(frac=0.9, random_state=draw)
    is_rare = (papers["relevant"] == "yes").to_numpy()
    return _described(papers[["title", "abstract"]], is_rare, _SOFTWARE, "text")


def _described(rows: pd.DataFrame, is_rare: np.ndarray, description: str, kind: str) -> Pile:
    kinds = dict.fromkeys(rows.columns, kind)
    return Pile(rows.reset_index(drop=True), is_rare, description, np.zeros(0, int), kinds)


_table = functools.cache(table_data.load)
