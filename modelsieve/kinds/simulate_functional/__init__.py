"""The `simulate` kind with a functional design."""

from modelsieve.kinds.base import Kind
from modelsieve.kinds.simulate_functional.preparation import prepare
from modelsieve.kinds.simulate_functional.report import report
from modelsieve.schemas.simulate_functional import FunctionalSimulation, SimulateFunctionalSpec

KIND = Kind(
    spec=SimulateFunctionalSpec,
    result=FunctionalSimulation,
    example={
        "kind": "simulate",
        "design": {"type": "functional", "model": 1, "n": 300},
        "methods": ["auto", "ssefam", "cssfam"],
        "replicates": 10,
    },
    prepare=prepare,
    report=report,
)
