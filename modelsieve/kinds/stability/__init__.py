"""The `stability` kind."""

from functools import partial

from modelsieve.kinds.base import Kind
from modelsieve.kinds.fit.groups import for_groups
from modelsieve.kinds.stability.preparation import prepare
from modelsieve.kinds.stability.report import report
from modelsieve.schemas.stability import Stability, StabilitySpec

KIND = Kind(
    spec=StabilitySpec,
    result=Stability,
    example={
        "kind": "stability",
        "dataset": "example-wage",
        "response": "lwage",
        "predictors": [
            *("hours", "IQ", "KWW", "educ", "exper", "tenure"),
            *("age", "married", "black", "south", "urban"),
        ],
        "replicates": 200,
        "train_size": 500,
    },
    prepare=prepare,
    report=report,
    for_groups=partial(for_groups, searching=True),
)
