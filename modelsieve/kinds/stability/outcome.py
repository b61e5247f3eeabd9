"""From the replicates of `stability` to the result that a caller reads."""

from itertools import combinations

import numpy as np
import polars as pl

from modelsieve.kinds.base import Arrays, Outcome
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.tally import (
    Tally,
    aliased_in,
    cautions,
    spread,
)
from modelsieve.options import Criterion
from modelsieve.schemas.stability import (
    BootstrapCoefficient,
    Comparison,
    CriterionStability,
    Stability,
    StabilitySpec,
)
from modelsieve.stats.kernel import Floats


def summarise(spec: StabilitySpec, procedure: Procedure, draws: Arrays) -> Outcome[Stability]:
    design, mse, criteria = procedure.design, draws["mse"], {}
    columns: dict[str, object] = {"replicate": np.arange(1, len(mse) + 1)}
    for c, name in enumerate(spec.criteria or []):
        tally = Tally.of(procedure, draws["models"][:, c])
        criteria[name] = CriterionStability(
            models=tally.shares,
            n_models=len(tally.models),
            term_frequency=procedure.by_term(tally.term_counts / len(mse)),
            n_terms=spread(tally.sizes),
            test_mse=spread(mse[:, c]),
            test_deviance=spread(draws["deviance"][:, c]) if "deviance" in draws else None,
            coefficients=_intervals(spec, procedure, draws["coefficients"][:, c])
            if "coefficients" in draws
            else None,
        )
        columns |= {f"{name}_terms": tally.formulas, f"{name}_n_terms": tally.sizes}
        columns[f"{name}_test_mse"] = mse[:, c]
        if "deviance" in draws:
            columns[f"{name}_test_deviance"] = draws["deviance"][:, c]
    errors = mse if design.family.has_mean else draws["deviance"]
    pairs = combinations(enumerate(spec.criteria or []), 2)
    result = Stability(
        n_rows=design.n_rows,
        n_dropped=design.n_dropped,
        n_imputed=design.n_imputed,
        vetting=design.vetting,
        replicates=len(mse),
        train_size=procedure.n if spec.resample == "split" else design.n_rows,
        criteria=criteria,
        comparisons=[_compare(procedure, draws, first, second) for first, second in pairs],
        full_model=None if procedure.is_wide else spread(errors[:, -1]),
        mean_only=spread(errors[:, len(criteria)]),
        n_aliased=np.count_nonzero(draws["aliased"]),
    )
    replicates = pl.DataFrame({**columns, "aliased": draws["aliased"]}, nan_to_null=True)
    return Outcome(result, _warnings(procedure, result, draws), {"replicates": replicates})


def _intervals(
    spec: StabilitySpec, procedure: Procedure, drawn: Floats
) -> list[BootstrapCoefficient]:
    tails, found = [(1 - spec.confidence) / 2, (1 + spec.confidence) / 2], []
    for name, place in zip(procedure.column_names, procedure.column_places, strict=True):
        values = drawn[:, place]
        if values.any() if place else procedure.design.reports_intercept:
            moments, (lower, upper) = spread(values), np.quantile(values, tails)
            found.append(
                BootstrapCoefficient(
                    name=name, mean=moments.mean, sd=moments.sd, lower=lower, upper=upper
                )
            )
    return found


def _compare(
    procedure: Procedure, draws: Arrays, first: tuple[int, Criterion], second: tuple[int, Criterion]
) -> Comparison:
    (a, first_name), (b, second_name) = first, second
    same = (draws["models"][:, a] == draws["models"][:, b]).all(axis=1)
    errors = draws.get("deviance", draws["mse"])
    differences = (errors[:, a] - errors[:, b]) * ~same
    difference = spread(differences)
    inflation = (1 / len(same) + (procedure.design.n_rows - procedure.n) / procedure.n) ** 0.5
    return Comparison(
        first=first_name,
        second=second_name,
        difference=difference,
        corrected_se=None if difference.sd is None else difference.sd * inflation,
        same_model=same.mean(),
        first_wins=np.mean(differences < 0),
        second_wins=np.mean(differences > 0),
    )


def _warnings(procedure: Procedure, result: Stability, draws: Arrays) -> list[str]:
    found = []
    if result.n_aliased:
        found.append(aliased_in(f"In {result.n_aliased:,} of {result.replicates:,} replicates"))
    if untested := np.count_nonzero(np.isnan(draws.get("deviance", draws["mse"])[:, 0])):
        found.append(f"{untested:,} resamples held every row, so they have no test error.")
    return cautions(procedure, draws) + found
