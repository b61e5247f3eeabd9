import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelsieve.errors import InputError
from modelsieve.stats.absorption import Factors
from modelsieve.stats.linear.least_squares import reduce, solve
from tests.support.designs import fill


def dummies(codes):
    return np.column_stack([row[:, None] == np.unique(row) for row in codes]).astype(float)


def panel(n=600, seed=0):
    rng = np.random.default_rng(seed)
    g, h, x = rng.integers(0, 60, n), rng.integers(0, 7, n), rng.normal(size=n)
    y = 2 * x + rng.normal(size=60)[g] + h + rng.normal(size=n)
    return pl.DataFrame({"y": y, "x": x + g / 30, "g": [f"é{i}" for i in g], "h": h * 1.0})


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.lists(st.integers(1, 40), min_size=1, max_size=4), st.booleans())
def test_the_sweep_equals_a_regression_on_dummies(seed, sizes, weighted):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, 200))
    codes = np.stack([rng.integers(0, size, n) for size in sizes])
    x, weights = rng.normal(size=(n, 3)), np.exp(rng.normal(size=n) * 2 * weighted)
    d, root = dummies(codes), np.sqrt(weights)[:, None]
    expected = x - d @ np.linalg.lstsq(d * root, x * root)[0]
    swept = Factors(codes, np.array(sizes)).sweep(x * [1, 1e-12, 1] + [0, 0, 1e6], weights)
    assert swept / [1, 1e-12, 1] == pytest.approx(expected, abs=1e-6)


def test_factors_linked_only_by_a_long_chain_settle():
    worker = np.repeat(np.arange(500), 4)
    codes = np.stack([worker, worker + np.tile([0, 0, 1, 1], 500)])
    x = np.random.default_rng(0).normal(size=2000)
    pairs = x.reshape(-1, 2)
    expected = (pairs - pairs.mean(axis=1, keepdims=True)).ravel()
    assert Factors(codes, np.array([500, 501])).sweep(x) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("held", [0, 10**6])
def test_a_fit_equals_one_with_dummies_and_what_the_effects_determine_is_aliased(held, monkeypatch):
    monkeypatch.setattr("modelsieve.stats.absorption._MOST_HELD_CELLS", held)
    monkeypatch.setattr("modelsieve.stats.linear.data.BLOCK_CELLS", 1)
    table = panel().with_columns(w=pl.col("x").abs() + 0.1)
    table = table.with_columns(age=1e9 + pl.col("h") * 0.37 - pl.col("g").rank("dense") * 0.11)
    spec, design = fill(table, False, absorb=["G", "h"], weights="w", cluster=False, time=False)
    assert (spec.absorb, spec.predictors) == (["g", "h"], ["x", "age"])
    solution = solve(reduce(design.data))
    whole = fill(table, False, predictors=["x", "g", {"factor": "h"}], weights="w")[1]
    expected = solve(reduce(whole.data))
    assert solution.kept.tolist() == [True, True, False]
    assert solution.coefficients[1] == pytest.approx(expected.coefficients[1], rel=1e-10)
    assert solution.rss == pytest.approx(expected.rss, rel=1e-10)
    assert solution.df - design.absorbed.df == expected.df
    assert design.absorbed.df_within(design.absorbed.codes[0]) == 6


def test_singletons_and_levels_with_no_events_drop_out_in_turn():
    table = {
        "y": [1, 2, 3, 0, 0, 4, 2, 5, 1],
        "x": [3.0, 1, 4, 1, 5, 9, 2, 6, 5],
        "g": list("abbccdddd"),
        "h": list("ppqqrqrrq"),
    }
    design = fill(table, absorb=["g", "h"], family="gaussian")[1]
    assert (design.rows.tolist(), design.absorbed.n_singletons) == ([3, 4, 5, 6, 7, 8], 3)
    design = fill(table, absorb=["g", "h"], family="poisson")[1]
    assert (design.rows.tolist(), design.absorbed.n_separated) == ([5, 6, 7, 8], 2)
    with pytest.raises(InputError, match="the absorbed effects alone fit 9"):
        fill({**table, "g": range(9)}, absorb=["g"])


def test_stored_effects_predict_as_dummies_do_and_an_unseen_level_is_average():
    table = panel()
    design = fill(table, False, absorb=["g", "h"])[1]
    absorbed, train = design.absorbed, np.arange(500)
    effects = absorbed.learn(design.y, 1.0 * (np.arange(design.n_rows) < 500))
    d = dummies(absorbed.codes)
    expected = d @ np.linalg.lstsq(d[train], design.y[train])[0]
    stored = absorbed.store(effects)
    stored = stored._replace(record=json.loads(json.dumps(stored.record)))
    offsets, _, warnings = stored.of(table.cast({"h": pl.Int64}), 1.0)
    assert (effects.mean + offsets, warnings) == (pytest.approx(expected), [])
    new = table[train].with_columns(g=pl.lit("new"))
    offsets, _, warnings = stored.of(new, 1.0)
    assert offsets.mean() == pytest.approx(0, abs=1e-9) and "'g' has the level 'new'" in warnings[0]
    seen, unseen = (stored.of(rows, 1.0)[1].mean() for rows in (table[train], new))
    assert seen == pytest.approx(67 / 500) and unseen > 0.5


def test_an_absorbed_factor_has_no_limit_on_its_levels():
    rng = np.random.default_rng(0)
    table = {
        "y": rng.normal(size=6000),
        "x": rng.normal(size=6000),
        "g": np.arange(6000) // 2 * 10**9,
    }
    assert fill(table, absorb=["g"])[1].absorbed.df == 2999
