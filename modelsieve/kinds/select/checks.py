"""Holding a search's options against its terms and rows, and filling in their defaults."""

import math
from typing import Any, TypeVar

import numpy as np
import polars as pl

from modelsieve.design import Design, check_regression, check_terms, find_terms
from modelsieve.errors import InputError, LimitError
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.options import Criterion, Search
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.search import SearchOptions
from modelsieve.schemas.select import SelectionSpec
from modelsieve.schemas.terms import Term, label

O = TypeVar("O", bound=SearchOptions)  # noqa: E741
S = TypeVar("S", bound=SelectionSpec)

MOST_DIMENSIONS = 2_000
"""The most columns, or rows where those are fewer, that a search takes."""

_DEFAULT_TIME_LIMIT = 600.0
_FEWEST_TO_CROWD = 10
_MOST_ENUMERATED = 1e8
_MOST_LISTED_CELLS = 10**7


def check_candidates(spec: S, table: pl.DataFrame, limits: Limits) -> tuple[S, Design]:
    """Check the spec as a regression. Listed models give the predictors, if none are named."""
    if spec.predictors is None and spec.models is not None:
        named = {label(term): term for model in (spec.keep, *spec.models) for term in model}
        terms = check_terms(table, list(named.values()), limits, "models")[0] if named else []
        spec = spec.model_copy(update={"predictors": terms})
    return check_regression(spec, table, limits, searching=True, kept=spec.keep)


def check_replicates(replicates: int, limits: Limits) -> None:
    if replicates > limits.max_replicates:
        raise LimitError(f"replicates: the limit is {limits.max_replicates:,}. Ask for fewer.")


def check_search(
    options: O,
    table: pl.DataFrame,
    predictors: list[Term],
    design: Design,
    n: int,
    rows: str,
    top: int = 1,
) -> tuple[O, Procedure]:
    """Check the options against the design, fill in their defaults and make the procedure.

    `n` is the number of distinct rows that each search sees, and `rows` says so in a clause.
    """
    effects = design.absorbed.df * n / design.n_rows if design.absorbed else 0
    n_columns = design.encoding.plain.n_columns
    wide = n_columns + 1 + effects >= n
    crowded = n_columns >= max((n - effects) / 2, _FEWEST_TO_CROWD)
    filled: dict[str, Any] = {"search": _search(options), "folds": _folds(options, n, rows)}
    filled["keep"] = [predictors[t] for t in find_terms(table, predictors, options.keep, "keep")]
    if options.models is not None:
        if len(options.models) * len(predictors) > _MOST_LISTED_CELLS:
            raise LimitError("models: too many for so many predictors. List fewer of either.")
        filled["models"] = [
            [predictors[t] for t in find_terms(table, predictors, model, f"models[{k}]")]
            for k, model in enumerate(options.models)
        ]
    searches = filled["search"] not in ("nested", "listed")
    criteria = options.criteria or _default_criteria(searches, wide, crowded)
    filled["criteria"] = list(dict.fromkeys(criteria))
    if not design.family.is_least_squares and (wrong := {"cp", "adj_r2"}.intersection(criteria)):
        raise InputError(
            f"criteria: `{min(wrong)}` is for the Gaussian family, and this response is "
            f"{design.family.name}. Use `aic` or `bic`."
        )
    if filled["search"] == "exhaustive" and options.time_limit is None:
        filled["time_limit"] = _DEFAULT_TIME_LIMIT
    if wide and searches and options.max_terms is None:
        kept = Procedure.of(options.model_copy(update=filled), design, n).candidates.kept
        filled["max_terms"] = kept + int(n / math.log(n))
    options = options.model_copy(update=filled)

    procedure = Procedure.of(options, design, n, top)
    _check_sizes(procedure, rows)
    _check_parents(procedure)
    if "mccv" in procedure.plan.criteria:
        options = options.model_copy(update=_monte_carlo(options, procedure, rows))
        procedure = Procedure.of(options, design, n, top)
    return options, procedure


def _default_criteria(searches: bool, wide: bool, crowded: bool) -> list[Criterion]:
    """Return the usual criteria, led by stricter ones if there are few rows for each column.

    With under two rows a column, the usual ones fill their models with noise.
    """
    guards: list[Criterion] = ["eaicc", "ebic"] if wide else ["eaicc"] if crowded else []
    return [*(guards if searches else []), "bic", "aic", "loo"]


def _search(options: SearchOptions) -> Search:
    if options.models is None and options.search == "listed":
        raise InputError("models: a `listed` search needs them. List each model's terms.")
    if options.models is not None and options.search not in ("auto", "listed"):
        raise InputError(f"models: only a `listed` search takes them, not `{options.search}`.")
    return options.search if options.models is None else "listed"


