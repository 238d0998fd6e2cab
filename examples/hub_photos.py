"""Sort photos with a frozen KerasHub backbone, from two labels a class. Needs the `hub` extra.

The photos are cut from scikit-learn's two samples, by danielbuechele and vultilion (CC BY 2.0).
"""

import keras
import keras_hub
import numpy as np
from huggingface_hub import snapshot_download
from sklearn.datasets import load_sample_images

from keras_sae import datasets, models

keras.utils.set_random_seed(0)
folder = snapshot_download("facebook/dinov2-small", allow_patterns=["*.json", "model.safetensors"])
backbone = keras_hub.models.DINOV2Backbone.from_preset(folder, image_shape=(56, 56, 3))
backbone.trainable = False

crops = []
for photo in load_sample_images().images:
    for top, left in np.random.default_rng(0).integers(60, 200, (8, 2)):
        crops.append(photo[top : top + 224 : 4, left : left + 224 : 4])
x = np.array(crops)  # raw pixels, which the model standardises
truth = np.repeat([0, 1], 8)

model = models.semi_supervised_sae((56, 56, 3), num_classes=2, encoder=backbone)
model.fit(x, datasets.hide_labels(truth, 4, seed=0, stratify=True), epochs=5, verbose=0)
model.save("photos.keras")
accuracy = model.evaluate(x, truth, return_dict=True, verbose=0)["accuracy"]
print(f"Accuracy: {accuracy:.0%}")
