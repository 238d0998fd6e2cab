"""Small helpers for the whole package. No Keras."""