def _folds(options: SearchOptions, n: int, rows: str) -> int:
    if options.folds > n and "folds" in options.model_fields_set:
        raise InputError(f"folds: {options.folds:,} are too many, since {rows}. Ask for fewer.")
    return min(options.folds, n)


def _check_sizes(procedure: Procedure, rows: str) -> None:
    terms, plan, width, n = procedure.candidates, procedure.plan, procedure.width, procedure.n
    lines = n * procedure.design.encoding.lines
    if terms.most < terms.kept:
        raise InputError(
            f"max_terms: {terms.most} is fewer than the {terms.kept} terms that `keep` holds, "
            "with their parents. Raise it."
        )
    if plan.models is not None and (large := plan.models.sum(axis=1) > terms.most).any():
        raise InputError(f"models[{large.argmax()}]: it has more terms than `max_terms`.")
    if min(procedure.unabsorbed(n), width) > MOST_DIMENSIONS:
        raise LimitError(
            f"predictors: the terms make {width - 2:,} columns, and on so many rows a "
            f"search takes at most {MOST_DIMENSIONS:,}. Use fewer terms or factor levels."
        )

    def too_few(field: str, model: str, size: int, advice: str) -> InputError:
        return InputError(
            f"{field}: too few rows. {model} has {size:,} coefficients and needs more rows than "
            f"that, but {rows}. {advice}"
        )

    if (smallest := int(terms.starts[terms.kept])) >= lines:
        raise too_few("keep", "The model of the kept terms", smallest, "Keep fewer.")
    if plan.models is not None and procedure.largest >= lines:
        field = "models" if plan.search == "listed" else "predictors"
        advice = "Use fewer terms, or a `forward` or `lasso` search."
        raise too_few(field, "The largest model", procedure.largest, advice)
    if procedure.is_wide and plan.search == "backward":
        advice = "Use a `forward` or `lasso` search."
        raise too_few("search", "The model that `backward` starts from", width - 1, advice)
    if procedure.is_wide and "cp" in plan.criteria:
        advice = "Use `eaicc` or `aicc`."
        raise too_few("criteria", "The full model, which `cp` rests on,", width - 1, advice)
    if plan.search == "exhaustive":
        check_exhaustible(procedure, "search", _MOST_ENUMERATED)


def check_exhaustible(procedure: Procedure, field: str, most_models: float) -> None:
    if procedure.has_tree or procedure.candidates.count <= most_models:
        return
    cause = "more coefficients than rows" if procedure.is_wide else "so many terms and levels"
    raise InputError(
        f"{field}: with {cause}, an exhaustive search must try every model, and "
        f"{procedure.candidates.count:.2g} or more are too many. Lower `max_terms`, or use "
        "a `forward` or `lasso` search."
    )


def _check_parents(procedure: Procedure) -> None:
    """Refuse a given model that lacks a parent of an interaction with a factor.

    Such a factor is coded against the parents.
    """
    models, design = procedure.plan.models, procedure.searched
    _check_shared_margins(design)
    if models is None:
        return
    for child, parent in procedure.candidates.needs:
        orphans = np.flatnonzero(models[:, child] & ~models[:, parent])
        if len(orphans) and any(variable.levels for variable in design.encoding.terms[child]):
            listed = procedure.plan.search == "listed"
            raise InputError(
                f"{f'models[{orphans[0]}]' if listed else 'predictors'}: {design.labels[child]!r} "
                f"needs {design.labels[parent]!r}. {'Add it.' if listed else 'List that first.'}"
            )


def _check_shared_margins(design: Design) -> None:
    """Refuse `a:f` and `a:g` without `a`: the second is coded against the first."""
    present = {frozenset(v.column for v in term) for term in [(), *design.encoding.terms]}
    for name, term in zip(design.labels, design.encoding.terms, strict=True):
        for factor in (variable for variable in term if variable.skip):
            margin = [variable.column for variable in term if variable is not factor]
            if frozenset(margin) not in present:
                raise InputError(
                    f"predictors: {name!r} shares {':'.join(margin)!r} with another interaction, "
                    "so a search needs that as a term too. Add it."
                )


def _monte_carlo(options: SearchOptions, procedure: Procedure, rows: str) -> dict[str, int]:
    """Return the size and number of the splits of `mccv`."""
    n, size = procedure.n, options.validation_size
    largest = min(procedure.largest // procedure.design.encoding.lines, n - 1)
    if size is None:
        # With fewer than two rows to spare, a fit's prediction error has no finite mean.
        size = max(n - max(int(n**0.75), largest + 2), 1)
    elif n - size < largest:
        raise InputError(
            f"validation_size: {size:,} leaves too few rows for a model of {largest:,} "
            f"coefficients, since {rows}. Hold out {n - largest:,} at most."
        )
    return {"validation_size": size, "splits": options.splits or 2 * n}
