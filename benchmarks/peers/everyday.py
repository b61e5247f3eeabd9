"""What an analyst would call for the same job in Python. Each takes a pandas frame.

A name begins with its package. None stores its result, and most report less than we do. adelie,
statsforecast and the exact searches of R are in the benchmarks of their own subjects.
"""

from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn import linear_model
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.impute import IterativeImputer
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from statsmodels.tsa.forecasting.theta import ThetaModel

from benchmarks.speed.screening import in_scikit_learn
from benchmarks.speed.wide.tables import NUMBERS, PREDICTORS, RESPONSES


def _matrix(frame):
    names = PREDICTORS if "group" in frame else frame.columns.drop("y")
    return pd.get_dummies(frame[names], drop_first=True, dtype=float).to_numpy()


def pandas_describe(frame):
    numbers = frame.select_dtypes("number")
    return frame.describe(include="all"), frame.mode(), numbers.corr(), numbers.cov()


def _statsmodels_model(x, y, family):
    if family == "gaussian":
        return sm.OLS(y, x).fit
    if family == "negative_binomial":
        return partial(sm.NegativeBinomial(y, x).fit, method="newton", disp=False)
    families = {
        "binomial": sm.families.Binomial(),
        "poisson": sm.families.Poisson(),
        "gamma": sm.families.Gamma(sm.families.links.Log()),
    }
    return sm.GLM(y, x, families[family]).fit


def statsmodels_fit(frame, family="gaussian", **covariance):
    x, y = sm.add_constant(_matrix(frame)), frame[RESPONSES[family]].to_numpy()
    return _statsmodels_model(x, y, family)(**covariance).summary()


def glum_fit(frame, family):
    import glum

    x, y = _matrix(frame), frame[RESPONSES[family]].to_numpy()
    model = glum.GeneralizedLinearRegressor(family=family, alpha=0, robust=False).fit(x, y)
    return model.coef_table(x, y)


def sklearn_imputed(frame):
    x = IterativeImputer(random_state=0).fit_transform(_matrix(frame))
    return sm.OLS(frame["y"].to_numpy(), sm.add_constant(x)).fit().summary()


def statsmodels_prune(frame, family):
    """Prune by VIFs from one correlation matrix and a fit for each t step, with no evidence."""
    x, y = _matrix(frame), frame[RESPONSES[family]].to_numpy()
    correlation, kept = np.corrcoef(x, rowvar=False), list(range(x.shape[1]))
    while (vif := np.linalg.inv(correlation[np.ix_(kept, kept)]).diagonal()).max() > 10:
        kept.pop(vif.argmax())
    while True:
        fit = _statsmodels_model(sm.add_constant(x[:, kept]), y, family)()
        if (t := np.abs(fit.tvalues[1 : len(kept) + 1])).min() > 1:
            return fit.summary()
        kept.pop(t.argmin())


def statsmodels_clustered(frame):
    return statsmodels_fit(frame, cov_type="cluster", cov_kwds={"groups": frame["firm"]})


def statsmodels_hac(frame):
    return statsmodels_fit(frame, cov_type="HAC", cov_kwds={"maxlags": 10})


def pyfixest_absorbed(frame, factors):
    import pyfixest

    return pyfixest.feols(f"y ~ {' + '.join(NUMBERS)} + group | {factors}", frame)


def pyfixest_levels(frame):
    """Fit the levels' effects, though not their standard errors."""
    return pyfixest_absorbed(frame, "town").fixef()


def abess_subset(frame, family="gaussian"):
    """Choose a subset with abess, a heuristic that proves nothing."""
    import abess

    models = {
        "gaussian": abess.LinearRegression,
        "binomial": abess.LogisticRegression,
        "poisson": abess.PoissonRegression,
        "gamma": abess.GammaRegression,
    }
    return models[family](ic_type="bic").fit(_matrix(frame), frame[RESPONSES[family]].to_numpy())


def sklearn_lasso_bic(frame):
    return linear_model.LassoLarsIC("bic").fit(_matrix(frame), frame["y"])


def sklearn_forward(frame):
    search = SequentialFeatureSelector(linear_model.LinearRegression(), tol=0, cv=10)
    return search.fit(_matrix(frame), frame["y"])


def sklearn_penalised(frame, method):
    models = {
        "lasso": linear_model.LassoCV(cv=10),
        "elastic_net": linear_model.ElasticNetCV(cv=10),
        "ridge": linear_model.RidgeCV(np.geomspace(1e-3, 1e5, 100)),
    }
    x = _matrix(frame)
    return models[method].fit(x / x.std(axis=0), frame["y"])


def _series(frame):
    return (rows["y"].to_numpy() for _, rows in frame.groupby("unit"))


def statsmodels_ets(frame):
    """Fit one model a series, with no choice among models and no backtest."""
    for y in _series(frame):
        ETSModel(y, "add", "add", True, "add", 12).fit(disp=False).forecast(12)


def statsmodels_theta(frame):
    """Forecast each series by the theta method, with no backtest."""
    for y in _series(frame):
        ThetaModel(y, period=12).fit().prediction_intervals(12)


def sklearn_screen(frame):
    return in_scikit_learn(frame.to_numpy())
