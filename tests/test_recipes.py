"""The recipes in the guide for contributors work as they are written."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]

# Registration is the one edit outside a recipe's own files, so it is made here before any import.
REGISTER = """
import sys
from typing import Literal, get_args

import modelsieve.options

modelsieve.options.FamilyName = Literal[*get_args(modelsieve.options.FamilyName), "exponential"]

from modelsieve import kinds, responses, schemas
from modelsieve.kinds import registry

registry.NAMES += ("gaps",)
for package in (kinds, responses, schemas):
    package.__path__.append(f"{sys.argv[1]}/{package.__name__.replace('.', '/')}")

from tests import test_recipes

test_recipes.use_the_new_kind()
test_recipes.use_the_new_response()
"""


def test_a_new_kind_and_a_new_response_need_only_their_files_and_their_names(tmp_path):
    guide = (ROOT / "docs/contributing.md").read_text("utf-8")
    files = re.findall(r"```python\n# (\S+)\n(.*?)```", guide, re.DOTALL)
    for name, source in [*files, ("modelsieve/responses/exponential/__init__.py", "")]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(source, "utf-8")
    command = [sys.executable, "-c", REGISTER, tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert len(files) == 4 and done.returncode == 0, done.stderr


def use_the_new_kind():
    from tests.support.analysis import example
    from tests.support.reports import answer_of

    answer = answer_of({"kind": "gaps", "column": "feduc"}, example("wage"))
    assert answer == ["feduc has 194 missing cells."]


def use_the_new_response():
    from itertools import combinations

    import numpy as np
    import polars as pl
    import statsmodels.api as sm
    from pytest import approx

    from tests.support.analysis import predict, result
    from tests.support.reports import answer_of

    random = np.random.default_rng(0)
    x = random.normal(size=(1300, 7))
    y = random.exponential(np.exp(0.6 * x[:, 0] - 0.4 * x[:, 3]))
    table, new_rows = pl.DataFrame(x[:300]).with_columns(wait=y[:300]), pl.DataFrame(x[300:])
    spec = {"response": "wait", "family": "exponential"}

    def by_statsmodels(columns):
        design, law = (
            np.c_[np.ones(300), x[:300, columns]],
            sm.families.Gamma(sm.families.links.Log()),
        )
        return sm.GLM(y[:300], design, law).fit(scale=1.0, tol=1e-12)

    fit, expected = result({"kind": "fit", **spec}, table), by_statsmodels(range(7))
    assert [c["estimate"] for c in fit["coefficients"]] == approx(expected.params, abs=1e-6)
    assert [c["std_error"] for c in fit["coefficients"]] == approx(expected.bse)

    subsets = [list(some) for size in range(8) for some in combinations(range(7), size)]
    options = {"kind": "select", "search": "exhaustive", "criteria": ["aic"]}
    best = result(spec | options, table)["best"]["aic"]
    assert best["exact"] and best["score"] == approx(min(by_statsmodels(s).aic for s in subsets))

    for kind in ("fit", "prune", "select", "train"):
        assert "column_0" in " ".join(answer_of({"kind": kind, **spec}, table))
        bounds = predict({"kind": kind, **spec}, table, new_rows)
        assert 0.92 < np.mean((bounds["lower"] < y[300:]) & (y[300:] < bounds["upper"])) < 0.98
    assert "column_0" in " ".join(answer_of({"kind": "stability", "replicates": 10, **spec}, table))
    truth = {"type": "linear", "coefficients": [1, 0, 0], "family": "exponential"}
    assert "BIC" in " ".join(answer_of({"kind": "simulate", "design": truth, "replicates": 10}))
