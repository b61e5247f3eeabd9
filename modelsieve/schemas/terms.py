"""These are the terms of a linear model, and the fields that every regression's spec has."""

from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticKnownError

from modelsieve.options import FamilyName, Link, WeightType
from modelsieve.schemas.base import DatasetSpec, Request
from modelsieve.schemas.families import ResponseModel
from modelsieve.schemas.forms import ANY, NUMBERS, UNDATED, Columns, option
from modelsieve.schemas.labels import FAMILIES, LINKS

MAX_TERMS = 20_000

ColumnName = Annotated[str, Field(max_length=10_000)]

CalendarPart = Literal["weekday", "month", "hour"]

Event = bool | int | float | ColumnName


class Log(Request):
    """The natural logarithm of a positive column, labelled `log(wage)`."""

    log: ColumnName = option("Logarithm", columns=NUMBERS)
    """The column."""


class Power(Request):
    """One power of a column, labelled `exper^2`. Lower powers are terms of their own."""

    power: ColumnName = option("Power", columns=NUMBERS)
    """The column."""
    degree: int = option("Exponent", 2, ge=1, le=20)
    """The exponent."""


class Factor(Request):
    """A column read as categories, each compared with a baseline."""

    factor: ColumnName = option("Categories", columns=ANY)
    """The column."""
    baseline: Event | None = option(
        "Baseline", None, values_of="factor", unset="The first", exclude_if=lambda v: v is None
    )
    """The level that the others are compared with. By default the first in `levels`, or else in
    sorted order."""


class Spline(Request):
    """A smooth curve in a column, labelled `spline(age)`: a natural cubic spline with knots at
    the column's quantiles, straight beyond its range."""

    spline: ColumnName = option("Smooth curve", columns=Columns(("number", "date")))
    """The column."""
    df: int = option("Degrees of freedom", 4, ge=2, le=30)
    """The number of coefficients. A column of few distinct values gets fewer."""


class Missing(Request):
    """1 where a column is empty and 0 elsewhere, labelled `missing(income)`."""

    missing: ColumnName = option("Whether it is missing", columns=ANY)
    """The column."""


class Calendar(Request):
    """The weekday, month or hour of a date as categories, labelled `weekday(date)`."""

    calendar: ColumnName = option("Part of a date", columns=Columns(("date",)))
    """The column."""
    part: CalendarPart = option("Part", "weekday")
    """Monday, January or midnight is the baseline, or else the first that occurs."""


class Duration(Request):
    """A time until an event, which for some rows had not yet happened when they were last seen."""

    duration: ColumnName = option("Time to an event", columns=NUMBERS)
    """The column of times."""
    status: ColumnName = option("Status", columns=ANY)
    """The column that says whether each time ended in the event, or was censored."""
    start: ColumnName | None = option(
        "Time of entry", None, columns=NUMBERS, unset="The start", exclude_if=lambda v: v is None
    )
    """A column of the times from which each row was at risk, on the scale of `duration`."""


_FORMS = ("duration", "log", "power", "factor", "spline", "missing", "calendar", "interact")


def _form(term: Any) -> str | None:
    """Say which form a term has, so that an error speaks of that form alone."""
    if isinstance(term, str):
        return "column"
    keys = vars(term) if isinstance(term, BaseModel) else term if isinstance(term, dict) else ()
    return next((key for key in _FORMS if key in keys), None)


def _one_of(forms: str) -> Discriminator:
    message = f"Input should be a column name or {forms}"
    return Discriminator(_form, custom_error_type="term", custom_error_message=message)


_Column = Annotated[ColumnName, Tag("column")]
_Log = Annotated[Log, Tag("log")]
_Power = Annotated[Power, Tag("power")]
_Factor = Annotated[Factor, Tag("factor")]
_Spline = Annotated[Spline, Tag("spline")]
_Missing = Annotated[Missing, Tag("missing")]
_Calendar = Annotated[Calendar, Tag("calendar")]

SimpleTerm = Annotated[
    _Column | _Log | _Power | _Factor | _Spline | _Missing | _Calendar,
    _one_of("an object with the key log, power, factor, spline, missing or calendar"),
]


class Interaction(Request):
    """The product of terms, labelled `educ:region`."""

    interact: list[SimpleTerm] = option("Interaction", min_length=2, max_length=5, columns=ANY)
    """The terms to multiply."""


_Interaction = Annotated[Interaction, Tag("interact")]

Term = Annotated[
    _Column | _Log | _Power | _Factor | _Spline | _Missing | _Calendar | _Interaction,
    _one_of("an object with the key log, power, factor, spline, missing, calendar or interact"),
]
Terms = Annotated[list[Term], Field(max_length=MAX_TERMS)]
NumericResponse = Annotated[_Column | _Log, _one_of("an object with the key log")]
PlainResponse = Annotated[
    _Column | Annotated[Duration, Tag("duration")],
    _one_of("an object with the keys duration and status"),
]
ResponseTerm = Annotated[
    _Column | _Log | Annotated[Duration, Tag("duration")],
    _one_of("an object with the key log, or the keys duration and status"),
]


