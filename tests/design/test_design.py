import tracemalloc

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelsieve.design import Encoding, apply_encoding, build_design, find_terms, unseen_warnings
from modelsieve.errors import InputError
from modelsieve.schemas.terms import Factor, Interaction, Log, Power, Spline
from modelsieve.stats.linear.least_squares import reduce
from tests.support.designs import fill, restored

TABLE = pl.DataFrame(
    {
        "y": [1, 2, 3, 4, None, 6],
        "x": [1.0, None, 3, 4, 5, 6],
        "g": ["b", "gone", "a", "c", "a", "b"],
        "k": [10.0, 2, 2, 10, 2, 2],
    }
)
TERMS = ["x", "g", Factor(factor="k"), Interaction(interact=["x", "g"])]


def test_rows_are_dropped_once_and_levels_come_from_those_left():
    design = build_design(TABLE, "y", TERMS)
    assert (design.rows.tolist(), design.n_dropped) == ([0, 2, 3, 5], 2)
    assert design.encoding.names == ["x", "g[b]", "g[c]", "k[10]", "x:g[b]", "x:g[c]"]
    assert design.encoding.owners.tolist() == [0, 1, 1, 2, 3, 3]
    assert design.encoding.parents == [[], [], [], [0, 1]]
    assert design.x.tolist() == [
        [1, 1, 0, 1, 1, 0],
        [3, 0, 0, 0, 0, 0],
        [4, 0, 1, 1, 0, 4],
        [6, 1, 0, 0, 6, 0],
    ]


def test_a_stored_encoding_rebuilds_the_same_columns():
    design = build_design(TABLE, "y", TERMS)
    stored = restored(design.encoding)
    assert apply_encoding(stored, TABLE[3]).x.tolist() == design.x[2:3].tolist()


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("main", [[], ["g"], ["g", "h"]])
def test_an_interaction_of_factors_spans_every_cell(main, intercept):
    table = pl.DataFrame({"g": list("aaabbb"), "h": list("pqrpqr")})
    x = build_design(table, None, [*main, Interaction(interact=["g", "h"])], intercept=intercept).x
    assert np.linalg.matrix_rank(np.column_stack([np.full(6, intercept), x])) == 6


def test_terms_are_found_by_label_or_in_any_spelling():
    terms = [*TERMS, Log(log="x")]
    assert find_terms(TABLE, terms, ["log(x)", Interaction(interact=["G", "x"])], "keep") == [3, 4]
    with pytest.raises(InputError, match="keep: 'y' is not among the predictors"):
        find_terms(TABLE, terms, ["y"], "keep")


