"""Kaplan–Meier curves: of all the rows, and of groups by their predicted risk."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from modelsieve.responses.cox.family import ENTRY, STATUS, TIME, count_up_to
from modelsieve.stats.kernel import Floats

_MOST_POINTS = 200
_RISKS = {1: ["All"], 2: ["Lower risk", "Higher risk"], 3: ["Low risk", "Middle risk", "High risk"]}
_EVENTS_A_GROUP, _MOST_GROUPS = 15, 10


class Curve(NamedTuple):
    """A Curve has, at each event's time, the chance of outlasting it and Greenwood's variance of
    that chance's logarithm."""

    times: Floats
    at_risk: Floats
    survival: Floats
    variance: Floats

    def ends(self) -> tuple[Floats, Floats]:
        """Return a 95% band, which is symmetric in the log of the cumulative hazard."""
        with np.errstate(all="ignore"):
            power = np.exp(special.ndtri(0.975) * np.sqrt(self.variance) / -np.log(self.survival))
            return self.survival**power, self.survival ** (1 / power)


def kaplan_meier(y: Floats, weights: Floats | None = None) -> Curve:
    weights, is_event = np.ones(len(y)) if weights is None else weights, y[:, STATUS] > 0
    times, codes = np.unique(y[is_event, TIME], return_inverse=True)

    def up_to(ends: Floats) -> Floats:
        """Return the weight of the rows whose end is before each time."""
        return np.bincount(count_up_to(times, ends), weights, len(times) + 1).cumsum()[:-1]

    events = np.bincount(codes, weights[is_event], len(times))
    at_risk = np.maximum(up_to(y[:, ENTRY]) - up_to(y[:, TIME]), events)
    with np.errstate(divide="ignore"):
        variance = np.cumsum(events / at_risk / (at_risk - events))
    return Curve(times, at_risk, np.cumprod(1 - events / at_risk, dtype=float), variance)


def curves_by_risk(y: Floats, eta: Floats, weights: Floats | None) -> pl.DataFrame:
    """Return the curves of up to three groups of rising η. Each runs to its last time."""
    groups, lines = _groups(eta, min(3, max(int(y[:, STATUS].sum()) // 5, 1))), []
    for name, at in zip(_RISKS[len(groups)], groups, strict=True):
        curve = kaplan_meier(y[at], None if weights is None else weights[at])
        some = np.unique(np.linspace(0, len(curve.times), _MOST_POINTS).round().astype(np.int64))
        lower, upper = curve.ends()
        heights = {"survival": curve.survival, "lower": lower, "upper": upper}
        columns = {key: np.append(1, own)[[*some, -1]] for key, own in heights.items()}
        times = np.append(np.append(0, curve.times)[some], y[at, TIME].max())
        lines.append(pl.DataFrame({"group": name, "time": times, **columns}, nan_to_null=True))
    return pl.concat(lines)


def calibration(y: Floats, chances: Floats, weights: Floats | None, horizon: float) -> pl.DataFrame:
    """Set rising groups' mean chances of the event by the horizon beside Kaplan and Meier's."""
    events, lines = int(y[y[:, TIME] <= horizon, STATUS].sum()), []
    for at in _groups(chances, int(np.clip(events // _EVENTS_A_GROUP, 1, _MOST_GROUPS))):
        own = None if weights is None else weights[at]
        curve = kaplan_meier(y[at], own)
        last = curve.times.searchsorted(horizon, "right")
        observed, upper, lower = (
            1 - np.append(1, v)[last] for v in (curve.survival, *curve.ends())
        )
        lines.append(
            (horizon, len(at), np.average(chances[at], weights=own), observed, lower, upper)
        )
    names = ["horizon", "size", "predicted", "observed", "lower", "upper"]
    return pl.DataFrame(lines, names, orient="row").fill_nan(None)


def _groups(values: Floats, count: int) -> list[np.ndarray]:
    """Divide the rows into about so many groups of rising values. Equal values stay together."""
    cuts = np.unique(np.quantile(values.round(10), np.arange(1, count) / count, method="lower"))
    codes = cuts.searchsorted(values.round(10))
    return [np.flatnonzero(codes == code) for code in np.unique(codes)]
