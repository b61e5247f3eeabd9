"""The `fam` kind."""

from modelsieve.kinds.base import Kind
from modelsieve.kinds.fam.prediction import predict
from modelsieve.kinds.fam.preparation import prepare
from modelsieve.kinds.fam.report import report
from modelsieve.schemas.fam import Fam, FamSpec

KIND = Kind(
    spec=FamSpec,
    result=Fam,
    example={
        "kind": "fam",
        "dataset": "example-meats",
        "curves": {"first": "x_001", "last": "x_100", "span": [850, 1050]},
        "response": "fat",
    },
    prepare=prepare,
    report=report,
    predict=predict,
)
