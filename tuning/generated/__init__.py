"""Generated data, and the networks that `strokes_conv` and `series_conv1d` train on it."""