def parts(term: Term) -> list[SimpleTerm]:
    if isinstance(term, str):  # Asking for a model's class takes far longer.
        return [term]
    return term.interact if isinstance(term, Interaction) else [term]


def column_of(term: SimpleTerm | Duration) -> str:
    if isinstance(term, str):
        return term
    if isinstance(term, Duration):
        return term.duration
    if isinstance(term, Log):
        return term.log
    if isinstance(term, Spline):
        return term.spline
    if isinstance(term, Missing):
        return term.missing
    if isinstance(term, Calendar):
        return term.calendar
    return term.power if isinstance(term, Power) else term.factor


def label(term: Term | Duration) -> str:
    """Return the name by which results know a term."""
    if isinstance(term, str | Duration):
        return column_of(term)
    if isinstance(term, Log):
        return f"log({term.log})"
    if isinstance(term, Power):
        return f"{term.power}^{term.degree}"
    if isinstance(term, Spline):
        return f"spline({term.spline})"
    if isinstance(term, Missing):
        return f"missing({term.missing})"
    if isinstance(term, Calendar):
        return f"{term.part}({term.calendar})"
    return term.factor if isinstance(term, Factor) else ":".join(map(label, term.interact))


def for_class(name: str, own: object) -> str:
    """Return the name of one class's coefficient of a column, as in `age (Labour)`."""
    return name if own is None else f"{name} ({own})"


def event_option() -> Any:
    return option(
        "Value that counts as yes",
        None,
        values_of="response",
        group="Response",
        unset="Automatic",
        when={"family": ["auto", "binomial", "cox"]},
    )


TwoColumns = Annotated[list[ColumnName], Field(min_length=2, max_length=2)]


