"""`auto` beside statsforecast, forecasting periods that neither has seen.

python -m benchmarks.accuracy.seasonal [--held-out] [--keep FOLDER] [--alone] [--group NAME]

It needs ISLP's tables, MODELSIEVE_STATSFORECAST_PYTHON and MODELSIEVE_R_SERIES: see
`peers/forecasters.py` and `data/series.R`. Work on `auto` with the development series alone: each
look at the others spends them a little.
"""

import argparse

import numpy as np

from benchmarks.data.series import DEVELOPMENT, HELD_OUT
from benchmarks.harness import show
from benchmarks.peers.forecasters import peer_forecasts
from testbed.in_process import run
from testbed.series import as_table

PEERS = {
    "seasonal": ("AutoETS",),
    "intermittent": ("CrostonClassic", "TSB", "IMAPA"),
    "daily": ("MSTL",),
    "hourly": ("MSTL",),
}
MOST_ALONE = 60


def our_forecasts(y, panel):
    """Return auto's forecasts and bounds, each as (steps, units), and its backtest's coverage."""
    spec = {"kind": "forecast", "unit": "unit", "period": "period", "response": "y"}
    outcome = run({**spec, "horizon": panel.horizon}, as_table(y, panel.cycle, panel.start))
    table = outcome.tables["forecasts"].select("auto", "lower", "upper")
    by_step = table.to_numpy().reshape(-1, panel.horizon, 3).T
    return by_step, outcome.result.backtest["auto"].coverage


def scaled_errors(y, actual, forecasts, lag):
    """Return the units' mean MASE and RMSSE, which are scaled by the changes over `lag` periods."""
    changes, errors = y[lag:] - y[:-lag], forecasts - actual
    mase = np.abs(errors).mean(axis=0) / np.nanmean(np.abs(changes), axis=0)
    rmsse = np.sqrt((errors**2).mean(axis=0) / np.nanmean(changes**2, axis=0))
    return mase.mean(), rmsse.mean()


def measure(panel, folder, alone):
    """Return the series' count, auto's MASE and RMSSE over the best peer's, and its coverages."""
    cycle, horizon, errors, held, earlier = panel.cycle, panel.horizon, [], [], []
    for y, actual in panel.splits():
        peers = [peer_forecasts(y, cycle, horizon, m, folder)["value"] for m in PEERS[panel.group]]
        if alone:
            units = np.arange(0, y.shape[1], -(-y.shape[1] // MOST_ALONE))
            y, actual, peers = y[:, units], actual[:, units], [made[:, units] for made in peers]
        jobs = [our_forecasts(part, panel) for part in np.hsplit(y, y.shape[1] if alone else 1)]
        value, lower, upper = np.concatenate([made for made, _ in jobs], axis=2)
        lag = 1 if panel.group == "intermittent" else cycle
        errors.append([scaled_errors(y, actual, made, lag) for made in (value, *peers)])
        held.append((lower <= actual) & (actual <= upper))
        earlier += [coverage for _, coverage in jobs]
    ours, *theirs = np.sum(errors, axis=0)
    coverages = 100 * np.hstack(held).mean(), 100 * np.nanmean(np.array(earlier, float))
    return held[0].shape[1], *(ours / np.min(theirs, axis=0)), *coverages


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held-out", action="store_true", help="judge on the held-out series")
    parser.add_argument("--keep", help="a folder in which to keep statsforecast's forecasts")
    parser.add_argument("--alone", action="store_true", help="forecast a sample, one at a time")
    parser.add_argument("--group", choices=PEERS, action="append", help="only this kind of series")
    options = parser.parse_args()
    for group in options.group or PEERS:
        panels = [p for p in (HELD_OUT if options.held_out else DEVELOPMENT) if p.group == group]
        found = {panel.name: measure(panel, options.keep, options.alone) for panel in panels}
        counts, *figures = zip(*found.values(), strict=True)
        found["mean"] = sum(counts), *np.mean(figures, axis=1)
        rows = [
            [name, count, f"{mase:.3f}", f"{rmsse:.3f}", f"{last:.1f}", f"{earlier:.1f}"]
            for name, (count, mase, rmsse, last, earlier) in found.items()
        ]
        header = ["panel", "series", "MASE", "RMSSE", "% covered", "% covered in the backtest"]
        show(
            f"{group.capitalize()}: errors over the best of {', '.join(PEERS[group])}", header, rows
        )


if __name__ == "__main__":
    main()
