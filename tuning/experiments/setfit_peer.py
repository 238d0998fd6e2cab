"""SetFit on the first draw of Banking77's labels.

Run it as `python tuning/experiments/setfit_peer.py FOLDER`. It imports nothing of this project,
since SetFit needs an environment of its own.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

RESULT = Path(__file__).resolve().parents[1] / "results" / "embeddings" / "banking77_setfit.csv"

data = Path(sys.argv[1])
train = pd.read_csv(data / "banking77_train.csv")
test = pd.read_csv(data / "banking77_test.csv")
# The rows that `tuning.common.a_few_a_class` draws.
labeled = train.iloc[np.random.default_rng(0).permutation(len(train))].groupby("category").head(3)
model = SetFitModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
rows = Dataset.from_dict({"text": labeled["text"].tolist(), "label": labeled["category"].tolist()})

start = time.perf_counter()
cpu_start = time.process_time()
with tempfile.TemporaryDirectory() as folder:
    # The 20 rounds of pairs of its paper. Its default takes every pair, six times as many.
    arguments = TrainingArguments(folder, num_iterations=20, save_strategy="no", report_to="none")
    Trainer(model, arguments, train_dataset=rows).train()
seconds = time.perf_counter() - start
cpu_seconds = time.process_time() - cpu_start

accuracy = 100 * np.mean(np.asarray(model.predict(test["text"].tolist())) == test["category"])
RESULT.write_text(
    f"draw,accuracy,seconds,cpu_seconds\n0,{accuracy:.4f},{seconds:.0f},{cpu_seconds:.0f}\n"
)
