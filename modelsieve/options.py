"""Option values that requests and the statistics both speak of."""

from typing import Literal

FamilyName = Literal["gaussian", "binomial", "poisson", "negative_binomial", "gamma"]
Link = Literal["identity", "logit", "probit", "cloglog", "log"]
StandardErrors = Literal["classical", "hc3", "cluster", "hac"]
