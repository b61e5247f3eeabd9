"""What must hold of a `fit` or a `prune` of any table."""

import json

from modelsieve.errors import InputError
from tests.support.analysis import checked, influence_of, predict, run


def refused_or_usable(spec, table):
    """Return the fit and its warnings once it has predicted its own rows, or None if refused."""
    try:
        checked(spec, table)
    except InputError:
        return None
    outcome = run(spec, table)
    found = json.loads(outcome.result.model_dump_json())
    fit = found.get("fit", found)
    assert all(coefficient["estimate"] is not None for coefficient in fit["coefficients"])
    used = table[influence_of(outcome)["row"] - 1]
    assert len(predict(spec, table, used)["predictions"]) == fit["n_rows"]
    return fit, outcome.warnings
