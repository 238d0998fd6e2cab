"""The zoo's entries as files: in the package, in a user's folder, or on Hugging Face."""

from keras_sae._zoo import hub
from keras_sae._zoo.finding import card_of, is_entry, names, opened
from keras_sae._zoo.writing import write

__all__ = ["card_of", "hub", "is_entry", "names", "opened", "write"]
