"""A coarse estimate of the time and memory of a job that searches."""

import math

from modelsieve.kinds.base import Cost
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.shapes import shape_seconds
from modelsieve.kinds.select.study import is_dependent
from modelsieve.stats.fitters.gaussian.compression import compressed_candidates, is_compressible
from modelsieve.stats.search.exhaustive import tree_budget
from modelsieve.stats.search.fitter import FLOPS_PER_SECOND, PYTHON_CALL
from modelsieve.stats.search.plan import Plan
from modelsieve.stats.search.strategy import listed_models

_SURELY_QUICK = 1e6
"""A proof among more models than this may take all of its time limit, and so is queued."""


def search_seconds(procedure: Procedure, plan: Plan) -> float:
    """Estimate one search of one sample, from reading its rows to scoring its winners."""
    candidates, n, width = procedure.candidates, procedure.n, procedure.width
    terms, dimensions = len(candidates) - candidates.kept, min(n, width)
    fit = procedure.fitter_class.model_flops(candidates, n)
    listed = listed_models(candidates, plan)
    if listed is not None:
        finding = 0.0
    elif plan.is_exhaustive and procedure.has_tree:
        # A typical tree doubles with every six terms.
        finding = min(5 * 2 ** (terms / 6) * fit, tree_budget(plan, terms, fit))
        finding += 2 * PYTHON_CALL * bool(plan.cross_validated)
    else:
        steps = min(candidates.most, terms if plan.search == "backward" else 5 + terms / 5)
        finding = steps * (2 * PYTHON_CALL + 10 * width * dimensions + 20 * fit)

    reading = n * _dense_width(procedure) * (20 + dimensions / 6) + dimensions**3
    scoring = (terms if listed is None else len(listed)) * fit
    parts = 1 + plan.folds * ("kfold" in plan.criteria) + plan.splits * ("mccv" in plan.criteria)
    flops = parts * (reading + scoring + PYTHON_CALL / 10) + len(plan.criteria) * finding
    if procedure.design.learns or procedure.design.absorbed or is_dependent(procedure.design):
        flops += 30 * PYTHON_CALL + 4 * reading
    return flops / FLOPS_PER_SECOND + plan.joins_shapes * shape_seconds(procedure.design, n)


def job_cost(
    procedure: Procedure, seconds: float, *, copies: float = 0, held: float = 0, queue: bool = False
) -> Cost:
    """Estimate a job whose searches take so long, beside `copies` of the rows and `held` bytes."""
    design, plan, width = procedure.design, procedure.plan, procedure.width
    n = max(design.n_lines, procedure.n)
    if is_dependent(design) or design.absorbed:
        copies += 2
    if _dense_width(procedure) < width:
        copies, held = 2 * min(copies, 4), held + 120.0 * width**2
    held += 8.0 * n * _dense_width(procedure) * copies + 48.0 * width * min(n, width)
    if plan.is_exhaustive and procedure.tree_bytes < math.inf:
        held += procedure.tree_bytes
    may_take_long = plan.search == "exhaustive" and procedure.candidates.count > _SURELY_QUICK
    return Cost(seconds, 1e8 + held, queue or may_take_long)


def _dense_width(procedure: Procedure) -> int:
    """Return the columns that a copy of the rows has, where large factors stay in their codes."""
    design, candidates = procedure.design, procedure.candidates
    if is_compressible(candidates, max(design.n_rows, procedure.n)) and not design.absorbed:
        return int(compressed_candidates(candidates).starts[-1]) + 1
    return procedure.width