def test_a_tall_table_is_never_copied_whole():
    table = pl.from_numpy(np.random.default_rng(0).normal(size=(40, 200_000)), orient="col")
    tracemalloc.start()
    reduce(build_design(table, table.columns[0], table.columns[1:]).data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.estimated_size() / 3


def test_a_power_needs_its_lower_powers_also_in_an_interaction():
    square, cube = Power(power="x", degree=2), Power(power="x", degree=3)
    terms = ["x", square, cube, "g", *[Interaction(interact=[t, "g"]) for t in ("x", square)]]
    parents = build_design(TABLE, "y", terms).encoding.parents
    assert parents == [[], [0], [0, 1], [], [0, 3], [0, 1, 3, 4]]


def test_an_unseen_level_is_the_average_of_the_training_rows():
    design = build_design(TABLE, "y", TERMS)
    rows = pl.DataFrame({"x": [2.0, 2.0], "g": ["b", "new"], "k": [2, 2]})
    new = apply_encoding(restored(design.encoding), rows)
    assert new.x.tolist() == [[2, 1, 0, 0, 2, 0], [2, 0.5, 0.25, 0, 1, 0.5]]
    assert "'g' has the level 'new'" in unseen_warnings(new)[0]
    first = {
        k: v for k, v in design.encoding.to_json().items() if k in ("labels", "terms", "intercept")
    }
    assert apply_encoding(Encoding.from_json(first), rows).x[1, 1:3] == pytest.approx(1 / 3)


def test_a_spline_is_one_term_that_follows_a_curve_and_goes_on_straight():
    x = np.linspace(0, 6, 200)
    design = build_design(pl.DataFrame({"x": x}), None, [Spline(spline="x", df=6)])
    assert (design.labels, design.encoding.names[-1]) == (("spline(x)",), "spline(x)[6]")
    basis = np.column_stack([np.ones(200), design.x])
    assert basis @ np.linalg.lstsq(basis, np.sin(x))[0] == pytest.approx(np.sin(x), abs=0.03)
    beyond = apply_encoding(restored(design.encoding), pl.DataFrame({"x": [7, 8, 9]})).x
    assert np.diff(beyond, 2, axis=0) == pytest.approx(0, abs=1e-12)
    assert design.relearnt(np.arange(100)).encoding.terms[0][0].knots[-1] == x[99]


@st.composite
def awkward_jobs(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.sampled_from([0, 1, 3, 12, 60]))
    days = np.datetime64("2020-01-01") + rng.integers(0, 30, n)
    kinds = [
        rng.normal(size=n) * 10.0 ** draw(st.sampled_from([0, 50, -50])),
        rng.poisson(2, n),
        rng.integers(1, 3, n).astype(np.uint8),
        rng.random(n) < 0.5,
        rng.choice(["a", "b", "(missing)"], n),
        np.arange(n) // 3,
        np.arange(n) + 1990.0,
        np.ones(n),
        days,
    ]
    names = ["y", "x", "^z$", "subject", "year"]
    table = pl.DataFrame(
        pl.Series("c", kinds[draw(st.integers(0, 8))])
        .scatter(
            np.flatnonzero(rng.random(n) < draw(st.sampled_from([0, 0, 0, 0.03, 0.4, 1]))), None
        )
        .alias(name)
        for name in names
    )
    name = st.sampled_from(names[1:])
    simple = name | st.dictionaries(
        st.sampled_from(["log", "power", "factor", "spline", "missing"]),
        name,
        min_size=1,
        max_size=1,
    )
    term = simple | st.fixed_dictionaries({"interact": st.lists(simple, min_size=2, max_size=2)})
    options = {
        "predictors": st.lists(term, max_size=3),
        "family": st.sampled_from(["gaussian", "binomial", "poisson", "gamma"]),
        "missing": st.sampled_from(["drop", "impute"]),
        "absorb": st.lists(name, max_size=2),
        **dict.fromkeys(["weights", "trials", "exposure", "cluster", "time"], name),
    }
    chosen = draw(st.lists(st.sampled_from(list(options)), max_size=3))
    return table, draw(st.booleans()), {field: draw(options[field]) for field in chosen}


@settings(max_examples=250, derandomize=True, deadline=None)
@given(awkward_jobs())
def test_any_small_table_is_refused_or_gives_a_finite_design_that_can_be_stored(job):
    table, searching, fields = job
    try:
        design = fill(table, searching, **fields)[1]
    except InputError:
        return
    assert np.isfinite(reduce(design.data).r).all()
    again = apply_encoding(restored(design.encoding), table[design.rows])
    assert again.x == pytest.approx(design.x) and not again.unseen
    assert np.isfinite(design.relearnt(np.arange(2)).x).all()
    assert np.isfinite(design.imputation_variance(np.ones(design.n_columns))).all()


def test_a_wide_tables_columns_are_read_together_on_any_rows():
    x = np.random.default_rng(0).normal(size=(600, 120)).round(1)
    x[:, 3] = np.arange(600)
    table = pl.from_numpy(x).rename({"column_5": "^.*$"}).cast({"column_3": pl.Int64})
    rows, out = np.arange(5, 600, 3), np.empty((20, 120))
    design = build_design(table, None, table.columns, rows=rows)
    design.fill(out, slice(7, 27))
    assert np.array_equal(design.x, x[rows]) and np.array_equal(out, x[rows[7:27]])
