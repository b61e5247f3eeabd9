"""Bayesian averaging over all models: each term's probability of mattering, and honest intervals.

`posterior` weighs the models under the `prior`, one by one where they are few and else with the
Gibbs `sampler`. `evidence` then allows for what a least-squares likelihood gets wrong.
"""
