"""The tables of an indicator screening."""

import polars as pl

from modelsieve.kinds.index.presentation import REVERSED, dropped_table, marked, with_reversed
from modelsieve.kinds.screen.figures import DEGREES, RULES, Job
from modelsieve.reports import frames
from modelsieve.reports.base import Column, Table
from modelsieve.schemas.screen import ScreenResult

_CLOSENESS = "How closely it follows the reference, from 0 to 1."
_COLUMNS = {
    "reference": Column("Reference"),
    "cluster": Column("Cluster"),
    "reversed": REVERSED,
    "degree": Column("Closeness", _CLOSENESS),
    "runner_up": Column("Runner-up"),
    "margin": Column("Lead", "How much closer the pick is than the runner-up."),
    "firmness": Column("Firmness", "How often the pick stands with one row left out.", "percent"),
    "change_correlation": Column(
        "Correlation of changes", "From one row to the next, which a shared trend does not inflate."
    ),
    **{method: Column(heading, _CLOSENESS) for method, heading in DEGREES.items()},
}
_RULE_SCORES = {
    "clusters": Column("Clusters"),
    **{rule: Column(name, "The highest score wins.") for rule, name in RULES.items()},
    "bic": Column(RULES["bic"], "The lowest score wins."),
}
_MERGES = {
    "node": Column("Node", "The indicators are the first nodes, and each merge makes the next."),
    "left": Column("Joins", "The two nodes that are merged."),
    "right": Column("With", "The two nodes that are merged."),
    "height": Column("Distance", "Between the two."),
    "size": Column("Indicators"),
}


def screen_tables(job: Job, result: ScreenResult) -> dict[str, Table]:
    spec, rules = job.spec, RULES | {"affinity_propagation": "Affinity propagation"}
    picks = ["indicator", "reversed", "cluster", "degree", "runner_up", "margin", "firmness"]
    return {
        "picks": Table(
            "The indicator to keep from each cluster",
            lambda: with_reversed(_picks(result), spec),
            columns=_COLUMNS,
            shown=["reference"] * (len(spec.references) > 1) + picks,
        ),
        "degrees": Table(
            "How closely each indicator follows",
            lambda: with_reversed(_degrees(result), spec),
            columns=_COLUMNS,
        ),
        "clusters": Table(
            "Clusters",
            lambda: frames.records(
                {"cluster": k, "size": len(own), "indicators": [marked(name, spec) for name in own]}
                for k, own in enumerate(result.clusters, 1)
            ),
            columns=_COLUMNS | {"size": Column("Size"), "indicators": Column("Indicators")},
        ),
        "cluster_counts": Table(
            "The number of clusters by each rule",
            lambda: frames.keyed(result.cluster_counts, "rule", "clusters"),
            columns=_RULE_SCORES | {"rule": Column("Rule", names=rules)},
            detail=True,
        ),
        "cluster_scores": Table(
            "The rules' scores", lambda: job.tables["cluster_scores"], "", _RULE_SCORES, detail=True
        ),
        "merges": Table(
            "The tree's merges", lambda: job.tables["merges"], "", _MERGES, detail=True
        ),
        **dropped_table(result),
    }


def _picks(result: ScreenResult) -> pl.DataFrame:
    return frames.records(
        {"reference": reference, **dict(pick)}
        for reference, picks in result.picks.items()
        for pick in picks
    )


def _degrees(result: ScreenResult) -> pl.DataFrame:
    cluster = {name: i for i, members in enumerate(result.clusters, 1) for name in members}
    other = "grey" if result.method == "wmse" else "wmse"
    return frames.records(
        {
            "reference": reference,
            "indicator": name,
            "cluster": cluster.get(name),
            "selected": name in result.selected[reference],
            result.method: result.degrees[reference].get(name),
            other: result.other_degrees[reference].get(name),
            "correlation": correlation,
            "change_correlation": result.change_correlations[reference][name],
        }
        for reference, correlations in result.correlations.items()
        for name, correlation in correlations.items()
    )
