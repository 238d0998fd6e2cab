"""Our own experiments: the semi-supervised recipe, the estimators and the labeling loop."""
