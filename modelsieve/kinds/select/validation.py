"""The cross-validated error of a whole selection."""

from collections.abc import Callable

import numpy as np

from modelsieve.kinds.select.procedure import Procedure
from modelsieve.kinds.select.tally import aliased_in, spread
from modelsieve.options import Criterion
from modelsieve.schemas.select import Validation
from modelsieve.stats.search import repeats
from modelsieve.stats.search.plan import SearchResult
from modelsieve.stats.search.study import Study


def validate(
    procedure: Procedure, study: Study, found: SearchResult, advance: Callable[[], None]
) -> tuple[Validation, list[str]]:
    plan, trials, aliased = procedure.plan.for_repeats(), [], 0
    with_full = not procedure.workload.in_folds(plan.folds).is_wide
    tested = []
    for k, split in enumerate(
        study.chooser.samples.splitter.folds(plan.folds, plan.seed, 2**32), 1
    ):
        fold = study.divided([split], range(k, k + 1))
        trials.append(repeats.choose_and_test(fold, plan, with_full=with_full))
        aliased += int(fold.predictor.loses_rank(study.predictor)[0])
        tested.append(fold.tested_weight)
        advance()
    errors = np.concatenate([trial.mse for trial in trials])
    weights = np.concatenate(tested)
    chosen = np.concatenate([trial.choices.models for trial in trials])

    def error(k: int) -> dict[str, float | None]:
        mse = weights @ errors[:, k] / weights.sum()
        return {"mse": mse, "rmse": mse**0.5, "se": spread(errors[:, k]).se}

    def agreement(c: int, name: Criterion) -> float:
        winner = found.scored.models[found.ranking[name][:1]]
        return float((chosen[:, c] == winner).all(axis=1).mean()) if len(winner) else 0.0

    criteria = {n: error(c) | {"agreement": agreement(c, n)} for c, n in enumerate(plan.criteria)}
    validation = Validation.model_validate(
        {
            "folds": plan.folds,
            "criteria": criteria,
            "full_model": error(-1) if with_full else None,
            "mean_only": error(len(criteria)),
        }
    )
    where = f"In {aliased} of the {plan.folds} folds of the validation"
    return validation, [aliased_in(where)] if aliased else []
