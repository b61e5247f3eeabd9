"""This module words each coefficient and factor, as an association and never as a cause."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from modelsieve.design import Variable
from modelsieve.kinds.fit.estimating.estimation import Estimate
from modelsieve.kinds.fit.estimating.margins import is_binary, probability_changes, sample_of_rows
from modelsieve.kinds.fit.reporting.wording import PER_DAY, RESTS_ON, SLOPE, with_interval
from modelsieve.responses.wording import figure
from modelsieve.stats.inference.student import critical_t
from modelsieve.stats.inference.wald import Inference
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.linear.least_squares import with_aliased
from modelsieve.tables.cells import level_name
from modelsieve.words import counted, day

_ENOUGH_ROWS, _PLENTY_OF_ROWS = 10, 30
"""A level with fewer is too rare to head a contrast: always, and if most levels have far more."""
_DAYS_A_YEAR = 365.25

Term = tuple[Variable, ...]


class Phrase(NamedTuple):
    """A Phrase words `step` times a coefficient. It has no step if that cannot be read alone."""

    text: str
    step: float | None = None


class Meanings:
    """Meanings puts a fit's effects into words, each with its interval.

    The coefficients are those of the `inference`, which may be `at_means`. `probability` is each
    column's average change in the event's probability, or NaN.
    """

    def __init__(
        self, fitted: Estimate, inference: Inference, confidence: float, *, at_means: bool = False
    ) -> None:
        self.fitted, self.inference, self.confidence = fitted, inference, confidence
        self.sample, self.at_means = sample_of_rows(fitted), at_means
        self.design, self.encoding = fitted.design, fitted.design.encoding
        self.words, self.first = fitted.design.response.wording, int(fitted.solution.intercept)
        changes, names = probability_changes(fitted, self.sample), self.encoding.plain.names
        self.probability, self.by_class = np.full(self.encoding.n_columns, np.nan), None
        if changes is not None and changes.shape[1] <= self.encoding.lines + 1:
            self.probability = changes[:, -self.encoding.lines :].ravel()
        if changes is not None and fitted.family.classes:
            classes = [level_name(own) for own in self.design.response.classes]
            self.by_class = {
                name: dict(zip(classes, own.tolist(), strict=True))
                for name, own in zip(names, changes, strict=True)
                if not np.isnan(own).any()
            }
        self.slopes = with_aliased(inference.solution.coefficients[self.first :], fitted.kept)
        alone = len(self.encoding.terms) == 1 and self.design.absorbed is None
        self.fixed = "" if alone else ", other terms held fixed"

    def of_coefficients(self, lower: Sequence[float], upper: Sequence[float]) -> list[Phrase]:
        """Return a sentence for each kept coefficient, in order, given their intervals."""
        solution, kept = self.fitted.solution, self.fitted.kept.tolist()
        phrases = [Phrase(self._intercept(solution.coefficients[0]))] if self.first else []
        wordings = [self.design.response.wording_of(k) for k in range(self.encoding.lines)]
        for term, start in zip(self.encoding.terms, self.encoding.starts, strict=False):
            cells = product(*[range(variable.width) for variable in term], range(len(wordings)))
            for column, (*places, line) in enumerate(cells, start):
                if kept[column]:
                    self.words = wordings[line]
                    phrases.append(self._column(term, column, tuple(places)))
        return [
            Phrase(with_interval(f"{text}.", step, ends, self.words, self.confidence), step)
            for (text, step), ends in zip(phrases, zip(lower, upper, strict=True), strict=True)
        ]

    def of_term(self, t: int) -> str | None:
        """Word the widest contrast, among those with rows enough, of a lone factor or spline."""
        (variable, *rest), columns = self.encoding.terms[t], self.encoding.columns([t])
        others = self._others(self.encoding.terms[t])
        if rest or len(columns) < 2 or not self.fitted.kept[columns].all():
            return None
        if others and (not self.at_means or _is_curved(variable, others)):
            return None
        # Each row of `at` gives the columns at one level, knot or bend. The first may be all 0.
        at, bends = np.eye(len(columns)), variable.knots
        if variable.skip or variable.knots is not None:
            at = np.eye(len(columns) + 1)[:, 1:]
        if variable.curve is not None:
            grid = np.array(variable.curve.grid)
            at, bends = variable.curve.columns(grid), tuple(np.exp(grid) if variable.log else grid)
        heights = at @ self.slopes[columns]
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
        amounts, gap = np.zeros(len(self.slopes)), heights[high] - heights[low]
        amounts[columns] = at[high] - at[low]
        sentence = (
            f"{opening}{among}, these differ most: {names[high]} rather than {names[low]} is "
            f"associated with {self._change(amounts != 0, gap)}{self._where(variable, others)}"
            f"{self.fixed}."
        )
        contrast = np.append(np.zeros(self.first), amounts[self.fitted.kept])
        error, df = self.inference.of_contrast(contrast)
        margin, step = critical_t(self.confidence, df) * error, self._size(amounts != 0, 1.0)
        return with_interval(
            sentence, step, (gap - margin, gap + margin), self.words, self.confidence
        )

    def _change(self, columns: Bools | int, amount: float, probability: float = math.nan) -> str:
        if self._size(columns, 1.0) is None:
            return self.words.direction(amount)
        return self.words.change(amount, probability)

    def _size(self, columns: Bools | int, step: float) -> float | None:
        """Return the step, unless these columns have no finite estimate."""
        runaway = None if self.fitted.glm is None else self.fitted.glm.runaway
        return None if runaway is not None and runaway[columns].any() else step

    def _where(self, variable: Variable, others: list[Term]) -> str:
        """Say at which values of its partners a variable's effect is taken."""
        partners = [v for other in others for v in other if v.subject != variable.subject]
        if self.at_means:
            partners += [variable] * _is_curved(variable, others)
            partners = [v._replace(centred=True, indicator=False) for v in partners]
        return f" where {_at_origin(partners)}" if partners else ""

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

    def _column(self, term: Term, column: int, places: tuple[int, ...]) -> Phrase:
        estimate, variable, others = float(self.slopes[column]), term[0], self._others(term)
        if len(term) > 1 and not any(part.knots for part in term):
            return Phrase(self._interaction(term, places, estimate), 1.0)
        is_tangent = self.at_means and variable.degree == 1 and not variable.has_basis
        if len(term) > 1 or variable.curve or (_is_curved(variable, others) and not is_tangent):
            return Phrase(
                f"{variable.subject} enters in several forms, so this coefficient of "
                f"{self.encoding.names[column]}, {figure(estimate, sign=True)}, is one part of a "
                "curve and cannot be read alone"
            )
        text, step = self._effect(variable, places[0], column)
        return Phrase(text + self._where(variable, others) + self.fixed, step)

    def _effect(self, variable: Variable, place: int, column: int) -> Phrase:
        name, scale = variable.subject, 1.0
        if variable.levels is not None:
            level = self._level(variable, place + variable.skip)
            if not variable.skip:
                start = figure(self.slopes[column])
                return Phrase(f"Where {name} is {level}, {self.words.scale} starts from {start}")
            step = f"{name} being {level} rather than {self._level(variable, 0)}"
        elif variable.knots is not None:
            first, this = (_value(variable, variable.knots[at]) for at in (0, place + 1))
            step = f"{name} being {this} rather than {first}"
        elif variable.indicator:
            step = f"{name} being missing rather than known"
        else:
            step, scale = self._step(variable, column)
        change = self._change(column, self.slopes[column] * scale, self.probability[column] * scale)
        return Phrase(f"{step} is associated with {change}", self._size(column, scale))

    def _step(self, variable: Variable, column: int) -> tuple[str, float]:
        """Word and size a step that is neither lost in the column's spread nor far beyond it."""
        name, values = variable.subject, self.sample.columns[column // self.encoding.lines]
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
        if (0.3 <= spread < 100 and np.ptp(values) > 1) or not 0 < spread < math.inf:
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
        slope = f"{SLOPE} {scale} on {numeric[0]}"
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
