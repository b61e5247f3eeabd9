"""A batch shows its jobs side by side, with whatever they warn of."""

import io

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from tests.support.page import (
    ask,
    choose,
    field,
    fits_a_phone,
    follow,
    press,
    saved,
    spec_of,
    tick,
    upload,
    visit,
)

LINE = "y,x,g\n" + "".join(
    f"{2 * i + (-1) ** (i // 2) / 10},{i},{'ab'[i % 2]}\n" for i in range(40)
)


def test_a_batch_runs_by_groups_and_settings_and_stacks_its_tables(page, embedded):
    upload(page, embedded, LINE + "5,1,lonely\n")
    ask(page, "fit")
    choose(page, response="y")
    tick(page, "predictors", "x")
    page.get_by_text("Repeat for groups").click()
    choose(page, by="g")
    press(page, "Vary a setting")
    page.get_by_label("Setting to vary").select_option(label="Confidence level")
    for at, level in enumerate(["90%", "0.99"]):
        field(page, "each").get_by_role("textbox").nth(at).fill(level)
    expect(page.locator('[data-field="confidence"]')).to_have_attribute("hidden", "")
    press(page, "Run the batch")

    expect(page.locator(".summary")).to_have_text("6 jobs: 4 succeeded, 2 failed.")
    expect(page.locator(".notes li").first).to_contain_text("g lonely")
    page.get_by_role("combobox", name="Table").select_option(label="Coefficients")
    expect(page.locator(".grid").last.locator("tbody tr")).to_have_count(8)
    expect(page.locator(".grid thead").last).to_contain_text("Estimate")
    expect(page.locator(".grid thead").last).not_to_contain_text("90%")
    expect(page.locator(".grid thead").last).to_contain_text("Interval: From")
    table = pl.read_csv(io.BytesIO(saved(page, "Save as CSV")))
    assert table.select("g", "confidence").unique().height == 4
    expect(page.locator(".history li")).to_have_count(1)

    page.locator(".members a").last.click()
    expect(page.locator("#report article")).to_be_visible()
    follow(page, "Change and run again")
    expect(page.locator("#run")).to_have_text("Run the batch")
    assert spec_of(page)["predictors"] == ["x"]


def batch_of(service, table, **spec):
    spec = {"kind": "fit", "dataset": service.upload(table), "response": "y", **spec}
    answer = service.http.post(
        "/v1/batches", json={"spec": spec, "by": "g"}, headers={"Prefer": "wait=60"}
    )
    return answer.json()


def test_groups_stand_side_by_side_with_their_warnings(page, embedded):
    random = np.random.default_rng(0)
    x, slope = random.normal(size=90), np.repeat([1, 2, -3], 30)
    y = slope * x + random.normal(size=90)
    gaps = pl.Series(np.where(np.arange(90) < 80, x, np.nan), nan_to_null=True)
    table = pl.DataFrame({"y": y, "x": gaps, "g": np.repeat(["east", "north", "west"], 30)})
    batch = batch_of(embedded, table, predictors=["x"])
    visit(page, embedded, batch=batch["id"])

    groups = (slice(0, 30), slice(30, 60), slice(60, 80))
    slopes = [np.polyfit(x[rows], y[rows], 1)[0] for rows in groups]
    expect(page.locator(".comparison thead th")).to_have_text(
        ["", "Term", "g east", "g north", "g west"]
    )
    cells = page.locator(".comparison td").all_inner_texts()[1:]
    assert [float(cell.split()[0]) for cell in cells] == pytest.approx(slopes, rel=0.006)
    zero, dots = page.locator(".zero").first, page.locator(".dot").all()
    places = np.array([dot.bounding_box()["x"] + 4 - zero.bounding_box()["x"] for dot in dots])
    assert places / places[2] == pytest.approx(np.array(slopes) / slopes[2], abs=0.02)
    expect(page.locator(".notes li", has_text="g west: ").filter(has_text="10")).to_have_count(1)
    assert fits_a_phone(page)

    press(page, "Delete Fit: y (g north)")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.locator(".summary")).to_have_text("3 jobs: 2 succeeded, 1 deleted.")
    expect(page.locator(".dot")).to_have_count(2)
    page.locator(".members").get_by_text("g west").click()
    expect(page.locator("#report h1")).to_contain_text("where g is west")


def test_every_stacked_column_has_a_heading_of_its_own(embedded):
    random = np.random.default_rng(0)
    x = random.normal(size=400)
    table = pl.DataFrame(
        {"y": (x + random.logistic(size=400) > 0) * 1, "x": x, "z": random.normal(size=400)}
    )
    spec = {"kind": "fit", "dataset": embedded.upload(table), "response": "y"}
    each = {"family": ["gaussian", "binomial", "gaussian"], "confidence": [0.9, 0.99]}
    body = {"spec": spec, "each": each}
    batch = embedded.http.post("/v1/batches", json=body, headers={"Prefer": "wait=60"}).json()
    path = f"/v1/batches/{batch['id']}"
    columns = embedded.http.get(f"{path}/tables/coefficients.json").json()["rows"][0]
    headings = embedded.http.get(f"{path}/headings/coefficients").json()["headings"]
    assert set(columns) - set(headings) == {"job", *each}
    assert "ratio_lower" in headings and len(set(headings.values())) == len(headings)
