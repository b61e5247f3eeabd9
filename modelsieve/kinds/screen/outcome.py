"""The run of a `screen` job: cluster the indicators, and pick one from each cluster."""

from dataclasses import replace

import numpy as np
import polars as pl

from modelsieve.kinds.base import Outcome
from modelsieve.kinds.index.indicators import Indicators, repeated_labels
from modelsieve.schemas.screen import Pick, ScreenResult, ScreenSpec
from modelsieve.stats.kernel import Floats, Ints, Progress
from modelsieve.stats.progress import stages
from modelsieve.stats.screening.clusters import RULES, Clustering, cluster_indicators
from modelsieve.stats.screening.degrees import Relation, best_of, pick_shares, rows_to_leave_out
from modelsieve.stats.screening.normalize import ROUNDING_SPREAD, correlations, mean_ranks, z_scores
from modelsieve.stats.screening.tree import leaf_order
from modelsieve.words import listing

HEAT_MAP_SIDE = 120


def run(
    spec: ScreenSpec,
    table: pl.DataFrame,
    everything: Indicators,
    data: Indicators,
    progress: Progress,
) -> Outcome[ScreenResult]:
    """Screen `data`, which is what `min_correlation` leaves of `everything`."""
    rule, warnings = everything.rule(spec)
    z = z_scores(everything.values)
    signs = np.outer(everything.signs(spec.references), everything.signs(everything.names))
    levels = signs * correlations(z_scores(everything.references), z)
    changes = signs * _change_correlations(everything)
    names = data.names
    if len(names) < len(everything.names):
        z = z_scores(data.values)

    clustering, picking = stages(progress, [3, 1])
    count = None if spec.clusters == "auto" else spec.clusters
    found = cluster_indicators(z, spec.linkage, spec.distance, count, spec.seed, clustering)
    clusters = [np.flatnonzero(found.labels == c) for c in range(found.labels.max() + 1)]

    relation = Relation(spec.method, rule, spec.rho)
    rival = replace(relation, method="grey" if spec.method == "wmse" else "wmse")
    degrees, others = (
        r.degrees(data.references[None], data.values[None])[0] for r in (relation, rival)
    )
    left_out = rows_to_leave_out(len(z), len(names) + len(spec.references))
    shares = pick_shares(relation, data.references, data.values, clusters, left_out, picking)
    picks = {
        reference: [_pick(c, members, names, own, share) for c, members in enumerate(clusters, 1)]
        for reference, own, share in zip(spec.references, degrees, shares, strict=True)
    }
    chosen = {reference: {pick.indicator for pick in own} for reference, own in picks.items()}
    agreement = np.array([_rank_correlation(*pair) for pair in zip(degrees, others, strict=True)])

    def by_reference(values: Floats, columns: list[str]) -> dict[str, dict[str, float]]:
        rows = zip(spec.references, values.tolist(), strict=True)
        return {reference: dict(zip(columns, row, strict=True)) for reference, row in rows}

    result = ScreenResult(
        n_rows=len(z),
        n_dropped=table.height - len(z),
        dropped=list(data.dropped),
        dropped_reasons=data.dropped,
        reversed=data.reversed,
        method=spec.method,
        normalize=rule,
        selected={reference: [n for n in names if n in own] for reference, own in chosen.items()},
        union=[name for name in names if any(name in own for own in chosen.values())],
        picks=picks,
        clusters=[[names[i] for i in members] for members in clusters],
        cluster_rule=found.rule,
        cluster_counts={
            "affinity_propagation": found.exemplars and found.exemplars.count,
            **found.counts,
        },
        converged=found.converged,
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
            f"There is no correlation of changes for {listing(undefined)}: that needs three pairs "
            "of adjacent periods, and changes that vary in both the indicator and the reference."
        )
    if np.isnan(agreement).any():
        warnings.append("All degrees of closeness are equal, so they have no rank correlation.")
    return Outcome(result, warnings, _tables(found, names, z * data.signs(names)))


def _change_correlations(data: Indicators) -> Floats:
    """Correlate the references' changes with the indicators'.

    Changes go by key where rows have periods, and never reach across a gap.
    """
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
        return z_scores(steps * (np.ptp(steps, axis=0) > ROUNDING_SPREAD))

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
        return [f"{what}, so there is nothing to cluster."]
    warnings = []
    if found.tied:
        warnings.append(
            f"Some indicators are equally far apart, so {count} clusters part them arbitrarily."
        )
    if found.converged is None:
        return [*warnings, "All indicators are equally far apart, so no rule can count clusters."]
    if not found.converged:
        instead = "" if count else " The k-means count by silhouette is used instead."
        warnings.append(
            f"Affinity propagation did not converge at any damping, so it gives no count.{instead}"
        )
    if not len(found.scores):
        warnings.append("k-means and k-medoids give no count: they need three indicators.")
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
