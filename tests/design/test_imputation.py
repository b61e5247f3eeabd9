import numpy as np
import polars as pl
import pytest

from modelsieve.design import apply_encoding, left_out_warning, regression_design
from modelsieve.schemas.terms import Missing
from modelsieve.stats.imputation import (
    conditional_moments,
    conditional_variance,
    learn_moments,
)
from testbed.imputation import CASES, measure
from tests.support.designs import fill, restored


def gappy(n=400, share=0.15, seed=0):
    rng = np.random.default_rng(seed)
    a = rng.normal(size=n)
    b, c = a + rng.normal(size=n) / 3, np.exp(a / 2 + rng.normal(size=n) / 3)
    g = np.where(a > 0, "up", "down")
    table = pl.DataFrame({"y": a + rng.normal(size=n), "a": a, "b": b, "c": c, "g": g})
    return table.with_columns(
        pl.when(pl.Series(rng.random(n) > share)).then(name) for name in ("a", "c", "g")
    )


def test_conditional_moments_equal_the_textbook_formulas():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 6)) @ rng.normal(size=(6, 6)) * [1, 1e6, 1, 1e-6, 1, 1] + 1e3
    x[rng.random(x.shape) < 0.3] = np.nan
    x[5], x[7] = np.nan, x[6]
    moments, slopes = learn_moments(x), rng.normal(size=x.shape)
    means, variances = conditional_moments(moments, x)
    totals = conditional_variance(moments, x, slopes / moments.scale)
    r = moments.correlation
    for i, z in enumerate((x - moments.mean) / moments.scale):
        m = np.isnan(z)
        beta = np.linalg.solve(r[~m][:, ~m], r[~m][:, m])
        covariance = r[m][:, m] - r[m][:, ~m] @ beta
        assert (means[i] - moments.mean)[m] / moments.scale[m] == pytest.approx(
            z[~m] @ beta, abs=1e-6
        )
        assert variances[i, m] / moments.scale[m] ** 2 == pytest.approx(covariance.diagonal())
        assert totals[i] == pytest.approx(slopes[i, m] @ covariance @ slopes[i, m])


def test_moments_are_unbiased_where_another_column_decides_what_is_missing():
    x = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 5000)
    x[x[:, 0] > 0.5, 1] = np.nan
    moments = learn_moments(x)
    assert [moments.mean[1], moments.correlation[0, 1]] == pytest.approx([0, 0.8], abs=0.04)


@pytest.mark.parametrize(
    ("share", "searching", "asked", "missing"),
    [
        (0.01, True, "auto", "drop"),
        (0.05, True, "auto", "impute"),
        (0.2, False, "auto", "drop"),
        (0.2, True, "drop", "drop"),
        (0.01, False, "impute", "impute"),
    ],
)
def test_auto_imputes_only_in_a_search_that_would_lose_many_rows(share, searching, asked, missing):
    table = gappy(share=share)
    spec, design = fill(table, searching, missing=asked)
    incomplete = len(table) - len(table.drop_nulls())
    assert spec.missing == missing
    assert (design.n_dropped, design.n_imputed)[missing == "impute"] == incomplete
    assert np.isfinite(design.x).all()


def test_each_pattern_of_gaps_gets_one_indicator_and_a_factor_a_level():
    table = gappy().with_columns(twin=pl.col("a") ** 3, y=pl.col("y").shift())
    spec, design = fill(table)
    assert spec.predictors[-2:] == [Missing(missing="a"), Missing(missing="c")]
    assert design.encoding.names[3:5] == ["g[up]", "g[(missing)]"]
    assert design.x[:, -2].tolist() == table["a"].is_null().to_list()[1:]


def test_neither_the_response_nor_test_rows_reach_the_imputation():
    table, train = gappy(), np.arange(300)
    terms = [{"spline": "a"}, "b", {"log": "c"}, "g"]
    design = fill(table, predictors=terms)[1]
    other = table.with_columns(
        y=-pl.col("y").reverse(),
        a=pl.when(pl.int_range(400) < 300).then("a").otherwise(pl.col("a") * 9),
    )
    changed = fill(other, predictors=terms)[1]
    assert design.learns
    assert design.relearnt(train).x[train] == pytest.approx(changed.relearnt(train).x[train])
    assert design.x[train] != pytest.approx(changed.x[train])


