"""What the reports of `index` and `screen` share."""

from modelsieve.reports import frames
from modelsieve.reports.base import Table
from modelsieve.schemas.indicators import IndicatorResult


def dropped_table(result: IndicatorResult) -> dict[str, Table]:
    if not result.dropped:
        return {}
    reasons = result.dropped_reasons
    return {"dropped": Table("Set aside", lambda: frames.keyed(reasons, "indicator", "reason"))}
