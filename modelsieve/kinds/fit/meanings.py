"""One plain sentence per coefficient, worded as association and never as cause."""

import math
from collections import defaultdict
from itertools import product

import numpy as np

from modelsieve.design import Design, Variable
from modelsieve.stats.linear.least_squares import Solution, Triangle

_FIRST_ROWS = slice(1_000)


def meanings(design: Design, solution: Solution, centred: Triangle) -> list[str]:
    """For the kept coefficients, in order. `centred` is the triangle with an intercept."""
    assert design.response is not None
    response, encoding = design.response, design.encoding
    estimates = iter(solution.coefficients.tolist())
    sentences = [_intercept(design, response, next(estimates))] if solution.intercept else []
    kept = iter(solution.kept[int(solution.intercept) :].tolist())
    uses = defaultdict(list)
    for term in encoding.terms:
        for variable in term:
            uses[variable.column].append(term)
    binary = _may_be_binary(centred)
    fixed = ", other terms held fixed" if len(encoding.terms) > 1 else ""
    for term, start in zip(encoding.terms, encoding.starts, strict=False):
        cells = product(*[(None,) if v.levels is None else v.levels[v.skip :] for v in term])
        for column, levels in enumerate(cells, start):
            if not next(kept):
                continue
            estimate, variable = next(estimates), term[0]
            others = [other for other in uses[variable.column] if other is not term]
            if len(term) > 1:
                sentence = _interaction(response, term, levels, estimate)
            elif _is_curved(variable, others):
                sentence = (
                    f"{variable.column} enters in several forms, so this coefficient of "
                    f"{variable.names[0]}, {_figure(estimate, sign=True)}, is one part of a curve "
                    "and cannot be read alone"
                )
            else:
                is_binary = binary[column] and _is_binary(design, variable)
                sentence = _effect(response, variable, levels[0], estimate, is_binary)
                partners = [v for other in others for v in other if v.column != variable.column]
                sentence += f" where {_at_origin(partners)}{fixed}" if partners else fixed
            sentences.append(f"{sentence}.")
    return sentences


def _intercept(design: Design, response: Variable, estimate: float) -> str:
    if response.log and abs(estimate) < 700:
        value = f"The typical (geometric mean) {response.column} is {_figure(math.exp(estimate))}"
    else:
        value = f"The average {response.names[0]} is {_figure(estimate)}"
    return f"{value}{_origin(design)}."


def _origin(design: Design) -> str:
    variables = [variable for term in design.encoding.terms for variable in term]
    if len(variables) <= 3:
        return f" where {_at_origin(variables)}" if variables else ""
    factors = any(variable.levels for variable in variables)
    return " where every term is 0" + (" and each factor is at its first level" * factors)


def _effect(
    response: Variable, variable: Variable, level: str | None, estimate: float, binary: bool
) -> str:
    name = variable.column
    if variable.levels is not None:
        if not variable.skip:
            value = _figure(estimate)
            return f"Where {name} is {level}, {response.names[0]} starts from {value}"
        step = f"{name} being {level} rather than {variable.levels[0]}"
    elif variable.log:
        step, estimate = f"A 1% higher {name}", estimate * math.log(1.01)
    elif binary:
        step = f"{name} being 1 (true) rather than 0 (false)"
    else:
        step = f"One unit more of {variable.names[0]}"
    return f"{step} is associated with {_change(response, estimate)}"


def _interaction(
    response: Variable, term: tuple[Variable, ...], levels: tuple[str | None, ...], estimate: float
) -> str:
    numeric = [variable.names[0] for variable in term if variable.levels is None]
    cell = " and ".join(
        f"{v.column} is {level}" + (f" rather than {v.levels[0]}" if v.skip else "")
        for v, level in zip(term, levels, strict=True)
        if v.levels is not None
    )
    if not numeric:
        if not any(variable.skip for variable in term):
            return f"Where {cell}, the model adds {_figure(estimate)} to {response.names[0]}"
        change = _change(response, estimate)
        return f"The combination where {cell} is associated with {change}, beyond the other terms"
    slope = f"the slope of {response.names[0]} on {numeric[0]}"
    size = f"{'lower' if estimate < 0 else 'higher'} by {_figure(abs(estimate))}"
    where = f"Where {cell}, " if cell else ""
    if len(numeric) > 1:
        step = f"{'one' if cell else 'One'} unit more of {' × '.join(numeric[1:])}"
        return f"{where}{step} is associated with {slope} being {size}"
    if any(variable.skip for variable in term):
        return f"{where}{slope} is {size}"
    return f"{where}{slope} is {_figure(estimate)}"


def _change(response: Variable, amount: float) -> str:
    direction = "lower" if amount < 0 else "higher"
    if response.log and abs(amount) < 10:
        return f"{response.column} being {_figure(abs(100 * math.expm1(amount)))}% {direction}"
    return f"{response.names[0]} being {direction} by {_figure(abs(amount))}"


def _at_origin(variables: list[Variable]) -> str:
    values = {v.column: v.levels[0] if v.levels else int(v.log) for v in variables}
    return " and ".join(f"{column} is {value}" for column, value in values.items())


def _is_curved(variable: Variable, others: list[tuple[Variable, ...]]) -> bool:
    forms = (v for other in others for v in other if v.column == variable.column)
    return any(form._replace(skip=variable.skip) != variable for form in forms)


def _may_be_binary(centred: Triangle) -> list[bool]:
    """A column of 0s and 1s with mean m has variance m(1 − m), which rules out all but a few."""
    root_total = centred.r[0, 0]
    mean = centred.shift + centred.r[0] / root_total
    gap = (centred.spread / root_total) ** 2 - mean * (1 - mean)
    return list((np.abs(gap[1:]) < 1e-9).tolist())


def _is_binary(design: Design, variable: Variable) -> bool:
    if variable.levels is not None:
        return False
    values = design.values(variable, _FIRST_ROWS)
    return not np.count_nonzero(values * (values - 1))


def _figure(value: float, sign: bool = False) -> str:
    form = ",.0f" if 999 < abs(value) < 1e15 else ".3g"
    return format(value, "+" * sign + form)
