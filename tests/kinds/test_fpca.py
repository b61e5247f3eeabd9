import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from modelsieve.errors import InputError
from testbed.curves import LONG, long_table, small_truth, wide_source, wide_table
from tests.support.analysis import checked, example, result, run


def wide(grid, curves, **source):
    return {"kind": "fpca", "curves": wide_source(grid, **source)}, wide_table(curves)


def long(grid, curves, **source):
    return {"kind": "fpca", "curves": LONG | source}, long_table(grid, curves)


def scores_of(outcome):
    return outcome.tables["scores"][:, 1:].to_numpy()


def exact_sample(grid, n=30):
    """Curves whose sample eigenvalues are 9, 4 and 1, with their eigenfunctions and scores."""
    raw = np.random.default_rng(0).normal(size=(n, 3))
    scores = np.linalg.qr(raw - raw.mean(axis=0))[0] * np.sqrt(n - 1) * [3, 2, 1]
    functions = np.sqrt(2) * np.sin(np.pi * np.outer([1, 2, 3], grid))
    return np.exp(grid) + scores @ functions, functions, scores


@pytest.mark.parametrize("grid", [np.linspace(0, 1, 20), np.linspace(0, 1, 300) ** 2])
def test_matches_the_closed_form_on_even_and_uneven_grids(grid):
    curves, functions, scores = exact_sample(grid)
    outcome = run(*wide(grid, curves))
    found = outcome.result
    assert found.eigenvalues == pytest.approx([9, 4, 1], rel=1e-4)
    assert found.explained == pytest.approx(np.array([9, 4, 1]) / 14, rel=1e-4)
    assert np.array(found.eigenfunctions) == pytest.approx(functions, abs=1e-3)
    assert scores_of(outcome) == pytest.approx(scores, abs=1e-3)
    assert found.mean == pytest.approx(np.exp(grid)) and found.noise_variance == 0
    assert "shrank from 20 to 3" in outcome.warnings[0]


def test_matches_a_direct_svd_down_to_the_twentieth_component():
    meats = example("meats")
    found = result({"kind": "fpca", "curves": {"first": "x_001", "last": "x_100"}}, meats)
    x, weights = meats[:, :100].to_numpy(), np.r_[0.5, np.ones(98), 0.5]
    values = np.linalg.svd((x - x.mean(axis=0)) * weights**0.5, compute_uv=False) ** 2 / 214
    assert found["eigenvalues"] == pytest.approx(values[:20], rel=1e-5, abs=0)
    functions = np.array(found["eigenfunctions"])
    assert functions * weights @ functions.T == pytest.approx(np.eye(20), abs=1e-9)


@given(st.integers(0, 10**6))
def test_a_grid_twice_as_dense_gives_the_same_components_and_signs(seed):
    truth = small_truth(points=201, noise_variance=1e-4)
    curves = truth.draw(40, np.random.default_rng(seed))[0]
    fine, coarse = run(*wide(truth.grid, curves)), run(*wide(truth.grid[::2], curves[:, ::2]))
    assert fine.result.eigenvalues[:5] == pytest.approx(coarse.result.eigenvalues[:5], rel=0.01)
    assert scores_of(fine)[:, :5] == pytest.approx(scores_of(coarse)[:, :5], abs=0.05)


def test_estimates_the_noise_on_an_uneven_grid():
    rng = np.random.default_rng(1)
    grid = np.sort(rng.random(60))
    curves = exact_sample(grid, 200)[0] + rng.normal(0, 0.3, (200, 60))
    assert run(*wide(grid, curves)).result.noise_variance == pytest.approx(0.09, rel=0.06)


def test_the_table_s_form_and_order_change_nothing():
    grid = np.linspace(0, 1, 12) ** 2
    curves, mixed = exact_sample(grid)[0], np.random.default_rng(2).permutation(12)
    expected = run(*wide(grid, curves))
    assert run(*wide(grid[mixed], curves[:, mixed])).result == expected.result
    spec, table = long(grid, curves)
    shuffled = run(spec, table.sample(fraction=1, shuffle=True, seed=1))
    assert shuffled.result.eigenvalues == pytest.approx(expected.result.eigenvalues)
    order = [int(name[1:]) for name in shuffled.tables["scores"]["id"]]
    assert scores_of(shuffled) == pytest.approx(scores_of(expected)[order])


def test_the_short_forms_are_written_out():
    spec = {"kind": "fpca", "curves": {"first": "X_001 ", "last": "x_003", "span": [10, 20]}}
    filled = checked(spec, example("meats"))[1]
    assert (filled.curves.columns, filled.curves.grid) == (
        ["x_001", "x_002", "x_003"],
        [10, 15, 20],
    )
    assert checked(filled.model_dump(), example("meats"))[1] == filled


