"""The tables of a fit. The job's stored tables are read only when one is built."""

from collections import Counter
from collections.abc import Mapping

import polars as pl

from modelsieve.kinds.fit.findings import errors_name
from modelsieve.kinds.fit.influence import RESIDUALS, influence_table
from modelsieve.reports import frames
from modelsieve.reports.base import Table
from modelsieve.schemas.fit import Coefficient, Fit, Test

_MANY_LEVELS = 8
_COLUMNS = ("name", "estimate", "std_error", "t", "p", "lower", "upper", "standardized", "vif")

INFLUENCE_HEADINGS = {
    "row": "Row",
    "label": "Name",
    "fitted": "Fitted",
    "residual": "Residual",
    "weighted_residual": "Weighted residual",
    "pearson_residual": "Pearson residual",
    "quantile_residual": "Quantile residual",
    "leverage": "Leverage",
    "standardized": "Standardised",
    "studentized": "Studentised",
    "cook": "Cook's distance",
    "dffits": "DFFITS",
    "potential": "Potential",
    "residual_function": "Residual function",
    "hadi": "Hadi's measure",
}


def fit_tables(fit: Fit, tables: Mapping[str, pl.DataFrame], removed: int = 0) -> dict[str, Table]:
    """`removed` counts the rows that were taken out as too influential."""
    offered = {
        "coefficients": _coefficients(fit),
        "meanings": Table(
            "What the coefficients say",
            lambda: frames.records(_slopes_first(fit), ["name", "meaning"]),
            "These are associations in the data. They need not be causes.",
            headings={"name": "Coefficient", "meaning": "Meaning"},
        ),
        "term_tests": _term_tests(fit),
        "fit_summary": Table(
            "The fit in figures",
            lambda: _summary(fit, removed),
            headings={"measure": "Measure", "value": "Value"},
        ),
        "diagnostics": Table(
            "Tests of the model",
            lambda: _tests(fit),
            "A small p speaks against the hypothesis.",
            headings={"test": "Test", "hypothesis": "Hypothesis", "statistic": "Statistic"},
        ),
    }
    if "calibration" in tables:
        offered["calibration"] = Table(
            "Calibration",
            lambda: tables["calibration"],
            "Held-out rows, in groups of rising probability.",
            headings={
                "size": "Size",
                "predicted": "Mean probability",
                "observed": "Share of events",
            },
        )
        offered["roc"] = Table(
            "ROC curve",
            lambda: tables["roc"],
            "What follows from calling every held-out row at or above a threshold an event.",
            headings={
                "threshold": "Threshold",
                "false_positive_rate": "Non-events called events",
                "true_positive_rate": "Events found",
            },
        )
    if RESIDUALS in tables:
        offered["influence"] = Table(
            "Residuals and influence",
            lambda: influence_table(fit, tables),
            "A line for each row fitted, numbered as in the dataset.",
            headings=INFLUENCE_HEADINGS,
        )
    return offered


def ratio_name(fit: Fit) -> str | None:
    """What the exponential of a coefficient is called, where it means something."""
    if fit.link == "log":
        return "Ratio of means" if fit.family == "gamma" else "Rate ratio"
    return {"logit": "Odds ratio", "cloglog": "Hazard ratio"}.get(fit.link)


