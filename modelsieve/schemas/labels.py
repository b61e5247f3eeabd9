"""These are the words for shared option values. A value not here goes by its own name."""

FAMILIES = {
    "gaussian": "Gaussian: a measurement",
    "binomial": "Binomial: yes or no, or a share",
    "poisson": "Poisson: a count, or an amount with zeros",
    "negative_binomial": "Negative binomial: a spread-out count",
    "gamma": "Gamma: a positive amount",
    "student": "Student's t: a measurement with outliers",
    "cox": "Cox: a time to an event",
    "ordinal": "Ordinal: a rating",
    "multinomial": "Multinomial: one of several classes",
}
LINKS = {"cloglog": "Complementary log-log"}
STANDARD_ERRORS = {
    "hc3": "Unequal variances (HC3)",
    "cluster": "Clustered",
    "hac": "Related in time (HAC)",
    "survey": "By the survey's design",
}
CRITERIA = {
    "aic": "AIC",
    "aicc": "AICc",
    "bic": "BIC",
    "ebic": "EBIC",
    "eaicc": "Extended AICc",
    "cp": "Mallows' Cp",
    "adj_r2": "Adjusted R²",
    "loo": "Leave-one-out",
    "kfold": "K-fold",
    "mccv": "Monte Carlo splits",
}
METHODS = {
    "fam": "FAM",
    "csefam": "CSEFAM",
    "cssfam": "CSSFAM",
    "ssefam": "SSEFAM",
    "ada_ssefam": "Adaptive SSEFAM",
    "gbefam": "GBEFAM",
}
METHODS_SPELLED_OUT = {
    "auto": "The default: Bayesian, with uncertain components",
    "fam": "FAM: a functional additive model of every component",
    "csefam": "CSEFAM: component selection and estimation, by COSSO",
    "cssfam": "CSSFAM: component selection by group lasso, then smoothing",
    "ssefam": "SSEFAM: a sparse and smooth estimate, by group lasso",
    "ada_ssefam": "Adaptive SSEFAM: a sparse and smooth estimate, reweighted",
    "gbefam": "GBEFAM: a group bridge estimate",
}
