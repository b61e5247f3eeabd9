"""Reports in Chromium: on a phone and a desk, in the dark and on paper."""

import base64
import io
import re
from functools import cache

import numpy as np
import polars as pl
import pytest
from PIL import Image

from modelsieve.reports.page import render_page
from tests.reports.variants import finished
from tests.support.reports import build
from tests.web.conftest import browser  # noqa: F401

PHONE, DESK = 390, 1280
LONG = "Gross domestic product at constant prices per head of population, series"


@cache
def html_of(variant):
    if variant != "long names":
        return render_page(*finished(variant))
    rng = np.random.default_rng(0)
    names = [f"{LONG} {i}" for i in range(3)] + ["公路里程(万公里)" * 4, "x" * 90]
    table = pl.DataFrame(rng.normal(size=(80, 5)), names)
    table = table.with_columns(county=rng.choice([f"{LONG} {i}" for i in range(12)], 80))
    return build({"kind": "fit", "response": names[0]}, table).page


@pytest.fixture
def show(browser):  # noqa: F811
    with browser.new_context() as context:
        tab = context.new_page()

        def show(variant, width, **media):
            tab.set_viewport_size({"width": width, "height": 800})
            tab.emulate_media(**media)
            tab.set_content(html_of(variant))
            tab.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
            return tab

        yield show


def smallest_text(image):
    """In pixels on the screen. A text is drawn at a size of 100, and scaled to its points."""
    svg = base64.b64decode(image["source"].split(",")[1]).decode()
    points = float(re.search(r'width="([\d.]+)pt"', svg)[1])
    scale = min(map(float, re.findall(r"<!-- .*? -->\s*<g [^>]*scale\(([\d.]+)", svg)))
    return 100 * scale * image["width"] / points


def lightness(element):
    pixels = np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("L"))
    return np.median(pixels), pixels.min(), pixels.max()


@pytest.mark.parametrize("width", [PHONE, 700, DESK])
@pytest.mark.parametrize("variant", ["long names", "forecast", "describe", "train"])
def test_nothing_sticks_out_and_chart_text_is_readable(show, variant, width):
    tab = show(variant, width)
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    images = tab.evaluate("[...document.images].map(i => ({source: i.currentSrc, width: i.width}))")
    assert min(map(smallest_text, images)) >= 11


@pytest.mark.parametrize("variant", ["long names", "forecast"])
def test_on_a_phone_the_first_column_stays_while_the_others_scroll(show, variant):
    frame = show(variant, PHONE).locator(".scroll").first
    first, last = (
        frame.locator("tbody td").first,
        frame.locator("tbody tr").first.locator("td").last,
    )
    before = first.bounding_box()
    assert last.bounding_box()["x"] > PHONE and before["width"] < PHONE / 2
    frame.evaluate("frame => frame.scrollLeft = frame.scrollWidth")
    after = last.bounding_box()
    assert first.bounding_box()["x"] == pytest.approx(before["x"], abs=1)
    assert before["x"] + before["width"] <= after["x"] <= PHONE - after["width"]


def test_the_dark_reaches_tables_and_charts_but_not_paper(show):
    tab = show("forecast", DESK, color_scheme="dark")
    for part in ("table", "img"):
        ground, _, ink = lightness(tab.locator(part).first)
        assert ground < 50 and ink > 180
    tab.emulate_media(media="print")
    for part in ("table:visible", "img"):
        ground, ink, _ = lightness(tab.locator(part).first)
        assert ground > 235 and ink < 90


def test_paper_cuts_off_no_column(show):
    a4 = 688
    tab = show("forecast", a4, media="print")
    rights = (
        "[...document.querySelectorAll('figure table')].map(t => t.getBoundingClientRect().right)"
    )
    assert max(tab.evaluate(rights)) <= a4
