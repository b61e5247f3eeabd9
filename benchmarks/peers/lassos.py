"""A 10-fold lasso in adelie or skglm, in their own environment: NAME FILE ROWS FAMILY."""

import json
import sys
import time

import numpy as np


def adelie(x, y, family):
    import adelie

    glm = getattr(adelie.glm, family)(y)
    ratio = 0.01 if len(x) < x.shape[1] else 1e-4
    tuned = adelie.cv_grpnet(x, glm, n_folds=10, min_ratio=ratio, seed=0, progress_bar=False)
    state = tuned.fit(x, glm, progress_bar=False)
    return np.append(state.intercepts[-1], state.betas[-1].toarray())


def skglm(x, y, family):
    """Tune skglm's lasso with warm starts along glmnet's penalties, in each fold."""
    import skglm

    estimator = skglm.Lasso if family == "gaussian" else skglm.SparseLogisticRegression
    largest = np.abs(x.T @ (y - y.mean())).max() / len(y)
    lambdas = largest * np.geomspace(1, 0.01 if len(x) < x.shape[1] else 1e-4, 100)
    folds, errors = np.arange(len(y)) % 10, np.zeros(100)
    for fold in range(10):
        model, test = estimator(warm_start=True), folds == fold
        inside, outside = np.asfortranarray(x[~test]), x[test]
        for i, value in enumerate(lambdas):
            model.set_params(alpha=value).fit(inside, y[~test])
            eta = outside @ model.coef_.ravel() + model.intercept_
            logistic = np.logaddexp(0, eta) - y[test] * eta
            errors[i] += np.sum((y[test] - eta) ** 2 if family == "gaussian" else logistic)
    model = estimator(alpha=lambdas[errors.argmin()]).fit(x, y)
    return np.append(model.intercept_, model.coef_)


if __name__ == "__main__":
    name, file, rows, family = sys.argv[1:]
    data, fit = np.fromfile(file).reshape(-1, int(rows)), {"adelie": adelie, "skglm": skglm}[name]
    fit(np.asfortranarray(data[1:6, :100].T), data[0, :100], family)
    started = time.perf_counter()
    coefficients = fit(data[1:].T, data[0], family).tolist()
    print(json.dumps({"seconds": time.perf_counter() - started, "coefficients": coefficients}))
