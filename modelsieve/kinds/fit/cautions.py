"""This module warns of what a fit left out, why a value is null, and what not to trust."""

import math
from collections.abc import Mapping

import numpy as np

from modelsieve.design import Design, left_out_warning
from modelsieve.kinds.fit.estimating.estimation import Estimate
from modelsieve.kinds.fit.reporting.findings import failures, misfit, other_errors
from modelsieve.kinds.fit.rows import RowNames
from modelsieve.responses.base import FittedRows
from modelsieve.schemas.fit import Fit
from modelsieve.stats.kernel import Bools, Floats
from modelsieve.words import counted, listing

_FEW_DF = 4
"""On fewer degrees of freedom, the approximation behind a clustered t test is unreliable."""


def cautions(
    fitted: Estimate, fit: Fit, rows: FittedRows, measures: Mapping[str, Floats], names: RowNames
) -> list[str]:
    design = fitted.design
    found = [dropped_rows(design)] if design.n_dropped else []
    found += left_out_warning(design) + failures(fit)
    if fit.n_imputed:
        gappy = counted(fit.n_imputed, "row")
        found.append(f"The model's terms miss a value in {gappy}, where it was filled in.")
    if fit.aliased:
        absorbed = " and the absorbed effects" if fit.absorbed is not None else ""
        found.append(
            f"Aliased, so left out of the fit: {listing(fit.aliased)}. Each is constant or an "
            f"exact combination of earlier columns{absorbed}."
        )
    if fitted.perfect:
        found.append(
            "The fit is perfect: its residuals are rounding noise. Tests, information criteria "
            "and influence measures have no value. Check that no predictor is made "
            "from the response."
        )
    elif fit.scores.aicc is None or not math.isfinite(fit.scores.aicc):
        found.append(
            f"With {design.n_rows} rows and {fitted.rank} coefficients AICc does not exist. "
            f"It needs more {'rows' if fit.n_events is None else 'events'} to spare."
        )
    if any(not math.isfinite(test.vif or 0) for test in fit.term_tests):
        found.append("A term has no VIF where a constant and the other columns determine it.")
    found += design.response.cautions(fit, rows) + _about_errors(fitted, fit)
    return found + misfit(fit) + other_errors(fit) + _about_rows(fitted, fit, measures, names)


def dropped_rows(design: Design) -> str:
    missing = [f"{name} ({count:,})" for name, count in design.costly.items()]
    value = "a missing or wild value" if design.vetting.n_wild else "a missing value"
    causes = [f"{value} in {listing(missing)}"] if missing else []
    causes += ["being a copy of an earlier row"] * bool(design.vetting.n_copies)
    scales = {"a weight of 0": design.weights_column, "no trials": design.response.trials}
    scales["an exposure of 0"] = design.response.exposure
    causes += [why for why, name in scales.items() if name and (design.columns[name] == 0).any()]
    if design.absorbed is not None:
        counts = {
            "being alone in an absorbed level": design.absorbed.n_singletons,
            "an absorbed level whose every response is at one bound": design.absorbed.n_separated,
        }
        causes += [f"{why} ({count:,})" for why, count in counts.items() if count]
    return f"Dropped {design.n_dropped:,} of the table's rows for {' or '.join(causes)}."


def separating_terms(fitted: Estimate) -> list[str] | None:
    """Name the terms that separate, and a factor by the levels whose every row is foretold."""
    glm, design = fitted.glm, fitted.design
    if glm is None or glm.runaway is None or glm.certain is None:
        return None
    found = []
    for t in np.unique(design.encoding.owners[glm.runaway]).tolist():
        variable, *rest = design.encoding.terms[t]
        levels = []
        if variable.levels is not None and not rest and not design.encoding.classes:
            codes = design.cells.codes(variable.subject, variable.levels)
            sizes = np.bincount(codes, minlength=len(variable.levels))
            pure = np.abs(np.bincount(codes, glm.certain, len(sizes))) == sizes
            levels = [f"{variable.subject}[{variable.levels[at]}]" for at in np.flatnonzero(pure)]
        found += levels or [design.labels[t]]
    return found


def _about_errors(fitted: Estimate, fit: Fit) -> list[str]:
    if fitted.perfect or not fit.converged:
        return []
    found, kind = [], "HC3" if fit.standard_errors == "hc3" else "robust"
    if exact := [c.full_name for c in fit.coefficients if c.std_error == 0]:
        found.append(
            f"The {kind} error of {listing(exact)} is 0, since every row that bears on it is "
            "fitted exactly. It has no test."
        )
    if fit.standard_errors not in ("cluster", "survey"):
        return found
    if fit.dependence is not None and fit.dependence.repaired:
        found.append(
            "Clustering two ways gave some combination of the coefficients a negative variance, "
            "as happens by chance where one way has few clusters. It was replaced, which can only "
            "widen an interval."
        )
    if fit.dependence is None:
        return found
    if unseen := [c.full_name for c in fit.coefficients if math.isnan(c.std_error or 0)]:
        found.append(
            f"There is no clustered error for {listing(unseen)}: the estimate rests on a single "
            "cluster, which cannot show how clusters vary. `absorb` a factor that marks clusters."
        )
    elif untested := [test.term for test in fit.term_tests if math.isnan(test.f or 0)]:
        found.append(f"There are too few clusters to test {listing(untested)} as a whole.")
    if shaky := [c.full_name for c in fit.coefficients if c.term and (c.df or math.inf) < _FEW_DF]:
        found.append(
            f"So few clusters bear on {listing(shaky)} that the t test has under {_FEW_DF} degrees "
            "of freedom, and is only a rough guide."
        )
    return found


def _about_rows(
    fitted: Estimate, fit: Fit, measures: Mapping[str, Floats], names: RowNames
) -> list[str]:
    design = fitted.design

    def rows(chosen: Bools) -> str:
        return names.phrase(design.rows[design.by_row(np.flatnonzero(chosen))])

    found = []
    lone = measures["leverage"] == 1
    if lone.any():
        robust = ", nor robust errors that rest on it" if fit.standard_errors != "classical" else ""
        found.append(
            f"The leverage is 1 in {rows(lone)}: the model passes through such a row whatever its "
            f"response. It has no influence measures, and there is no leave-one-out score{robust}."
        )
    if fitted.perfect:
        return found
    if "studentized" in measures and (alone := np.isnan(measures["studentized"]) & ~lone).any():
        found.append(
            f"Without {rows(alone)}, taken singly, the fit would be perfect, so measures that "
            "leave the row out have no finite value."
        )
    if (influential := measures["cook"] > 1).any():
        found.append(
            f"Cook's distance is above 1 in {rows(influential)}: one row alone moves the "
            "coefficients by more than their uncertainty."
        )
    return found
