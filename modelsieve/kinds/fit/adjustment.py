"""A fit whose terms were chosen on the same rows."""

from collections.abc import Mapping

from modelsieve.schemas.fit import Coefficient, Fit, Unadjusted


def adjusted(fit: Fit, intervals: Mapping[str, tuple[float | None, float | None]]) -> Fit:
    """With these intervals, by coefficient, and no p-values. The textbook ones go to `unadjusted`.

    A coefficient with no interval among them gets none.
    """

    def moved(coefficient: Coefficient) -> Coefficient:
        textbook = Unadjusted(p=coefficient.p, lower=coefficient.lower, upper=coefficient.upper)
        lower, upper = intervals.get(coefficient.name, (None, None))
        changes = {"p": None, "lower": lower, "upper": upper, "unadjusted": textbook}
        return coefficient.model_copy(update=changes)

    return fit.model_copy(update={"coefficients": [moved(c) for c in fit.coefficients]})
