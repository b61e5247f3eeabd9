"""The terms of a linear model, and the fields that every regression's spec starts with."""

from typing import Annotated, Any

from pydantic import BaseModel, Discriminator, Field, Tag

from modelsieve.schemas.base import DatasetSpec, Request

MAX_TERMS = 20_000

ColumnName = Annotated[str, Field(max_length=10_000)]


class Log(Request):
    """The natural logarithm of a positive column, labelled `log(wage)`."""

    log: ColumnName
    """The column."""


class Power(Request):
    """One power of a column, labelled `exper^2`. Lower powers are terms of their own."""

    power: ColumnName
    """The column."""
    degree: int = Field(2, ge=1, le=20)
    """The exponent."""


class Factor(Request):
    """A column read as categories, with the first in sorted order as the baseline."""

    factor: ColumnName
    """The column."""


def _form(term: Any) -> str | None:
    """Which form a term has, so that an error speaks of that form alone."""
    if isinstance(term, str):
        return "column"
    keys = vars(term) if isinstance(term, BaseModel) else term if isinstance(term, dict) else ()
    return next((key for key in ("log", "power", "factor", "interact") if key in keys), None)


def _one_of(forms: str) -> Discriminator:
    message = f"Input should be a column name or {forms}"
    return Discriminator(_form, custom_error_type="term", custom_error_message=message)


_Column = Annotated[ColumnName, Tag("column")]
_Log = Annotated[Log, Tag("log")]
_Power = Annotated[Power, Tag("power")]
_Factor = Annotated[Factor, Tag("factor")]

SimpleTerm = Annotated[
    _Column | _Log | _Power | _Factor, _one_of("an object with the key log, power or factor")
]


class Interaction(Request):
    """The product of terms, labelled `educ:region`."""

    interact: list[SimpleTerm] = Field(min_length=2, max_length=5)
    """The terms to multiply."""


Term = Annotated[
    _Column | _Log | _Power | _Factor | Annotated[Interaction, Tag("interact")],
    _one_of("an object with the key log, power, factor or interact"),
]
Terms = Annotated[list[Term], Field(max_length=MAX_TERMS)]
Response = Annotated[_Column | _Log, _one_of("an object with the key log")]


def parts(term: Term) -> list[SimpleTerm]:
    return term.interact if isinstance(term, Interaction) else [term]


def column_of(term: SimpleTerm) -> str:
    if isinstance(term, str):
        return term
    if isinstance(term, Log):
        return term.log
    return term.power if isinstance(term, Power) else term.factor


def label(term: Term) -> str:
    """How results name a term."""
    if isinstance(term, str):
        return term
    if isinstance(term, Log):
        return f"log({term.log})"
    if isinstance(term, Power):
        return f"{term.power}^{term.degree}"
    return term.factor if isinstance(term, Factor) else ":".join(map(label, term.interact))


class RegressionSpec(DatasetSpec):
    response: Response
    """The numeric column to explain, or its logarithm."""
    predictors: Terms | None = None
    """The terms that may explain it; a text column is a factor. By default every other column,
    but for dates, names, constants, mostly empty columns and the response on another scale."""
    weights: ColumnName | None = None
    """A column of precision weights: a row's variance is taken as proportional to 1 / weight.
    Rows of weight 0 are dropped."""
