"""Run every speed benchmark but the soak, one after another: `python -m benchmarks.speed`."""

import pkgutil
import subprocess
import sys

from benchmarks import speed

topics = [own.name for own in pkgutil.iter_modules(speed.__path__)]
failed = [
    topic
    for topic in topics
    if topic not in ("__main__", "soak")
    and subprocess.call([sys.executable, "-m", f"benchmarks.speed.{topic}"])
]
raise SystemExit(f"Failed: {', '.join(failed)}" if failed else 0)
