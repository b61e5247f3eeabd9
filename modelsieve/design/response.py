"""This module settles a spec's kind of response, and checks its options and cells against it."""

from typing import Literal, TypeVar

import numpy as np
import polars as pl

from modelsieve.design.building import implies_counts, response_in, usable_rows
from modelsieve.design.design import Design
from modelsieve.errors import InputError
from modelsieve.options import FamilyName, Link
from modelsieve.responses.base import Response, refuse, refuse_any
from modelsieve.responses.registry import NAMES, response_type
from modelsieve.schemas.terms import Duration, Log, RegressionSpec, column_of
from modelsieve.tables.cells import Cells, LazyColumns
from modelsieve.words import listing, shown

S = TypeVar("S", bound=RegressionSpec)

_LINKS_WITH_EXPOSURE = ("log", "cloglog")
_PROBED_ROWS = 200
"""So many rows rule out nearly every measurement as a yes or no, without a pass over them all."""
_LEAST_CLASS_ROWS = 10
"""In fewer rows, two values that are not the usual codes may be measurements."""


def settle_response(spec: S, table: pl.DataFrame) -> S:
    """Fill in the family and the event, as far as the options and the response alone tell.

    A family that is left `auto` is for `families.choose_family` to decide.
    """
    rows = usable_rows(spec, table, complete=spec.missing != "impute")
    cells = Cells(LazyColumns(table, response_in(spec).columns), rows)
    if spec.family == "auto":
        spec = spec.model_copy(update={"family": _implied(spec) or _by_values(spec, cells)})
    if spec.family != "auto":
        _check_options(spec, response_type(spec.family))
    response = response_in(spec).settled(cells)
    if spec.trials is not None:
        trials = table.get_column(spec.trials).cast(pl.Float64).to_numpy()
        if (wrong := (trials < 0) | (trials % 1 > 0)).any():
            at = int(wrong.argmax())
            refuse("trials", spec.trials, trials[at], at, "which is no number of trials.")
    unused = dict.fromkeys(response.lacks & {"cluster", "time"}, False)
    return spec.model_copy(update={"event": response.event, **unused})


def check_response(design: Design) -> None:
    """Refuse the first cell that the response cannot have."""
    response, cells = design.response, design.cells
    if response.exposure is not None:
        wrong = cells.numbers(response.exposure) <= 0
        problem = "but an exposure must be positive, or else 0 with a count of 0."
        refuse_any(cells, "exposure", response.exposure, wrong, problem)
    response.check(cells)


def varying_within_strata(spec: S, design: Design, by_default: bool) -> tuple[S, Design]:
    """Leave out the default terms that the response's own strata fix, and refuse any named one."""
    codes = np.unique(
        [design.cells.groups(n).codes for n in design.response.strata], axis=1, return_inverse=True
    )[1]
    firsts, varying = np.unique(codes, return_index=True)[1][codes], []
    for t, name in enumerate(design.labels):
        x = design.subset([t]).x
        if (x != x[firsts]).any(axis=0).all():
            varying.append(t)
        elif not by_default:
            raise InputError(
                f"predictors[{t}]: {name!r} does not vary within the strata of `absorb`, so it has "
                "no effect to estimate. Leave it out."
            )
    predictors = [(spec.predictors or [])[t] for t in varying]
    return spec.model_copy(update={"predictors": predictors}), design.subset(varying)


def check_lacks(response: type[Response], given: dict[str, object], kind: str) -> None:
    """Refuse a kind of job that a response lacks, or any such field among those `given`."""
    name = response.family_type.name
    if kind in response.lacks:
        raise InputError(f"family: `{kind}` does not take `{name}`. Use `fit` or `select`.")
    for field, value in given.items():
        if field in response.lacks and value and value not in ("auto", "classical"):
            raise InputError(f"{field}: `{name}` does not take it. Leave it out.")


def check_link(response: type[Response], link: Link | None, field: str) -> None:
    family = response.family_type
    if link is not None and link not in family.links:
        choices = listing(f"`{own}`" for own in family.links)
        raise InputError(f"{field}: `{family.name}` takes {choices}, not `{link}`.")


def _given(spec: RegressionSpec) -> list[str]:
    """List what the spec has that only some responses take."""
    has = {
        "status": isinstance(spec.response, Duration),
        "log": isinstance(spec.response, Log),
        "trials": spec.trials is not None,
        "event": spec.event is not None,
    }
    return [option for option, is_given in has.items() if is_given]


def _implied(spec: RegressionSpec) -> FamilyName | None:
    """Return the one family that takes the spec's options, if they leave only one.

    Where they contradict each other the earlier one decides, and the later is then refused.
    """
    given = _given(spec)
    types = [response_type(name) for name in NAMES]
    left = [own for own in types if ("status" in own.takes) == ("status" in given)]
    for option in given:
        left = [own for own in left if option in own.takes] or left
    left = [own for own in left if spec.link in own.family_type.links] or left
    is_plain = spec.link in ("identity", "logit")
    return left[0].family_type.name if len(left) == 1 or is_plain else None


def _check_options(spec: RegressionSpec, response: type[Response]) -> None:
    family = response.family_type
    name, refused = f"`{family.name}`", set(_given(spec)) - response.takes
    if isinstance(spec.response, Log) and "log" in refused:
        raise InputError(
            f"response: {name} takes the column itself, not its logarithm. "
            f"Write {shown(spec.response.log)}."
        )
    if "status" in refused:
        raise InputError(f"response: {name} takes one column, not a duration with a status.")
    if "status" in response.takes and not isinstance(spec.response, Duration):
        raise InputError(f'response: {name} needs {{"duration": ..., "status": ...}}.')
    if "event" in refused or (spec.event is not None and spec.trials is not None):
        raise InputError("event: only a yes-or-no response, or a status, has one. Leave it out.")
    check_link(response, spec.link, "link")
    if "trials" in refused:
        raise InputError(f"trials: {name} has none. Leave them out.")
    check_lacks(response, dict(spec), getattr(spec, "kind", ""))
    link = spec.link or family.links[0]
    if spec.exposure is not None and link not in _LINKS_WITH_EXPOSURE:
        raise InputError(
            f"exposure: it needs the link `log` or `cloglog`, and {name} here has `{link}`. "
            "Leave it out, or use a family for counts."
        )


def _by_values(spec: RegressionSpec, cells: Cells) -> FamilyName | Literal["auto"]:
    """Return the family of labels, or of two values that are no measurements."""
    name = column_of(spec.response)
    if implies_counts(spec):
        return "auto"
    first = cells.columns[name].head(_PROBED_ROWS)
    if first.dtype == pl.String and (name in spec.levels or _holds_words(first)):
        if len(cells.groups(name).values) <= 2:
            return "binomial"
        return "ordinal" if name in spec.levels else "multinomial"
    is_two = first.n_unique() <= 3 and _two_classes(cells.groups(name).values, len(cells))
    return "binomial" if is_two else "auto"


def _two_classes(values: pl.Series, n_rows: int) -> bool:
    """Say whether there are two classes. A few measurements can have two values by chance."""
    if len(values) != 2:
        return False
    coded = not values.dtype.is_numeric() or tuple(values) in ((0, 1), (1, 2), (-1, 1))
    return coded or n_rows >= _LEAST_CLASS_ROWS


def _holds_words(text: pl.Series) -> bool:
    """Say whether text is mostly words, as labels are and mistyped numbers are not."""
    values = text.drop_nulls().unique()
    return 2 * values.cast(pl.Float64, strict=False).null_count() > len(values)
