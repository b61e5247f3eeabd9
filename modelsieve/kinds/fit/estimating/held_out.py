"""This module judges a fit's probabilities on rows that it has not seen: ROC and calibration."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl
from scipy import special

from modelsieve.design import Design
from modelsieve.kinds.fit.estimating.covariance import known_dependence
from modelsieve.kinds.fit.estimating.estimation import Estimate, unswept
from modelsieve.schemas.fit import HeldOut, Test
from modelsieve.stats.families.discrimination import Calibration, Ranking
from modelsieve.stats.families.irls import refit_glm
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.linear.diagnostics import Residuals
from modelsieve.stats.resampling import Clustered, Ordered, Split, Splitter, splitter_for
from modelsieve.stats.validation import cross_validate

FOLDS = 10
_GROUPS = 10
_ENOUGH_EVENTS = 15
_ROC_POINTS = 201
Method = Literal["rows", "clusters", "later periods", "one step"]


def _affords_folds(n_rows: int, n_columns: int) -> bool:
    """Say whether to refit in folds. On a larger table one step is as good, and far quicker."""
    return n_rows * (n_columns + 10) ** 2 <= 3e7


HoldingOut = Callable[[Estimate, Residuals, Progress], tuple[Method, Floats]]
"""Returns what was held out, and each row's η without it. A row that was never tested has NaN."""


def held_out_eta(fitted: Estimate, rows: Residuals, progress: Progress) -> tuple[Method, Floats]:
    """Hold rows out of a model whose terms were given."""
    if needs_folds(fitted.design, fitted.rank, fitted.glm is not None and fitted.glm.separated):
        return _by_folds(fitted, progress)
    return "one step", _by_one_step(fitted, rows)


def held_out(
    design: Design, method: Method, eta: Floats
) -> tuple[HeldOut | None, dict[str, pl.DataFrame]]:
    """Judge the held-out probabilities, and return the tables of the ROC curve and calibration."""
    y, weights = design.y, design.prior_weights
    if not (tested := np.isfinite(eta)).all():
        y, eta, weights = y[tested], eta[tested], None if weights is None else weights[tested]
    if not len(y) or y.max() == 0 or y.min() == 1:
        return None, {}
    probability = design.family.mean(eta)
    ranking = Ranking(y, probability, weights)
    roc, groups = ranking.roc(), ranking.calibration(_GROUPS)
    independent = known_dependence(design) is None and design.weights is None
    result = HeldOut(
        method=method,
        auc=roc.auc,
        brier=float(np.average(y * (1 - 2 * probability) + probability**2, weights=weights)),
        calibration=_calibration_test(groups) if independent and design.absorbed is None else None,
    )
    curve = roc.thinned(_ROC_POINTS)
    points = {
        "threshold": curve.thresholds,
        "false_positive_rate": curve.false_positive,
        "true_positive_rate": curve.true_positive,
    }
    shares = {"size": groups.sizes, "predicted": groups.predicted, "observed": groups.observed}
    tables = {"roc": pl.DataFrame(points, nan_to_null=True), "calibration": pl.DataFrame(shares)}
    return result, tables


def needs_folds(design: Design, rank: int, separated: bool = False) -> bool:
    """Say whether to refit. One step does as well if rows are independent and outcomes abound."""
    if design.absorbed is not None or not _affords_folds(design.n_rows, design.n_columns):
        return False
    rarer = min(design.y.sum(), (1 - design.y).sum())
    return bool(known_dependence(design) or separated or rarer < _ENOUGH_EVENTS * rank)


def splitter_by_outcome(design: Design) -> Splitter:
    """Return how to hold out rows, whether their dependence was named or only suspected."""
    related = known_dependence(design)
    clusters, times = (related.clusters, related.times) if related else (None, None)
    return splitter_for(design.n_rows, clusters, times, (design.y > 0.5).astype(np.int64))


def method_of(splitter: Splitter) -> Method:
    if isinstance(splitter, Clustered):
        return "clusters"
    return "later periods" if isinstance(splitter, Ordered) else "rows"


def _by_folds(fitted: Estimate, progress: Progress) -> tuple[Method, Floats]:
    design, glm, splitter = fitted.design, fitted.glm, splitter_by_outcome(fitted.design)
    assert glm is not None

    def predict(_: int, split: Split) -> dict[str, Floats]:
        plain = unswept(design.relearnt(split.train)) if design.learns else fitted.plain
        weights = np.zeros(design.n_rows)
        weights[split.train] = _weights(design)[split.train]
        fold = refit_glm(glm, replace(plain, weights=weights), design.y, design.offset, progress)
        return {"eta": fold.eta[split.test]}

    eta = cross_validate(splitter.folds(FOLDS, seed=0), predict).by_row("eta", design.n_rows)
    return method_of(splitter), eta


def _by_one_step(fitted: Estimate, rows: Residuals) -> Floats:
    """Return each row's η after one Newton step toward the fit without it.

    The intercept is held still. Leaving a row out moves that against it, which biases any ranking.
    """
    assert fitted.data.weights is not None
    own = (
        rows.leverage - fitted.solution.intercept * fitted.data.weights / fitted.data.weights.sum()
    )
    shift = own * rows.raw / np.where(rows.leverage < 1, 1 - rows.leverage, np.nan)
    return np.asarray(fitted.eta(rows) - shift).round(12)


def _weights(design: Design) -> Floats:
    weights = design.prior_weights
    return np.ones(design.n_rows) if weights is None else weights


def _calibration_test(groups: Calibration) -> Test | None:
    """Return Hosmer and Lemeshow's test, over the groups that expect enough of both outcomes."""
    variance = groups.sizes * groups.predicted * (1 - groups.predicted)
    used = variance >= 2
    if used.sum() < 3:
        return None
    gaps = (groups.sizes * (groups.observed - groups.predicted))[used]
    statistic, df = float(gaps @ (gaps / variance[used])), int(used.sum())
    return Test(statistic=statistic, p=special.chdtrc(df, statistic), df=df)
