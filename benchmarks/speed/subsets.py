"""The proven AIC or BIC optimum through HTTP, beside lmSubsets, leaps and abess.

The peers time only their call, on a table in memory, and find one model. Ours also ranks ten and
fits the winner, with the evidence and the validation off. Every search is stopped after `--limit`
seconds. abess is a heuristic, so what counts there is how often it misses.

`--sparse` runs problems of 1,000 columns instead, with a limit of a minute. No peer proves those.
"""

import argparse
import math
import statistics
import subprocess
import tempfile
import time
from importlib import import_module, util
from itertools import product

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from benchmarks.harness import Stack, duration, seconds, show
from benchmarks.peers import SCRIPTS
from benchmarks.peers.r import r_has

ROWS = 500
SIGNAL_TO_NOISE = {"weak": 0.3, "strong": 5.0}
SCRIPT = SCRIPTS / "subsets.R"
R_START = 0.5
SPARSE = [
    (5000, 0.0, "bic"),
    (10_000, 0.5, "bic"),
    (2000, 0.0, "ebic"),
    (3000, 0.0, "ebic"),
    (5000, 0.5, "ebic"),
]
"""Rows, correlation and criterion, for 1,000 columns of which ten matter."""


def generate(n, p, rho, ratio, seed, real=None):
    """Generate columns with correlation ρ^|i − j|. `real` of them matter, or by default a fifth."""
    real = real or p // 5
    random = np.random.default_rng([seed, p, round(100 * rho), round(100 * ratio)])
    x = random.standard_normal((p, n))
    for j in range(1, p):
        x[j] = rho * x[j - 1] + math.sqrt(1 - rho**2) * x[j]
    signal = random.choice([-1.0, 1.0], real) @ x[random.choice(p, real, replace=False)]
    y = signal + signal.std() / math.sqrt(ratio) * random.standard_normal(n)
    return pl.DataFrame({f"x{j}": x[j] for j in range(p)} | {"y": y})


def in_r(peer, criterion, path, limit):
    """Return the peer's seconds and terms, or None at the limit."""
    command = ["Rscript", SCRIPT, peer, criterion, path]
    try:
        done = subprocess.run(command, capture_output=True, check=True, timeout=limit + R_START)
    except subprocess.TimeoutExpired:
        return None
    elapsed, *terms = done.stdout.decode().split()
    return float(elapsed), terms


def by_abess(table, criterion):
    x, y = table.drop("y").to_numpy(), table["y"].to_numpy()
    model = import_module("abess").LinearRegression(
        support_size=range(table.width), ic_type=criterion
    )
    elapsed = seconds(lambda: model.fit(x, y), repeats=1)
    return elapsed, [table.columns[j] for j in np.flatnonzero(model.coef_)]


def spec_for(service, table, criterion, limit):
    spec = {"kind": "select", "dataset": service.upload(table), "response": "y", "validate": False}
    return spec | {
        "search": "exhaustive",
        "criteria": [criterion],
        "time_limit": limit,
        "evidence": False,
    }


def sparse(service, seed, limit=60):
    lines = []
    for n, rho, criterion in SPARSE:
        spec = spec_for(service, generate(n, 1000, rho, 2, seed, real=10), criterion, limit)
        started = time.perf_counter()
        best = service.run(spec)["result"]["best"][criterion]
        elapsed, outcome = time.perf_counter() - started, f"gap {best['gap'] or 0:.1f}"
        outcome = "proven" if best["exact"] else outcome
        lines.append([n, rho, criterion, len(best["terms"]), duration(elapsed), outcome])
    show("Best subsets of 1,000 columns", ["rows", "ρ", "criterion", "terms", "time", ""], lines)


def compare(service, table, criterion, peers, limit):
    """Return each contender's seconds and terms, or None where it did not finish."""
    spec = spec_for(service, table, criterion, limit)
    best, found = service.run(spec)["result"]["best"][criterion], {"ours": None}
    if best["exact"]:
        found["ours"] = seconds(lambda: service.run(spec), repeats=5, budget=0.5), best["terms"]
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        table.write_csv(file.name)
        for peer in peers:
            if peer == "abess":
                found[peer] = by_abess(table, criterion)
            elif peer == "lmSubsets" or table.width <= 51:
                found[peer] = in_r(peer, criterion, file.name, limit)
                agree = not found[peer] or not found["ours"] or found[peer][1] == best["terms"]
                assert agree, f"{peer} found another optimum"
    return found


def summarise(results, peers):
    proven = [found for found in results if found["ours"]]
    print(f"\nWe proved {len(proven)} of {len(results)} optima within the limit.")
    for peer in peers:
        if peer == "abess":
            missed = sum(found[peer][1] != found["ours"][1] for found in proven)
            print(f"abess missed {missed} of those {len(proven)}.")
            continue
        tried = [found for found in results if peer in found]
        done = [found for found in tried if found[peer]]
        print(f"{peer} finished {len(done)} of {len(tried)}", end="")
        print(f", of which we left {sum(not found['ours'] for found in done)} unfinished.")
        ratios = [f[peer][0] / f["ours"][0] for f in done if f["ours"] and f[peer][0] >= 0.1]
        if ratios:
            print(
                f"  On the {len(ratios)} that took it 0.1 s or more, we are "
                f"{statistics.geometric_mean(ratios):.1f}x faster as a geometric mean "
                f"({min(ratios):.1f}x to {max(ratios):.0f}x)."
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--columns", type=int, nargs="+", default=[30, 50, 70, 100])
    parser.add_argument("--limit", type=float, default=3.0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sparse", action="store_true")
    options = parser.parse_args()
    if options.sparse:
        with Stack("embedded") as service:
            sparse(service, options.seed)
        return
    present = {"lmSubsets": r_has("lmSubsets"), "leaps": r_has("leaps")}
    present["abess"] = util.find_spec("abess")
    peers = [peer for peer in present if present[peer]]
    for peer in present.keys() - peers:
        print(f"{peer} is skipped: it is not installed.")
    results, lines = [], []
    cases = product(options.columns, (0, 0.5, 0.9), SIGNAL_TO_NOISE, ("aic", "bic"))
    with Stack("embedded") as service, threadpool_limits(1):
        for p, rho, signal, criterion in cases:
            table = generate(ROWS, p, rho, SIGNAL_TO_NOISE[signal], options.seed)
            found = compare(service, table, criterion, peers, options.limit)
            times = {name: duration(own[0]) if own else "stopped" for name, own in found.items()}
            if found.get("abess") and found["ours"] and found["abess"][1] != found["ours"][1]:
                times["abess"] += ", missed"
            lines.append([p, rho, signal, criterion, *(times.get(n, "") for n in ("ours", *peers))])
            results.append(found)
    show(f"Best subsets, {ROWS} rows", ["p", "ρ", "signal", "criterion", "ours", *peers], lines)
    summarise(results, peers)


if __name__ == "__main__":
    main()
