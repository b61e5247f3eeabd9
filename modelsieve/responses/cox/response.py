"""A time with a status, which says whether it ended in the event or was censored."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from modelsieve.errors import InputError
from modelsieve.responses.base import Coefficients, FittedRows, Response, refuse_any
from modelsieve.responses.cox.baseline import Baseline
from modelsieve.responses.cox.concordance import concordance
from modelsieve.responses.cox.family import Cox
from modelsieve.responses.events import affirmative, named_event
from modelsieve.responses.wording import Wording
from modelsieve.schemas.base import PredictOptions
from modelsieve.schemas.fit import Fit
from modelsieve.schemas.terms import Event
from modelsieve.stats.families.links import LINKS
from modelsieve.stats.kernel import Floats
from modelsieve.tables.cells import Cells, Groups, level_name
from modelsieve.words import counted, listing, number, percent, shown

_EVENTS_A_COEFFICIENT = 5
"""With fewer, the large-sample errors and criteria are often misleading."""
_CODES = (("0", "1"), ("1", "2"), ("false", "true"))
"""R's codes for a censored time and for an event."""


class TimeToEvent(Response):
    family_type = Cox
    title = "Cox"
    takes = frozenset({"status", "event"})
    lacks = frozenset(
        {"train", "simulate", "exposure", "absorb", "cluster", "time", "standard_errors"}
    )

    def settled(self, cells: Cells) -> Self:
        assert self.status is not None
        super().settled(cells)
        groups = cells.groups(self.status)
        if not len(groups.values):
            return self
        if self.event is not None:
            return replace(self, event=named_event(groups, self.status, self.event))
        return replace(self, event=_usual_event(groups, self.status))

    def check(self, cells: Cells) -> None:
        negative = cells.numbers(self.column) < 0
        refuse_any(cells, "response", self.column, negative, "but a time cannot be negative.")
        times, status = self.read(cells).T
        first = times[status > 0].min()
        if not ((times > first) | ((times == first) & (status == 0))).any():
            raise InputError(
                f"response: in column {self.column!r} no row outlasts the first event, so there is "
                "no order of events to explain."
            )

    def read(self, cells: Cells) -> Floats:
        assert self.status is not None and self.event is not None
        is_event = cells.has_level(self.status, level_name(self.event))
        return np.column_stack((cells.numbers(self.column), is_event))

    @property
    def wording(self) -> Wording:
        return Wording("hazard", "the log hazard", "the hazard", "hazard ratio", "Hazard ratio")

    @property
    def modelled(self) -> str:
        assert self.event is not None
        return f"{self.column}, whose event is the status {shown(level_name(self.event))}"

    def results(self, rows: FittedRows) -> dict[str, Any]:
        return {"concordance": concordance(self.family.targets(rows.y, rows.weights), rows.eta)}

    def figures(self, fit: Fit) -> dict[str, float | None]:
        return {"Concordance": fit.concordance}

    def quality(self, fit: Fit) -> list[str]:
        return [
            f"Of two of these rows, it gives the higher risk to the one whose event comes first "
            f"{percent(fit.concordance)} of the time."
        ]

    def cautions(self, fit: Fit, rows: FittedRows) -> list[str]:
        events, size = round(self.family.sample_size(rows.y)), len(fit.coefficients)
        if events >= _EVENTS_A_COEFFICIENT * max(size, 1):
            return []
        return [
            f"The rows have only {counted(events, 'event')} for {counted(size, 'coefficient')}. "
            "With so few, estimates tend to be too large and criteria choose poorly."
        ]

    def stored(
        self, y: Floats, eta: Floats, weights: Floats | None, x: Callable[[], Floats]
    ) -> dict[str, Floats]:
        assert isinstance(self.family, Cox)
        return Baseline.of(self.family, y, eta, weights, x())._asdict()

    def completed(
        self, coefficients: Coefficients, stored: Mapping[str, Floats], options: PredictOptions
    ) -> tuple[Coefficients, list[str]]:
        baseline = Baseline(**stored)
        (median, longest), horizon, warnings = baseline.follow_up, options.horizon, []
        if horizon is None:
            horizon = float(median)
            warnings.append(
                f"Each prediction is the chance of the event by {number(median)}, the median "
                "follow-up. Set `horizon` for another time."
            )
        elif horizon > longest:
            raise InputError(
                f"horizon: no row was followed beyond {longest:g}, so the chance of the event by "
                f"{horizon:g} is unknown. Choose an earlier time."
            )
        return baseline.as_intercept(coefficients, horizon), warnings

    def predicted(self, eta: Floats) -> Floats:
        return np.asarray(LINKS["cloglog"].mean(eta))


def _usual_event(groups: Groups, name: str) -> Event:
    """Return the status that marks an event by R's codes, or by saying yes. Refuse any doubt."""
    levels = tuple(groups.levels[: len(groups.values)])
    # A 1 in a column named for censoring may say either, since its users follow both customs.
    if "cens" not in name.casefold():
        if levels in _CODES:
            event: Event = groups.values[1]
            return event
        if len(levels) <= 2 and (yes := affirmative(groups)) is not None:
            return yes
    if len(levels) == 1 and levels[0].casefold() in ("0", "false", "no"):
        raise InputError(
            f"response: column {name!r} holds {shown(levels[0])} in every row that can be used, so "
            "there is no event to explain."
        )
    raise InputError(
        f"event: column {name!r} holds {listing(map(shown, levels))}. Say in `event` which of them "
        "marks the event. Any other then counts as censored."
    )


RESPONSE = TimeToEvent
