"""A fit as a whole: its criteria, and the test of all its terms."""

import math

import numpy as np

from modelsieve.kinds.fit.estimation import Estimate
from modelsieve.schemas.fit import Scores, Test
from modelsieve.stats.inference.student import f_p
from modelsieve.stats.inference.wald import Inference
from modelsieve.stats.linear.diagnostics import Residuals
from modelsieve.stats.search.criteria import information_penalty


def scores(fitted: Estimate, rows: Residuals) -> Scores:
    design, family = fitted.design, fitted.family
    n = round(family.sample_size(design.y))
    k, weights = fitted.rank + family.extra_parameters, design.prior_weights
    deviance = 0.0 if fitted.perfect else fitted.deviance
    loss = -2 * family.log_likelihood_at(deviance, design.y, weights, design.trials)
    return Scores(
        aic=loss + float(information_penalty("aic", n, k)),
        aicc=loss + float(information_penalty("aicc", n, k)),
        bic=loss + float(information_penalty("bic", n, k)),
        loo=_leave_one_out(fitted, rows),
    )


def overall_test(fitted: Estimate, inference: Inference, null_deviance: float) -> Test | None:
    """Test all terms by the deviance that they explain, or by Wald's F where that would fail."""
    solution = fitted.solution
    slopes = np.arange(solution.rank) >= solution.intercept
    count = int(slopes.sum())
    if not count:
        return None
    if fitted.glm is None:
        null_deviance = solution.tss
    by_deviance = fitted.glm is None or fitted.design.absorbed is None
    if inference.meat is None and by_deviance and inference.dispersion > 0:
        f, df = max(null_deviance - fitted.deviance, 0) / count / inference.dispersion, inference.df
    else:
        f, df = inference.joint(slopes)
    return Test(statistic=f, p=float(f_p(f, count, df)), df=count) if f >= 0 else None


def _leave_one_out(fitted: Estimate, rows: Residuals) -> float:
    """Score each row at its η moved by −h/(1 − h) times its working residual: one Newton step."""
    if (rows.leverage == 1).any():
        return math.nan
    if fitted.glm is None:
        errors = rows.weighted / (1 - rows.leverage)
        return float(errors @ errors)
    eta = fitted.glm.eta - rows.raw * rows.leverage / (1 - rows.leverage)
    return fitted.family.deviance(fitted.design.y, eta, fitted.design.prior_weights)
