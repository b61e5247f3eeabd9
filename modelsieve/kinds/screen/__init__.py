"""The `screen` job: filter, cluster, and pick one indicator from each cluster."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from modelsieve.errors import InputError, LimitError
from modelsieve.kinds.base import Cost, Kind, Outcome, Prepared
from modelsieve.kinds.index.indicators import (
    Indicators,
    fill_columns,
    read_indicators,
    repeated_labels,
    spelled,
)
from modelsieve.kinds.screen.report import report
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.screen import Pick, ScreenResult, ScreenSpec
from modelsieve.stats.kernel import Floats, Ints, Progress
from modelsieve.stats.screening.clusters import RULES, Clustering, cluster_indicators, most_clusters
from modelsieve.stats.screening.degrees import Relation, best_of, pick_shares, rows_to_leave_out
from modelsieve.stats.screening.normalize import ROUNDING, correlations, mean_ranks, z_scores
from modelsieve.stats.screening.tree import leaf_order, whitened
from modelsieve.words import listing

LEAST_ROWS = 3
MOST_INDICATORS = 10_000
HEAT_MAP_SIDE = 120


def check(spec: ScreenSpec, table: pl.DataFrame, limits: Limits) -> ScreenSpec:
    if spec.linkage in ("ward", "centroid") and spec.distance != "euclidean":
        raise InputError(
            f"distance: linkage {spec.linkage} needs euclidean, not {spec.distance}. "
            "Set `linkage` to average, complete, single or weighted."
        )
    references = spelled(table, spec.references, "references")
    spec = fill_columns(spec.model_copy(update={"references": references}), table, references)
    for name in sorted(set(references).intersection(spec.indicators or [])):
        raise InputError(f"indicators: {name!r} is a reference too. List it in one place.")
    data = read_indicators(spec, table, LEAST_ROWS, references)
    rule, fell_back = data.rule(spec)
    if spec.min_correlation is not None:
        data = _filtered(spec, data, correlations(z_scores(data.references), z_scores(data.values)))
    n, p = data.values.shape
    if p > MOST_INDICATORS:
        raise LimitError(
            f"indicators: at most {MOST_INDICATORS:,} can be clustered, not {p:,}. "
            "List fewer, or set `min_correlation`."
        )
    if spec.clusters != "auto" and spec.clusters > p:
        raise InputError(f"clusters: {p} usable indicators cannot make {spec.clusters} clusters.")
    if spec.distance == "mahalanobis" and (p < n or n * n * p < 1e8):
        whitened(z_scores(data.values))
    return spec if fell_back else spec.model_copy(update={"normalize": rule})


def cost(spec: ScreenSpec, table: pl.DataFrame) -> Cost:
    n, r = table.height, len(spec.references)
    p = min(len(spec.indicators or []), MOST_INDICATORS)
    pairwise = 5e-10 if spec.distance in ("cityblock", "chebyshev") else 5e-11
    clustering = p * p * (pairwise * n + 1.5e-7 + 7e-9 * most_clusters(p))
    firmness = (len(rows_to_leave_out(n, p + r)) + 10) * n * (p + r + 12) * (2e-9 + 1e-9 * r)
    return Cost(5e-3 + clustering + firmness + 3e-5 * p, 64.0 * p * p + 100.0 * n * (p + r))


def run(spec: ScreenSpec, table: pl.DataFrame, progress: Progress) -> Outcome[ScreenResult]:
    everything = read_indicators(spec, table, LEAST_ROWS, spec.references)
    rule, warnings = everything.rule(spec)
    z = z_scores(everything.values)
    levels = correlations(z_scores(everything.references), z)
    changes = _change_correlations(everything)
    data = _filtered(spec, everything, levels)
    names = data.names
    if len(names) < len(everything.names):
        z = z_scores(data.values)

    count = None if spec.clusters == "auto" else spec.clusters
    found = cluster_indicators(
        z, spec.linkage, spec.distance, count, spec.seed, lambda done, _: progress(done, 130)
    )
    clusters = [np.flatnonzero(found.labels == c) for c in range(found.labels.max() + 1)]

    relation = Relation(spec.method, rule, spec.rho)
    rival = replace(relation, method="grey" if spec.method == "wmse" else "wmse")
    degrees, others = (
        r.degrees(data.references[None], data.values[None])[0] for r in (relation, rival)
    )
    left_out = rows_to_leave_out(len(z), len(names) + len(spec.references))
    shares = pick_shares(
        relation,
        data.references,
        data.values,
        clusters,
        left_out,
        lambda done, total: progress(100 + 30 * done // total, 130),
    )
    picks = {
        reference: [_pick(c, members, names, own, share) for c, members in enumerate(clusters, 1)]
        for reference, own, share in zip(spec.references, degrees, shares, strict=True)
    }
    chosen = {reference: {pick.indicator for pick in own} for reference, own in picks.items()}
    agreement = np.array([_rank_correlation(*pair) for pair in zip(degrees, others, strict=True)])

    def by_reference(values: Floats, columns: list[str]) -> dict[str, dict[str, float]]:
        rows = zip(spec.references, values.tolist(), strict=True)
        return {reference: dict(zip(columns, row, strict=True)) for reference, row in rows}

    automatic = "silhouette" if found.counts["silhouette"] else "single"
    result = ScreenResult(
        n_rows=len(z),
        n_dropped=table.height - len(z),
        dropped=list(data.dropped),
        dropped_reasons=data.dropped,
        method=spec.method,
        normalize=rule,
        selected={reference: [n for n in names if n in own] for reference, own in chosen.items()},
        union=[name for name in names if any(name in own for own in chosen.values())],
        picks=picks,
        clusters=[[names[i] for i in members] for members in clusters],
        cluster_rule="given" if count else "affinity_propagation" if found.exemplars else automatic,
        cluster_counts={
            "affinity_propagation": found.exemplars and found.exemplars.count,
            **found.counts,
        },
        damping=found.exemplars and found.exemplars.damping,
        adjusted_rand=found.adjusted_rand,
        correlations=by_reference(levels, everything.names),
        change_correlations=by_reference(changes, everything.names),
        degrees=by_reference(degrees, names),
        other_degrees=by_reference(others, names),
        degree_rank_correlation=dict(zip(spec.references, agreement.tolist(), strict=True)),
        rows_left_out=len(left_out),
    )
    warnings = [*data.warnings, *repeated_labels(spec, table), *warnings]
    warnings += _cluster_warnings(found, count)
    if undefined := [everything.names[i] for i in np.flatnonzero(np.isnan(changes).any(axis=0))]:
        warnings.append(
            f"Correlations of changes are null for {listing(undefined)}: they need three pairs "
            "of adjacent periods, and changes that vary in both the indicator and the reference."
        )
    if np.isnan(agreement).any():
        warnings.append("A rank correlation of the degrees is null, since all degrees are equal.")
    return Outcome(result, warnings, _tables(found, names, z))


def _filtered(spec: ScreenSpec, data: Indicators, levels: Floats) -> Indicators:
    if spec.min_correlation is None:
        return data
    best = levels.max(axis=0)
    passed = best >= spec.min_correlation - 1e-12
    if not passed.any():
        raise InputError(
            f"min_correlation: no indicator reaches {spec.min_correlation:g}; the highest is "
            f"{best.max():.4g}, for {data.names[best.argmax()]!r}. Lower it."
        )
    reasons = {
        data.names[i]: f"its highest correlation, {best[i]:.4f}, is below min_correlation"
        for i in np.flatnonzero(~passed)
    }
    names = [name for name in data.names if name not in reasons]
    return replace(data, names=names, values=data.values[:, passed], dropped=data.dropped | reasons)


def _change_correlations(data: Indicators) -> Floats:
    """Changes go by key where rows have periods, and never reach across a gap."""
    if data.keys is None:
        before, after = data.rows, data.rows + 1
        place = np.full(data.rows.max() + 2, -1)
    else:
        before, after = data.keys.steps()
        place = np.full(len(data.keys.unit), -1)
    place[data.rows] = np.arange(len(data.rows))
    pairs = np.array([place[before], place[after]])
    before, after = pairs[:, (pairs >= 0).all(axis=0)]
    if len(before) < 3:
        return np.full((data.references.shape[1], len(data.names)), np.nan)

    def changes(x: Floats) -> Floats:
        steps = x[after] - x[before]
        return z_scores(steps * (np.ptp(steps, axis=0) > ROUNDING))

    return correlations(changes(data.references), changes(data.values))


def _rank_correlation(a: Floats, b: Floats) -> float:
    if len(a) < 2:
        return np.nan
    ranks = z_scores(np.column_stack([mean_ranks(a.round(12)), mean_ranks(b.round(12))]))
    return float(correlations(ranks, ranks)[0, 1])


def _pick(cluster: int, members: Ints, names: list[str], degrees: Floats, shares: Floats) -> Pick:
    best = int(best_of(degrees, [members])[0])
    second = int(best_of(degrees, [members[members != best]])[0]) if len(members) > 1 else None
    return Pick(
        cluster=cluster,
        indicator=names[best],
        degree=degrees[best],
        runner_up=None if second is None else names[second],
        margin=None if second is None else max(degrees[best] - degrees[second], 0.0),
        firmness=shares[best],
    )


def _cluster_warnings(found: Clustering, count: int | None) -> list[str]:
    if found.n_distinct == 1:
        what = "There is one indicator" if len(found.labels) == 1 else "All z-scores are the same"
        return [f"{what}, so there is nothing to cluster and every cluster count is null."]
    warnings = []
    if found.exemplars is None:
        instead = "" if count else " The k-means count by silhouette is used instead."
        warnings.append(
            f"Affinity propagation did not converge at any damping, so its count is null.{instead}"
        )
    if not len(found.scores):
        warnings.append("The k-means and k-medoids counts are null: they need three indicators.")
    if count and count > found.n_distinct:
        warnings.append(
            f"Only {found.n_distinct} indicators differ in their z-scores, so {count} clusters "
            "part some that are the same."
        )
    return warnings


def _tables(found: Clustering, names: list[str], z: Floats) -> dict[str, pl.DataFrame]:
    order = leaf_order(found.tree)
    # Correlation is bilinear in z-scores, so these give the mean over each block of neighbours.
    side = min(len(order), HEAT_MAP_SIDE)
    starts = np.arange(side) * len(order) // side
    blocks = np.add.reduceat(z[:, order], starts, axis=1) / np.diff(starts, append=len(order))
    left, right, height, size = found.tree.T
    scores = dict(zip(RULES, found.scores.T, strict=True))
    return {
        "cluster_scores": pl.DataFrame({"clusters": np.arange(len(found.scores)) + 2, **scores}),
        "merges": pl.DataFrame(
            {
                "node": np.arange(len(left)) + len(names) + 1,
                "left": left.astype(np.int64) + 1,
                "right": right.astype(np.int64) + 1,
                "height": height,
                "size": size.astype(np.int64),
            }
        ),
        "_leaves": pl.DataFrame({"node": order + 1, "cluster": found.labels[order] + 1}),
        "_heat_map": pl.DataFrame({"r": correlations(blocks, blocks).ravel()}),
    }


def prepare(
    spec: ScreenSpec, table: pl.DataFrame, limits: Limits
) -> Prepared[ScreenSpec, ScreenResult]:
    spec = check(spec, table, limits)
    return Prepared(spec, cost(spec, table), partial(run, spec, table))


KIND = Kind(
    spec=ScreenSpec,
    result=ScreenResult,
    example={
        "kind": "screen",
        "dataset": "example-macro",
        "references": ["realgdp"],
        "indicators": [
            *("realcons", "realinv", "realgovt", "realdpi", "cpi"),
            *("m1", "tbilrate", "unemp", "pop"),
        ],
    },
    prepare=prepare,
    report=report,
)
