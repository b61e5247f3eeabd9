"""The table of a selection's effects, in sentences and in pictures."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from modelsieve import words
from modelsieve.reports import charts
from modelsieve.reports.base import Chart, Column, Table
from modelsieve.reports.vocabulary import interval
from modelsieve.stats.kernel import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_SENTENCES = 6
_LEAST_TURN = 0.15
"""A curve is said to turn only if it comes back by this share of its whole range."""


def effects_listing(effects: pl.DataFrame, confidence: float) -> Table:
    columns = {
        "shape": Column("Shape"),
        "partner": Column("Partner", "The other term of a pair."),
        "class": Column("Class", "The class whose log odds against the first it adds to."),
        "where": Column("Partner's value"),
        "value": Column("At", "The term's value, if it is a number."),
        "date": Column("On", "The term's value, if it is a date."),
        "level": Column("Level", "The term's value, if it is a category."),
        "effect": Column("Effect", "On the model's own scale, against an average row."),
        **interval(confidence),
    }
    return Table("Each effect, point by point", lambda: effects, columns=columns, detail=True)


def effects_chart(effects: pl.DataFrame, scale: str) -> Chart:
    def draw(figure: "Figure") -> None:
        found = _each(effects)
        titles = [", by ".join(filter(None, own.select("term", "partner").row(0))) for own in found]
        panels = charts.panels(figure, titles, sharey=True, ylabel=f"Effect on {scale}")
        for axes, own in zip(panels, found, strict=False):
            _draw(axes, own)

    caption = (
        "Against an average row, with the other terms held fixed. Each is averaged over all models "
        "and shapes, and its band allows for that choice."
    )
    return Chart("How each term matters", draw, caption)


def _draw(axes: "Axes", effect: pl.DataFrame) -> None:
    for k, own in enumerate(effect.partition_by("where", maintain_order=True)):
        where, color = own["where"][0], charts.color_of(k)
        names = own["level"] if own["level"].count() else None
        x = own["value"] if names is None else np.arange(len(own))
        if names is None and len(own) > 2 and own["shape"][0] != "levels":
            charts.line(axes, x, own["effect"], lower=own["lower"], upper=own["upper"], color=color)
        else:
            axes.vlines(x, own["lower"], own["upper"], color=color)
            axes.plot(x, own["effect"], "o" if where is None else "o-", color=color, markersize=4)
            charts.name_ticks(axes.xaxis, _names(own), x)
        if where is not None:
            end = x[-1], own["effect"][-1]
            name = charts.short(where, 12)
            axes.annotate(name, end, color=color, fontsize="small", ha="right", va="bottom")
        if own["date"].count():
            charts.as_dates(axes.xaxis, 4)
    charts.reference(axes, y=0)


def shape_sentences(effects: pl.DataFrame) -> list[str]:
    """Say how each term matters that is no straight line, and then which way the lines go."""
    if "class" in effects:  # Each class has its own course, which only the chart can show.
        bent = effects.filter(~pl.col("shape").is_in(["line", "factor"]))["term"].unique(
            maintain_order=True
        )
        return [f"The effect of {words.listing(bent)} is no straight line."] * bool(len(bent))
    said, ways = [], {"rises": list[str](), "falls": list[str]()}
    for own in _each(effects):
        term, shape, heights = own["term"][0], own["shape"][0], own["effect"].to_numpy()
        if shape == "pair":
            said.append(_pair(own))
        elif shape == "curve":
            said.append(f"The effect of {term} is a curve: it {_course(own)}.")
        elif shape == "calendar":
            said.append(f"The effect of {term} is {_extremes(own)}.")
        elif shape == "levels":
            opening = f"The values of {term} act as categories, not as amounts"
            said.append(f"{opening}: its effect is {_extremes(own)}.")
        elif shape == "line":
            ways["rises" if heights[-1] > heights[0] else "falls"].append(term)
    if not said:
        return []
    if len(said) > _MOST_SENTENCES:
        more = words.counted(len(said) - _MOST_SENTENCES, "more shape")
        said[_MOST_SENTENCES:] = [f"The chart of effects has {more}."]
    lines = [f"{way} with {words.listing(terms)}" for way, terms in ways.items() if terms]
    return said + [f"In a straight line, the effect {', and '.join(lines)}."] * bool(lines)


def _each(effects: pl.DataFrame) -> list[pl.DataFrame]:
    """Return each panel's lines. Classes share a panel, but each has its own for a pair."""
    if "class" in effects:
        of_class = pl.format("{} ({})", "partner", "class")
        effects = effects.with_columns(partner=of_class, where=pl.coalesce("where", "class"))
    return effects.partition_by("term", "partner", maintain_order=True)


def _names(effect: pl.DataFrame) -> list[str]:
    for named in ("level", "date"):
        if effect[named].count():
            return effect[named].to_list()
    values = effect["value"].to_numpy()
    decimals = 1 - int(np.floor(np.log10(np.ptp(values) or 1)))
    return [words.number(value, 6) for value in values.round(decimals).tolist()]


def _extremes(effect: pl.DataFrame) -> str:
    names, heights = _names(effect), effect["effect"].to_numpy()
    return f"highest at {names[heights.argmax()]} and lowest at {names[heights.argmin()]}"


def _pair(effect: pl.DataFrame) -> str:
    term, partner = effect.select("term", "partner").row(0)
    opening = f"{term} and {partner} act together: the effect of {term}"
    if effect["level"].count():
        return f"{opening} depends on {partner}."
    lines = effect.partition_by("where", maintain_order=True)
    rises = {own["where"][0]: own["effect"][-1] - own["effect"][0] for own in lines}
    most, least = max(rises, key=rises.__getitem__), min(rises, key=rises.__getitem__)
    if rises[most] * rises[least] < 0:
        return f"{opening} rises where {partner} is {most}, and falls where it is {least}."
    way, more, less = ("rises", most, least) if rises[most] > 0 else ("falls", least, most)
    return f"{opening} {way} more steeply where {partner} is {more} than where it is {less}."


def _course(effect: pl.DataFrame) -> str:
    """Say where a curve rises and falls."""
    x, heights = effect["value"].to_numpy(), effect["effect"].to_numpy()
    turns = _turns(heights)
    first = heights[turns[0] if turns else -1] > heights[0]
    ways = ["rises" if first != bool(k % 2) else "falls" for k in range(len(turns) + 1)]
    if len(turns) > 2:
        return "rises and falls several times"
    if turns:
        legs = [f"{w} until about {_names(effect)[t]}" for w, t in zip(ways, turns, strict=False)]
        return f"{', '.join(legs)}, and then {ways[-1]}"
    done = np.interp(x[0] + np.ptp(x) * np.array([1, 2]) / 3, x, heights) - heights[0]
    thirds = np.diff([0, *done, heights[-1] - heights[0]]) * (1 if first else -1)
    where = ("steeply at first, and then less", "mostly in the middle", "ever more steeply")
    return f"{ways[0]} {where[int(thirds.argmax())]}"


def _turns(heights: Floats) -> list[int]:
    """Return the positions of a curve's clear peaks and troughs."""
    least, turns, low, high, way = _LEAST_TURN * np.ptp(heights), [], 0, 0, 0
    for k, height in enumerate(heights):
        low, high = k if height < heights[low] else low, k if height > heights[high] else high
        if way <= 0 and height - heights[low] > least:
            turns += [low] * (way < 0)
            way, high = 1, k
        elif way >= 0 and heights[high] - height > least:
            turns += [high] * (way > 0)
            way, low = -1, k
    return turns
