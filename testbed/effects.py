"""Generated tables with a known null effect, which default options used to find all the same."""

import numpy as np
import polars as pl
from scipy import special

from testbed.in_process import run


def confounded(seed, n=200, controls=20, curved=False, binary=False):
    """Return a table in which d has no effect on y, and the same with only the true controls."""
    random = np.random.default_rng([seed, 27])
    x = random.normal(size=(controls, n))
    true = np.array([x[0] ** 2, 1.5 * np.sin(2 * x[1]), x[2]]) if curved else x[:3]
    shared = true.sum(axis=0)
    d, y = shared + random.normal(size=n) / 2, 0.15 * shared + random.normal(size=n)
    if binary:
        y = (random.random(n) < special.expit(0.3 * shared)).astype(int)
    return tuple(pl.DataFrame(own.T).with_columns(d=d, y=y) for own in (x, true))


def kept_interval(table):
    spec = {"kind": "select", "response": "y", "keep": ["d"], "validate": False, "evidence": True}
    return run(spec | {"criteria": ["ebic"]}, table).result.kept[0]


def treated_states(seed, treated, states=51):
    """Return the test of a policy that some states take up halfway, and that does nothing."""
    state, year = np.divmod(np.arange(10 * states), 10)
    y = np.random.default_rng([seed, 27]).normal(size=(states, 10)).cumsum(axis=1).ravel()
    table = {"state": state, "year": year, "policy": 1.0 * (state < treated) * (year >= 5), "y": y}
    spec = {"kind": "fit", "response": "y", "absorb": ["state", "year"], "cluster": "state"}
    return run(spec, table).result.coefficients[0]


def two_ways(seed, firms=10, years=10, rows=3):
    random = np.random.default_rng([seed, 27])
    firm, year = np.divmod(np.arange(firms * years * rows) // rows, years)
    x, y = (
        random.normal(size=firms)[firm]
        + random.normal(size=years)[year]
        + random.normal(size=len(firm))
        for _ in "xy"
    )
    spec = {"kind": "fit", "response": "y", "cluster": ["firm", "year"]}
    return run(spec, {"firm": firm, "year": year, "x": x, "y": y}).result.coefficients[1]


def short_panel(seed, firms=60, years=5):
    """Return the noise columns that are established, where all share each year's shocks."""
    random, names = np.random.default_rng([seed, 27]), [f"x{j}" for j in range(6)]
    firm, year = np.divmod(np.arange(firms * years), years)
    table = {
        name: random.normal(size=years)[year] + random.normal(size=len(firm))
        for name in [*names, "y"]
    }
    table["y"] += random.normal(size=firms)[firm]
    spec = {"kind": "select", "response": "y", "predictors": names, "validate": False}
    return run(spec, table | {"firm": firm, "year": 2000 + year}).result.averaging.established
