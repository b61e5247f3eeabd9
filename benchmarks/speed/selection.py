"""`stability` and `select` through HTTP, beside in-process loops that do the core of the same job.

The wage splits run from POST to result through Redis and Celery. The tall tables are searched
after their upload, beside one `lstsq` and one XᵀX of a matrix in memory.
"""

import shutil

import numpy as np
import polars as pl
import statsmodels.api as sm
from threadpoolctl import threadpool_limits

from benchmarks.harness import Stack, duration, peak_memory, seconds, show
from benchmarks.speed.subsets import generate
from modelsieve.examples import EXAMPLES
from modelsieve.kinds.stability import KIND

SPLITS = {**KIND.example, "search": "nested", "replicates": 1000}
ALONE = {"validate": False, "evidence": False}
TALL = [(300_000, 30), (1_000_000, 50)]


def wage_splits(count):
    table = pl.read_csv(EXAMPLES[SPLITS["dataset"]].path, infer_schema_length=None)
    x = sm.add_constant(table.select(SPLITS["predictors"]).to_numpy().astype(float))
    y, random = table[SPLITS["response"]].to_numpy(), np.random.default_rng(0)

    def splits():
        for _ in range(count):
            train, test = np.split(random.permutation(len(y)), [SPLITS["train_size"]])
            yield x[train], y[train], x[test], y[test]

    return splits


def qr_loop(splits):
    """One QR a split gives all twelve nested models. Returns each criterion's mean test error."""
    errors, sizes = [], np.arange(2, 14)
    for x, y, x_test, y_test in splits():
        n, (q, r) = len(y), np.linalg.qr(x)
        along = q.T @ y
        residuals = y[:, None] - np.cumsum(q * along, axis=1)
        deviance = n * np.log(y @ y - np.cumsum(along**2))
        left_out = residuals / (1 - np.cumsum(q * q, axis=1))
        loo = np.einsum("ik,ik->k", left_out, left_out)
        best = [np.argmin(s) for s in (deviance + 2 * sizes, deviance + np.log(n) * sizes, loo)]
        coefficients = np.cumsum(np.linalg.inv(r) * along, axis=1)[:, best]
        errors.append(np.mean((y_test[:, None] - x_test @ coefficients) ** 2, axis=0))
    return np.mean(errors, axis=0)


def statsmodels_loop(splits):
    errors = []
    for x, y, x_test, y_test in splits():
        fits = [sm.OLS(y, x[:, :size]).fit() for size in range(1, 13)]
        loo = [np.square(fit.get_influence().resid_press).sum() for fit in fits]
        best = [np.argmin(s) for s in ([f.aic for f in fits], [f.bic for f in fits], loo)]
        errors.append([np.mean((y_test - fits[k].predict(x_test[:, : k + 1])) ** 2) for k in best])
    return np.mean(errors, axis=0)


def line(case, ours, peer, theirs):
    return [case, duration(ours), peer, duration(theirs), f"{theirs / ours:.1f}x"]


def wage(service):
    found = service.run(SPLITS)["result"]["criteria"]
    errors = [own["test_mse"]["mean"] for own in found.values()]
    assert np.allclose(errors, qr_loop(wage_splits(1000)), rtol=0.02)
    assert np.allclose(qr_loop(wage_splits(5)), statsmodels_loop(wage_splits(5)))

    nested, splits = seconds(lambda: service.run(SPLITS), repeats=15), wage_splits(1000)
    case = "1000 splits, 12 nested models"
    yield line(case, nested, "NumPy QR loop", seconds(lambda: qr_loop(splits)))
    yield line(case, nested, "statsmodels loop", seconds(lambda: statsmodels_loop(splits)))
    spec, splits = SPLITS | {"search": "exhaustive", "criteria": ["aic", "bic"]}, wage_splits(100)
    yield line(
        "1000 splits, exhaustive under AIC and BIC",
        seconds(lambda: service.run(spec)),
        "statsmodels loop, 100 nested splits",
        seconds(lambda: statsmodels_loop(splits)),
    )


def inline(service):
    spec = {key: SPLITS[key] for key in ("dataset", "response", "predictors")}
    bare = seconds(lambda: service.client.get(f"/v1/datasets/{spec['dataset']}").json(), 200)
    for case, options in (("the search alone", ALONE), ("the default", {})):
        job = spec | {"kind": "select"} | options
        ours = seconds(lambda job=job: service.run(job), 200)
        yield [case, duration(ours), duration(bare), f"{ours / bare:.1f}x"]


def tall(service, n, p):
    table = generate(n, p, 0.5, 2.0, 0)
    x, y = table.drop("y").to_numpy(), table["y"].to_numpy()
    peers = [seconds(work, 3) for work in (lambda: np.linalg.lstsq(x, y), lambda: x.T @ x)]
    spec = {"kind": "select", "dataset": service.upload(table), "response": "y"}
    for criteria in (["bic"], ["bic", "aic", "loo"]):
        job = spec | {"search": "exhaustive", "criteria": criteria} | ALONE
        with peak_memory(service) as peak:
            assert service.run(job)["result"]["best"]["bic"]["exact"]
        times = map(duration, (seconds(lambda job=job: service.run(job), 3), *peers))
        memory = f"{peak.bytes / table.estimated_size():.2f}x"
        yield [f"{n:,} × {p}", ", ".join(criteria), *times, memory]


def main():
    mode = "celery" if shutil.which("redis-server") else "embedded"
    if mode == "embedded":
        print("Celery is skipped: there is no redis-server on PATH.")
    with Stack(mode) as service, threadpool_limits(1):
        header = ["case", "ours", "peer", "peer's time", "speed-up"]
        show(f"The wage study, {mode}", header, list(wage(service)))
    with Stack("embedded") as service:
        header = ["job", "ours", "a metadata request", "ratio"]
        show("An inline wage selection", header, list(inline(service)))
    lines = []
    for shape in TALL:
        # A service of its own, so that the peak includes loading the table.
        with Stack("embedded", workers=1) as service, threadpool_limits(1):
            lines += tall(service, *shape)
    header = ["table", "criteria", "ours", "lstsq", "XᵀX", "peak memory / table"]
    show("An exhaustive search of a tall table", header, lines)


if __name__ == "__main__":
    main()
