import numpy as np
import pytest

from tests.support.curves import LONG, long_table, small_truth, wide_spec, wide_table
from tests.support.reports import build

TRUTH = small_truth()
CURVES, Y = TRUTH.draw(100, np.random.default_rng(0))


def test_fpca_of_sparse_curves():
    sparse = np.where(np.random.default_rng(1).random(CURVES.shape) < 0.3, CURVES, np.nan)
    table = long_table(TRUTH.grid, sparse).rename({"when": "天数"})
    built = build({"kind": "fpca", "curves": LONG | {"t": "天数"}, "components": 2}, table)
    assert built.charts == ["curves", "scree", "eigenfunctions", "modes", "scores"]
    assert "conditional expectations" in built.answer[1]
    assert built.tables["scores"].columns == ["id", "score_1", "score_2"]
    assert "天数" in built.chart_text("curves")


def test_fam_by_default():
    built = build(wide_spec(TRUTH.grid, components=5, sweeps=50), wide_table(CURVES, Y))
    assert built.answer[0] == "Of the curves' 5 components, components 1 and 3 matter for y."
    assert built.charts == ["effects", "directions", "probabilities", "validation", "predictions"]
    assert built.tables["effects"].height == 100 and built.tables["directions"].height == 82
    assert built.tables["validation"]["model"].to_list() == ["auto", "functional linear", "mean"]


@pytest.mark.parametrize(("method", "grid"), [("csefam", "bounds"), ("ada_ssefam", "lambdas")])
def test_fam_that_selects_nothing(method, grid):
    spec = wide_spec(TRUTH.grid, method=method, validate=False, components=3)
    built = build(spec | {grid: [0 if grid == "bounds" else 2]}, wide_table(CURVES, Y))
    assert built.answer[0].startswith("None of the curves' 3 components")
    assert built.charts == ["tuning", "predictions"] and built.tables["stages"].height == 2


def test_simulation():
    design = {"type": "functional", "n": 60}
    built = build(
        {"kind": "simulate", "design": design, "methods": ["fam", "cssfam"], "replicates": 2}
    )
    assert built.charts == ["rmspe", "exact", "selection", "ise"]
    assert built.tables["components"].height == 40 and "predicts best" in built.answer[0]
