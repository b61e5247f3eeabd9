"""The `simulate` kind with a functional design."""

from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from modelsieve.errors import InputError, LimitError
from modelsieve.kinds.base import Arrays, Cost, Kind, Outcome, Prepared, Replicated
from modelsieve.kinds.fam.planning import check_size, fit_cost
from modelsieve.kinds.fpca.curves import dense_cost
from modelsieve.kinds.select.tally import spread
from modelsieve.kinds.simulate_functional.report import report
from modelsieve.schemas.limits import Limits
from modelsieve.schemas.simulate_functional import (
    FunctionalDesign,
    FunctionalSimulation,
    MethodRecord,
    SimulateFunctionalSpec,
    TrueEffect,
)
from modelsieve.stats.functional import simulation
from modelsieve.stats.functional.additive import Settings
from modelsieve.stats.functional.regression import METHODS
from modelsieve.stats.functional.simulation import Shape, Truth, signal_variance
from modelsieve.stats.kernel import Progress
from modelsieve.stats.resampling import stream

_NOISE = {1: {"sigma": 0.48}, 2: {"sigma": 0.85}, 3: {"snr": 14.0}, None: {"sigma": 1.0}}


def check(
    spec: SimulateFunctionalSpec, table: pl.DataFrame, limits: Limits
) -> SimulateFunctionalSpec:
    design = spec.design
    if spec.replicates > limits.max_replicates:
        raise LimitError(f"replicates: the limit is {limits.max_replicates:,}. Ask for fewer.")
    if design.model is not None and design.components is not None:
        raise InputError("design.components: give your own components or a `model`, not both.")
    if design.sigma is not None and design.snr is not None:
        raise InputError("design.snr: give `snr` or `sigma`, not both.")
    model = (design.model or 1) if design.components is None else None
    eigenvalues = design.eigenvalues or simulation.EIGENVALUES.tolist()
    noise = _NOISE[model] if design.sigma is None and design.snr is None else {}
    design = design.model_copy(update={"model": model, "eigenvalues": eigenvalues, **noise})
    _check_design(design, eigenvalues)
    if _n_train(design) < spec.folds:
        raise InputError(f"folds: there are only {_n_train(design)} training curves. Use fewer.")
    spec = spec.model_copy(update={"design": design, "methods": list(dict.fromkeys(spec.methods))})
    for settings in _settings(spec, 0).values():
        check_size(spec.components, settings.basis_size)
    return spec


def _check_design(design: FunctionalDesign, eigenvalues: list[float]) -> None:
    if any(later > earlier for earlier, later in pairwise(eigenvalues)):
        raise InputError("design.eigenvalues: list them from the largest down.")
    if design.points < len(eigenvalues) + 3:
        raise InputError(
            f"design.points: {len(eigenvalues)} eigenfunctions need at least "
            f"{len(eigenvalues) + 3} points."
        )
    numbers = [effect.component for effect in design.components or ()]
    if repeated := [k for k in numbers if numbers.count(k) > 1]:
        raise InputError(f"design.components: component {repeated[0]} is there twice.")
    effects = _effects(design)
    if max(effects, default=0) > len(eigenvalues):
        raise InputError(
            f"design.eigenvalues: component {max(effects)} has an effect, but only "
            f"{len(eigenvalues)} eigenvalues are given."
        )
    if not effects and not design.sigma:
        raise InputError("design.sigma: with no effects, give a positive `sigma`.")


def cost(spec: SimulateFunctionalSpec, table: pl.DataFrame) -> Cost:
    design = spec.design
    parts = [dense_cost(design.n, design.points)]
    for method, settings in _settings(spec, 0).items():
        parts.append(fit_cost(method, settings, _n_train(design), spec.components))
    kept = 64.0 * spec.replicates * len(spec.methods) * (spec.components + 10)
    seconds = spec.replicates * sum(part.seconds for part in parts)
    return Cost(seconds, parts[0].bytes + max(part.bytes for part in parts) + kept, queue=True)


def draw(
    spec: SimulateFunctionalSpec, table: pl.DataFrame, replicates: range, progress: Progress
) -> Arrays:
    truth, n_train, found = truth_of(spec.design), _n_train(spec.design), []
    for done, replicate in enumerate(replicates):

        def watch(_done: int, _total: int, done: int = done) -> None:
            progress(done, len(replicates))

        rng = stream(spec.seed, replicate)
        settings = _settings(spec, int(rng.integers(2**62)))
        sizes = n_train, spec.design.n - n_train, spec.components
        found.append(simulation.compare(truth, *sizes, settings, rng, watch))
    return {name: np.array([one[name] for one in found]) for name in found[0]}


