"""How often a fit's 95% intervals cover, and how often its diagnostics speak, by simulation.

python -m benchmarks.accuracy.families [replicates]
"""

import sys

from benchmarks.harness import show
from testbed.coverage import DESIGNS, bent, rates


def main():
    replicates = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    rows = [
        [name, *(f"{rate:.1%}" for rate in rates(d, replicates))] for name, d in DESIGNS.items()
    ]
    header = ["design", "coverage", "curvature alleged", "family doubted"]
    show(f"Right models, {replicates} replicates", header, rows)
    power = rates(lambda rng: bent(rng, 1), replicates)[1]
    print(f"\nWith the square of a column left out, curvature is found in {power:.0%} of the fits.")


if __name__ == "__main__":
    main()
