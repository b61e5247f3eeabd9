"""What a `train` job found, in sentences."""

import math
import re
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from modelsieve import words
from modelsieve.design.building import named
from modelsieve.kinds.fit.reporting.findings import NOTABLE_LOSS, is_plain
from modelsieve.reports.accuracy import ranking_phrase
from modelsieve.reports.base import Headline
from modelsieve.responses.base import Response
from modelsieve.responses.registry import response_of
from modelsieve.responses.wording import Wording
from modelsieve.schemas.train import Effect, Trained, TrainSpec, Winner

NAMES: dict[Winner, str] = {
    "mean": "the mean",
    "subset": "the average of subsets",
    "lasso": "the lasso",
    "elastic_net": "the elastic net",
    "ridge": "ridge regression",
    "additive": "the additive model",
    "blend": "the blend",
}
_DESCRIBED = 3
_ENOUGH_ROWS = 10
_NEARLY_NOTHING, _FAR_BEHIND = 0.01, 0.1
_LARGEST_FACTOR = 1000
"""A larger one says only that some rows have next to no events, so its digits mean nothing."""
_PLURALS = {"is": "are", "is lowest": "are lowest", "varies": "vary"}


class _Scale(NamedTuple):
    """A _Scale words changes in η: as factors on the odds or the mean, if they are ratios."""

    subject: str
    multiplies: bool = False

    @classmethod
    def of(cls, result: Trained, wording: Wording) -> Self:
        if multiplied := wording.multiplied:
            return cls(words.capital(multiplied), multiplies=True)
        is_a_name = result.scale == result.response
        return cls(result.scale if is_a_name else words.capital(result.scale))

    def verb(self, singular: str) -> str:
        is_plural = self.multiplies and self.subject.startswith("The odds ")
        return _PLURALS.get(singular, singular.removesuffix("s")) if is_plural else singular

    def gap(self, change: float) -> str:
        size = self.size(change).removeprefix("a factor of ")
        return f"{size} times as high as" if self.multiplies else f"{size} above"

    def size(self, change: float) -> str:
        if not self.multiplies:
            return words.number(change)
        if change > math.log(_LARGEST_FACTOR):
            return f"a factor of over {_LARGEST_FACTOR:,}"
        return f"a factor of {words.number(math.exp(change))}"


def response_in(result: Trained) -> Response:
    names = result.family, result.link, result.response
    return response_of(*names, result.event, result.classes, result.quasi)


def answer(spec: TrainSpec, result: Trained) -> list[str]:
    response = replace(response_in(result), exposure=spec.exposure or None)
    sentences = _opening(spec, result, response)
    if result.method == "mean":
        return [
            *sentences,
            Headline(
                f"Nothing beats the mean: no method predicts {result.response} clearly better on "
                "held-out rows than a constant does, so the model has no terms."
            ),
        ]
    verdict = [_verdict(result)] if spec.method == "auto" else []
    effects = _what_matters(result, response)
    return [*sentences, Headline(_accuracy(result, response)), *verdict, *effects]


def _opening(spec: TrainSpec, result: Trained, response: Response) -> list[str]:
    sentences = []
    if spec.cluster and not spec.absorb:
        cluster = named(spec.cluster)[0]
        sentences.append(f"Rows are grouped by {cluster}, so whole groups were held out.")
    elif spec.time and not spec.cluster:
        sentences.append(
            f"Rows are in order of {spec.time}, so each fold was tested on later rows."
        )
    if result.n_dropped > NOTABLE_LOSS * (total := result.n_rows + result.n_dropped):
        sentences.append(f"{result.n_dropped:,} of the {total:,} rows could not be used.")
    if result.event is not None or result.classes:
        sentences.append(f"The model predicts {response.modelled}.")
    if result.event is None and result.family_reason and not is_plain(response):
        sentences.append(result.family_reason)
    if spec.absorb:
        absorbed = words.listing(spec.absorb)
        own = "fixed effects" if response.family.has_mean else "the strata"
        sentences.append(f"Every model, the mean too, has {own} of {absorbed}.")
    return sentences


def _verdict(result: Trained) -> str:
    """Say which method won, and how it compares with its nearest rival."""
    if result.blend:
        parts = [f"{NAMES[name]} ({words.percent(share)})" for name, share in result.blend.items()]
        name = f"A blend of {words.listing(parts)}"
    else:
        name = words.capital(NAMES[result.method])
    rivals = {m: each for m, each in result.methods.items() if m not in ("mean", result.method)}
    rival = min(rivals, key=lambda method: rivals[method].loss or math.inf)
    loss = rivals[rival].loss
    behind, error = rivals[rival].behind or 0, rivals[rival].behind_se or 0
    if not loss:
        return f"{name} is the choice."
    gap = f"{words.percent(abs(behind) / loss)} (± {words.percent(error / loss)})"
    if loss < _NEARLY_NOTHING * (result.methods["mean"].loss or 0):
        return f"{name} is the choice, though {NAMES[rival]} also leaves almost no error."
    if behind > error:
        return f"{name} predicts best: its held-out error is {gap} below that of {NAMES[rival]}."
    if -behind > _FAR_BEHIND * loss:
        return (
            f"{name} is the safer choice. {words.capital(NAMES[rival])} had less held-out error, "
            "but a few rows account for the gap."
        )
    side = "below" if behind > 0 else "above"
    place = "among" if result.method in ("blend", "additive") else "the simplest of"
    verdict = "tell them apart" if -behind <= error else "matter"
    return (
        f"{name} is {place} the best: its held-out error is {gap} {side} that of {NAMES[rival]}, "
        f"which is too little to {verdict}."
    )


