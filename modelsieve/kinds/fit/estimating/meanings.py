"""This module words each coefficient and factor, as an association and never as a cause."""

import math
from collections import Counter, defaultdict
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from modelsieve.design import Variable
from modelsieve.kinds.fit.estimating.estimation import Estimate
from modelsieve.kinds.fit.reporting.wording import PER_DAY, RESTS_ON
from modelsieve.responses.wording import figure
from modelsieve.stats.kernel import Floats, Ints
from modelsieve.stats.linear.data import sample_rows
from modelsieve.words import counted, day

_ENOUGH_ROWS, _PLENTY_OF_ROWS = 10, 30
"""A level with fewer is too rare to head a contrast: always, and if most levels have far more."""
_DAYS_A_YEAR = 365.25

Term = tuple[Variable, ...]
_MOST_CELLS, _ROWS = 250_000, (2_000, 20_000)
"""An average over so many rows is precise enough for a sentence, and costs little."""


class Meanings:
    """Meanings puts a fit's effects into words.

    `probability` is each column's average change in the event's probability, or NaN.
    """

    def __init__(self, fitted: Estimate) -> None:
        self.fitted, self.sample = fitted, sample_of_rows(fitted)
        self.probability = probability_changes(fitted, self.sample)
        self.design, self.encoding = fitted.design, fitted.design.encoding
        self.words = fitted.design.response.wording
        alone = len(self.encoding.terms) == 1 and self.design.absorbed is None
        self.fixed = "" if alone else ", other terms held fixed"

    def of_coefficients(self) -> list[str]:
        """Return a sentence for each kept coefficient, in order."""
        solution, kept = self.fitted.solution, self.fitted.kept.tolist()
        sentences = [self._intercept(solution.coefficients[0])] if solution.intercept else []
        for term, start in zip(self.encoding.terms, self.encoding.starts, strict=False):
            cells = product(*[range(variable.width) for variable in term])
            for column, places in enumerate(cells, start):
                if kept[column]:
                    sentences.append(self._column(term, column, places))
        return [f"{sentence}." for sentence in sentences]

    def of_term(self, t: int) -> str | None:
        """Word the widest contrast, among those with rows enough, of a lone factor or spline."""
        (variable, *rest), columns = self.encoding.terms[t], self.encoding.columns([t])
        if rest or len(columns) < 2 or self._others(self.encoding.terms[t]):
            return None
        if not self.fitted.kept[columns].all():
            return None
        heights = self.fitted.slopes[columns]
        if variable.skip or variable.knots is not None:
            heights = np.append(0.0, heights)  # The baseline level, or the first knot.
        bends = variable.knots
        if variable.curve is not None:
            grid = np.array(variable.curve.grid)
            heights = variable.curve.columns(grid) @ heights
            bends = tuple(np.exp(grid) if variable.log else grid)
        if bends is not None:
            names, among = [_value(variable, bend) for bend in bends], ""
            opening = f"The effect of {variable.subject} is a curve. Of the values that it bends at"
            eligible = np.arange(len(names))
        else:
            rows = self._rows[variable.subject]
            least = np.clip(np.median(rows) / 2, _ENOUGH_ROWS, _PLENTY_OF_ROWS)
            least = min(least, np.sort(rows)[-2])
            eligible = np.flatnonzero(rows >= least)
            among = ""
            if len(eligible) < len(rows):
                among = f" that have at least {counted(math.ceil(least), 'row')}"
            opening = f"Of the {len(eligible):,} levels of {variable.subject}"
            names = [self._level(variable, at) for at in range(len(rows))]
        low, high = eligible[np.argsort(heights[eligible], kind="stable")[[0, -1]]]
        first = len(heights) - len(columns)
        compared = list(columns)
        if variable.curve is None:
            compared = [columns[at - first] for at in (low, high) if at >= first]
        return (
            f"{opening}{among}, these differ most: {names[high]} rather than {names[low]} is "
            f"associated with {self._change(compared, heights[high] - heights[low])}{self.fixed}."
        )

    def _change(self, columns: list[int], amount: float, probability: float = math.nan) -> str:
        glm = self.fitted.glm
        if glm is not None and glm.runaway is not None and glm.runaway[columns].any():
            return self.words.direction(amount)
        return self.words.change(amount, probability)

    @cached_property
    def _uses(self) -> dict[str, list[Term]]:
        uses = defaultdict(list)
        for term in self.encoding.terms:
            for variable in term:
                if not variable.indicator:
                    uses[variable.subject].append(term)
        return uses

    def _others(self, term: Term) -> list[Term]:
        """Return the other terms that read this one's column."""
        uses = [] if term[0].indicator else self._uses[term[0].subject]
        return [other for other in uses if other is not term]

    @cached_property
    def _rows(self) -> dict[str, Floats]:
        """Count the rows at each level of each factor."""
        shares = self.encoding.shares.items()
        return {name: np.multiply(own, self.design.n_rows).round() for name, own in shares}

    def _level(self, factor: Variable, at: int) -> str:
        assert factor.levels is not None
        rows = int(self._rows[factor.subject][at])
        is_rare = rows < min(_ENOUGH_ROWS, self.design.n_rows / 20)
        return factor.levels[at] + (f" ({RESTS_ON} {counted(rows, 'row')})" if is_rare else "")

    def _intercept(self, estimate: float) -> str:
        variables = [variable for term in self.encoding.terms for variable in term]
        if len(variables) <= 3:
            origin = f" where {_at_origin(variables)}" if variables else ""
        else:
            factors = any(variable.levels for variable in variables)
            origin = " where every term is 0" + (
                " and each factor is at its first level" if factors else ""
            )
        return self.design.response.at_level(float(estimate)) + origin

    def _column(self, term: Term, column: int, places: tuple[int, ...]) -> str:
        estimate, variable, others = float(self.fitted.slopes[column]), term[0], self._others(term)
        if len(term) > 1 and not any(part.knots for part in term):
            return self._interaction(term, places, estimate)
        if len(term) > 1 or variable.curve or _is_curved(variable, others):
            return (
                f"{variable.subject} enters in several forms, so this coefficient of "
                f"{self.encoding.names[column]}, {figure(estimate, sign=True)}, is one part of a "
                "curve and cannot be read alone"
            )
        partners = [v for other in others for v in other if v.subject != variable.subject]
        where = f" where {_at_origin(partners)}" if partners else ""
        return self._effect(variable, places[0], column) + where + self.fixed

    def _effect(self, variable: Variable, place: int, column: int) -> str:
        name, scale = variable.subject, 1.0
        if variable.levels is not None:
            level = self._level(variable, place + variable.skip)
            if not variable.skip:
                start = figure(self.fitted.slopes[column])
                return f"Where {name} is {level}, {self.words.scale} starts from {start}"
            step = f"{name} being {level} rather than {self._level(variable, 0)}"
        elif variable.knots is not None:
            first, this = (_value(variable, variable.knots[at]) for at in (0, place + 1))
            step = f"{name} being {this} rather than {first}"
        elif variable.indicator:
            step = f"{name} being missing rather than known"
        else:
            step, scale = self._step(variable, column)
        change = self._change(
            [column], self.fitted.slopes[column] * scale, self.probability[column] * scale
        )
        return f"{step} is associated with {change}"

    def _step(self, variable: Variable, column: int) -> tuple[str, float]:
        """Word and size a step that is neither lost in the column's spread nor far beyond it."""
        name, values = variable.subject, self.sample.columns[column]
        with np.errstate(all="ignore"):
            spread = float(values.std())
        if variable.log:
            is_elasticity = self.words.multiplied and not self.fitted.family.is_share
            if is_elasticity or spread < math.log(2) / 2:
                return f"A 1% higher {name}", math.log(1.01)
            return f"Doubling {name}", math.log(2)
        if variable.date:
            if spread < _DAYS_A_YEAR / 2:
                return f"{name} being one day later (its coefficient is {PER_DAY})", 1
            return f"{name} being one year later (its coefficient is {PER_DAY})", _DAYS_A_YEAR
        if is_binary(values) and is_binary(self.design.values(variable)):
            return f"{name} being 1 (true) rather than 0 (false)", 1
        if 0.3 <= spread < 100 or not 0 < spread < math.inf:
            return f"One unit more of {variable.names[0]}", 1
        size = 10.0 ** math.floor(math.log10(spread))
        return f"{variable.names[0]} being higher by {figure(size)}", size

    def _interaction(self, term: Term, places: tuple[int, ...], estimate: float) -> str:
        scale = self.words.scale
        numeric = [
            v.names[0] + (f" ({PER_DAY})" if v.date else "") for v in term if v.levels is None
        ]
        cell = " and ".join(
            f"{v.subject} is {self._level(v, place + v.skip)}"
            + (f" rather than {self._level(v, 0)}" if v.skip else "")
            for v, place in zip(term, places, strict=True)
            if v.levels is not None
        )
        if not numeric:
            if not any(variable.skip for variable in term):
                return f"Where {cell}, the model adds {figure(estimate)} to {scale}"
            change = f"{self.words.change(estimate)}, beyond the other terms"
            return f"The combination where {cell} is associated with {change}"
        slope = f"the slope of {scale} on {numeric[0]}"
        size = f"{'lower' if estimate < 0 else 'higher'} by {figure(abs(estimate))}"
        where = f"Where {cell}, " if cell else ""
        if len(numeric) > 1:
            step = f"{'one' if cell else 'One'} unit more of {' × '.join(numeric[1:])}"
            return f"{where}{step} is associated with {slope} being {size}"
        if any(variable.skip for variable in term):
            return f"{where}{slope} is {size}"
        return f"{where}{slope} is {figure(estimate)}"


