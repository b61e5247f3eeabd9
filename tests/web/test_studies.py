"""Whole studies of times, ratings and classes, from a raw file to saved predictions."""

import io

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from tests.support.page import (
    ask,
    choose,
    error_at,
    field,
    follow,
    more_options,
    press,
    run,
    saved,
    spec_of,
    tick,
    type_in,
    upload,
    visit,
)


def trial_file(n=400):
    """Return a clinic's export, in which the drug halves a hazard of 1 in 200 days."""
    random = np.random.default_rng(0)
    arm, weight = random.choice(["drug", "placebo"], n), random.normal(70, 9, n)
    entry = random.integers(0, 20, n)
    death = entry + np.ceil(random.exponential(np.where(arm == "drug", 400, 200)))
    seen = entry + random.integers(100, 700, n)
    table = pl.DataFrame(
        {
            "patient": [f"P{i:03}" for i in range(n)],
            "arm": arm,
            "weight": weight.round(1),
            "entry": entry,
            "days": np.minimum(death, seen).astype(int),
            "fate": np.where(death <= seen, "died", "lost"),
        }
    )
    return "Trial 7, export of March\n\n" + table.write_csv(separator=";", decimal_comma=True)


def survival_study(page, service):
    upload(page, service, trial_file(), "trial.csv")
    ask(page, "fit")
    choose(page, response="days")
    page.get_by_label("Time to an event").check()
    page.get_by_label("Status", exact=True).select_option(label="fate")
    page.get_by_label("Time of entry", exact=True).select_option(label="entry")
    more_options(page)
    type_in(page, event="died")
    expect(field(page, "predictors")).to_contain_text("Now: arm, weight")
    asked, job = spec_of(page), run(page, service)
    assert job["spec"]["response"] == {"duration": "days", "status": "fate", "start": "entry"}
    assert job["result"]["coefficients"][0]["ratio"] == pytest.approx(2, rel=0.2)
    expect(page.locator(".runs").first).to_contain_text("days with fate from entry")
    follow(page, "Change and run again")
    assert spec_of(page) == asked

    visit(page, service, job=job["id"])
    follow(page, "Predict")
    page.get_by_role("combobox", name="arm").fill("placebo")
    page.get_by_role("combobox", name="weight").fill("70")
    press(page, "Add a row")
    page.get_by_role("combobox", name="arm").last.fill("drug")
    type_in(page, horizon="200")
    press(page, "Predict")
    expect(page.locator(".predictions h2")).to_have_text(
        "The probability that fate is died by time 200"
    )
    table = pl.read_csv(io.BytesIO(saved(page, "Save the predictions")))
    assert table["prediction"].to_list() == pytest.approx(1 - np.exp([-1, -0.5]), abs=0.06)
    expect(page.locator(".predictions td").first).to_have_text(f"{table['prediction'][0]:.1%}")


@pytest.mark.parametrize("width", [1280, 390])
def test_a_survival_study(page, embedded, width):
    page.set_viewport_size({"width": width, "height": 800})
    survival_study(page, embedded)
    assert page.evaluate("document.documentElement.scrollWidth") == width

    page.get_by_text("A stored table").click()
    press(page, "Predict")
    expect(page.locator("#report h1")).to_contain_text("fate = died by days = 200")
    assert pl.read_csv(io.BytesIO(saved(page, "Save the predictions"))).height == 400
    ask(page, "forecast")
    assert spec_of(page)["response"] == "days"


@pytest.fixture(scope="module")
def ratings(embedded):
    random = np.random.default_rng(0)
    x = random.normal(size=300)
    rating = np.array(["poor", "fair", "good"])[
        np.digitize(2 * x + random.logistic(size=300), [-1, 1])
    ]
    return embedded.upload(pl.DataFrame({"x": x, "rating": rating}), "ratings.csv")


def predicted_for(page, x):
    follow(page, "Predict")
    page.get_by_role("combobox", name="x").fill(x)
    press(page, "Predict")
    expect(page.locator(".predictions td").first).to_be_visible()
    headings = page.locator(".predictions thead th").all_text_contents()[1:]
    return dict(zip(headings, page.locator(".predictions td").all_text_contents(), strict=True))


def test_a_ratings_labels_are_put_in_order(page, embedded, ratings):
    visit(page, embedded, table=ratings, ask="fit")
    more_options(page)
    choose(page, response="rating", family="Ordinal: a rating")
    page.click("#run")
    expect(error_at(page, "levels")).to_contain_text("needs the order")
    expect(error_at(page, "levels")).not_to_contain_text("{")
    press(page, "Order a column's labels")
    tick(page, "levels", "poor", "fair")
    expect(field(page, "levels")).to_contain_text("poor < fair < good")
    job = run(page, embedded)
    assert job["result"]["coefficients"][0]["estimate"] == pytest.approx(2, rel=0.2)

    row = predicted_for(page, "2")
    assert list(row) == ["Likeliest", *(f"{x}probability" for x in ("poor", "fair", "good")), "x"]
    assert row["Likeliest"] == "good"
    assert float(row["goodprobability"].rstrip("%")) == pytest.approx(95, abs=3)
    table = pl.read_csv(io.BytesIO(saved(page, "Save the predictions")))
    assert f"{table['p(good)'][0]:.1%}" == row["goodprobability"]
    follow(page, "← The report")
    follow(page, "Change and run again")
    assert spec_of(page)["levels"] == {"rating": ["poor", "fair", "good"]}


def test_classes_are_selected_for_and_predicted(page, embedded, ratings):
    visit(page, embedded, table=ratings, ask="select")
    more_options(page)
    choose(page, response="rating", shapes="Only as listed")
    assert run(page, embedded)["spec"]["family"] == "multinomial"
    assert predicted_for(page, "-2")["Likeliest"] == "poor"
