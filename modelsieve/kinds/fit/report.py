"""The report of a fit. Other kinds that end in one use `fit_answer`, `fit_tables`, `fit_charts`.

These take the job's tables, and read the one named `influence` only when something is built.
"""

from collections.abc import Mapping

import polars as pl

from modelsieve import words
from modelsieve.kinds.base import Finished
from modelsieve.kinds.fit.figures import fit_charts
from modelsieve.kinds.fit.influence import RESIDUALS, influence_table
from modelsieve.reports import frames
from modelsieve.reports.base import Report, Table
from modelsieve.schemas.fit import Coefficient, Fit, FitSpec, TermTest, Test

__all__ = ["fit_answer", "fit_charts", "fit_tables", "report"]

ALARM = 0.01
"""A test of an assumption earns a sentence below this p-value."""


def report(job: Finished[FitSpec, Fit]) -> Report:
    fit = job.result
    return Report(
        title=f"Linear model of {fit.response}",
        answer=lambda: fit_answer(fit),
        tables=fit_tables(fit, job.tables),
        charts=fit_charts(fit, job.tables),
    )


def fit_answer(fit: Fit, *, chosen: bool = False) -> list[str]:
    """How well the model fits, its three clearest associations, and what to beware of.

    A model `chosen` on the same rows has p-values that overstate the evidence, so none is quoted.
    """
    rows = words.counted(fit.n_rows, "row")
    if not fit.term_tests:
        intercept = [coefficient.meaning for coefficient in fit.coefficients]
        return [f"The model has no terms, and is fitted on {rows}.", *intercept]
    terms, variation = words.counted(len(fit.term_tests), "term"), f"variation in {fit.response}"
    if fit.coefficients[0].term is not None:
        terms, variation = f"{terms} and no intercept", f"{variation} about zero"
    sentences = [
        f"With {terms}, the model explains {words.percent(fit.r2)} of the {variation} over {rows}. "
        f"Its residual standard deviation is {words.number(fit.sigma)}."
    ]
    if fit.sigma == 0:
        return [*sentences, "The fit is perfect, so there is nothing to test."]
    level = 1 - fit.confidence
    clear = [c for c in fit.coefficients if c.term is not None and _below(c.p, level)]
    clear.sort(key=lambda c: -abs(c.t or 0))
    sentences += [
        c.meaning if chosen else f"{c.meaning.removesuffix('.')} ({words.p_value(c.p)})."
        for c in clear[:3]
    ]
    unclear = [test.term for test in fit.term_tests if (test.p or 0) >= level and not test.part_of]
    if unclear:
        opening = "Given the other terms, the" if len(fit.term_tests) > 1 else "The"
        sentences.append(
            f"{opening} data show no clear association for "
            f"{words.listing(unclear)} at the {words.percent(level)} level."
        )
    return sentences + _doubts(fit)


def _doubts(fit: Fit) -> list[str]:
    checks, sentences = fit.diagnostics, []
    # A product or power is as collinear with its parts as their origin is far from the data.
    built = {term for test in fit.term_tests if test.part_of for term in (test.term, *test.part_of)}
    inflated = [
        test.term
        for test in fit.term_tests
        if (test.adjusted_vif or 0) > 10 and test.term not in built
    ]
    if inflated:
        sentences.append(
            f"The VIF is above 10 for {words.listing(inflated)}: other terms carry much the same "
            "information, so these coefficients are hard to tell apart."
        )
    variance = checks.breusch_pagan
    if variance and _below(variance.p, ALARM) and fit.standard_errors == "classical":
        sentences.append(
            f"The errors' variance is not constant (Breusch–Pagan {words.p_value(variance.p)}), "
            "so a fit with HC3 standard errors is safer."
        )
    normal = checks.shapiro_wilk or checks.jarque_bera
    if normal and _below(normal.p, ALARM):
        sentences.append(
            f"The errors are not normal ({words.p_value(normal.p)}), which matters most for "
            "prediction intervals."
        )
    if checks.outlier and _below(checks.outlier.p, ALARM):
        sentences.append(
            f"Row {checks.outlier.row} is an outlier, with a studentised residual of "
            f"{words.number(checks.outlier.statistic)}."
        )
    return sentences


def _below(p: float | None, level: float) -> bool:
    return p is not None and p < level


def fit_tables(fit: Fit, tables: Mapping[str, pl.DataFrame]) -> dict[str, Table]:
    errors = "HC3" if fit.standard_errors == "hc3" else "Classical"
    shown = [name for name in Coefficient.model_fields if name not in ("term", "meaning")]
    has_parts = any(test.part_of for test in fit.term_tests)
    tested = [name for name in TermTest.model_fields if has_parts or name != "part_of"]
    offered = {
        "coefficients": Table(
            "Coefficients",
            lambda: frames.records(fit.coefficients, shown),
            f"{errors} standard errors, and {100 * fit.confidence:g}% confidence intervals.",
        ),
        "meanings": Table(
            "What the coefficients say",
            lambda: frames.records(fit.coefficients, ["name", "meaning"]),
            "These are associations in the data. They need not be causes.",
        ),
        "term_tests": Table(
            "Tests of whole terms",
            lambda: frames.records(fit.term_tests, tested),
            "Whether each term adds to all the others. A factor's levels are tested together."
            + " A term that is part of another is tested only at that one's origin." * has_parts,
        ),
        "fit_summary": Table("The fit in figures", lambda: _summary(fit)),
        "diagnostics": Table(
            "Tests of the model",
            lambda: _tests(fit),
            "A small p speaks against the hypothesis.",
        ),
    }
    if RESIDUALS in tables:
        offered["influence"] = Table(
            "Residuals and influence",
            lambda: influence_table(fit, tables),
            "A line for each row fitted, numbered as in the dataset.",
        )
    return offered


def _summary(fit: Fit) -> pl.DataFrame:
    figures = {
        "Rows fitted": fit.n_rows,
        "Rows dropped": fit.n_dropped,
        "Residual degrees of freedom": fit.df_residual,
        "R²": fit.r2,
        "Adjusted R²": fit.adj_r2,
        "Residual standard deviation": fit.sigma,
        "AIC": fit.scores.aic,
        "AICc": fit.scores.aicc,
        "BIC": fit.scores.bic,
        "Leave-one-out sum of squares": fit.scores.loo,
        "Condition number": fit.diagnostics.condition_number,
        "Durbin–Watson": fit.diagnostics.durbin_watson,
    }
    return frames.keyed({k: v if v is None else float(v) for k, v in figures.items()}, "measure")


def _tests(fit: Fit) -> pl.DataFrame:
    checks = fit.diagnostics
    tests: list[tuple[str, str, Test | None]] = [
        ("F", "No term matters", fit.f_test),
        ("Shapiro–Wilk", "Errors are normal", checks.shapiro_wilk),
        ("Jarque–Bera", "Errors are normal", checks.jarque_bera),
        ("Breusch–Pagan", "Variance is constant", checks.breusch_pagan),
        ("Bonferroni outlier", "No row is an outlier", checks.outlier),
    ]
    lines = [
        {"test": name, "hypothesis": claim, **dict(test)} for name, claim, test in tests if test
    ]
    return frames.records(lines, ["test", "hypothesis", "statistic", "df", "p"])
