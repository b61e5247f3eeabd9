"""What `family: auto` makes of a column: a yes or no, a count, or else a measurement."""

import numpy as np
import polars as pl

from modelsieve.design.building import implies_counts
from modelsieve.design.design import Design
from modelsieve.design.sampling import sample_of, sample_size
from modelsieve.options import FamilyName
from modelsieve.responses.poisson.response import overdispersion
from modelsieve.responses.registry import family_of
from modelsieve.schemas.terms import RegressionSpec, column_of
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.linear.matrix import row_squares
from modelsieve.stats.pilot import Sample, fit_pilot
from modelsieve.tables.cells import Cells, spread_over
from modelsieve.words import number, percent, shown

_PROBED_ROWS = 200
_LEAST_CLASS_ROWS = 10
_LEAST_ROWS = 3
_MANY_ZEROS, _MANY_NEGATIVE = 0.05, 0.01
_NEAR_ZERO = 5
_UNDERDISPERSED = 0.5
_OVERDISPERSED = 2.33
"""The score statistic that Poisson counts pass once in a hundred."""


def is_yes_or_no(spec: RegressionSpec, cells: Cells) -> bool:
    """Say whether the response holds labels, or two values that are no measurements."""
    name = column_of(spec.response)
    if implies_counts(spec):
        return False
    first = cells.columns[name].head(_PROBED_ROWS)
    if first.dtype == pl.String and _holds_words(first):
        return True
    return first.n_unique() <= 3 and _two_classes(cells.groups(name).values, len(cells))


def choose_family(spec: RegressionSpec, design: Design) -> tuple[FamilyName, str | None]:
    """Return the family, and why, unless it is Gaussian or not the one that `auto` gives."""
    name = shown(column_of(spec.response))
    if spec.family == "binomial":
        if spec.trials is not None:
            return "binomial", f"{name} counts successes in {shown(spec.trials)} trials."
        return "binomial", f"{name} has two values, so its family is binomial."
    if spec.family not in ("auto", "poisson", "negative_binomial"):
        return design.family.name, None
    family, reason = _count_family(design, name, certain=implies_counts(spec))
    if spec.family in ("auto", family):
        return family, reason
    return design.family.name, None


def _two_classes(values: pl.Series, n_rows: int) -> bool:
    """A few rows of measurements can have two values by chance, unless those are plainly codes."""
    if len(values) != 2:
        return False
    coded = not values.dtype.is_numeric() or tuple(values) in ((0, 1), (1, 2), (-1, 1))
    return coded or n_rows >= _LEAST_CLASS_ROWS


def _holds_words(text: pl.Series) -> bool:
    """Labels are mostly words, and numbers with a mistake among them are not."""
    values = text.drop_nulls().unique()
    return 2 * values.cast(pl.Float64, strict=False).null_count() > len(values)


def _count_family(design: Design, name: str, certain: bool) -> tuple[FamilyName, str | None]:
    """Choose the Gaussian, unless the response is counts that a linear model would serve badly."""
    y = design.y
    if not certain and (not 0 <= y.min() <= _NEAR_ZERO or (y % 1 > 0).any()):
        return "gaussian", None
    design = design.absorbing(design.absorbable)
    at = spread_over(design.n_rows, sample_size(design))
    sample = sample_of(design, at, family_of("poisson"))
    trouble = "counts" if certain else _linear_trouble(y, sample)
    if trouble is None:
        return "gaussian", None
    ratio, score = _dispersion(sample)
    if ratio < _UNDERDISPERSED and not certain:  # Scores on a scale, or an exact rule.
        return "gaussian", None
    if score > _OVERDISPERSED:
        spread = f"They vary {number(ratio, 2)} times as much as Poisson counts would."
        return "negative_binomial", f"{name} holds {trouble}. {spread}"
    return "poisson", f"{name} holds {trouble}. They vary no more than Poisson counts would."


def _dispersion(sample: Sample) -> tuple[float, float]:
    """Return a Poisson fit's Pearson χ² over its degrees of freedom, and Dean's score."""
    pilot = fit_pilot(sample)
    mean = np.maximum(pilot.mean, 1e-12)
    leverage = np.minimum(row_squares(pilot.basis) + sample.leverage, 1)
    ratio = ((sample.y - mean) ** 2 / mean).sum() / max((1 - leverage).sum(), 1)
    test = overdispersion(sample.y, mean, leverage)
    return float(ratio), (test.statistic or 0.0) if test else 0.0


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
