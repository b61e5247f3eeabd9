"""This module chooses a fit's standard errors, and computes them."""

import math
from dataclasses import replace

import numpy as np

from modelsieve import design as designs
from modelsieve.design import Design
from modelsieve.kinds.fit.estimating.estimation import Estimate
from modelsieve.options import StandardErrors
from modelsieve.schemas.fit import Dependence
from modelsieve.stats.inference.clusters import FEW_CLUSTERS, cluster_meat, two_way_meat
from modelsieve.stats.inference.sandwich import Meat
from modelsieve.stats.inference.serial import serial_meat
from modelsieve.stats.inference.wald import Inference
from modelsieve.stats.kernel import Floats, Ints, Progress
from modelsieve.stats.linear.diagnostics import Residuals
from modelsieve.stats.linear.matrix import gram_of


def named_dependence(design: Design) -> designs.Dependence | None:
    return None if design.clusters is None and design.times is None else design.dependence


def known_dependence(design: Design) -> designs.Dependence | None:
    """Return the dependence that was named, with any that is suspected."""
    return design.suspected or named_dependence(design)


def default_errors(design: Design) -> StandardErrors:
    """Choose the errors. Rows with filled cells vary more than others, which HC3 allows for."""
    if named := named_dependence(design):
        return errors_for(named)
    is_robust = design.n_imputed and "standard_errors" not in design.response.lacks
    return "hc3" if is_robust else "classical"


def errors_for(dependence: designs.Dependence) -> StandardErrors:
    return "hac" if dependence.clusters is None else "cluster"


def classical(fitted: Estimate) -> Inference:
    dispersion = fitted.dispersion if fitted.converged else math.nan
    if fitted.family.has_dispersion:
        return Inference(fitted.solution, dispersion, fitted.df)
    if fitted.design.absorbed is not None:
        dispersion *= (fitted.design.n_rows - 1) / max(fitted.df, 1)  # As in fixest and pyfixest.
    return Inference(fitted.solution, dispersion, math.inf)


def infer(
    fitted: Estimate,
    rows: Residuals,
    kind: StandardErrors,
    dependence: designs.Dependence | None,
    lags: int | None,
    progress: Progress,
) -> Inference:
    if kind == "classical" or not fitted.converged:
        return classical(fitted)
    if kind == "hc3":
        hc3 = fitted.residuals(hc3=True, progress=progress).hc3 if rows.hc3 is None else rows.hc3
        assert hc3 is not None
        meat = Meat(hc3, rows.lone)
    elif kind == "cluster":
        assert dependence is not None
        meat = _clustered(fitted, rows, dependence.groupings, progress)
    else:
        assert dependence is not None and dependence.times is not None
        meat = serial_meat(
            fitted.basis,
            rows,
            dependence.times,
            parameters=fitted.rank,
            lags=lags,
            progress=progress,
        )
    if fitted.design.n_imputed:
        meat = replace(meat, matrix=meat.matrix + _from_imputing(fitted, progress))
    if fitted.glm is not None and fitted.glm.separated:
        # Separated rows leave almost no residuals, so no error may fall below the classical one.
        spread, axes = np.linalg.eigh(meat.matrix)
        meat = replace(meat, matrix=axes * spread.clip(min=1) @ axes.T, blind=None)
    return replace(classical(fitted), meat=meat)


def _from_imputing(fitted: Estimate, progress: Progress) -> Floats:
    """Return what the meat gains because the filled values are themselves estimates.

    Filled cells share the error of a regression on the known ones. Summed over them, that is about
    their own variance times the odds of a cell being missing.
    """
    design, encoding = fitted.design, fitted.design.encoding
    gaps = np.array([max(len(design.cells.gaps(v.column)) for v in t) for t in encoding.terms])
    odds = gaps / np.maximum(design.n_rows - gaps, 1)
    variance = design.imputation_variance(fitted.slopes * np.sqrt(odds[encoding.owners]))
    if fitted.data.weights is not None:
        variance = variance * fitted.data.weights
    basis, spread = fitted.basis, np.sqrt(variance.clip(min=0))
    blocks = (u.scaled(spread[rows]) for rows, u, _ in basis.blocks(progress))
    return basis.of_gram(gram_of(blocks, basis.width))


def _clustered(fitted: Estimate, rows: Residuals, ways: list[Ints], progress: Progress) -> Meat:
    """Return the meat, scaled as by R's sandwich, or with absorbed effects or two ways, fixest."""
    absorbed, basis, clusters = fitted.design.absorbed, fitted.basis, ways[0]
    counted = fitted.solution.rank + (0 if absorbed is None else absorbed.df_within(*ways))
    if len(ways) > 1:
        swept = absorbed is not None
        return two_way_meat(basis, rows, ways, parameters=counted, swept=swept, progress=progress)
    effects: Floats | None = np.empty((len(clusters), 0))
    if absorbed is not None and clusters.max() < FEW_CLUSTERS:
        effects = absorbed.across_clusters(fitted.data.weights, clusters)
    parameters = None if fitted.glm and absorbed is None else counted
    return cluster_meat(
        basis, rows, clusters, parameters=parameters, effects=effects, progress=progress
    )


def described(
    dependence: designs.Dependence | None, kind: StandardErrors, inference: Inference
) -> Dependence:
    if dependence is None:
        return Dependence()
    meat = inference.meat
    reduced = meat and meat.small_sample and dependence.second_cluster is None
    return Dependence(
        cluster=dependence.cluster,
        n_clusters=_count(dependence.clusters),
        second_cluster=dependence.second_cluster,
        n_second_clusters=_count(dependence.second_clusters),
        time=dependence.time,
        n_periods=_count(dependence.times),
        repaired=meat.repaired if meat else None,
        correction=("CR2" if reduced else "CR1") if meat and kind == "cluster" else None,
        lags=meat.lags if meat else None,
        prewhitened=meat.prewhitened if meat and kind == "hac" else None,
    )


def _count(codes: Ints | None) -> int | None:
    return None if codes is None else int(codes.max()) + 1
