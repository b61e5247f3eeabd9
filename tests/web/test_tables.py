"""A table has the rows that were asked for, and none is lost on the way."""

import os

import polars as pl
import xlsxwriter
from playwright.sync_api import expect

from tests.support.page import (
    choose,
    choose_file,
    drag,
    error_at,
    field,
    follow,
    more_options,
    place_of,
    press,
    spec_of,
    tick,
    type_in,
    upload,
    visit,
)


def stored(service, id):
    return service.http.get(f"/v1/datasets/{id}").status_code == 200


def filter_on(page, column):
    press(page, "Filter")
    choose(page, column=column)


def test_all_values_but_one_of_many_are_kept(page, embedded):
    firms = [f"firm {i:04}" for i in range(1500)]
    visit(
        page, embedded, table=embedded.upload(pl.DataFrame({"firm": firms * 2, "x": range(3000)}))
    )
    filter_on(page, "firm")
    press(field(page, "in"), "All")
    field(page, "in").get_by_label("Filter").fill("1499")
    tick(page, "in", "firm 1499")
    press(page, "Make the new table")
    expect(page.locator(".heading")).to_contain_text("2,998 rows")


def test_a_percentage_is_read_as_its_column_was(page, embedded):
    upload(page, embedded, "id;rate;share\na;12,5%;0,1\nb;7,5%;0,2\nc;20%;0,3\nd;0,5%;0,4\n")
    filter_on(page, "share")
    page.get_by_text("A range").click()
    type_in(page, lower="10%")
    press(page, "Make the new table")
    expect(error_at(page, "lower")).to_contain_text("could mean 10 or 0.1")
    type_in(page, lower="")
    press(page, "Make the new table")
    expect(error_at(page, "where").locator("q").last).to_have_text("To")

    # The second time, the table is one that was made from the file's.
    for lower, rows in (("10%", "2 rows"), ("15 %", "1 row,")):
        choose(page, column="rate")
        page.get_by_text("A range").click()
        type_in(page, lower=lower)
        press(page, "Make the new table")
        expect(page.locator(".heading")).to_contain_text(rows)
        expect(page.get_by_role("button", name="Read differently")).to_have_count(0)
        press(page, "Filter")


def readings(odd):
    return "x,y\n" + "".join(f"{i},{i + 0.5}\n" for i in range(60)) + f"60,{odd}\n61,77\n"


def test_a_corrected_file_is_read_with_the_options_set_after_its_refusal(page, embedded, tmp_path):
    (path := tmp_path / "broken.csv").write_text(readings("oops"))
    visit(page, embedded)
    drag(page, path)
    expect(page.locator(".upload")).to_contain_text("'oops'")
    expect(page.locator(".upload")).not_to_contain_text("missing=")
    more_options(page)
    type_in(page, missing="77")
    path.write_text(readings(60.5) + "62,1\n")
    os.utime(path, (0, path.stat().st_mtime + 10))
    press(page, "Read again")
    expect(page.locator(".upload")).to_contain_text("has changed since you chose it")
    drag(page, path)
    expect(page.locator("thead th").last).to_contain_text("1 missing")


def test_each_refusal_of_a_file_offers_its_remedies_as_buttons(page, embedded):
    days = pl.Series("day", ["01/02/2024", "03/04/2024"] * 31)
    table = pl.read_csv(readings("oops").encode(), infer_schema=False).with_columns(days)
    visit(page, embedded)
    choose_file(page, table.write_csv())
    press(page, "Values that mean missing: oops")
    expect(error_at(page, "date_order")).to_contain_text("day or the month first")
    expect(page.locator(".upload")).not_to_contain_text("=dmy")
    press(page, "Order in dates: Day first")
    expect(page.locator(".grid td").nth(2)).to_have_text("2024-02-01")
    expect(page.locator("thead")).to_contain_text("1 missing")


