"""One wait of `waits`, which prints its seconds. Each imports only what a user's program would."""

import secrets
import statistics
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

TOPICS = 3
_ROWS = 846
_LABELS = 100
_REPEATS = 100


def table() -> tuple[pd.DataFrame, pd.Series]:
    """Eight numbers and four categories."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(_ROWS, 8)).round(3)).add_prefix("number_")
    for column in range(4):
        x[f"kind_{column}"] = rng.choice(["north", "south", "east", "west"], _ROWS)
    is_high = x["number_0"] + x["number_1"] + (x["kind_0"] == "north") > 0
    return x, is_high.map({True: "high", False: "low"}).where(x.index < _LABELS)


def ticket(number: int) -> str:
    topic = ("my card was declined", "the parcel is late", "I cannot log in")[number % TOPICS]
    return f"Hello, {topic} again and I need help with it today, case {number}."


def new_ticket() -> str:
    return ticket(secrets.randbelow(10**6))


def fitted_pipeline(x: pd.DataFrame, y: pd.Series) -> "Pipeline":
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    kinds = [name for name in x if name.startswith("kind")]
    columns = make_column_transformer((OneHotEncoder(), kinds), remainder=StandardScaler())
    pipeline = make_pipeline(columns, RandomForestClassifier(random_state=0))
    return pipeline.fit(x[y.notna()], y.dropna())


def our_row() -> float:
    from keras_sae import estimators

    classifier = estimators.SAEClassifier.load("model.keras")
    row = pd.read_csv("row.csv")
    return _warm(lambda: classifier.predict_proba(row))


def peer_row() -> float:
    import joblib

    pipeline = joblib.load("peer.joblib")
    row = pd.read_csv("row.csv")
    return _warm(lambda: pipeline.predict_proba(row))


def our_fit_and_save() -> float:
    """From a cold start, since `save` waits for a Keras backend."""
    from keras_sae.estimators import SAEClassifier

    x, y = table()
    return _once(lambda: SAEClassifier(random_state=0).fit(x, y).save("again.keras"))


def peer_fit_and_save() -> float:
    import joblib
    import sklearn.ensemble  # noqa: F401 (ours is timed without its imports too)

    x, y = table()
    return _once(lambda: joblib.dump(fitted_pipeline(x, y), "again.joblib"))


def our_fit() -> float:
    from keras_sae.estimators import SAEClassifier

    x, y = table()
    return _warm(lambda: SAEClassifier(random_state=0).fit(x, y), repeats=1)


def peer_fit() -> float:
    x, y = table()
    return _warm(lambda: fitted_pipeline(x, y), repeats=1)


def our_epoch(epochs: str) -> float:
    """The first of so many."""
    import keras

    from keras_sae import models

    x, y = _rows_for_an_epoch()
    few = np.where(np.arange(len(y)) < _LABELS, y, -1)
    model = models.semi_supervised_sae(64, num_classes=10)
    stop = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: setattr(model, "stop_training", True)
    )
    return _once(lambda: model.fit(x, few, epochs=int(epochs), callbacks=[stop], verbose=0))


def peer_epoch() -> float:
    import keras

    x, y = _rows_for_an_epoch()
    hidden = [keras.layers.Dense(units, "relu") for units in (512, 256)]
    model = keras.Sequential([keras.Input((64,)), *hidden, keras.layers.Dense(10, "softmax")])
    model.compile("adam", "sparse_categorical_crossentropy", jit_compile=True)
    return _once(lambda: model.fit(x, y, verbose=0))


def our_ticket(path: str) -> float:
    from keras_sae import estimators

    classifier = estimators.SAEClassifier.load(path)
    return _warm(lambda: classifier.predict_proba({"text": new_ticket()}))


def peer_ticket(copies: str) -> float:
    import onnxruntime
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file("tokenizer.json")
    tokenizer.no_padding()
    options = onnxruntime.SessionOptions()
    if copies != "1":  # one session's idle threads would slow the next
        options.add_session_config_entry("session.force_spinning_stop", "1")
    sessions = [onnxruntime.InferenceSession("peer.onnx", options) for _ in range(int(copies))]

    def embed() -> list[np.ndarray]:
        ids = np.array([tokenizer.encode(new_ticket()).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        return [session.run(None, inputs)[0].mean(1) for session in sessions]

    return _warm(embed)


def _rows_for_an_epoch() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    y = np.arange(1024) % 10
    return (rng.normal(size=(10, 64))[y] + rng.normal(size=(1024, 64))).astype("float32"), y


def _once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _warm(work: Callable[[], object], repeats: int = _REPEATS) -> float:
    work()
    return statistics.median(_once(work) for _ in range(repeats))


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
