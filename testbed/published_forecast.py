"""The published forecasting method, step by step in statsmodels: an oracle and a peer."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from statsmodels.stats.outliers_influence import variance_inflation_factor


def published_forecast(frame, unit, period, response, predictors, origin):
    """Return a balanced panel's forecasts from `origin`, a column a method; and the terms kept."""
    first, second, third = (frame[frame[period] == origin - k].set_index(unit) for k in (2, 1, 0))

    def wide(values):
        return values.min() > 0 and values.max() / values.min() > 10

    logged = [name for name in predictors if wide(first[name])]

    def standardised(rows):
        x = rows[predictors].astype(float)
        x[logged] = np.log(x[logged])
        return sm.add_constant((x - x.mean()) / x.std())

    forward, back = (np.log, np.exp) if wide(second[response]) else (np.positive, np.positive)
    x, y = standardised(first), forward(second[response])
    kept = sm.OLS(y, x).fit().get_influence().cooks_distance[0] <= 1
    model = x[kept]
    while model.shape[1] > 2:
        vif = [variance_inflation_factor(model.to_numpy(), j) for j in range(1, model.shape[1])]
        if max(vif) <= 10:
            break
        model = model.drop(columns=model.columns[1 + np.argmax(vif)])
    while (t := (fit := sm.OLS(y[kept], model).fit()).tvalues.iloc[1:].abs()).min() <= 1:
        model = model.drop(columns=t.idxmin())

    def fitted(rows):
        return fit.predict(standardised(rows)[model.columns])

    residuals = pd.concat([y - fitted(first), forward(third[response]) - fitted(second)], axis=1)
    weights = np.linalg.eigh(residuals[kept].cov())[1][:, -1]
    level, last = fitted(third), third[response]
    forecasts = {
        "regression": back(level),
        "common_residual": back(level + residuals.to_numpy() @ (weights * np.sign(weights.sum()))),
        "last_value": last,
        "drift": last * np.exp(np.log(last / second[response]).mean()),
    }
    return pd.DataFrame(forecasts), list(model.columns[1:])
