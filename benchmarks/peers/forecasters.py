"""statsforecast's forecasts of a panel. It needs an older pandas, so it has a Python of its own.

python -m venv /some/where && /some/where/bin/pip install statsforecast==2.1.1
export MODELSIEVE_STATSFORECAST_PYTHON=/some/where/bin/python
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np


def peer_forecasts(y, cycle, horizon, model, folder=None):
    """Return `value`, `lower` and `upper` as (steps, units), and CPU `seconds`.

    `folder` caches them.
    """
    with tempfile.TemporaryDirectory() as scratch:
        key = hashlib.sha256(y.tobytes()).hexdigest()[:16]
        answer = Path(folder or scratch, f"{model}-{cycle}-{horizon}-{key}.npz")
        if not answer.exists():
            np.save(series := Path(scratch, "y.npy"), y)
            arguments = map(str, (series, cycle, horizon, model, answer))
            subprocess.run(
                [os.environ["MODELSIEVE_STATSFORECAST_PYTHON"], __file__, *arguments], check=True
            )
        return dict(np.load(answer))


def _forecast(series, cycle, horizon, model, answer):
    """Forecast one series at a time. statsforecast takes no gaps, so they are interpolated."""
    from statsforecast import models

    warnings.simplefilter("ignore")
    cycle, found = int(cycle), []
    options = {
        "CrostonClassic": {},
        "IMAPA": {},
        "TSB": {"alpha_d": 0.2, "alpha_p": 0.2},
        "MSTL": {"season_length": [24, 168] if cycle == 24 else [cycle]},
    }.get(model, {"season_length": cycle})
    levels = [95] if model == "AutoETS" else None
    started = time.process_time()
    for y in np.load(series).T:
        seen = np.flatnonzero(~np.isnan(y))
        y = np.interp(np.arange(seen[0], len(y)), seen, y[seen])
        if model == "MSTL" and cycle == 7 and len(y) > 2 * 365:
            options = {"season_length": [7, 365]}
        made = getattr(models, model)(**options).forecast(y, int(horizon), level=levels)
        found.append([made.get(part, made["mean"]) for part in ("mean", "lo-95", "hi-95")])
    value, lower, upper = np.transpose(found, (1, 2, 0))
    np.savez(answer, value=value, lower=lower, upper=upper, seconds=time.process_time() - started)


if __name__ == "__main__":
    _forecast(*sys.argv[1:])
