import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.decomposition import PCA

from modelsieve.errors import InputError
from modelsieve.kinds.index import outcome as index
from modelsieve.stats.screening.ranks import ranks_of
from tests.support.analysis import checked, example, result, run

NAMES = ["gsp", "emp", "pc", "hwy", "unemp"]
STATES = example("states")
X = STATES.select(NAMES).to_numpy()
SPEC = {"kind": "index", "indicators": NAMES, "label": "state", "period": "year"}
SMALL = {"name": list("wxyz"), "a": [1.0, 2, 4, 9], "b": [5.0, 3, 4, 1]}
METHODS = ["cv_weights", "entropy", "global_pca", "equal"]


def scores(found):
    return np.array([line["score"] for line in found["scores"]])


@pytest.mark.parametrize(
    ("normalize", "z"),
    [("mean", X / X.mean(0)), ("initial", X / X[0]), ("minmax", (X - X.min(0)) / np.ptp(X, 0))],
)
def test_weights_by_variation_and_by_entropy(normalize, z):
    divergence = 1 - stats.entropy(z) / np.log(len(z))
    for method, raw in (("cv_weights", stats.variation(z)), ("entropy", divergence)):
        found = result({**SPEC, "method": method, "normalize": normalize}, STATES)
        assert_allclose(list(found["weights"].values()), raw / raw.sum())
        assert_allclose(scores(found), z @ raw / raw.sum())


@pytest.mark.parametrize("rows", [slice(None), slice(0, 68, 17)])
def test_global_pca_is_that_of_scikit_learn_also_with_more_indicators_than_rows(rows):
    found = result({**SPEC, "method": "global_pca", "variance": 0.95}, STATES[rows])
    z = stats.zscore(X[rows], ddof=1)
    pca = PCA(0.95).fit(z)
    vectors = pca.components_.T * np.sign(pca.components_.sum(axis=1))
    values = pca.explained_variance_
    assert found["components"] == len(values)
    assert_allclose(found["explained"][: len(values)], pca.explained_variance_ratio_)
    assert_allclose(list(found["loadings"].values()), vectors * np.sqrt(values))
    assert_allclose(scores(found), z @ vectors @ values / values.sum())
    assert (found["kmo"] is None) == (len(z) < len(NAMES))


def test_kmo_and_bartlett_follow_from_partial_correlations_and_the_determinant():
    found, r = result({**SPEC, "method": "global_pca"}, STATES), np.corrcoef(X.T)

    def partial(i, j):
        others = np.column_stack([np.ones(len(X)), np.delete(X, [i, j], axis=1)])
        left = X[:, [i, j]] - others @ np.linalg.lstsq(others, X[:, [i, j]])[0]
        return np.corrcoef(left.T)[0, 1]

    pairs = [(i, j) for i in range(5) for j in range(i)]
    plain, partials = sum(r[p] ** 2 for p in pairs), sum(partial(*p) ** 2 for p in pairs)
    assert found["kmo"] == pytest.approx(plain / (plain + partials))
    assert found["bartlett"]["chi_square"] == pytest.approx(-812.5 * np.log(np.linalg.det(r)))
    assert found["bartlett"]["df"] == 10


def test_ranks_are_overall_and_within_each_period():
    lines = pl.DataFrame(result(SPEC, STATES)["scores"])
    assert lines["rank"].to_list() == stats.rankdata(-lines["score"].to_numpy(), "min").tolist()
    assert set(lines.filter(period_rank=1)["label"]) == {"CALIFORNIA"}


