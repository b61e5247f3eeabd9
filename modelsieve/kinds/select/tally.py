"""Counting what the replicates of `stability` and `simulate` chose."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from modelsieve.design import left_out_warning
from modelsieve.kinds.base import Arrays
from modelsieve.kinds.fit.cautions import dropped_rows
from modelsieve.kinds.select.frequencies import formula
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.schemas.base import Spread
from modelsieve.schemas.search import ModelShare
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.search.repeats import Choices

MOST_MODELS = 1_000
QUEUED_FROM = 1_000
"""So many replicates always go to the workers."""


@dataclass(frozen=True)
class Tally:
    """A Tally counts one criterion's different `models`, with the commonest first.

    `which` is the one that each replicate chose.
    """

    procedure: Procedure
    models: Bools
    counts: Ints
    which: Ints

    @classmethod
    def of(cls, procedure: Procedure, packed: np.ndarray) -> "Tally":
        keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
        _, first, which, counts = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        models = np.unpackbits(packed[first], axis=1, count=len(procedure.candidates)).view(
            np.bool_
        )
        order = np.lexsort((models.sum(axis=1), -counts))
        return cls(procedure, models[order], counts[order], np.argsort(order)[which])

    @property
    def shares(self) -> list[ModelShare]:
        labels = self.procedure.labels(self.models[:MOST_MODELS])
        shares = (self.counts / len(self.which)).tolist()
        return [ModelShare(terms=t, frequency=f) for t, f in zip(labels, shares, strict=False)]

    @property
    def term_counts(self) -> Ints:
        return np.asarray(np.einsum("k,kt->t", self.counts, self.models))

    @property
    def sizes(self) -> Ints:
        return np.asarray(self.models.sum(axis=1)[self.which])

    @property
    def formulas(self) -> pl.Series:
        """Each replicate's model as text."""
        has_intercept = self.procedure.design.family.has_intercept
        texts = [formula(terms, has_intercept) for terms in self.procedure.labels(self.models)]
        return pl.Series(texts, dtype=pl.String).gather(self.which)


def as_draws(choices: Choices) -> dict[str, np.ndarray]:
    """Pack the chosen models as bits, with one to spare so that even no terms take a byte."""
    spare = np.zeros((*choices.exact.shape, 1), np.bool_)
    packed = np.packbits(np.concatenate((choices.models, spare), axis=2), axis=2)
    return {"models": packed, "exact": choices.exact, "unscored": choices.unscored}


def spread(values: Floats | Ints) -> Spread:
    """Return the mean and spread of the values that are not NaN."""
    known = values[~np.isnan(values)]
    if len(known) < 2:
        return Spread(mean=known[0] if len(known) else None, sd=None, se=None)
    # Squared errors may be too large to square again.
    scale = float(np.abs(known).max()) or 1.0
    sd = float((known / scale).std(ddof=1)) * scale
    return Spread(mean=known.mean(), sd=sd, se=sd / len(known) ** 0.5)


def aliased_in(where: str) -> str:
    return (
        f"{where}, the training rows left a column constant or collinear, as when a rare level is "
        "absent. It was aliased there, and an absent level was predicted as an average one."
    )


def cautions(procedure: Procedure, draws: Arrays) -> list[str]:
    total, found = len(draws["exact"]), []
    if procedure.design.n_dropped:
        found.append(dropped_rows(procedure.design))
    found += left_out_warning(procedure.design)
    if total == 1:
        found.append("One replicate has no spread, so there are no standard deviations or errors.")
    for c, name in enumerate(procedure.plan.criteria):
        if unscored := np.count_nonzero(draws["unscored"][:, c]):
            found.append(
                f"In {unscored:,} of {total:,} replicates no model had a `{name}` score, and the "
                "smallest stood in."
            )
        unproven = total - np.count_nonzero(draws["exact"][:, c])
        if unproven and procedure.plan.promises_proof(name):
            found.append(
                f"In {unproven:,} of {total:,} replicates the choice under `{name}` is the best "
                "that the search found, not one proven the best of all."
            )
    return found
