"""Choosing among linear models.

A `Problem` is the candidate terms on all rows, and `Samples` are sets of its rows. A model is a
boolean mask over the terms. `search` chooses on one sample, and `resampling` repeats the choice.
"""
