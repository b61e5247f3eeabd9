"""The proven AIC or BIC optimum of a logistic or Poisson model through HTTP, beside BranchGLM.

The peers time only their call, on a table in memory, and find one model. Ours also ranks ten,
weighs the evidence for each term and fits the winner. "No evidence" leaves out the weighing.
A search is stopped after `--limit` seconds,
and where only BranchGLM was, its time counts as the limit. abess is a heuristic, so what counts
there is how often it misses.
"""

import argparse
import math
import statistics
import subprocess
import tempfile
from importlib import import_module, util
from itertools import product

import numpy as np
import polars as pl
from scipy.special import expit
from threadpoolctl import threadpool_limits

from benchmarks.harness import Stack, duration, seconds, show
from benchmarks.peers import SCRIPTS
from benchmarks.peers.r import r_has
from benchmarks.speed.subsets import R_START

ROWS = 1000
CORRELATION = 0.5
SPREAD = {"binomial": 1.5, "poisson": 0.5}
"""The standard deviation of the true linear predictor."""
SCRIPT = SCRIPTS / "branchglm.R"
LEAST_SECONDS = 0.3


def generate(family, p, seed):
    """Generate columns with correlation ρ^|i − j|, a fifth of which matter."""
    random = np.random.default_rng([seed, p])
    x = random.standard_normal((p, ROWS))
    for j in range(1, p):
        x[j] = CORRELATION * x[j - 1] + math.sqrt(1 - CORRELATION**2) * x[j]
    signal = random.choice([-1.0, 1.0], p // 5) @ x[random.choice(p, p // 5, replace=False)]
    eta = SPREAD[family] * signal / signal.std()
    y = random.binomial(1, expit(eta)) if family == "binomial" else random.poisson(np.exp(eta))
    return pl.DataFrame({f"x{j}": x[j] for j in range(p)} | {"y": y})


def by_branchglm(table, family, criterion, limit):
    """Return BranchGLM's seconds and terms. There are no terms if it reached the limit."""
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        table.write_csv(file.name)
        command = ["Rscript", SCRIPT, family, criterion, file.name]
        try:
            done = subprocess.run(command, capture_output=True, check=True, timeout=limit + R_START)
        except subprocess.TimeoutExpired:
            return limit, None
    elapsed, *terms = done.stdout.decode().split()
    return float(elapsed), terms


def by_abess(table, family, criterion):
    x, y = table.drop("y").to_numpy(), table["y"].to_numpy()
    name = "LogisticRegression" if family == "binomial" else "PoissonRegression"
    model = getattr(import_module("abess"), name)(
        support_size=range(table.width), ic_type=criterion
    )
    elapsed = seconds(lambda: model.fit(x, y), repeats=1)
    return elapsed, [table.columns[j] for j in np.flatnonzero(model.coef_)]


def by_us(service, table, family, criterion, limit, evidence=True):
    spec = {"kind": "select", "dataset": service.upload(table), "response": "y", "family": family}
    spec |= {"search": "exhaustive", "criteria": [criterion], "time_limit": limit}
    spec |= {"validate": False, "evidence": evidence}
    answers = []
    elapsed = seconds(lambda: answers.append(service.run(spec)), repeats=5, budget=0.3)
    best = answers[0]["result"]["best"][criterion]
    return elapsed, best["terms"] if best["exact"] else None


def summarise(results):
    proven = [found for found in results if found["ours"][1] is not None]
    print(f"\nWe proved {len(proven)} of {len(results)} optima within the limit.")
    if "abess" in results[0]:
        missed = sum(found["abess"][1] != found["ours"][1] for found in proven)
        print(f"abess missed {missed} of those {len(proven)}.")
    slow = [found for found in proven if found.get("BranchGLM", [0])[0] >= LEAST_SECONDS]
    finished = [found for found in slow if found["BranchGLM"][1] is not None]
    groups = {"finished": finished, "finished or was stopped on": slow}
    for (which, some), ours in product(groups.items(), ("ours", "no evidence")):
        if ratios := [found["BranchGLM"][0] / found[ours][0] for found in some]:
            print(
                f"On the {len(ratios)} that BranchGLM {which}, in {LEAST_SECONDS} s or more, "
                f'"{ours}" is {statistics.geometric_mean(ratios):.1f}x faster as a geometric mean '
                f"({min(ratios):.1f}x to {max(ratios):.0f}x)."
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--columns", type=int, nargs="+", default=[25, 30, 40, 50, 60])
    parser.add_argument("--limit", type=float, default=6.0)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    present = {"BranchGLM": r_has("BranchGLM"), "abess": util.find_spec("abess")}
    for peer in (peer for peer in present if not present[peer]):
        print(f"{peer} is skipped: it is not installed.")
    results, lines = [], []
    with Stack("embedded") as service, threadpool_limits(1):
        for family, p, criterion in product(SPREAD, options.columns, ("bic", "aic")):
            problem = generate(family, p, options.seed), family, criterion
            found = {"ours": by_us(service, *problem, options.limit)}
            found["no evidence"] = found["ours"]
            if found["ours"][1] is not None:
                found["no evidence"] = by_us(service, *problem, options.limit, evidence=False)
            if present["BranchGLM"]:
                found["BranchGLM"] = by_branchglm(*problem, options.limit)
            if present["abess"]:
                found["abess"] = by_abess(*problem)
            best, cells = found["ours"][1], []
            for elapsed, terms in found.values():
                missed = ", another model" if best is not None and terms != best else ""
                cells.append("stopped" if terms is None else duration(elapsed) + missed)
            lines.append([family, p, criterion, *cells])
            results.append(found)
    show(f"Best subsets, {ROWS:,} rows", ["family", "p", "criterion", *results[0]], lines)
    summarise(results)


if __name__ == "__main__":
    main()
