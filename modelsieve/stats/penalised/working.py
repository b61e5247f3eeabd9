"""A quadratic model of one fit's deviance, on a working set of its columns.

A true gradient corrects the Hessian along the last step (BFGS), so that is seldom computed anew.
"""

from scipy.linalg import blas

from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.penalised.descent import MAX_SWEEPS, descend
from modelsieve.stats.penalised.quadratic import Quadratic, relax


class WorkingFit:
    """One set of rows' coefficients, and its quadratic model on the working `columns`."""

    def __init__(self, model: Quadratic, columns: Ints, beta: Floats, gradient: Floats) -> None:
        self.model, self.columns, self.beta, self.gradient = model, columns, beta, gradient
        self.before = beta.copy()
        """The solution at the λ before the last."""
        self.anchor, self.anchor_gradient = beta.copy(), gradient.copy()
        """Where the gradient was last the true one."""
        self.extra_steps = 0
        self.misfit = 1.0
        """The gain of the step after the last correction, over that of the move before it."""

    @property
    def drift(self) -> float:
        """δ′Gδ of the move since the anchor."""
        return float((self.beta - self.anchor) @ (self.anchor_gradient - self.gradient))

    def step(self, strength: float, limit: float, ahead: float | None = None) -> float:
        """Solve the model. Return the step's δ′Gδ, or NaN if it does not converge.

        The first step at a new λ starts `ahead` times the last λ's move further on.
        """
        before = self.before
        if ahead is not None:
            self.before = self.beta.copy()
        return descend(
            self.model, strength, limit, MAX_SWEEPS, ahead or 0.0, before, self.beta, self.gradient
        )

    def correct(self, gradient: Floats) -> bool:
        """Take in the true gradient. False if the step overshot, and has been halved instead."""
        step = self.beta - self.anchor
        expected, found = self.anchor_gradient - self.gradient, self.anchor_gradient - gradient
        modelled, actual = step @ expected, step @ found
        if modelled > 1e-18 and not actual <= 2 * modelled:
            self.beta -= step / 2
            self.gradient += expected / 2
            return False
        if modelled > 1e-18 and actual > 0.01 * modelled:
            blas.dger(1 / actual, found, found, a=self.model.gram.T, overwrite_a=True)
            blas.dger(-1 / modelled, expected, expected, a=self.model.gram.T, overwrite_a=True)
        self.anchor, self.anchor_gradient = self.beta.copy(), gradient.copy()
        self.gradient = gradient
        return True

    def relaxed(self, most: int) -> Floats | None:
        """One Newton step from here with no penalty on the groups that are in, if they are few."""
        beta = self.beta.copy()
        return beta if relax(self.model, most, beta, self.gradient) else None

    def renew(self, gram: Floats) -> None:
        """Take in the Hessian at the anchor."""
        self.model.gram[:] = gram
        self.gradient = self.anchor_gradient - gram @ (self.beta - self.anchor)
        self.extra_steps = 0
