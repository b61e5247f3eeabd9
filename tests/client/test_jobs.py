import asyncio
import html
import inspect
import json

import jsonschema_rs
import pytest

from modelsieve import (
    AsyncBatch,
    AsyncClient,
    AsyncJob,
    Batch,
    Client,
    InputError,
    Job,
    JobCancelledError,
    ModelsieveError,
    NotFoundError,
)
from modelsieve.client.links import finish
from modelsieve.client.specs import MODELS
from modelsieve.errors import ConflictError
from modelsieve.kinds import registry
from modelsieve.schemas.fit import FitSpec

FIT = {"response": "lwage", "predictors": ["educ", "IQ"]}
LONG = {
    "response": "lwage",
    "predictors": ["hours", "IQ", "KWW", "educ", "exper", "tenure", "age", "married"],
    "replicates": 1_000_000,
}


def test_the_client_knows_every_kind():
    kinds = {name: registry.kind(name) for name in registry.NAMES}
    assert {name: (kind.spec, kind.result) for name, kind in kinds.items()} == MODELS


@pytest.fixture(scope="module")
def job_schema(local):
    document = finish(local._twin._connection.json("GET", "/openapi.json"))
    return jsonschema_rs.Draft202012Validator(document | {"$ref": "#/components/schemas/Job"})


@pytest.mark.parametrize("name", MODELS)
def test_each_kinds_method_gives_its_typed_result(local, job_schema, name):
    options = dict(registry.kind(name).example)
    del options["kind"]
    arguments = [options.pop(field) for field in ("job", "dataset") if field in options]
    job = getattr(local, name)(*arguments, **options)
    assert (type(job.spec), type(job.result)) == MODELS[name]
    assert job_schema.is_valid(job.json) and not job_schema.is_valid(job.json | {"result": {}})
    assert job.summary() and len(job.table(job.tables[0], "pandas"))


@pytest.mark.parametrize("twins", [(Client, AsyncClient), (Job, AsyncJob), (Batch, AsyncBatch)])
def test_both_clients_have_the_same_methods(twins):
    def public(cls):
        return {
            name: list(inspect.signature(member).parameters) if callable(member) else None
            for name, member in inspect.getmembers(cls)
            if not name.startswith("_")
        }

    assert public(twins[0]) == public(twins[1])


def test_a_frame_leaves_no_dataset_behind(sieve, wages):
    before = sieve.datasets()
    job = sieve.fit(wages, response="lwage", predictors=wages.columns[2:5], wait=False)
    with pytest.raises(InputError, match="nearest name is 'lwage'"):
        sieve.fit(wages, response="lwag")
    assert job.wait().result.n_rows == 935
    assert sieve.datasets() == before


def test_a_job_can_be_watched_and_cancelled(sieve):
    job = sieve.stability("example-wage", **LONG, wait=False)
    with pytest.raises(TimeoutError):
        job.wait(timeout=0.2)
    with pytest.raises(ConflictError, match="wait"):
        _ = job.result
    assert not job.refresh().done and job.cancel().status == "cancelled"
    with pytest.raises(JobCancelledError):
        sieve.job(job.id).wait()
    job.delete()
    with pytest.raises(NotFoundError):
        job.refresh()


def test_a_spec_object_and_a_key_find_the_same_job(sieve, wages):
    spec = FitSpec(dataset="example-wage", **FIT)
    assert sieve.submit(spec, idempotency_key="k").id == sieve.submit(spec, idempotency_key="k").id
    with pytest.raises(InputError, match="Upload the data once"):
        sieve.submit(spec, wages, idempotency_key="k")


def test_any_unit_of_a_forecast_can_be_drawn(local):
    job = local.forecast(
        "example-states", unit="state", period="year", response="gsp", method="ets"
    )
    assert b"<!-- OHIO -->" not in job.chart("forecasts", units="UTAH")
    both = job.chart("forecasts", units=["UTAH", "OHIO"])
    assert b"<!-- UTAH -->" in both and b"<!-- OHIO -->" in both and b"of 48 units" not in both
    assert len(job.report(units=["UTAH"])) < len(job.report())
    with pytest.raises(NotFoundError, match="no forecast for 'A&B'"):
        job.chart("forecasts", units="A&B")
    with pytest.raises(InputError, match="12 units at most"):
        job.chart("forecasts", units=range(13))
    with pytest.raises(InputError, match="not drawn by unit"):
        job.chart("backtest", units="UTAH")
    with pytest.raises(InputError, match="only a forecast"):
        local.fit("example-wage", **FIT).report(units="UTAH")


def test_files_are_saved_as_their_names_say(local, tmp_path):
    job = local.fit("example-wage", **FIT)
    job.chart(job.charts[0], tmp_path / "chart.png")
    job.save_table("coefficients", tmp_path / "table.json")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")
    assert len(json.loads((tmp_path / "table.json").read_text())["rows"]) == 3
    assert b"<svg" in job.chart(job.charts[0]) and job.workbook().startswith(b"PK")


def test_a_batch_stacks_its_tables_and_keeps_failures_apart(sieve, wages):
    batch = sieve.batch({"kind": "fit", **FIT}, wages, by="south", wait=False).wait()
    assert batch.table("coefficients").groupby("south").size().to_dict() == {0: 3, 1: 3}
    assert {job.labels["south"]: job.result.n_rows for job in batch.jobs()} == {0: 616, 1: 319}

    wages.loc[wages["south"] == 1, "lwage"] = float("nan")
    batch = sieve.batch({"kind": "fit", **FIT}, wages, by="south")
    assert [failure.labels for failure in batch.failures] == [{"south": 1}]
    assert sieve.get_batch(batch.id).counts["succeeded"] == 1


def test_datasets_are_joined_and_reshaped(local):
    wide = b"region,2020,2021\nnorth,1,2\nsouth,3,4\n"
    joined = local.join(local.reshape(wide), b"region,area\nnorth,5\nsouth,6\n", on=["region"])
    assert (joined.n_rows, joined.columns[-1].name) == (4, "area")


def test_a_cancelled_task_cancels_its_job(embedded):
    async def main():
        async with AsyncClient(embedded.url) as sieve:
            task = asyncio.create_task(sieve.stability("example-wage", **LONG, seed=4321))
            while (job := newest())["spec"].get("seed") != 4321 or job["status"] != "running":
                await asyncio.sleep(0.1)
            await asyncio.sleep(1)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task

    def newest():
        return embedded.client.get("/v1/jobs?limit=1").json()["items"][0]

    embedded.run({"kind": "fit", "dataset": "example-wage", **FIT})
    asyncio.run(main())
    assert newest()["status"] == "cancelled"


@pytest.mark.parametrize("remote", [False, True])
def test_an_async_job_shows_its_report_until_the_client_closes(embedded, wages, remote):
    async def main():
        async with AsyncClient(embedded.url if remote else None) as sieve:
            job = await sieve.fit(wages, **FIT)
            assert html.escape(await job.report()) in job._repr_html_()
            assert len(await job.predict(wages)) == 935
        assert job._repr_html_() is None and job.result.n_rows == 935
        with pytest.raises(ModelsieveError, match="closed"):
            await job.summary()

    asyncio.run(main())
