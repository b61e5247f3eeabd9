import json

import polars as pl

from modelsieve.design import Encoding, check_regression
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.terms import RegressionSpec


def fill(table, searching=True, kept=(), **fields):
    """Return the filled spec, and the design that a worker makes of it, which must be the same."""
    table = pl.DataFrame(table)
    asked = RegressionSpec.model_validate({"kind": "fit", "dataset": "", "response": "y", **fields})
    spec, first = check_regression(asked, table, Limits(), searching=searching, kept=kept)
    stored = RegressionSpec.model_validate_json(spec.model_dump_json())
    again, design = check_regression(stored, table, Limits(), searching=searching)
    assert again.model_dump() == spec.model_dump()
    assert design.rows.tolist() == first.rows.tolist()
    assert (design.labels, design.left_out) == (first.labels, first.left_out)
    assert design.family_reason == first.family_reason
    return spec, design


def restored(encoding):
    return Encoding.from_json(json.loads(json.dumps(encoding.to_json(), allow_nan=False)))
