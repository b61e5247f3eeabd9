"""The `stability` kind."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl

from modelsieve.design import rows_left
from modelsieve.errors import InputError
from modelsieve.kinds.base import Arrays, Cost, Kind, Outcome, Prepared, Replicated
from modelsieve.kinds.select.checks import check_candidates, check_replicates, check_search
from modelsieve.kinds.select.contest import Contest, design_of
from modelsieve.kinds.select.tally import (
    QUEUED_FROM,
    Tally,
    aliased_in,
    as_draws,
    cautions,
    joined,
    spread,
)
from modelsieve.kinds.stability.report import report
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.search import Criterion
from modelsieve.schemas.stability import (
    BootstrapCoefficient,
    Comparison,
    CriterionStability,
    Stability,
    StabilitySpec,
)
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.search import resampling, work
from modelsieve.stats.search.problem import Problem
from modelsieve.stats.search.samples import Samples


def check(spec: StabilitySpec, table: pl.DataFrame, limits: Limits) -> StabilitySpec:
    check_replicates(spec.replicates, limits)
    if spec.train_size > 1 and spec.train_size % 1:
        raise InputError("train_size: give a whole number of rows, or a fraction below 1.")
    spec, design = check_candidates(spec, table, limits)
    n = _distinct_rows(spec, design.n_rows)
    if spec.resample == "bootstrap":
        rows = f"a resample holds about {n:,} different rows, as {rows_left(design)}"
        if n < 2:
            raise InputError(f"resample: too few rows, since {rows}.")
    else:
        rows = f"`train_size` takes {n:,}, where {rows_left(design)}"
        if not 2 <= n < design.n_rows:
            raise InputError(f"train_size: 2 rows are needed to fit on and 1 to test, but {rows}.")
    return check_search(spec, table, spec.predictors or [], design, n, rows)[0]


def cost(spec: StabilitySpec, table: pl.DataFrame) -> Cost:
    contest = _contest(spec, table)
    shape, criteria = contest.shape, len(contest.plan.criteria)
    each = work.repeat(shape, resampling.for_repeats(contest.plan), contest.design.n_rows)
    recorded = 200 + len(contest.terms) * 10 + 24 * shape.width * (spec.resample == "bootstrap")
    return contest.cost(
        spec.replicates * each,
        copies=3,
        held=spec.replicates * criteria * recorded,
        queue=spec.replicates >= QUEUED_FROM or contest.may_take_long(spec.replicates),
    )


def draw(spec: StabilitySpec, table: pl.DataFrame, replicates: range, progress: Progress) -> Arrays:
    contest, done, batches = _contest(spec, table), 0, []

    def tick() -> None:
        progress(done, len(replicates))

    problem = Problem.of(contest.searched.data, contest.terms, lambda *_: tick())
    whole, plan = Samples.whole(problem, tick), resampling.for_repeats(contest.plan)
    for samples in _samples(spec, contest, whole, replicates):
        trial = resampling.choose_and_test(samples, plan, with_full=not contest.shape.is_wide)
        batch = as_draws(trial.choices) | {"mse": trial.mse}
        batch["aliased"] = samples.lose_rank(whole)
        if spec.resample == "bootstrap":
            batch["coefficients"] = problem.unshift(trial.coefficients[:, : len(plan.criteria)])
        batches.append(batch)
        done += len(samples)
    return joined(batches)


def summarise(spec: StabilitySpec, table: pl.DataFrame, draws: Arrays) -> Outcome[Stability]:
    contest, mse = _contest(spec, table), draws["mse"]
    design, criteria = contest.design, {}
    columns: dict[str, object] = {"replicate": np.arange(1, len(mse) + 1)}
    for c, name in enumerate(spec.criteria or []):
        tally = Tally.of(contest, draws["models"][:, c])
        criteria[name] = CriterionStability(
            models=tally.shares,
            n_models=len(tally.models),
            term_frequency=contest.by_term(tally.term_counts / len(mse)),
            n_terms=spread(tally.sizes),
            test_mse=spread(mse[:, c]),
            coefficients=_intervals(spec, contest, draws["coefficients"][:, c])
            if "coefficients" in draws
            else None,
        )
        columns |= {f"{name}_terms": tally.formulas, f"{name}_n_terms": tally.sizes}
        columns[f"{name}_test_mse"] = mse[:, c]
    pairs = combinations(enumerate(spec.criteria or []), 2)
    result = Stability(
        n_rows=design.n_rows,
        n_dropped=design.n_dropped,
        replicates=len(mse),
        train_size=contest.n if spec.resample == "split" else design.n_rows,
        criteria=criteria,
        comparisons=[_compare(contest, draws, first, second) for first, second in pairs],
        full_model=None if contest.shape.is_wide else spread(mse[:, -1]),
        mean_only=spread(mse[:, len(criteria)]),
        n_aliased=np.count_nonzero(draws["aliased"]),
    )
    replicates = pl.DataFrame({**columns, "aliased": draws["aliased"]}, nan_to_null=True)
    return Outcome(result, _warnings(contest, result, draws), {"replicates": replicates})


def _distinct_rows(spec: StabilitySpec, n_rows: int) -> int:
    if spec.resample == "bootstrap":
        return round(n_rows * (1 - (1 - 1 / n_rows) ** n_rows))
    return round(spec.train_size * (n_rows if spec.train_size < 1 else 1))


def _contest(spec: StabilitySpec, table: pl.DataFrame) -> Contest:
    design = design_of(spec, table)
    return Contest.of(spec, design, _distinct_rows(spec, design.n_rows))


def _samples(
    spec: StabilitySpec, contest: Contest, whole: Samples, replicates: range
) -> Iterator[Samples]:
    if spec.resample == "bootstrap":
        return resampling.bootstraps(whole, spec.seed, replicates)
    return resampling.splits(whole, contest.n, spec.seed, replicates)


def _intervals(spec: StabilitySpec, contest: Contest, drawn: Floats) -> list[BootstrapCoefficient]:
    tails, found = [(1 - spec.confidence) / 2, (1 + spec.confidence) / 2], []
    for name, place in zip(contest.column_names, contest.column_places, strict=True):
        values = drawn[:, place]
        if place == 0 or values.any():
            moments, (lower, upper) = spread(values), np.quantile(values, tails)
            found.append(
                BootstrapCoefficient(
                    name=name, mean=moments.mean, sd=moments.sd, lower=lower, upper=upper
                )
            )
    return found


def _compare(
    contest: Contest, draws: Arrays, first: tuple[int, Criterion], second: tuple[int, Criterion]
) -> Comparison:
    (a, first_name), (b, second_name) = first, second
    same = (draws["models"][:, a] == draws["models"][:, b]).all(axis=1)
    differences = (draws["mse"][:, a] - draws["mse"][:, b]) * ~same
    difference = spread(differences)
    inflation = (1 / len(same) + (contest.design.n_rows - contest.n) / contest.n) ** 0.5
    return Comparison(
        first=first_name,
        second=second_name,
        difference=difference,
        corrected_se=None if difference.sd is None else difference.sd * inflation,
        same_model=same.mean(),
        first_wins=np.mean(differences < 0),
        second_wins=np.mean(differences > 0),
    )


def _warnings(contest: Contest, result: Stability, draws: Arrays) -> list[str]:
    found = []
    if result.n_aliased:
        found.append(aliased_in(f"In {result.n_aliased:,} of {result.replicates:,} replicates"))
    if untested := np.count_nonzero(np.isnan(draws["mse"][:, 0])):
        found.append(f"{untested:,} resamples held every row, so their test error is null.")
    return cautions(contest, draws) + found


def prepare(
    spec: StabilitySpec, table: pl.DataFrame, limits: Limits
) -> Prepared[StabilitySpec, Stability]:
    spec = check(spec, table, limits)
    return Prepared(
        spec,
        cost(spec, table),
        Replicated(spec.replicates, partial(draw, spec, table), partial(summarise, spec, table)),
    )


KIND = Kind(
    spec=StabilitySpec,
    result=Stability,
    example={
        "kind": "stability",
        "dataset": "example-wage",
        "response": "lwage",
        "predictors": [
            *("hours", "IQ", "KWW", "educ", "exper", "tenure"),
            *("age", "married", "black", "south", "urban"),
        ],
        "search": "nested",
        "criteria": ["aic", "bic", "loo"],
        "replicates": 1000,
        "train_size": 500,
    },
    prepare=prepare,
    report=report,
)
