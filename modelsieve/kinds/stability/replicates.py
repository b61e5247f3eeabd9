"""Drawing the replicates of `stability`."""

import numpy as np

from modelsieve.kinds.base import Arrays
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.shapes import shapes_in_repeat
from modelsieve.kinds.select.study import SearchData
from modelsieve.kinds.select.tally import as_draws
from modelsieve.schemas.stability import StabilitySpec
from modelsieve.stats.kernel import Progress
from modelsieve.stats.named_arrays import joined
from modelsieve.stats.resampling import Split
from modelsieve.stats.search.fitter import Fits, TestErrors
from modelsieve.stats.search.repeats import choose, choose_and_fit
from modelsieve.stats.search.study import Study

_SORTED_FROM_ROWS = 10_000


def draw(
    spec: StabilitySpec, procedure: Procedure, replicates: range, progress: Progress
) -> Arrays:
    done, batches, plan = 0, [], procedure.plan.for_repeats()
    whole = SearchData.of(
        procedure.searched, procedure.candidates, lambda: progress(done, len(replicates))
    )
    bootstrap = spec.resample == "bootstrap"
    length = whole.design.n_lines if bootstrap else procedure.n
    step = whole.study.chooser.batch_size(length) if whole.takes_batches else 1
    for first in range(0, len(replicates), step):
        keys = replicates[first : first + step]
        splits = _splits(spec, procedure, whole, keys)
        rows, study = whole.divided(splits, keys, with_replacement=bootstrap)
        choices, fits = choose_and_fit(study, plan, with_full=not procedure.is_wide)
        errors, weight = _test(rows, study, fits), study.tested_weight[:, None]
        weight, reshaped = np.where(weight > 0, weight, np.nan) / rows.design.encoding.lines, False
        for s, split in enumerate(splits):
            if shapes := shapes_in_repeat(rows, split, plan):
                shaped, reshaped = shapes.search_data(rows), True
                own = shaped.study.divided([split], keys[s : s + 1], with_replacement=bootstrap)
                chosen = choose(own.chooser, plan)
                tested = _test(shaped, own, own.predictor.fit(chosen.models, coefficients=True))
                choices.models[s] = shapes.as_listed(chosen.models[0], rows.design.labels)
                choices.exact[s], choices.unscored[s] = chosen.exact[0], chosen.unscored[0]
                errors.squares[s, : len(plan.criteria)] = tested.squares[0]
                errors.deviance[s, : len(plan.criteria)] = tested.deviance[0]
        batch = as_draws(choices) | {"mse": errors.squares / weight}
        batch["aliased"] = study.predictor.loses_rank(rows.study.predictor)
        if not rows.design.family.is_least_squares:
            batch["deviance"] = errors.deviance / weight
        if bootstrap:
            if reshaped:  # Coefficients are those of the chosen terms as they were listed.
                fits = study.predictor.fit(choices.models, coefficients=True)
            batch["coefficients"] = study.predictor.estimates(fits)[:, : len(plan.criteria)]
        batches.append(batch)
        done += len(keys)
    return joined(batches)


def _splits(
    spec: StabilitySpec, procedure: Procedure, whole: SearchData, keys: range
) -> list[Split]:
    splitter = whole.samples.splitter
    if spec.resample == "bootstrap":
        return splitter.bootstraps(spec.seed, keys)
    splits = splitter.holdouts(procedure.n * procedure.design.encoding.lines, spec.seed, keys)
    for split in splits if splitter.n_rows >= _SORTED_FROM_ROWS else ():
        split.train.sort()  # A table too large for the cache is read much faster in order.
    return splits


def _test(rows: SearchData, study: Study, fits: Fits) -> TestErrors:
    """Score the fits on the test rows, by predicting each row if effects are absorbed."""
    design, fitter = rows.design, study.predictor
    if design.absorbed is None:
        return fitter.test(fits)
    family = rows.pilot.fitted.family if rows.pilot else design.family
    test = fitter.samples.splits[0].test
    y, weights = design.y[test], study.weights[test]
    eta = rows.held_out_eta(fitter.estimates(fits)[0], test).T
    deviance = [family.deviance(y, own, weights) for own in eta]
    return TestErrors(np.array([deviance]), (np.square(y - family.mean(eta)) @ weights)[None])