class RegressionSpec(DatasetSpec):
    response: ResponseTerm = option(
        "Response",
        default_factory=str,
        columns=UNDATED,
        group="main",
        layout="Columns",
        needed=True,
        exclude_if=lambda v: v == "",
    )
    """The column to explain: numbers or labels. Or its logarithm, or a time with a status. It is
    required unless there is a `formula`."""
    predictors: Terms | None = option(
        "Predictors",
        None,
        columns=Columns(order="chosen", input=True),
        group="main",
        unset="Every suitable column",
        layout="Columns",
    )
    """The terms that may explain it; a text column is a factor. By default every other column,
    but for dates, names, row ids, constants, nearly empty columns and any that gives the
    response away. `select`, `stability` and `train` take a date's weekday, month and hour."""
    formula: str | None = option(
        "Formula",
        None,
        max_length=200_000,
        group="main",
        unset="log(wage) ~ educ * black + I(exper^2) + s(age) + C(region)",
        layout="Formula",
        needed=True,
    )
    """The model as in R, instead of `response` and `predictors`, which a job's spec echoes in its
    place. A dot stands for the default predictors, and a minus takes a term away."""
    exclude: list[ColumnName] = option(
        "Leave out of the default predictors",
        [],
        max_length=MAX_TERMS,
        columns=ANY,
        group="Rows",
        when={"predictors": [None]},
    )
    """Columns that are no default predictors."""
    weights: ColumnName | None = option(
        "Row weights", None, columns=NUMBERS, group="Rows", unset="None"
    )
    """A column of weights, whose meaning is the `weight_type`. Rows of weight 0 are dropped."""
    weight_type: Literal["auto", WeightType] = option(
        "The weights are",
        "auto",
        group="Rows",
        labels={
            "sampling": "A survey's sampling weights",
            "frequency": "Counts of identical rows",
            "precision": "Precisions: 1 / variance",
        },
    )
    """`sampling` weights say how many people each row stands for, and their scale changes nothing.
    `frequency` weights count identical rows. `precision` weights divide a row's variance. `auto` is
    `precision` for a Gaussian response, and otherwise `sampling` for fractions. It asks about whole
    numbers, unless the column's name tells."""
    strata: ColumnName | None = option(
        "Survey strata", None, columns=ANY, group="Rows", unset="None"
    )
    """A column of a survey's strata. Its sampling units are the `cluster`."""
    family: Literal["auto", FamilyName] = option(
        "Family", "auto", group="Response", labels=FAMILIES
    )
    """The response's distribution. `auto` is `binomial` for two values, `multinomial` for more
    labels, `ordinal` for labels in a declared order, and `cox` for a time with a status. Otherwise
    it is `gaussian`, unless a model of counts, ratings or codes clearly predicts held-out rows
    better. A default search also tries the logarithm, `gamma`, `student`, amounts and shares."""
    link: Link | None = option(
        "Link", None, group="Response", unset="The family's own", labels=LINKS
    )
    """By default the family's own: `identity`, `logit` or `log`. `binomial` also takes `probit`
    and `cloglog`."""
    event: Event | None = event_option()
    """The value of the response that counts as 1, against all others. Of two, it is by default 1,
    true or yes, or else the rarer. Or the status that marks an event."""
    trials: ColumnName | None = option(
        "Number of trials",
        None,
        columns=Columns(NUMBERS.types, input=True),
        group="Response",
        unset="None",
        when={"family": ["auto", "binomial"]},
    )
    """A column of numbers of trials, of which the response counts the successes."""
    exposure: ColumnName | None = option(
        "Exposure",
        None,
        columns=Columns(NUMBERS.types, input=True),
        group="Response",
        unset="None",
        when={"family": ["auto", "poisson", "negative_binomial"]},
    )
    """A column of the time or size over which each count arose. Its logarithm is an offset."""
    missing: Literal["auto", "drop", "impute"] = option(
        "Missing predictors",
        "auto",
        group="Rows",
        labels={"drop": "Drop their rows", "impute": "Fill them in"},
    )
    """What becomes of rows that miss a predictor. `auto` drops them in `fit` and `prune`. In
    `select`, `stability` and `train` it imputes if dropping would lose over 5% of the rows."""
    wild: Literal["auto", "keep"] = option(
        "Wild cells", "auto", group="Rows", labels={"keep": "Use them as they are"}
    )
    """In `select`, `stability` and `train`, `auto` counts a number as missing if it is cut off from
    all the others in its column. `fit` and `prune` keep it."""
    copies: Literal["auto", "keep"] = option(
        "Copied rows", "auto", group="Rows", labels={"keep": "Count every one"}
    )
    """In `select`, `stability` and `train`, `auto` counts identical rows once if they are far more
    than chance would give. `fit` and `prune` keep them."""
    cluster: ColumnName | TwoColumns | Literal[False] | None = option(
        "Rows belong together by",
        None,
        columns=ANY,
        group="Rows",
        unset="Look for a column",
        labels={"false": "None: rows are independent"},
    )
    """A column whose values mark rows that belong together, such as a subject's id, or two that
    cross, such as firm and year. If omitted it is looked for; `false` takes the rows as
    independent."""
    time: ColumnName | Literal[False] | None = option(
        "Rows are in time order by",
        None,
        columns=ANY,
        group="Rows",
        unset="Look for a column",
        labels={"false": "None: rows have no order"},
    )
    """A column of dates or periods that puts the rows in time order. If omitted it is looked for;
    `false` takes the rows as unordered."""
    absorb: list[ColumnName] = option(
        "Fixed effects to absorb", [], max_length=10, columns=Columns(input=True), group="Rows"
    )
    """Columns whose levels each get a fixed effect, which is swept out and not reported. They may
    have any number of levels. For `cox` they are strata, each with its own baseline hazard."""
    levels: dict[ColumnName, list[ColumnName]] = option(
        "Order of labels", default_factory=dict, columns=Columns(("text",)), group="Response"
    )
    """The order of some columns' labels, by default as the file declares it. A factor's first is
    its baseline, and so is a response's. Labels that are not listed follow in sorted order."""
    response_models: list[ResponseModel] | None = Field(
        None, title="Families compared", max_length=20, json_schema_extra={"readOnly": True}
    )
    """What `family: auto` compared, as a job's spec echoes it. Sent back with the family that was
    chosen, it repeats that job. With any other family it is ignored."""

    @property
    def chooses_scale(self) -> bool:
        """Whether `family: auto` may take other scales than the response's own."""
        return False

    @model_validator(mode="before")
    @classmethod
    def _ask_for_a_response(cls, given: Any) -> Any:
        """Without a formula, have an omitted response checked, so that it is reported missing."""
        needs_one = isinstance(given, dict) and given.get("formula") is None
        return {"response": ""} | given if needs_one else given

    @field_validator("response")
    @classmethod
    def _refuse_no_response(cls, response: ResponseTerm) -> ResponseTerm:
        if response == "":
            raise PydanticKnownError("missing")
        return response

    @field_validator("formula")
    @classmethod
    def _refuse_both(cls, formula: str | None, info: ValidationInfo) -> str | None:
        has_fields = info.data.get("response") or info.data.get("predictors") is not None
        if formula is not None and has_fields:
            raise ValueError("it takes the place of `response` and `predictors`. Leave them out")
        return formula

    @field_validator("cluster", mode="before")
    @classmethod
    def _count_clusters(cls, given: Any) -> Any:
        if isinstance(given, list) and len(given) not in (1, 2):
            raise ValueError(f"name one column or two, not {len(given)}")
        return given[0] if isinstance(given, list) and len(given) == 1 else given
