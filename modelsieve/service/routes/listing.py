"""The parameters of the routes that list datasets, jobs and batches."""

from math import inf
from typing import Annotated, Any

from fastapi import Query

from modelsieve.storage.collection import Collection

NONE = "none"
# Records are stamped by whichever machine took the request.
_CLOCK_SKEW_SECONDS = 300

Cursor = Annotated[
    float | None, Query(description="`next` of the page before.", allow_inf_nan=False)
]
PageSize = Annotated[int, Query(ge=1, le=1000)]
OfDataset = Annotated[
    str | None,
    Query(max_length=100, description="Only those on this dataset, or with `none` on none."),
]
OfBatch = Annotated[
    str | None,
    Query(max_length=100, description="Only the jobs of this batch, or with `none` of none."),
]


def matches(asked: str | None, id: str | None) -> bool:
    return asked in (None, id or NONE)


def earliest(collection: Collection[Any], owner: str, id: str | None) -> float:
    """Nothing that belongs to this dataset or batch is older, so a search can stop there."""
    record = collection.find(id) if id else None
    return record.created_at - _CLOCK_SKEW_SECONDS if record and record.owner == owner else -inf
