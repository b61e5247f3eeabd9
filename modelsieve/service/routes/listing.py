"""The parameters of the routes that list datasets, jobs and batches."""

from typing import Annotated

from fastapi import Query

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
