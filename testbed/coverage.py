"""Generated tables whose slopes are known, and how often the intervals of `fit` cover them."""

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.special import expit

from testbed.in_process import run

SLOPES = np.array([1.0, -0.5, 0.0, 0.0])
NAMES = list("abcd")


def fit(table, **fields):
    plain = {"response": "y", "predictors": NAMES, "cluster": False, "time": False}
    return run({"kind": "fit", **plain, "family": "gaussian", **fields}, table).result


def frame(x, y, **more):
    return pl.from_numpy(x, NAMES).fill_nan(None).with_columns(y=y, **more)


def clustered(rng, count, family="gaussian"):
    """Draw clusters of 3 to 40 rows, which share half the variance of columns and errors."""
    ids = np.repeat(np.arange(count), rng.integers(3, 41, count))
    values = (rng.normal(size=(len(ids), 5)) + rng.normal(size=(count, 5))[ids]) / np.sqrt(2)
    x, errors = values[:, :4], values[:, 4]
    y = x @ SLOPES + errors
    if family == "binomial":
        return frame(x, y > 0, id=ids), {"cluster": "id", "family": family, "link": "probit"}
    return frame(x, y, id=ids), {"cluster": "id"}


def two_way(rng, firms, years, share):
    """Draw a panel in which firms have a third of each variance, and years have `share`."""
    firm, year = np.divmod(np.arange(firms * years), years)
    values = rng.normal(size=(len(firm), 5)) * np.sqrt(2 / 3 - share)
    values += rng.normal(size=(firms, 5))[firm] * np.sqrt(1 / 3)
    values += rng.normal(size=(years, 5))[year] * np.sqrt(share)
    x = values[:, :4]
    return frame(x, x @ SLOPES + values[:, 4], firm=firm, year=year), {"cluster": ["firm", "year"]}


def serial(rng, n, rho):
    values = lfilter([1], [1, -rho], rng.normal(size=(n + 50, 5)), axis=0)[50:]
    x = values[:, :4]
    return frame(x, x @ SLOPES + values[:, 4], t=np.arange(n)), {"time": "t"}


def gappy(rng, share, family="gaussian", at_random=False):
    """Draw a table whose cells go missing by chance, or `at_random` given the last column."""
    x = (rng.normal(size=(500, 4)) + rng.normal(size=(500, 1))) / np.sqrt(2)
    eta = x @ SLOPES
    y = eta + rng.normal(size=500) / 2 if family == "gaussian" else rng.random(500) < expit(eta)
    chance = 2 * share * expit(2 * x[:, 3:]) * [1, 1, 1, 0] if at_random else share
    x[rng.random(x.shape) < chance] = np.nan
    return frame(x, y), {"missing": "impute", "family": family}


def independent(rng, family, n=200):
    x = rng.normal(size=(n, 4))
    mu = np.exp(x @ SLOPES)
    y = {
        "binomial": lambda: rng.random(n) < mu / (1 + mu),
        "poisson": lambda: rng.poisson(mu),
        "negative_binomial": lambda: rng.poisson(mu * rng.gamma(1.5, 1 / 1.5, n)),
        "gamma": lambda: rng.gamma(2, mu / 2),
    }[family]()
    return frame(x, y), {"family": family}


def bent(rng, bend, n=300):
    """Draw skewed columns, and heavy-tailed errors whose variance grows with one of them."""
    x = np.exp(rng.normal(size=(n, 4)) / 2)
    errors = rng.standard_t(3, n) * x[:, 1]
    return frame(x, x @ SLOPES + bend * (x[:, 0] - 1) ** 2 + errors), {"standard_errors": "hc3"}


DESIGNS = {
    "8 clusters": lambda rng: clustered(rng, 8),
    "30 clusters": lambda rng: clustered(rng, 30),
    "60 clusters": lambda rng: clustered(rng, 60),
    "30 clusters, probit": lambda rng: clustered(rng, 30, "binomial"),
    "100 firms by 30 years, two ways": lambda rng: two_way(rng, 100, 30, 1 / 3),
    "100 firms by 10 years": lambda rng: two_way(rng, 100, 10, 1 / 3),
    "the same, with nothing shared in a year": lambda rng: two_way(rng, 100, 10, 0),
    "10 firms by 10 years": lambda rng: two_way(rng, 10, 10, 1 / 3),
    "60 periods, ρ = 0.5": lambda rng: serial(rng, 60, 0.5),
    "200 periods, ρ = 0.5": lambda rng: serial(rng, 200, 0.5),
    "200 periods, ρ = 0.85": lambda rng: serial(rng, 200, 0.85),
    "8% of cells imputed": lambda rng: gappy(rng, 0.08),
    "25% of cells imputed": lambda rng: gappy(rng, 0.25),
    "25% imputed, missing by another column": lambda rng: gappy(rng, 0.25, at_random=True),
    "25% imputed, logistic": lambda rng: gappy(rng, 0.25, "binomial"),
    "logistic": lambda rng: independent(rng, "binomial"),
    "Poisson": lambda rng: independent(rng, "poisson"),
    "negative binomial": lambda rng: independent(rng, "negative_binomial"),
    "gamma": lambda rng: independent(rng, "gamma"),
    "heavy tails and unequal variances, HC3": lambda rng: bent(rng, 0),
}


def rates(design, replicates):
    """Return the slopes' coverage, and how often curvature and a wrong family are alleged."""
    covered, curved, misfit = [], [], []
    for seed in range(replicates):
        table, fields = design(np.random.default_rng(seed))
        result = fit(table, **fields)
        slopes, checks = result.coefficients[1:5], result.diagnostics
        covered += [c.lower <= true <= c.upper for c, true in zip(slopes, SLOPES, strict=True)]
        curved.append(bool(checks.curvature))
        tests = checks.overdispersion, checks.excess_zeros
        tests += (checks.held_out and checks.held_out.calibration,)
        misfit.append(any(test.p < 0.01 for test in tests if test))
    return np.mean(covered), np.mean(curved), np.mean(misfit)
