"""The shapes that a design's terms could take, and the shortlist of them that is weighed.

Every shape is screened and every one counts in the prior, but the sampler sees only those that a
screen could not rule out. The others have too little weight to matter.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, combinations, pairwise
from typing import NamedTuple, Self

import numpy as np

from modelsieve.design import Design, Encoding, Variable
from modelsieve.design.encoding import encoding_of
from modelsieve.schemas.terms import Calendar
from modelsieve.stats.averaging.prior import Shapes
from modelsieve.stats.averaging.screening import SCREENED_MODES, Screen
from modelsieve.stats.curves import MOST_MODES, Curve, Scores, scores_of
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.search.candidates import Candidates
from modelsieve.tables.calendar import telling_parts

_RUNGS = np.array([1, 2, 3, 5, 8, 12, MOST_MODES])
"""The modes that a curve has at each rung of its ladder."""
_RUNG_ODDS = 0.7
"""Each rung is so much less likely than the one below, as the last of a curve."""
_ROWS_A_MODE = 12
_MOST_LEVELS = 8
"""A column of no more whole values may be levels, and a factor of no more may be a partner."""
_BEND_PRIOR = np.array([[1.0, 2.0], [1.0, 1.0]])
"""A third of measurements are expected to bend, and half of the columns that may be codes."""
_PAIR_ODDS = 0.5
"""The odds of there being any pair, which keep pure noise from being called one."""
_WIDEST_PAIR = 16
MOST_TRIED = 2_000
"""Of more numbers than this, only those that go most with the response are given shapes."""
_NEW_CURVES, _NEW_PAIRS = 16, 8
_COLUMN_PRICE, _CURVE_PRICE = 1.7, 2.0
"""Roughly what one more column, and a line or a bend at all, take off a model's log posterior."""


class Pair(NamedTuple):
    """A Pair is the product of two listed `terms`. A part of a date has that date as both."""

    terms: tuple[int, int]
    label: str
    variables: tuple[Variable, ...]


