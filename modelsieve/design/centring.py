"""This module restates lower terms at their partners' means.

Beside `a:b`, the coefficient of `a` is its effect where b is 0, which may lie far from every row.
Writing each variable as its mean plus a deviation turns a product into lower terms and a product of
deviations. The model is the same, and its coefficients are T·β.
"""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from modelsieve.design.design import Design
from modelsieve.design.encoding import Variable
from modelsieve.design.matrix import Matrix
from modelsieve.stats.families.family import stacked
from modelsieve.stats.kernel import Floats

Piece = tuple[Variable | None, Floats]
"""A centred variable, or None for a constant, and how much of it each original column holds."""


def centring(design: Design) -> Floats | None:
    """Return T for the design's columns, or None if no term is part of another."""
    encoding = design.encoding
    if not encoding.intercept or not any(encoding.parents):
        return None
    if encoding.classes:
        plain = centring(design.plain)
        return None if plain is None else stacked(plain, encoding.lines)
    position = {frozenset(term): t for t, term in enumerate(encoding.terms)}
    matrix, starts = np.eye(design.n_columns), encoding.starts
    for t in np.flatnonzero([bool(own) for own in encoding.parents]).tolist():
        blocks = []
        for pieces in product(*(_pieces(design, variable) for variable in encoding.terms[t])):
            variables = [variable for variable, _ in pieces if variable is not None]
            if not variables:
                continue
            lower = position.get(frozenset(variables))
            if lower is None or len(encoding.terms[lower]) != len(variables):
                break  # Without that term, moving the origin would change the model.
            block: Floats = np.ones((1, 1))
            for _, amounts in pieces:
                block = np.asarray(np.kron(block, amounts), np.float64)
            block = block.reshape(*(variable.width for variable in variables), -1)
            order = [variables.index(variable) for variable in encoding.terms[lower]]
            blocks.append((lower, block.transpose(*order, -1).reshape(-1, block.shape[-1])))
        else:
            for lower, block in blocks:
                matrix[starts[lower] : starts[lower + 1], starts[t] : starts[t + 1]] = block
    return matrix if np.count_nonzero(matrix) > len(matrix) else None


def _pieces(design: Design, variable: Variable) -> list[Piece]:
    if variable.levels is not None:
        means = design.encoding.average_level(variable)
    else:
        alone = replace(design.encoding, labels=("",), terms=((variable._replace(degree=1),),))
        means = Matrix(alone, design.cells).whole().mean(axis=0)
    degree = variable.degree
    if degree == 1:
        return [(None, means[None]), (variable, np.eye(variable.width))]
    return [
        (
            variable._replace(degree=k) if k else None,
            math.comb(degree, k) * means[None] ** (degree - k),
        )
        for k in range(degree + 1)
    ]
