"""How well the functional additive methods predict and select, through HTTP.

    python -m benchmarks.accuracy.functional [paper narrowed others spectra] [--replicates 100]

`paper` reproduces the tables of Chen, Wang and Feng (2024), and `narrowed` reruns four methods on
narrower grids, which come nearer to them. `others` holds `auto` against `ssefam` on designs that it
was not developed on. `spectra` holds both against PLS on the Tecator data.
"""

import argparse

import numpy as np
import polars as pl

from benchmarks.harness import Stack, show
from modelsieve.examples import EXAMPLES
from modelsieve.stats.functional.additive import MethodSettings
from modelsieve.stats.functional.simulation import compare
from modelsieve.stats.kernel import no_progress
from modelsieve.stats.resampling import stream
from testbed.curves import model_1

METHODS = ("fam", "csefam", "cssfam", "gbefam", "ssefam", "ada_ssefam", "auto")

# Each design, and the paper's mean RMSPE for the first six methods.
PAPER = {
    "model 1, N = 150": ({"n": 150}, (2.422, 1.760, 1.771, 1.901, 1.643, 1.637)),
    "model 1, N = 300": ({"n": 300}, (2.109, 1.598, 1.383, 1.501, 1.340, 1.386)),
    "model 1, N = 750": ({"n": 750}, (1.645, 1.478, 1.072, 1.114, 1.047, 1.127)),
    "model 1, N = 300, ratio 4": ({"snr": 4}, (2.400, 1.884, 1.750, 1.845, 1.706, 1.698)),
    "model 2, N = 300": ({"model": 2}, (2.304, 1.783, 1.698, 1.898, 1.579, 1.654)),
    "model 3, N = 300": ({"model": 3}, ()),
}
PAPER_EXACT = {"model 1, N = 750": (None, 0.01, 0.52, 0.84, 0.02, 0.82)}


def effects(**shapes):
    return [{"component": int(k[1:]), "shape": shape} for k, shape in shapes.items()]


MIXED = effects(k1="vee", k3="sine", k6="linear")
OTHERS = {
    "a step, a bump and a vee": {"components": effects(k1="step", k3="bump", k5="vee"), "snr": 8},
    "linear in 12 scores": {
        "components": [{"component": k, "shape": "score", "scale": 1 / k} for k in range(1, 13)],
        "snr": 6,
    },
    "10 curved effects": {
        "components": [{"component": k, "shape": ("vee", "c")[k % 2]} for k in range(1, 11)],
        "snr": 8,
    },
    "late components only": {"components": effects(k10="sine", k12="vee"), "snr": 8},
    "slowly falling eigenvalues": {
        "components": MIXED,
        "eigenvalues": [10 / k for k in range(1, 31)],
        "snr": 8,
    },
    "tied eigenvalues": {"components": MIXED, "eigenvalues": [9, 9, 4, 4, 2, 2, 1, 1], "snr": 8},
    "heavy-tailed scores": {"components": MIXED, "scores": "heavy", "snr": 8},
    "skewed scores": {"components": MIXED, "scores": "skewed", "snr": 8},
    "25 noisy readings a curve": {"components": MIXED, "points": 25, "noise_variance": 1, "snr": 8},
    "weak signal": {"components": MIXED, "snr": 0.3},
    "40 training curves": {"components": MIXED, "n": 60, "snr": 8},
    "no signal": {"components": [], "sigma": 1},
}


def simulate(service, design, methods, replicates, **more):
    design = {"type": "functional", **design}
    spec = {"kind": "simulate", "design": design, "methods": methods, "replicates": replicates}
    return service.run(spec | more)


def beside(ours, theirs, digits):
    theirs = [*theirs, *[None] * (len(ours) - len(theirs))]
    cells = zip(ours, theirs, strict=True)
    return [f"{a:.{digits}f}" + (f" ({b:.{digits}f})" if b else "") for a, b in cells]


def paper(service, replicates):
    errors, exact, rates = [], [], []
    for name, (design, published) in PAPER.items():
        result = simulate(service, design, METHODS, replicates)["result"]
        records = [result["methods"][method] for method in METHODS]
        floor = f"{result['oracle_rmspe']['mean']:.3f}"
        errors.append([name, *beside([r["rmspe"]["mean"] for r in records], published, 3), floor])
        shares = [record["exact_rate"] for record in records]
        exact.append([name, *beside(shares, PAPER_EXACT.get(name, ()), 2)])
        cells = (" / ".join(f"{r[m]['mean']:.2f}" for m in ("tpr", "fpr", "ise")) for r in records)
        rates.append([name, *cells])
    header = ["design", *METHODS]
    show(f"Mean RMSPE over {replicates} replicates (published)", [*header, "oracle"], errors)
    show("Share that selects exactly the true set (published)", header, exact)
    show("TPR / FPR / ISE", header, rates)


