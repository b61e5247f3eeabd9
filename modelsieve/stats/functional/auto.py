"""The default method: a posterior mean over components, their shapes and their directions.

The published methods take the sample's eigenfunctions for the true ones, and most of their error
comes from that. Here the true ones are an unknown rotation of the sample's, about which both the
curves and the response have something to say. Each component is out of the model, or in it with
an effect of one of four shapes, from straight to wiggly. How many are in, which shapes are common
and how large effects run are learned too, so that a few curved effects and many small straight
ones are both at home.

Several short chains predict better than one long one. With precise curves such as spectra the
posterior has many modes, and a chain keeps to the one that it finds. The chains also trust the
likelihood to different degrees, which matters only in small samples: there a few outlying
responses could otherwise be explained by an elaborate shape.

A large sample costs little more than a small one. A chain finds its mode on a few hundred rows, and
follows it through ever larger shares of them. Only then does it draw, from all rows, and the
more of them there are the less one draw differs from the next, so fewer do.
"""

import math
from typing import NamedTuple

import numpy as np

from modelsieve.stats.functional.additive import (
    ChainDraws,
    FunctionalFit,
    MethodSettings,
    ScoreSample,
)
from modelsieve.stats.functional.chain import Chain, chain_for
from modelsieve.stats.functional.tabulated import evaluate_at, score_grid
from modelsieve.stats.kernel import Floats, Progress
from modelsieve.stats.resampling import stream

BASIS_SIZE = 14
SWEEPS = 200
SELECTION_THRESHOLD = 0.6
DOUBT = 40.0
"""The most doubtful chain takes the noise variance to be 1 + DOUBT/n times what it finds."""

_CHAINS, _FEWEST_CHAINS = 8, 4
# A chain starts on this many rows and more for each covariate, and each stage multiplies them.
_FIRST_ROWS, _ROWS_PER_TERM, _GROWTH = 200, 5, 4
_DRAWS_PER_CHAIN = 25
# The shares of `sweeps` that the first stage takes, each later stage, and at least the drawing.
_BURN_IN, _SETTLING = 0.4, 0.025
_FEWEST_DRAWING = {"predictions": 0.02, "evidence": 0.15}
# The least chance that a sweep visits a component that is out of the model.
_LEAST_CHANCE = 0.2
_ROW_SWEEPS_AT_ONCE = 500_000


class Schedule(NamedTuple):
    """A Schedule says how many chains run, and for how long.

    Each takes `stages` of (stride, sweeps), in which it sees every stride-th row. The last stage
    sees them all, and is followed by the `drawing` sweeps, which give so many `draws`.
    """

    chains: int
    stages: list[tuple[int, int]]
    drawing: int
    draws: int

    @property
    def passes(self) -> float:
        """A chain's work, in sweeps over all rows."""
        return self.drawing + sum(sweeps / stride for stride, sweeps in self.stages)


def plan(informative: int, terms: int, settings: MethodSettings) -> Schedule:
    """Return the schedule for so many `informative` rows and fixed `terms`."""
    sweeps = settings.sweeps or SWEEPS
    surplus = max(informative / (_FIRST_ROWS + _ROWS_PER_TERM * (terms - 1)), 1)
    stages = [(int(surplus), round(_BURN_IN * sweeps))]
    while stages[-1][0] > 1:
        stride = math.ceil(stages[-1][0] / _GROWTH)
        stages.append((stride, math.ceil(_SETTLING * sweeps * stride**0.5)))
    share = max((1 - _BURN_IN) / surplus, _FEWEST_DRAWING[settings.purpose])
    drawing = max(round(share * sweeps), 4)
    chains = np.clip(round(4 * _CHAINS / surplus**0.5), _FEWEST_CHAINS, _CHAINS)
    return Schedule(int(chains), stages, drawing, min(drawing, _DRAWS_PER_CHAIN))


def auto(sample: ScoreSample, settings: MethodSettings, progress: Progress) -> FunctionalFit:
    """Fit the model as the mean of its posterior."""
    draws = posterior(sample, settings, progress)
    direction = draws.directions.mean(axis=0)
    return FunctionalFit(
        predictor=draws.predictor(sample.binary),
        selected=draws.probabilities >= SELECTION_THRESHOLD,
        effects=evaluate_at(draws.tables.mean(axis=0), score_grid()),
        directions=direction / np.linalg.norm(direction, axis=1, keepdims=True),
        draws=draws,
    )


def reference(method: str, settings: MethodSettings) -> MethodSettings:
    """Return the settings of the posterior that says how uncertain a method's estimates are."""
    if method == "auto":
        return settings
    return MethodSettings(BASIS_SIZE, settings.folds, settings.seed)


def posterior(sample: ScoreSample, settings: MethodSettings, progress: Progress) -> ChainDraws:
    """Run the chains, and return their draws."""
    (n, terms), lines, sampler = sample.fixed.shape, [], chain_for(sample.binary)
    work = plan(sampler.informative_rows(sample.y), terms, settings)
    done, total = 0.0, math.ceil(work.chains * work.passes * n)

    def run(chain: Chain, chances: Floats) -> None:
        nonlocal done
        step = 1 + _ROW_SWEEPS_AT_ONCE // chain.columns.size
        for first in range(0, len(chances), step):
            progress(min(int(done), total), total)
            chain.sweep(part := chances[first : first + step])
            done += len(part) * len(chain.y)

    for index in range(work.chains):
        rng, doubt = stream(settings.seed, 2 + index), DOUBT / n * index / (work.chains - 1)
        chain = sampler(sample, settings.basis_size, rng, temperature=1 + doubt)
        for stride, sweeps in work.stages:
            chain.look_at(slice(index % stride, None, stride))
            # New rows show new effects and narrow every direction, so at first all are visited.
            eager = 2 + sweeps // 12
            run(chain, np.clip(eager / np.arange(1, sweeps + 1), _LEAST_CHANCE, 1))
        for chances in np.array_split(np.full(work.drawing, _LEAST_CHANCE), work.draws):
            run(chain, chances)
            lines.append(chain.draw())
    return ChainDraws(*map(np.array, zip(*lines, strict=True)))