@given(st.sampled_from(METHODS), st.sampled_from([1e-300, 1e-12, 1e12, 1e307]))
def test_the_units_of_a_column_change_nothing(method, scale):
    spec = {"kind": "index", "method": method}
    scaled = result(spec, {**SMALL, "a": np.array(SMALL["a"]) * scale})
    assert_allclose(scores(scaled), scores(result(spec, SMALL)), atol=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_lower_is_better_reverses_and_a_constant_is_set_aside(method):
    spec = {"kind": "index", "method": method, "lower_is_better": ["b"]}
    found = result(spec, {**SMALL, "c": [0.1, 0.1, 0.3 - 0.2, 0.1]})
    assert found["dropped_reasons"] == {"c": "it is constant"}
    mirrored = result({**spec, "lower_is_better": []}, {**SMALL, "b": [1.0, 3, 2, 5]})
    assert_allclose(scores(found), scores(mirrored))


def test_negative_data_gets_minmax_unless_another_rule_was_named():
    table = {**SMALL, "b": [5.0, -3, 4, 1]}
    outcome = run({"kind": "index"}, table)
    assert outcome.result.normalize == "minmax"
    assert "'b' holds -3 in row 2" in outcome.warnings[0]
    assert not run({"kind": "index", "normalize": "minmax"}, table).warnings
    with pytest.raises(InputError, match=r"^normalize: .*'b' holds -3 in row 2"):
        checked({"kind": "index", "normalize": "mean"}, table)


def test_a_missing_cell_is_named_or_dropped_as_asked():
    table = {**SMALL, "b": [5.0, 3, None, 1]}
    with pytest.raises(InputError, match="'b' is empty in row 3"):
        checked({"kind": "index"}, table)
    by_row = result({"kind": "index", "missing": "drop_rows"}, table)
    assert [line["label"] for line in by_row["scores"]] == ["w", "x", "z"]
    assert result({"kind": "index", "missing": "drop_indicators"}, table)["weights"] == {"a": 1}


def test_initial_is_the_earliest_period_however_the_rows_are_sorted():
    table = pl.DataFrame({**SMALL, "name": [f"{year}年" for year in range(2001, 2005)]})
    spec = {"kind": "index", "normalize": "initial"}
    assert result(spec, table.reverse())["scores"] == result(spec, table)["scores"][::-1]


def test_a_long_result_keeps_the_best_rows_and_the_table_all(monkeypatch):
    monkeypatch.setattr(index, "MOST_SCORES", 10)
    outcome = run(SPEC, STATES)
    assert sorted(line.rank for line in outcome.result.scores) == list(range(1, 11))
    assert outcome.tables["scores"].height == 816


@pytest.mark.parametrize(
    ("spec", "table", "message"),
    [
        (SPEC, pl.concat([STATES, STATES[3]]), "rows 4 and 817 are both 'ALABAMA' in period 1973"),
        ({"indicators": ["a", "A"]}, SMALL, "'a' is listed twice"),
        ({"indicators": ["name"]}, SMALL, "'name' is text"),
        ({"indicators": ["a"], "lower_is_better": ["b"]}, SMALL, "'b' is not among"),
        ({"method": "given"}, SMALL, "weights: method given needs them"),
        ({"method": "entropy", "weights": {"a": 1}}, SMALL, "entropy makes its own"),
        ({"indicators": ["a", "b"], "weights": {"a": 1}}, SMALL, "there is none for 'b'"),
        ({"indicators": ["a"], "weights": {"a": 1, "b": 1}}, SMALL, "weights: 'b' is not among"),
        ({"weights": {"aa": 1}}, SMALL, "weights: there is no column 'aa'"),
        ({"weights": {"a": 0, "c": 1}}, {**SMALL, "c": [1] * 4}, "all 0"),
        ({}, {"a": [1.0]}, "2 rows with values are needed"),
        ({}, {"a": [1.0, 1.0]}, "'a', for one, because it is constant"),
        ({}, {"name": ["x", "y"]}, "no numeric column"),
    ],
)
def test_refusals_name_their_cause(spec, table, message):
    with pytest.raises(InputError, match=message):
        checked({"kind": "index", **spec}, table)


@pytest.mark.parametrize("keys", [["state", "year"], ["year", "state"]])
def test_a_panels_year_is_its_period_and_no_default_indicator(keys):
    assert result({"kind": "index"}, STATES.select(*keys, *NAMES)) == result(SPEC, STATES)


def test_years_that_are_no_key_stay_an_indicator():
    table = {"name": list("aaabb"), "founded": [1990, 1990, 1991, 1992, 1993], "x": [1, 2, 4, 3, 5]}
    filled = checked({"kind": "index"}, table)[1]
    assert (filled.period, filled.indicators) == (None, ["founded", "x"])


def test_equal_and_given_weights():
    z = X / X.mean(0)
    assert_allclose(scores(result({**SPEC, "method": "equal"}, STATES)), z.mean(axis=1))
    spec = {"kind": "index", "weights": {"EMP": 30, "gsp": 10, "pc": 0}}
    found, filled = result(spec, STATES), checked(spec, STATES)[1]
    assert (filled.method, filled.indicators) == ("given", ["emp", "gsp", "pc"])
    assert (filled.label, filled.period) == ("state", "year")
    assert found["weights"] == {"emp": 0.75, "gsp": 0.25, "pc": 0}
    assert_allclose(scores(found), z[:, :2] @ [0.25, 0.75])


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 3)), min_size=1, max_size=30))
def test_ties_share_the_better_rank_overall_and_within_periods(pairs):
    values, periods = np.array(pairs).T
    overall, within = ranks_of(values / 10, periods)
    above = values[:, None] < values
    assert (overall == 1 + above.sum(axis=1)).all()
    assert (within == 1 + (above & (periods[:, None] == periods)).sum(axis=1)).all()


