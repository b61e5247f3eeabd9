"""How good predicted probabilities are, in the charts and words that every report uses."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from modelsieve import words
from modelsieve.reports import charts
from modelsieve.stats.kernel import Floats

if TYPE_CHECKING:
    from modelsieve.reports.charts.axes import Target, Values


def ranking_phrase(auc: float) -> str:
    """Say what an area under the ROC curve means, after a subject such as "it"."""
    return f"ranks an event above a non-event {words.percent(auc)} of the time"


def draw_roc(target: Target, false_positive: Values, true_positive: Values, auc: float) -> None:
    """Draw an ROC curve beside the diagonal of guessing."""
    axes = charts.line(
        target,
        false_positive,
        true_positive,
        name=f"The model: AUC {auc:.3f}",
        xlabel="Share of non-events called events",
        ylabel="Share of events found",
    )
    charts.diagonal(axes, name="Guessing")


def draw_calibration(target: Target, sizes: Floats, predicted: Floats, observed: Floats) -> None:
    """Draw each group's share of events, with a 95% interval, against its mean probability."""
    # Wilson's interval keeps a width where a group has no events.
    z = special.ndtri(0.975)
    middle = (observed * sizes + z**2 / 2) / (sizes + z**2)
    variances = np.maximum(sizes * observed * (1 - observed), 0)
    half = z * np.sqrt(variances + z**2 / 4) / (sizes + z**2)
    axes = charts.line(
        target, predicted, observed, marker="o", xlabel="Mean probability", ylabel="Share of events"
    )
    axes.vlines(predicted, middle - half, middle + half, color=charts.PRIMARY, linewidth=1)
    charts.diagonal(axes)
