"""The headings and meanings that tables share, by the name that a column has in a download.

A name that means something else in one table is worded there.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

from modelsieve import words
from modelsieve.options import Criterion
from modelsieve.reports.base import Column

_CRITERIA: Mapping[Criterion, tuple[str, str]] = {
    "aic": ("AIC", "Akaike's criterion, which aims at prediction."),
    "aicc": ("AICc", "Akaike's criterion, corrected for few rows."),
    "bic": ("BIC", "The Bayesian criterion, which charges more for each term than AIC."),
    "ebic": ("EBIC", "BIC with a further charge for having many terms to choose from."),
    "eaicc": ("extended AICc", "AICc with a charge for having many terms to choose from."),
    "cp": ("Cp", "Mallows' estimate of the prediction error."),
    "adj_r2": ("adjusted R²", "The share of variation explained, less a charge for each term."),
    "loo": ("leave-one-out", "The error when each row is predicted from all the others."),
    "kfold": ("k-fold", "The error when each fold of rows is predicted from the other folds."),
    "mccv": ("Monte Carlo CV", "The error on the held-out rows of many random splits."),
}
CRITERIA: Mapping[Criterion, str] = {code: name for code, (name, _) in _CRITERIA.items()}
"""The criteria as they are written in a sentence."""
CRITERION_HEADINGS = {str(code): words.capital(name) for code, name in CRITERIA.items()}

ESTIMATE = "estimate"
"""The `scale` of an `interval`, and of what it is about."""

_NAMES = {
    "term": Column("Term"),
    "terms": Column("Model"),
    "name": Column("Coefficient"),
    "column": Column("Column"),
    "indicator": Column("Indicator"),
    "component": Column("Component"),
    "criterion": Column("Criterion", names=CRITERION_HEADINGS),
    "model": Column("Model"),
    "method": Column("Method"),
    "row": Column("Row", "Its number in the table, from 1."),
    "label": Column("Name"),
    "replicate": Column("Replicate"),
    "reason": Column("Reason"),
    "meaning": Column("Meaning"),
    "measure": Column("Measure"),
    "selected": Column("Selected"),
}
_ESTIMATES = {
    "estimate": Column("Estimate", scale=ESTIMATE),
    "std_error": Column("Standard error", "How much the estimate would vary between samples."),
    "se": Column("Standard error", "Of the figure to its left."),
    "mean": Column("Mean"),
    "sd": Column("Standard deviation"),
    "p": Column("p", "The chance of a result this extreme if there were nothing to find.", "p"),
    "df": Column("Degrees of freedom", "The number of independent quantities tested.", "count"),
    "correlation": Column("Correlation", "Pearson's r, from −1 to 1."),
    "eigenvalue": Column("Variance", "Of the component's scores: its eigenvalue.", "figure"),
    "explained": Column("Share of variance", form="percent"),
    "cumulative": Column("Cumulative share", "Of this component and those before it.", "percent"),
}
_MODELS = {
    "n_terms": Column("Terms", form="count"),
    "n_coefficients": Column("Coefficients", "Counting the intercept and each level.", "count"),
    "rss": Column("Residual sum of squares"),
    "deviance": Column("Deviance", "The model's lack of fit. Smaller is better."),
    "rmse": Column("Typical error", "The root mean squared error, in the response's unit."),
    "auc": Column("AUC", "How often an event is ranked above a non-event. Guessing gives 0.5."),
    "frequency": Column("Chosen in", "The share of the replicates that chose it.", "percent"),
    **{
        str(code): Column(CRITERION_HEADINGS[code], meaning)
        for code, (_, meaning) in _CRITERIA.items()
    },
}
_ROWS = {
    "observed": Column("Observed"),
    "fitted": Column("Fitted", "The model's value for this row."),
    "residual": Column("Residual", "Observed less fitted."),
    "weighted_residual": Column("Weighted residual", "The residual times the weight's root."),
    "pearson_residual": Column("Pearson residual", "The residual over its expected spread."),
    "robust_weight": Column("Weight in the fit", "1 on the fit, and less the further off."),
    "quantile_residual": Column("Quantile residual", "Standard normal if the model is right."),
    "leverage": Column("Leverage", "How unusual the row's predictors are, from 0 to 1."),
    "standardized": Column("Standardised residual", "The residual in standard deviations."),
    "studentized": Column("Studentised residual", "The same, from a fit without this row."),
    "cook": Column("Cook's distance", "How far the coefficients move without it. 1 is far."),
    "dffits": Column("DFFITS", "How far its fitted value moves without it, in standard errors."),
    "potential": Column("Potential", "The part of Hadi's measure that is due to the predictors."),
    "residual_function": Column("Residual function", "The part that is due to the response."),
    "hadi": Column("Hadi's measure", "The row's overall influence."),
}
_SIMULATIONS = {
    "exact_rate": Column(
        "Exactly right", "How often the truth was chosen, and no more.", "percent"
    ),
    "exact": Column("Exactly right", "Whether the truth was chosen, and no more."),
    "tpr": Column("True ones found", "The share of the true effects chosen.", "percent"),
    "fpr": Column("False ones picked", "The share of the other candidates chosen.", "percent"),
    "rmspe": Column("Test error", "The root mean squared error on new data."),
    "ise": Column("Error of the fit", "Its mean squared distance from the truth."),
    "test_mse": Column("Squared error", "The mean on the rows that were held out."),
    "test_deviance": Column("Deviance", "The mean on the rows that were held out."),
}
COLUMNS: Mapping[str, Column] = _NAMES | _ESTIMATES | _MODELS | _ROWS | _SIMULATIONS

# A name may carry a number, as `score_3` does, or a criterion, as `bic_test_mse` does.
_NUMBERED = {
    "component": Column("Component {}"),
    "eigenfunction": Column("Component {}", "The shape that the component adds to the mean."),
    "score": Column("Score {}", "How much of that component's shape the curve has."),
    "zeta": Column("ζ{}", "The quantile of the curve's score on that component, from 0 to 1."),
}
_COMPOUND_NAME = re.compile(rf"({'|'.join(_NUMBERED)})_(\d+)|({'|'.join(CRITERIA)})_(\w+)")


def wording(name: str, own: Mapping[str, Column]) -> Column | None:
    """Return a column's wording among a table's `own`, or else the shared one, if any."""
    if found := own.get(name) or COLUMNS.get(name):
        return found
    if not (parts := _COMPOUND_NAME.fullmatch(name)):
        return None
    stem, number, criterion, rest = parts.groups()
    if stem:
        return replace(_NUMBERED[stem], heading=_NUMBERED[stem].heading.format(number))
    column = wording(rest, own)
    return column and replace(column, group=CRITERION_HEADINGS[criterion])


def interval(confidence: float, prefix: str = "", meaning: str = "") -> dict[str, Column]:
    """Return the wording of the columns `lower` and `upper`."""
    group = f"{100 * confidence:g}% interval"
    meaning = f"The range that the data leave open. {meaning}".strip()
    return {
        f"{prefix}lower": Column("From", meaning, group=group, scale=prefix + ESTIMATE),
        f"{prefix}upper": Column("To", meaning, group=group, scale=prefix + ESTIMATE),
    }


def per_criterion(column: Column) -> dict[str, Column]:
    """Word a table in which each criterion heads a column of something other than its score."""
    return {code: replace(column, heading=name) for code, name in CRITERION_HEADINGS.items()}
