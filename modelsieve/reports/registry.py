"""Each analysis has a report module of the same name."""

from importlib import import_module
from typing import Any

from modelsieve.reports.base import Finished, Report


def plan(name: str, job: Finished[Any, Any]) -> Report:
    report: Report = import_module(f"modelsieve.reports.{name}").report(job)
    return report
