import io
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image

from modelsieve.reports import charts
from modelsieve.reports.base import Chart
from modelsieve.reports.charts.style import PHONE_WIDTH, WIDTH
from modelsieve.reports.images import render_at_widths, render_chart
from modelsieve.words import text_width
from tests.support.reports import drawn_text

NAMES = ["_hidden", r"$\frac{$", "<script>", "公路里程(万公里)", 'a"b']
VALUES = [3.0, 1.0, None, -2.0, 5.0]

DRAWINGS = {
    "bars": lambda f, names, v: charts.bars(f, names, v, errors=v),
    "grouped bars": lambda f, names, v: charts.bars(f, ["a"], dict.fromkeys(names, v[:1])),
    "intervals": lambda f, names, v: charts.intervals(f, names, v, v, v),
    "boxes": lambda f, names, v: charts.boxes(f, names, [charts.Box.of(v) for _ in names]),
    "heatmap": lambda f, names, v: charts.heatmap(f, [v for _ in names], names, names),
    "lines": lambda f, names, v: charts.lines(f, range(len(v)), dict.fromkeys(names, v)),
    "panels": lambda f, names, v: charts.panels(f, names),
}


def text_of(draw):
    return drawn_text(Chart("A chart", draw))


def pixels(draw):
    png = render_chart(Chart("A chart", draw), "png")
    return np.asarray(Image.open(io.BytesIO(png)).convert("L"))


@pytest.mark.parametrize("kind", DRAWINGS)
def test_users_text_is_drawn_as_it_stands(kind):
    assert set(NAMES) <= set(text_of(lambda figure: DRAWINGS[kind](figure, NAMES, VALUES)))


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize("kind", DRAWINGS)
@pytest.mark.parametrize("values", [[], [None, None], [1e308, -1e308], [0.0]], ids=str)
def test_values_that_cannot_be_drawn_still_give_a_chart(kind, values):
    assert text_of(lambda figure: DRAWINGS[kind](figure, NAMES[: len(values)], values))


def test_each_chinese_character_has_its_own_shape():
    # A missing glyph is the same box for every character of a script.
    first, second = (pixels(lambda f, text=text: charts.message(f, text)) for text in "公路")
    assert (first != second).any()
    svg = render_chart(Chart("", lambda figure: charts.message(figure, "公")), "svg")
    assert b"NotoSansCJK" in svg
    assert b"<text" not in svg


def test_bars_keep_the_largest_and_say_so():
    names = [f"x{i}" for i in range(100)]
    text = text_of(lambda figure: charts.bars(figure, names, -np.arange(100), limit=3))
    assert [word for word in text if word in names] == ["x99", "x98", "x97"]
    assert "The largest 3 of 100 are shown." in text


def test_a_million_points_stay_light_and_keep_their_outlier():
    x, y = np.random.default_rng(0).normal(size=(2, 1_000_000))
    x[17], y[17] = 1.5, 40
    assert len(render_chart(Chart("", lambda f: charts.scatter(f, x, y)), "svg")) < 300_000
    drawn = np.vstack([line.get_xydata() for line in charts.scatter(Figure(), x, y).lines])
    assert [1.5, 40] in drawn.tolist()


def test_a_box_has_tukeys_numbers():
    box = charts.Box.of([None, -9, 2, 3, 4, 5, 6, 7, 12, 14])
    assert [box.low, box.q1, box.median, box.q3, box.high] == [2, 3, 5, 7, 12]
    assert sorted(box.outliers) == [-9, 14]
    half = 1.57 * (7 - 3) / 9**0.5
    assert box.notch == pytest.approx((5 - half, 5 + half))


def test_axes_are_labelled_plainly():
    assert "0.01" in text_of(lambda f: charts.line(f, [1e-3, 10], [1, 2], log_x=True))
    years = text_of(lambda f: charts.line(f, [2019, 2020, 2021], [10, 20, 30]))
    assert years[-3:] == ["2019", "2020", "2021"]
    days = [date(2020, 1, 1), date(2024, 1, 1)]
    assert "2022" in text_of(lambda f: charts.line(f, days, [1, 2], lower=[0, 1], upper=[2, 3]))


@given(st.text(max_size=200), st.integers(4, 60))
def test_a_short_label_is_printable_and_fits(label, width):
    text = charts.short(label, width)
    assert text.isprintable()
    assert text_width(text) <= width


def test_long_labels_that_differ_at_the_end_stay_apart():
    stem = "gross domestic product at constant prices per head, "
    assert charts.short(stem + "2019") != charts.short(stem + "2020")


def test_threads_draw_what_one_thread_draws():
    all_charts = [Chart(kind, lambda f, d=d: d(f, NAMES, VALUES)) for kind, d in DRAWINGS.items()]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda chart: render_chart(chart, "svg"), all_charts))
    assert together == [render_chart(chart, "svg") for chart in all_charts]


def test_importing_the_reports_does_not_import_matplotlib():
    program = (
        "import importlib, pkgutil, sys, modelsieve.reports as reports\n"
        "for module in pkgutil.iter_modules(reports.__path__, 'modelsieve.reports.'):\n"
        "    importlib.import_module(module.name)\n"
        "sys.exit('matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("inches", [PHONE_WIDTH, WIDTH])
@pytest.mark.parametrize("kind", DRAWINGS)
@pytest.mark.parametrize(("count", "length"), [(3, 2), (5, 90), (30, 25), (150, 12)])
def test_no_label_is_cut_off_or_written_over(monkeypatch, kind, inches, count, length):
    from modelsieve.reports.charts import lettering

    boxes, write = [], lettering.Lettering.write

    def record(self, text, x, y, align=0.5, *, size=8.5, upright=False, **rest):
        along, across = lettering.width(text, size), 0.9 * size
        wide, high = (across, along) if upright else (along, across)
        left = x - (across / 2 if upright else align * along)
        top = y - ((1 - align) * along if upright else across / 2)
        boxes.append((left, top, left + wide, top + high))
        write(self, text, x, y, align, size=size, upright=upright, **rest)

    monkeypatch.setattr(lettering.Lettering, "write", record)
    names = [f"{i} {'Wide words 公路 ' * 9}"[:length] for i in range(count)]
    values = list(np.random.default_rng(0).normal(size=count) * 1e5)
    (svg,) = render_at_widths(
        Chart("", lambda f: DRAWINGS[kind](f, names, values)), "svg", [inches]
    )
    height = float(re.search(rb'height="([\d.]+)pt"', svg)[1])
    left, top, right, bottom = np.array(boxes).T
    assert min(left.min(), top.min()) >= 0 and right.max() <= 72 * inches and bottom.max() <= height
    overlaps = (left[:, None] < right) & (top[:, None] < bottom)
    assert not np.triu(overlaps & overlaps.T, 1).any()


@pytest.mark.parametrize(
    ("ends", "tick"),
    [
        ((0, 3e6), "1,000,000"),
        ((0, 4e-7), "1e−7"),
        ((1e6, 1e6 + 1), "1,000,000.2"),
        ((-1, 1), "0.0"),
    ],
)
def test_ticks_are_written_in_full(ends, tick):
    assert tick in text_of(lambda figure: charts.line(figure, [0.5, 1.5], ends))
