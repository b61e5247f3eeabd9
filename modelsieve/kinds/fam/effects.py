"""The components' effects and their bands, in the user's units."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit, ndtri

from modelsieve.schemas.fam import Effect
from modelsieve.stats.functional.additive import FunctionalFit, ScoreSample
from modelsieve.stats.functional.regression import Scaling
from modelsieve.stats.functional.tabulated import evaluate, evaluate_at
from modelsieve.stats.kernel import Floats

ZETA = np.linspace(0.01, 0.99, 50).round(2)
SCORES = ndtri(ZETA)
# An effect is shown by moving its score this many standard deviations each way.
PUSH = 2.0


@dataclass(frozen=True)
class FittedEffects:
    """FittedEffects holds a fit with its bands, on the scale of the sample.

    `lower` and `upper` are at `SCORES`. Each curve has its fitted sum in `linear`, and in
    `own_scores` the scores that the effects take.
    """

    scaling: Scaling
    sample: ScoreSample
    fit: FunctionalFit
    own_scores: Floats
    linear: Floats
    lower: Floats
    upper: Floats

    def table(self) -> pl.DataFrame:
        """Return every component's effect and band, in the response's unit."""
        edges = {"value": evaluate_at(self.fit.effects, SCORES)}
        edges |= {"lower": self.lower, "upper": self.upper}
        return pl.DataFrame(
            {
                "component": np.arange(1, self.scaling.count + 1).repeat(len(ZETA)),
                "zeta": np.tile(ZETA, self.scaling.count),
                **{name: self.scaling.y_scale * edge.ravel() for name, edge in edges.items()},
            }
        )

    def of(self, k: int, probability: float | None, basis_size: int | None) -> Effect:
        """Return the effect of the component with the index k."""
        components, unit = self.scaling.components, self.scaling.y_scale
        table = self.fit.effects[[k]]
        value, own = evaluate_at(table, SCORES)[0], evaluate(table, self.own_scores[:, [k]])[:, 0]
        down, middle, up = unit * evaluate_at(table, np.array([-PUSH, 0, PUSH]))[0]
        # A direction weighs standardised scores, so its function weighs the eigenfunctions by 1/sd.
        loadings = self.fit.directions[k] / np.sqrt(self.sample.eigenvalues)
        sd = 1 / np.linalg.norm(loadings)
        function = sd * loadings @ components.functions[: self.scaling.count]
        distinct = 1 + int(np.count_nonzero(np.diff(np.sort(self.sample.scores[:, k])) > 1e-7))
        chances = None
        if self.sample.binary:
            chances = [float(expit(self.linear - own + level).mean()) for level in value]
        return Effect(
            component=k + 1,
            sd=unit * own.std(),
            probability=probability,
            basis_size=min(distinct, basis_size or distinct),
            zeta=ZETA.tolist(),
            score=(sd * SCORES).tolist(),
            value=(unit * value).tolist(),
            lower=(unit * self.lower[k]).tolist(),
            upper=(unit * self.upper[k]).tolist(),
            eigenfunction=function.tolist(),
            curve_down=(components.mean - PUSH * sd * function).tolist(),
            curve_up=(components.mean + PUSH * sd * function).tolist(),
            change_down=down - middle,
            change_up=up - middle,
            event_probability=chances,
        )
