"""A study on the page: its tables, their histories, predictions, batches and keys."""

import io

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from tests.support.page import (
    ask,
    choose,
    choose_file,
    drag,
    error_at,
    field,
    follow,
    place_of,
    press,
    run,
    run_copied_command,
    saved,
    submit,
    tick,
    type_in,
    upload,
    visit,
)
from tests.support.threaded import ThreadedStack

LINE = "y,x,g\n" + "".join(
    f"{2 * i + (-1) ** (i // 2) / 10},{i},{'ab'[i % 2]}\n" for i in range(40)
)


def history(page):
    return page.locator(".history li")


def names(service):
    return [item["name"] for item in service.client.get("/v1/datasets?limit=1000").json()["items"]]


def confirm(page):
    press(page.get_by_role("dialog"), "Delete")


def fitted(page, service, name="line.csv"):
    upload(page, service, LINE, name)
    ask(page, "fit")
    choose(page, response="y")
    tick(page, "predictors", "x")
    return run(page, service)


def test_a_history_reopens_cancels_and_deletes_and_back_works(page, embedded):
    fit = fitted(page, embedded)
    ask(page, "stability")
    type_in(page, replicates="300,000")
    long = submit(page, embedded)
    expect(history(page).first).to_contain_text("Running for")
    expect(history(page).locator("strong")).to_have_text(["Stability: y", "Fit: y"])

    history(page).last.get_by_role("link").click()
    expect(page.locator("#report article")).to_be_visible()
    assert place_of(page) == {"job": fit["id"]}
    press(page, "Cancel Stability: y")
    expect(history(page).first).to_contain_text("Cancelled")
    assert embedded.job(long)["status"] == "cancelled"

    page.go_back()
    expect(page.locator(".heading")).to_contain_text("Cancelled")
    expect(page.locator("#report")).to_have_count(0)
    page.go_back()
    expect(field(page, "replicates").locator("input")).to_have_value("300000")

    press(page, "Delete Stability: y")
    confirm(page)
    expect(history(page)).to_have_count(1)
    assert embedded.http.get(f"/v1/jobs/{long['id']}").status_code == 404


def test_no_old_report_outlasts_a_refusal_or_another_upload(page, embedded):
    fitted(page, embedded)
    follow(page, "Change and run again")
    choose(page, response="Choose…")
    page.click("#run")
    expect(error_at(page, "response")).to_have_text("This field is required.")
    expect(page.locator("#report")).to_have_count(0)

    follow(page, "Tables")
    choose_file(page, "")
    expect(page.locator(".upload .error:not(:empty)")).not_to_be_empty()
    expect(page.locator("#report, .grid")).to_have_count(0)
    choose_file(page, "a,b\n1,2\n")
    expect(page.locator(".grid td")).to_have_text(["1", "2"])
    expect(page.locator(".history")).to_contain_text("Nothing has been run yet")


def test_typed_rows_a_stored_table_and_a_file_are_predicted_and_saved(page, embedded):
    job = fitted(page, embedded)
    stored = names(embedded)
    follow(page, "Predict")
    expect(page.locator('[data-field="horizon"]')).to_have_count(0)
    page.get_by_role("combobox", name="x").fill("1,000")
    press(page, "Add a row")
    page.get_by_role("combobox", name="x").last.fill("2,5")
    press(page, "Predict")
    expect(page.locator(".predictions tbody tr")).to_have_count(2)
    headings = ["", "Prediction", "From95% interval", "To95% interval", "x"]
    expect(page.locator(".predictions thead th")).to_have_text(headings)
    table = pl.read_csv(io.BytesIO(saved(page, "Save the predictions")))
    assert table["prediction"].to_list() == pytest.approx([2000, 5], rel=0.01)
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    assert names(embedded) == stored

    page.get_by_text("A stored table").click()
    expect(page.locator(".predictions")).to_be_empty()
    press(page, "Predict")
    expect(page.locator("#report article")).to_be_visible()
    assert pl.read_csv(io.BytesIO(saved(page, "Save the predictions"))).height == 40

    follow(page, "Open the model")
    assert place_of(page) == {"job": job["id"]}
    follow(page, "Predict")
    page.get_by_text("A new file").click()
    choose_file(page, "name,z\nAnn,50\n", "unfit.csv")
    expect(page.locator(".upload .error:not(:empty)")).to_contain_text("'x'")
    assert "unfit.csv" not in names(embedded)
    page.reload()
    page.get_by_text("A new file").click()
    choose_file(page, "name,x\nAnn,50\nBo,60\n")
    expect(page.locator("#report article")).to_be_visible()
    table = pl.read_csv(io.BytesIO(saved(page, "Save the predictions")))
    assert table["name"].to_list() == ["Ann", "Bo"]
    assert table["prediction"].to_list() == pytest.approx([100, 120], rel=0.01)


def test_predict_opens_on_a_file_for_a_model_of_many_columns(page, embedded):
    table = embedded.upload(pl.DataFrame(np.random.default_rng(0).normal(size=(80, 31))))
    job = embedded.run({"kind": "fit", "dataset": table, "response": "column_0"})
    visit(page, embedded, job=job["id"], predict="")
    expect(page.locator(".drop")).to_be_visible()
    expect(page.locator(".typed")).to_be_hidden()


