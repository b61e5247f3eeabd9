"""What a page or a program needs to keep track of a study: lists, dry runs and plain errors."""

import io

import polars as pl
import pytest
import xlsxwriter

import modelsieve

CSV = b"y,x,g\n1,2,a\n3,1,b\n2,5,a\n7,3,b\n4,4,a\n9,9,b\n5,7,c\n6,8,\n"


def ids(service, things, **query):
    return [
        item["id"] for item in service.client.get(f"/v1/{things}", params=query).json()["items"]
    ]


def test_jobs_and_batches_are_listed_by_dataset(embedded):
    one, other = embedded.upload(CSV, "one.csv"), embedded.upload(CSV)
    request = {"kind": "describe", "dataset": one}
    first, _, last = (embedded.run(request | {"dataset": id}) for id in (one, other, one))
    body = {"spec": request, "by": "g"}
    batch = embedded.http.post("/v1/batches", json=body, headers={"Prefer": "wait=600"}).json()

    assert (first["request"], first["dataset_name"]) == (request, "one.csv")
    assert first["spec"]["columns"] == ["y", "x", "g"]
    assert batch["request"] == body
    assert ids(embedded, "jobs", dataset=one, batch="none") == [last["id"], first["id"]]
    assert ids(embedded, "jobs", batch=batch["id"]) == batch["jobs"][::-1]
    assert ids(embedded, "batches", dataset=one) == [batch["id"]]
    assert ids(embedded, "batches", dataset=other) == []
    assert first["id"] not in ids(embedded, "jobs", dataset="none")

    table = f"/v1/batches/{batch['id']}/tables/{batch['tables'][0]}.json"
    whole = embedded.client.get(table).json()["rows"]
    assert embedded.client.get(table, params={"limit": 3}).json()["rows"] == whole[:3]

    with modelsieve.Client(embedded.url) as sieve:
        assert [job.id for job in sieve.jobs(one)] == ids(embedded, "jobs", dataset=one)
        assert [job.id for job in sieve.jobs(limit=2)] == ids(embedded, "jobs", limit=2)


def test_a_check_fills_in_the_spec_and_stores_nothing(embedded):
    spec = {"kind": "fit", "dataset": embedded.upload(CSV), "response": "y", "predictors": ["x"]}
    checked = embedded.http.post("/v1/jobs/check", json=spec).json()
    assert ids(embedded, "jobs", dataset=spec["dataset"]) == []
    assert checked["spec"]["standard_errors"] == "auto"  # Only the residuals can settle them.
    assert checked["spec"] | {"standard_errors": "classical"} == embedded.run(spec)["spec"]
    for change in ({"response": "z"}, {"dataset": "unknown"}):
        assert embedded.http.post("/v1/jobs/check", json=spec | change).status_code == 422


def test_a_columns_values_are_the_commonest_in_order(embedded):
    path = f"/v1/datasets/{embedded.upload(CSV)}/values"
    answer = embedded.client.get(path, params={"column": "g", "limit": 2}).json()
    assert answer == {"values": ["a", "b"], "n_distinct": 3}


SELECT = {"kind": "select", "dataset": "example-wage", "response": "lwage"}


def simulation(**design):
    return {"kind": "simulate", "design": {"type": "linear", "coefficients": [1], **design}}


@pytest.mark.parametrize(
    ("spec", "detail"),
    [
        (simulation(coefficients=[1, "a"]), "design.coefficients[1]: this must be a number."),
        (simulation(coefficients=[]), "design.coefficients: give at least 1."),
        (simulation(intercept="a"), "design.intercept: this must be a number, or true or false."),
        (SELECT | {"folds": 20_000}, "folds: this must be at most 10,000."),
        (SELECT | {"top": 1.5}, "top: this must be a whole number."),
        (SELECT | {"cluster": 3}, "cluster: this must be text, or a list, or false."),
        (SELECT | {"time": ["a"]}, "time: this must be text, or false, and not a list."),
        (SELECT | {"missing": "x"}, "missing: this must be 'auto', 'drop' or 'impute'."),
        (SELECT | {"keep": [{"log": 1}]}, "keep[0].log: this must be text."),
    ],
)
def test_errors_hold_no_validator_text(embedded, spec, detail):
    assert embedded.http.post("/v1/jobs", json=spec).json()["detail"] == detail


def test_a_workbooks_refusal_has_its_field_and_remedies_that_work(embedded):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        pl.DataFrame({"day": ["01/02/2024", "03/04/2024"], "x": [1, 2]}).write_excel(book, "Days")
        pl.DataFrame({"rate": ["5%", "7.5%"], "x": [1, 2]}).write_excel(book, "Rates")

    def read(**options):
        return embedded.http.post("/v1/datasets", content=file.getvalue(), params=options).json()

    problem = read()
    assert problem["field"] == "date_order"
    assert "date_order=dmy" in problem["detail"] and "=" not in problem["cause"]
    assert problem["cause"].endswith("This is in sheet 'Days'.")
    offered = [remedy["options"] for remedy in problem["remedies"]]
    assert offered == [{"date_order": "dmy"}, {"date_order": "mdy"}, {"sheet": "Rates"}]
    *_, rates = tables = [read(**options) for options in offered]
    assert [table["upload"]["options"] for table in tables] == offered
    assert rates["upload"]["sheets"] == ["Days", "Rates"]
    assert [column.get("unit") for column in rates["columns"]] == ["%", None]


def test_a_reading_lists_those_before_it_and_deletes_none(embedded):
    chain = [embedded.upload(CSV, "first.csv")]
    for _ in range(2):
        made = embedded.http.post("/v1/datasets", content=CSV, params={"rereads": chain[0]}).json()
        assert (made["name"], made["upload"]["earlier"]) == ("first.csv", chain)
        chain.insert(0, made["id"])
    assert set(chain) <= set(ids(embedded, "datasets"))
    assert embedded.http.post("/v1/datasets?rereads=unknown", content=CSV).status_code == 404
