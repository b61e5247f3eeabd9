"""A quadratic model of one fit's deviance, on a working set of its columns.

A true gradient corrects the Hessian along the last step (BFGS), so that it is seldom computed anew.
"""

from scipy.linalg import blas

from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.penalised.descent import MAX_SWEEPS, descend
from modelsieve.stats.penalised.quadratic import Quadratic, penalty, relax


class WorkingFit:
    """A WorkingFit holds one fit's coefficients, and its quadratic model on the working `columns`.

    The model is made at the `anchor`, which is where the rows were last read. `beta` is the model's
    solution, and `gradient` is the model's there.
    """

    anchor: Floats
    _anchor_gradient: Floats

    def __init__(
        self, model: Quadratic, columns: Ints, beta: Floats, deviance: float, gradient: Floats
    ) -> None:
        self.model, self.columns = model, columns
        self.before = beta.copy()
        """The solution at the λ before the last."""
        self.extra_steps = 0
        """The steps since the Hessian was computed, beyond the first at each λ."""
        self.misfit = 1.0
        """The share of the last move's gain that was left for the step after it."""
        self._anchor_at(beta, deviance, gradient)

    @property
    def drift(self) -> float:
        """δ′Gδ of the move since the anchor."""
        return float((self.beta - self.anchor) @ (self._anchor_gradient - self.gradient))

    @property
    def is_stale(self) -> bool:
        """Whether its extra steps have cost as much as a new Hessian would."""
        return self.extra_steps > 3 + len(self.columns) / 8

    def objective(self, strength: float, beta: Floats, deviance: float) -> float:
        """Return the penalised deviance that is minimised, given the mean deviance at `beta`."""
        return deviance / 2 + strength * penalty(self.model, beta)

    def partway(self, length: float) -> Floats:
        """Return the coefficients this share of the way from the anchor to the model's solution."""
        return self.beta if length == 1 else self.anchor + length * (self.beta - self.anchor)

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

    def correct(self, length: float, beta: Floats, deviance: float, gradient: Floats) -> float:
        """Anchor the model at `beta`, which is `partway(length)`. Return the move's δ′Gδ."""
        move, found = beta - self.anchor, self._anchor_gradient - gradient
        expected = length * (self._anchor_gradient - self.gradient)
        modelled, actual = move @ expected, move @ found
        if modelled > 1e-18 and actual > 0.01 * modelled:  # Else it might not stay definite.
            blas.dger(1 / actual, found, found, a=self.model.gram.T, overwrite_a=True)
            blas.dger(-1 / modelled, expected, expected, a=self.model.gram.T, overwrite_a=True)
        self._anchor_at(beta, deviance, gradient)
        return float(modelled)

    def renew(self, gram: Floats) -> None:
        """Take in the Hessian at the anchor."""
        self.model.gram[:] = gram
        self.gradient = self._anchor_gradient - gram @ (self.beta - self.anchor)
        self.extra_steps = 0

    def relaxed(self, most: int) -> Floats | None:
        """Return one unpenalised Newton step on the groups that are in, up to `most` columns."""
        beta = self.beta.copy()
        return beta if relax(self.model, most, beta, self.gradient) else None

    def _anchor_at(self, beta: Floats, deviance: float, gradient: Floats) -> None:
        self.beta, self.gradient = beta.copy(), gradient.copy()
        self.anchor, self.anchor_deviance, self._anchor_gradient = beta, deviance, gradient
