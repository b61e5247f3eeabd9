"""The `fpca` kind."""

from modelsieve.kinds.base import Kind
from modelsieve.kinds.fpca.preparation import prepare
from modelsieve.kinds.fpca.report import report
from modelsieve.schemas.fpca import Fpca, FpcaSpec

KIND = Kind(
    spec=FpcaSpec,
    result=Fpca,
    example={
        "kind": "fpca",
        "dataset": "example-meats",
        "curves": {"first": "x_001", "last": "x_100", "span": [850, 1050]},
        "components": 5,
    },
    prepare=prepare,
    report=report,
)
