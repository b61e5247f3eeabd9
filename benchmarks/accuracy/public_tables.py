"""Default `select` and `train` on public tables, flagging each answer that a user could not trust.

Each table's response is a column drawn at random. A quarter of the rows are held out. An answer is
flagged if it fails, is slow, loses clearly to a plain model there, predicts what cannot be, has an
interval that excludes its own estimate, or contradicts itself.
"""

import argparse
import time
import traceback
import zlib
from collections import Counter

import numpy as np
import polars as pl

from modelsieve.errors import InputError, LimitError
from modelsieve.kinds import registry
from modelsieve.kinds.base import Finished
from modelsieve.schemas.base import PredictOptions
from modelsieve.stats.kernel import no_progress
from modelsieve.tables.cells import level_names
from testbed.in_process import prepare
from testbed.real_tables import real_tables

MOST_ROWS, LOSES, MOST_SECONDS = 600, 1.25, 30


def response_of(name, table):
    usable = [
        own.name
        for own in table.drop("rownames", strict=False)
        if own.count() > 0.8 * len(own)
        and 1 < own.n_unique() <= (8 if own.dtype == pl.String else np.inf)
    ]
    return usable[zlib.crc32(name.encode()) % len(usable)] if usable else None


def losses(spec, answer, rows, name):
    """Return each row's squared error, or Brier score. A time to an event has none."""
    if answer.probabilities:
        seen = level_names(rows[name]).to_numpy()
        return sum(
            (np.array(own, float) - (seen == key)) ** 2 for key, own in answer.probabilities.items()
        )
    y = rows[name] == spec.event if spec.event is not None else rows[name]
    return (np.array(answer.mean or answer.predictions, float) - y.cast(float).to_numpy()) ** 2


def plain_losses(spec, train, test, name):
    """Return the losses of the straight model of all the terms, on the response's own scale."""
    is_number = spec.event is None and spec.family not in ("ordinal", "multinomial")
    plain = {"kind": "fit", "response": name, "predictors": spec.predictors, "missing": "impute"}
    plain |= {"family": "gaussian" if is_number else spec.family, "event": spec.event}
    job = prepare(plain | {"cluster": False, "time": False}, train)
    answer = registry.kind("fit").predict(job.run(no_progress).model, test, PredictOptions())
    return losses(job.spec, answer, test, name)


def flags(kind, train, test, name):
    job, deadline = (
        prepare({"kind": kind, "response": name}, train),
        time.process_time() + MOST_SECONDS,
    )

    def progress(*_):
        if time.process_time() > deadline:
            raise TimeoutError

    try:
        outcome, spec, found = job.run(progress), job.spec, []
    except TimeoutError:
        return job.spec.family, [f"slow: stopped after {MOST_SECONDS} s"], ""
    result = outcome.result
    summary = " ".join(registry.kind(kind).report(Finished(spec, result, outcome.tables)).answer())
    answer = registry.kind(kind).predict(outcome.model, test, PredictOptions())
    if spec.family != "cox":
        try:
            own, plain = losses(spec, answer, test, name), plain_losses(spec, train, test, name)
        except InputError:
            own = plain = np.zeros(2)
        known = np.isfinite(own + plain)
        gap, scale = (own - LOSES * plain)[known], train[name].cast(float, strict=False).var() or 1
        if gap.mean() > 2 * gap.std() / np.sqrt(len(gap)) + 1e-3 * scale:
            found.append(
                f"loses: {own[known].mean() / plain[known].mean():.2f} times a plain model's error"
            )
    if not answer.probabilities:
        lower, middle, upper = np.array([answer.lower, answer.predictions, answer.upper], float)
        if spec.event is None and train[name].min() >= 0 > np.nanmin(lower):
            found.append("impossible: a negative prediction")
        if spec.event is not None and ((middle < lower - 1e-9) | (middle > upper + 1e-9)).any():
            found.append("excludes: a probability outside its interval")
    if kind == "select":
        lines = [c.at_means or c for c in result.fit.coefficients]
        if any(
            None not in (c.lower, c.upper) and (c.lower > c.estimate or c.upper < c.estimate)
            for c in lines
        ):
            found.append("excludes: a coefficient outside its interval")
        if np.isnan(np.array([*result.averaging.term_weights.values()], float)).any():
            found.append("contradicts: a term has no probability")
        gain = next(iter(result.validation.criteria.values()))
        if "No term can be relied on" in summary and (gain.gain or 0) > max(
            0.2, 3 * (gain.gain_se or 1)
        ):
            found.append("contradicts: no term matters, and yet the model predicts")
    if " nan" in summary or "n/a" in summary:
        found.append("contradicts: the summary has a figure that does not exist")
    return spec.family, found, summary


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", type=int, default=1, help="0 is the half that was developed on")
    parser.add_argument("--tables", type=int, nargs=2, default=[0, 300], metavar=("FROM", "TO"))
    parser.add_argument("--kinds", nargs="+", default=["select", "train"])
    parser.add_argument("--summaries", action="store_true")
    arguments, counts = parser.parse_args(), Counter()
    for k, (title, table) in enumerate(real_tables(arguments.half, arguments.tables[1])):
        if k < arguments.tables[0] or (name := response_of(title, table)) is None:
            continue
        table = (
            table.drop_nulls(name)
            .with_row_index("\0")
            .sample(fraction=1, shuffle=True, seed=0)[:MOST_ROWS]
        )
        train, test = (
            own.sort("\0").drop("\0")
            for own in (table[len(table) // 4 :], table[: len(table) // 4])
        )
        for kind in arguments.kinds:
            began, family, found, summary = time.process_time(), "refused", [], ""
            try:
                family, found, summary = flags(kind, train, test, name)
            except (InputError, LimitError) as error:
                summary = str(error)
            except Exception:
                family, found = "failed", [f"fails: {traceback.format_exc(-3)}"]
            counts.update([kind, family, *(own.partition(":")[0] for own in found)])
            if found or arguments.summaries:
                seconds = time.process_time() - began
                print(
                    f"{k} {title}, {kind} of {name} ({family}, {seconds:.1f} s): {found} {summary}",
                    flush=True,
                )
    print(dict(counts))


if __name__ == "__main__":
    main()