def test_a_stored_subset_predicts_every_row_alone_or_together():
    table = gappy()
    terms = ["a", {"power": "a"}, {"log": "c"}, {"interact": ["a", "g"]}, {"spline": "c"}, "b"]
    design = fill(table, predictors=terms)[1]
    chosen = design.subset([0, 1, 2, 3, 4])
    encoding = restored(chosen.encoding)
    assert chosen.x == pytest.approx(design.x[:, : chosen.n_columns])
    assert apply_encoding(encoding, table).x == pytest.approx(chosen.x)
    for row in np.flatnonzero(design.imputed_rows)[:20].tolist():
        alone = pl.DataFrame([table.row(row, named=True)])
        assert apply_encoding(encoding, alone).x[0] == pytest.approx(chosen.x[row])
    assert np.isfinite(apply_encoding(encoding, table.drop("b")).x).all()
    new = apply_encoding(
        restored(design.subset([5]).encoding), pl.DataFrame({"b": [None], "a": [2]})
    )
    assert new.x[0, 0] == pytest.approx(2, abs=0.2)
    assert new.imputation_variance(np.array([3.0]))[0] == pytest.approx(1, abs=0.35)


def test_an_imputed_square_or_log_is_unbiased_with_the_variance_claimed():
    whole, table = gappy(20_000, 0), gappy(20_000, 0.3)
    terms = [{"power": "a"}, "c", {"log": "c"}, "b"]
    truth, design = fill(whole, predictors=terms)[1], fill(table, predictors=terms)[1]
    errors = design.x[:, :4] - truth.x
    assert errors.mean(axis=0) == pytest.approx(0, abs=0.01)
    slopes = np.array([1.0, 1, 1, 5, 0, 0])
    claimed = design.imputation_variance(slopes).mean()
    assert claimed == pytest.approx(np.mean((errors @ slopes[:4]) ** 2), rel=0.15)


def test_more_columns_than_rows_are_imputed_better_than_by_their_means():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 3)) @ rng.normal(size=(3, 400)) + rng.normal(size=(60, 400))
    gaps = rng.random(x.shape) < 0.05
    table = (
        pl.from_numpy(np.where(gaps, np.nan, x)).fill_nan(None).with_columns(y=rng.normal(size=60))
    )
    filled = fill(table)[1].x[:, :400]
    assert np.mean((filled - x)[gaps] ** 2) < 0.5 * x.var()


def test_intervals_cover_after_imputation():
    coverage, neighbours, prediction = measure(*next(iter(CASES.values())), replicates=60)
    assert 0.92 < coverage < 0.985 and 0.92 < neighbours < 0.985 and 0.92 < prediction < 0.98


def test_columns_left_out_are_named_and_sparse_ones_serve_when_imputing():
    rng = np.random.default_rng(0)
    left = rng.random(100) < 0.4
    table = {
        "y": left,
        "x": rng.normal(size=100),
        "fence": ["wood", "wire", None, None, None] * 20,
        "pool": [1.0, 2.0] + [None] * 98,
        "name": [f"n{i}" for i in range(100)],
        "one": [1] * 100,
        "why": [["price", "moved"][i % 2] if gone else None for i, gone in enumerate(left)],
    }
    spec, design = fill(table)
    assert spec.predictors == ["x", "fence"]
    assert list(design.left_out) == ["pool", "name", "one", "why"]
    assert "'one' (constant)" in left_out_warning(design)[0]
    assert fill(table, searching=False)[1].left_out["fence"] == "mostly empty"
    assert not fill(table, predictors=["fence"])[1].left_out


def test_fewer_terms_get_all_the_rows_that_they_have():
    table = gappy()
    spec = fill(table, searching=False)[0]
    assert regression_design(spec.model_copy(update={"predictors": ["b"]}), table).n_rows == 400
