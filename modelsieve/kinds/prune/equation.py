"""The final fit in standardised predictors."""

import math

import numpy as np

from modelsieve.design import Design
from modelsieve.schemas.fit import Fit
from modelsieve.schemas.prune import Standardized


def equation(screened: Design, fit: Fit) -> list[Standardized]:
    """Numbers are standardised over the `screened` rows. Levels and splines stay as they are."""
    terms = dict(zip(screened.labels, screened.encoding.terms, strict=True))
    lines, at_means = [], 0.0
    for coefficient in fit.coefficients:
        if coefficient.term is None:
            continue
        term, estimate = terms[coefficient.term], coefficient.estimate or 0.0
        mean, sd = 0.0, 1.0
        if all(variable.numeric and not variable.knots for variable in term):
            values = math.prod(screened.values(variable) for variable in term)
            mean = float(np.mean(values))
            centred = values - mean
            sd = math.sqrt(np.dot(centred, centred) / (screened.n_rows - 1))
        at_means += estimate * mean
        lines.append(Standardized(name=coefficient.name, estimate=estimate * sd, mean=mean, sd=sd))
    if fit.absorbed is not None:
        return lines
    intercept = (fit.coefficients[0].estimate or 0.0) + at_means
    return [Standardized(name="intercept", estimate=intercept, mean=0, sd=1), *lines]
