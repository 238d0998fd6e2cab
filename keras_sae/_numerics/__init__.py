"""Neighbours, graphs, label propagation, calibration and folds, on NumPy arrays. No Keras."""
