"""A form runs what it shows, and says plainly what it cannot run."""

import json

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from modelsieve import load_model
from modelsieve.kinds import registry
from tests.support.page import (
    add_term,
    ask,
    choose,
    error_at,
    field,
    follow,
    more_options,
    open_example,
    place_of,
    press,
    run,
    run_copied_command,
    saved,
    spec_of,
    submit,
    tick,
    type_in,
    upload,
    visit,
)

HOSTILE = [
    "<img src=x onerror=alert(1)>",
    "=cmd()",
    "a\"b'c",
    "$(echo x) `echo y` \\",
    "__proto__",
    "公路里程(万公里)",
]


@pytest.fixture(scope="module")
def chicks(embedded):
    rng = np.random.default_rng(0)
    time, diet, z = np.tile(np.arange(5), 40), np.arange(200) // 50 + 1, rng.normal(size=200)
    table = {
        "weight": 40 + time * diet + rng.normal(size=200),
        "time": time,
        "diet": diet,
        "chick": np.arange(200) // 5,
        "z": pl.Series(np.where(z < 1, z, np.nan), nan_to_null=True),
        "health": np.where(z + rng.logistic(size=200) > 1, "bad", "good"),
    }
    return embedded.upload(pl.DataFrame(table), "chicks.csv")