def random_panel(seed):
    x = np.random.default_rng(seed).lognormal(0, 0.5, (24, 4))
    keys = {"unit": list("abcdefgh") * 3, "year": np.repeat([2001, 2002, 2003], 8)}
    return pl.DataFrame(keys | dict(zip("pqrs", x.T, strict=True)))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(3))
def test_a_ranks_range_is_that_of_the_index_run_again_in_each_other_way(method, seed):
    table = random_panel(seed)
    spec = {"kind": "index", "method": method, "label": "unit", "period": "year", "weight_noise": 0}
    found, x = result(spec, table), table.select(list("pqrs")).to_numpy()
    fewer = [scores(result(spec, table.drop(name))) for name in "pqrs"]
    weights, minmax = np.array(list(found["weights"].values())), (x - x.min(0)) / np.ptp(x, 0)
    others = [scores(result({**spec, "normalize": "minmax"}, table)), stats.zscore(x) @ weights]
    if method == "global_pca":
        others += [minmax @ weights, x / x.mean(0) @ weights]
    variants, lines = -np.array([scores(found), *fewer, *others]), pl.DataFrame(found["scores"])
    within = stats.rankdata(variants.reshape(-1, 3, 8), axis=2).reshape(-1, 24)
    for name, ranks in (("rank", stats.rankdata(variants, axis=1)), ("period_rank", within)):
        assert lines[f"{name}_lower"].to_list() == ranks.min(axis=0).tolist()
        assert lines[f"{name}_upper"].to_list() == ranks.max(axis=0).tolist()
    shifts = [line["rank_shift"] for line in found["influence"].values()]
    assert_allclose(shifts, np.abs(within[1:5] - within[0]).mean(axis=1))


def test_perturbed_weights_widen_the_ranges_but_a_row_best_at_everything_stays_first():
    table = random_panel(0).drop("unit", "year")
    table = pl.concat([table.max() + 1, table])
    narrow, wide = (
        pl.DataFrame(result({"kind": "index", "weight_noise": noise}, table)["scores"])
        for noise in (0, 0.9)
    )
    assert (wide["rank_upper"] >= narrow["rank_upper"]).all() and wide["rank_upper"][0] == 1
    assert wide["rank_lower"].sum() < narrow["rank_lower"].sum()


@pytest.mark.parametrize("method", METHODS)
def test_correlations_have_the_sign_of_the_columns_as_given(method):
    outcome = run({**SPEC, "method": method, "lower_is_better": ["unemp", "hwy"]}, STATES)
    found, rows = outcome.result, outcome.tables["scores"]
    assert found.reversed == ["hwy", "unemp"]
    assert sum(line.share for line in found.influence.values()) == pytest.approx(1)
    for name in NAMES:
        r = stats.pearsonr(STATES[name], rows["score"]).statistic
        assert found.influence[name].correlation == pytest.approx(r)
        if found.loadings:
            r = stats.pearsonr(STATES[name], rows["component_1"]).statistic
            assert found.loadings[name][0] == pytest.approx(r)


