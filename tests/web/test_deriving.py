"""Columns are made, and tables saved and named, on the page."""

import io

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.support.page import (
    choose,
    field,
    fits_a_phone,
    follow,
    place_of,
    press,
    saved,
    tick,
    type_in,
    upload,
    visit,
)

LABELS = ["north", "it's <b>", "south", "east"]
TEXT = 'sales,staff,"re""gion",y\n' + "".join(
    f"{60 + n * n},{n % 5},{LABELS[n % 4]},{n % 7 + n / 2}\n" for n in range(1, 41)
)


def make(page, n_columns):
    press(page, "Make the new table")
    expect(page.locator(".heading")).to_contain_text(f"{n_columns} columns")


def test_a_formula_is_previewed_and_its_model_asks_for_raw_columns(page, embedded):
    upload(page, embedded, TEXT)
    press(page, "New column")
    type_in(page, name="per head")
    formula = page.get_by_role("textbox", name="Formula")
    formula.fill("sales / staf")
    expect(page.locator(".tool .error:visible")).to_contain_text(
        "At position 9, there is no column"
    )
    press(page, "Show me")
    choose(page, insert="staff")
    expect(formula).to_have_value('sales / "staff"')
    expect(page.locator(".preview tbody tr").nth(1).locator("td")).to_have_text(["64", "2", "32"])
    expect(page.locator(".preview .notes")).to_contain_text("In 8 rows")
    assert fits_a_phone(page)
    make(page, 5)

    spec = {"kind": "fit", "response": "y", "predictors": ["per head"]}
    job = embedded.run(spec | {"dataset": place_of(page)["table"]})
    visit(page, embedded, job=job["id"])
    follow(page, "Predict")
    page.get_by_role("combobox", name="staff").fill("4")
    press(page, "Predict")
    expect(page.locator(".predictions thead")).to_contain_text("salesstaff")
    asked = {"rows": [{"per head": 61 / 4}]}
    expected = embedded.http.post(f"/v1/jobs/{job['id']}/predict", json=asked).json()["predictions"]
    found = pl.read_csv(io.BytesIO(saved(page, "Save the predictions")))["prediction"]
    assert found.to_list() == pytest.approx(expected)


def test_labels_are_merged_and_left_out_and_the_table_is_named_and_saved(page, embedded):
    upload(page, embedded, TEXT)
    press(page, "Merge labels")
    tick(page, "labels", "north", "it's <b>")
    type_in(page, label="o'ther", name="area")
    expect(page.locator(".preview tbody td")).to_contain_text(["it's <b>", "o'ther", "south"])
    make(page, 5)

    press(page, "Filter")
    choose(page, column="area")
    page.get_by_text("All but listed values").click()
    tick(page, "not_in", "south")
    press(page, "Make the new table")
    expect(page.locator(".heading")).to_contain_text("30 rows")

    press(page, "Rename")
    field(page, "name").locator("input").fill("three areas")
    press(page, "Save the name")
    expect(page.locator("h1")).to_have_text("three areas")
    press(page, "Download")
    table = pl.read_parquet(io.BytesIO(saved(page, "Parquet")))
    assert dict(table["area"].value_counts().rows()) == {"o'ther": 20, "east": 10}
