"""A measurement whose errors have heavy tails."""
