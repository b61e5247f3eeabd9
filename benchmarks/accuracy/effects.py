"""How often a default 95% interval holds a null effect: a kept term's, and with few clusters."""

import argparse
import time

import numpy as np

from benchmarks.harness import show, show_row
from testbed import effects
from testbed.in_process import run

KEPT = {
    "200 rows, 20 controls": {},
    "the same, confounded along curves": {"curved": True},
    "100 rows, 200 controls": {"n": 100, "controls": 200},
    "400 rows, yes or no": {"n": 400, "binary": True},
}


def kept(options, replicates):
    lines = []
    for seed in range(replicates):
        table, true = effects.confounded(seed, **options)
        own = effects.kept_interval(table)
        known = run(
            {"kind": "fit", "response": "y", "standard_errors": "classical"}, true
        ).result.coefficients[-1]
        lines.append(
            (own.lower < 0 < own.upper, (own.upper - own.lower) / (known.upper - known.lower))
        )
    covers, width = np.mean(lines, axis=0)
    return [f"{covers:.1%}", f"{width:.2f}"]


def beside_double_ml(options, replicates):
    """Return the RMSE and the processor time of both, with the learners of DoubleML's own guide."""
    from doubleml import DoubleMLData, DoubleMLPLR
    from sklearn.ensemble import RandomForestRegressor

    def theirs(table):
        forest = RandomForestRegressor(100, max_depth=5, min_samples_leaf=2)
        data = DoubleMLData.from_arrays(
            table.drop("d", "y").to_numpy(), table["y"].to_numpy(), table["d"].to_numpy()
        )
        return DoubleMLPLR(data, forest, forest).fit().coef[0]

    tables, cells = [effects.confounded(seed, **options)[0] for seed in range(replicates)], []
    for estimate in (lambda table: effects.kept_interval(table).estimate, theirs):
        began, errors = time.process_time(), [estimate(table) for table in tables]
        cells += [
            f"{np.sqrt(np.mean(np.square(errors))):.3f}",
            f"{(time.process_time() - began) / replicates:.2f} s",
        ]
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument(
        "--double-ml", type=int, default=0, help="tables for DoubleML, if installed"
    )
    arguments = parser.parse_args()
    seeds = range(arguments.replicates)
    show("A kept term", ["table", "covers", "width over that with the true controls"], [])
    for name, options in KEPT.items():
        show_row([name, *kept(options, len(seeds))])
    show("Few clusters", ["table", "no false finding"], [])
    for treated in (2, 5, 10):
        clear = np.mean([effects.treated_states(seed, treated).p > 0.05 for seed in seeds])
        show_row([f"{treated} of 51 states treated", f"{clear:.1%}"])
    show_row(
        [
            "10 firms by 10 years",
            f"{np.mean([effects.two_ways(seed).p > 0.05 for seed in seeds]):.1%}",
        ]
    )
    show_row(
        [
            "`select`, 5 years with shared shocks",
            f"{np.mean([not effects.short_panel(seed) for seed in seeds]):.1%}",
        ]
    )
    if arguments.double_ml:
        rows = [[name, *beside_double_ml(KEPT[name], arguments.double_ml)] for name in [*KEPT][:2]]
        show("Beside DoubleML", ["table", "our RMSE", "our time", "its RMSE", "its time"], rows)


if __name__ == "__main__":
    main()
