"""A fit's warnings: what was left out, why a value is null, and what should not be trusted."""

import math
from collections.abc import Mapping

import numpy as np

from modelsieve.design import Design
from modelsieve.schemas.fit import Fit
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.stats.linear.least_squares import Solution
from modelsieve.words import listing


def cautions(
    design: Design, fit: Fit, solution: Solution, measures: Mapping[str, Floats]
) -> list[str]:
    found = [dropped_rows(design)] if design.n_dropped else []
    if fit.aliased:
        found.append(
            f"Aliased, so left out of the fit: {listing(fit.aliased)}. Each is constant or an "
            "exact combination of earlier columns."
        )
    if solution.perfect:
        found.append(
            "The fit is perfect: its residuals are rounding noise. Tests, information criteria "
            "and influence measures have no value, and are null. Check that no predictor is made "
            "from the response."
        )
    elif solution.df <= 2:
        found.append(
            f"With {solution.n_rows} rows and {solution.rank} coefficients AICc does not exist, "
            "and is null. It needs at least three more rows than coefficients."
        )
    if any(not math.isfinite(test.vif or 0) for test in fit.term_tests):
        found.append("A VIF is null where a constant and the other columns determine the term.")
    return found + _about_rows(design, fit, solution, measures)


def dropped_rows(design: Design) -> str:
    counts = {name: column.null_count() for name, column in design.columns.items()}
    missing = [f"{name} ({count:,})" for name, count in counts.items() if count]
    causes = [f"a missing value in {listing(missing)}"] if missing else []
    if design.weights_column and (design.columns[design.weights_column] == 0).any():
        causes.append("a weight of 0")
    return f"Dropped {design.n_dropped:,} of the table's rows for {' or '.join(causes)}."


def _about_rows(
    design: Design, fit: Fit, solution: Solution, measures: Mapping[str, Floats]
) -> list[str]:
    def rows(chosen: Bools) -> str:
        numbers = (design.rows[chosen] + 1).tolist()
        return f"{'row' if len(numbers) == 1 else 'rows'} {listing(numbers)}"

    found = []
    lone = measures["leverage"] == 1
    if lone.any():
        robust = ", as are the HC3 errors that rest on it" if fit.standard_errors == "hc3" else ""
        found.append(
            f"The leverage is 1 in {rows(lone)}: the model passes through such a row whatever its "
            f"response. Its Cook and Hadi measures and the leave-one-out score are null{robust}."
        )
    if solution.perfect:
        return found
    if exact := [c.name for c in fit.coefficients if c.std_error == 0]:
        found.append(
            f"The HC3 error of {listing(exact)} is 0, since every row that bears on it is fitted "
            "exactly. Its tests are null."
        )
    if (alone := np.isnan(measures["studentized"]) & ~lone).any():
        found.append(
            f"Without {rows(alone)}, taken singly, the fit would be perfect, so measures that "
            "leave the row out have no finite value and are null."
        )
    if (influential := measures["cook"] > 1).any():
        found.append(
            f"Cook's distance is above 1 in {rows(influential)}: one row alone moves the "
            "coefficients by more than their uncertainty."
        )
    return found
