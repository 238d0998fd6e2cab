"""Tell three rhythms apart in windows of two sensors, from 30 labels."""

import keras
import numpy as np

from keras_sae import datasets, models

keras.utils.set_random_seed(0)
rng = np.random.default_rng(0)
rhythm = rng.integers(0, 3, 1200)
phase = np.arange(32) * (0.3 + 0.4 * rhythm[:, None]) + rng.uniform(0, 7, (1200, 1))
# One sensor's values are 500 times the other's. Each channel gets a scale of its own.
windows = np.stack([np.sin(phase), np.cos(phase)], axis=2) + rng.normal(0, 0.3, (1200, 32, 2))
windows *= [1, 500]

model = models.semi_supervised_sae((32, 2), num_classes=3, encoder="conv1d")
model.fit(windows[:1000], datasets.hide_labels(rhythm[:1000], 30, seed=0), epochs=3, verbose=0)
accuracy = model.evaluate(windows[1000:], rhythm[1000:], return_dict=True, verbose=0)["accuracy"]
print(f"Accuracy on new windows: {accuracy:.0%}")
