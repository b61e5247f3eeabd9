"""False alarms on real tables, and misses of the typos, copies and giveaways planted in them.

python -m benchmarks.accuracy.vetting [half]

The thresholds were set on half 0 of the tables, so the default is half 1.
"""

import sys
from collections import defaultdict

import numpy as np
import polars as pl

from modelsieve.design.copies import find_copies
from modelsieve.design.giveaways import likenesses
from modelsieve.design.wild import find_wild
from testbed.real_tables import real_tables

_TYPOS = {"one cell times 1,000": (1000, 1), "one cell times 100": (100, 1)}
_TYPOS |= {"one cell times 10": (10, 1), "three cells times 100": (100, 3)}


def typos(table: pl.DataFrame, random: np.random.Generator) -> dict[str, bool]:
    """Plant each kind of typo in a random column of measurements, and say if all are found."""
    names = [c.name for c in table.get_columns() if c.dtype.is_numeric() and c.n_unique() > 12]
    found = {}
    for case, (factor, count) in _TYPOS.items() if names else ():
        name = str(random.choice(names))
        x = table[name].to_numpy().astype(np.float64)
        rows = random.choice(np.flatnonzero(np.nan_to_num(x)), count, replace=False)
        x[rows] *= factor
        ends = find_wild(table.with_columns(pl.Series(name, x, nan_to_null=True)), [name])
        found[f"found: {case}"] = set(rows) <= {row for end in ends for row in end.rows}
    return found


def copies(table: pl.DataFrame, random: np.random.Generator) -> dict[str, bool]:
    """Look for copies as the table is, and with a tenth of its rows copied three times."""
    found = len(find_copies(table, table.columns)) > 0
    copied = table[np.repeat(random.choice(table.height, table.height // 10, replace=False), 3)]
    planted = find_copies(pl.concat([table, copied]), table.columns)
    return {"alarm: copies": found, "found: a tenth of the rows copied 3 times": len(planted) > 0}


def giveaways(table: pl.DataFrame, random: np.random.Generator) -> dict[str, bool]:
    """Look for giveaways of the first column as the table is, and with one added."""
    target, *names = table.columns
    alike = likenesses(table, target, names).values()
    found = {"alarm: a giveaway": any(own.copy for own in alike)}
    found["alarm: a suspect"] = any(not own.copy for own in alike)
    column, n = table[target], table.height
    if column.drop_nulls().n_unique() == 2:
        case = "a month that only one class has, wrong in 1 row of 500"
        has = (column == column.max()).fill_null(False).to_numpy() ^ (random.random(n) < 0.002)
        leak = np.where(has, random.integers(1, 13, n), np.nan)
    else:
        case, y = "the response with noise of 2% of its spread", column.to_numpy().astype(float)
        leak = y + 0.02 * np.nanstd(y) * random.normal(size=n)
    leaking = table.with_columns(pl.Series("planted", leak, nan_to_null=True))
    own = likenesses(leaking, target, ["planted"]).get("planted")
    return found | {f"left out: {case}": bool(own and own.copy), f"named: {case}": bool(own)}


def main(half: int) -> None:
    random, seen = np.random.default_rng(half), defaultdict(list)
    for name, table in real_tables(half):
        table = table.drop("rownames", strict=False)
        wild = find_wild(table, table.columns)
        found = {"alarm: a wild cell": bool(wild), **typos(table, random)}
        usable = [c for c in table.get_columns() if c.dtype.is_numeric() or c.n_unique() <= 50]
        targets = [c.name for c in usable if c.dtype.is_numeric() and c.count() >= 30]
        if targets and len(usable) > 1:
            target = str(random.choice(targets))
            table = table[[target, *(c.name for c in usable if c.name != target)]]
            found |= copies(table, random) | giveaways(table, random)
        for case, outcome in found.items():
            seen[case].append(outcome)
        for end in wild:
            print(f"{name}: {end.column} {end.values[:3]} beside {end.nearest:g}", file=sys.stderr)
    print("| case | tables | share |\n|---|---|---|")
    for case, outcomes in sorted(seen.items()):
        print(f"| {case} | {sum(outcomes)} of {len(outcomes)} | {np.mean(outcomes):.1%} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1)
