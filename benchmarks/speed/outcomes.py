"""Times to an event, ratings and classes beside survival, MASS, nnet and glmnet."""

import numpy as np

from benchmarks.harness import Stack, duration, seconds, show, show_row
from benchmarks.peers.r import in_r
from testbed.outcomes import drawn, spec_of


def race(service, name, spec, table, peer):
    """Show both times, and return both answers."""
    spec, found = spec | {"dataset": service.upload(table)}, {}
    ours = seconds(lambda: found.update(service.run(spec)), 3, budget=3)
    theirs = in_r(peer, table)
    show_row(
        [
            name,
            duration(ours),
            peer,
            duration(theirs["seconds"]),
            f"{theirs['seconds'] / ours:.1f}x",
        ]
    )
    return found["result"], theirs


def main():
    show("Times, ratings and classes", ["job", "ours", "peer", "its time", "speed-up"], [])
    with Stack("embedded") as service:
        for family, peer in {"cox": "coxph", "ordinal": "polr", "multinomial": "multinom"}.items():
            table = drawn(family, 0, 200_000, np.linspace(-0.4, 0.4, 20))[0]
            fit, theirs = race(
                service, f"{family} `fit`, 200,000 × 20", spec_of("fit", family), table, peer
            )
            slopes = [c["estimate"] for c in fit["coefficients"] if c["term"]]
            assert np.allclose(slopes, theirs["slopes"], atol=5e-3)
        search = {"search": "exhaustive", "criteria": ["aic"], "shapes": "straight"}
        search |= {"evidence": False, "validate": False, "top": 1}
        for seed in range(3):
            table = drawn("cox", seed, 1_000, np.r_[np.linspace(0.1, 0.5, 8), np.zeros(22)])[0]
            found, theirs = race(
                service,
                "the best Cox subset, 1,000 × 30",
                spec_of("select", "cox", **search),
                table,
                "stepAIC",
            )
            assert (
                found["best"]["aic"]["exact"]
                and found["best"]["aic"]["score"] <= theirs["score"] + 1e-5
            )
        for n, p in ((5_000, 50), (1_000, 300)):
            table = drawn("cox", 0, n, np.r_[np.linspace(0.1, 0.5, 8), np.zeros(p - 8)])[0]
            lasso = spec_of("train", "cox", method="lasso", validate=False, relax=False)
            race(service, f"a tuned Cox lasso, {n:,} × {p}", lasso, table, "lasso")


if __name__ == "__main__":
    main()
