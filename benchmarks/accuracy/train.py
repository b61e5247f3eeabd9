"""`train` on real tables beside EBM, mgcv, histogram boosting and the lasso.

    python -m benchmarks.accuracy.train [--development] [--peers] [--accuracy] [TABLE ...]

By default it times whole jobs over HTTP on the held-out list, against the peers' fits that are
kept on disk. `--peers` first makes any that are missing, which takes half an hour. `--accuracy`
runs `auto` alone and in this process, and so needs no quiet machine.
"""

import argparse
import time

import numpy as np
import polars as pl

from benchmarks.data.tables import DEVELOPMENT, HELD_OUT
from benchmarks.harness import Stack, duration, show
from benchmarks.peers.predictors import PEERS, peer
from modelsieve.kinds.train import KIND
from modelsieve.schemas.base import PredictOptions
from modelsieve.stats.kernel import no_progress
from testbed.in_process import prepare


def as_polars(frame):
    present = frame.astype(object).where(frame.notna(), None)
    return pl.DataFrame(present.to_dict("list"), strict=False)


def spec_of(table, **more):
    """Return the job's spec. As for the peers, the family is given and every row is predicted."""
    return {"kind": "train", "response": "y", "family": table.family, "missing": "impute", **more}


def geometric_mean(ratios):
    known = [ratio for ratio in ratios if ratio is not None]
    return f"**{np.exp(np.mean(np.log(known))):.3g}** ({len(known)})" if known else ""


def figures(ratios):
    return ["" if ratio is None else f"{ratio:.3g}" for ratio in ratios]


def accuracy(tables, run_peers):
    rows, ratios = [], []
    for table in tables:
        train, test = table.split(0)
        job, started = prepare(spec_of(table), as_polars(train)), time.process_time()
        outcome, seconds = job.run(no_progress), time.process_time() - started
        answer = KIND.predict(outcome.model, as_polars(test), PredictOptions())
        loss, others = (
            table.loss(test.y, answer.predictions),
            [peer(p, table, 0, run_peers) for p in PEERS],
        )
        ratios.append([other and loss / other["loss"] for other in others])
        inside = (test.y >= answer.lower) & (test.y <= answer.upper)
        covered = "" if table.family == "binomial" else f"{inside.mean():.0%}"
        shape = f"{len(train):,} × {train.shape[1] - 1}"
        facts = [table.name, shape, table.family, outcome.result.method]
        rows.append([*facts, *figures(ratios[-1]), covered, duration(seconds)])
    rows.append(
        ["geometric mean", "", "", "", *map(geometric_mean, zip(*ratios, strict=True)), "", ""]
    )
    header = ["table", "trained on", "family", "winner", *PEERS, "95% intervals hold", "CPU"]
    show("The held-out loss of `auto` over each peer's", header, rows)


def speed(tables, run_peers):
    rows, ratios = [], []
    with Stack("celery") as service:
        service.run({**KIND.example, "folds": 3})
        for table in tables:
            if ebm := peer("ebm", table, 0, run_peers):
                dataset, times = service.upload(as_polars(table.split(0)[0])), []
                for method in ("auto", "additive"):
                    started = time.perf_counter()
                    service.run(spec_of(table, dataset=dataset, method=method))
                    times.append(time.perf_counter() - started)
                ratios.append([ebm["seconds"] / each for each in times])
                rows.append(
                    [table.name, *map(duration, [ebm["seconds"], *times]), *figures(ratios[-1])]
                )
    rows.append(["geometric mean", "", "", "", *map(geometric_mean, zip(*ratios, strict=True))])
    header = [
        "table",
        "one EBM fit",
        "`auto`",
        "`additive`",
        "`auto` is faster by",
        "`additive` by",
    ]
    show("Whole jobs, with validation and HTTP", header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for flag in ("--development", "--peers", "--accuracy"):
        parser.add_argument(flag, action="store_true")
    parser.add_argument("names", nargs="*")
    given = parser.parse_args()
    listed = DEVELOPMENT if given.development else HELD_OUT
    chosen = [table for table in listed if not given.names or table.name in given.names]
    (accuracy if given.accuracy else speed)(chosen, given.peers)
