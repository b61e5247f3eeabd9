"""What a likelihood must supply, and the ways of fitting one that are written once over that.

The likelihoods themselves are in `modelsieve.responses`. Read `family` first.
"""