def test_the_first_table_of_a_description_fits_beside_the_history(page, embedded):
    for table in ("example-wage", "example-states"):
        visit(page, embedded, job=embedded.run({"kind": "describe", "dataset": table})["id"])
        frame = page.locator("#table-columns .scroll")
        assert frame.evaluate("node => [innerWidth, node.scrollWidth - node.clientWidth]") == [
            1280,
            0,
        ]


def test_a_table_is_deleted_with_its_runs(page, embedded):
    job = fitted(page, embedded, "doomed.csv")
    follow(page, "Data")
    press(page, "Delete table")
    press(page, "Keep")
    assert "doomed.csv" in names(embedded)
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    press(page, "Delete table")
    confirm(page)
    expect(page.locator(".hero")).to_be_visible()
    assert "doomed.csv" not in names(embedded)
    assert embedded.http.get(f"/v1/jobs/{job['id']}").status_code == 404


def test_every_upload_and_run_can_be_reached(page, embedded):
    oldest = embedded.upload(b"a\n1\n2\n", "the oldest.csv")
    for _ in range(22):
        embedded.run({"kind": "describe", "dataset": oldest})
    for _ in range(55):
        embedded.upload(b"a\n1\n")
    visit(page, embedded)
    page.get_by_role("button", name="Show all").click()
    page.locator(".tables").get_by_text("the oldest.csv").click()
    expect(history(page)).to_have_count(20)
    press(page, "Show older")
    expect(history(page)).to_have_count(22)


def test_a_dropped_file_is_read_again_reshaped_joined_and_filtered(page, embedded, tmp_path):
    embedded.upload(b"place,area\nNorth,7\nSouth,9\n", "areas.csv")
    visit(page, embedded)
    path = tmp_path / "yearbook.csv"
    path.write_text("Output by region\n\nregion;2020;2021\nNorth;1,5;-7\nSouth;2,5;3,5\n")
    drag(page, path)
    expect(page.locator(".notes")).to_contain_text("comma")
    expect(page.locator(".grid td")).to_have_text(["North", "1.5", "-7", "South", "2.5", "3.5"])

    press(page, "Read differently")
    page.get_by_text("More options").click()
    type_in(page, missing="-7")
    press(page, "Read again")
    expect(page.locator("thead th").last).to_contain_text("1 missing")
    assert names(embedded).count("yearbook.csv") == 1

    press(page, "Reshape")
    press(page, "Make the new table")
    expect(page.locator(".heading")).to_contain_text("4 rows, 3 columns")

    press(page, "Join")
    choose(page, dataset="areas.csv")
    press(page, "Make the new table")
    expect(error_at(page, "on")).to_contain_text("share no column")
    press(page, "Match on: region; Match in the other table on: place")
    expect(page.locator("thead th").last).to_contain_text("area")

    press(page, "Filter")
    choose(page, column="region")
    tick(page, "in", "South")
    press(page, "Add")
    second = page.locator(".item").last
    choose(second, column="year")
    second.get_by_text("A range").click()
    type_in(second, lower="2021")
    press(page, "Make the new table")
    expect(page.locator(".grid td")).to_have_text(["South", "2021", "3.5", "9"])


def test_the_preview_reaches_every_cell_and_keeps_long_ids(page, embedded):
    ids = [2**62 + i for i in range(100)]
    table = pl.DataFrame({"id": ids, **{f"c{j}": range(100) for j in range(120)}})
    table.write_parquet(file := io.BytesIO())
    visit(page, embedded, table=embedded.upload(file.getvalue(), "ids.parquet"))
    first = page.locator(".grid td").first
    press(page, "Later rows")
    expect(first).to_have_text(str(ids[15]))
    page.get_by_label("First row shown").fill("100")
    page.keyboard.press("Enter")
    expect(first).to_have_text(str(ids[99]))
    press(page, "Later columns")
    expect(page.locator("thead th").last).to_contain_text("c119")

    press(page, "Filter")
    choose(page, column="id")
    tick(page, "in", str(ids[1]))
    press(page, "Make the new table")
    expect(page.locator(".heading")).to_contain_text("1 row,")
    expect(first).to_have_text(str(ids[1]))


def test_a_key_is_asked_for_used_changed_and_forgotten(page):
    first, second = "the-first-key-0123", "the-second-key-0123"

    def enter(key):
        page.get_by_label("API key", exact=True).fill(key)
        page.keyboard.press("Enter")

    with ThreadedStack(api_keys=f"{first},{second}") as service:
        visit(page, service)
        enter("a-wrong-key")
        expect(page.get_by_text("That key was refused")).to_be_visible()
        enter(first)
        expect(page.locator(".hero")).to_be_visible()

        job = fitted(page, service, "private.csv")
        assert saved(page, "Save residuals.png").startswith(b"\x89PNG")
        assert saved(page, "Save as Excel").startswith(b"PK")
        assert saved(page, "Save the report").startswith(b"<!doctype html>")
        follow(page, "Change and run again")
        assert run_copied_command(page, MODELSIEVE_API_KEY=first)["result"] == job["result"]
        assert first not in page.content()

        follow(page, "Key")
        enter(second)
        expect(page.get_by_text("What you upload is kept here")).to_be_visible()
        page.go_back()
        expect(page.locator("h1")).to_have_text("This cannot be shown")
        assert "private.csv" not in page.content()

        follow(page, "Key")
        press(page, "Forget the key")
        expect(page.locator("h1")).to_have_text("This service needs an API key")
        assert page.evaluate("sessionStorage.length") == 0
