"""The winner as a stored model, with intervals that its held-out errors have set."""

from dataclasses import replace

import numpy as np

from modelsieve.kinds.fit.model.bounds import Bounds, smearing
from modelsieve.kinds.fit.model.calibration import calibrated, with_precisions
from modelsieve.kinds.fit.model.record import LinearModel
from modelsieve.kinds.train.choice import Choice
from modelsieve.kinds.train.plan import TrainingPlan
from modelsieve.kinds.train.record import TrainedModel
from modelsieve.stats.additive.axes import interpolate
from modelsieve.stats.additive.fitting import AdditiveFit
from modelsieve.stats.additive.model import AdditiveModel, Shape
from modelsieve.stats.additive.spread import error_sizes
from modelsieve.stats.kernel import Bools, Floats, Ints
from modelsieve.stats.training import Training

_FALSE_ALARMS = 0.05
"""The share of ordinary new rows that may be flagged as extrapolation."""
_SHRINKAGE_ALLOWANCE = 1.5
"""This widens η's variance for what the bands leave out: covariances, and the choice of blocks."""


def trained_model(
    plan: TrainingPlan,
    training: Training,
    model: AdditiveModel,
    choice: Choice,
    posterior: AdditiveFit,
) -> TrainedModel:
    """Return the winner as it is stored, with its intervals and its columns' ranges."""
    design, eta, effects = plan.design, model.linear(training.x), None
    training = replace(training, family=posterior.family)
    fitted = training.with_effects(eta)
    if design.absorbed:
        learnt = training.effects(eta)
        model = model.shifted(float(learnt.mean[0]))
        eta, effects = eta + learnt.mean, design.absorbed.store(learnt)
    used = model.coefficients != 0
    for shape in model.shapes:
        for first, last in shape.columns:
            used[first:last] = True
    response = LinearModel(
        encoding=design.encoding,
        family=posterior.family,
        centre=np.empty(0),
        level=0.0,
        coefficients=np.append(0.0, _average_slopes(training, model)),
        covariance_root=np.empty((0, 0)),
        df=max(design.n_rows - posterior.df, 5.0),
        dispersion=1.0,
        noise_df=max(design.n_rows - posterior.df, 5.0),
        confidence=plan.spec.confidence,
        smearing=smearing(design, fitted),
        bounds=Bounds.of(design),
        exposure=design.response.exposure,
        effects=effects,
        of_response=design.response.stored(
            design.y, eta, plan.weights, lambda: np.empty((len(eta), 0))
        ),
    )
    response = with_precisions(response, design)
    rows, held_out = choice.tested, choice.eta
    inflation: Floats | float = 1.0
    if design.absorbed and design.family.is_least_squares and len(rows):
        # A prediction adds the doubt about its levels' effects, so the errors must not hold it.
        inflation = np.sqrt(1 - training.leverage(plan.weights)[rows])
    if not len(rows):
        rows, held_out = np.arange(design.n_lines), fitted
        inflation = _optimism(plan, fitted, choice, posterior)
    excess = np.zeros((2, 1))
    if design.family.has_mean:
        response, excess = _calibrated(plan, response, rows, held_out, eta[rows], inflation)
    uncertainty = _uncertainty(training, model, posterior)
    return TrainedModel(response, model, uncertainty, excess, _ranges(training, used))


def _calibrated(
    plan: TrainingPlan,
    model: LinearModel,
    rows: Ints,
    held_out: Floats,
    eta: Floats,
    inflation: Floats | float,
) -> tuple[LinearModel, Floats]:
    """Estimate the noise from the held-out errors, and calibrate the model's intervals by them.

    Also returns `TrainedModel.excess`. `held_out` includes any offset and absorbed effects, and
    `eta` does not. `inflation` multiplies the errors.
    """
    design, family, excess = plan.design, model.family, np.zeros((2, 1))
    y, weights = design.y[rows], plan.weights[rows]
    if design.row_counts is None:
        weights = weights * design.weight_unit
    elif family.has_dispersion:  # A row's noise is the same, however many it stands for.
        weights = np.ones(len(rows))
    added: Floats | float = 0.0
    if family.is_least_squares:
        errors, at = inflation * (y - held_out), eta if design.absorbed else held_out
        unknown = design.imputation_variance(model.coefficients[1:])[rows]
        points, sizes = error_sizes(at, errors * np.sqrt(weights))
        total = np.mean(weights * errors**2 / interpolate(at, points, sizes) ** 2)
        variances = max(total - np.mean(weights * unknown), total / 4, 1e-300) * sizes**2
        model = replace(model, dispersion=float(variances.min()))
        excess = np.array([points, (variances - model.dispersion) / model.typical_weight])
        added = interpolate(at, *excess)
    else:
        model = replace(model, family=family.with_theta(y, held_out, weights))
        if family.has_dispersion:
            errors, information = model.family.working(y, held_out, weights)
            model = replace(model, dispersion=float(np.mean(information * errors**2)))
    model = calibrated(model, design, rows, held_out, added_variance=added, inflation=inflation)
    return model, excess