def test_a_few_gaps_leave_even_small_components_intact():
    x, grid = example("meats")[:, :100].to_numpy(), np.arange(100.0)
    gappy = np.where(np.random.default_rng(3).random(x.shape) < 0.1, np.nan, x)
    whole, filled = run(*wide(grid, x)), run(*wide(grid, gappy))
    assert filled.result.estimator == "filled"
    assert filled.result.eigenvalues[:15] == pytest.approx(
        whole.result.eigenvalues[:15], rel=0.03, abs=0
    )
    for a, b in zip(scores_of(whole).T[:15], scores_of(filled).T, strict=False):
        assert abs(np.corrcoef(a, b)[0, 1]) > 0.99


@pytest.mark.parametrize(("readings", "noise"), [(4, 0.5), (8, 0.1), (40, 0.5)])
def test_sparse_scores_are_nearly_as_good_as_those_from_the_true_model(readings, noise):
    rng, n, sd = np.random.default_rng(readings), 400, np.array([3.0, 2, 1])
    t, scores = rng.random((n, readings)), rng.normal(size=(n, 3)) * sd
    functions = np.sqrt(2) * np.sin(np.pi * t[..., None] * [1, 2, 3])
    deviations = np.matvec(functions, scores) + rng.normal(0, noise, t.shape)
    table = {
        "who": np.arange(n).repeat(readings),
        "when": t.ravel(),
        "x": (np.exp(t) + deviations).ravel(),
    }
    outcome = run({"kind": "fpca", "curves": LONG}, table)
    found, grid = outcome.result, np.array(outcome.result.grid)
    assert found.estimator == "pace"
    assert found.eigenvalues[:3] == pytest.approx(scores.var(axis=0), rel=0.2)
    assert found.noise_variance == pytest.approx(noise**2, rel=0.35)

    true = np.sqrt(2) * np.sin(np.pi * np.outer([1, 2, 3], grid))
    precision = functions.mT @ functions + np.diag(noise**2 / sd**2)
    best = np.linalg.solve(precision, functions.mT @ deviations[..., None])[..., 0]
    ours = found.mean + scores_of(outcome) @ np.array(found.eigenfunctions) - np.exp(grid)
    assert np.std(ours - scores @ true) < 1.15 * np.std((best - scores) @ true)


@pytest.mark.parametrize("form", [wide, long])
@pytest.mark.parametrize("gaps", [False, True])
def test_derivatives_are_exact_for_parabolas(form, gaps):
    rng, grid = np.random.default_rng(4), np.linspace(1, 2, 9) ** 2
    a = rng.normal(size=(20, 1))
    curves = a * grid**2 + grid
    if gaps:
        curves[0, 4] = np.nan
    slopes = run(*form(grid, curves, transform="derivative")).result
    bends = run(*form(grid, curves, transform="second_derivative")).result
    assert slopes.mean == pytest.approx(2 * a.mean() * grid + 1, abs=1e-4)
    assert bends.mean == pytest.approx(np.full(9, 2 * a.mean()), abs=1e-4)


@pytest.mark.parametrize("form", [wide, long])
def test_log_and_log_hazard(form):
    edges, shares = np.array([0.0, 5, 15, 40]), np.array([[10.0, 20, 30, 40], [2, 1, 1, 1]])
    hazards = [[10 / 100 / 5, 20 / 90 / 10, 30 / 70 / 25], [2 / 5 / 5, 1 / 3 / 10, 1 / 2 / 25]]
    found = run(*form(edges, shares, transform="log_hazard")).result
    assert found.grid == [0, 5, 15] and found.mean == pytest.approx(np.log(hazards).mean(axis=0))
    logged = run(*form(edges, shares, transform="log")).result
    assert logged.mean == pytest.approx(np.log(shares).mean(axis=0))


def test_a_curve_that_lacks_a_band_has_no_hazard():
    shares = np.random.default_rng(5).random((6, 4))
    shares[2, 1] = np.nan
    outcome = run(*wide(np.arange(4), shares, transform="log_hazard"))
    assert outcome.tables["scores"]["row"].to_list() == [1, 2, 4, 5, 6]
    assert "lacking a band" in outcome.warnings[0]


def test_repeated_readings_are_averaged_and_dates_count_days():
    grid = np.arange(5.0)
    curves = np.random.default_rng(6).normal(size=(8, 5))
    spec, table = long(grid, curves)
    both = pl.concat([table, table.with_columns(pl.col("x") + 2)])
    outcome = run(spec, both.with_columns(pl.col("when").cast(pl.Int32).cast(pl.Date)))
    assert outcome.result.grid == grid.tolist()
    assert outcome.result.mean == pytest.approx(curves.mean(axis=0) + 1)
    assert "row 41 does row 1" in outcome.warnings[0]


