"""The `forecast` job."""

from modelsieve.kinds.base import Kind
from modelsieve.kinds.forecast.preparation import prepare
from modelsieve.kinds.forecast.report import report
from modelsieve.schemas.forecast import ForecastResult, ForecastSpec

KIND = Kind(
    spec=ForecastSpec,
    result=ForecastResult,
    example={
        "kind": "forecast",
        "dataset": "example-states",
        "unit": "state",
        "period": "year",
        "response": "gsp",
        "predictors": ["hwy", "water", "util", "pc", "emp", "unemp"],
        "horizon": 2,
    },
    prepare=prepare,
    report=report,
)
