"""Searching among binomial, count and gamma models, which only iteration can fit."""
