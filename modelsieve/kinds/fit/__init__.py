"""This is the `fit` kind. Other kinds fit their chosen model with `outcome.fit_design`.

`preparation` checks a spec. `outcome` then fits it with `estimating/`, and stores it with `model/`.
`reporting/` words and draws the result when someone asks.
"""

from modelsieve.kinds.base import Kind
from modelsieve.kinds.fit.groups import for_groups
from modelsieve.kinds.fit.model.prediction import predict
from modelsieve.kinds.fit.preparation import prepare
from modelsieve.kinds.fit.reporting.report import report
from modelsieve.schemas.fit import Fit, FitSpec

KIND = Kind(
    spec=FitSpec,
    result=Fit,
    example={
        "kind": "fit",
        "dataset": "example-wage",
        "response": {"log": "wage"},
        "predictors": ["educ", "exper", "tenure", "IQ", "married", "urban"],
    },
    prepare=prepare,
    report=report,
    predict=predict,
    for_groups=for_groups,
)
