"""From the replicates of a `train` job to its result, tables and model."""

import numpy as np
import polars as pl

from modelsieve.design import left_out_warning
from modelsieve.kinds.base import Outcome
from modelsieve.kinds.fit.cautions import dropped_rows
from modelsieve.kinds.train.choice import Choice, choose, unvalidated
from modelsieve.kinds.train.effects import ClassEffects, EffectSummary
from modelsieve.kinds.train.learners import Learnt
from modelsieve.kinds.train.plan import TrainingPlan
from modelsieve.kinds.train.recording import trained_model
from modelsieve.responses.wording import Wording
from modelsieve.schemas.train import Method, PenaltyPath, Trained, TrainedCoefficient
from modelsieve.stats.additive.model import AdditiveModel, blend
from modelsieve.stats.families.discrimination import Ranking
from modelsieve.stats.inference.student import critical_t
from modelsieve.stats.kernel import Floats
from modelsieve.stats.linear.matrix import SplitMatrix
from modelsieve.stats.penalised.tuning import Tuned
from modelsieve.stats.search.discoveries import established
from modelsieve.stats.training import Training
from modelsieve.stats.validation import OutOfFold
from modelsieve.words import counted, listing

_FDR = 0.05
_MOST_PATH_COLUMNS = 500


def summarise(plan: TrainingPlan, held_out: OutOfFold | None, learnt: Learnt) -> Outcome[Trained]:
    spec, design, training, posterior = plan.spec, plan.design, plan.training, learnt.posterior
    choice = choose(plan, held_out) if held_out else unvalidated(plan, learnt)
    assert posterior is not None
    shares = np.array(list(choice.shares.values()))
    model = blend([learnt.models[name] for name in choice.shares], shares)
    stored = trained_model(plan, training, model, choice, posterior)
    summary = ClassEffects if design.encoding.classes else EffectSummary
    effects, wording = summary(design, training, model), design.response.wording
    judged = design.y[choice.tested], choice.eta, plan.weights[choice.tested]
    probabilities = learnt.chances if "subset" in choice.shares else None
    probabilities = posterior.probabilities if "additive" in choice.shares else probabilities
    width = critical_t(spec.confidence, stored.response.df)
    penalised = [m for m in learnt.tuned if m in choice.shares] or list(learnt.tuned)
    loss, baseline = choice.expected.loss, choice.methods.get("mean")
    result = Trained(
        method=choice.winner,
        blend={m: choice.shares[m] for m in plan.methods if m in choice.shares}
        if len(shares) > 1
        else None,
        loss=loss,
        se=choice.expected.se,
        explained=1 - loss / baseline.loss
        if loss is not None and baseline and baseline.loss
        else None,
        auc=_auc(plan, choice),
        methods=choice.methods,
        skipped=plan.skipped,
        validated=spec.validate_,
        importance=effects.importance,
        established=_established(plan, choice, probabilities, effects.importance),
        effects=effects.described(posterior.bands, width, probabilities),
        coefficients=_coefficients(plan, stored.effects, wording),
        path=_path(plan, penalised[0], learnt.tuned[penalised[0]]) if penalised else None,
        response=design.response.label,
        scale=wording.scale,
        family=design.family.name,
        link=design.family.link,
        event=design.response.event,
        family_reason=design.family_reason,
        response_models=spec.response_models,
        theta=stored.response.family.theta if design.family.has_theta else None,
        n_rows=design.n_rows,
        n_dropped=design.n_dropped,
        n_imputed=design.n_imputed,
        vetting=design.vetting,
        n_tested=len(choice.tested) // design.encoding.lines,
        classes=list(design.response.classes) if design.family.classes else None,
        quasi=design.family.is_quasi,
        **(design.response.accuracy(*judged) if spec.validate_ else {}),
    )
    tables = design.response.tables(*judged) if spec.validate_ else {}
    if spec.validate_ and design.family.has_mean:
        tables["held_out"] = _held_out(plan, choice)
    if penalised:
        tables["path"] = _path_table(plan, training, learnt.tuned[penalised[0]])
    return Outcome(result, _warnings(plan, learnt, result), tables, stored.to_model())


def _auc(plan: TrainingPlan, choice: Choice) -> float | None:
    y = plan.design.y[choice.tested]
    if not plan.family.is_share or not (y.any() and (y < 1).any()):
        return None
    if plan.design.absorbed:  # Leaving a row out moves its level's effect against it.
        return None
    if choice.winner == "mean":  # Its folds' means differ, and rank the rows by accident.
        return 0.5
    return Ranking(y, choice.eta, plan.weights[choice.tested]).roc().auc


