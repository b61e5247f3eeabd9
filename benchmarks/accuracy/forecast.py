"""How accurate `auto` is on real panels, and how often its intervals hold the truth.

python -m benchmarks.accuracy.forecast [--held-out] [--horizon 1] [--origins 8]

Work on `auto` with the development panels alone: each look at the others spends them a little.
"""

import argparse

import numpy as np

from benchmarks.data.panels import DEVELOPMENT, HELD_OUT
from benchmarks.harness import show
from testbed.in_process import run

METHODS = ("auto", "regression", "common_residual", "last_value", "drift")


def measure(panels, horizon, origins):
    """Give for each series its name, each method's APE, auto's two ratios and auto's coverage."""
    for panel in panels:
        table = panel.load()
        if table is None:
            print(f"{panel.source} is skipped: MODELSIEVE_REFERENCE_DATA is not set.")
            continue
        for spec in panel.specs():
            scores = run({**spec, "horizon": horizon, "origins": origins}, table).result.backtest
            ape = {method: scores[method].ape for method in METHODS}
            naive = ape["auto"] / min(ape["last_value"], ape["drift"])
            published = ape["auto"] / ape["common_residual"]
            name = f"{panel.source}: {spec['response']}"
            yield name, *ape.values(), naive, published, 100 * scores["auto"].coverage


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held-out", action="store_true", help="judge on the held-out panels")
    parser.add_argument("--horizon", type=int, default=1)
    parser.add_argument("--origins", type=int, help="score the latest origins only")
    options = parser.parse_args()
    panels = HELD_OUT if options.held_out else DEVELOPMENT
    series = list(measure(panels, options.horizon, options.origins))
    naive, published, coverage = np.array([line[-3:] for line in series]).T
    rows = [[name, *(f"{value:.3g}" for value in values)] for name, *values in series]
    for name, average in (("mean", np.mean), ("median", np.median)):
        ratios = [f"{average(values):.3f}" for values in (naive, published)]
        rows.append([name, *[""] * len(METHODS), *ratios, f"{average(coverage):.1f}"])
    header = ["series", *METHODS, "auto / better baseline", "auto / common_residual", "coverage"]
    show(
        f"APE in percent, {'held-out' if options.held_out else 'development'} panels", header, rows
    )
    print(
        f"\nOf {len(series)} series, auto beats both baselines in {np.sum(naive < 1)}, and its 95% "
        f"intervals cover 90 to 98% in {np.sum((coverage >= 90) & (coverage <= 98))}."
    )


if __name__ == "__main__":
    main()
