"""Generated tables whose true terms are known, and a tally of what `select` makes of them.

z is a true coefficient times √n / σ. The first true terms are spread over the columns.
"""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
import statsmodels.api as sm
from scipy import signal, special, stats

from testbed.in_process import run


@dataclass(frozen=True)
class Design:
    n: int
    p: int
    rho: float
    z: tuple = ()
    errors: str = "normal"
    missing: float = 0.0
    factors: int = 0
    cluster_size: int = 1
    persistence: float = 0.0
    family: str = "gaussian"
    base_rate: float = 0.3

    def draw(self, seed):
        """Return the table, the spec's options, and each coefficient's true value by name."""
        random, n = np.random.default_rng([seed, self.n, self.p]), self.n
        x = self._columns(random)
        beta, places = np.zeros(self.p), random.permutation(self.p)[: len(self.z)]
        beta[places] = np.array(self.z) * random.choice([-1, 1], len(places)) / np.sqrt(n)
        beta /= {"binomial": 0.9 * np.sqrt(self.base_rate * (1 - self.base_rate))}.get(
            self.family, 1
        )
        table = {f"x{j}": x[:, j].copy() for j in range(self.p)}
        truth, eta = dict(zip(table, beta, strict=True)), x @ beta
        for k in range(self.factors):
            levels = random.choice(5, n, p=[0.4, 0.25, 0.2, 0.1, 0.05])
            effects = np.array([0, 1, -1, 1, 0]) * 7 / np.sqrt(n) * (k == 0 and bool(self.z))
            table[f"g{k}"], eta = np.array([*"abcde"])[levels], eta + effects[levels]
            truth |= {f"g{k}[{level}]": b for level, b in zip("abcde", effects, strict=True)}
        options = {"predictors": list(table), "response": "y", "family": self.family}
        table["y"] = self._response(random, eta, x)
        if self.cluster_size > 1:
            table["subject"] = np.arange(n) // self.cluster_size
        if self.persistence:
            periods = np.arange(n) % self.cluster_size if self.cluster_size > 1 else np.arange(n)
            table["day"] = np.datetime64("2020-01-01") + periods
        for j in range(self.p if self.missing else 0):
            table[f"x{j}"][random.random(n) < self.missing] = np.nan
        return pl.DataFrame(table, nan_to_null=True), options, truth

    def _dependent(self, random, columns, shared):
        """Draw columns of unit variance, of which the share `shared` belongs to the cluster."""
        own = random.standard_normal((self.n, columns))
        if phi := self.persistence:
            own[1:] *= np.sqrt(1 - phi**2)
            own = signal.lfilter([1], [1, -phi], own, axis=0)
        if self.cluster_size == 1:
            return own
        common = random.standard_normal((self.n // self.cluster_size, columns))
        return np.sqrt(1 - shared) * own + np.sqrt(shared) * common.repeat(self.cluster_size, 0)

    def _columns(self, random):
        # In clusters, every other column is constant within them.
        x = self._dependent(random, self.p, np.where(np.arange(self.p) % 2, 1.0, 0.3))
        for j in range(1, self.p):
            x[:, j] = self.rho * x[:, j - 1] + np.sqrt(1 - self.rho**2) * x[:, j]
        return x

    def _response(self, random, eta, x):
        if self.family == "binomial":
            latent = self._dependent(random, 1, 0.5)[:, 0]
            chance = special.expit(special.logit(self.base_rate) + eta)
            return (special.ndtr(latent) < chance).astype(int)
        if self.family == "poisson":
            return random.poisson(np.exp(eta))
        if self.family == "negative_binomial":
            return random.negative_binomial(2, 2 / (2 + 2 * np.exp(eta)))
        noise = self._dependent(random, 1, 0.5)[:, 0]
        if self.errors == "heavy":
            noise = random.standard_t(3, self.n) / np.sqrt(3)
        elif self.errors == "unequal":
            noise *= np.exp(0.5 * x[:, 0] + 0.3 * x[:, -1] - 0.34)
        elif self.errors == "fan":
            noise *= np.abs(x[:, 0])
        return eta + noise


FIVE, FALLING = (6,) * 5, (8, 6, 5, 4, 3, 3, 2, 2)
INDEPENDENT = {
    "noise": Design(100, 30, 0.3),
    "five strong": Design(200, 30, 0.5, FIVE),
    "six weak": Design(200, 30, 0.5, (2.5,) * 6),
    "strong to weak": Design(200, 40, 0.7, FALLING),
    "all matter": Design(300, 30, 0.3, tuple(8 / np.arange(1, 31) ** 0.7)),
    "near-copies": Design(150, 40, 0.9, (9, 7, 6, 5)),
    "few rows": Design(80, 60, 0.5, (6, 6, 5, 5, 4)),
}
AWKWARD = {
    "few columns": Design(100, 6, 0.3, (5, 3, 2)),
    "few columns, noise": Design(100, 3, 0.3),
    "all but one matter": Design(300, 10, 0.3, (5,) * 9),
    "one huge effect": Design(200, 20, 0.3, (300, 5, 4, 3)),
    "factors": Design(300, 15, 0.3, (6, 4, 3), factors=4),
    "unequal variances": Design(300, 20, 0.3, (6, 5, 4, 3), errors="unequal"),
    "unequal variances, noise": Design(300, 5, 0.5, errors="fan"),
    "heavy tails": Design(200, 30, 0.5, FALLING, errors="heavy"),
    "heavy tails, noise": Design(100, 30, 0.3, errors="heavy"),
    "8% missing": Design(500, 30, 0.5, (10, 8, 6, 5, 4), missing=0.08),
    "8% missing, noise": Design(500, 30, 0.3, missing=0.08),
    "clusters": Design(600, 20, 0.0, (20, 14, 10, 6, 4), cluster_size=20),
    "clusters, noise": Design(600, 20, 0.0, cluster_size=20),
    "time order": Design(300, 15, 0.3, (14, 10, 8, 6), persistence=0.8),
    "time order, noise": Design(300, 15, 0.3, persistence=0.9),
    "panel": Design(600, 16, 0.0, (16, 12, 8, 6), cluster_size=12, persistence=0.7),
    "p > n": Design(100, 500, 0.3, (8, 7, 6, 6, 5)),
    "p > n, noise": Design(60, 300, 0.3),
}
FAMILIES = {
    "logistic": Design(600, 15, 0.5, FALLING, family="binomial"),
    "logistic, noise": Design(300, 15, 0.3, family="binomial"),
    "logistic, rare events": Design(800, 12, 0.3, (5, 4, 3), family="binomial", base_rate=0.05),
    "logistic, clusters, noise": Design(600, 12, 0.0, cluster_size=20, family="binomial"),
    "Poisson": Design(400, 15, 0.5, FALLING, family="poisson"),
    "Poisson, noise": Design(300, 15, 0.3, family="poisson"),
    "negative binomial": Design(400, 12, 0.5, (7, 5, 4, 3), family="negative_binomial"),
}


@dataclass
class Tally:
    """A Tally counts what `select` got right. Intervals are those of the terms that BIC chose."""

    covered: list = field(default_factory=list)
    textbook_covered: list = field(default_factory=list)
    widths: list = field(default_factory=list)
    false_shares: list = field(default_factory=list)
    found: list = field(default_factory=list)
    found_by_rival: list = field(default_factory=list)

    @property
    def coverage(self):
        return np.mean(self.covered) if self.covered else np.nan

    @property
    def false_discoveries(self):
        """The false discovery rate: under noise, the share of runs that establish anything."""
        return np.mean(self.false_shares)


def select(table, options):
    return run({"kind": "select", **options}, table)


def tally(design, replicates, rival=False):
    own = Tally()
    for seed in range(replicates):
        table, options, truth = design.draw(seed)
        result = select(table, options | {"criteria": ["bic"], "top": 1, "validate": False}).result
        true_terms = {name.partition("[")[0] for name, value in truth.items() if value}
        for c in result.fit.coefficients[1:]:
            value, textbook = truth.get(c.name, 0.0), c.unadjusted
            own.covered.append(c.lower <= value <= c.upper)
            own.textbook_covered.append(textbook.lower <= value <= textbook.upper)
            own.widths.append((c.upper - c.lower) / (textbook.upper - textbook.lower))
        sure = set(result.averaging.established)
        own.false_shares.append(len(sure - true_terms) / max(len(sure), 1))
        own.found.append(len(sure & true_terms))
        if rival:
            own.found_by_rival.append(len(benjamini_hochberg(table, options) & true_terms))
    return own


def benjamini_hochberg(table, options):
    names = options["predictors"]
    fit = sm.OLS(table["y"].to_numpy(), sm.add_constant(table.select(names).to_numpy())).fit()
    return set(np.array(names)[stats.false_discovery_control(fit.pvalues[1:]) <= 0.05])
