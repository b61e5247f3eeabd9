"""The report of a functional additive model."""

import numpy as np

from modelsieve import words
from modelsieve.kinds.fam.figures import fam_charts
from modelsieve.kinds.fam.tables import Job, fam_tables, found_effects, is_binary
from modelsieve.kinds.fpca.presentation import axis_labels, curves_used, point_name, positions
from modelsieve.reports.base import Report
from modelsieve.responses.wording import event_phrase
from modelsieve.schemas.fam import Fam
from modelsieve.schemas.labels import METHODS_SPELLED_OUT
from modelsieve.stats.functional.importance import main_stretches

# From this probability on, the evidence on a component is called mixed.
_MIXED = 0.35
_MOST_STRETCHES = 3
_MOST_NAMED = 5


def report(job: Job) -> Report:
    return Report(
        title=f"Functional additive model of {job.result.response}",
        answer=lambda: _answer(job),
        tables=fam_tables(job),
        charts=fam_charts(job),
        rows=curves_used(job.result),
    )


def _answer(job: Job) -> list[str]:
    result = job.result
    sentences = [_selection(result), *_evidence(result), *_largest(result), *_where(job)]
    if result.method != "auto":
        method = METHODS_SPELLED_OUT[result.method]
        sentences.append(f"The method is {method}. It is tuned by cross-validation.")
    if result.covariates:
        names = words.listing(covariate.name for covariate in result.covariates)
        sentences.append(f"The model also holds {names}, beside the curves.")
    return [*sentences, _error(result)]


def _components(numbers: list[int]) -> str:
    return f"component{'s' * (len(numbers) > 1)} {words.listing(numbers, 20)}"


def _selection(result: Fam) -> str:
    y, selected = result.response, result.selected
    if is_binary(result):
        y = f"whether {event_phrase(y, result.event)}"
    if result.method == "fam":
        return f"This method selects nothing: all {result.components} components are used."
    if not selected:
        return f"None of the curves' {result.components} components clearly matters for {y}."
    if len(selected) > _MOST_NAMED:
        largest = [e.component for e in sorted(result.effects, key=lambda e: -e.sd)[:3]]
        return (
            f"Of the curves' {result.components} components, {len(selected)} matter for {y}, most "
            f"of all {_components(largest)}."
        )
    verb = "matter" if len(selected) > 1 else "matters"
    return f"Of the curves' {result.components} components, {_components(selected)} {verb} for {y}."


def _evidence(result: Fam) -> list[str]:
    sure, probable, sentences = result.established or [], result.probable or [], []
    if sure and sure != result.selected:
        sentences.append(f"The evidence establishes {_components(sure)}.")
    if probable:
        sentences.append(f"Probable, but not established: {_components(probable)}.")
    told = {*result.selected, *sure, *probable}
    chances = enumerate(result.probabilities or (), 1)
    if mixed := [k for k, chance in chances if chance >= _MIXED and k not in told]:
        sentences.append(f"The evidence is mixed on {_components(mixed)}.")
    return sentences


def _largest(result: Fam) -> list[str]:
    if not result.effects:
        return []
    top = max(found_effects(result), key=lambda effect: effect.sd)
    low, high = int(np.argmin(top.value)), int(np.argmax(top.value))
    at_low, at_high = _place(top.zeta[low]), _place(top.zeta[high])
    change = (
        f"{result.response} is higher by {words.number(top.value[high] - top.value[low])} where "
        f"its score is {at_high} than where it is {at_low}"
    )
    if chances := top.event_probability:
        change = (
            f"the probability of {event_phrase(result.response, result.event)} is "
            f"{words.percent(chances[high])} where its score is {at_high}, and "
            f"{words.percent(chances[low])} where it is {at_low}"
        )
    return [f"Component {top.component} has the largest effect: other things equal, {change}."]


def _place(zeta: float) -> str:
    places = "very low", "low", "about average", "high", "very high"
    return places[int(np.searchsorted([0.1, 0.4, 0.6, 0.9], zeta))]


def _where(job: Job) -> list[str]:
    result = job.result
    if not result.importance:
        return []
    stretches = main_stretches(np.array(result.grid), np.array(result.importance))[:_MOST_STRETCHES]
    at, places = positions(result), []
    for first, last, _ in sorted(stretches, key=lambda stretch: at[stretch[0]]):
        start, end = (point_name(result, end) for end in sorted((first, last), key=lambda i: at[i]))
        places.append(f"at {start}" if first == last else f"from {start} to {end}")
    share = words.percent(round(min(sum(stretch[2] for stretch in stretches), 1), 2))
    subject = "tells the classes apart" if is_binary(result) else "the model uses"
    named = result.axis or job.spec.curves.t
    axis = f" ({axis_labels(job.spec.curves, result)[0]})" if named else ""
    return [f"The curve {words.listing(places)}{axis} holds {share} of what {subject}."]


def _error(result: Fam) -> str:
    if result.baselines is None:
        error = "error of the probabilities" if is_binary(result) else "error"
        return (
            f"The {error} on the {result.n_curves:,} curves fitted is {words.number(result.rmse)}. "
            "It was not validated, and will be larger on new curves."
        )
    if is_binary(result) and (own := result.validation):
        linear, mean = own.baselines["linear"], own.baselines["mean"]
        return (
            f"On unseen curves the AUC is {own.auc:.3f} and {words.percent(own.error_rate)} are "
            f"misclassified, against {linear.auc:.3f} and {words.percent(linear.error_rate)} for a "
            f"functional linear model. Always guessing the commoner class misses "
            f"{words.percent(mean.error_rate)}."
        )
    return (
        f"The root mean squared error on unseen curves is {words.number(result.cv_rmse)}, "
        f"against {words.number(result.baselines.linear)} for a functional linear model and "
        f"{words.number(result.baselines.mean)} for the mean."
    )