def _accuracy(result: Trained, response: Response) -> str:
    subject = NAMES[result.method]
    if result.loss is None or result.explained is None:
        return f"{words.capital(subject)} was fitted to {result.n_rows:,} rows, and not validated."
    rows = "On rows that it had not seen" if result.validated else "In the folds that tuned it"
    if result.explained <= 0:
        return f"{rows}, {subject} predicts {result.response} no better than the mean does."
    measure = "variation" if response.family.is_least_squares else "deviance"
    sentence = f"{rows}, {subject} explains {words.percent(result.explained)} of the {measure}"
    if response.family.is_least_squares:
        typical, plain = (
            math.sqrt(loss or 0) for loss in (result.loss, result.methods["mean"].loss)
        )
        return (
            f"{sentence} in {result.response}, with a typical error of {words.number(typical)} "
            f"against the mean's {words.number(plain)}."
        )
    if result.auc is not None and result.event is not None:
        return f"{sentence}, and {ranking_phrase(result.auc)} (AUC {result.auc:.3f})."
    if result.validated and (phrase := response.accuracy_phrase(result)):
        return f"{sentence}, and {phrase}."
    return f"{sentence} in {result.response}."


def _what_matters(result: Trained, response: Response) -> list[str]:
    if not result.effects:
        return ["No term is in the model."]
    if result.explained is not None and result.explained <= 0:
        return ["Its effects are therefore not to be relied on."]
    pairs = [effect for effect in result.effects if effect.pair]
    # Of a term's effects on several classes, the widest speaks for it.
    by_width = sorted(result.effects, key=lambda e: np.ptp(e.effect or 0))
    each = sorted({e.term: e for e in by_width}.values(), key=lambda e: -e.importance)
    terms = [e for e in each if not e.pair and e.importance > _NEARLY_NOTHING]
    leading = [
        f"{' with '.join(e.pair or [e.term])} ({words.percent(e.importance)})"
        for e in each[:5]
        if e.importance > _NEARLY_NOTHING
    ]
    offered = result.importance.keys() - {e.term for e in pairs}
    paired = {term for e in pairs for term in e.pair or ()}
    used = sum(result.importance[term] > 0 or term in paired for term in offered)
    share = f"{used:,} of the {words.counted(len(offered), 'term')}"
    if used == len(offered):
        share = {1: "its one term", 2: "both terms"}.get(used, f"all {used:,} terms")
    sentences = [f"The model uses {share}."]
    if leading:
        sentences[0] += (
            f" By their share of its effects, what matters most is {words.listing(leading)}."
        )
    for effect in (effect for effect in terms[:_DESCRIBED] if effect.effect):
        line = response.compared_classes.index(effect.class_) if effect.class_ else 0
        sentences.append(_shape(effect, result, _Scale.of(result, response.wording_of(line))))
    if strong := [e.pair for e in pairs if e.pair and e.importance > _NEARLY_NOTHING]:
        together = words.listing([f"{a} with {b}" for a, b in strong], 3)
        sentences.append(f"Some effects depend on each other: {together}.")
    return [*sentences, "These are associations that predict, and need not be causes."]


def _shape(effect: Effect, result: Trained, scale: _Scale) -> str:
    """Describe an effect over the middle nine tenths of the rows, where it is surest."""
    values, at, subject = np.array(effect.effect), effect.at, scale.subject
    if effect.shape == "levels":
        least = min(max(0.01, _ENOUGH_ROWS / result.n_rows), np.sort(effect.density)[-2:][0])
        common = np.flatnonzero(np.array(effect.density) >= least)
        low, high = common[values[common].argmin()], common[values[common].argmax()]
        return (
            f"{subject} {scale.verb('is')} highest where {effect.term} is {at[high]}: "
            f"{scale.gap(values[high] - values[low])} where it is {at[low]}."
        )
    first, last = np.searchsorted(np.cumsum(effect.density), [0.05, 0.95]).clip(max=len(at) - 1)
    first, last = (first, last) if first < last else (0, len(at) - 1)
    write = words.day if effect.dates else _figure
    middle, x = values[first : last + 1], [write(float(value)) for value in at[first : last + 1]]
    change, (start, end) = middle[-1] - middle[0], (x[0], x[-1])
    for sign, turn in ((1, "peaks"), (-1, "is lowest")):
        extreme = int(np.argmax(sign * middle))
        if sign * middle[extreme] - max(sign * middle[[0, -1]]) > 0.25 * np.ptp(middle):
            return (
                f"{subject} {scale.verb(turn)} where {effect.term} is about {x[extreme]}, and "
                f"{scale.verb('varies')} by {scale.size(np.ptp(middle))} as that goes from {start} "
                f"to {end}."
            )
    verb = scale.verb("rises" if change > 0 else "falls")
    moves = f"{subject} {verb} by {scale.size(abs(change))}"
    if at == [0, 1] and (flag := re.fullmatch(r"missing\((.*)\)", effect.term)):
        return f"{moves} where {flag[1]} is missing rather than known."
    manner = ", in a straight line" if effect.shape == "straight" else ", along a curve"
    if len(at) == 2 or (scale.multiplies and effect.shape == "straight"):
        manner = ""
    return f"{moves} as {effect.term} goes from {start} to {end}{manner}."


def _figure(value: float) -> str:
    """Write a number, with no comma if it may be a year."""
    return f"{value:.0f}" if value.is_integer() and abs(value) < 1e4 else words.number(value)
