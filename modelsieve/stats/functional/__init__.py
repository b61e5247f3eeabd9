"""Principal components of curves, and additive models on their scores."""
