"""This module chooses a fit's standard errors, and computes them."""

import math
from dataclasses import replace

import numpy as np

from modelsieve import design as designs
from modelsieve.design import Design
from modelsieve.kinds.fit.estimating.coupled import coupled_meat, survey_units
from modelsieve.kinds.fit.estimating.estimation import Estimate
from modelsieve.options import StandardErrors
from modelsieve.schemas.fit import Dependence
from modelsieve.stats.inference.clusters import (
    FEW_CLUSTERS,
    cluster_meat,
    survey_meat,
    two_way_meat,
)
from modelsieve.stats.inference.sandwich import Meat, score_sums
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
    """Return the errors that a design calls for. Rows with filled cells vary more than others."""
    named = named_dependence(design)
    is_survey = design.weight_type == "sampling"
    if is_survey and (named is None or (named.times is None and named.second_cluster is None)):
        return "survey"
    if named:
        return errors_for(named)
    return "hc3" if design.n_imputed or design.family.is_quasi else "classical"


def errors_for(dependence: designs.Dependence) -> StandardErrors:
    return "hac" if dependence.clusters is None else "cluster"


def classical(fitted: Estimate) -> Inference:
    dispersion = fitted.dispersion if fitted.converged else math.nan
    if fitted.family.has_dispersion:
        return Inference(fitted.solution, dispersion, fitted.counted_df)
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
    if fitted.family.couples_rows:
        meat = coupled_meat(fitted, kind, dependence, lags)
    elif kind == "survey":
        meat = _surveyed(fitted, rows, dependence, progress)
    elif kind == "hc3" and fitted.design.weight_type == "frequency":
        meat = _of_copies(fitted, rows, progress)
    elif kind == "hc3":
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
    if fitted.design.n_imputed and not fitted.design.encoding.classes:
        meat = replace(meat, matrix=meat.matrix + _from_imputing(fitted, progress))
    if fitted.glm is not None and fitted.glm.separated:
        # Separated rows leave almost no residuals, so no error may fall below the classical one.
        spread, axes = np.linalg.eigh(meat.matrix)
        meat = replace(meat, matrix=axes * spread.clip(min=1) @ axes.T, blind=None)
    return replace(classical(fitted), meat=meat)


def _surveyed(
    fitted: Estimate, rows: Residuals, dependence: designs.Dependence | None, progress: Progress
) -> Meat:
    units, strata = survey_units(fitted.design, dependence)
    scores = score_sums(fitted.basis, rows.weighted, units, progress)
    meat = survey_meat(scores, strata, fitted.solution.rank)
    return replace(meat, matrix=fitted.basis.of_gram(meat.matrix), blind=rows.lone)


def _of_copies(fitted: Estimate, rows: Residuals, progress: Progress) -> Meat:
    """Return the HC3 meat of the table that has each row as often as its frequency."""
    counts, basis = fitted.design.row_counts, fitted.basis
    assert counts is not None
    room = 1 - rows.leverage / counts
    errors = rows.weighted / np.sqrt(counts) / np.where(room > 0, room, np.inf)
    blocks = (u.scaled(errors[at]) for at, u, _ in basis.blocks(progress))
    return Meat(basis.of_gram(gram_of(blocks, basis.width)), rows.lone)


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
    design: Design,
    dependence: designs.Dependence | None,
    kind: StandardErrors,
    inference: Inference,
) -> Dependence:
    meat, dependence = inference.meat, dependence or designs.Dependence()
    reduced = meat and meat.is_bias_reduced
    is_corrected = meat and kind == "cluster" and not design.family.couples_rows
    return Dependence(
        strata=design.strata_column,
        n_strata=(design.strata_column and _count(survey_units(design, None)[1])) or None,
        cluster=dependence.cluster,
        n_clusters=_count(dependence.clusters),
        second_cluster=dependence.second_cluster,
        n_second_clusters=_count(dependence.second_clusters),
        time=dependence.time,
        n_periods=_count(dependence.times),
        repaired=meat.repaired if meat else None,
        correction=("CR2" if reduced else "CR1") if is_corrected else None,
        lags=meat.lags if meat else None,
        prewhitened=meat.prewhitened if meat and kind == "hac" else None,
    )


def _count(codes: Ints | None) -> int | None:
    return None if codes is None else int(codes.max()) + 1
