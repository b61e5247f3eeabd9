"""The `describe` job: summaries of columns, and how they go together."""

from modelsieve.kinds.base import Kind
from modelsieve.kinds.describe.preparation import prepare
from modelsieve.kinds.describe.report import report
from modelsieve.schemas.describe import DescribeSpec, Description

KIND = Kind(
    spec=DescribeSpec,
    result=Description,
    example={
        "kind": "describe",
        "dataset": "example-wage",
        "columns": ["lwage", "hours", "IQ", "KWW", "educ", "exper", "tenure", "age"],
        "intervals": [{"column": "lwage", "lower": 6, "upper": 7.5}],
        "response": "lwage",
    },
    prepare=prepare,
    report=report,
)
