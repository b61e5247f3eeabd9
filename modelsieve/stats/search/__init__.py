"""Choosing among models, whatever their family.

A model is a boolean mask over the `Candidates`. A `Fitter` fits lists of models on `Samples` of
the rows, a `Scorer` ranks them by each criterion, and `strategy.search` chooses on one sample.
`repeats` makes the choice again on parts of the rows, and `averaging` weighs all the models.
"""
