"""A response's family: which one `auto` becomes, and whether the values suit it."""

from typing import Literal, NoReturn, TypeVar

import numpy as np
import polars as pl

from modelsieve.design.building import usable_rows
from modelsieve.design.cells import Cells, level_name, spread_over
from modelsieve.design.design import Design
from modelsieve.design.sampling import sample_of, sample_size
from modelsieve.errors import InputError
from modelsieve.options import FamilyName
from modelsieve.schemas.terms import Event, Log, RegressionSpec, column_of
from modelsieve.stats.families.family import family_of, links_of
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.pilot import Sample, dispersion, fit_pilot
from modelsieve.tables.columns import column_type, require_numeric, unnamed
from modelsieve.words import listing, number, percent, shown

S = TypeVar("S", bound=RegressionSpec)

_YES = ("1", "true", "yes", "y")
_SAME = {"1": "true", "true": "1", "0": "false", "false": "0"}
_PROBED_ROWS = 200
_LEAST_CLASS_ROWS = 10
_LEAST_ROWS = 3
_MANY_ZEROS, _MANY_NEGATIVE = 0.05, 0.01
_NEAR_ZERO = 5
_UNDERDISPERSED = 0.5
_OVERDISPERSED = 2.33
"""The score statistic that Poisson counts pass once in a hundred."""


def plain_family(spec: S, table: pl.DataFrame) -> S:
    """With the family and event filled in, as far as the options and the response alone tell.

    A family that is left `auto` is Gaussian or one for counts, which `choose_family` decides.
    """
    column = table.get_column(column_of(spec.response))
    family = _implied(spec)
    binary = spec.trials is None and (
        family == "binomial" or (family == "auto" and not _rates(spec))
    )
    if binary and column.dtype == pl.String and _holds_words(column):
        family = "binomial"
    event = None
    if binary and (family == "binomial" or unnamed(column).head(_PROBED_ROWS).n_unique() <= 3):
        rows = usable_rows(spec, table, complete=spec.missing != "impute")
        cells = Cells({column.name: unnamed(column)}, rows)
        values = cells.groups(column.name).values
        if len(values) and (family == "binomial" or _two_classes(values, len(rows))):
            family, event = "binomial", _event(cells, column.name, spec.event)
    if event is None:
        require_numeric(column, "response")
    if spec.trials is not None:
        trials = table.get_column(spec.trials).cast(pl.Float64).to_numpy()
        if (wrong := (trials < 0) | (trials % 1 > 0)).any():
            at = int(wrong.argmax())
            _refuse("trials", spec.trials, trials[at], at, "which is no number of trials.")
    spec = spec.model_copy(update={"family": family, "event": event})
    if family != "auto":
        _check_options(spec, family)
    return spec


def check_response(spec: RegressionSpec, design: Design) -> None:
    """Refuse the first cell that the family cannot have."""
    assert design.response is not None
    name = design.response.column
    if design.exposure_column is not None:
        exposure = design.exposure_column
        wrong = design.cells.numbers(exposure) <= 0
        _refuse_any(design, "exposure", exposure, wrong, "but an exposure must be positive.")
    if (
        design.event is not None
        or spec.family == "gaussian"
        or (spec.family == "auto" and not _rates(spec))
    ):
        return
    y = design.cells.numbers(name)
    if design.family == "gamma":
        _refuse_any(design, "response", name, y <= 0, "but `gamma` needs positive values.")
        return
    problem = "which is no count. Counts are whole numbers from 0."
    _refuse_any(design, "response", name, (y < 0) | (y % 1 > 0), problem)
    if design.trials is not None:
        problem = f"which is more than that row's {design.trials_column!r}."
        _refuse_any(design, "response", name, y > design.trials, problem)
    if not y.any() or (design.trials is not None and (y == design.trials).all()):
        extent = "every trial is" if y.any() else "no row has"
        raise InputError(f"response: in column {name!r} {extent} an event, so nothing varies.")


def choose_family(spec: RegressionSpec, design: Design) -> tuple[FamilyName, str | None]:
    """The family, and a sentence on why, unless it is Gaussian or not the one that `auto` gives."""
    name = shown(column_of(spec.response))
    if spec.family == "binomial":
        if spec.trials is not None:
            return "binomial", f"{name} counts successes in {shown(spec.trials)} trials."
        return "binomial", f"{name} has two values, so its family is binomial."
    if spec.family in ("gaussian", "gamma"):
        return spec.family, None
    family, reason = _count_family(design, name, certain=_rates(spec))
    if spec.family in ("auto", family):
        return family, reason
    return spec.family, None


def _implied(spec: RegressionSpec) -> FamilyName | Literal["auto"]:
    if isinstance(spec.response, Log):
        if spec.family not in ("auto", "gaussian"):
            raise InputError(
                f"response: `{spec.family}` takes the column itself, not its logarithm. "
                f"Write {shown(spec.response.log)}."
            )
        return "gaussian"
    if spec.event is not None and (
        spec.trials is not None or spec.family not in ("auto", "binomial")
    ):
        raise InputError("event: only a `binomial` response of two values has one. Leave it out.")
    if spec.family != "auto":
        return spec.family
    if spec.trials is not None or spec.event is not None or spec.link in links_of("binomial"):
        return "binomial"
    return "gaussian" if spec.link == "identity" else "auto"


def _rates(spec: RegressionSpec) -> bool:
    """Whether the options make a response of family `auto` counts."""
    return spec.exposure is not None or (spec.link == "log" and spec.family == "auto")


