"""The warnings of a `fam` job."""

from itertools import pairwise

import numpy as np

from modelsieve.kinds.fam.inputs import Inputs
from modelsieve.schemas.fam import Fam, FamSpec
from modelsieve.stats.functional.additive import FunctionalFit
from modelsieve.stats.kernel import Floats
from modelsieve.words import listing


def model_cautions(
    spec: FamSpec, inputs: Inputs, result: Fam, fit: FunctionalFit, fitted: Floats
) -> list[str]:
    found = []
    if incomplete := np.count_nonzero(inputs.read.curves.counts) - result.n_curves:
        found.append(f"Dropped {incomplete:,} of the curves for a missing response or covariate.")
    if result.aliased:
        found.append(
            f"Aliased, so left out: {listing(result.aliased)}. Each is constant or an exact "
            "combination of earlier covariates."
        )
    shrunk = [effect for effect in result.effects if effect.basis_size < (spec.basis_size or 0)]
    if shrunk:
        found.append(
            f"The basis shrank from {spec.basis_size} functions to as many as a score has distinct "
            f"values: {listing([f'{e.basis_size} for component {e.component}' for e in shrunk])}. "
            "Between those values the effect is only interpolated."
        )
    for stage in result.tuning.stages:
        if stage.not_converged:
            found.append(
                f"At {stage.not_converged:,} of the {stage.tried:,} points of the {stage.name} "
                "grid the solver did not converge in every fold. Tuning chose among the others."
            )
    if not fit.converged:
        found.append("The final fit did not converge fully. Use larger `lambdas`, or `auto`.")
    if inputs.subjects.binary:
        found += _separation(inputs, fitted)
    return found + _near_ties(result) + _against_baselines(result)


def _separation(inputs: Inputs, fitted: Floats) -> list[str]:
    """Warn if the model or one covariate separates the classes, as a level with no events does."""

    def separates(values: Floats) -> bool:
        yes, no = values[inputs.subjects.y == 1], values[inputs.subjects.y == 0]
        return bool(yes.min() >= no.max() or no.min() >= yes.max())

    names = np.array(inputs.design.encoding.names, object)[inputs.kept]
    columns = zip(names, inputs.subjects.covariates.T, strict=True)
    culprits = [name for name, values in columns if separates(values)]
    if not culprits and not separates(fitted):
        return []
    return [
        f"The classes are separated by {listing(culprits, empty='the fitted model')}, so the data "
        "set no upper limit on the log odds, and their size is partly the prior's. Trust their "
        "direction, and the error on unseen curves."
    ]


def _near_ties(result: Fam) -> list[str]:
    """Warn of components that matter and whose eigenvalues lie within two sds of a neighbour's.

    The log of the ratio of two sample eigenvalues has a standard deviation of 2/√n.
    """
    matter = {effect.component for effect in result.effects if result.method != "fam"}
    pairs = [
        f"{k} and {k + 1}"
        for k, (larger, smaller) in enumerate(pairwise(result.eigenvalues), 1)
        if {k, k + 1} & matter and np.log(larger / smaller) < 4 / np.sqrt(result.n_curves)
    ]
    if not pairs:
        return []
    return [
        f"Components {'; '.join(pairs[:4])} have nearly the same variance, so another sample may "
        "swap or mix them. Know an effect by its eigenfunction, and not by its number."
    ]


def _against_baselines(result: Fam) -> list[str]:
    if (validation := result.validation) is None:
        return []
    scores = validation, validation.baselines["mean"], validation.baselines["linear"]
    own, mean, linear = (score.deviance or score.mse for score in scores)
    if own >= mean:
        return [
            "On unseen curves the model predicts no better than the mean, so put no weight on "
            "its effects."
        ]
    if own > 1.1 * linear:
        return ["On unseen curves a functional linear model predicts better than this one."]
    return []
