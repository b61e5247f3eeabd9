"""The estimators for scikit-learn, by its own checks and in its own tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import modelsieve
from modelsieve.sklearn import SieveClassifier, SieveRegressor, SieveSelector

pytestmark = pytest.mark.filterwarnings("ignore::modelsieve.ModelsieveWarning")

# The checks fit some hundreds of times, so they get the quickest methods.
QUICK = {"validate": False, "folds": 3}
ESTIMATORS = [
    SieveSelector(family="gaussian", options={"shapes": "straight"}),
    SieveRegressor("ridge", family="gaussian", options=QUICK),
    SieveClassifier("ridge", options=QUICK),
]

N = 240
RANDOM = np.random.default_rng(4)
X = pd.DataFrame(RANDOM.normal(size=(N, 5)), columns=["line", "bowl", "n1", "n2", "y"])
X["region"] = RANDOM.choice(["north", "south", "west"], N)
MEAN = 2 * X["line"] + X["bowl"] ** 2 + 2 * (X["region"] == "west")
Y = MEAN + 0.5 * RANDOM.normal(size=N)


# One check needs SciPy's array API turned on at its import, and would otherwise be skipped.
@parametrize_with_checks(ESTIMATORS)
def test_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


@pytest.mark.parametrize("rule", ["best", "established"])
def test_the_selector_keeps_a_line_a_curve_and_a_factor(rule):
    selector = SieveSelector(rule).set_output(transform="pandas")
    assert list(selector.fit_transform(X, Y)) == ["line", "bowl", "region"]
    assert selector.scores_[[0, 1, 5]].min() > 0.99 > 0.5 > selector.scores_[2:5].max()


def test_on_noise_the_selector_keeps_only_its_least():
    noise = np.random.default_rng(2).normal(size=N)
    for least in (0, 2):
        selector = SieveSelector("established", min_features=least).fit(X, noise)
        assert selector.get_support().sum() == least


def test_the_regressor_takes_text_and_gaps_and_its_model_can_be_saved(tmp_path):
    train, test = X[:160], X[160:].copy()
    regressor = pickle.loads(pickle.dumps(SieveRegressor("additive").fit(train, Y[:160])))
    assert regressor.score(test, MEAN[160:]) > 0.95
    lower, upper = regressor.predict_interval(test, 0.9).T
    assert 0.8 < np.mean((lower < Y[160:]) & (Y[160:] < upper)) < 1
    test.loc[160, ["line", "region"]] = None
    regressor.model_.save(tmp_path / "m")
    loaded = modelsieve.load_model(tmp_path / "m").predict(test)["prediction"]
    assert np.isfinite(loaded).all() and list(loaded) == list(regressor.predict(test))


@pytest.mark.parametrize("values", [[30, 70], [1, 2, 3, 4, 5]])
def test_the_regressor_predicts_a_mean_on_the_scale_of_y(values):
    y = np.array(values)[pd.qcut(Y, len(values), labels=False)]
    predicted = SieveRegressor("lasso", options=QUICK).fit(X, y).predict(X)
    assert predicted.mean() == pytest.approx(y.mean(), rel=0.03) and len(set(predicted)) > 100


def test_the_classifier_orders_its_probabilities_as_its_classes():
    x, codes = load_iris(return_X_y=True)
    for y in (np.array([10, 9, 2])[codes], codes == 0):
        ours = SieveClassifier("ridge", options=QUICK).fit(x, y)
        theirs = LogisticRegression(max_iter=500).fit(x, y)
        assert np.abs(ours.predict_proba(x) - theirs.predict_proba(x)).mean() < 0.1


def test_a_column_with_a_role_is_no_predictor():
    options = {**QUICK, "cluster": "subject"}
    regressor = SieveRegressor("lasso", options=options).fit(X.assign(subject=X.index // 8), Y)
    assert regressor.spec_.predictors == list(X) and regressor.spec_.cluster == "subject"
    with pytest.raises(ValueError, match="did you mean `folds`"):
        SieveRegressor(options={"fold": 3}).fit(X, Y)


def test_a_grid_search_over_a_pipeline_is_the_same_in_two_processes():
    pipeline = make_pipeline(ESTIMATORS[0], Ridge())
    search = GridSearchCV(pipeline, {"sieveselector__min_features": [1, 5]}, cv=2)
    numbers = X.drop(columns="region")
    alone, shared = (
        clone(search).set_params(n_jobs=n, error_score="raise").fit(numbers, Y) for n in (1, 2)
    )
    scores = alone.cv_results_["mean_test_score"]
    assert scores.min() > 0.4 and scores[0] != scores[1]
    assert shared.cv_results_["mean_test_score"] == pytest.approx(scores)
