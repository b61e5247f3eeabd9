"""This module writes a model as a formula that reads back as the same terms."""

import json
import re
from collections.abc import Sequence

from modelsieve.schemas.terms import (
    Calendar,
    Duration,
    Event,
    Factor,
    Log,
    Missing,
    Power,
    RegressionSpec,
    ResponseTerm,
    SimpleTerm,
    Spline,
    Term,
    parts,
)


def formula_of(
    spec: RegressionSpec, terms: Sequence[Term], response: ResponseTerm | None = None
) -> str:
    """Return the formula of some terms, with the spec's response, offset, strata and intercept."""
    response = response or spec.response
    right = [":".join(map(_simple, parts(term))) for term in terms]
    if spec.exposure is not None:
        right.append(f"offset(log({_name(spec.exposure)}))")
    if isinstance(response, Duration):
        right += [f"strata({_name(name)})" for name in spec.absorb]
    left = _timed(response, spec.event) if isinstance(response, Duration) else _simple(response)
    return f"{left} ~ {' + '.join(right) or 1}{'' if getattr(spec, 'intercept', True) else ' - 1'}"


def _timed(response: Duration, event: Event | None) -> str:
    times = [_name(own) for own in (response.start, response.duration) if own is not None]
    status = _name(response.status) + ("" if event is None else f" == {_value(event)}")
    return f"Surv({', '.join(times)}, {status})"


def _simple(term: SimpleTerm) -> str:
    match term:
        case Log():
            return f"log({_name(term.log)})"
        case Power():
            return f"I({_name(term.power)}^{term.degree})"
        case Factor(baseline=None):
            return f"C({_name(term.factor)})"
        case Factor():
            return f"C({_name(term.factor)}, ref={_value(term.baseline)})"
        case Spline():
            is_usual = term.df == Spline.model_fields["df"].default
            return f"s({_name(term.spline)}{'' if is_usual else f', df={term.df}'})"
        case Missing():
            return f"missing({_name(term.missing)})"
        case Calendar():
            return f"{term.part}({_name(term.calendar)})"
    return _name(term)


def _name(column: str) -> str:
    return column if re.fullmatch(r"[^\W\d][\w.]*", column) else _quoted(column, "`")


def _value(value: Event | None) -> str:
    return _quoted(value, '"') if isinstance(value, str) else json.dumps(value).upper()


def _quoted(text: str, mark: str) -> str:
    return mark + text.replace("\\", "\\\\").replace(mark, f"\\{mark}") + mark
