"""This is the `predict` kind, which applies a finished job's model to a whole dataset."""

from modelsieve.kinds.base import Kind
from modelsieve.kinds.predict.preparation import prepare
from modelsieve.kinds.predict.report import report
from modelsieve.schemas.predict import EXAMPLE_JOB, Predicted, PredictSpec

KIND = Kind(
    spec=PredictSpec,
    result=Predicted,
    example={"kind": "predict", "job": EXAMPLE_JOB, "dataset": "example-wage"},
    prepare=prepare,
    report=report,
)