def test_any_text_can_name_a_column():
    names = ["^a$", "*", 'a"b', "公路里程(万公里)"]
    table = dict(zip(names, np.random.default_rng(7).normal(size=(4, 9)), strict=True))
    assert result({"kind": "fpca", "curves": {"columns": names}}, table)["components"] == 4
    table = dict(zip(names, [[1, 1, 2, 2, 3, 3], [0, 1] * 3, [1, 2, 4, 3, 9, 5]], strict=False))
    source = dict(zip(LONG, names, strict=False))
    assert result({"kind": "fpca", "curves": source}, table)["n_curves"] == 3


TABLE = {
    "a": [1.0, 2, 4],
    "b": [2.0, 0, 1],
    "c": [3.0, 1, 1],
    "w": ["1", "?", "2"],
    "big": [1.0, 1e308, 2.0],
    "same": [0.1] * 3,
    "too": [0.7] * 3,
}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"columns": ["a", "bb"]}, "curves.columns: there is no column 'bb'"),
        ({"columns": ["a", "a"]}, "'a' is there twice"),
        ({"columns": ["a", "w"]}, "row 2 holds '\\?'"),
        ({"columns": ["a", "big"]}, "'big' holds 1e\\+308 in row 2"),
        ({"columns": ["same", "too"]}, "do not differ"),
        ({"columns": ["a", "b"], "grid": [1, 2, 3]}, "3 points for 2 columns"),
        ({"columns": ["a", "b", "c"], "grid": [1, 2, 1]}, "'a' and 'c' are both at 1"),
        ({"columns": ["a", "b"], "grid": [0, 1e-300]}, "too close"),
        ({"first": "c", "last": "a"}, "must come after"),
        ({"columns": ["a", "b"], "transform": "log"}, "'b' holds 0 in row 2"),
        ({"columns": ["a", "b"], "transform": "derivative"}, "too few"),
        (
            {"first": "a", "last": "c", "span": [0, 10], "transform": "log_hazard"},
            "row 2, the band from 5",
        ),
        ({"id": "a", "t": "b", "value": "c"}, "two or more readings"),
        ({"id": "same", "t": "b", "value": "c"}, "too few"),
        ({"id": "a", "t": "b", "value": "b"}, "three different"),
    ],
)
def test_bad_curves_are_refused_at_submission(source, message):
    with pytest.raises(InputError, match=message):
        checked({"kind": "fpca", "curves": source}, TABLE)


@pytest.mark.parametrize("source", [{}, {"first": "a"}, {"columns": ["a", "b"], "id": "c"}])
def test_a_source_has_exactly_one_form(source):
    with pytest.raises(ValidationError, match="a row per reading"):
        checked({"kind": "fpca", "curves": source}, TABLE)


def named(names):
    values = np.random.default_rng(0).normal(size=(12, len(names)))
    return {"kind": "fpca", "curves": {"columns": names}}, pl.DataFrame(values, names, orient="row")


@pytest.mark.parametrize("pattern", ["nir_{}", "{}", "{}nm", "x{}"])
@pytest.mark.parametrize("strays", [["octane"], ["xylose", "c18"]])
def test_a_few_names_unlike_the_rest_are_refused_unless_the_grid_is_given(pattern, strays):
    spec, table = named([*strays, *map(pattern.format, range(900, 920, 2))])
    for curves in (spec["curves"], {"first": strays[0], "last": table.columns[-1]}):
        with pytest.raises(
            InputError, match=f"'{strays[-1]}' (is|are) not named like the other 10"
        ):
            checked(spec | {"curves": curves}, table)
    assert checked(spec | {"curves": spec["curves"] | {"span": [0, 1]}}, table)


@pytest.mark.parametrize(
    "names",
    [
        ["age_under_5", "age_5_9", "age_10_14", "age_15_19", "age_20_plus"],
        ["lag_-1", "lag_0", "lag_1", "lag_2", "Lag 3"],
        ["jan", "feb", "mar", "apr", "may"],
        ["jan_20", "feb_20", "mar_20", "apr_20", "jan_21"],
    ],
)
def test_names_that_go_together_are_not_refused(names):
    assert checked(*named(names))[1].curves.columns == names


def test_a_column_of_names_or_else_of_ids_labels_the_curves():
    spec, table = named(["x1", "x2", "x3"])
    table = table.with_columns(region=pl.lit("north"))
    assert checked(spec, table)[1].curves.label is None
    table = table.with_row_index("No", 1)
    assert checked(spec, table)[1].curves.label == "No"
    table = table.with_columns(station=pl.format("S{}", "No"))
    assert run(spec, table).tables["scores"]["label"].equals(table["station"])
