"""The supervised autoencoder, and builders that return it built and compiled."""

from keras_sae.models._builders import conv_sae, dense_sae, kernel_sae, series_sae, two_layer_sae
from keras_sae.models._comparison import compare

# The names that are imported as themselves are for the zoo and the searches alone.
from keras_sae.models._entries import is_entry as is_entry
from keras_sae.models._entries import opened_entry as opened_entry
from keras_sae.models._pretraining import pretrain_layerwise
from keras_sae.models._semi_supervised import semi_supervised_sae
from keras_sae.models._supervised_autoencoder import SupervisedAutoencoder
from keras_sae.models._supervised_autoencoder import lean_copy as lean_copy
from keras_sae.models._supervised_autoencoder import note_pretrained as note_pretrained

__all__ = [
    "SupervisedAutoencoder",
    "compare",
    "conv_sae",
    "dense_sae",
    "kernel_sae",
    "pretrain_layerwise",
    "semi_supervised_sae",
    "series_sae",
    "two_layer_sae",
]
