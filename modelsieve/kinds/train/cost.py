"""A coarse estimate of a `train` job's time and memory."""

import numpy as np

from modelsieve.kinds.base import Cost
from modelsieve.kinds.train.plan import TrainingPlan


def job_cost(plan: TrainingPlan) -> Cost:
    """Count one fit of each method in each fold, with a fixed part and a part for each cell."""
    n, p = plan.design.n_rows, plan.design.n_columns
    cells = n * int(np.where(plan.coded, 1, np.diff(plan.design.encoding.starts)).sum())
    passes = 1 if plan.family.is_least_squares else 3
    # The additive model takes about as long as three of the others.
    fits = (plan.n_splits + 1) * (len(plan.methods) + 2 * ("additive" in plan.methods))
    # Every fold keeps a square matrix, which only the lasso and the elastic net can keep small.
    side = min(n, p) if {"ridge", "subset"} & set(plan.methods) else min(n, p, 1500)
    return Cost(fits * (0.02 + 6e-8 * passes * cells), 5e7 + 48 * cells + 800 * n + 150 * side**2)
