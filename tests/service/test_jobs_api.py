import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from pytest import approx

from modelsieve.examples import EXAMPLES
from modelsieve.kinds import registry
from testbed.jobs import QUICK, WAGE, endless, problem, record, start


def test_the_wage_study(service):
    wage = {**WAGE, "dataset": service.upload(EXAMPLES["example-wage"].path.read_bytes())}
    response = service.http.post("/v1/jobs", json={"kind": "select", **wage})
    assert response.status_code == 200
    result = response.json()["result"]
    assert len(result["models"]) == 12
    for criterion, score in {"aic": 759.2701, "bic": 822.1972, "loo": 123.2714}.items():
        assert result["best"][criterion]["terms"] == wage["predictors"]
        assert result["best"][criterion]["score"] == approx(score, abs=1e-4)
    published = "5.2797 -.0056 .0033 .0035 .0492 .0105 .0100 .0054 .1950 -.1419 -.0815 .1775"
    assert [row["estimate"] for row in result["fit"]["coefficients"]] == approx(
        [float(value) for value in published.split()], abs=5e-5
    )

    response = service.http.post("/v1/jobs", json={"kind": "stability", **wage, "train_size": 500})
    assert (response.status_code, response.headers["retry-after"]) == (202, "1")
    job = service.http.get(response.headers["location"], headers={"Prefer": "wait=60"}).json()
    assert job["progress"] == {"done": 1000, "total": 1000}
    for criterion, least in {"aic": 0.995, "bic": 0.97, "loo": 0.995}.items():
        favourite = job["result"]["criteria"][criterion]["models"][0]
        assert favourite["terms"] == wage["predictors"]
        assert favourite["frequency"] >= least

    interval = {"column": "lwage", "lower": 6, "upper": 7.5}
    result = service.run({"kind": "describe", "dataset": wage["dataset"], "intervals": [interval]})[
        "result"
    ]
    lwage, (chance,) = result["columns"]["lwage"], result["intervals"]
    assert (lwage["mean"], lwage["mode"]) == approx((6.779, 6.9078), abs=1e-4)
    assert (chance["normal"], chance["empirical"]) == approx((0.9244, 0.9230), abs=1e-4)
    assert result["correlation"]["IQ"]["educ"] == approx(0.5157, abs=1e-4)


@pytest.mark.parametrize("name", registry.NAMES)
def test_each_documented_example_gives_one_result_however_it_is_run(embedded, celery, name):
    submit = embedded.http.get("/openapi.json").json()["paths"]["/v1/jobs"]["post"]
    example = submit["requestBody"]["content"]["application/json"]["examples"][name]
    assert example["description"]
    job = embedded.run(example["value"])
    assert embedded.run(example["value"], queued=True)["result"] == job["result"]
    # The echoed spec, with its defaults filled in, is a request for the same job.
    again = celery.run(job["spec"], queued=True)
    for field in ("spec", "result", "warnings", "tables", "charts"):
        assert again[field] == job[field]

    path = f"/v1/jobs/{again['id']}"
    assert celery.client.get(f"{path}/summary").json()["sentences"]
    assert "<svg" in celery.client.get(f"{path}/charts/{job['charts'][0]}.svg").text
    assert celery.client.get(f"{path}/tables.xlsx").content[:2] == b"PK"
    assert celery.client.get(f"{path}/report").headers["content-type"].startswith("text/html")
    for table in job["tables"]:
        assert celery.client.get(f"{path}/tables/{table}.csv").content
        assert "rows" in celery.client.get(f"{path}/tables/{table}.json").json()


def test_a_long_job_is_cut_into_parts_and_a_short_one_is_not(service):
    def tasks(replicates):
        spec = {"kind": "stability", **WAGE, "replicates": replicates, "train_size": 500}
        job = service.client.submit(spec, "respond-async")
        service.http.post(f"/v1/jobs/{job['id']}/cancel")
        return record(service, job).tasks

    assert len(tasks(80)) == 1 and len(tasks(120_000)) > 2


def test_a_table_can_be_cut_to_its_first_rows(embedded):
    table = f"/v1/jobs/{embedded.run(QUICK)['id']}/tables/coefficients.json"
    whole, cut = (embedded.client.get(table + query).json()["rows"] for query in ("", "?limit=1"))
    assert len(whole) == 2
    assert cut == whole[:1]