def _check_options(spec: RegressionSpec, family: FamilyName) -> None:
    links = links_of(family)
    if spec.link not in (None, *links):
        choices = listing(f"`{link}`" for link in links)
        raise InputError(f"link: `{family}` takes {choices}, not `{spec.link}`. Name the family.")
    if spec.trials is not None and family != "binomial":
        raise InputError(f"trials: only `binomial` has trials, not `{family}`. Leave them out.")
    if spec.exposure is not None and (spec.link or links[0]) not in ("log", "cloglog"):
        raise InputError(
            f"exposure: it needs the link `log` or `cloglog`, and `{family}` here has "
            f"`{spec.link or links[0]}`. Leave it out, or use a family for counts."
        )


def _two_classes(values: pl.Series, n_rows: int) -> bool:
    """A few rows of measurements can have two values by chance, unless those are plainly codes."""
    if len(values) != 2:
        return False
    coded = not values.dtype.is_numeric() or tuple(values) in ((0, 1), (1, 2), (-1, 1))
    return coded or n_rows >= _LEAST_CLASS_ROWS


def _holds_words(column: pl.Series) -> bool:
    """As labels do, and numbers with a mistake among them do not."""
    values = unnamed(column).head(_PROBED_ROWS).drop_nulls().unique()
    return 2 * values.cast(pl.Float64, strict=False).null_count() > len(values)


def _event(cells: Cells, name: str, asked: Event | None) -> Event:
    groups = cells.groups(name)
    if column_type(cells.columns[name]) == "date":
        require_numeric(cells.columns[name].alias(name), "response")
    values = cells.column(name).unique(maintain_order=True)
    if len(values) == 1:
        raise InputError(
            f"response: column {name!r} holds {shown(level_name(values[0]))} in every row that can "
            f"be used, from row {cells.rows[0] + 1} on, but `binomial` needs both outcomes."
        )
    if len(values) > 2:
        counts = np.bincount(groups.codes)
        rare = np.argsort(-counts, kind="stable")[2:]
        at = int(np.isin(groups.codes, rare).argmax())
        if values.dtype == pl.String:
            raise InputError(
                f"response: column {name!r} is text with {len(values):,} labels, but a response "
                f"may have only two. Row {cells.rows[at] + 1} holds a third, "
                f"{shown(cells.column(name)[at])}. Merge labels, or leave out their rows."
            )
        problem = (
            f"one of {len(values):,} different values, but `binomial` needs two. For counts of "
            "successes, name the column of `trials`."
        )
        _refuse("response", name, cells.column(name)[at], cells.rows[at], problem)
    levels = groups.levels[:2]
    folded = [level.strip().casefold() for level in levels]
    if asked is None:
        yes = [code for code in (0, 1) if folded[code] in _YES]
        code = yes[0] if len(yes) == 1 else int(groups.codes.mean() <= 0.5)
    else:
        wanted = level_name(asked)
        loose = wanted.strip().casefold()
        matches = [c for c in (0, 1) if levels[c] == wanted]
        matches += [c for c in (0, 1) if folded[c] in (loose, _SAME.get(loose))]
        if not matches:
            raise InputError(
                f"event: column {name!r} holds {shown(levels[0])} and {shown(levels[1])}, but "
                f"not {shown(wanted)}. Choose one of them."
            )
        code = matches[0]
    event: Event = groups.values[code]
    return event


def _count_family(design: Design, name: str, certain: bool) -> tuple[FamilyName, str | None]:
    """Gaussian, unless the response is counts and a linear model would serve them badly."""
    y = design.y
    if not certain and (not 0 <= y.min() <= _NEAR_ZERO or (y % 1 > 0).any()):
        return "gaussian", None
    design = design.absorbing(design.absorbable)
    at = spread_over(design.n_rows, sample_size(design))
    sample = sample_of(design, at, family_of("poisson"))
    trouble = "counts" if certain else _linear_trouble(y, sample)
    if trouble is None:
        return "gaussian", None
    ratio, score = dispersion(sample)
    if ratio < _UNDERDISPERSED and not certain:  # Scores on a scale, or an exact rule.
        return "gaussian", None
    if score > _OVERDISPERSED:
        spread = f"They vary {number(ratio, 2)} times as much as Poisson counts would."
        return "negative_binomial", f"{name} holds {trouble}. {spread}"
    return "poisson", f"{name} holds {trouble}. They vary no more than Poisson counts would."


def _linear_trouble(y: Floats, sample: Sample) -> str | None:
    zeros = y == 0
    if _many(zeros, _MANY_ZEROS):
        return f"counts, of which {percent(zeros.mean())} are 0"
    negative = fit_pilot(sample._replace(family=family_of("gaussian"))).mean < 0
    if _many(negative, _MANY_NEGATIVE):
        return f"counts, of which a linear model would predict {percent(negative.mean())} below 0"
    return None


def _many(rows: Bools, share: float) -> bool:
    return int(np.count_nonzero(rows)) >= max(_LEAST_ROWS, share * len(rows))


def _refuse_any(design: Design, field: str, name: str, wrong: Bools, problem: str) -> None:
    if wrong.any():
        at = int(wrong.argmax())
        _refuse(field, name, design.cells.numbers(name)[at], design.rows[at], problem)


def _refuse(field: str, name: str, value: float, row: int, problem: str) -> NoReturn:
    raise InputError(
        f"{field}: column {name!r} holds {level_name(value)} in row {row + 1}, {problem}"
    )
