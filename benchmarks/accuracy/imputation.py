"""Coverage of 95% intervals from least squares on imputed columns.

python -m benchmarks.accuracy.imputation [replicates]
"""

import sys

from testbed.imputation import CASES, measure

if __name__ == "__main__":
    replicates = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    print("| table | effects | their neighbours | new rows |\n|---|---|---|---|")
    for name, case in CASES.items():
        shares = " | ".join(f"{share:.1%}" for share in measure(*case, replicates=replicates))
        print(f"| {name} | {shares} |", flush=True)
