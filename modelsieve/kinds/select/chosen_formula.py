"""This module states a selection's best model as a formula."""

from modelsieve.design.formulas.writing import formula_of
from modelsieve.schemas.select import Selection, SelectSpec
from modelsieve.schemas.terms import (
    Calendar,
    Factor,
    Interaction,
    SimpleTerm,
    Spline,
    Term,
    column_of,
    label,
    parts,
)


def chosen_formula(spec: SelectSpec, result: Selection) -> str:
    return formula_of(spec, chosen_terms(spec, result))


def chosen_terms(spec: SelectSpec, result: Selection) -> list[Term]:
    """Return the terms of the first criterion's winner, in which a found curve is a spline.

    A found pair is centred, and so brings its partners: without them it would be another model.
    """
    listed = {label(term): term for term in spec.predictors or []}
    shaped = _single_shapes(listed, result.joined)
    winner = next((own.terms for own in result.best.values() if own), [])
    terms: list[Term] = []
    for name in winner:
        if term := shaped.get(name) or listed.get(name):
            terms.append(term)
        elif partners := _partners(name, listed):
            lacking = [
                own for own in partners if {label(own), f"curve({label(own)})"}.isdisjoint(winner)
            ]
            pair = [shaped.get(label(own), own) for own in partners]
            terms += [shaped.get(label(own), own) for own in lacking]
            terms.append(Interaction(interact=pair))
    return list({label(term): term for term in terms}.values())


def _single_shapes(listed: dict[str, Term], joined: list[str]) -> dict[str, SimpleTerm]:
    """Return the curves, levels and parts of dates that joined the candidates, by their labels."""
    shapes: dict[str, SimpleTerm] = {}
    for name in joined:
        shape, _, inner = name.removesuffix(")").partition("(")
        if name in listed:
            shapes[name] = Factor(factor=name)
        elif inner in listed and shape == "curve":
            shapes[name] = Spline(spline=column_of(parts(listed[inner])[0]))
        elif inner in listed and shape in ("weekday", "month", "hour"):
            shapes[name] = Calendar.model_validate({"calendar": inner, "part": shape})
    return shapes


def _partners(pair: str, listed: dict[str, Term]) -> list[SimpleTerm]:
    """Split a pair's label into two listed terms, whose own names may hold colons."""
    halves = ((pair[:at], pair[at + 1 :]) for at, mark in enumerate(pair) if mark == ":")
    found = next((own for own in halves if set(own) <= listed.keys()), ())
    return [parts(listed[name])[0] for name in found]