def _at_origin(variables: list[Variable]) -> str:
    def origin(variable: Variable) -> str:
        if variable.curve or variable.centred:
            return "at its average"
        if variable.levels:
            return variable.levels[0]
        if variable.knots:
            return _value(variable, variable.knots[0])
        return _value(variable, float(variable.log))

    values = {v.subject: "known" for v in variables if v.indicator}
    values |= {v.subject: origin(v) for v in variables if not v.indicator}
    return " and ".join(f"{column} is {value}" for column, value in values.items())


def _value(variable: Variable, value: float) -> str:
    return day(value) if variable.date else f"{value:,.6g}"


def _is_curved(variable: Variable, others: list[Term]) -> bool:
    forms = (v for other in others for v in other if v.subject == variable.subject)
    unpaired = (form._replace(skip=variable.skip, centred=False) for form in forms)
    return any(form != variable for form in unpaired if form.curve is None or form.curve.modes)


class AveragedRows(NamedTuple):
    """AveragedRows holds some rows, with the columns of X that are not coded, by position."""

    rows: Ints
    columns: dict[int, Floats]


def sample_of_rows(fitted: Estimate) -> AveragedRows:
    """Draw the rows that changes are averaged over."""
    size = np.clip(_MOST_CELLS // (fitted.design.n_columns + 1), *_ROWS)
    some, x = sample_rows(fitted.plain.uncoded, int(size))
    return AveragedRows(some, dict(zip(fitted.plain.uncoded_columns.tolist(), x.T, strict=True)))


def is_binary(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def probability_changes(fitted: Estimate, sample: AveragedRows) -> Floats:
    """Return the change for each column, or NaN where a column cannot move alone.

    A level, or a column of 0s and 1s, is switched on in every row and compared with its baseline.
    A number gets the probability's slope.
    """
    encoding, family = fitted.design.encoding, fitted.family
    changes = np.full(encoding.n_columns, np.nan)
    if fitted.glm is None or not family.is_share:
        return changes
    some = sample.rows
    eta, prior = fitted.glm.eta[some], fitted.design.prior_weights
    shares = np.full(len(some), 1 / len(some)) if prior is None else prior[some] / prior[some].sum()
    slope = shares @ (family.mean(eta + 1e-5) - family.mean(eta - 1e-5)) / 2e-5
    uses = Counter((v.subject, v.indicator) for term in encoding.terms for v in term)
    for t, (variable, *rest) in enumerate(encoding.terms):
        shared = rest or uses[variable.subject, variable.indicator] > 1
        if shared or variable.has_basis or (variable.levels and not variable.skip):
            continue
        own = slice(encoding.starts[t], encoding.starts[t + 1])
        b = fitted.slopes[own]
        if variable.levels:
            codes = fitted.design.cells.codes(variable.subject, variable.levels)
            off = eta - np.append(0.0, b)[codes[some]]
        elif is_binary(values := sample.columns[own.start]):
            off = eta - values * b
        else:
            changes[own] = b * slope
            continue
        baseline = shares @ family.mean(off)
        changes[own] = [shares @ family.mean(off + step) - baseline for step in b]
    return changes