@dataclass(frozen=True)
class PossibleShapes:
    """PossibleShapes holds a design's `numbers`, which are terms, with their values and scores.

    `listed` has one line for each row, and `encoding` the response's own.
    """

    listed: Design
    encoding: Encoding
    numbers: Ints
    values: Floats
    scores: Scores

    @classmethod
    def of(cls, design: Design) -> Self:
        numbers = [
            t
            for t, (variable, *rest) in enumerate(design.encoding.terms)
            if not rest and variable.numeric and variable.degree == 1 and not variable.has_basis
        ]
        values = np.ascontiguousarray(design.plain.subset(numbers).x.T)
        tried = np.arange(len(numbers))
        if len(numbers) > MOST_TRIED:
            y = design.y_column.reshape(design.n_rows, -1)
            strengths = np.abs(values @ (y - y.mean(axis=0))).max(axis=1) / np.maximum(
                values.std(axis=1), 1e-300
            )
            tried = np.sort(np.argsort(-strengths)[:MOST_TRIED])
        values = values[tried]
        terms = np.array(numbers, np.int64)[tried]
        return cls(design.plain, design.encoding, terms, values, scores_of(values))

    @cached_property
    def _calendars(self) -> list[tuple[int, Encoding]]:
        cells, terms = self.listed.cells, self.listed.encoding.terms
        dates = {t: terms[t][0].column for t in self.numbers.tolist() if terms[t][0].date}
        return [
            (t, encoding_of([Calendar(calendar=name, part=part)], cells, intercept=True))
            for t, name in dates.items()
            for part in telling_parts(cells.column(name))
        ]

    @property
    def parts(self) -> list[Pair]:
        """The weekday, month and hour of each listed date."""
        return [Pair((t, t), own.labels[0], own.terms[0]) for t, own in self._calendars]

    @cached_property
    def shares(self) -> Mapping[str, Sequence[float]]:
        """The shares of the levels of the listed factors, and of the dates' parts."""
        encodings = [*(own for _, own in self._calendars), self.listed.encoding]
        return {name: shares for own in encodings for name, shares in own.shares.items()}

    @cached_property
    def most_modes(self) -> Ints:
        """The most modes of each number's curve: none if the caller gave it a form of their own."""
        terms = self.listed.encoding.terms
        forms = Counter(own[0].column for own in terms if len(own) == 1 and own[0].numeric)
        is_alone = np.array([forms[terms[t][0].column] == 1 for t in self.numbers], np.bool_)
        most = min(self.listed.n_rows // _ROWS_A_MODE, MOST_MODES)
        return np.asarray((self.scores.distinct - 2).clip(0, most) * is_alone)

    @cached_property
    def may_be_levels(self) -> Bools:
        """Mark the numbers that have a few whole values, as codes do."""
        distinct, grid = self.scores.distinct, self.scores.grid
        few = (distinct <= _MOST_LEVELS) & (self.most_modes == distinct - 2)
        few &= grid[:, -1] - grid[:, 0] <= 2 * distinct
        few[few] = (self.values[few] % 1 == 0).all(axis=1)
        return np.asarray(few)

    def rungs(self, j: int) -> list[int]:
        """Return the modes of number j's curve at each rung."""
        most = int(self.most_modes[j])
        return [*_RUNGS[most > _RUNGS].tolist(), most]

    def curve(self, j: int, modes: range, *, has_line: bool = False) -> Variable:
        variable = self.listed.encoding.terms[int(self.numbers[j])][0]
        return variable._replace(curve=self.scores.curve(j, modes, has_line=has_line))

    @cached_property
    def partner_terms(self) -> Ints:
        """The terms that may be in a pair: all the numbers, and then the small factors."""
        factors = [
            t
            for t, (variable, *rest) in enumerate(self.listed.encoding.terms)
            if not rest and variable.skip and variable.width < _MOST_LEVELS
        ]
        return np.append(self.numbers, np.array(factors[: MOST_TRIED // _MOST_LEVELS], np.int64))

    @cached_property
    def partner_columns(self) -> Floats:
        """The partners' standardised columns, one a row. A skewed number gives its score."""
        numbers = np.where(self.scores.is_skewed[:, None], self.scores.values, self.values)
        factors = self.listed.subset(self.partner_terms[len(numbers) :].tolist())
        columns = np.vstack((numbers, factors.x.T))
        columns -= columns.mean(axis=1, keepdims=True)
        return np.asarray(columns / np.maximum(columns.std(axis=1, keepdims=True), 1e-300))

    @cached_property
    def partner_widths(self) -> Ints:
        return np.asarray(np.diff(self.listed.encoding.starts)[self.partner_terms])

    @cached_property
    def may_pair(self) -> Bools:
        """Mark each two partners once, unless their product is listed already or too wide."""
        widths, terms = self.partner_widths, self.listed.encoding.terms
        allowed = np.outer(widths, widths) <= _WIDEST_PAIR
        place = {terms[t][0].subject: k for k, t in enumerate(self.partner_terms.tolist())}
        for term in terms:
            for a, b in combinations([place[v.subject] for v in term if v.subject in place], 2):
                allowed[a, b] = allowed[b, a] = False
        varies = np.append(self.scores.distinct > 1, widths[len(self.numbers) :] > 0)
        return np.triu(allowed & varies & varies[:, None], 1)

    def pair(self, a: int, b: int) -> Pair:
        a, b = sorted((a, b), key=self.partner_terms.__getitem__)
        first, second = self.partner_terms[[a, b]].tolist()
        label = f"{self.listed.labels[first]}:{self.listed.labels[second]}"
        return Pair((first, second), label, (self._partner(a), self._partner(b)))

    def _partner(self, k: int) -> Variable:
        """Return a partner less its mean, so that a pair needs neither partner beside it."""
        variable = self.listed.encoding.terms[int(self.partner_terms[k])][0]
        if k >= len(self.numbers):
            return variable._replace(centred=True)
        if self.scores.is_skewed[k]:
            grid, scores, *_ = self.scores.curve(k)
            centred = np.subtract(scores, self.scores.values[k].mean())
            return variable._replace(curve=Curve(grid, tuple(centred.tolist())))
        ends = self.scores.grid[k, [0, -1]]
        centred = ends - self.values[k].mean()
        return variable._replace(curve=Curve(tuple(ends.tolist()), tuple(centred.tolist())))

    def pair_prior(self, n_in: int) -> tuple[float, float]:
        """Return a pair's log prior odds with neither partner in, and what each adds that is in.

        The `n_in` partners that are in then hold half of all partners' weight, or their own share.
        """
        count = max(len(self.partner_terms), 1)
        boost = max((count - n_in) / (n_in + 1), 1)
        mean = 1 + (boost - 1) * n_in / count
        n_pairs = max(count * (count - 1) / 2, 1)
        return math.log(_PAIR_ODDS / n_pairs / mean**2), math.log(boost)


@dataclass(frozen=True)
class Shortlist:
    """A Shortlist holds how many rungs each number's ladder is offered, and some pairs.

    Its design has the listed terms, then each ladder's rungs, and then the pairs. `n_in` is the
    number of partners that are thought to be in.
    """

    possible: PossibleShapes
    listed: Candidates
    offered: Mapping[int, int] = field(default_factory=dict)
    pairs: tuple[Pair, ...] = ()
    n_in: int = 0

    @property
    def is_empty(self) -> bool:
        return not (self.offered or self.pairs)

    def screened(self, screens: Sequence[Screen], model: Bools, least_log_odds: float) -> Self:
        """Add the shapes whose log odds, beside this model of the shortlist, may be so high.

        There is a screen for each linear predictor, and a shape has the mean of their gains.
        """
        partners_in = model[self.possible.partner_terms]
        grown = replace(self, n_in=int(partners_in.sum()))
        pairs = grown._promising_pairs(screens, partners_in, least_log_odds)
        offered = self._promising_curves(screens, model, least_log_odds)
        return replace(grown, offered=offered, pairs=(*self.pairs, *pairs))

    def carried(self, model: Bools, earlier: "Shortlist") -> Bools:
        """Return a model of an earlier shortlist as a model of this one."""
        places = [*range(len(self.listed))]
        for j, count in earlier.offered.items():
            places += self.ladder(j)[:count]
        places += self.pair_terms[: len(earlier.pairs)]
        carried = np.zeros(len(self.candidates), np.bool_)
        carried[places] = model
        return carried

    def ladder(self, j: int) -> range:
        """Return the terms that are number j's rungs."""
        return self._ladders[j]

    @property
    def pair_terms(self) -> range:
        first = len(self.listed) + sum(self.offered.values())
        return range(first, first + len(self.pairs))

    @cached_property
    def _ladders(self) -> dict[int, range]:
        ends = pairwise(accumulate(self.offered.values(), initial=len(self.listed)))
        return {j: range(*own) for j, own in zip(self.offered, ends, strict=True)}

    @cached_property
    def encoding(self) -> Encoding:
        possible, listed = self.possible, self.possible.encoding
        rungs = [
            (possible.curve(j, range(*modes)),)
            for j, count in self.offered.items()
            for modes in pairwise([0, *possible.rungs(j)[:count]])
        ]
        return replace(
            listed,
            labels=(*listed.labels, *[""] * len(rungs), *(pair.label for pair in self.pairs)),
            terms=(*listed.terms, *rungs, *(pair.variables for pair in self.pairs)),
            shares=possible.shares,
        )

    @cached_property
    def candidates(self) -> Candidates:
        needs = self.listed.needs.tolist()
        for j, rungs in self._ladders.items():
            ladder = [int(self.possible.numbers[j]), *rungs]
            needs += [[upper, lower] for lower, upper in combinations(ladder, 2)]
        starts = np.add(self.encoding.starts, 1)
        rows = np.array(needs, np.int64).reshape(-1, 2)
        return Candidates(starts, rows, self.listed.kept, len(starts) - 1)

    @cached_property
    def shapes(self) -> Shapes:
        """The prior over the shortlist, which pays for every shape that was screened."""
        possible, count = self.possible, len(self.candidates)
        first_rung, n_rungs = np.zeros((2, count), np.int64)
        group, partners, log_steps = np.full(count, -1), np.full((count, 2), -1), np.zeros(count)
        group[possible.numbers] = np.where(possible.most_modes > 0, possible.may_be_levels, -1)
        for j, rungs in self._ladders.items():
            first_rung[possible.numbers[j]], n_rungs[possible.numbers[j]] = rungs.start, len(rungs)
            shares = _RUNG_ODDS ** np.arange(len(possible.rungs(j)))
            if possible.may_be_levels[j]:
                shares[-1] = max(shares[:-1].sum(), 1)
            log_steps[rungs] = np.diff(np.log(shares / shares.sum()), prepend=0)[: len(rungs)]
        log_odds, log_boost = possible.pair_prior(self.n_in)
        for term, pair in zip(self.pair_terms, self.pairs, strict=True):
            partners[term] = pair.terms
            is_a_part = len(pair.variables) == 1  # It is as likely as a listed term.
            log_steps[term] = -math.log(len(self.listed) + 1) - log_boost if is_a_part else log_odds
        # Beta-binomial, as for the listed terms: each pair that is in raises the next one's odds.
        by_pairs = np.append(0, np.log(np.arange(len(self.pairs)) + 1).cumsum())
        return Shapes(
            len(self.listed), first_rung, n_rungs, group, partners, _BEND_PRIOR, log_steps,
            by_pairs, log_boost,
        )  # fmt: skip

    def _promising_curves(
        self, screens: Sequence[Screen], model: Bools, least: float
    ) -> dict[int, int]:
        possible, offered = self.possible, dict(self.offered)
        most, held = possible.most_modes, np.zeros(len(possible.numbers), np.int64)
        for j, rungs in self._ladders.items():
            held[j] = self.candidates.widths[rungs] @ model[rungs] // possible.encoding.lines
            if model[rungs[-2:]].any():
                offered[j] = min(len(rungs) + 2, len(possible.rungs(j)))
        sizes = np.minimum(_RUNGS[_RUNGS <= SCREENED_MODES], most[:, None])
        gains = np.mean([own.curve_gains(possible.values, possible.scores) for own in screens], 0)
        is_out = ~model[possible.numbers]
        log_odds = np.take_along_axis(gains, sizes, axis=1) / 2
        log_odds -= _COLUMN_PRICE * (sizes + (is_out - held)[:, None])
        log_odds -= _CURVE_PRICE * (is_out.astype(np.int64) + (held == 0))[:, None]
        log_odds[sizes <= held[:, None]] = -np.inf
        best = log_odds.max(axis=1)
        for j in np.argsort(-best)[: min(np.count_nonzero(best > least), _NEW_CURVES)].tolist():
            # Two rungs are offered beyond the best, so that no column is needed to mend a misfit.
            wanted = min(int(log_odds[j].argmax()) + 3, len(possible.rungs(j)))
            offered[j] = max(offered.get(j, 0), wanted)
        return offered

    def _promising_pairs(
        self, screens: Sequence[Screen], partners_in: Bools, least: float
    ) -> list[Pair]:
        possible, widths = self.possible, self.possible.partner_widths
        starts, columns = widths.cumsum() - widths, possible.partner_columns
        known = {*possible.listed.labels, *(pair.label for pair in self.pairs)}
        found = [part for part in possible.parts if part.label not in known]
        if not possible.may_pair.any():
            return found
        log_odds, log_boost = possible.pair_prior(self.n_in)
        boosts = log_boost * partners_in
        prices = _COLUMN_PRICE * np.outer(widths, widths) - log_odds - boosts - boosts[:, None]
        gains = np.mean([own.pair_gains(columns, starts) for own in screens], axis=0)
        rough = np.where(possible.may_pair, gains / 2 - prices, -np.inf)
        count = min(_NEW_PAIRS, int(possible.may_pair.sum()))
        for at in np.argpartition(-rough, count - 1, axis=None)[:count].tolist():
            a, b = divmod(at, len(widths))
            left, right = (columns[starts[k] : starts[k] + widths[k]] for k in (a, b))
            products = (left[:, None] * right).reshape(1, -1, left.shape[1]).transpose(0, 2, 1)
            gain = np.mean([own.gains(products.copy())[0, -1] for own in screens])
            if gain / 2 - prices[a, b] > least:
                pair = possible.pair(a, b)
                found += [pair] * (pair.label not in known)
        return found
