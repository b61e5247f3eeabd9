import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, stats

from modelsieve.errors import InputError
from modelsieve.stats.screening import affinity
from tests.support.analysis import checked, result, run
from tests.support.reports import build, drawn_text

SPEC = {"kind": "screen", "references": ["x0"]}


def walks(seed=0, n=12, p=10):
    x = 50 + np.random.default_rng(seed).normal(0.5, 1, (n, p)).cumsum(axis=0)
    return pl.DataFrame(x, schema=[f"x{j}" for j in range(p)])


def by_the_formula(x, method, normalize, rho):
    """The reference is the first column."""
    z = {"mean": x / x.mean(0), "initial": x / x[0], "minmax": (x - x.min(0)) / np.ptp(x, 0)}
    reference, z = z[normalize][:, :1], z[normalize][:, 1:]
    delta = (reference - z) ** 2 / len(x) if method == "wmse" else np.abs(reference - z)
    xi = (delta.min() + rho * delta.max()) / (delta + rho * delta.max())
    weights = z.std(1) / np.maximum(z.mean(1), 1e-300) if method == "wmse" else None
    return np.average(xi, axis=0, weights=weights)


def test_the_published_grey_degrees(reference_data):
    table = pl.read_csv(reference_data / "gra_example.csv")
    found = result({"kind": "screen", "references": ["gdp"], "method": "grey"}, table)
    assert_allclose(list(found["degrees"]["gdp"].values()), [0.5084, 0.6243, 0.7573], atol=5e-5)


def test_china_transport(reference_data):
    table = pl.read_csv(reference_data / "china_transport.csv")
    spec = {"kind": "screen", "references": ["第一产业增加值"], "indicators": table.columns[4:]}
    found = result(spec, table)
    ranked = sorted((round(d, 4), name) for name, d in found["degrees"]["第一产业增加值"].items())
    assert (ranked[-1], ranked[0]) == ((0.9968, "民用运输飞机架数"), (0.6429, "水运旅客周转量"))
    assert (len(found["clusters"]), found["damping"]) == (7, 0.5)


@given(
    st.integers(0, 1000),
    st.sampled_from(["wmse", "grey"]),
    st.sampled_from(["mean", "minmax", "initial"]),
    st.floats(0.05, 1),
)
def test_degrees_picks_and_firmness_by_brute_force(seed, method, normalize, rho):
    table = walks(seed)
    found = result({**SPEC, "method": method, "normalize": normalize, "rho": rho}, table)
    names, x = table.columns[1:], table.to_numpy()

    def degrees(rows):
        return dict(zip(names, by_the_formula(rows, method, normalize, rho), strict=True))

    assert found["degrees"]["x0"] == pytest.approx(degrees(x))
    without = [degrees(np.delete(x, row, axis=0)) for row in range(len(x))]
    for members, pick in zip(found["clusters"], found["picks"]["x0"], strict=True):
        best, *rest = sorted(members, key=degrees(x).get, reverse=True)
        assert pick["indicator"] == best in found["selected"]["x0"]
        margin = degrees(x)[best] - degrees(x)[rest[0]] if rest else None
        assert pick["margin"] == pytest.approx(margin)
        assert pick["firmness"] == np.mean([max(members, key=d.get) == best for d in without])
    both = (list(found[key]["x0"].values()) for key in ("degrees", "other_degrees"))
    assert found["degree_rank_correlation"]["x0"] == pytest.approx(stats.spearmanr(*both)[0])


def test_the_filter_keeps_what_follows_any_reference():
    table = walks(3)
    r = np.corrcoef(table.to_numpy().T)[:2, 2:]
    limit = float(np.median(r.max(axis=0)))
    found = result({**SPEC, "references": ["x0", "x1"], "min_correlation": limit}, table)
    assert found["dropped"] == [f"x{j + 2}" for j in np.flatnonzero(r.max(axis=0) < limit)]
    assert_allclose(list(found["correlations"]["x1"].values()), r[1])
    assert not set(found["dropped"]) & set(found["degrees"]["x0"])
    assert set(found["union"]) == {*found["selected"]["x0"], *found["selected"]["x1"]}


def test_changes_go_by_key_and_never_cross_a_gap_or_a_unit():
    years = [2000, 2001, 2002, 2004, 2005, 2006]
    table = walks().with_columns(unit=pl.Series(["a"] * 6 + ["b"] * 6), year=pl.Series(years * 2))
    shuffled = table.sample(fraction=1, shuffle=True, seed=0)
    found = result({**SPEC, "label": "unit", "period": "year"}, shuffled)
    changes = np.diff(walks().to_numpy(), axis=0)[[0, 1, 3, 4, 6, 7, 9, 10]]
    assert_allclose(
        list(found["change_correlations"]["x0"].values()), np.corrcoef(changes.T)[0, 1:]
    )


