"""What the reports of `fpca` and `fam` share."""

import numpy as np
import polars as pl

from modelsieve.reports.base import Table
from modelsieve.schemas.curves import CurveSource
from modelsieve.schemas.fpca import CurveSummary


def axis_labels(source: CurveSource) -> tuple[str, str]:
    """Of a curve's argument, and of its transformed value."""
    value = source.value or "reading"
    labels = {
        "log": f"log({value})",
        "derivative": f"Slope of {value}",
        "second_derivative": f"Curvature of {value}",
        "log_hazard": "Log hazard",
    }
    argument = "Lower edge of the band" if source.transform == "log_hazard" else "Grid"
    return source.t or argument, labels.get(source.transform or "none", source.value or "Reading")


def component_table(result: CurveSummary, **more: list[float] | list[bool]) -> Table:
    def build() -> pl.DataFrame:
        return pl.DataFrame(
            {
                "component": range(1, result.components + 1),
                "eigenvalue": result.eigenvalues,
                "explained": result.explained,
                "cumulative": np.cumsum(result.explained),
                **more,
            }
        )

    return Table("Components", build, "Shares are of the total variance of the curves.")
