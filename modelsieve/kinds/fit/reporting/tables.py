"""This module offers the tables of a fit. Stored tables are read only when one is built."""

from collections import Counter
from collections.abc import Callable, Mapping

import polars as pl

from modelsieve import words
from modelsieve.kinds.fit.influence import RESIDUALS, influence_table
from modelsieve.kinds.fit.reporting.findings import differs_under_other_errors, errors_name
from modelsieve.kinds.fit.reporting.wording import MANY_LEVELS, PER_DAY, response_in_fit
from modelsieve.reports import frames, vocabulary
from modelsieve.reports.base import Column, Table, View
from modelsieve.reports.outcomes import outcome_tables
from modelsieve.schemas.fit import Coefficient, Fit, Test

_COLUMNS = ("name", "estimate", "std_error", "t", "p", "lower", "upper", "standardized", "vif")
_PARTS = {
    "robust": ("std_error", "p", "lower", "upper"),
    "unadjusted": ("p", "lower", "upper"),
    "classical": ("std_error", "p", "lower", "upper"),
    "at_means": ("estimate", "std_error", "p", "lower", "upper"),
    "if_in": ("probability", "lower", "upper"),
}
_VIF = "How many times overlap with the other terms inflates its variance. Above 10 is much."
_STANDARDISED = "The estimate for one standard deviation of the predictor, which compares terms."


def fit_tables(fit: Fit, tables: Mapping[str, pl.DataFrame], removed: int = 0) -> dict[str, Table]:
    """Offer a fit's tables. `removed` counts the rows taken out as too influential."""
    offered = {
        "coefficients": _coefficients(fit),
        "meanings": Table(
            "What the coefficients say",
            lambda: (
                frames.records(
                    {"name": c.full_name, "meaning": (c.at_means or c).meaning}
                    for c in _slopes_first(fit)
                )
                if fit.coefficients
                else frames.records([], ["name", "meaning"])
            ),
            "These are associations in the data. They need not be causes.",
        ),
        "term_tests": _term_tests(fit),
        "fit_summary": Table(
            "The fit in figures",
            lambda: frames.keyed(_figures(fit, removed), "measure"),
            "AIC, AICc and BIC compare models of the same rows: smaller is better.",
            {"value": Column("Value", form="figure")},
        ),
        "diagnostics": Table(
            "Checks of the model",
            lambda: _tests(fit),
            columns={
                "test": Column("Test"),
                "hypothesis": Column("Hypothesis"),
                "statistic": Column("Statistic", "The test's own measure.", "figure"),
                "p": Column("p", "A small value speaks against the hypothesis.", "p"),
            },
            shown=["hypothesis", "p", "test", "statistic", "df"],
        ),
    }
    offered |= _of_classes(fit) | outcome_tables(tables, "the fitted rows")
    if "calibration" in tables:
        offered["calibration"] = Table(
            "Calibration",
            lambda: tables["calibration"],
            "Held-out rows, in groups of rising probability.",
            {
                "size": Column("Rows", form="count"),
                "predicted": Column("Mean probability", form="percent"),
                "observed": Column("Share of events", form="percent"),
            },
            detail=True,
        )
        offered["roc"] = Table(
            "Points of the ROC curve",
            lambda: tables["roc"],
            columns={
                "threshold": Column(
                    "Threshold", "From this probability up, a row is called an event."
                ),
                "false_positive_rate": Column("Non-events called events", form="percent"),
                "true_positive_rate": Column("Events found", form="percent"),
            },
            detail=True,
        )
    if RESIDUALS in tables:
        offered["influence"] = influence_of_rows(
            "Residuals and influence of each row", lambda: influence_table(fit, tables)
        )
    return offered


