"""This module gives the errors of a likelihood that couples its rows, and of its own parameters.

Such a row's part in the score is not its x times a residual, so its family gives that part whole.
As in R's `coxph` and `sandwich`, no small-sample factor is applied.
"""

from dataclasses import replace

import numpy as np

from modelsieve.design import Dependence, Design
from modelsieve.kinds.fit.estimating.estimation import Estimate
from modelsieve.options import StandardErrors
from modelsieve.schemas.fit import Estimated
from modelsieve.stats.families.family import stacked
from modelsieve.stats.inference.clusters import survey_meat
from modelsieve.stats.inference.effective import EffectiveClusters
from modelsieve.stats.inference.sandwich import Meat
from modelsieve.stats.inference.serial import long_run_meat
from modelsieve.stats.inference.student import margins, two_sided_p
from modelsieve.stats.inference.wald import Inference
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.linear.matrix import SplitMatrix, row_squares, summing


def coupled_meat(
    fitted: Estimate, kind: StandardErrors, dependence: Dependence | None, lags: int | None
) -> Meat:
    """Return the meat in the fit's basis, whose idle intercept keeps its classical variance."""
    meat = _meat_of(_scores(fitted), fitted.design, kind, dependence, lags)
    matrix = np.pad(meat.matrix, (1, 0))
    matrix[0, 0] = 1.0
    if kind != "cluster" or dependence is None:
        return replace(meat, matrix=matrix)
    ways = [fitted.design.by_line(codes) for codes in dependence.groupings]
    few = EffectiveClusters(fitted.basis, ways, round(meat.df or 1), widens=False)
    return replace(meat, matrix=matrix, small_sample=few)


def own_estimates(
    fitted: Estimate,
    inference: Inference,
    kind: StandardErrors,
    dependence: Dependence | None,
    confidence: float,
) -> list[Estimated]:
    """Return the family's own parameters where every column is 0, with errors of this kind."""
    design, family, encoding = fitted.design, fitted.family, fitted.design.encoding
    if not family.couples_rows:
        return []
    slopes, root = fitted.slopes[fitted.kept], fitted.solution.r_inverse[1:, 1:]
    targets = family.targets(design.y, design.prior_weights)
    if (own := family.own_parameters(targets, fitted.x @ slopes, fitted.x)) is None:
        return []
    centres = stacked(encoding.origin[None], encoding.lines)[:, fitted.kept]
    values, moves = own.values - centres @ slopes, (own.slopes - centres) @ root
    variances = own.covariance.diagonal() + row_squares(moves)
    if inference.meat is not None and not (fitted.glm and fitted.glm.separated):
        influence = own.scores @ own.covariance + _scores(fitted) @ moves.T
        variances = _meat_of(
            influence, design, kind, dependence, inference.meat.lags
        ).matrix.diagonal()
    errors = np.sqrt(variances.clip(min=0)) * (1.0 if fitted.converged else np.nan)
    df = np.full(len(values), inference.df)
    lines = zip(
        values,
        errors,
        margins(confidence, df, errors),
        two_sided_p(values / errors, df),
        strict=True,
    )
    return [
        Estimated(estimate=value, std_error=error, p=p, lower=value - half, upper=value + half)
        for value, error, half, p in lines
    ]


def survey_units(design: Design, dependence: Dependence | None) -> tuple[Ints, Ints]:
    """Return each row's sampling unit, and each unit's stratum. An id in two strata is two."""
    name, units = design.strata_column, np.arange(design.n_rows)
    strata = np.zeros(design.n_rows, np.int64) if name is None else design.cells.groups(name).codes
    if dependence is not None and dependence.clusters is not None:
        units = np.unique(dependence.clusters * (strata.max() + 1) + strata, return_inverse=True)[1]
    of_unit = np.zeros(units.max() + 1, np.int64)
    of_unit[units] = strata
    return units, of_unit


def _scores(fitted: Estimate) -> Floats:
    """Return each line's part in the slopes' score, in the fit's basis."""
    design, family = fitted.design, fitted.family
    assert fitted.glm is not None
    targets, centred = (
        family.targets(design.y, design.prior_weights),
        fitted.x - fitted.x.mean(axis=0),
    )
    return family.influence(targets, fitted.glm.eta, centred) @ fitted.solution.r_inverse[1:, 1:]


def _meat_of(
    scores: Floats,
    design: Design,
    kind: StandardErrors,
    dependence: Dependence | None,
    lags: int | None,
) -> Meat:
    def summed(codes: Ints) -> Floats:
        ones = np.ones(design.n_lines)
        return np.asarray(summing(design.by_line(codes), ones, codes.max() + 1) @ scores)

    if kind == "survey":
        units, strata = survey_units(design, dependence)
        return survey_meat(SplitMatrix(summed(units)), strata, scores.shape[1])
    if kind == "hac":
        assert dependence is not None and dependence.times is not None
        return long_run_meat(summed(dependence.times), lags)
    if kind == "cluster":
        assert dependence is not None
        # Two ways' meats are simply added, which errs on the safe side (Davezies and others, 2018).
        sums = np.vstack([summed(codes) for codes in dependence.groupings])
        return Meat(sums.T @ sums, df=min(int(codes.max()) for codes in dependence.groupings))
    if design.weight_type == "frequency" and design.weights is not None:
        scores = scores / np.sqrt(design.weights)[:, None]
    sums = summed(np.arange(design.n_rows))
    return Meat(sums.T @ sums)
