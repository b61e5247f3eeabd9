"""The cross-validated error of a whole selection."""

from collections.abc import Callable

import numpy as np

from modelsieve.kinds.select.contest import Contest
from modelsieve.kinds.select.tally import aliased_in, spread
from modelsieve.schemas.select import Validation
from modelsieve.stats.search import resampling
from modelsieve.stats.search.plan import Found
from modelsieve.stats.search.samples import Samples


def validate(
    contest: Contest, whole: Samples, found: Found, advance: Callable[[], None]
) -> tuple[Validation, list[str]]:
    plan, trials, aliased = resampling.for_repeats(contest.plan), [], 0
    with_full = not contest.shape.in_folds(plan.folds).is_wide
    for samples in resampling.folds(whole, plan.folds, plan.seed):
        trials.append(resampling.choose_and_test(samples, plan, with_full=with_full))
        aliased += int(samples.lose_rank(whole)[0])
        advance()
    errors = np.concatenate([trial.mse for trial in trials])
    weights = np.concatenate([trial.tested for trial in trials])
    chosen = np.concatenate([trial.choices.models for trial in trials])

    def error(k: int) -> dict[str, float | None]:
        mse = weights @ errors[:, k] / weights.sum()
        return {"mse": mse, "rmse": mse**0.5, "se": spread(errors[:, k]).se}

    def agreement(c: int, name: str) -> float:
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
