"""The `simulate` kind with a linear design."""

from functools import partial

import numpy as np
import polars as pl

from modelsieve.design import build_design, check_terms, rows_left
from modelsieve.errors import InputError
from modelsieve.kinds.base import Arrays, Cost, Kind, Outcome, Prepared, Replicated
from modelsieve.kinds.select.checks import check_replicates, check_search
from modelsieve.kinds.select.contest import Contest
from modelsieve.kinds.select.tally import (
    QUEUED_FROM,
    Tally,
    as_draws,
    cautions,
    joined,
    spread,
)
from modelsieve.kinds.simulate_linear.report import report
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.simulate_linear import (
    CriterionRecord,
    LinearDesign,
    LinearSimulation,
    SimulateLinearSpec,
)
from modelsieve.stats.kernel import Bools, Floats, Progress
from modelsieve.stats.search import resampling, work
from modelsieve.stats.search.simulation import Normal, Truth, simulate
from modelsieve.words import listing

_DEFAULT_ROWS = 100


def check(spec: SimulateLinearSpec, table: pl.DataFrame, limits: Limits) -> SimulateLinearSpec:
    check_replicates(spec.replicates, limits)
    given = spec.design
    _check_source(given)
    table = _table(given, table)
    named = table.columns if given.predictors is None else given.predictors
    predictors, design = check_terms(table, named, limits, "design.predictors")
    intercept, coefficients = _coefficients(given, design.encoding.names)
    filled: dict[str, object] = {"intercept": float(intercept), "coefficients": coefficients}
    if given.dataset is None:
        filled["n"] = n = given.n or _DEFAULT_ROWS
        rows = f"`design.n` is {n:,}"
    else:
        filled["predictors"], n, rows = predictors, design.n_rows, rows_left(design)
    spec = spec.model_copy(update={"design": given.model_copy(update=filled)})
    return check_search(spec, table, predictors, design, n, rows)[0]


def cost(spec: SimulateLinearSpec, table: pl.DataFrame) -> Cost:
    contest = _contest(spec, table)
    shape, plan = contest.shape, resampling.for_repeats(contest.plan)
    drawing = 80 * shape.n * (shape.width if spec.design.dataset is None else 1)
    return contest.cost(
        spec.replicates * (drawing + work.repeat(shape, plan, shape.n, batched=False)),
        copies=4,
        held=spec.replicates * len(plan.criteria) * (200 + 10 * len(contest.terms)),
        queue=spec.replicates >= QUEUED_FROM or contest.may_take_long(spec.replicates),
    )


def draw(
    spec: SimulateLinearSpec, table: pl.DataFrame, replicates: range, progress: Progress
) -> Arrays:
    contest, given = _contest(spec, table), spec.design
    batches: list[Arrays] = []
    x: Floats | Normal = contest.searched.x
    if given.dataset is None:
        x = Normal(contest.n, given.correlation, given.structure == "equal", contest.places)
    truth = Truth(x, given.intercept, _beta(given, contest), given.sigma, _true(given, contest))
    plan = resampling.for_repeats(contest.plan)
    for replicate in replicates:
        trial = simulate(
            truth, contest.terms, plan, replicate, lambda: progress(len(batches), len(replicates))
        )
        batches.append(as_draws(trial.choices) | {"rmse": trial.rmse, "ise": trial.ise})
    return joined(batches)


def summarise(
    spec: SimulateLinearSpec, table: pl.DataFrame, draws: Arrays
) -> Outcome[LinearSimulation]:
    contest, rmspe = _contest(spec, table), np.sqrt(spec.design.sigma**2 + draws["ise"])
    true, total, methods = _true(spec.design, contest), len(rmspe), {}
    columns: dict[str, object] = {"replicate": np.arange(1, total + 1)}
    for c, name in enumerate(spec.criteria or []):
        tally = Tally.of(contest, draws["models"][:, c])
        hits = tally.models[:, true].sum(axis=1)[tally.which]
        extra, complete = tally.sizes - hits, hits == true.sum()
        exact = complete & (extra == 0)
        methods[name] = CriterionRecord(
            exact_rate=exact.mean(),
            exact_rate_se=(exact.var() / total) ** 0.5,
            overfit_rate=np.mean(complete & ~exact),
            underfit_rate=np.mean(~complete),
            tpr=spread(hits / true.sum() if true.any() else np.ones(total)),
            fpr=spread(extra / max((~true).sum(), 1)),
            rmse=spread(draws["rmse"][:, c]),
            rmspe=spread(rmspe[:, c]),
            ise=spread(draws["ise"][:, c]),
            selected_counts=contest.by_term(tally.term_counts),
            models=tally.shares,
        )
        columns |= {f"{name}_terms": tally.formulas, f"{name}_exact": exact}
        columns |= {f"{name}_rmse": draws["rmse"][:, c], f"{name}_rmspe": rmspe[:, c]}
    result = LinearSimulation(
        n_rows=contest.n,
        replicates=total,
        true_terms=contest.labels(true[None])[0],
        methods=methods,
        oracle_rmspe=spread(rmspe[:, -1]),
    )
    warnings = cautions(contest, draws)
    models = contest.plan.models
    if not (contest.terms.allows(true[None]) if models is None else (models == true).all(1)).any():
        warnings.append("The true model is not among the candidates, so no choice can be exact.")
    return Outcome(result, warnings, {"replicates": pl.DataFrame(columns)})