def test_equal_indicators_give_no_counts_and_degrees_of_one():
    x = walks()["x0"]
    outcome = run(SPEC, {f"x{j}": x * (j + 0.1) for j in range(6)})
    assert set(outcome.result.cluster_counts.values()) == {None}
    assert outcome.result.selected == {"x0": ["x1"]}
    assert list(outcome.result.degrees["x0"].values()) == pytest.approx([1] * 5)
    assert any("nothing to cluster" in warning for warning in outcome.warnings)


def test_no_convergence_is_said_and_k_means_sets_the_count(monkeypatch):
    monkeypatch.setattr(affinity, "SCHEDULE", ((0.5, 15, 3),))
    outcome = run(SPEC, walks())
    assert outcome.result.cluster_counts["affinity_propagation"] is None
    assert len(outcome.result.clusters) == outcome.result.cluster_counts["silhouette"]
    assert "did not converge" in outcome.warnings[0]
    assert outcome.result.converged is False


def test_convergence_is_said():
    assert result(SPEC, walks())["converged"] is True
    assert "affinity propagation finds" in " ".join(build(SPEC, walks()).answer)


WAVES = linalg.hadamard(16)[:, 1:].astype(float)


def around(x, seed):
    """These indicators in some order, beside a reference."""
    table = pl.DataFrame(20 + x, schema=[f"v{j}" for j in range(x.shape[1])])
    order = np.random.default_rng(seed).permutation(table.columns)
    return table.select(order).with_columns(x0=np.arange(1.0, 17) ** 2)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("common", "count"), [(0, 5), (4, 1)])
def test_equally_distant_indicators_are_all_apart_or_all_together(seed, common, count):
    table = around(WAVES[:, :5] + common * WAVES[:, [5]], seed)
    found = result({**SPEC, "seed": seed}, table)
    assert (len(found["clusters"]), found["cluster_rule"]) == (count, "equidistant")
    assert set(found["cluster_counts"].values()) == {None}
    assert "part them arbitrarily" in run({**SPEC, "clusters": 2}, table).warnings[0]


@pytest.mark.parametrize("seed", range(6))
def test_a_tie_among_some_indicators_is_not_split(seed):
    pair = WAVES[:, [6]] + 0.1 * WAVES[:, 7:9]
    found = result({**SPEC, "seed": seed}, around(np.hstack([WAVES[:, :6], pair]), seed))
    assert sorted(map(len, found["clusters"])) in ([1] * 6 + [2], [2, 6], [8])


def test_reversed_indicators_are_marked_and_keep_their_correlations():
    table, spec = walks(), {**SPEC, "lower_is_better": ["x1"], "clusters": 9}
    plain, found = result(SPEC, table), result(spec, table)
    assert found["reversed"] == ["x1"]
    for field in ("correlations", "change_correlations"):
        assert found[field]["x0"] == pytest.approx(plain[field]["x0"])
    heat = (np.sort(run(s, table).tables["_heat_map"]["r"]) for s in (SPEC, spec))
    assert_allclose(*heat, atol=1e-12)
    report = build(spec, table)
    assert "x1 (lower is better) at r = 0." in " ".join(report.answer)
    for name in ("degrees", "dendrogram", "correlations"):
        assert "x1 (lower is better)" in " ".join(drawn_text(report.report.charts[name]))


def test_rescaling_or_reordering_columns_changes_no_choice():
    table = walks(5, p=30)
    changed = table.with_columns(pl.col("x3") * 1e305, pl.col("x4") * 1e-300)[:, ::-1]
    first, second = result(SPEC, table), result(SPEC, changed)
    assert set(first["union"]) == set(second["union"])
    assert set(map(frozenset, first["clusters"])) == set(map(frozenset, second["clusters"]))


@pytest.mark.parametrize("p", [2, 3, 4])
@pytest.mark.parametrize("clusters", ["auto", 1])
def test_the_smallest_tables_work(p, clusters):
    found = result({**SPEC, "clusters": clusters}, walks(n=3, p=p))
    assert len(found["selected"]["x0"]) == len(found["clusters"]) >= 1


@pytest.mark.parametrize(
    ("spec", "table", "message"),
    [
        ({"distance": "cosine"}, walks(), "^distance: linkage ward needs euclidean"),
        ({"distance": "mahalanobis", "linkage": "average"}, walks(), "^distance: .*singular"),
        ({"clusters": 10}, walks(), "^clusters: 9 usable"),
        ({"min_correlation": 1}, walks(), "^min_correlation: no indicator reaches 1"),
        ({"indicators": ["x0", "x1"]}, walks(), "'x0' is a reference too"),
        ({}, walks().with_columns(x0=0.1), "^references: column 'x0' is constant"),
        ({}, walks(n=2), "3 rows with values are needed"),
    ],
)
def test_refusals_name_their_cause(spec, table, message):
    with pytest.raises(InputError, match=message):
        checked({**SPEC, **spec}, table)
