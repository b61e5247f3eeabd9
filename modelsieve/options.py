"""Option values that requests and the statistics both speak of."""

from typing import Literal

FamilyName = Literal[
    "gaussian", "binomial", "poisson", "negative_binomial", "gamma", "student", "cox", "ordinal",
    "multinomial",
]  # fmt: skip
"""Each name is a folder in `responses`, which this registers."""
Link = Literal["identity", "logit", "probit", "cloglog", "log"]
StandardErrors = Literal["classical", "hc3", "cluster", "hac", "survey"]
WeightType = Literal["sampling", "frequency", "precision"]

Criterion = Literal["aic", "aicc", "bic", "ebic", "eaicc", "cp", "adj_r2", "loo", "kfold", "mccv"]
Search = Literal[
    "auto", "nested", "listed", "exhaustive", "forward", "backward", "stepwise", "lasso"
]
Resample = Literal["split", "bootstrap"]
ForecastMethod = Literal[
    "auto", "regression", "common_residual", "last_value", "drift", "seasonal_naive", "ets", "theta"
]

Normalize = Literal["mean", "minmax", "initial"]
DegreeMethod = Literal["wmse", "grey"]
Distance = Literal["euclidean", "cityblock", "chebyshev", "cosine", "correlation", "mahalanobis"]
Linkage = Literal["ward", "average", "complete", "single", "centroid", "weighted"]
CountedBy = Literal["given", "affinity_propagation", "silhouette", "equidistant", "single"]
