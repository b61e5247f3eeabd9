"""The peers of `train`, at their defaults. Each fit is kept on disk, since an EBM takes long."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd
from platformdirs import user_cache_path
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

CACHE = Path(os.environ.get("MODELSIEVE_PEER_CACHE", user_cache_path("modelsieve-benchmarks")))
PEERS = ("ebm", "mgcv", "boosting", "lasso")


def peer(name, table, seed, run=True):
    """Return one fit's `loss` and CPU `seconds`, or None where it fails or is not yet run."""
    file = CACHE / f"{name}-{table.name}-{seed}.json"
    if run and not file.exists():
        train, test = table.split(seed)
        fit = _in_r if name in ("mgcv", "lasso") else _in_python
        predicted, seconds = fit(name, table.family, train, test)
        score = predicted and {"loss": table.loss(test.y, predicted), "seconds": seconds}
        CACHE.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(score or None))
    return json.loads(file.read_text()) if file.exists() else None


def model(name, family):
    if name == "boosting":
        if family == "binomial":
            return HistGradientBoostingClassifier(random_state=0)
        loss = "poisson" if family == "poisson" else "squared_error"
        return HistGradientBoostingRegressor(loss=loss, random_state=0)
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    if family == "binomial":
        return ExplainableBoostingClassifier(n_jobs=1)
    objective = "poisson_deviance" if family == "poisson" else "rmse"
    return ExplainableBoostingRegressor(objective=objective, n_jobs=1)


def _in_python(name, family, train, test):
    x = pd.concat([train, test]).drop(columns="y")
    x = x.astype(dict.fromkeys(x.select_dtypes(exclude="number"), "category"))
    started = time.process_time()
    fitted = model(name, family).fit(x[: len(train)], train.y)
    seconds, new = time.process_time() - started, x[len(train) :]
    predicted = fitted.predict_proba(new)[:, 1] if family == "binomial" else fitted.predict(new)
    return predicted.tolist(), seconds


def _in_r(name, family, train, test):
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        pd.concat([train, test]).to_csv(file.name, index=False)
        script = Path(__file__).with_suffix(".R")
        command = ["Rscript", script, name, family, file.name, str(len(train))]
        answer = json.loads(subprocess.check_output(command))
    return answer["predicted"], answer["seconds"]