def narrowed(_service, replicates):
    """Run the comparison in this process, since a `simulate` job takes no grids."""
    methods = {
        "fam": MethodSettings(bandwidths=(0.05,)),
        "csefam": MethodSettings(16, smoothing=(3e-3,)),
        "gbefam": MethodSettings(lambdas=tuple(np.geomspace(1, 0.025, 100))),
        "ada_ssefam": MethodSettings(lambdas=tuple(np.geomspace(1, 0.03, 100))),
    }
    truth, rows = model_1(), []
    true = np.isin(np.arange(1, 21), list(truth.effects))
    for n in (150, 300, 750):
        sizes = 2 * n // 3, n // 3, 20
        runs = [
            compare(truth, *sizes, methods, stream(0, i), no_progress) for i in range(replicates)
        ]
        errors = np.mean([run["rmspe"] for run in runs], axis=0)
        exact = np.mean([(run["selected"] == true).all(axis=1) for run in runs], axis=0)
        cells = (f"{error:.3f} / {share:.2f}" for error, share in zip(errors, exact, strict=True))
        rows.append([f"model 1, N = {n}", *cells])
    show("Narrowed grids: mean RMSPE / exact set", ["design", *methods], rows)


def others(service, replicates):
    rows = []
    for name, design in OTHERS.items():
        job = simulate(service, design, ["auto", "ssefam"], replicates)
        table = service.http.get(f"/v1/jobs/{job['id']}/tables/replicates.csv").content
        auto, ssefam = pl.read_csv(table)["rmspe"].to_numpy().reshape(-1, 2).T
        gap = f"{np.mean(auto - ssefam):+.3f} ± {np.std(auto - ssefam) / replicates**0.5:.3f}"
        exact = (f"{record['exact_rate']:.2f}" for record in job["result"]["methods"].values())
        rows.append([name, f"{auto.mean():.3f}", f"{ssefam.mean():.3f}", gap, " / ".join(exact)])
    header = ["design", "auto", "ssefam", "paired difference", "exact set"]
    show(f"Mean RMSPE over {replicates} replicates", header, rows)


def spectra(service, _replicates):
    from sklearn.cross_decomposition import PLSRegression
    from sklearn.model_selection import GridSearchCV

    meats, rows = pl.read_csv(EXAMPLES["example-meats"].path, infer_schema_length=None), []
    train, test = service.upload(meats[:172]), service.upload(meats[172:])
    x, curves = (
        meats.drop("fat", "protein", "water").to_numpy(),
        {"first": "x_001", "last": "x_100"},
    )
    for response in ("fat", "protein", "water"):
        y, row = meats[response].to_numpy(), [response]
        for method in ("auto", "ssefam"):
            errors = []
            for seed in range(10):
                spec = {"kind": "fam", "dataset": train, "curves": curves, "response": response}
                job = service.run(spec | {"method": method, "validate": False, "seed": seed})
                answer = service.http.post(f"/v1/jobs/{job['id']}/predict", json={"dataset": test})
                errors.append(np.sqrt(np.mean((y[172:] - answer.json()["predictions"]) ** 2)))
            row.append(f"{np.mean(errors):.2f} ({min(errors):.2f} to {max(errors):.2f})")
        grid = {"n_components": range(1, 26)}
        search = GridSearchCV(PLSRegression(scale=False), grid, scoring="neg_mean_squared_error")
        residuals = y[172:] - search.fit(x[:172], y[:172]).predict(x[172:])
        rows.append([*row, f"{np.sqrt(np.mean(residuals**2)):.2f}"])
    header = ["response", "auto", "ssefam", "PLS"]
    show("Tecator: test error after training on 172 rows, over 10 seeds", header, rows)


def main():
    parts = {part.__name__: part for part in (paper, narrowed, others, spectra)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--replicates", type=int, default=10)
    arguments = parser.parse_args()
    with Stack() as service:
        for name in arguments.parts or parts:
            parts[name](service, arguments.replicates)


if __name__ == "__main__":
    main()
