"""What a `train` job found, in sentences."""

import math

import numpy as np

from modelsieve import words
from modelsieve.kinds.fit.wording import event_phrase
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


def answer(spec: TrainSpec, result: Trained) -> list[str]:
    sentences = _opening(spec, result)
    if result.method == "mean":
        return [
            *sentences,
            f"Nothing beats the mean: no method predicts {result.response} clearly better on "
            "held-out rows than a constant does, so the model has no terms.",
        ]
    if spec.method == "auto":
        sentences.append(_verdict(result))
    return [*sentences, *_accuracy(spec, result), *_what_matters(result)]


def _opening(spec: TrainSpec, result: Trained) -> list[str]:
    sentences = []
    if spec.cluster:
        sentences.append(f"Rows are grouped by {spec.cluster}, so whole groups were held out.")
    elif spec.time:
        sentences.append(
            f"Rows are in order of {spec.time}, so each fold was tested on later rows."
        )
    if result.n_dropped > 0.05 * (total := result.n_rows + result.n_dropped):
        sentences.append(f"{result.n_dropped:,} of the {total:,} rows could not be used.")
    if result.event is not None:
        event = event_phrase(result.response, result.event)
        sentences.append(f"The model predicts the probability of {event}.")
    elif result.family_reason:
        sentences.append(result.family_reason)
    if spec.absorb:
        absorbed = words.listing(spec.absorb)
        sentences.append(f"Every model, the mean too, has fixed effects of {absorbed}.")
    return sentences


def _verdict(result: Trained) -> str:
    if result.blend:
        parts = [f"{NAMES[name]} ({words.percent(share)})" for name, share in result.blend.items()]
        name = f"A blend of {words.listing(parts)}"
    else:
        name = _capital(NAMES[result.method])
    rivals = {m: each for m, each in result.methods.items() if m not in ("mean", result.method)}
    rival = min(rivals, key=lambda method: rivals[method].loss or math.inf)
    loss, behind, error = (
        rivals[rival].loss,
        rivals[rival].behind or 0,
        rivals[rival].behind_se or 0,
    )
    if not loss:
        return f"{name} is the choice."
    gap = f"{words.percent(abs(behind) / loss)} (± {words.percent(error / loss)})"
    if behind > error:
        return f"{name} predicts best: its held-out error is {gap} below that of {NAMES[rival]}."
    side = "below" if behind > 0 else "above"
    return (
        f"{name} is the simplest of the best: its held-out error is {gap} {side} that of "
        f"{NAMES[rival]}, which is too little to tell them apart."
    )


def _accuracy(spec: TrainSpec, result: Trained) -> list[str]:
    subject = "it" if spec.method == "auto" else NAMES[result.method]
    if result.loss is None or result.explained is None:
        return [f"{_capital(subject)} was fitted to {result.n_rows:,} rows, and not validated."]
    rows = "On rows that it had not seen" if result.validated else "In the folds that tuned it"
    if result.explained <= 0:
        return [f"{rows}, {subject} predicts {result.response} no better than the mean does."]
    measure = "variation" if result.family == "gaussian" else "deviance"
    sentence = f"{rows}, {subject} explains {words.percent(result.explained)} of the {measure}"
    if result.family == "gaussian":
        typical, plain = (
            math.sqrt(loss or 0) for loss in (result.loss, result.methods["mean"].loss)
        )
        return [
            f"{sentence} in {result.response}, with a typical error of {words.number(typical)} "
            f"against the mean's {words.number(plain)}."
        ]
    if result.auc is not None and result.event is not None:
        ranked = words.percent(result.auc)
        return [f"{sentence}, and ranks an event above a non-event {ranked} of the time."]
    return [f"{sentence} in {result.response}."]


def _what_matters(result: Trained) -> list[str]:
    if not result.effects:
        return ["No term is in the model."]
    pairs = [effect.pair for effect in result.effects if effect.pair]
    terms = [effect for effect in result.effects if not effect.pair]
    used = sum(share > 0 for share in result.importance.values()) - len(pairs)
    leading = [
        f"{e.term} ({words.percent(e.importance)})" for e in terms[:5] if e.importance > 0.01
    ]
    offered = words.counted(len(result.importance) - len(pairs), "term")
    sentences = [f"The model uses {used:,} of the {offered}."]
    if leading:
        sentences[0] += (
            f" By their share of its effects, what matters most is {words.listing(leading)}."
        )
    sentences += [_shape(effect, result) for effect in terms[:_DESCRIBED] if effect.effect]
    if strong := [e.pair for e in result.effects if e.pair and e.importance >= 0.01]:
        together = words.listing([f"{a} with {b}" for a, b in strong], 3)
        sentences.append(f"Some effects depend on each other: {together}.")
    return [*sentences, "These are associations that predict, and need not be causes."]


def _shape(effect: Effect, result: Trained) -> str:
    """Of the middle nine tenths of the rows, since the ends of a curve are the least sure."""
    values, at, subject = (
        np.array(effect.effect),
        effect.at,
        _capital(result.scale, result.response),
    )
    if effect.shape == "levels":
        common = np.flatnonzero(np.array(effect.density) >= min(0.01, max(effect.density)))
        low, high = common[values[common].argmin()], common[values[common].argmax()]
        return (
            f"{subject} is highest where {effect.term} is {at[high]}: "
            f"{words.number(values[high] - values[low])} above where it is {at[low]}."
        )
    first, last = np.searchsorted(np.cumsum(effect.density), [0.05, 0.95]).clip(max=len(at) - 1)
    first, last = (first, last) if first < last else (0, len(at) - 1)
    middle, x = values[first : last + 1], [_figure(float(value)) for value in at[first : last + 1]]
    change, (start, end) = middle[-1] - middle[0], (x[0], x[-1])
    for sign, turn in ((1, "peaks"), (-1, "is lowest")):
        extreme = int(np.argmax(sign * middle))
        if sign * middle[extreme] - max(sign * middle[[0, -1]]) > 0.25 * np.ptp(middle):
            return (
                f"{subject} {turn} where {effect.term} is about {x[extreme]}, and varies by "
                f"{words.number(np.ptp(middle))} as that goes from {start} to {end}."
            )
    manner = (
        ""
        if len(at) == 2
        else ", in a straight line"
        if effect.shape == "straight"
        else ", along a curve"
    )
    return (
        f"{subject} {'rises' if change > 0 else 'falls'} by {words.number(abs(change))} as "
        f"{effect.term} goes from {start} to {end}{manner}."
    )


def _figure(value: float) -> str:
    """A year has no comma."""
    return f"{value:.0f}" if value.is_integer() and abs(value) < 1e4 else words.number(value)


def _capital(text: str, unless: str | None = None) -> str:
    """A column's name stays as it is spelled."""
    return text if text == unless else text[0].upper() + text[1:]