def _optimism(plan: TrainingPlan, fitted: Floats, choice: Choice, posterior: AdditiveFit) -> float:
    """Return by what factor new rows' errors will exceed the residuals, if none was held out."""
    n, absorbed = plan.design.n_rows, plan.design.absorbed.df if plan.design.absorbed else 0
    df = min(1.5 * posterior.df + absorbed, 0.8 * n)
    ratio = (n + df) / (n - df)
    seen = posterior.family.deviance(plan.design.y, fitted, plan.weights) / plan.weights.sum()
    if choice.expected.loss is not None and seen > 0:
        ratio = max(ratio, choice.expected.loss / seen)
    return float(np.sqrt(ratio))


def _average_slopes(training: Training, model: AdditiveModel) -> Floats:
    """Return the coefficients, with each curve as the line of the same variance and direction."""
    slopes = model.coefficients.copy()
    x = training.sample.x
    for shape in (shape for shape in model.shapes if len(shape.columns) == 1):
        column, effect = shape.columns[0][0], shape.at(x)
        values = x.columns(slice(column, column + 1)).whole()[:, 0]
        if spread := values.std():
            slopes[column] = np.copysign(effect.std() / spread, np.cov(values, effect)[0, 1])
    return slopes


def _uncertainty(training: Training, model: AdditiveModel, posterior: AdditiveFit) -> AdditiveModel:
    """Return a model of the variance of a row's η.

    It adds up the bands' variances, scaled to the posterior's mean variance of η over the training
    rows, and how far the winner is from the posterior's own model on average.
    """
    some, zeros = training.sample, np.zeros(training.n_columns)
    x, own = some.x, posterior.model.linear(some.x)
    weights = posterior.family.working(some.y, own + some.offset, some.weights)[1]
    shapes = []
    for column, band in posterior.bands.items():
        columns = column, column + (len(band.sd) - 1 if band.nodes is None else 1)
        shapes.append(Shape((columns,), (band.nodes,), band.sd**2))
    variance = _SHRINKAGE_ALLOWANCE * posterior.variance
    bands = float(np.average(AdditiveModel(0, zeros, shapes).linear(x), weights=weights))
    scale = min(_SHRINKAGE_ALLOWANCE, 0.9 * variance / bands) if bands else 0.0
    apart = float(np.cov(model.linear(x) - own, aweights=weights, bias=True))
    shapes = [replace(shape, values=scale * shape.values) for shape in shapes]
    return AdditiveModel(variance - scale * bands + apart, zeros, shapes, (0.0, np.inf))


def _ranges(training: Training, used: Bools) -> Floats:
    """Return each column's bounds, beyond which a new row is flagged as extrapolation."""
    low, high = training.ranges
    numbers = used & (low < high) & ~np.repeat(training.factors, np.diff(training.starts))
    share = np.where(numbers, _usual_excess(training, np.flatnonzero(numbers)), 0) + 1e-9
    slack = np.where(used, share * (high - low), np.inf)
    return np.array([low - slack, high + slack])


def _usual_excess(training: Training, columns: Ints) -> float:
    """Return the share of a range by which few rows lie beyond all the others in any column.

    Among many columns most rows set some record, so that alone is no extrapolation.
    """
    n = len(training.y)
    if 2 * len(columns) <= _FALSE_ALARMS * n:
        return 0.0
    x, excess = training.x.columns(columns).whole().T, np.zeros(n)
    low, next_low, next_high, high = np.sort(x, axis=1)[:, [0, 1, -2, -1]].T
    np.maximum.at(excess, x.argmin(axis=1), (next_low - low) / (high - low))
    np.maximum.at(excess, x.argmax(axis=1), (high - next_high) / (high - low))
    return float(np.sort(excess)[-1 - max(int(_FALSE_ALARMS * n), 2)])