def test_list_and_delete(service):
    job = service.run(QUICK)
    assert service.job(job) == job
    assert service.http.get("/v1/jobs?limit=1").json()["items"] == [{**job, "result": None}]
    assert service.http.delete(f"/v1/jobs/{job['id']}").status_code == 204
    problem(service.http.get(f"/v1/jobs/{job['id']}"), 404)
    assert not list(service.folder.glob(f"data/blobs/jobs/{job['id']}*"))


def test_a_long_poll_times_out_or_wakes_at_a_cancel(service):
    job = start(service, endless(service))
    path = f"/v1/jobs/{job['id']}"
    assert service.http.get(path, headers={"Prefer": "wait=0.2"}).json()["status"] == "running"
    assert "running" in problem(service.http.get(f"{path}/report"), 409)
    with ThreadPoolExecutor() as pool:
        waiter = pool.submit(service.http.get, path, headers={"Prefer": "wait=300"})
        service.http.post(f"{path}/cancel")
        assert waiter.result().json()["status"] == "cancelled"


def test_cancelling_a_finished_job_keeps_its_result(service):
    job = service.run(QUICK)
    assert service.http.post(f"/v1/jobs/{job['id']}/cancel").json() == job


@pytest.mark.parametrize("prefer", ["", "respond-async"])
def test_racing_retries_make_one_job(service, prefer):
    headers = {"Idempotency-Key": f"retry {prefer}!", "Prefer": prefer}

    def submit(spec):
        return service.http.post("/v1/jobs", json=spec, headers=headers)

    with ThreadPoolExecutor(6) as pool:
        jobs = [response.json() for response in pool.map(submit, [QUICK] * 6)]
    assert len({job["id"] for job in jobs}) == 1
    assert service.client.wait(jobs[0])["result"]
    assert len(list(service.folder.glob(f"data/blobs/jobs/{jobs[0]['id']}*"))) == 1
    assert "another spec" in problem(submit({**QUICK, "predictors": ["IQ"]}), 422)


def test_a_model_predicts_after_its_dataset_is_gone(service):
    dataset = service.upload(b"x,y\n1,3.1\n2,4.9\n3,6.9\n4,9.1\n")
    job = service.run({"kind": "fit", "dataset": dataset, "response": "y", "predictors": ["x"]})
    path = f"/v1/jobs/{job['id']}/predict"
    fitted = service.http.post(path, json={"dataset": dataset}).json()["predictions"]
    assert fitted == approx([3, 5, 7, 9])
    service.http.delete(f"/v1/datasets/{dataset}")
    answer = service.http.post(path, json={"rows": [{"x": 10}, {"x": None}]}).json()
    assert answer["predictions"] == [approx(21), None]
    assert answer["lower"][0] < 21 < answer["upper"][0]
    assert "`rows` or `dataset`" in problem(service.http.post(path, json={}), 422)


@pytest.mark.parametrize(
    ("spec", "causes"),
    [
        ({**QUICK, "predictors": ["edcu"]}, ["edcu", "'educ'"]),
        (
            {**QUICK, "dataset": "example-states", "response": "state", "predictors": ["gsp"]},
            ["state", "48 different values"],
        ),
        ({**QUICK, "dataset": "nowhere"}, ["dataset", "nowhere"]),
        ({**QUICK, "predictor": ["IQ"]}, ["predictor:", "`predictors`"]),
        ({**QUICK, "predictors": "IQ"}, ["predictors:", "square brackets"]),
        ({**QUICK, "kind": "fot"}, ["kind", "fit"]),
        ({"kind": "simulate", "design": {}}, ["design.type", "functional"]),
        ({"kind": "stability", **WAGE, "train_size": 935}, ["train_size"]),
        ({"kind": "stability", **WAGE, "replicates": 10**7}, ["replicates"]),
        ({"kind": "stability", **WAGE, "train_size": float("nan")}, ["NaN"]),
        ([], ["object"]),
    ],
)
def test_a_bad_spec_is_refused_with_its_cause(service, spec, causes):
    detail = problem(service.http.post("/v1/jobs", content=json.dumps(spec)), 422)
    assert all(cause in detail for cause in causes), detail


def test_an_infinite_number_is_refused(service):
    body = json.dumps({"kind": "stability", **WAGE, "train_size": 0.5}).replace("0.5", "1e999")
    problem(service.http.post("/v1/jobs", content=body), 422)


def test_more_terms_than_rows_are_refused(service):
    dataset = service.upload(b"y,a,b,c\n1,2,3,5\n2,1,7,4\n4,4,4,1\n")
    spec = {"kind": "fit", "dataset": dataset, "response": "y", "predictors": ["a", "b", "c"]}
    assert "rows" in problem(service.http.post("/v1/jobs", json=spec), 422)
