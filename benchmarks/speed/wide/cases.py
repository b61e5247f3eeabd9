"""The jobs: every kind, with each of its families, searches and methods."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import get_args

from benchmarks.peers import everyday as peers
from benchmarks.speed.wide import tables
from benchmarks.speed.wide.tables import PREDICTORS, RESPONSES
from benchmarks.speed.wide.timing import in_python, in_r
from modelsieve.options import ForecastMethod, Search
from modelsieve.stats.functional.regression import METHODS

# Like with like: what a peer does not compute is turned off in the case that it is timed beside.
ALONE = {"validate": False, "evidence": False}
UNRELATED = {"cluster": False, "time": False}


@dataclass(frozen=True)
class Case:
    """A job and its peers. The name's first word is the kind.

    `table`, and a simulation's `design`, are functions of the scale.
    """

    name: str
    table: Callable | None
    options: dict
    peers: Sequence[tuple[str, Callable]] = ()

    def spec(self, scale):
        options = {name: o(scale) if callable(o) else o for name, o in self.options.items()}
        return {"kind": self.name.split()[0], **options}


def regression(name, table=tables.survey, peers=(), family="gaussian", **options):
    model = {"response": RESPONSES[family], "family": family}
    predictors = {} if table is tables.genes else {"predictors": PREDICTORS}
    return Case(name, table, model | predictors | options, peers)


def fits():
    beside = [in_python(peers.pandas_describe)]
    yield Case("describe", tables.survey, {}, beside)
    for family in RESPONSES:
        beside = [in_python(peers.statsmodels_fit, family), in_r("fixest_fit", family)]
        if family != "negative_binomial":
            beside.append(in_python(peers.glum_fit, family))
        yield regression(f"fit {family}", peers=beside, family=family)
    beside = [in_python(peers.sklearn_imputed)]
    yield regression("fit imputed", tables.gappy, beside, missing="impute")
    beside = [in_python(peers.statsmodels_clustered), in_r("fixest_clustered")]
    yield regression("fit clustered", tables.firms, beside, cluster="firm", time=False)
    beside = [in_python(peers.statsmodels_hac), in_r("fixest_hac")]
    yield regression("fit in time order", tables.firms, beside, cluster=False, time="day")
    factors = "firm + year"
    beside = [in_python(peers.pyfixest_absorbed, factors), in_r("fixest_absorbed", factors)]
    yield regression("fit absorbed", tables.firms, beside, absorb=["firm", "year"], **UNRELATED)
    beside = [in_python(peers.pyfixest_levels), in_r("fixest_levels")]
    options = UNRELATED | {"predictors": [*PREDICTORS, "town"]}
    yield regression("fit many levels", tables.firms, beside, **options)
    for family in RESPONSES:
        beside = [in_python(peers.statsmodels_prune, family)]
        yield regression(f"prune {family}", peers=beside, family=family)


def selections():
    for family in RESPONSES:
        yield regression(f"select {family}", family=family)
        if family != "negative_binomial":
            beside = [in_python(peers.abess_subset, family)]
            if family == "gaussian":
                beside.append(in_r("leaps_subset", "exhaustive"))
            name = f"select {family}, BIC alone"
            yield regression(name, peers=beside, family=family, criteria=["bic"], **ALONE)
    for search in get_args(Search):
        models = {"models": [["x0"], ["x0", "x3"], PREDICTORS]} if search == "listed" else {}
        if search != "auto":
            yield regression(f"select {search}", search=search, **models)
    for search, peer in (
        ("forward", in_r("leaps_subset", "forward")),
        ("backward", in_r("leaps_subset", "backward")),
        ("lasso", in_python(peers.sklearn_lasso_bic)),
    ):
        options = {"search": search, "criteria": ["bic"], **ALONE}
        yield regression(f"select {search}, BIC alone", peers=[peer], **options)
    options = {"search": "forward", "criteria": ["kfold"], **ALONE}
    beside = [in_python(peers.sklearn_forward)]
    yield regression("select forward, 10-fold alone", peers=beside, **options)
    for criterion in ("loo", "kfold", "mccv"):
        yield regression(f"select by {criterion}", criteria=[criterion], splits=200)
    yield regression("select imputed", tables.gappy)
    yield regression("select clustered", tables.firms, cluster="firm")
    yield regression("select in time order", tables.firms, time="day")
    yield regression(
        "select many levels", tables.firms, predictors=[*PREDICTORS, "town"], **UNRELATED
    )
    yield regression("select wide", tables.genes)
    for family in RESPONSES:
        yield regression(f"stability {family}", family=family, replicates=50)
    yield regression("stability nested", search="nested")
    yield regression("stability stepwise", search="stepwise", resample="bootstrap", replicates=50)


def trainings():
    for family in RESPONSES:
        yield regression(f"train {family}", family=family)
    for method in ("subset", "additive"):
        yield regression(f"train {method}", method=method)
    beside = [in_r("mgcv_additive")]
    options = {"method": "additive", "interactions": False, "validate": False}
    yield regression("train additive, alone", peers=beside, **options)
    for method, alpha in (("lasso", 1), ("elastic_net", 0.5), ("ridge", 0)):
        beside = [in_python(peers.sklearn_penalised, method), in_r("glmnet_path", alpha)]
        yield regression(f"train {method}", peers=beside, method=method, validate=False)
    options = {"method": "lasso", "validate": False}
    beside = [in_r("glmnet_path", 1, "binomial")]
    yield regression("train lasso, binomial", peers=beside, family="binomial", **options)
    beside = [in_python(peers.sklearn_penalised, "lasso"), in_r("glmnet_path", 1)]
    yield regression("train lasso, wide", tables.genes, beside, **options)
    yield regression("train wide", tables.genes)


def outcomes():
    """Yield the responses whose peers are in the benchmark `outcomes`."""
    times = {"duration": "days", "status": "died"}
    for family, response in {"cox": times, "ordinal": "rating", "multinomial": "party"}.items():
        options = {"response": response, "family": family, "predictors": PREDICTORS}
        for kind in ("fit", "select", "train"):
            yield Case(f"{kind} {family}", tables.survey, options)


def forecasts():
    yearly = {"unit": "unit", "period": "year", "response": "y"}
    monthly = {"unit": "unit", "period": "period", "response": "y", "horizon": 12}
    beside = {
        "ets": [in_python(peers.statsmodels_ets), in_r("forecast_series", "ets")],
        "theta": [in_python(peers.statsmodels_theta), in_r("forecast_series", "theta")],
    }
    yield Case("forecast monthly", tables.monthly, monthly)
    for method in get_args(ForecastMethod):
        seasonal = method in ("seasonal_naive", *beside)
        table, keys = (tables.monthly, monthly) if seasonal else (tables.panel, yearly)
        yield Case(f"forecast {method}", table, keys | {"method": method}, beside.get(method, ()))


def indices():
    for method in ("cv_weights", "global_pca", "entropy", "equal"):
        yield Case(f"index {method}", tables.indicators, {"method": method})
    for method in ("wmse", "grey"):
        options = {"references": ["column_0"], "method": method}
        yield Case(
            f"screen {method}", tables.indicators, options, [in_python(peers.sklearn_screen)]
        )


def functional():
    dense = {"curves": {"first": "x0", "last": "x79"}}
    yield Case("fpca dense", tables.curves, dense)
    yield Case("fpca sparse", tables.visits, {"curves": {"id": "id", "t": "t", "value": "value"}})
    for method in METHODS:
        yield Case(f"fam {method}", tables.curves, dense | {"response": "y", "method": method})
    yield Case("fam binomial", tables.curves, dense | {"response": "event"})


def simulations():
    def linear(family, scale):
        truth = [1, 0, 0.5, 0, 0, 0.2, 0, 0]
        return {"type": "linear", "n": 60 * scale, "coefficients": truth, "family": family}

    def curves(scale):
        return {"type": "functional", "model": 2, "n": 90 * scale}

    for family in ("gaussian", "binomial"):
        options = {"design": partial(linear, family), "replicates": 200}
        yield Case(f"simulate {family}", None, options)
    yield Case("simulate functional", None, {"design": curves, "replicates": 2})


def cases(*beginnings):
    """Return the cases whose names begin with any of these, or all of them."""
    groups = (fits, selections, trainings, outcomes, forecasts, indices, functional, simulations)
    return [case for group in groups for case in group() if case.name.startswith(beginnings or "")]