def _check_source(design: LinearDesign) -> None:
    if design.dataset is not None:
        if design.n is not None or design.correlation:
            field = "correlation" if design.n is None else "n"
            raise InputError(f"design.{field}: it describes a drawn X. Leave it or `dataset` out.")
    elif design.predictors is not None:
        raise InputError("design.predictors: they are a dataset's. Give `design.dataset` too.")
    elif isinstance(design.coefficients, dict):
        raise InputError("design.coefficients: a drawn X needs a list, with one value per column.")
    elif design.structure == "equal" and design.correlation < 0:
        raise InputError("design.correlation: with the `equal` structure it cannot be negative.")


def _coefficients(design: LinearDesign, names: list[str]) -> tuple[float, list[float]]:
    """The intercept, and a value for each column."""
    given = design.coefficients
    if isinstance(given, dict):
        if unknown := sorted(given.keys() - {"intercept", *names}):
            raise InputError(
                f"design.coefficients: X has no column {unknown[0]!r}. It has {listing(names)}."
            )
        return given.get("intercept", design.intercept), [given.get(name, 0.0) for name in names]
    if design.intercept is True and len(given) == len(names) + 1:
        return given[0], given[1:]
    if len(given) != len(names):
        raise InputError(
            f"design.coefficients: there are {len(given):,}, but X has {len(names):,} columns "
            f"({listing(names)}). Give one for each; the intercept is `design.intercept`."
        )
    return design.intercept, given


def _table(design: LinearDesign, table: pl.DataFrame) -> pl.DataFrame:
    """A drawn X has no table, so two rows stand in to give its terms their names."""
    if design.dataset is not None:
        return table
    names = [f"x{j + 1}" for j in range(len(design.coefficients))]
    return pl.DataFrame(np.tile([[0.0], [1.0]], len(names)), schema=names, orient="row")


def _contest(spec: SimulateLinearSpec, table: pl.DataFrame) -> Contest:
    given, table = spec.design, _table(spec.design, table)
    design = build_design(table, None, table.columns if given.dataset is None else given.predictors)
    return Contest.of(spec, design, given.n or design.n_rows)


def _beta(design: LinearDesign, contest: Contest) -> Floats:
    """The coefficients in the search's order."""
    return np.array(design.coefficients, np.float64)[contest.design.encoding.columns(contest.order)]


def _true(design: LinearDesign, contest: Contest) -> Bools:
    terms = contest.terms
    active = np.zeros((1, len(terms)), np.bool_)
    active[0, np.repeat(np.arange(len(terms)), terms.widths)[_beta(design, contest) != 0]] = True
    return np.asarray(terms.with_parents(active)[0])


def prepare(
    spec: SimulateLinearSpec, table: pl.DataFrame, limits: Limits
) -> Prepared[SimulateLinearSpec, LinearSimulation]:
    spec = check(spec, table, limits)
    return Prepared(
        spec,
        cost(spec, table),
        Replicated(spec.replicates, partial(draw, spec, table), partial(summarise, spec, table)),
    )


KIND = Kind(
    spec=SimulateLinearSpec,
    result=LinearSimulation,
    example={
        "kind": "simulate",
        "design": {
            "type": "linear",
            "n": 60,
            "correlation": 0.5,
            "coefficients": [3, 1.5, 0, 0, 2, 0, 0, 0],
            "sigma": 3,
        },
        "criteria": ["bic", "aic"],
        "replicates": 200,
    },
    prepare=prepare,
    report=report,
)
