"""The cycles of a panel's periods, and the periods that lie outside them."""

from typing import NamedTuple

import numpy as np

from modelsieve.stats.kernel import Bools, Floats, Ints


class Calendar(NamedTuple):
    """A Calendar has `cycle` seasons, which may repeat within a `long_cycle` (or that is 1).

    `leap` marks the periods outside the cycle, such as week 53, on to the last one forecast. The
    seasonal methods run on the `regular` periods alone, so a season always comes a `cycle` later.
    Where periods are days, `dates` has each one's month and day as one number.
    """

    cycle: int
    long_cycle: int
    leap: Bools
    dates: Ints | None = None

    @property
    def week(self) -> int:
        """The periods in a week if they are days or hours, and else 0."""
        if self.long_cycle == 1:
            return 0
        return self.long_cycle if self.long_cycle <= 7 * self.cycle else self.cycle

    def regular(self, values: Floats) -> Floats:
        """Return values by period without the leap periods."""
        kept = self._kept[: len(values)]
        return values if kept.all() else values[kept]

    def regular_steps(self, values: Floats) -> Floats:
        """Return values by step ahead without the leap periods, filled up with missing ones."""
        kept, steps = values[self._kept[-len(values) :]], np.full(values.shape, np.nan)
        steps[: len(kept)] = kept
        return steps

    def restored(self, forecasts: Floats) -> Floats:
        """Return (steps, origins, units) forecasts of the regular periods as those of all periods.

        A leap period is forecast as the period after it, and from it as from the one before.
        """
        kept, horizon = self._kept, len(forecasts)
        if kept.all():
            return forecasts
        count, origins = np.cumsum(kept), np.arange(len(kept) - horizon)
        steps = count[origins + np.arange(horizon)[:, None]] - count[origins]
        return np.asarray(forecasts[steps, count[origins] - 1])

    def spread(self, marks: Bools, periods: int) -> Bools:
        """Return marks on the regular periods as marks on all `periods`."""
        return np.asarray(marks[np.cumsum(self._kept[:periods]) - 1])

    @property
    def _kept(self) -> Bools:
        """The regular periods. The first shifts no season, so it counts as one."""
        return np.append(True, ~self.leap[1:])
