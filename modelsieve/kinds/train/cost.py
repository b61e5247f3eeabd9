"""The time and memory of a `train` job. The rates are measured, in seconds on one core."""

from modelsieve.kinds.base import Cost
from modelsieve.kinds.select.evidence import evidence_cost
from modelsieve.kinds.train.plan import INNER_FOLDS, Plan
from modelsieve.schemas.train import Method
from modelsieve.stats.additive.fitting import AVERAGED_ROWS, MOST_TERMS, SEARCHED_ROWS
from modelsieve.stats.penalised.path import is_pooled
from modelsieve.stats.penalised.tuning import Penalty

_MULTIPLY_ADD = 6e-11
_CELL = 8e-9
"""Copying, scaling or binning one cell of X."""


def job_cost(plan: Plan) -> Cost:
    design, fits = plan.design, plan.n_splits + 1
    costs = [method_cost(plan, method) for method in plan.methods]
    cells = design.n_rows * design.n_columns
    shared = fits * (2 * _CELL * cells + 2e-5 * design.n_columns) + 6 * _CELL * cells + 0.02
    seconds = shared + sum(cost.seconds for cost in costs)
    return Cost(seconds, 24 * cells + 400 * design.n_rows + max(cost.bytes for cost in costs))


def method_cost(plan: Plan, method: Method) -> Cost:
    """On all the rows, and in every fold."""
    if method == "subset":
        once = evidence_cost(plan.design)
        return Cost(once.seconds * (1 + plan.n_splits) / 2, once.bytes)
    if penalty := plan.penalty(method):
        whole, inner = (
            _tuning(plan, penalty, k) for k in (plan.folds, min(plan.folds, INNER_FOLDS))
        )
        return Cost(whole.seconds + 0.8 * plan.n_splits * inner.seconds, whole.bytes)
    once = _additive(plan)
    return Cost(once.seconds * (1 + 0.8 * plan.n_splits), once.bytes)


def _tuning(plan: Plan, penalty: Penalty, folds: int) -> Cost:
    n, p, fits = plan.design.n_rows, plan.design.n_columns, folds + 1
    points = 0.6 * penalty.points if penalty.lambdas is None else len(penalty.lambdas)
    seconds, memory = 4 * _CELL * n * p, 24.0 * n * p + 40 * n * fits
    if not penalty.alpha:
        seconds += _MULTIPLY_ADD * (2 * n * p * min(n, p) + 5 * min(n, p) ** 3)
        memory, p = memory + 32 * min(n, p) ** 2 + 24 * p * penalty.points, min(n, p)
    pooled, linear = is_pooled(n, p, plan.family), plan.family.name == "gaussian"
    working = p if pooled or not penalty.alpha else min(p, 100 + n // 20)
    seconds += _MULTIPLY_ADD * n * working**2 * (1 if pooled else 3 * fits)
    readings = 0.0 if pooled and linear else 1.0 if linear else 1.5
    step = 3e-5 * (1 + 2 * readings) + 5e-10 * working**2 + readings * n * (1e-8 + 1.5e-10 * p)
    return Cost(seconds + points * fits * (step + 2e-9 * n), memory + 16 * fits * working**2)


def _additive(plan: Plan) -> Cost:
    design = plan.design
    n, terms = design.n_rows, len(design.labels)
    functions = min(design.n_columns, MOST_TERMS + design.n_columns - terms) + 20 * min(terms, 25)
    searched = n if design.absorbed else min(n, SEARCHED_ROWS)
    steps = 1 if plan.family.name == "gaussian" else 2
    reading = functions * (_CELL + _MULTIPLY_ADD * functions / 2)
    seconds = 0.03 + (4 * steps * searched + (n > searched) * 2 * n) * reading
    seconds += 8 * _MULTIPLY_ADD * functions**3 + 8 * _CELL * searched * design.n_columns
    held = searched if design.absorbed else min(n, 8192)
    memory = 40 * held * functions + 48 * functions**2 + 8 * n * min(terms, MOST_TERMS)
    return Cost(seconds * (2 if n <= AVERAGED_ROWS else 1), memory)