@pytest.mark.parametrize("name", registry.NAMES)
def test_every_kind_runs_from_its_form_and_shows_every_option(page, embedded, name):
    kind = registry.kind(name)
    example = kind.spec.model_validate(kind.example)
    visit(page, embedded, table=example.dataset_id or "none", ask=name)
    press(page, "Fill in the example")
    assert kind.spec.model_validate(spec_of(page)) == example
    rows = page.locator("[data-field]").evaluate_all("rows => rows.map(row => row.dataset.field)")
    options = {field.alias or name for name, field in kind.spec.model_fields.items()}
    assert options - {"kind", "dataset", "response_models"} <= set(rows)

    job = run(page, embedded)
    sentences = embedded.client.get(f"/v1/jobs/{job['id']}/summary").json()["sentences"]
    expect(page.locator("#report article")).to_contain_text(sentences[0].partition("`")[0])
    assert page.locator("#report [part=save]").count() == 2 * len(job["charts"] + job["tables"])
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    follow(page, "Change and run again")
    assert spec_of(page) == job["request"]
    more_options(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    # A spec with every default filled in, as an older job has, loses nothing in the form.
    page.get_by_text("As JSON, and with curl").click()
    page.get_by_label("The spec as JSON").fill(json.dumps(job["spec"]))
    press(page, "Put it in the form")
    assert kind.spec.model_validate(spec_of(page)) == kind.spec.model_validate(job["spec"])


def test_a_formula_replaces_the_columns_and_its_model_is_saved(page, embedded, tmp_path):
    visit(page, embedded, table="example-wage", ask="fit")
    choose(page, response="wage")
    page.locator(".segments").get_by_text("Formula", exact=True).click()
    type_in(page, formula="log(wage) ~ educ * blak")
    page.click("#run")
    expect(error_at(page, "formula")).to_contain_text("character 20: there is no column 'blak'")
    type_in(page, formula="log(wage) ~ educ * black")
    job = run(page, embedded)
    assert job["spec"]["response"] == {"log": "wage"}
    expect(page.locator("#report .formula")).to_have_text("log(wage) ~ educ + black + educ:black")
    (tmp_path / "m").write_bytes(saved(page, "Save the model"))
    assert load_model(tmp_path / "m").spec["predictors"] == job["spec"]["predictors"]
    follow(page, "Change and run again")
    assert spec_of(page) == job["request"]


def test_hostile_names_stay_text_from_upload_to_curl(page, embedded):
    values = np.random.default_rng(0).uniform(1, 9, (len(HOSTILE), 40))
    table = pl.DataFrame(dict(zip(HOSTILE, values, strict=True)))
    upload(page, embedded, table.write_csv(), "<b>'.csv")
    expect(page.locator("h1")).to_have_text("<b>'.csv")
    assert page.locator("thead th").all_text_contents()[1:] == [f"{x}number" for x in HOSTILE]

    ask(page, "fit")
    choose(page, response=HOSTILE[0])
    page.get_by_label("Take its log").check()
    tick(page, "predictors", *HOSTILE[1:])
    add_term(page, "Power", HOSTILE[2])
    copied = run_copied_command(page)
    job = run(page, embedded)
    assert job["spec"]["response"] == {"log": HOSTILE[0]}
    assert job["spec"]["predictors"] == [*HOSTILE[1:], {"power": HOSTILE[2], "degree": 2}]
    assert copied["result"] == job["result"]
    expect(page.locator(".runs").first).to_contain_text(HOSTILE[0])
    assert HOSTILE[-1] in saved(page, "Save coefficients.csv").decode()

    follow(page, "Predict")
    press(page, "Predict")
    expect(page.locator(".predictions thead")).to_contain_text("__proto__")
    assert "–" not in page.locator(".predictions tbody").inner_text()


def test_interactions_build_on_the_terms_already_made(page, embedded, chicks):
    visit(page, embedded, table=chicks, ask="fit")
    choose(page, response="weight")
    tick(page, "predictors", "time", "diet")
    expect(field(page, "predictors").get_by_label("weight", exact=True)).to_have_count(0)
    add_term(page, "Categories", "diet")
    add_term(page, "Interaction", "diet (categories)", "time")
    diet = {"factor": "diet"}
    assert spec_of(page)["predictors"] == ["time", diet, {"interact": [diet, "time"]}]
    assert "diet" not in page.get_by_label("First term").locator("option").all_inner_texts()

    tick(page, "predictors", "diet")
    assert spec_of(page)["predictors"] == ["time", "diet", {"interact": ["diet", "time"]}]


def test_families_gaps_curves_and_related_rows_are_chosen_from_the_form(page, embedded, chicks):
    visit(page, embedded, table=chicks, ask="fit")
    choose(page, response="health")
    tick(page, "predictors", "z")
    add_term(page, "Smooth curve", "weight")
    add_term(page, "Whether it is missing", "z")
    more_options(page)
    choose(page, family="Poisson: a count, or an amount with zeros", exposure="time")
    choose(page, family="Binomial: yes or no, or a share", link="Probit", missing="Fill them in")
    choose(page, cluster="chick", time="None: rows have no order")
    type_in(page, event="good")
    tick(page, "absorb", "diet")
    assert spec_of(page) == {
        "kind": "fit",
        "dataset": chicks,
        "response": "health",
        "predictors": ["z", {"spline": "weight", "df": 4}, {"missing": "z"}],
        **{"family": "binomial", "link": "probit", "event": "good", "missing": "impute"},
        **{"cluster": "chick", "time": False, "absorb": ["diet"]},
    }


def test_choices_follow_from_kind_to_kind_and_no_old_draft_returns(page, embedded):
    open_example(page, embedded, "example-wage", "select")
    ask(page, "stability")
    assert "search" not in spec_of(page)

    ask(page, "select")
    more_options(page)
    tick(page, "predictors", "IQ")
    tick(page, "keep", "educ")
    choose(page, weights="sibs")
    chosen = spec_of(page)
    ask(page, "stability")
    assert spec_of(page) == chosen | {"kind": "stability"}
    expect(field(page, "weights")).to_be_visible()

    open_example(page, embedded, "example-states", "index")
    ask(page, "screen")
    assert spec_of(page)["lower_is_better"] == ["unemp"]
    assert "method" not in spec_of(page)


def test_a_form_on_an_example_table_opens_empty(page, embedded):
    visit(page, embedded, table="example-wage", ask="select")
    assert spec_of(page) == {"kind": "select", "dataset": "example-wage"}


def test_a_reload_turns_no_default_into_a_choice(page, embedded):
    visit(page, embedded, table="none", ask="simulate_functional")
    press(page, "Clear")
    choose(page, model="Model 1")
    type_in(page, replicates="1", n="60")
    press(field(page, "methods"), "None")
    tick(page, "methods", "FAM: a functional additive model of every component")
    assert submit(page, embedded)["spec"]["design"]["sigma"] == 0.48
    page.reload()
    follow(page, "Change and run again")
    choose(page, model="Model 2")
    page.reload()
    assert submit(page, embedded)["spec"]["design"]["sigma"] == 0.85


def test_a_curves_columns_keep_the_tables_order(page, embedded):
    visit(page, embedded, table="example-meats", ask="fpca")
    press(page, "Clear")
    boxes = field(page, "columns").get_by_role("checkbox")
    boxes.nth(10).click()
    boxes.nth(14).click(modifiers=["Shift"])
    columns = spec_of(page)["curves"]["columns"]
    boxes.nth(11).click()
    assert len(spec_of(page)["curves"]["columns"]) == 4
    boxes.nth(11).click()
    assert spec_of(page)["curves"]["columns"] == columns == sorted(columns)

    page.get_by_text("A row per reading").click()
    assert spec_of(page)["curves"] == {}


def test_suggested_columns_are_the_services_own(page, embedded):
    visit(page, embedded, table="example-wage", ask="fit")
    press(page, "Clear")
    choose(page, response="lwage")
    expect(field(page, "predictors")).to_contain_text("Now: hours, IQ")
    tick(page, "predictors")
    press(page, "Suggested")
    expect(page.get_by_role("checkbox", name="hours", exact=True)).to_be_checked()
    assert "wage" not in spec_of(page)["predictors"]

    visit(page, embedded, table="example-states", ask="index")
    press(page, "Clear")
    tick(page, "indicators")
    press(page, "Suggested")
    expect(field(page, "indicators").get_by_label("gsp")).to_be_checked()
    assert "year" not in spec_of(page)["indicators"]


def test_nothing_ticked_never_means_everything(page, embedded):
    open_example(page, embedded, "example-wage", "fit")
    press(field(page, "predictors"), "None")
    assert [c["name"] for c in run(page, embedded)["result"]["coefficients"]] == ["intercept"]

    visit(page, embedded, table="none", ask="simulate_functional")
    press(field(page, "methods"), "None")
    page.click("#run")
    expect(error_at(page, "methods")).to_have_text("Give at least 1.")


def test_own_weights_are_typed_in(page, embedded):
    visit(page, embedded, table="example-states", ask="index")
    press(page, "Clear")
    tick(page, "indicators", "gsp", "emp")
    choose(page, method="My own weights")
    field(page, "weights").get_by_label("gsp").fill("1,5")
    field(page, "weights").get_by_label("emp").fill(".5")
    weights = run(page, embedded)["result"]["weights"]
    assert weights == pytest.approx({"gsp": 0.75, "emp": 0.25})


def test_errors_stand_at_their_fields_in_plain_words(page, embedded):
    visit(page, embedded, table="none", ask="simulate_linear")
    press(page, "Clear")
    type_in(page, coefficients=".5, x")
    page.click("#run")
    expect(error_at(page, "coefficients")).to_have_text("“x” is not a number.")

    type_in(page, coefficients=".5, 0, 1", n="2", replicates="20,000")
    assert (spec_of(page)["design"]["coefficients"], spec_of(page)["replicates"]) == (
        [0.5, 0, 1],
        20_000,
    )
    page.click("#run")
    expect(error_at(page, "n")).to_have_text("This must be at least 3.")
    expect(field(page, "n").locator("input")).to_be_focused()
    expect(error_at(page, "coefficients")).to_be_empty()

    open_example(page, embedded, "example-wage", "select")
    choose(page, search="Only the models listed")
    page.click("#run")
    expect(page.locator(".error:not(:empty)")).to_contain_text("Only the models listed")
    assert "ask" in place_of(page)
    choose(page, search="Automatic")
    expect(page.locator(".error:not(:empty)")).to_have_count(0)


def test_a_reference_can_be_a_cost_and_a_tick_goes_with_its_indicator(page, embedded):
    visit(page, embedded, table="example-states", ask="screen")
    tick(page, "references", "unemp")
    tick(page, "lower_is_better", "unemp")
    tick(page, "indicators", "gsp", "emp", "pc")
    tick(page, "lower_is_better", "pc")
    assert set(spec_of(page)["lower_is_better"]) == {"unemp", "pc"}
    tick(page, "indicators", "pc")
    assert run(page, embedded)["result"]["reversed"] == ["unemp"]


def test_a_confidence_level_of_90_is_90_percent(page, embedded):
    open_example(page, embedded, "example-wage", "fit")
    more_options(page)
    type_in(page, confidence="90")
    assert spec_of(page)["confidence"] == 0.9


def test_a_baseline_excluded_columns_and_a_surveys_design_are_chosen(page, embedded, chicks):
    visit(page, embedded, table=chicks, ask="fit")
    choose(page, response="weight")
    more_options(page)
    tick(page, "exclude", "z", "chick")
    expect(field(page, "predictors")).to_contain_text("Now: time, diet, health")

    tick(page, "predictors", "time")
    add_term(page, "Categories", "diet")
    field(page, "predictors").get_by_role("combobox", name="Baseline").fill("3")
    press(page, "Add term")
    choose(page, weights="chick", strata="health")
    assert "exclude" not in spec_of(page)
    choose(page, weight_type="A survey's sampling weights")
    job = run(page, embedded)
    assert job["request"]["predictors"] == ["time", {"factor": "diet", "baseline": 3}]
    assert (job["spec"]["strata"], job["spec"]["weight_type"]) == ("health", "sampling")


def test_a_refusal_that_asks_is_answered_with_a_button(page, embedded, chicks):
    visit(page, embedded, table=chicks, ask="fit")
    more_options(page)
    choose(page, response="health", weights="diet")
    tick(page, "predictors", "time")
    page.click("#run")
    press(error_at(page, "weight_type"), "The weights are: Counts of identical rows")
    expect(page.locator(".runs .settings").first).to_contain_text("Counts of identical rows")


NUMBERS = [
    (".5", {}, 0.5),
    ("−1e-3", {}, -0.001),
    ("20,000", {}, 20_000),
    ("20 000", {}, 20_000),
    ("1,234.5", {}, 1234.5),
    ("1.234,5", {}, 1234.5),
    ("0,95", {}, 0.95),
    ("95%", {}, 0.95),
    ("1.500", {}, 1.5),
    ("1,500", {"type": "integer"}, 1500),
    ("1,500", {"maximum": 10}, 1.5),
    ("1,500", {}, "could mean 1500 or 1.5"),
    ("20.000", {"type": "integer"}, "could mean 20 or 20000"),
    ("0x10", {}, "not a number"),
    ("1,2,3", {}, "not a number"),
]
LISTS = [
    (".5, 0, 1", [0.5, 0, 1]),
    ("1,2,3", [1, 2, 3]),
    ("[1 2  3]", [1, 2, 3]),
    ("0.5,1", [0.5, 1]),
    ("0,5; 1,5", [0.5, 1.5]),
    ("1,000, 2,000", [1000, 2000]),
    ("100,200", "one number or several"),
    ("0,5 1,5", "one number or several"),
]


def test_numbers_are_read_as_people_type_them(page, embedded):
    visit(page, embedded)
    script = """async ([name, text, range]) => {
        const numbers = await import("./static/forms/numbers.js");
        try { return numbers[name](text, range); } catch ({ message }) { return message; }
    }"""
    cases = [("parseNumber", *case) for case in NUMBERS]
    for *call, expected in cases + [("parseNumbers", text, {}, out) for text, out in LISTS]:
        found = page.evaluate(script, call)
        assert expected in str(found) if isinstance(expected, str) else found == expected, call


def test_run_is_a_few_tabs_away_and_enter_in_a_filter_sends_nothing(page, embedded):
    visit(page, embedded, table="example-meats", ask="fit")
    choose(page, response="fat")
    tick(page, "predictors")
    page.get_by_label("Filter").first.fill("x_00")
    page.keyboard.press("Enter")
    for key in ("Space", "ArrowRight", "Space"):
        page.keyboard.press(key)
    assert spec_of(page)["predictors"] == ["x_001", "x_002"]
    assert "ask" in place_of(page)

    page.reload()
    expect(page.locator("h1")).to_be_focused()
    tabs = 0
    while page.evaluate("document.activeElement.id") != "run":
        page.keyboard.press("Tab")
        assert (tabs := tabs + 1) <= 12
    field(page, "response").get_by_role("combobox").press("Control+Enter")
    expect(page.locator("#report article")).to_be_visible()


def test_the_page_follows_the_systems_dark_mode(page, embedded):
    visit(page, embedded, table="example-wage")
    script = """() => ["backgroundColor", "color"].map(
        part => +getComputedStyle(document.querySelector("main"))[part].match(/\\d+/)[0])"""
    ground, ink = page.evaluate(script)
    assert ground > 200 > 60 > ink
    page.emulate_media(color_scheme="dark")
    ground, ink = page.evaluate(script)
    assert ink > 200 > 60 > ground


def test_a_wide_table_lists_its_columns_only_where_they_are_looked_at(page, embedded):
    wide = pl.DataFrame(np.random.default_rng(0).normal(size=(20, 1000)))
    visit(page, embedded, table=embedded.upload(wide, "wide.csv"), ask="fit")
    assert page.locator("option").count() < 300
    field(page, "response").get_by_role("combobox").focus()
    choose(page, response="column_999")
    tick(page, "predictors", "column_0")
    last = field(page, "predictors").get_by_role("checkbox", name="column_9", exact=True)
    last.click(modifiers=["Shift"])
    chosen = {"response": "column_999", "predictors": wide.columns[:10]}
    assert chosen.items() <= spec_of(page).items()

    page.reload()
    expect(field(page, "response").get_by_role("combobox")).to_have_value("column_999")
    assert chosen.items() <= spec_of(page).items()
    field(page, "response").get_by_role("combobox").press("ArrowUp")
    assert spec_of(page)["response"] == "column_998"


def test_shift_click_reaches_the_last_of_many_columns(page, embedded):
    wide = pl.DataFrame(np.random.default_rng(0).normal(size=(20, 401)))
    visit(page, embedded, table=embedded.upload(wide, "spectra.csv"), ask="fpca")
    row = field(page, "columns")
    tick(page, "columns", "column_1")
    row.locator(".chips").evaluate("list => list.scrollTop = list.scrollHeight")
    expect(row.get_by_role("checkbox")).to_have_count(401)
    row.get_by_role("checkbox").last.click(modifiers=["Shift"])
    assert spec_of(page)["curves"]["columns"] == wide.columns[1:]

    row.get_by_label("Filter").fill("column_35")
    row.get_by_role("checkbox").last.click(modifiers=["Shift"])
    assert spec_of(page)["curves"]["columns"] == wide.columns[1:359]


def test_a_cluster_follows_from_select_to_fit_and_takes_a_second(page, embedded):
    visit(page, embedded, table="example-states", ask="select")
    more_options(page)
    choose(page, response="gsp", cluster="state")
    tick(page, "predictors", "emp")
    ask(page, "fit")
    assert spec_of(page)["cluster"] == "state"
    field(page, "cluster").get_by_role("combobox").last.select_option(label="year")
    assert run(page, embedded)["spec"]["cluster"] == ["state", "year"]
    expect(page.locator(".runs .settings").first).to_contain_text("state, year")
    follow(page, "Change and run again")
    assert spec_of(page)["cluster"] == ["state", "year"]
