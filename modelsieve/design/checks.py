"""This module checks a spec against its table at submission, and fills in what it leaves open."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import polars as pl

from modelsieve.design.building import (
    build_design,
    completed,
    named,
    response_in,
    role_columns,
    unimputed_design,
)
from modelsieve.design.defaults import calendar_terms, default_predictors, left_out
from modelsieve.design.dependence import Dependence
from modelsieve.design.design import Design, rows_left
from modelsieve.design.detection import FoundRoles, find_dependence
from modelsieve.design.encoding import LARGEST, Variable, check_values
from modelsieve.design.families import choose_family, family_reason, standing_comparison
from modelsieve.design.formulas.reading import without_formula
from modelsieve.design.missing import blaming_gaps, indicators, treatment
from modelsieve.design.response import check_response, settle_response, varying_within_strata
from modelsieve.design.survival import with_survival
from modelsieve.design.terms import find_term_column, resolve_terms
from modelsieve.design.vetting import alike_columns, vetted, with_likenesses
from modelsieve.design.weights import check_weights, settle_weights
from modelsieve.errors import InputError, LimitError
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.terms import (
    Calendar,
    Duration,
    Log,
    RegressionSpec,
    ResponseTerm,
    Term,
    column_of,
    parts,
)
from modelsieve.stats.linear.tolerances import ROUNDING
from modelsieve.tables.columns import find_column, find_columns, require_numeric

S = TypeVar("S", bound=RegressionSpec)


def check_regression(
    spec: S,
    table: pl.DataFrame,
    limits: Limits,
    *,
    searching: bool = False,
    intercept: bool = True,
    reserved: Sequence[str] = (),
    kept: Sequence[Term] = (),
) -> tuple[S, Design]:
    """Return the spec with its defaults filled in and its columns spelled right, and its design.

    Filling that spec again changes nothing. At least two rows are left; whether that is enough for
    the columns is the caller's to judge. `reserved` columns are never default predictors. Only when
    `searching` does `auto` impute, and is a cluster or time that was found used. Otherwise it is
    `design.suspected`, and the fields stay omitted. Such a column may stop being a default
    predictor, unless it is in a `kept` term.
    """
    spec = expanded(spec, table, limits, searching=searching, reserved=reserved)
    intercept = intercept and getattr(spec, "intercept", True)
    asked = with_survival(_with_roles(spec, table), table)
    if asked.absorb and not intercept:
        raise InputError("absorb: fixed effects include an intercept. Leave `intercept` true.")
    if not searching:
        asked = asked.model_copy(update={"wild": "keep", "copies": "keep"})
    spec, design = _fill(asked, table, limits, searching, intercept, reserved)
    found = FoundRoles()
    if spec.cluster is None or (spec.time is None and (searching or spec.cluster is False)):
        movable: set[str] = set()
        if searching and asked.predictors is None:
            held = {column_of(part).strip().casefold() for term in kept for part in parts(term)}
            movable = {n for n in design.encoding.inputs if n.strip().casefold() not in held}
        found = find_dependence(spec, design, table, movable, searching)
    if found.cluster or found.time:
        if not searching:
            known = design.dependence
            both = Dependence(found.cluster or known.cluster, found.time or known.time)
            return spec, replace(design, suspected=both.on(table, design.rows))
        if asked.family == "auto" and spec.exposure == asked.exposure:
            # Families are compared again, now with whole clusters or later periods held out.
            fields = "family", "link", "response", "weight_type"
            undecided = {field: getattr(asked, field) for field in fields}
            spec = spec.model_copy(update=undecided)
        spec, design = _fill(_using(found, spec), table, limits, searching, intercept, reserved)
    unused = {field: False for field in ("cluster", "time") if getattr(spec, field) is None}
    return spec.model_copy(update=unused), design


def expanded(
    spec: S, table: pl.DataFrame, limits: Limits, *, searching: bool, reserved: Sequence[str]
) -> S:
    """Return the spec with the fields that its formula stands for, if it has one."""

    def defaults(open_spec: S) -> list[Term]:
        filled, _ = check_regression(
            open_spec, table, limits, searching=searching, reserved=reserved
        )
        return filled.predictors or []

    return without_formula(spec, table, defaults)


def check_terms(
    table: pl.DataFrame, terms: Sequence[Term], limits: Limits, field: str
) -> tuple[list[Term], Design]:
    """Check terms that have no response, and return them spelled right with their design."""
    resolved = resolve_terms(table, terms, field)
    design = build_design(table, None, resolved)
    _check_rows(design, field)
    _check_columns(design, limits, field)
    return resolved, design


def _with_roles(spec: S, table: pl.DataFrame) -> S:
    """Return the spec with its response, weights and other roles spelled as in the table."""
    target = find_term_column(table, column_of(spec.response), "response").name
    filled: dict[str, Any] = {
        "response": _spelled(spec.response, target, table),
        "weights": None if spec.weights is None else check_weights(table, spec.weights),
        "exclude": [find_column(table, n, "exclude").name for n in spec.exclude],
        "levels": {find_column(table, n, "levels").name: v for n, v in spec.levels.items()},
        "absorb": [find_column(table, n, f"absorb[{i}]").name for i, n in enumerate(spec.absorb)],
    }
    for field in ("trials", "exposure", "cluster", "time", "strata"):
        columns = find_columns(table, named(getattr(spec, field)), field)
        for column in columns:
            if field in ("trials", "exposure"):
                require_numeric(column, field)
            if column.name == target:
                raise InputError(f"{field}: {target!r} is the response. Choose another column.")
        if names := [column.name for column in columns]:
            filled[field] = names if len(names) > 1 else names[0]
    for i, name in enumerate(filled["absorb"]):
        if name == target or name in filled["absorb"][:i]:
            problem = "is the response" if name == target else "is there twice"
            raise InputError(f"absorb[{i}]: {name!r} {problem}. Leave it out.")
    if "time" in filled and filled["time"] in named(filled.get("cluster")):
        raise InputError(f"time: {filled['time']!r} is the cluster. Use it as one or the other.")
    return spec.model_copy(update=filled)


def _spelled(response: ResponseTerm, column: str, table: pl.DataFrame) -> ResponseTerm:
    if not isinstance(response, Duration):
        return column if isinstance(response, str) else Log(log=column)
    status = find_column(table, response.status, "response.status").name
    if status == column:
        raise InputError(f"response.status: {status!r} is the duration. Choose another column.")
    start = response.start and find_column(table, response.start, "response.start").name
    if start in (column, status):
        raise InputError(f"response.start: {start!r} is there already. Choose another column.")
    return Duration(duration=column, status=status, start=start)


def _fill(
    spec: S,
    whole: pl.DataFrame,
    limits: Limits,
    searching: bool,
    intercept: bool,
    reserved: Sequence[str],
) -> tuple[S, Design]:
    """Fill in and check everything but the cluster and the time, which are looked for later."""
    reserved, asked = [*reserved, *spec.exclude, *role_columns(spec)], spec.weight_type
    by_default = spec.predictors is None and not getattr(spec, "keep", None)
    alike = alike_columns(spec, whole, reserved, searching)
    giveaways = {name: own.copy for name, own in alike.items() if own.copy}
    spec = _with_predictors(spec, whole, searching, reserved, giveaways)
    table, vetting = vetted(spec, whole)
    spec = _with_gaps_treated(spec, table, searching)
    with blaming_gaps(spec, table):
        spec = settle_weights(settle_response(spec, table), table)
        design = replace(unimputed_design(spec, table, intercept), vetting=vetting)
        _check_rows(design, "predictors")
        check_response(design)
        _check_numeric_response(design)
        _check_dependence(design)
    _check_columns(design, limits, "predictors")
    design = completed(design, spec)
    if design.response.strata:
        spec, design = varying_within_strata(spec, design, by_default)
    if spec.family == "auto":
        undecided = spec.model_copy(update={"weight_type": asked})
        chosen = choose_family(undecided, design, searching=searching, by_default=by_default)
        keeps_meaning = response_in(chosen).family.has_dispersion == design.family.has_dispersion
        spec = chosen.model_copy(
            update={"weight_type": spec.weight_type if keeps_meaning else asked}
        )
        if response_in(spec).on(design.cells, None) != design.response:  # It may use other rows.
            return _fill(spec, whole, limits, searching, intercept, reserved)
    compared = standing_comparison(spec)
    levels = {name: own for name, own in spec.levels.items() if name in design.columns}
    filled = {"link": design.family.link, "response_models": compared, "levels": levels}
    spec = spec.model_copy(update=filled)
    response = replace(design.response, is_bounded=searching and compared is not None)
    design = replace(design, response=response, family_reason=family_reason(spec))
    reasons = left_out(whole, giveaways, reserved, design.imputes, spec.predictors or [])
    vetting = with_likenesses(vetting, alike, reasons, design.encoding.inputs)
    return spec, replace(design, left_out=reasons, vetting=vetting)


def _with_predictors(
    spec: S,
    table: pl.DataFrame,
    searching: bool,
    reserved: Sequence[str],
    giveaways: Mapping[str, str],
) -> S:
    target, predictors = column_of(spec.response), spec.predictors
    if predictors is None:
        imputing = spec.missing == "impute" or (searching and spec.missing == "auto")
        dates: list[Term] = []
        if searching and getattr(spec, "shapes", "auto") == "auto":
            dates = calendar_terms(table, set(reserved) - set(named(spec.time)))
        predictors = default_predictors(table, giveaways, reserved, imputing, dates)
    else:
        predictors = resolve_terms(table, predictors, "predictors")
    status = response_in(spec).status
    if both := [name for name in spec.exclude if name in predictors]:
        raise InputError(f"exclude: {both[0]!r} is among the `predictors`. Leave it out of one.")
    for i, term in enumerate(predictors):
        for name in map(column_of, parts(term)):
            if name in (target, status):
                raise InputError(f"predictors[{i}]: {name!r} is the response. Leave it out.")
    return spec.model_copy(update={"predictors": predictors})


def _with_gaps_treated(spec: S, table: pl.DataFrame, searching: bool) -> S:
    predictors, missing = spec.predictors or [], treatment(spec, table, searching)
    if missing == "impute":
        predictors = [*predictors, *indicators(spec, table)]
    return spec.model_copy(update={"predictors": predictors, "missing": missing})


def _using(found: FoundRoles, filled: S) -> S:
    """Return the spec with the roles that were found, less any predictors that they displace."""
    predictors = [
        term
        for term in filled.predictors or []
        if isinstance(term, Calendar)
        or not any(column_of(part) in found.displaced for part in parts(term))
    ]
    clusters = [found.cluster, found.second_cluster] if found.second_cluster else found.cluster
    roles = {"cluster": clusters or filled.cluster, "time": found.time or filled.time}
    return filled.model_copy(update={**roles, "predictors": predictors})


def _check_rows(design: Design, field: str) -> None:
    if design.n_rows < 2:
        raise InputError(f"{field}: {rows_left(design)}, and at least 2 are needed.")


def _check_numeric_response(design: Design) -> None:
    response = design.response
    if not response.is_numeric:
        return
    variable = Variable(response.column, response.log)
    size = check_values(design.columns[response.column], variable, design.rows, "response")
    _check_size([size], response.column, "response")
    is_alone = response.columns == [response.column]
    if is_alone and np.ptp(design.y) <= 4 * ROUNDING * size:
        raise InputError(
            f"response: column {response.column!r} is constant on the rows that can be used, "
            "so there is nothing to explain. Choose another."
        )


def _check_dependence(design: Design) -> None:
    dependence = design.dependence
    for field, name, codes in (
        ("cluster", dependence.cluster, dependence.clusters),
        ("cluster", dependence.second_cluster, dependence.second_clusters),
        ("time", dependence.time, dependence.times),
    ):
        if codes is not None and not codes.any():
            raise InputError(
                f"{field}: column {name!r} is constant on the rows that can be used. Choose "
                f'another, or send "{field}": false.'
            )


def _check_columns(design: Design, limits: Limits, field: str) -> None:
    """Refuse values that a term cannot use, and more levels or columns than the limits allow."""
    cleared = {t for t, size in design.block_sizes().items() if 1 / LARGEST <= size <= LARGEST}
    for i, term in enumerate(design.encoding.terms):
        if i in cleared:
            continue
        where, sizes = f"{field}[{i}]", []
        for variable in term:
            if variable.numeric:
                column = design.columns[variable.column]
                sizes.append(check_values(column, variable, design.rows, where))
            elif variable.levels and len(variable.levels) > limits.max_factor_levels:
                raise LimitError(
                    f"{where}: factor {variable.column!r} has {len(variable.levels):,} levels, and "
                    f"the limit is {limits.max_factor_levels:,}. Group them, `absorb` the column, "
                    "or leave it out."
                )
        _check_size(sizes, design.labels[i], where)
    if design.n_columns > limits.max_columns:
        raise LimitError(
            f"{field}: the terms make {design.n_columns:,} columns, and the limit is "
            f"{limits.max_columns:,}. Use fewer terms or factor levels."
        )


def _check_size(sizes: list[float], name: str, field: str) -> None:
    size = math.prod(sizes)
    if all(sizes) and not 1 / LARGEST <= size <= LARGEST:
        raise InputError(
            f"{field}: the values of {name!r} are of size {size:g}, outside {1 / LARGEST:g} to "
            f"{LARGEST:g}. Rescale them."
        )
