"""The `train` kind."""

from functools import partial

from modelsieve.kinds.base import Kind
from modelsieve.kinds.fit.groups import for_groups
from modelsieve.kinds.train.prediction import predict
from modelsieve.kinds.train.preparation import prepare
from modelsieve.kinds.train.report import report
from modelsieve.schemas.train import Trained, TrainSpec

KIND = Kind(
    spec=TrainSpec,
    result=Trained,
    example={"kind": "train", "dataset": "example-wage", "response": {"log": "wage"}},
    prepare=prepare,
    report=report,
    predict=predict,
    for_groups=partial(for_groups, searching=True),
)
