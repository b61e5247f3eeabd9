"""The `select` kind. `stability` and the linear `simulate` build on its procedure."""

from functools import partial

from modelsieve.kinds.base import Kind
from modelsieve.kinds.fit.groups import for_groups
from modelsieve.kinds.select.preparation import prepare
from modelsieve.kinds.select.record import predict
from modelsieve.kinds.select.report import report
from modelsieve.schemas.select import Selection, SelectSpec

KIND = Kind(
    spec=SelectSpec,
    result=Selection,
    example={
        "kind": "select",
        "dataset": "example-wage",
        "response": "lwage",
        "predictors": [
            *("hours", "IQ", "KWW", "educ", "exper", "tenure"),
            *("age", "married", "black", "south", "urban"),
        ],
    },
    prepare=prepare,
    report=report,
    predict=predict,
    for_groups=partial(for_groups, searching=True),
)
