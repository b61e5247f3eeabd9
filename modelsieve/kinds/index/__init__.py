"""The `index` job: weights, and a score and a rank for each row."""

from modelsieve.kinds.base import Kind
from modelsieve.kinds.index.preparation import prepare
from modelsieve.kinds.index.report import report
from modelsieve.schemas.index import IndexResult, IndexSpec

KIND = Kind(
    spec=IndexSpec,
    result=IndexResult,
    example={
        "kind": "index",
        "dataset": "example-states",
        "indicators": ["gsp", "emp", "pc", "hwy", "water", "util", "unemp"],
        "lower_is_better": ["unemp"],
        "label": "state",
        "period": "year",
        "method": "global_pca",
    },
    prepare=prepare,
    report=report,
)
