"""The web page in Chromium, against a real service."""

import json
import os
import subprocess

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from modelsieve.kinds import registry
from modelsieve.reports.base import Report, Table
from modelsieve.reports.page import render_page
from tests.support.stack import Stack

HOSTILE = [
    "<img src=x onerror=alert(1)>",
    "=cmd()",
    "a\"b'c",
    "$(echo x) `echo y` \\",
    "__proto__",
    "公路里程(万公里)",
]


def field(page, name):
    return page.locator(f'[data-field="{name}"]:visible').first


def choose_example(page, dataset_id):
    page.locator(f'#examples [value="{dataset_id}"]').click()
    expect(page.locator(f'#examples [value="{dataset_id}"]')).to_have_attribute(
        "aria-pressed", "true"
    )


def choose_kind(page, name):
    page.locator(f'#kinds label:has([value="{name.replace("_", " ")}"])').click()


def upload(page, text, name="table.csv"):
    page.locator("#examples button").first.wait_for()
    page.set_input_files("#file", {"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def spec_of(page):
    return json.loads(page.input_value("#json"))


def edit_json(page, spec):
    page.get_by_text("Edit the spec as JSON").click()
    page.fill("#json", json.dumps(spec))


def run(page, service):
    """The job, once its report is on the page."""
    page.click("#run")
    expect(page.locator("#report .answer, .error:not(:empty)")).to_be_visible()
    assert page.locator(".error:not(:empty)").all_inner_texts() == []
    return job_of(page, service)


def job_of(page, service):
    return service.job({"id": page.evaluate("location.hash").removeprefix("#job=")})


def saved(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_bytes()


def run_copied_command(page, **environment):
    page.click("#copy")
    expect(page.locator("#copied")).to_have_text("Copied.")
    command = page.evaluate("navigator.clipboard.readText()")
    environment = os.environ | {"no_proxy": "127.0.0.1"} | environment
    done = subprocess.run(["sh", "-c", command], env=environment, capture_output=True, check=True)
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", registry.NAMES)
def test_every_kind_runs_from_its_form(page, embedded, name):
    analysis = registry.kind(name)
    example = analysis.spec.model_validate(analysis.example)
    page.goto(embedded.url)
    if example.dataset_id:
        choose_example(page, example.dataset_id)
    choose_kind(page, name)
    assert analysis.spec.model_validate(spec_of(page)) == example

    job = run(page, embedded)
    sentences = embedded.client.get(f"/v1/jobs/{job['id']}/summary").json()["sentences"]
    assert page.locator("#report .answer p").all_text_contents() == sentences
    images = page.locator("#report img")
    assert images.count() == len(job["charts"]) > 0
    images.evaluate_all("images => Promise.all(images.map(image => image.decode()))")

    # The stored spec has every default filled in, and the form must lose none of it.
    page.reload()
    expect(page.locator("#result")).to_be_visible()
    assert analysis.spec.model_validate(spec_of(page)) == analysis.spec.model_validate(job["spec"])


def test_hostile_names_stay_text_from_upload_to_curl(page, embedded):
    values = np.random.default_rng(0).uniform(1, 9, (len(HOSTILE), 40))
    page.goto(embedded.url)
    upload(page, pl.DataFrame(dict(zip(HOSTILE, values, strict=True))).write_csv(), "<b>'.csv")
    expect(page.locator("#dataset h3")).to_have_text("<b>'.csv 40 rows, 6 columns")
    assert page.locator("#dataset th").all_text_contents() == [f"{name}number" for name in HOSTILE]

    choose_kind(page, "fit")
    field(page, "response").get_by_role("combobox").select_option(label=HOSTILE[0])
    page.get_by_label("take its log").check()
    field(page, "predictors").get_by_role("button", name="All numeric").click()
    page.get_by_label("Kind of term").select_option("square of")
    page.get_by_label("Column of the term", exact=True).select_option(label=HOSTILE[2])
    page.get_by_role("button", name="Add term").click()
    job = run(page, embedded)
    assert job["spec"]["response"] == {"log": HOSTILE[0]}
    assert job["spec"]["predictors"] == [*HOSTILE[1:], {"power": HOSTILE[2], "degree": 2}]
    expect(page.locator("#report h1")).to_contain_text(HOSTILE[0])
    assert run_copied_command(page)["result"] == job["result"]
    assert HOSTILE[-1] in saved(page, "Save coefficients.csv").decode()


def test_labels_clusters_curves_and_gaps_are_chosen_from_the_form(page, embedded):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 200))
    outcome = np.where(x + rng.logistic(size=200) > 1, "bad", "good")
    table = pl.DataFrame({"outcome": outcome, "x": x, "z": z, "who": np.arange(200) // 4})
    page.goto(embedded.url)
    upload(page, table.with_columns(pl.when(pl.col("z") < 1).then("z")).write_csv())
    expect(page.locator("#dataset h3")).to_contain_text("200 rows")

    choose_kind(page, "fit")
    field(page, "response").get_by_role("combobox").select_option(label="outcome")
    field(page, "predictors").get_by_label("z", exact=True).check()
    page.get_by_label("Kind of term").select_option("curve in")
    page.get_by_label("Column of the term", exact=True).select_option(label="x")
    page.get_by_role("button", name="Add term").click()
    page.locator("#fields").get_by_text("More options").click()
    for name, label in {"missing": "impute", "cluster": "who", "time": "(none)"}.items():
        field(page, name).get_by_role("combobox").select_option(label=label)
    spec = run(page, embedded)["spec"]
    assert (spec["event"], spec["cluster"], spec["time"]) == ("bad", "who", False)
    assert spec["predictors"] == ["z", {"spline": "x", "df": 4}, {"missing": "z"}]

    page.reload()
    expect(field(page, "predictors")).to_contain_text("3 chosen: z, spline(x), missing(z)")


def test_a_dropped_file_can_be_read_again_reshaped_and_joined(page, embedded):
    embedded.upload(b"region,area\nNorth,7\nSouth,9\n", "areas.csv")
    page.goto(embedded.url)
    page.locator("#examples button").first.wait_for()
    files = page.evaluate_handle(
        """text => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], "yearbook.csv"));
            return transfer;
        }""",
        "Output by region\n\nregion;2020;2021\nNorth;1,5;-999\nSouth;2,5;3,5\n",
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": files})
    expect(page.locator("#dataset .notes")).to_contain_text("comma")
    expect(page.locator("#dataset td")).to_have_text(
        ["North", "1.5", "-999", "South", "2.5", "3.5"]
    )

    page.get_by_text("Read the file differently").click()
    page.locator("#reading").get_by_label("missing", exact=True).fill("-999")
    page.get_by_role("button", name="Read again").click()
    expect(page.locator("#dataset th").last).to_contain_text("1 missing")

    page.click("#reshape summary")
    page.get_by_role("button", name="Reshape").click()
    expect(page.locator("#dataset h3")).to_contain_text("4 rows, 3 columns")

    page.click("#join summary")
    field(page, "dataset").get_by_role("combobox").select_option(label="areas.csv")
    page.get_by_role("button", name="Join").click()
    expect(page.locator("#dataset th").last).to_contain_text("area")


def test_refusals_are_shown_where_they_arise(page, embedded):
    page.goto(embedded.url)
    choose_example(page, "example-wage")
    choose_kind(page, "fit")
    edit_json(page, {"kind": "fit", "dataset": "example-wage", "response": "lwagee"})
    page.click("#run")
    expect(page.locator("#analysis .error")).to_contain_text("lwagee")
    spec = {"kind": "select", "dataset": "example-wage", "response": "lwage", "search": "listed"}
    page.fill("#json", json.dumps(spec))
    page.click("#run")
    expect(page.locator("#analysis .error code")).to_have_text("listed")

    upload(page, "")
    expect(page.locator("#data .error")).not_to_be_empty()
    expect(page.locator("#dataset")).to_be_empty()
    expect(page.locator("#run")).to_be_hidden()


def test_a_long_job_shows_progress_and_is_cancelled(page, embedded):
    page.goto(embedded.url)
    choose_example(page, "example-wage")
    choose_kind(page, "stability")
    edit_json(page, spec_of(page) | {"search": "exhaustive", "replicates": 300_000})
    page.click("#run")
    expect(page.locator("#status")).to_contain_text("%")
    page.click("#cancel")
    expect(page.locator("#status")).to_have_text("Cancelled.")
    assert job_of(page, embedded)["status"] == "cancelled"


def test_nothing_overflows_a_phone(page, embedded):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(embedded.url)
    choose_example(page, "example-wage")
    choose_kind(page, "fit")
    run(page, embedded)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_saved_report_fits_the_printed_page(page, embedded):
    job = embedded.run(dict(registry.kind("fit").example))
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 within its margins
    page.goto(f"{embedded.url}/v1/jobs/{job['id']}/report")
    assert page.evaluate("document.documentElement.scrollWidth") == 688


def test_a_key_is_asked_for_and_used_everywhere(page):
    with Stack(workers=1, api_keys="the-right-key-0123") as service:
        page.goto(service.url)
        page.get_by_label("API key", exact=True).fill("a-wrong-key")
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text("refused")
        page.get_by_label("API key", exact=True).fill("the-right-key-0123")
        page.keyboard.press("Enter")

        choose_example(page, "example-wage")
        choose_kind(page, "fit")
        job = run(page, service)
        assert saved(page, "Save residuals.png").startswith(b"\x89PNG")
        assert saved(page, "All tables as Excel").startswith(b"PK")
        assert saved(page, "Save the report").startswith(b"<!doctype html>")
        assert "the-right-key" not in page.content()
        again = run_copied_command(page, MODELSIEVE_API_KEY="the-right-key-0123")
        assert again["result"] == job["result"]


def test_a_table_of_long_numbers_is_not_clipped(page):
    frame = pl.DataFrame({f"value_{j}": [232_185_111, 9_329_470] for j in range(14)})
    report = Report("", list, {"rows": Table("", lambda: frame)}, {})
    page.set_content(render_page(report, spec={}, warnings=[], dataset_name=None, dataset_notes=[]))
    hidden = "blocks => blocks.map(block => block.scrollWidth - block.clientWidth)"
    assert page.locator(".scroll").evaluate_all(hidden) == [0, 0]
