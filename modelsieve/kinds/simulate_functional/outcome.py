"""The replicates of a functional simulation, and their summary."""

import numpy as np
import polars as pl

from modelsieve.kinds.base import Arrays, Outcome
from modelsieve.kinds.select.tally import spread
from modelsieve.schemas.simulate_functional import (
    FunctionalDesign,
    FunctionalSimulation,
    MethodRecord,
    SimulateFunctionalSpec,
    TrueEffect,
)
from modelsieve.stats.functional import simulation
from modelsieve.stats.functional.additive import MethodSettings
from modelsieve.stats.functional.regression import METHODS
from modelsieve.stats.functional.simulation import Shape, Truth, signal_variance
from modelsieve.stats.kernel import Progress
from modelsieve.stats.progress import stages, stalled
from modelsieve.stats.resampling import stream


def truth_of(design: FunctionalDesign) -> Truth:
    """Return what a checked design generates its data from."""
    effects = effects_of(design)
    sigma = np.sqrt(signal_variance(effects) / design.snr) if design.snr else design.sigma
    eigenvalues = np.array(design.eigenvalues)
    return Truth(
        effects, sigma or 0.0, eigenvalues, design.noise_variance, design.points, design.scores
    )


def effects_of(design: FunctionalDesign) -> dict[int, Shape]:
    """Return the design's effects by component number, without those that are flat."""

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


def training_size(design: FunctionalDesign) -> int:
    return 2 * design.n // 3


def settings_of(spec: SimulateFunctionalSpec, seed: int) -> dict[str, MethodSettings]:
    return {
        method: MethodSettings(spec.basis_size or METHODS[method].basis_size, spec.folds, seed)
        for method in spec.methods
    }


def draw(spec: SimulateFunctionalSpec, replicates: range, progress: Progress) -> Arrays:
    truth, n_train, found = truth_of(spec.design), training_size(spec.design), []
    for replicate, stage in zip(replicates, stages(progress, len(replicates)), strict=True):
        rng = stream(spec.seed, replicate)
        settings = settings_of(spec, int(rng.integers(2**62)))
        sizes = n_train, spec.design.n - n_train, spec.components
        found.append(simulation.compare(truth, *sizes, settings, rng, stalled(stage)))
    return {name: np.array([one[name] for one in found]) for name in found[0]}


def summarise(spec: SimulateFunctionalSpec, draws: Arrays) -> Outcome[FunctionalSimulation]:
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
    if true.any():
        metrics["band_coverage"] = draws["band_coverage"]
    if np.isfinite(draws["band_width"]).all():
        metrics["band_width"] = draws["band_width"]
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
        n_train=training_size(spec.design),
        n_test=spec.design.n - training_size(spec.design),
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
    warnings = [] if noisy else ["With no noise there is no signal-to-noise ratio."]
    if count == 1:
        warnings.append("One replicate has no spread, so there are no standard errors.")
    if width > spec.components:
        warnings.append(f"Component {width} has an effect, but only {spec.components} are offered.")
    return Outcome(result, warnings, {"replicates": pl.DataFrame(replicates)})
