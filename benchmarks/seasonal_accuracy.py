"""`auto` beside statsforecast on seasonal series, forecasting periods that none of them has seen.

python -m benchmarks.seasonal_accuracy [--held-out] [--keep FOLDER] [--alone]

It needs MODELSIEVE_STATSFORECAST_PYTHON: see `statsforecast_peer.py`. Work on `auto` with the
development series alone: each look at the others spends them a little.
"""

import argparse

import numpy as np

from benchmarks.harness import show
from benchmarks.seasonal_panels import DEVELOPMENT, HELD_OUT
from benchmarks.statsforecast_peer import peer_forecasts
from testbed.in_process import run
from testbed.series import as_table

OURS = ("auto", "ets", "theta", "seasonal_naive")
PEERS = ("AutoETS", "AutoTheta")
MOST_ALONE = 30


def our_forecasts(y, cycle, horizon):
    """Return each method's forecasts, and auto's bounds, as (steps, units)."""
    spec = {"kind": "forecast", "unit": "unit", "period": "period", "response": "y"}
    table = run({**spec, "horizon": horizon}, as_table(y, cycle)).tables["forecasts"]
    return {c: table[c].to_numpy().reshape(-1, horizon).T for c in (*OURS, "lower", "upper")}


def measure(panel, folder, alone):
    """Return each method's MASE over AutoETS's, and whether each of auto's intervals held."""
    cycle, horizon, errors, held = panel.cycle, panel.horizon, [], []
    for y, actual in panel.splits():
        made = {m: peer_forecasts(y, cycle, horizon, m, folder)["value"] for m in PEERS}
        made["their average"] = sum(made.values()) / 2
        if alone:
            units = np.arange(0, y.shape[1], -(-y.shape[1] // MOST_ALONE))
            y, actual, made = y[:, units], actual[:, units], {m: made[m][:, units] for m in made}
            each = [our_forecasts(series[:, None], cycle, horizon) for series in y.T]
            ours = {column: np.hstack([one[column] for one in each]) for column in each[0]}
        else:
            ours = our_forecasts(y, cycle, horizon)
        made = {method: ours[method] for method in OURS} | made
        scale = np.nanmean(np.abs(y[cycle:] - y[:-cycle]), axis=0)
        errors.append({m: np.mean(np.abs(value - actual) / scale) for m, value in made.items()})
        held.append((ours["lower"] <= actual) & (actual <= ours["upper"]))
    totals = {method: sum(split[method] for split in errors) for method in errors[0]}
    reference = totals.pop("AutoETS")
    return {method: total / reference for method, total in totals.items()}, np.hstack(held)


def coverage(by_step):
    shares = [100 * np.mean(held) for held in by_step]
    return f"{np.mean(shares):.1f} ({min(shares):.1f} to {max(shares):.1f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held-out", action="store_true", help="judge on the held-out series")
    parser.add_argument("--keep", help="a folder in which to keep statsforecast's forecasts")
    parser.add_argument("--alone", action="store_true", help="forecast a sample, one at a time")
    options = parser.parse_args()
    panels = HELD_OUT if options.held_out else DEVELOPMENT
    ratios, held = zip(*(measure(p, options.keep, options.alone) for p in panels), strict=True)
    rows = [
        [panel.name, inside.shape[1], *(f"{r:.3f}" for r in own.values()), coverage(inside)]
        for panel, own, inside in zip(panels, ratios, held, strict=True)
    ]
    means = [f"{np.mean([own[method] for own in ratios]):.3f}" for method in ratios[0]]
    steps = range(max(map(len, held)))
    pooled = [np.hstack([inside[step] for inside in held if step < len(inside)]) for step in steps]
    rows.append(["mean", "", *means, coverage(pooled)])
    header = ["panel", "forecasts a step", *ratios[0], "coverage (least and most at a step)"]
    show("Scaled error over AutoETS's", header, rows)


if __name__ == "__main__":
    main()
