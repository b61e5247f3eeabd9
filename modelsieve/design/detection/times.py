"""This module finds the column along which residuals are correlated, and a panel's units."""

from collections.abc import Collection, Iterator

import numpy as np

from modelsieve.design import candidates
from modelsieve.design.dependence import indexes, is_panel, shares_periods
from modelsieve.design.detection.pilots import Pilots, dense, is_clear
from modelsieve.design.sampling import sample_size
from modelsieve.stats import dependence
from modelsieve.stats.dependence import NO_CORRELATION, Correlation
from modelsieve.stats.kernel import Ints
from modelsieve.tables.cells import spread_over

_LEAST_SERIAL = 0.1
"""A smaller autocorrelation would widen a standard error by about a tenth at most."""


def find_time(pilots: Pilots, units: Ints | None) -> str | None:
    """Return the column along which residuals are most clearly serial, within any units.

    Periods that bring shocks count too, where those could mislead: in a panel, or beside a
    predictor that only changes from period to period.
    """
    orders, clear = pilots.orders, {}
    for name, times in orders.items():
        carries = carries_a_predictor(pilots, name, times)
        if name in pilots.predictors and not (carries or indexes(times, units)):
            continue
        tests = [_serial(pilots, times, units)]
        if carries or (units is not None and shares_periods(times, least=3)):
            tests.append(_shocks(pilots, times, units))
        if found := [test.z for test in tests if is_clear(test, len(orders) * len(tests))]:
            clear[name] = max(found)
    return max(clear, key=clear.__getitem__, default=None)


def find_panel(pilots: Pilots, staying: Collection[str]) -> tuple[str | None, str | None]:
    """Find a cluster and a time together, where errors persist in units whose means agree.

    A unit among those `staying` is no cluster. It stays a term, and is the design's `series`.
    """
    orders = pilots.orders.values()
    for name, codes in _units(pilots) if orders else ():
        laid_out = any(is_panel(times, codes) for times in orders)
        is_unit = laid_out or (name in pilots.design.absorbed_columns and pilots.grouping(name))
        if is_unit and (time := find_time(pilots, codes)):
            return _as_cluster(name, codes, staying if laid_out else ()), time
    return None, None


def unit_along(pilots: Pilots, times: Ints, staying: Collection[str]) -> str | None:
    """Find the cluster as `find_panel` does, where the time is known."""
    for name, codes in _units(pilots):
        if is_panel(times, codes) and is_clear(_serial(pilots, times, codes), 1):
            return _as_cluster(name, codes, staying)
    return None


def carries_a_predictor(pilots: Pilots, name: str, times: Ints) -> bool:
    """Say whether rows share periods, and some other predictor only changes with them."""
    if not shares_periods(times):
        return False
    at = spread_over(len(times), sample_size(pilots.design))
    return bool(dependence.group_level(pilots.sample(at, name).x, dense(times[at])).any())


def _units(pilots: Pilots) -> Iterator[tuple[str, Ints]]:
    for name in pilots.cells.columns:
        codes = pilots.cells.groups(name).codes
        if name not in pilots.period_columns and codes.min() >= 0:
            yield name, codes


def _as_cluster(name: str, codes: Ints, staying: Collection[str]) -> str | None:
    return None if name in staying or codes.max() + 1 < candidates.LEAST_CLUSTERS else name


def _serial(pilots: Pilots, times: Ints, units: Ints | None) -> Correlation:
    found = None if units is None else _serial_within(pilots, times, units)
    if found is None:
        # Rows of consecutive periods: of all, if that leaves several rows to each.
        most = sample_size(pilots.design)
        at = np.flatnonzero(times < most // 4) if len(times) > most else np.arange(len(times))
        at = at[spread_over(len(at), most)]
        found = dependence.serial(pilots.fit(at).tamed(), dense(times[at]))
    return found if found.size >= _LEAST_SERIAL else NO_CORRELATION


def _serial_within(pilots: Pilots, times: Ints, units: Ints) -> Correlation | None:
    """Test for serial correlation within units, or return None if no unit has two periods."""
    at, codes = pilots.whole_groups(units, times)
    if len(np.unique(codes * (times.max() + 1) + times[at])) == codes.max() + 1:
        return None
    return dependence.serial_within(pilots.fit(at).tamed().residuals, times[at], codes)


def _shocks(pilots: Pilots, times: Ints, units: Ints | None) -> Correlation:
    at, codes = pilots.whole_groups(np.zeros_like(times) if units is None else units)
    return dependence.shared_by_period(pilots.fit(at).tamed().residuals, dense(times[at]), codes)
