"""This is the `simulate` kind with a linear design."""

from modelsieve.kinds.base import Kind
from modelsieve.kinds.simulate_linear.preparation import prepare
from modelsieve.kinds.simulate_linear.report import report
from modelsieve.schemas.simulate_linear import LinearSimulation, SimulateLinearSpec

KIND = Kind(
    spec=SimulateLinearSpec,
    result=LinearSimulation,
    example={
        "kind": "simulate",
        "design": {
            "type": "linear",
            "n": 60,
            "correlation": 0.5,
            "coefficients": [3, 1.5, 0, 0, 2, 0, 0, 0],
            "sigma": 3,
        },
        "criteria": ["bic", "aic"],
        "replicates": 200,
    },
    prepare=prepare,
    report=report,
)
