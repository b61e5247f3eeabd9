"""From a checked design to the model that the replicates are drawn from."""

import numpy as np

from modelsieve.kinds.select.procedure import Procedure
from modelsieve.responses.registry import family_of
from modelsieve.schemas.simulate_linear import LinearDesign
from modelsieve.stats.families.family import MAX_THETA
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.simulation import Normal, Truth


def truth_of(design: LinearDesign, procedure: Procedure) -> Truth:
    x: Floats | Normal = procedure.searched.x
    if design.dataset is None:
        x = Normal(procedure.n, design.correlation, design.structure == "equal", procedure.places)
    family = family_of(design.family, design.link, design.theta or MAX_THETA)
    dispersion = design.sigma**2 / (design.shape or design.trials or 1)
    beta = _beta(design, procedure)
    return Truth(x, design.intercept, beta, family, dispersion, true_model(design, procedure))


def true_model(design: LinearDesign, procedure: Procedure) -> Bools:
    terms = procedure.candidates
    active = np.zeros((1, len(terms)), np.bool_)
    active[0, np.repeat(np.arange(len(terms)), terms.widths)[_beta(design, procedure) != 0]] = True
    return np.asarray(terms.with_parents(active)[0])


def _beta(design: LinearDesign, procedure: Procedure) -> Floats:
    """The coefficients in the search's order."""
    columns = procedure.design.encoding.columns(procedure.order)
    return np.array(design.coefficients, np.float64)[columns]
