"""A column's name is only a name: renaming columns changes no number, in any kind."""

import json

import numpy as np
import polars as pl
import pytest
from pytest import approx

from modelsieve.kinds import registry
from modelsieve.kinds.base import Finished
from modelsieve.reports.base import Provenance
from modelsieve.reports.exports import to_csv
from modelsieve.reports.page import render_page
from modelsieve.reports.workbook import to_xlsx
from modelsieve.schemas.base import PredictOptions
from modelsieve.schemas.limits import Limits
from modelsieve.stats.kernel import no_progress
from tests.support.analysis import checked, example
from tests.support.reports import contents

SPELLINGS = {"pattern": "^{}$", "markup": '<script>"{}".y[0]$x$公路'}


def renamed(value, names):
    if isinstance(value, dict):
        return {key: renamed(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [renamed(item, names) for item in value]
    return names.get(value, value) if isinstance(value, str) else value


def numbers(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [number for item in items for number in numbers(item)]
    return [value] if isinstance(value, float) else []


def untidy_table():
    """A panel with a column of every type, and a missing cell in each but the keys."""
    random, n = np.random.default_rng(0), 96
    values = {name: np.exp(random.normal(size=n)) for name in ("y", "u", "v", "w")}
    values |= {"g": random.choice(["a", "b", "c"], n), "flag": random.random(n) < 0.5}
    values["day"] = np.datetime64("2024-01-01") + random.integers(300, size=n)
    columns = [pl.Series(name, x).scatter(at, None) for at, (name, x) in enumerate(values.items())]
    unit = np.repeat([f"unit {i}" for i in range(12)], 8)
    keys = {"who": unit, "when": np.tile(np.arange(2001, 2009), 12), "z": np.repeat(range(12), 8)}
    return pl.DataFrame(keys).hstack(columns)


TERMS = ["g", "flag", "day", {"log": "u"}, {"factor": "when"}, {"interact": ["u", "g"]}]
MODEL = {"response": {"log": "y"}, "predictors": TERMS}
LONG = {"id": "who", "t": "when", "value": "u"}
INDICATORS = {"label": "who", "period": "when", "missing": "drop_rows"}
UNTIDY = [
    {"kind": "describe", "intervals": [{"column": "u", "lower": 0, "upper": 1}]},
    {"kind": "fit", **MODEL, "weights": "w"},
    {"kind": "fit", "response": "y"},
    {"kind": "select", **MODEL, "weights": "w"},
    {"kind": "stability", **MODEL, "replicates": 5},
    {"kind": "prune", "response": "y", "label": "who", "max_cook": 0.1},
    {"kind": "forecast", "unit": "who", "period": "when", "response": "y"},
    {"kind": "index", **INDICATORS},
    {"kind": "screen", **INDICATORS, "references": ["y"]},
    {"kind": "fpca", "curves": LONG},
    {"kind": "fpca", "curves": {"columns": ["y", "u", "v", "w"]}},
    {"kind": "fam", "curves": LONG, "response": "z", "method": "ssefam"},
    {"kind": "fam", "curves": {"first": "u", "last": "w"}, "response": "y", "covariates": ["g"]},
]
EXAMPLES = [
    dict(registry.kind(n).example)
    for n in registry.NAMES
    if not n.startswith(("simulate", "predict"))
]


@pytest.mark.parametrize(
    ("spec", "spelling"),
    [*((spec, "markup") for spec in EXAMPLES), *((spec, "pattern") for spec in UNTIDY)],
    ids=lambda value: value if isinstance(value, str) else value["kind"],
)
def test_renaming_every_column(spec, spelling):
    dataset = spec.get("dataset")
    table = example(dataset.removeprefix("example-")) if dataset else untidy_table()
    names = {column: SPELLINGS[spelling].format(column) for column in table.columns}
    odd_table = pl.DataFrame([column.alias(names[column.name]) for column in table])
    results = []
    for analysis, filled, rows in (checked(spec, table), checked(renamed(spec, names), odd_table)):
        outcome = analysis.prepare(filled, rows, Limits()).run(no_progress)
        results.append(numbers(json.loads(outcome.result.model_dump_json())))
    assert results[1] == approx(results[0])

    report = analysis.report(Finished(filled, outcome.result, outcome.tables))
    page = render_page(report, Provenance(filled))
    assert "<script" not in page
    assert contents(to_xlsx(report, Provenance(filled)))
    assert all(contents(to_csv(table.build())) for table in report.tables.values())
    if analysis.predict:
        assert (
            analysis.predict(outcome.model, odd_table.tail(16), PredictOptions()).predictions[-1]
            is not None
        )
