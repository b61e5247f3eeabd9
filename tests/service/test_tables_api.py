"""Derived columns, downloads and new rows, from the upload to the prediction."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx

from testbed.formats import xlsx
from testbed.jobs import problem
from tests.support.threaded import ThreadedStack

LABELS = ["None", "NA", "02", "2", "1E3", "10.10", "TRUE", "ab", "AB", "2024-1-5", "north", "south"]
DOSES = ["placebo", "low", "high"]
COLUMNS = {
    "per_head": "sales / staff",
    "root": "sqrt(per_head)",
    "treated": "CASE WHEN dose IN ('low', 'high') THEN 'drug' ELSE dose END",
    "unused": "1 / spare",
}


@pytest.fixture(scope="module")
def stack():
    with ThreadedStack() as stack:
        yield stack


@pytest.fixture(scope="module")
def firms():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "sales": random.uniform(100, 900, 240),
            "staff": random.integers(2, 40, 240),
            "spare": random.integers(0, 3, 240),
            "dose": pd.Categorical(random.choice(DOSES, 240), DOSES, ordered=True),
            "label": LABELS * 20,
        }
    )
    effects = np.sqrt(frame.sales / frame.staff) + 3 * (frame.dose != "placebo")
    return frame.assign(y=effects + np.arange(240) % 12 + random.normal(size=240))


def post(stack, dataset, step, /, **body):
    answer = stack.http.post(f"/v1/datasets/{dataset}/{step}", json=body)
    assert answer.is_success, answer.text
    return answer.json()


def fit(stack, dataset, *predictors, kind="fit"):
    spec = {"kind": kind, "dataset": dataset, "response": "y", "predictors": predictors}
    return stack.run(spec | {"family": "gaussian"}, queued=kind == "train")["id"]


def predict(stack, job, **body):
    return stack.http.post(f"/v1/jobs/{job}/predict", json=body)


def by_job(stack, job, dataset):
    done = stack.run({"kind": "predict", "job": job, "dataset": dataset})
    rows = stack.client.get(f"/v1/jobs/{done['id']}/tables/predictions.json").json()["rows"]
    return [row["prediction"] for row in rows]


def test_a_model_makes_its_columns_from_raw_rows(stack, firms):
    derived = post(stack, stack.upload(firms.to_parquet()), "derive", columns=COLUMNS)
    assert "division by zero" in derived["notes"][-1]
    kept = post(stack, derived["id"], "filter", where=[{"column": "staff", "not_in": [2, 3]}])
    job = fit(stack, kept["id"], "root", "treated")
    for dataset in (derived, kept):
        stack.http.delete(f"/v1/datasets/{dataset['id']}")
    formula = "y ~ np.sqrt(sales / staff) + I(dose != 'placebo')"
    raw = firms[["sales", "staff", "dose"]].head(3)
    expected = smf.ols(formula, firms[firms.staff > 3]).fit().predict(raw).tolist()
    rows = raw.to_dict("records")
    assert predict(stack, job, rows=rows).json()["predictions"] == approx(expected)
    assert by_job(stack, job, stack.upload(raw)) == approx(expected)

    stale = predict(stack, job, rows=[rows[0] | {"root": 1}]).json()
    assert stale["predictions"] == approx(expected[:1])
    assert "own 'root' is not sqrt(per_head)" in stale["warnings"][0]
    ready = {"per_head": rows[0]["sales"] / rows[0]["staff"], "dose": rows[0]["dose"]}
    assert predict(stack, job, rows=[ready]).json()["predictions"] == approx(expected[:1])
    zero = predict(stack, job, rows=[rows[0] | {"staff": 0}]).json()
    assert zero["predictions"] == [None]
    assert "division by zero" in zero["warnings"][0]
    lacking = problem(predict(stack, job, rows=[{"sales": 1, "dose": "low"}]), 422)
    assert "'per_head' is made from 'staff'" in lacking


@pytest.mark.parametrize("kind", ["select", "prune", "train"])
def test_every_kind_remembers_after_a_join(stack, firms, kind):
    columns = {"root": "sqrt(sales / staff)"}
    derived = post(stack, stack.upload(firms.drop(columns="label")), "derive", columns=columns)
    other = stack.upload(pd.DataFrame({"dose": DOSES, "mg": [0, 5, 6]}))
    joined = post(stack, derived["id"], "join", dataset=other)["id"]
    job = fit(stack, joined, "root", "mg", kind=kind)
    rows = stack.client.get(f"/v1/datasets/{joined}/rows?limit=5").json()["rows"]
    raw, ready = (
        predict(stack, job, rows=[{name: row[name] for name in names} for row in rows]).json()
        for names in (["sales", "staff", "mg"], ["root", "mg"])
    )
    assert raw["predictions"] == approx(ready["predictions"])
    assert len(set(raw["predictions"])) == 5


def test_a_preview_stores_nothing(stack):
    before = stack.client.get("/v1/datasets").json()
    preview = post(stack, "example-wage", "derive/preview", columns={"rate": "wage / hours"})
    assert preview["rows"][0] == {"wage": 769, "hours": 40, "rate": 769 / 40}
    assert preview["columns"] == [{"name": "rate", "type": "number", "n_missing": 0}]
    assert stack.client.get("/v1/datasets").json() == before


@pytest.mark.parametrize(
    "cells",
    [[label] for label in LABELS] + [["ab"] * 9 + ["AB"], ["north", "NA"], ["1E3", "2", "None"]],
    ids=str,
)
def test_new_rows_are_read_by_the_models_columns(stack, firms, cells):
    job = fit(stack, stack.upload(firms.to_parquet()), "label")
    expected = firms.groupby("label").y.mean()[cells].tolist()
    text = "staff,label\n" + "".join(f"5,{cell}\n" for cell in cells)
    dataset = stack.upload(text.encode())
    assert predict(stack, job, dataset=dataset).json()["predictions"] == approx(expected)
    kept = post(stack, dataset, "filter", where=[{"column": "staff", "lower": 1}])["id"]
    assert by_job(stack, job, kept) == approx(expected)


def test_a_workbooks_rows_too_and_what_is_missing_stays_so(stack, firms):
    known = firms[firms.label != "NA"]
    job = fit(stack, stack.upload(known.to_parquet()), "label")
    sheet = xlsx(new=[["staff", "label"], [1, "None"], [2, "NA"], [3, None]])
    found = predict(stack, job, dataset=stack.upload(sheet)).json()["predictions"]
    assert found == [approx(known.y[known.label == "None"].mean()), None, None]


def test_a_declared_order_survives_filter_derive_and_download(stack, firms):
    def terms(dataset, column):
        job = stack.job({"id": fit(stack, dataset, column)})
        return [row["name"] for row in job["result"]["coefficients"][1:]]

    dataset = stack.upload(firms.to_parquet())
    assert terms(dataset, "dose") == ["dose[low]", "dose[high]"]
    dataset = post(stack, dataset, "derive", columns=COLUMNS)["id"]
    assert terms(dataset, "treated") == ["treated[drug]"]
    dataset = post(stack, dataset, "filter", where=[{"column": "dose", "not_in": ["placebo"]}])[
        "id"
    ]
    assert terms(dataset, "dose") == ["dose[high]"]
    file = stack.client.get(f"/v1/datasets/{dataset}/table.parquet").content
    assert pd.read_parquet(io.BytesIO(file)).dose.dtype == firms.dose.dtype
    assert terms(stack.upload(file), "dose") == ["dose[high]"]


def test_a_table_comes_back_whole_and_as_text(stack):
    frame = pd.DataFrame({"x": [0.1, None, 1 / 3], "地区": ["=1+1", "北京", None], "n": [1, 2, 3]})
    path = f"/v1/datasets/{stack.upload(frame.to_parquet())}/table"
    readers = {"csv": pd.read_csv, "parquet": pd.read_parquet}
    readers["xlsx"] = lambda file: pd.read_excel(file, engine="calamine")
    for ending, reader in readers.items():
        expected = frame.replace("=1+1", "'=1+1") if ending == "csv" else frame
        answer = stack.client.get(f"{path}.{ending}")
        pd.testing.assert_frame_equal(reader(io.BytesIO(answer.content)), expected)
    tall = stack.upload(pd.DataFrame({"x": np.zeros(2**20)}).to_parquet())
    assert "table.csv" in problem(stack.http.get(f"/v1/datasets/{tall}/table.xlsx"), 422)


def test_a_dataset_is_renamed(stack):
    path = f"/v1/datasets/{stack.upload(b'x,y,z' + bytes([10]) + b'1,2,3')}"
    before = stack.client.get(path).json()
    assert stack.http.patch(path, json={"name": "new"}).json() == before | {"name": "new"}
    assert stack.client.get(path).json()["name"] == "new"
    problem(stack.http.patch(path, json={"name": " "}), 422)
    problem(stack.http.patch("/v1/datasets/example-wage", json={"name": "mine"}), 422)
    stack.http.delete(path)
    problem(stack.http.patch(path, json={"name": "new"}), 404)
