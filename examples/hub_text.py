"""Sort tickets with a KerasHub backbone: frozen, then fine-tuned. Needs the `hub` extra."""

import keras
import keras_hub
import numpy as np
from huggingface_hub import snapshot_download

from keras_sae import models

keras.utils.set_random_seed(0)
files = ["config.json", "model.safetensors", "tokenizer*.json", "vocab.txt"]
folder = snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=files)
backbone = keras_hub.models.BertBackbone.from_preset(folder)
tokens = keras_hub.models.BertTextClassifierPreprocessor.from_preset(folder, sequence_length=16)

tickets = {
    "I was charged twice for my subscription": 0,
    "The parcel still has not arrived": 1,
    "Please refund the second payment": -1,
    "Why is my invoice higher this month?": -1,
    "Where is my package? It is a week late": -1,
    "The courier left the box at the wrong house": -1,
}
x = tokens(list(tickets))  # a dict of token ids, segment ids and a padding mask
y = np.array(list(tickets.values()))

backbone.trainable = False
shapes = {name: values.shape[1:] for name, values in x.items()}
model = models.semi_supervised_sae(shapes, num_classes=2, encoder=backbone)
model.fit(x, y, epochs=20, verbose=0)

backbone.trainable = True
model.compile(keras.optimizers.Adam(2e-5))
model.fit(x, y, epochs=2, verbose=0)

model.save("tickets.keras")
model.predictor().export("tickets_served", verbose=False)
new = tokens(["You billed me the wrong amount", "My order never showed up"])
predicted = model.predict(new, verbose=0)["prediction"].argmax(1)
print(np.array(["billing", "delivery"])[predicted])