@pytest.mark.parametrize("seed", range(5))
def test_an_indicator_dominates_by_its_own_part_and_not_by_moving_with_the_rest(seed):
    rng = np.random.default_rng(seed)
    apart = 100 + 10 * rng.normal(size=(80, 5))
    together = 100 + 10 * rng.normal(size=(80, 1)) + rng.normal(size=(80, 5))
    skewed = np.c_[apart, rng.lognormal(0, 1, 80)]
    found = [result({"kind": "index"}, x)["dominant"] for x in (apart, together, skewed)]
    assert found == [None, None, "column_5"]


def test_indicators_that_cancel_leave_every_row_first():
    found = result({"kind": "index", "method": "equal"}, {"a": [1, 2, 3], "b": [3, 2, 1]})
    assert [(line["rank"], line["rank_upper"]) for line in found["scores"]] == [
        (1, 3),
        (1, 2),
        (1, 3),
    ]
    assert found["influence"]["a"]["correlation"] is None


def keys_of(table, **spec):
    filled = checked({"kind": "index", **spec}, table)[1]
    again = checked(filled.model_dump(exclude={"dataset"}), table)[1]
    assert again == filled  # A worker starts from the filled spec.
    return filled.label, filled.period, filled.indicators


@pytest.mark.parametrize(
    "ids",
    [{"No": [1, 2, 3, 4]}, {"Serial No.": [3, 1, 4, 2]}, {"supplier_id": [907, 15, 4400, 31]}],
)
def test_an_id_is_no_indicator_and_changes_no_score(ids):
    plain = result({"kind": "index"}, SMALL)
    for table in (ids | SMALL, SMALL | ids):
        assert result({"kind": "index"}, table) == plain
        assert f"Left out as ids: {next(iter(ids))}" in run({"kind": "index"}, table).warnings[0]
    assert keys_of(ids | {"a": SMALL["a"]}) == (*ids, None, ["a"])
    listed = run({"kind": "index", "indicators": [*ids, "a"]}, ids | SMALL)
    assert list(listed.result.weights) == [*ids, "a"] and "number the rows" in listed.warnings[0]


def test_whole_numbers_that_measure_something_stay_indicators():
    table = SMALL | {"rank": [1, 2, 3, 4], "index": [96, 100, 104, 111]}
    assert keys_of(table) == ("name", None, ["a", "b", "rank", "index"])


@pytest.mark.parametrize("spec", [{"indicators": ["gsp"]}, {"weights": {"gsp": 1}}, {}])
def test_names_and_periods_are_found_however_the_indicators_are_chosen(spec):
    panel = STATES.select("state", "year", "gsp")
    number = pl.col("state").rank("dense")
    for table in (
        panel,
        panel.select("year", "state", "gsp"),
        panel.with_row_index("No", 1),
        panel.select(number.alias("No"), pl.all()),
        panel.select(pl.lit("US").alias("country"), pl.all()),
    ):
        assert keys_of(table, **spec) == ("state", "year", ["gsp"])
        assert keys_of(table, period="year", **spec) == ("state", "year", ["gsp"])
    halves = panel.with_columns(year=pl.format("{}H1", "year"))
    assert keys_of(halves, **spec) == ("state", "year", ["gsp"])
    coded = panel.select(number.alias("state_id"), "year", "gsp")
    assert keys_of(coded, **spec) == ("state_id", "year", ["gsp"])


def test_listed_years_and_a_series_remarks_are_no_keys():
    table = {"year": [2001, 2002, 2003, 2004], "a": SMALL["a"]}
    assert keys_of(table, indicators=["year", "a"]) == (None, None, ["year", "a"])
    assert keys_of(table | {"remark": list("wxyz")}, period="year") == (None, "year", ["a"])
