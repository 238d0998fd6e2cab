"""Find upside-down digits with a plain autoencoder, which has no head and needs no label."""

import keras
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

from keras_sae import models

keras.utils.set_random_seed(0)
images = load_digits().images
usual = images[:1500]
new = images[1500:].copy()
is_odd = [index % 10 == 0 for index in range(len(new))]
new[is_odd] = new[is_odd, ::-1]

model = models.dense_sae((8, 8), units=(64, 12), learning_rate=3e-3)
model.fit(usual, epochs=40, verbose=0)
print(f"AUROC: {roc_auc_score(is_odd, model.reconstruction_error(new)):.2f}")