def _established(
    plan: TrainingPlan, choice: Choice, probabilities: Floats | None, importance: dict[str, float]
) -> list[str] | None:
    if probabilities is None:
        return [] if choice.winner == "mean" else None
    sure = {plan.design.labels[t] for t in np.flatnonzero(established(probabilities, _FDR))}
    return [term for term in importance if term in sure]


def _coefficients(
    plan: TrainingPlan, model: AdditiveModel, wording: Wording
) -> list[TrainedCoefficient]:
    encoding, columns = plan.design.encoding, np.flatnonzero(model.coefficients)
    estimates = model.coefficients[columns]
    ratios = np.exp(estimates.clip(max=700)).tolist() if wording.ratio else [None] * len(columns)
    intercept = TrainedCoefficient(name="intercept", term=None, estimate=model.intercept)
    return [intercept] * plan.family.has_intercept + [
        TrainedCoefficient(
            name=encoding.names[j],
            term=encoding.labels[encoding.owners[j]],
            estimate=b,
            ratio=ratio,
        )
        for j, b, ratio in zip(columns.tolist(), estimates.tolist(), ratios, strict=True)
    ]


def _path(plan: TrainingPlan, method: Method, tuned: Tuned) -> PenaltyPath:
    penalty = plan.penalty(method)
    assert penalty is not None
    return PenaltyPath(
        method=method,
        alpha=penalty.alpha,
        lambda_=tuned.lambdas[tuned.best],
        relaxation=tuned.relaxation,
        lambdas=tuned.lambdas.tolist(),
        losses=tuned.losses[0].tolist(),
        se=tuned.errors[0].tolist(),
        n_columns=np.count_nonzero(tuned.path, axis=1).tolist(),
    )


def _path_table(plan: TrainingPlan, training: Training, tuned: Tuned) -> pl.DataFrame:
    """Return the intercept and the coefficients that are not zero, at each λ."""
    used = np.flatnonzero(tuned.path.any(axis=0))
    spread = _standard_deviations(training.sample.x.columns(used))
    largest = np.sort(
        np.argsort(-np.abs(tuned.path[:, used]).sum(axis=0) * spread)[:_MOST_PATH_COLUMNS]
    )
    estimates = np.column_stack([tuned.intercepts, tuned.path[:, used[largest]]])
    names = pl.Series(
        ["intercept", *(plan.design.encoding.names[j] for j in used[largest].tolist())]
    )
    step, column = np.nonzero((estimates != 0) | (np.arange(len(names)) == 0))
    standardized = (estimates * np.append(np.nan, spread[largest]))[step, column]
    return pl.DataFrame(
        {
            "lambda": tuned.lambdas[step],
            "name": names.gather(column),
            "estimate": estimates[step, column],
            "standardized": pl.Series(standardized, nan_to_null=True),
        }
    )


def _standard_deviations(x: SplitMatrix) -> Floats:
    deviations = np.empty(x.shape[1])
    deviations[~x.is_coded] = x.dense.std(axis=0)
    if x.is_coded.any():
        shares: Floats = x.sparse.mean(axis=0)  # Coded columns are dummies.
        deviations[x.is_coded] = np.sqrt(shares * (1 - shares))
    return deviations


def _held_out(plan: TrainingPlan, choice: Choice) -> pl.DataFrame:
    rows, design = choice.tested, plan.design
    columns = {"observed": design.y[rows], "predicted": plan.family.mean(choice.eta)}
    return pl.DataFrame({"row": design.rows[rows] + 1, **columns}).sort("row")


def _warnings(plan: TrainingPlan, learnt: Learnt, result: Trained) -> list[str]:
    design = plan.design
    found = ([dropped_rows(design)] if design.n_dropped else []) + left_out_warning(design)
    if result.n_imputed:
        found.append(f"Missing predictors were filled in for {counted(result.n_imputed, 'row')}.")
    if stuck := [method for method, tuned in learnt.tuned.items() if not tuned.converged]:
        found.append(
            f"The solver did not converge at the smallest penalties of {listing(stuck)}. Tuning "
            "chose among those at which it did, in every fold."
        )
    if (result.explained or 0) > 0.9999:
        found.append(
            "Predictions are all but perfect. Check that no predictor is made from the response."
        )
    return found
