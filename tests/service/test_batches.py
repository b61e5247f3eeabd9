"""Batches over HTTP, in both modes."""

import io
import secrets

import numpy as np
import polars as pl
import pytest
from pytest import approx

from testbed.jobs import QUICK, WAGE, endless, problem, store_of
from testbed.stack import eventually


def post(service, body, wait=120, **headers):
    return service.http.post("/v1/batches", json=body, headers={"Prefer": f"wait={wait}"} | headers)


def run(service, body):
    answer = post(service, body)
    assert answer.status_code == 200, answer.text
    return answer.json()


def stacked(service, batch, name):
    answer = service.client.get(f"/v1/batches/{batch['id']}/tables/{name}.parquet")
    return pl.read_parquet(io.BytesIO(answer.content))


def jobs_of(service, batch):
    return [service.job({"id": id}) for id in batch["jobs"]]


def test_each_group_gets_its_own_model_and_a_failed_one_fails_no_other(service):
    random = np.random.default_rng(0)
    shops = random.permutation([*["north", "=south", None] * 30, "tiny"])
    table = pl.DataFrame({"shop": list(shops), "x": random.normal(size=91)})
    table = table.with_columns(y=pl.col("x") * 2 + random.normal(size=91))
    spec = {"kind": "fit", "dataset": service.upload(table), "response": "y"}
    batch = run(service, {"spec": spec, "by": "Shop"})
    assert (batch["status"], batch["counts"]) == ("succeeded", {"succeeded": 3, "failed": 1})
    assert [failure["labels"] for failure in batch["failures"]] == [{"shop": "tiny"}]
    labels = [job["labels"]["shop"] for job in jobs_of(service, batch)]
    assert labels == ["=south", "north", "tiny", None]

    coefficients = stacked(service, batch, "coefficients")
    assert coefficients.columns[:2] == ["job", "shop"]
    for shop in ("north", "=south", None):
        rows, ours = (x.filter(pl.col("shop").eq_missing(shop)) for x in (table, coefficients))
        assert ours["estimate"].to_list() == approx(np.polyfit(rows["x"], rows["y"], 1)[::-1])
    assert (
        ",'=south," in service.client.get(f"/v1/batches/{batch['id']}/tables/coefficients.csv").text
    )
    unknown = service.http.get(f"/v1/batches/{batch['id']}/tables/none.csv")
    assert "coefficients" in problem(unknown, 404)


def test_each_crosses_its_fields(embedded):
    each = {"response": ["lwage", {"log": "hours"}], "predictors": [["IQ"], ["IQ", "age"]]}
    batch = run(embedded, {"spec": QUICK, "each": each})
    asked = stacked(embedded, batch, "coefficients").group_by("response", "predictors").len()
    assert sorted(asked.rows()) == [
        ("lwage", '["IQ","age"]', 3),
        ("lwage", '["IQ"]', 2),
        ('{"log":"hours"}', '["IQ","age"]', 3),
        ('{"log":"hours"}', '["IQ"]', 2),
    ]


def test_a_job_in_a_batch_is_the_job_that_it_would_be_alone(service):
    in_parts = {"kind": "stability", **WAGE, "replicates": 20_000, "train_size": 500}
    batch = run(service, {"jobs": [QUICK, {**QUICK, "response": "none"}, in_parts]})
    quick, wrong, long = jobs_of(service, batch)
    assert "no column 'none'" in wrong["error"]["detail"]
    for job, spec in ((quick, QUICK), (long, in_parts)):
        alone = service.run(spec)
        for field in ("spec", "result", "tables", "estimated_seconds"):
            assert job[field] == alone[field]
    predicted = service.http.post(f"/v1/jobs/{quick['id']}/predict", json={"rows": [{"educ": 9}]})
    assert predicted.json()["predictions"][0] > 6
    assert run(service, {"jobs": [{**QUICK, "response": "none"}]})["status"] == "failed"


def test_a_retry_finds_its_batch_and_deleting_frees_the_key(service):
    body, key = {"jobs": [QUICK] * 3}, {"Idempotency-Key": secrets.token_hex(4)}
    first = post(service, body, **key).json()
    assert post(service, body, **key).json() == first
    assert "another spec" in problem(post(service, {"jobs": [QUICK]}, **key), 422)
    assert first["id"] in service.client.get("/v1/batches").text
    newest = service.client.get("/v1/jobs?limit=2").json()
    older = service.client.get(f"/v1/jobs?limit=1&cursor={newest['next']}").json()
    assert [job["id"] for job in newest["items"] + older["items"]] == first["jobs"][::-1]

    assert service.http.delete(f"/v1/batches/{first['id']}").status_code == 204
    for path in (f"batches/{first['id']}", f"jobs/{first['jobs'][0]}"):
        problem(service.http.get(f"/v1/{path}"), 404)
    assert not list(service.folder.glob(f"data/blobs/jobs/{first['jobs'][0]}*"))
    assert post(service, body, **key).json()["counts"] == {"succeeded": 3}


def test_cancelling_stops_the_open_jobs_and_keeps_the_rest(service):
    answer = post(service, {"jobs": [QUICK, *[endless(service)] * 5]}, wait=0)
    path = answer.headers["location"]
    assert (answer.status_code, answer.headers["retry-after"]) == (202, "1")
    eventually(lambda: service.client.get(path).json()["counts"].get("succeeded"))
    problem(service.http.get(f"{path}/tables/coefficients.csv"), 409)
    batch = service.http.post(f"{path}/cancel").json()
    assert (batch["status"], batch["counts"]) == ("cancelled", {"succeeded": 1, "cancelled": 5})
    assert stacked(service, batch, "coefficients").height == 2


def test_a_batch_outlives_its_dataset_and_a_killed_worker(service):
    dataset = service.upload(pl.DataFrame(np.random.default_rng(0).normal(size=(50, 3))))
    spec = {"kind": "fit", "dataset": dataset, "response": "column_0"}
    batch = post(service, {"jobs": [spec] * 200}, wait=0).json()
    service.http.delete(f"/v1/datasets/{dataset}")
    store = store_of(service)
    busy = eventually(lambda: next(store.jobs.listed("leased", 1), None)).tasks[0].worker
    next(p for p in service.worker_processes() if busy.endswith(f":{p.pid}")).kill()
    path = f"/v1/batches/{batch['id']}"
    assert service.http.get(path, headers={"Prefer": "wait=300"}).json()["counts"] == {
        "succeeded": 200
    }
    assert stacked(service, batch, "coefficients")["estimate"].n_unique() == 3
    service.wait_for_workers(2)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({}, "give either"),
        ({"spec": QUICK}, "give either"),
        ({"jobs": [QUICK], "by": "urban"}, "give either"),
        ({"jobs": []}, "jobs:"),
        ({"jobs": [QUICK, {**QUICK, "respons": "x"}]}, "jobs[1].respons: there is no such field"),
        ({"jobs": [{"kind": "none"}]}, "jobs[0].kind"),
        ({"jobs": [{**QUICK, "dataset": "none"}]}, "no dataset"),
        ({"spec": QUICK, "by": "urbam"}, "'urban'"),
        ({"spec": QUICK, "each": {"response": []}}, "each.response"),
        ({"spec": QUICK, "each": {name: [*range(99)] for name in "abcdef"}}, "MAX_BATCH_JOBS"),
    ],
)
def test_a_malformed_batch_is_refused_whole(embedded, body, said):
    assert said in problem(post(embedded, body), 422)
