"""FFX as an estimator, and as a source of features."""