def _of_classes(fit: Fit) -> dict[str, Table]:
    offered = {}
    if changes := fit.probability_changes:
        offered["probability_changes"] = Table(
            "The change in each class's probability",
            lambda: frames.keyed(changes, "name"),
            "For one unit more, or for a level rather than the first, on average over the rows.",
            {name: Column(name, form="percent") for name in next(iter(changes.values()))},
            verbatim=True,
        )
    if thresholds := fit.thresholds:
        offered["thresholds"] = Table(
            "Thresholds",
            lambda: frames.records(thresholds, ["name", "estimate", "std_error", "lower", "upper"]),
            "The log odds of being at most in the lower class, where every term is 0.",
            vocabulary.interval(fit.confidence),
            detail=True,
        )
    return offered


def influence_of_rows(title: str, build: Callable[[], pl.DataFrame]) -> Table:
    return Table(
        title,
        build,
        "The most influential first.",
        {"removed": Column("Removed")},
        view=lambda rows: View(rows.sort("cook", descending=True, nulls_last=True)),
        detail=True,
    )


def _coefficients(fit: Fit) -> Table:
    response, chosen = response_in_fit(fit), any(c.unadjusted for c in fit.coefficients)
    ratio, has_classes = response.wording.ratio, any(c.class_ for c in fit.coefficients)
    is_share = response.family.is_share or any(c.probability_change for c in fit.coefficients)
    has = {part for part in _PARTS if any(getattr(c, part) for c in fit.coefficients)}
    columns = ["name", *["class"] * has_classes, *_COLUMNS[1:], *(["ratio"] if ratio else [])]
    columns += ["probability_change"] if is_share else []
    columns += [f"{part}_{name}" for part, names in _PARTS.items() if part in has for name in names]
    columns += ["baseline"] * any(c.baseline for c in fit.coefficients)

    def build() -> pl.DataFrame:
        # A term of several columns has only a generalised VIF, which `term_tests` shows.
        sizes = Counter(c.term for c in fit.coefficients)
        lines = [
            {**dict(c), "class": c.class_, "vif": c.vif if sizes[c.term] == 1 else None}
            for c in _slopes_first(fit)
        ]
        frame = frames.records(lines, columns)
        return frame if ratio is None else _with_ratios(frame)

    def view(frame: pl.DataFrame) -> View:
        """Show lower terms at their partners' means, and intervals given that a term is in."""
        for part in ("at_means", "if_in"):
            for name in set(_PARTS[part]) & set(_COLUMNS) if part in has else ():
                frame = frame.with_columns(pl.coalesce(f"{part}_{name}", name).alias(name))
        frame = frame.with_columns(t=pl.col("estimate") / pl.col("std_error"))
        if "at_means" in has:
            is_raw = pl.col("at_means_estimate").is_null()
            frame = frame.with_columns(pl.when(is_raw).then("standardized"))
        return View(frame if ratio is None else _with_ratios(frame))

    shown = [
        "name",
        *["class"] * has_classes,
        "estimate",
        "std_error",
        *([] if chosen else ["t", "p"]),
    ]
    shown += ["ratio", "ratio_lower", "ratio_upper"] if ratio else ["lower", "upper"]
    shown += ["if_in_probability"] * ("if_in" in has)
    if is_share:
        shown.append("probability_change")
    elif not ratio:
        shown.append("standardized")
    if differs_under_other_errors(fit):
        shown += ["robust_std_error", "robust_p"]
    else:
        shown += ["classical_std_error"] if "classical" in has else ["vif"]
    caption = f"With {errors_name(fit.standard_errors, fit.dependence)}."
    if chosen:
        caption += " The intervals allow for the search, and the standard errors do not."
    if "at_means" in has:
        caption += " A term that is part of another is shown at its partners' means."
    return Table(
        "Coefficients" + (", by Firth's method" if fit.separation is not None else ""),
        build,
        caption + dates_note(fit),
        _coefficient_columns(fit, chosen),
        shown,
        view,
    )


def _with_ratios(frame: pl.DataFrame) -> pl.DataFrame:
    named = {"ratio": "estimate", "ratio_lower": "lower", "ratio_upper": "upper"}
    ratios = {name: pl.col(own).cast(pl.Float64).exp() for name, own in named.items()}
    return frame.with_columns(**{k: pl.when(v.is_finite()).then(v) for k, v in ratios.items()})


