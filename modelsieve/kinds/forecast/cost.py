"""What a forecast will take. Work follows the axis of periods, so empty ones count too."""

import numpy as np

from modelsieve.kinds.base import Cost
from modelsieve.kinds.forecast.panel import Panel
from modelsieve.stats.linear.prune import MIN_ROWS
from modelsieve.stats.panel.smoothing import LONGEST_CYCLE, count_gap_patterns


def cost(panel: Panel) -> Cost:
    (periods, units), horizon, p = panel.y.shape, panel.spec.horizon, panel.encoding.n_columns
    cells, width = periods * units, 2 * p + 12
    seasons = panel.cycle if 1 < panel.cycle <= LONGEST_CYCLE else 0

    gains = count_gap_patterns(panel.y) * periods * (3e-6 + 1.3e-7 * (seasons + 3) ** 2)
    smoothing = gains + cells * (1.5e-5 + 4e-7 * seasons if seasons else 8e-6) + 4e-5 * units
    pooled = horizon * periods * (3e-5 + 2e-10 * width**3 + 1e-10 * units * width**2)
    scores = (
        horizon * (3e-3 + 4e-3 * (seasons > 0) + 2e-5 * periods + 1.5e-6 * cells) + 1e-4 * periods
    )

    filled = np.count_nonzero(~np.isnan(panel.y), axis=1) >= MIN_ROWS
    fits = int(np.count_nonzero(filled[2:] & filled[1:-1])) * (horizon if p else 1)
    regressions = fits * (7e-4 + 4e-5 * p + units * (5e-7 + 5e-8 * p)) + 1.5e-7 * cells * p
    evidence = 2e-3 * p + 2e-8 * units * p**2 if fits else 0.0
    return Cost(
        0.02 + smoothing + pooled + scores + regressions + evidence,
        1e8 + 2e4 * periods + cells * (600.0 + 40 * p + 400 * horizon) + 100 * width**2,
    )
