"""What depends on the backend or on the insides of Keras: gradients, replicas, layer graphs."""

import importlib.util
import os

# TensorFlow takes a GPU's whole memory at its first use, and encoders on torch would find none.
if importlib.util.find_spec("sentence_transformers"):
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
