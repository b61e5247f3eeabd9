"""A coarse estimate of a fit's time and memory."""

from modelsieve.design import Design
from modelsieve.kinds.base import Cost
from modelsieve.kinds.fit.covariance import known_dependence


def design_cost(design: Design) -> Cost:
    """Estimate `fit_design` as a few passes over the rows and a few factorisations."""
    n, width = design.n_rows, min(design.n_columns, design.n_rows) + 2
    # A pass meets a large factor as one code in each row, unless sweeping has made it dense.
    coded = 0 if design.absorbed else len(design.encoding.columns(design.large_terms))
    per_row = max(width - coded, 0) + 4 * len(design.large_terms)
    seconds = 0.01 + n * (3e-7 + 6e-9 * per_row + 8e-11 * per_row**2) + 2e-10 * width**3
    memory = 4e7 + 300.0 * n + 100.0 * width**2
    if (related := known_dependence(design)) is not None:
        groups = max(c.max() + 1 for c in (related.clusters, related.times) if c is not None)
        memory += 32.0 * per_row * (groups if related.second_cluster is None else n)
        memory += 100.0 * width**2
    if design.absorbed is not None:
        memory += 32.0 * min(n * width, 2**24)
    return Cost(seconds * (3 if related or design.absorbed or design.imputes else 1), memory)
