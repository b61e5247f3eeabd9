import json
import tracemalloc

import numpy as np
import polars as pl
import pytest

from modelsieve.design import Encoding, apply_encoding, build_design, find_terms
from modelsieve.errors import InputError
from modelsieve.schemas.terms import Factor, Interaction, Log
from modelsieve.stats.linear.least_squares import reduce

TABLE = pl.DataFrame(
    {
        "y": [1, 2, 3, 4, None, 6],
        "x": [1.0, None, 3, 4, 5, 6],
        "g": ["b", "gone", "a", "c", "a", "b"],
        "k": [10.0, 2, 2, 10, 2, 2],
    }
)
TERMS = ["x", "g", Factor(factor="k"), Interaction(interact=["x", "g"])]


def test_rows_are_dropped_once_and_levels_come_from_those_left():
    design = build_design(TABLE, "y", TERMS)
    assert (design.rows.tolist(), design.n_dropped) == ([0, 2, 3, 5], 2)
    assert design.encoding.names == ["x", "g[b]", "g[c]", "k[10]", "x:g[b]", "x:g[c]"]
    assert design.encoding.owners.tolist() == [0, 1, 1, 2, 3, 3]
    assert design.encoding.parents == [[], [], [], [0, 1]]
    assert design.x.tolist() == [
        [1, 1, 0, 1, 1, 0],
        [3, 0, 0, 0, 0, 0],
        [4, 0, 1, 1, 0, 4],
        [6, 1, 0, 0, 6, 0],
    ]


def test_a_stored_encoding_rebuilds_the_same_columns():
    design = build_design(TABLE, "y", TERMS)
    stored = Encoding.from_json(json.loads(json.dumps(design.encoding.to_json())))
    assert apply_encoding(stored, TABLE[3]).x.tolist() == design.x[2:3].tolist()


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("main", [[], ["g"], ["g", "h"]])
def test_an_interaction_of_factors_spans_every_cell(main, intercept):
    table = pl.DataFrame({"g": list("aaabbb"), "h": list("pqrpqr")})
    x = build_design(table, None, [*main, Interaction(interact=["g", "h"])], intercept=intercept).x
    assert np.linalg.matrix_rank(np.column_stack([np.full(6, intercept), x])) == 6


def test_terms_are_found_by_label_or_in_any_spelling():
    terms = [*TERMS, Log(log="x")]
    assert find_terms(TABLE, terms, ["log(x)", Interaction(interact=["G", "x"])], "keep") == [3, 4]
    with pytest.raises(InputError, match="keep: 'y' is not among the predictors"):
        find_terms(TABLE, terms, ["y"], "keep")


def test_a_tall_table_is_never_copied_whole():
    table = pl.from_numpy(np.random.default_rng(0).normal(size=(40, 200_000)), orient="col")
    tracemalloc.start()
    reduce(build_design(table, table.columns[0], table.columns[1:]).data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.estimated_size() / 3
