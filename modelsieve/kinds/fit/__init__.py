"""The `fit` kind. Other kinds fit their chosen model with `outcome.fit_design`."""

from modelsieve.kinds.base import Kind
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
)
