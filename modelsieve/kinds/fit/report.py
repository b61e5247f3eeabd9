"""The report of a fit. Other kinds that end in one use its answer, tables and charts."""

from modelsieve.kinds.base import Finished
from modelsieve.kinds.fit.figures import fit_charts
from modelsieve.kinds.fit.findings import fit_answer, fit_opening, model_name
from modelsieve.kinds.fit.tables import fit_tables
from modelsieve.reports.base import Report
from modelsieve.schemas.fit import Fit, FitSpec

__all__ = ["fit_answer", "fit_charts", "fit_opening", "fit_tables", "report"]


def report(job: Finished[FitSpec, Fit]) -> Report:
    fit, name = job.result, model_name(job.result)
    return Report(
        title=f"{name[0].upper()}{name[1:]} of {fit.response}",
        answer=lambda: fit_opening(fit) + fit_answer(fit),
        tables=fit_tables(fit, job.tables),
        charts=fit_charts(fit, job.tables),
    )
