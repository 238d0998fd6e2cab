"""A user's search, for tests that kill it or spread it over processes."""

import os
import signal
import sys
import time

import keras
import keras_tuner

from keras_sae.tuning import SAEHyperModel
from tests.helpers import blobs

folder = sys.argv[1]
if "KERASTUNER_TUNER_ID" in os.environ:  # workers may share a GPU
    assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"
if os.environ.get("KERASTUNER_TUNER_ID") == "chief":  # it looks for the workers' end every 20 s
    sleep = time.sleep
    time.sleep = lambda seconds: sleep(min(seconds, 1))


class DieInThirdTrial(keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs=None):
        if os.environ.get("DIE") and len(tuner.oracle.end_order) == 2:
            os.kill(os.getpid(), signal.SIGKILL)


class Reporting(SAEHyperModel):
    def fit(self, *args, **kwargs):
        print("running a trial", flush=True)
        return super().fit(*args, **kwargs)


hypermodel = Reporting(6, num_classes=3, units=8, contraction=0.0, folds=2)
trials = int(sys.argv[2])
tuner = keras_tuner.RandomSearch(hypermodel, "val_accuracy", trials, directory=folder)
tuner.search(*blobs(), batch_size=128, callbacks=[DieInThirdTrial()], verbose=0)
