"""What the reports of `index` and `screen` share."""

import polars as pl

from modelsieve import words
from modelsieve.reports import frames
from modelsieve.reports.base import Column, Table
from modelsieve.schemas.indicators import IndicatorResult, IndicatorSpec

REVERSED = Column("Lower is better", "Such an indicator counts for more the lower it is.")


def marked(name: str, spec: IndicatorSpec) -> str:
    """Return a column's name for a sentence or a chart, which says if it is reversed."""
    return f"{name} (lower is better)" if name in spec.lower_is_better else name


def with_reversed(frame: pl.DataFrame, spec: IndicatorSpec) -> pl.DataFrame:
    """Add a column after `indicator` that says which are reversed, if any are."""
    if not spec.lower_is_better:
        return frame
    flags = frame["indicator"].cast(pl.String).is_in(spec.lower_is_better).alias("reversed")
    return frame.clone().insert_column(frame.get_column_index("indicator") + 1, flags)


def reversed_sentence(spec: IndicatorSpec) -> list[str]:
    names = spec.lower_is_better
    if not names:
        return []
    subject = "it is" if len(names) == 1 else "they are"
    return [
        f"Lower is better for {words.listing(names)}, so {subject} reversed. Correlations are of "
        "the columns as given."
    ]


def dropped_table(result: IndicatorResult) -> dict[str, Table]:
    if not result.dropped:
        return {}
    reasons = result.dropped_reasons
    return {"dropped": Table("Set aside", lambda: frames.keyed(reasons, "indicator", "reason"))}


def against_the_grain(weights: dict[str, float], spec: IndicatorSpec) -> str:
    """Say what the negative weights mean for the columns as given, if there are any."""
    negative = [name for name, weight in weights.items() if weight < -1e-12]
    effects = []
    if raising := [name for name in negative if name in spec.lower_is_better]:
        effects.append(
            f"a higher {words.listing(raising)} raises this score, although lower is better"
            if len(raising) == 1
            else f"higher {words.listing(raising)} raise this score, although lower is better"
        )
    if lowering := [name for name in negative if name not in spec.lower_is_better]:
        effects.append(
            f"a higher {lowering[0]} lowers the score"
            if len(lowering) == 1
            else f"higher {words.listing(lowering)} lower the score"
        )
    cause = "One weight is negative" if len(negative) == 1 else "Some weights are negative"
    return f"{cause}: {'; '.join(effects)}." if negative else ""
