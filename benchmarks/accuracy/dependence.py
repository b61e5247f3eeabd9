"""How often a cluster or a time is found where there is one, and where there is none.

python -m benchmarks.accuracy.dependence [replicates]
"""

import sys

from modelsieve.design.building import named
from testbed.dependence import CASES, share_right

if __name__ == "__main__":
    replicates = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    print("| table | cluster, time | right |\n|---|---|---|")
    for case, (_, _, truth) in CASES.items():
        names = ", ".join(" and ".join(named(role)) or "none" for role in truth)
        print(f"| {case} | {names} | {share_right(case, replicates):.1%} |", flush=True)