def dates_note(fit: Fit) -> str:
    return " A date counts in days." if any(PER_DAY in c.meaning for c in fit.coefficients) else ""


def _coefficient_columns(fit: Fit, chosen: bool) -> dict[str, Column]:
    response = response_in_fit(fit)
    ratio, scale = response.wording.ratio_heading, response.wording.scale
    is_t = any(c.df for c in fit.coefficients) or response.family.is_least_squares
    doubt = "On the page it is that given that the term matters." if chosen else ""
    safer = words.capital(errors_name(fit.robust.standard_errors, fit.robust)) if fit.robust else ""
    step = "for one unit more, or for a level rather than the first"
    return {
        "estimate": Column("Estimate", f"The change in {scale} {step}.", scale=vocabulary.ESTIMATE),
        "t": Column("t" if is_t else "z", "The estimate over its standard error."),
        "standardized": Column("Standardised", _STANDARDISED),
        "vif": Column("VIF", _VIF),
        "ratio": Column(
            ratio or "Ratio",
            "The same change as a factor. 1 is no effect.",
            scale=f"ratio_{vocabulary.ESTIMATE}",
        ),
        "probability_change": Column(
            "Change in probability", "For that step, on average over the rows.", "figure"
        ),
        "robust_std_error": Column("Safer error", f"{safer}, which the data call for."),
        "robust_p": Column("Safer p", "The p-value with those errors.", "p"),
        "classical_std_error": Column("Classical error", "What the textbook formula gives."),
        "classical_p": Column("Classical p", form="p"),
        "at_means_estimate": Column("Estimate at means", "Where its partners are at their means."),
        "at_means_std_error": Column("Error at means"),
        "at_means_p": Column("p at means", form="p"),
        "if_in_probability": Column("Probability of mattering", form="percent"),
        "class": Column("Class", "The class whose odds against the first it changes."),
        "baseline": Column("Compared with"),
        **vocabulary.interval(fit.confidence, "classical_", "With the classical errors."),
        **vocabulary.interval(fit.confidence, "at_means_", "At its partners' means."),
        **vocabulary.interval(fit.confidence, "if_in_", "Given that the term matters."),
        "unadjusted_p": Column("p, ignoring the search", form="p"),
        **vocabulary.interval(fit.confidence, "", doubt),
        **vocabulary.interval(fit.confidence, "ratio_", f"It is of the ratio. {doubt}"),
        **vocabulary.interval(fit.confidence, "robust_", "With the safer errors."),
        **vocabulary.interval(fit.confidence, "unadjusted_", "Ignoring the search."),
    }


def _slopes_first(fit: Fit) -> list[Coefficient]:
    """Order the coefficients so that levels come last where they are many, and hide nothing."""
    sizes = Counter(c.term for c in fit.coefficients)
    if sum(size for size in sizes.values() if size > 1) <= MANY_LEVELS:
        return fit.coefficients
    return sorted(fit.coefficients, key=lambda c: (sizes[c.term] > 1, sizes[c.term] > MANY_LEVELS))


def _term_tests(fit: Fit) -> Table:
    has_parts = any(test.part_of for test in fit.term_tests)
    columns = ["term", "df", "f", "p", "vif", "adjusted_vif", *(["part_of"] if has_parts else [])]
    generalised = any(test.df > 1 for test in fit.term_tests)
    caption = "Whether each term adds to all the others. A factor's levels are tested together."
    if has_parts:
        caption += " A term that is part of another is tested at its partners' means."
    if any(c.unadjusted for c in fit.coefficients):
        caption += " These tests ignore the search."
    return Table(
        "Tests of whole terms",
        lambda: frames.records(fit.term_tests, columns),
        caption,
        {
            "df": Column("Coefficients", form="count"),
            "f": Column("F", "What the term adds for each coefficient. Near 1 is nothing."),
            "vif": Column("Generalised VIF", "The VIF of all the term's coefficients together.")
            if generalised
            else Column("VIF", _VIF),
            "adjusted_vif": Column("VIF per coefficient", _VIF),
            "part_of": Column("Part of"),
        },
        shown=[name for name in columns if generalised or name != "adjusted_vif"],
        detail=not generalised,
    )


