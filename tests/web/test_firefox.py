"""The page's main path in Firefox."""

import io
import shutil

import polars as pl
import pytest

from tests.support.firefox import running, text_once_written


@pytest.fixture
def firefox(tmp_path):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("firefox is not on PATH")
    with running(program, tmp_path) as browser:
        yield browser


def test_a_file_is_uploaded_fitted_and_predicted_from(firefox, embedded, tmp_path):
    lines = "".join(f"{2 * i + (-1) ** (i // 2) / 10},{i}\n" for i in range(40))
    (path := tmp_path / "line.csv").write_text(f"y,x\n{lines}")
    firefox.send("Navigate", url=embedded.url)
    firefox.type("//input[@type='file']", path)
    firefox.click("//a[.='Ask a question']")
    firefox.click("//a[@data-kind='fit']")
    firefox.click("//*[@data-field='response']//option[.='y']")
    firefox.find("//p[.='Now: x']")
    firefox.click("//button[@id='run']")

    firefox.find("//*[@id='report']")
    script = "return document.getElementById('report').shadowRoot.textContent"
    assert "Coefficients" in firefox.send("ExecuteScript", script=script, args=[])

    firefox.click("//a[.='Predict']")
    firefox.type("//input[@aria-label='x']", "50")
    firefox.click("//button[.='Predict']")
    assert float(firefox.text("//*[@class='predictions']//td")) == pytest.approx(100, rel=0.01)
    firefox.click("//button[.='Save the predictions']")
    table = pl.read_csv(io.StringIO(text_once_written(tmp_path / "predictions.csv")))
    assert table["prediction"].to_list() == pytest.approx([100], rel=0.01)
