"""The `screen` job: filter, cluster, and pick one indicator from each cluster."""

from modelsieve.kinds.base import Kind
from modelsieve.kinds.screen.preparation import prepare
from modelsieve.kinds.screen.report import report
from modelsieve.schemas.screen import ScreenResult, ScreenSpec

KIND = Kind(
    spec=ScreenSpec,
    result=ScreenResult,
    example={
        "kind": "screen",
        "dataset": "example-macro",
        "references": ["realgdp"],
        "indicators": [
            *("realcons", "realinv", "realgovt", "realdpi", "cpi"),
            *("m1", "tbilrate", "unemp", "pop"),
        ],
    },
    prepare=prepare,
    report=report,
)
