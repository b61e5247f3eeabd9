"""Predictions as a job, Parquet, and filtering."""

import io
import secrets

import numpy as np
import polars as pl
import pytest
from pytest import approx

from modelsieve.kinds import registry
from modelsieve.kinds.predict import outcome
from modelsieve.schemas.base import Predictions
from modelsieve.stats.kernel import no_progress
from testbed.curves import LONG, long_table, small_truth
from testbed.jobs import QUICK, endless, problem, start


def table_of(service, job, name="predictions"):
    answer = service.client.get(f"/v1/jobs/{job['id']}/tables/{name}.parquet")
    return pl.read_parquet(io.BytesIO(answer.content))


@pytest.mark.parametrize("name", [name for name in registry.NAMES if registry.kind(name).predict])
def test_the_job_agrees_with_the_route_for_every_model(embedded, name):
    fitted = embedded.run(dict(registry.kind(name).example))
    asked = {"dataset": fitted["spec"]["dataset"], "confidence": 0.8}
    route = embedded.http.post(f"/v1/jobs/{fitted['id']}/predict", json=asked).json()
    table = table_of(embedded, embedded.run({"kind": "predict", "job": fitted["id"], **asked}))
    assert table["prediction"].to_list() == route["predictions"]
    assert table["upper"].to_list() == route["upper"]


def test_the_inputs_stand_beside_the_predictions(service):
    fitted = service.run(QUICK)
    new = pl.DataFrame({"name": ["a", "b", "c"], "educ": [10, None, 12], "lower": [1, 2, 3]})
    job = service.run(
        {"kind": "predict", "job": fitted["id"], "dataset": service.upload(new)}, True
    )
    table = table_of(service, job)
    assert table.columns == ["name", "educ", "lower_input", "prediction", "lower", "upper"]
    intercept, slope = table_of(service, fitted, "coefficients")["estimate"]
    assert table["prediction"].to_list() == approx(
        [intercept + 10 * slope, None, intercept + 12 * slope]
    )
    assert (job["result"]["n_rows"], job["result"]["n_predicted"]) == (3, 2)


def test_pieces_keep_their_order_and_say_where_a_warning_is():
    def double(rows):
        twice = (rows["x"] * 2.0).to_list()
        odd = ["Row 2: odd."] if 12 in twice else []
        return Predictions(predictions=twice, lower=twice, upper=twice, warnings=odd)

    done = outcome.run(double, pl.DataFrame({"x": np.arange(12)}), 5, no_progress)
    assert done.tables["predictions"]["prediction"].to_list() == list(range(0, 24, 2))
    assert done.warnings == ["In rows 6 to 10, numbered from 1 again: Row 2: odd."]


def test_a_queued_prediction_outlives_its_model(embedded):
    fitted, blocker = embedded.run(QUICK), endless(embedded)
    blockers = [start(embedded, blocker) for _ in range(2)]
    spec = {"kind": "predict", "job": fitted["id"], "dataset": "example-wage"}
    job = embedded.client.submit(spec, "respond-async")
    for gone in (fitted, *blockers):
        embedded.http.delete(f"/v1/jobs/{gone['id']}")
    assert embedded.client.wait(job)["result"]["n_predicted"] == 935
    assert "no job" in problem(embedded.http.post("/v1/jobs", json=spec), 422)


def test_what_cannot_predict_is_refused_at_once(embedded):
    described = embedded.run({"kind": "describe", "dataset": "example-wage"})
    for job, dataset, said in (
        (described["id"], "example-wage", "no model"),
        ("example-fit", "example-states", "no column"),
    ):
        spec = {"kind": "predict", "job": job, "dataset": dataset}
        answer = embedded.http.post("/v1/jobs", json=spec, headers={"Prefer": "respond-async"})
        assert said in problem(answer, 422)


def test_filtering_makes_one_new_dataset_for_one_key(service):
    path = f"/v1/datasets/{service.upload(pl.DataFrame({'x': range(10)}))}/filter"
    key = {"Idempotency-Key": secrets.token_hex(4)}
    first, again, other = (
        service.http.post(path, json={"where": [{"column": "x", "lower": lower}]}, headers=key)
        for lower in (8, 8, 7)
    )
    assert service.client.get(f"{first.headers['location']}/rows").json()["rows"] == [
        {"x": 8},
        {"x": 9},
    ]
    assert (again.status_code, again.json()) == (201, first.json())
    assert "another table" in problem(other, 422)


def test_the_report_of_long_curves_names_each_by_its_id(embedded):
    truth = small_truth()
    curves, y = truth.draw(30, np.random.default_rng(0))
    table = long_table(truth.grid, curves, y).rename({LONG["id"]: "Fly"})
    table = table.with_columns(Fly=7000 + pl.col("Fly").rank("dense"))
    dataset = embedded.upload(table)
    spec = {"kind": "fam", "dataset": dataset, "curves": LONG | {"id": "Fly"}, "response": "y"}
    fitted = embedded.run(spec | {"components": 3, "sweeps": 50, "validate": False})
    job = embedded.run({"kind": "predict", "job": fitted["id"], "dataset": dataset})
    page = embedded.client.get(f"/v1/jobs/{job['id']}/report").text
    assert "all 30 curves" in page and ">Row<" not in page
    assert page.index(">Fly<") < page.index(">Prediction<") and ">7001<" in page
