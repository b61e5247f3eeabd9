"""What a description says of a response that is labels, or a time with a status."""

import numpy as np
import polars as pl

from modelsieve.design import Design, check_regression
from modelsieve.responses.cox.curves import curves_by_risk, kaplan_meier
from modelsieve.responses.cox.family import STATUS
from modelsieve.schemas.describe import DescribeSpec, Survival
from modelsieve.schemas.fit import FitSpec
from modelsieve.schemas.limits import Limits
from modelsieve.stats.kernel import Floats
from modelsieve.tables.cells import groups_of
from modelsieve.tables.columns import numbers

BY_CLASS = "by_class"
_MOST_CLASSES, _MOST_COLUMNS = 30, 200


def times_of(
    spec: DescribeSpec, table: pl.DataFrame, limits: Limits
) -> tuple[DescribeSpec, Design]:
    """Read a time with its status as `fit` does. Return the spec as spelled, and those rows."""
    own = {"dataset": spec.dataset, "response": spec.response, "event": spec.event}
    plain = FitSpec.model_validate(own | {"predictors": [], "cluster": False, "time": False})
    fit, design = check_regression(plain, table, limits)
    return spec.model_copy(update={"response": fit.response, "event": fit.event}), design


def survival(design: Design) -> tuple[Survival, pl.DataFrame]:
    curve = kaplan_meier(design.y)

    def halfway(heights: Floats) -> float | None:
        """Where the curve rests at exactly a half, take the middle of that stretch, as R does."""
        ends = [curve.times[heights <= 0.5 + side][:1] for side in (1e-9, -1e-9)]
        return float(np.concatenate(ends).mean()) if len(ends[0]) else None

    lower, upper = map(halfway, curve.ends())
    summary = Survival(
        n_rows=design.n_rows,
        n_events=int(design.y[:, STATUS].sum()),
        median=halfway(curve.survival),
        lower=lower,
        upper=upper,
    )
    return summary, curves_by_risk(design.y, np.zeros(design.n_rows), None)


def by_class(table: pl.DataFrame, response: str, names: list[str]) -> pl.DataFrame:
    """Return each numeric column's mean and spread in each of the commonest classes."""
    codes, labels = groups_of(table.get_column(response))
    commonest = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:_MOST_CLASSES]
    rows, lines = {labels[k]: np.flatnonzero(codes == k) for k in sorted(commonest.tolist())}, []
    for name in names[:_MOST_COLUMNS]:
        values = numbers(table.get_column(name), "columns")
        for label, at in rows.items():
            own = pl.Series(values[at], nan_to_null=True)
            lines.append((name, label, own.count(), own.mean(), own.std()))
    schema = {"column": str, "class": str, "n": int, "mean": float, "sd": float}
    return pl.DataFrame(lines, schema, orient="row")
