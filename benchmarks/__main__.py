"""Every speed benchmark, one after another: `python -m benchmarks`."""

import subprocess
import sys

TOPICS = (
    *("service", "selection", "subsets", "glm_subsets", "evidence", "families", "levels", "train"),
    *("lasso", "forecast", "screening", "functional", "batches", "client", "upload", "reports"),
    *("wide", "shapes", "outcomes"),
)

failed = [t for t in TOPICS if subprocess.call([sys.executable, "-m", f"benchmarks.{t}"])]
raise SystemExit(f"Failed: {', '.join(failed)}" if failed else 0)