def _coefficients(fit: Fit) -> Table:
    chosen, ratio = any(c.unadjusted for c in fit.coefficients), ratio_name(fit)
    beside = fit.robust is not None and bool(fit.robust.changed)
    robust = ["robust_std_error", "robust_p", "robust_lower", "robust_upper"] * bool(fit.robust)
    columns = [*_COLUMNS, *["ratio"] * bool(ratio)]
    columns += ["probability_change"] * (fit.family == "binomial") + robust
    columns += ["unadjusted_p", "unadjusted_lower", "unadjusted_upper"] * chosen

    def build() -> pl.DataFrame:
        # A term of several columns has only a generalised VIF, which `term_tests` shows.
        sizes = Counter(c.term for c in fit.coefficients)
        lines = [dict(c, vif=c.vif if sizes[c.term] == 1 else None) for c in _slopes_first(fit)]
        frame = frames.records(lines, columns)
        if ratio is None:
            return frame
        ends = {f"ratio_{end}": pl.col(end).exp() for end in ("lower", "upper")}
        return frame.with_columns(**{k: pl.when(v.is_finite()).then(v) for k, v in ends.items()})

    shown = ["name", "estimate", "std_error", *([] if chosen else ["t", "p"])]
    shown += ["ratio", "ratio_lower", "ratio_upper"] if ratio else ["lower", "upper"]
    shown += ["probability_change"] if fit.family == "binomial" else ["standardized"] * (not ratio)
    shown += ["robust_std_error", "robust_p"] if beside else ["vif"]
    level, errors = f"{100 * fit.confidence:g}%", errors_name(fit.standard_errors, fit.dependence)
    caption = f"With {errors}, and {level} intervals" + " of the ratios" * bool(ratio)
    caption += " that allow for the search. The standard errors do not." if chosen else "."
    if fit.robust is not None and beside:
        caption += f" Beside them are {errors_name(fit.robust.standard_errors, fit.robust)}."
    return Table(
        "Coefficients" + ", by Firth's method" * (fit.separation is not None),
        build,
        caption,
        headings={
            "name": "Coefficient",
            "estimate": "Estimate",
            "std_error": "Standard error",
            "t": "t" if any(c.df for c in fit.coefficients) or fit.family == "gaussian" else "z",
            "lower": f"Lower {level}",
            "upper": f"Upper {level}",
            "standardized": "Standardised",
            "vif": "VIF",
            "ratio": ratio or "",
            "ratio_lower": f"Lower {level}",
            "ratio_upper": f"Upper {level}",
            "probability_change": "Change in probability",
            "robust_std_error": "Robust error",
            "robust_p": "Robust p",
        },
        shown=shown,
    )


def _slopes_first(fit: Fit) -> list[Coefficient]:
    """The levels of a large factor come last, where they hide nothing."""
    sizes = Counter(c.term for c in fit.coefficients)
    return sorted(fit.coefficients, key=lambda c: sizes[c.term] > _MANY_LEVELS)


def _term_tests(fit: Fit) -> Table:
    has_parts = any(test.part_of for test in fit.term_tests)
    columns = ["term", "df", "f", "p", "vif", "adjusted_vif", *["part_of"] * has_parts]
    generalised = any(test.df > 1 for test in fit.term_tests)
    return Table(
        "Tests of whole terms",
        lambda: frames.records(fit.term_tests, columns),
        "Whether each term adds to all the others. A factor's levels are tested together."
        + " A term that is part of another is tested only at that one's origin." * has_parts
        + " These tests ignore the search." * any(c.unadjusted for c in fit.coefficients),
        headings={
            "term": "Term",
            "df": "Columns",
            "f": "F",
            "vif": "Generalised VIF" if generalised else "VIF",
            "adjusted_vif": "VIF per column",
            "part_of": "Part of",
        },
        shown=[name for name in columns if generalised or name != "adjusted_vif"],
    )


def _summary(fit: Fit, removed: int) -> pl.DataFrame:
    checks, gaussian = fit.diagnostics, fit.family == "gaussian"
    figures: dict[str, float | None] = {"Rows fitted": fit.n_rows}
    if removed:
        figures |= {"Rows removed as too influential": removed}
    if fit.n_dropped or not removed:
        figures |= {"Rows dropped" + " before that" * bool(removed): fit.n_dropped}
    figures |= {"Residual degrees of freedom": fit.df_residual}
    if gaussian:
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
        "Periods": fit.dependence.n_periods if fit.dependence else None,
        "θ": fit.theta,
        "Dispersion": fit.dispersion if fit.family == "gamma" else None,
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
        if gaussian
        else "One-step leave-one-out deviance": fit.scores.loo,
        "Condition number": checks.condition_number,
        "Durbin–Watson": checks.durbin_watson,
    }
    return frames.keyed({k: v if v is None else float(v) for k, v in figures.items()}, "measure")


def _tests(fit: Fit) -> pl.DataFrame:
    checks = fit.diagnostics
    normal = "Errors are normal" if fit.family == "gaussian" else "Quantile residuals are normal"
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
    return frames.records(lines, ["test", "hypothesis", "statistic", "df", "p"])
