"""This module draws the replicates of a linear `simulate` from its true model, and sums them up."""

import numpy as np
import polars as pl

from modelsieve.kinds.base import Arrays, Outcome
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.tally import Tally, as_draws, cautions, spread
from modelsieve.responses.registry import family_of
from modelsieve.schemas.simulate_linear import (
    CriterionRecord,
    LinearDesign,
    LinearSimulation,
    SimulateLinearSpec,
)
from modelsieve.stats.families.family import MAX_THETA
from modelsieve.stats.kernel import Bools, Floats, Progress
from modelsieve.stats.named_arrays import joined
from modelsieve.stats.simulation import Normal, Truth, simulate

_ERRORS = ("rmse", "rmspe", "ise", "excess_deviance")


def draw(
    spec: SimulateLinearSpec, procedure: Procedure, replicates: range, progress: Progress
) -> Arrays:
    batches: list[Arrays] = []
    truth, plan = truth_of(spec.design, procedure), procedure.plan.for_repeats()
    for replicate in replicates:
        trial = simulate(
            truth,
            procedure.candidates,
            plan,
            replicate,
            lambda: progress(len(batches), len(replicates)),
        )
        batches.append(as_draws(trial.choices) | {name: getattr(trial, name) for name in _ERRORS})
    return joined(batches)


def summarise(
    spec: SimulateLinearSpec, procedure: Procedure, draws: Arrays
) -> Outcome[LinearSimulation]:
    rmspe, is_linear = draws["rmspe"], procedure.design.family.is_least_squares
    true, total, methods = true_model(spec.design, procedure), len(rmspe), {}
    columns: dict[str, object] = {"replicate": np.arange(1, total + 1)}
    for c, name in enumerate(spec.criteria or []):
        tally = Tally.of(procedure, draws["models"][:, c])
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
            excess_deviance=None if is_linear else spread(draws["excess_deviance"][:, c]),
            selected_counts=procedure.by_term(tally.term_counts),
            models=tally.shares,
        )
        columns |= {f"{name}_terms": tally.formulas, f"{name}_exact": exact}
        columns |= {f"{name}_rmse": draws["rmse"][:, c], f"{name}_rmspe": rmspe[:, c]}
    result = LinearSimulation(
        n_rows=procedure.n,
        replicates=total,
        true_terms=procedure.labels(true[None])[0],
        methods=methods,
        oracle_rmspe=spread(rmspe[:, -1]),
    )
    warnings = cautions(procedure, draws)
    models = procedure.plan.models
    if not (
        procedure.candidates.allows(true[None]) if models is None else (models == true).all(1)
    ).any():
        warnings.append("The true model is not among the candidates, so no choice can be exact.")
    return Outcome(result, warnings, {"replicates": pl.DataFrame(columns)})


def truth_of(design: LinearDesign, procedure: Procedure) -> Truth:
    x: Floats | Normal = procedure.searched.plain.x
    if design.dataset is None:
        x = Normal(procedure.n, design.correlation, design.structure == "equal", procedure.places)
    family = family_of(design.family, design.link, design.theta or MAX_THETA, design.classes or 0)
    dispersion = design.sigma**2 / (design.shape or design.trials or 1)
    beta, model = _beta(design, procedure), true_model(design, procedure)
    return Truth(x, design.intercept, beta, family, dispersion, model, design.censored or 0.0)


def true_model(design: LinearDesign, procedure: Procedure) -> Bools:
    terms = procedure.candidates
    active = np.zeros((1, len(terms)), np.bool_)
    active[0, procedure.searched.encoding.plain.owners[_beta(design, procedure) != 0]] = True
    return np.asarray(terms.with_parents(active)[0])


def _beta(design: LinearDesign, procedure: Procedure) -> Floats:
    """Return the true coefficients in the search's order."""
    columns = procedure.design.encoding.plain.columns(procedure.order)
    return np.array(design.coefficients, np.float64)[columns]
