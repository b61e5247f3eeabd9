"""This module assembles the report of a fit."""

from modelsieve import words
from modelsieve.design.formulas.writing import formula_of
from modelsieve.kinds.base import Finished
from modelsieve.kinds.fit.reporting.figures import fit_charts
from modelsieve.kinds.fit.reporting.findings import fit_answer, fit_opening
from modelsieve.kinds.fit.reporting.tables import fit_tables
from modelsieve.kinds.fit.reporting.wording import response_in_fit
from modelsieve.reports.base import Report
from modelsieve.schemas.fit import Fit, FitSpec


def report(job: Finished[FitSpec, Fit]) -> Report:
    fit, name = job.result, response_in_fit(job.result).model_name
    return Report(
        title=f"{words.capital(name)} of {fit.response}",
        answer=lambda: fit_opening(fit) + fit_answer(fit),
        tables=fit_tables(fit, job.tables),
        charts=fit_charts(fit, job.tables),
        rows=words.rows_used(fit.n_rows, fit.n_dropped, fit.n_imputed),
        formula=lambda: formula_of(job.spec, job.spec.predictors or []),
    )
