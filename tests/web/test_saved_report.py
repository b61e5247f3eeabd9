"""A saved report in Chromium."""

import polars as pl

from modelsieve.kinds import registry
from modelsieve.reports.base import Report, Table
from modelsieve.reports.page import render_page


def test_a_saved_report_fits_the_printed_page(page, embedded):
    job = embedded.run(dict(registry.kind("fit").example))
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 within its margins
    page.goto(f"{embedded.url}/v1/jobs/{job['id']}/report")
    assert page.evaluate("document.documentElement.scrollWidth") == 688


def test_a_table_of_long_numbers_is_not_clipped(page):
    frame = pl.DataFrame({f"value_{j}": [232_185_111, 9_329_470] for j in range(14)})
    report = Report("", list, {"rows": Table("", lambda: frame)}, {})
    page.set_content(render_page(report, spec={}, warnings=[], dataset_name=None, dataset_notes=[]))
    hidden = "blocks => blocks.map(block => block.scrollWidth - block.clientWidth)"
    assert page.locator(".scroll").evaluate_all(hidden) == [0, 0]