def summarise(
    spec: SimulateFunctionalSpec, table: pl.DataFrame, draws: Arrays
) -> Outcome[FunctionalSimulation]:
    truth, selected = truth_of(spec.design), draws["selected"] > 0
    count, methods, width = selected.shape
    true = np.isin(np.arange(1, width + 1), list(truth.effects))
    exact = (selected == true).all(axis=2)
    metrics = {
        "rmse": draws["rmse"],
        "rmspe": draws["rmspe"],
        "tpr": selected[..., true].mean(axis=2) if true.any() else np.ones(exact.shape),
        "fpr": selected[..., ~true].sum(axis=2) / spec.components,
        "ise": draws["ise"].sum(axis=2),
    }
    records = {
        method: MethodRecord(
            exact_rate=exact[:, i].mean(),
            **{name: spread(values[:, i]) for name, values in metrics.items()},
            ise_by_component={k + 1: spread(draws["ise"][:, i, k]) for k in range(width)},
            selected_counts=dict(enumerate(selected[:, i].sum(axis=0).tolist(), 1)),
        )
        for i, method in enumerate(spec.methods)
    }
    noisy = truth.sigma > 1e-100
    result = FunctionalSimulation(
        replicates=count,
        n_train=_n_train(spec.design),
        n_test=spec.design.n - _n_train(spec.design),
        true_components=sorted(truth.effects),
        sigma=truth.sigma,
        snr=signal_variance(truth.effects) / truth.sigma**2 if noisy else None,
        methods=records,
        oracle_rmspe=spread(draws["floor"]),
    )
    picks = [", ".join(map(str, np.flatnonzero(row) + 1)) for row in selected.reshape(-1, width)]
    replicates = {
        "replicate": np.arange(1, count + 1).repeat(methods),
        "method": spec.methods * count,
        **{name: values.ravel() for name, values in metrics.items()},
        "exact": exact.ravel(),
        "selected": picks,
    }
    warnings = [] if noisy else ["With no noise the signal-to-noise ratio is null."]
    if count == 1:
        warnings.append("One replicate has no spread, so every sd and se is null.")
    if width > spec.components:
        warnings.append(f"Component {width} has an effect, but only {spec.components} are offered.")
    return Outcome(result, warnings, {"replicates": pl.DataFrame(replicates)})


def truth_of(design: FunctionalDesign) -> Truth:
    """Of a checked design."""
    effects = _effects(design)
    sigma = np.sqrt(signal_variance(effects) / design.snr) if design.snr else design.sigma
    eigenvalues = np.array(design.eigenvalues)
    return Truth(
        effects, sigma or 0.0, eigenvalues, design.noise_variance, design.points, design.scores
    )


def _effects(design: FunctionalDesign) -> dict[int, Shape]:
    def shape(effect: TrueEffect) -> Shape:
        form = (
            simulation.SHAPES[effect.shape]
            if effect.shape
            else simulation.spline(effect.coefficients or [])
        )
        return lambda zeta: effect.scale * form(zeta)

    if design.model is not None:
        return dict(simulation.MODELS[design.model])
    shapes = {effect.component: shape(effect) for effect in design.components or ()}
    return {k: form for k, form in shapes.items() if signal_variance({k: form}) > 1e-24}


def _n_train(design: FunctionalDesign) -> int:
    return 2 * design.n // 3


def _settings(spec: SimulateFunctionalSpec, seed: int) -> dict[str, Settings]:
    return {
        method: Settings(spec.basis_size or METHODS[method].basis_size, spec.folds, seed)
        for method in spec.methods
    }


def prepare(
    spec: SimulateFunctionalSpec, table: pl.DataFrame, limits: Limits
) -> Prepared[SimulateFunctionalSpec, FunctionalSimulation]:
    spec = check(spec, table, limits)
    return Prepared(
        spec,
        cost(spec, table),
        Replicated(spec.replicates, partial(draw, spec, table), partial(summarise, spec, table)),
    )


KIND = Kind(
    spec=SimulateFunctionalSpec,
    result=FunctionalSimulation,
    example={
        "kind": "simulate",
        "design": {"type": "functional", "model": 1, "n": 300},
        "methods": ["auto", "ssefam", "cssfam"],
        "replicates": 10,
    },
    prepare=prepare,
    report=report,
)
