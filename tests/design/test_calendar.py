"""A date's weekday, month and hour as terms."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from modelsieve.design import Encoding, apply_encoding, check_regression
from modelsieve.errors import InputError
from modelsieve.schemas.fit import FitSpec
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.select import SelectSpec


def dated(start, step, n):
    y = np.random.default_rng(0).normal(size=(2, n))
    return pl.DataFrame({"at": [start + step * i for i in range(n)], "x": y[0], "y": y[1]})


def designed(table, kind=FitSpec, **fields):
    spec = kind(dataset="d", response="y", **fields)
    return check_regression(spec, table, Limits(), searching=kind is SelectSpec)


@pytest.mark.parametrize("part, form", [("weekday", "%A"), ("month", "%B"), ("hour", "%H:00")])
def test_each_row_is_at_the_level_that_its_date_names(part, form):
    table = dated(datetime(2023, 1, 4, 5), timedelta(hours=61), 200)
    design = designed(table, predictors=[{"calendar": "at", "part": part}])[1]
    stored = Encoding.from_json(design.encoding.to_json())
    for own in (design, apply_encoding(stored, table)):
        for j, name in enumerate(own.encoding.names):
            expected = [f"{part}(at)[{at.strftime(form)}]" == name for at in table["at"]]
            assert own.x[:, j].tolist() == expected
    assert design.n_columns == {"weekday": 6, "month": 11, "hour": 23}[part]


@pytest.mark.parametrize(
    "start, step, n, parts",
    [
        (date(2022, 1, 1), timedelta(days=1), 730, ["weekday", "month"]),
        (date(2022, 1, 1), timedelta(days=1), 90, ["weekday"]),
        (date(2022, 1, 1), timedelta(days=7), 150, ["month"]),
        (date(2022, 1, 1), timedelta(days=30), 60, ["month"]),
        (datetime(2022, 1, 1), timedelta(hours=1), 100, ["hour"]),
    ],
)
def test_a_search_takes_the_parts_that_come_round_again(start, step, n, parts):
    table = dated(start, step, n)
    for time in (None, "at"):
        spec, design = designed(table, SelectSpec, time=time)
        assert design.labels == ("x", *(f"{part}(at)" for part in parts))
        assert not design.left_out
        assert check_regression(spec, table, Limits(), searching=True)[0] == spec
    assert designed(table, SelectSpec, shapes="straight")[1].labels == ("x",)
    assert designed(table)[1].labels == ("x",)


def test_only_dates_have_parts():
    table = dated(date(2022, 1, 1), timedelta(days=1), 30)
    with pytest.raises(InputError, match="'x' needs dates"):
        designed(table, predictors=[{"calendar": "x", "part": "month"}])
    encoding = designed(table, predictors=[{"calendar": "at", "part": "weekday"}])[1].encoding
    with pytest.raises(InputError, match="'at' needs dates"):
        apply_encoding(encoding, pl.DataFrame({"at": ["Monday"]}))
    assert apply_encoding(encoding, pl.DataFrame({"at": [None]})).n_dropped == 1