def _figures(fit: Fit, removed: int) -> dict[str, float | None]:
    checks, response = fit.diagnostics, response_in_fit(fit)
    is_linear = response.family.is_least_squares
    figures: dict[str, float | None] = {"Rows fitted": fit.n_rows}
    if removed:
        figures |= {"Rows removed as too influential": removed}
    if fit.n_dropped or not removed:
        figures |= {"Rows dropped" + (" before that" if removed else ""): fit.n_dropped}
    figures |= {"Residual degrees of freedom": fit.df_residual}
    if is_linear:
        figures |= {
            "R²": fit.r2,
            "Adjusted R²": fit.adj_r2,
            "Residual standard deviation": fit.sigma,
        }
    else:
        figures |= {
            "Deviance": fit.deviance,
            "Deviance with no terms": fit.null_deviance,
            "Share of deviance explained": fit.r2,
        }
    where_set = {
        "Rows with imputed values": fit.n_imputed or None,
        "Absorbed effects": fit.absorbed.df if fit.absorbed else None,
        "R² within the absorbed effects": fit.absorbed.r2_within if fit.absorbed else None,
        "Clusters": fit.dependence.n_clusters if fit.dependence else None,
        "Clusters, the second way": fit.dependence.n_second_clusters if fit.dependence else None,
        "Periods": fit.dependence.n_periods if fit.dependence else None,
        **response.figures(fit),
        "Concordance": fit.concordance,
        "Share of rows whose class is the likeliest": fit.accuracy,
        "Ranked probability score": fit.ranked_probability_score,
        "Variance over the family's": checks.pearson_dispersion,
        "AUC, held out": checks.held_out.auc if checks.held_out else None,
        "Brier score, held out": checks.held_out.brier if checks.held_out else None,
    }
    figures |= {name: value for name, value in where_set.items() if value is not None}
    figures |= {
        "AIC": fit.scores.aic,
        "AICc": fit.scores.aicc,
        "BIC": fit.scores.bic,
        "Leave-one-out sum of squares"
        if is_linear
        else "One-step leave-one-out deviance": fit.scores.loo,
        "Condition number": checks.condition_number,
        "Durbin–Watson": checks.durbin_watson,
    }
    return {name: value if value is None else float(value) for name, value in figures.items()}


def _tests(fit: Fit) -> pl.DataFrame:
    checks = fit.diagnostics
    is_linear = response_in_fit(fit).family.is_least_squares
    normal = "Errors are normal" if is_linear else "Quantile residuals are normal"
    calibration = checks.held_out.calibration if checks.held_out else None
    tests: list[tuple[str, str, Test | None]] = [
        ("F", "No term matters", fit.f_test),
        ("Shapiro–Wilk", normal, checks.shapiro_wilk),
        ("Jarque–Bera", normal, checks.jarque_bera),
        ("Breusch–Pagan", "Variance is constant", checks.breusch_pagan),
        ("Overdispersion", "Counts vary no more than the family allows", checks.overdispersion),
        ("Excess zeros", "Zeros are no more common than expected", checks.excess_zeros),
        ("Hosmer–Lemeshow", "Held-out probabilities are calibrated", calibration),
        ("Bonferroni outlier", "No row is an outlier", checks.outlier),
    ]
    lines = [
        {"test": name, "hypothesis": claim, **dict(test)} for name, claim, test in tests if test
    ]
    lines += [
        {"test": "Curvature", "hypothesis": f"The effect of {bend.column} is straight", "p": bend.p}
        for bend in checks.curvature
    ]
    lines += [
        {"test": "Proportionality", "hypothesis": _proportional(own.term, fit), **dict(own)}
        for own in checks.proportionality
    ]
    return frames.records(lines, ["test", "hypothesis", "statistic", "df", "p"])


def _proportional(term: str | None, fit: Fit) -> str:
    effect = "Every effect" if term is None else f"The effect of {term}"
    return f"{effect} is the same at all {'thresholds' if fit.thresholds else 'times'}"
