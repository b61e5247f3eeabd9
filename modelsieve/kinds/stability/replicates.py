"""Drawing the replicates of `stability`."""

from modelsieve.kinds.base import Arrays
from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.study import study_of
from modelsieve.kinds.select.tally import as_draws, joined
from modelsieve.schemas.stability import StabilitySpec
from modelsieve.stats.kernel import Progress
from modelsieve.stats.search.repeats import choose_and_test

_SORTED_FROM_ROWS = 10_000


def draw(
    spec: StabilitySpec, procedure: Procedure, replicates: range, progress: Progress
) -> Arrays:
    done, batches, plan = 0, [], procedure.plan.for_repeats()
    whole = study_of(
        procedure.searched, procedure.candidates, lambda: progress(done, len(replicates))
    )
    splitter, bootstrap = whole.chooser.samples.splitter, spec.resample == "bootstrap"
    for keys in whole.chooser.batches(replicates, splitter.n_rows if bootstrap else procedure.n):
        if bootstrap:
            splits = splitter.bootstraps(spec.seed, keys)
        else:
            splits = splitter.holdouts(procedure.n, spec.seed, keys)
        for split in splits if splitter.n_rows >= _SORTED_FROM_ROWS else ():
            split.train.sort()  # A table too large for the cache is read much faster in order.
        study = whole.divided(splits, keys, with_replacement=bootstrap)
        trial = choose_and_test(study, plan, with_full=not procedure.workload.is_wide)
        batch = as_draws(trial.choices) | {"mse": trial.mse}
        batch["aliased"] = study.predictor.loses_rank(whole.predictor)
        if bootstrap:
            batch["coefficients"] = trial.estimates[:, : len(plan.criteria)]
        batches.append(batch)
        done += len(keys)
    return joined(batches)