def test_a_sheet_is_read_again_as_before_and_keeps_its_runs(page, embedded, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        for name in ("Sales", "Costs"):
            pl.DataFrame({name: [1, 2, 77], "b": [4, 5, 7]}).write_excel(book, name)
    visit(page, embedded)
    drag(page, path)
    press(page, "Read differently")
    sales = place_of(page)["table"]
    choose(page, sheet="Costs")
    press(page, "Read again")
    expect(page.locator("h1")).to_have_text("book.xlsx (Costs)")
    costs = place_of(page)["table"]
    job = embedded.run({"kind": "describe", "dataset": costs})

    page.reload()
    press(page, "Read differently")
    expect(field(page, "sheet").get_by_role("combobox")).to_have_value("Costs")
    drag(page, path)
    expect(page.locator(".fate")).to_contain_text("replaces this table")
    more_options(page)
    type_in(page, missing="77")
    press(page, "Read again")
    expect(page.locator("thead th").nth(1)).to_have_text("Costsnumber, 1 missing")
    assert stored(embedded, sales) and not stored(embedded, costs)

    latest = place_of(page)["table"]
    page.locator(".history").get_by_text("On an earlier reading").click()
    assert place_of(page) == {"job": job["id"]}
    follow(page, "Change and run again")
    assert spec_of(page)["dataset"] == latest


def test_another_file_never_replaces_a_table(page, embedded):
    first = upload(page, embedded, "a,b\n1,2\n", "first.csv")
    press(page, "Read differently")
    choose_file(page, "c,d\n3,4\n", "second.csv")
    press(page, "Read again")
    expect(page.locator("h1")).to_have_text("second.csv")
    assert stored(embedded, first)


def test_several_dropped_files_are_all_read(page, embedded, tmp_path):
    texts = {"one.csv": "a,b\n1,2\n", "empty.csv": "\n", "two.csv": "c,d\n3,4\n"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    visit(page, embedded)
    drag(page, *(tmp_path / name for name in texts))
    fates = ["one.csv is ready", "empty.csv was not read", "two.csv is ready"]
    expect(page.locator(".upload h2")).to_have_text(fates)
    page.locator(".upload").get_by_role("link", name="two.csv").click()
    expect(page.locator(".grid td")).to_have_text(["3", "4"])


def test_an_upload_goes_on_when_the_page_moves_on(page, embedded):
    held = []
    page.route("**/v1/datasets?name=*", lambda route: held.append(route))
    visit(page, embedded)
    choose_file(page, "a,b\n1,2\n", "slow.csv")
    page.locator(".examples a").first.click()
    expect(page.locator(".grid")).to_be_visible()
    expect(page.locator("#tray")).to_contain_text("Reading slow.csv")
    held[0].continue_()
    expect(page.locator("#tray")).to_contain_text("slow.csv is ready")
    assert place_of(page)["table"].startswith("example-")
    page.locator("#tray a").click()
    expect(page.locator(".grid td")).to_have_text(["1", "2"])


def test_a_join_offers_keys_that_differ_in_name(page, embedded):
    rows = "North,2020,1\nNorth,2021,2\nSouth,2020,3\nSouth,2021,4\n"
    embedded.upload(f"Province,year,staff\n{rows.replace(',3', ',30')}".encode(), "staff.csv")
    upload(page, embedded, f"Region,year,output\n{rows}")
    press(page, "Join")
    choose(page, dataset="staff.csv")
    press(page, "Make the new table")
    press(page, "Match on: Region, year; Match in the other table on: Province, year")
    expect(page.locator(".grid tbody tr").nth(2).locator("td")).to_have_text(
        ["South", "2020", "3", "30"]
    )


def test_a_forecast_of_a_yearbook_leads_to_reshape(page, embedded):
    years = {str(year): [year - 2000.5, 2.5] for year in range(2010, 2024)}
    table = embedded.upload(pl.DataFrame({"region": ["North", "South"], **years}))
    visit(page, embedded, table=table, ask="forecast")
    choose(page, response="2023", period="2010")
    page.click("#run")
    expect(error_at(page, "period")).to_contain_text("a column for each")
    expect(error_at(page, "period")).not_to_contain_text("POST")
    follow(page, "Reshape the table")
    press(page, "Make the new table")
    expect(page.locator(".heading")).to_contain_text("28 rows, 3 columns")
