"""A time with a status, which says whether it ended in the event or was censored."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from modelsieve.errors import InputError
from modelsieve.responses.base import Answer, FittedRows, NewRows, Response, Stored, refuse_any
from modelsieve.responses.cox.baseline import Baseline
from modelsieve.responses.cox.concordance import concordance
from modelsieve.responses.cox.curves import calibration, curves_by_risk
from modelsieve.responses.cox.family import ENTRY, STATUS, STRATUM, TIME, Cox, as_times
from modelsieve.responses.cox.proportionality import proportional_hazards
from modelsieve.responses.cox.status import usual_event
from modelsieve.responses.events import named_event
from modelsieve.responses.proportionality import failing
from modelsieve.responses.wording import Wording
from modelsieve.schemas.base import PredictOptions
from modelsieve.schemas.fit import Accuracy, Fit
from modelsieve.stats.families.links import LINKS
from modelsieve.stats.kernel import Floats
from modelsieve.tables.cells import Cells, groups_of, level_name, level_names
from modelsieve.tables.columns import require_numeric
from modelsieve.words import counted, listing, number, percent, shown

_EVENTS_A_COEFFICIENT = 5
"""With fewer, the large-sample errors and criteria are often misleading."""


class TimeToEvent(Response):
    family_type = Cox
    title = "Cox"
    takes = frozenset({"status", "event", "strata"})
    lacks = frozenset({"exposure", "time"})
    noise_field = "censored"

    @property
    def likelihood(self) -> Cox:
        assert isinstance(self.family, Cox)
        return self.family

    def settled(self, cells: Cells) -> Self:
        assert self.status is not None
        super().settled(cells)
        if self.start is not None:
            require_numeric(cells.columns[self.start].alias(self.start), "response.start")
        groups = cells.groups(self.status)
        if not len(groups.values):
            return self
        if self.event is not None:
            return replace(self, event=named_event(groups, self.status, self.event))
        return replace(self, event=usual_event(groups, self.status))

    def on(self, cells: Cells, order: object) -> Self:
        """Its `classes` are the names of its strata."""
        if not self.strata:
            return self
        return replace(self, classes=tuple(_joined(map(cells.column, self.strata)).unique().sort()))

    def check(self, cells: Cells) -> None:
        y = self.read(cells)
        refuse_any(cells, "response", self.column, y[:, TIME] < 0, "but a time cannot be negative.")
        problem = f"which is not after that row's {self.start!r}."
        refuse_any(cells, "response", self.column, y[:, TIME] <= y[:, ENTRY], problem)
        if not self.family.evaluate(self.family.targets(y), 0.0).objective > 1e-9:
            raise InputError(
                f"response: in column {self.column!r} no row outlasts another's event, so there is "
                "no order of events to explain."
            )

    def read(self, cells: Cells) -> Floats:
        assert self.status is not None and self.event is not None
        return as_times(
            cells.numbers(self.column),
            cells.has_level(self.status, level_name(self.event)),
            None if self.start is None else cells.numbers(self.start),
            _codes(map(cells.column, self.strata), self.classes) if self.strata else None,
        )

    @property
    def wording(self) -> Wording:
        return Wording("hazard", "the log hazard", "the hazard", "hazard ratio", "Hazard ratio")

    @property
    def modelled(self) -> str:
        assert self.event is not None
        return f"{self.column}, whose event is the status {shown(level_name(self.event))}"

    def diagnostics(self, rows: FittedRows) -> dict[str, Any]:
        return {"proportionality": proportional_hazards(rows)}

    def results(self, rows: FittedRows) -> dict[str, Any]:
        return {"n_events": int(rows.y[:, STATUS].sum())}

    def accuracy(self, y: Floats, eta: Floats, weights: Floats | None) -> dict[str, float]:
        return {"concordance": concordance(self.family.targets(y, weights), eta)}

    def accuracy_phrase(self, accuracy: Accuracy) -> str:
        return (
            "gives the higher risk to the one of two rows whose event comes first "
            f"{percent(accuracy.concordance)} of the time (concordance {accuracy.concordance:.3f})"
        )

    def tables(self, y: Floats, eta: Floats, weights: Floats | None) -> dict[str, pl.DataFrame]:
        baseline = Baseline.of(self.likelihood, y, eta, weights, np.empty((len(y), 0)))
        horizon = float(baseline.follow_up[0])
        chances = _chance(eta + baseline.at(y[:, STRATUM].astype(np.int64), horizon)[0])
        return {
            "survival": curves_by_risk(y, chances if self.strata else eta, weights),
            "survival_calibration": calibration(y, chances, weights, horizon),
        }

    def figures(self, fit: Fit) -> dict[str, float | None]:
        return {"Events": fit.n_events}

    def quality(self, fit: Fit) -> list[str]:
        if not (terms := failing(fit)):
            return []
        return [
            f"The hazards are not proportional for {listing(terms)}: the effect changes with time, "
            "and its hazard ratio is an average over the study. With `absorb`, a factor has a "
            "baseline hazard for each level instead."
        ]

    def cautions(self, fit: Fit, rows: FittedRows) -> list[str]:
        events, size = fit.n_events or 0, len(fit.coefficients)
        if events >= _EVENTS_A_COEFFICIENT * max(size, 1):
            return []
        return [
            f"The rows have only {counted(events, 'event')} for {counted(size, 'coefficient')}. "
            "With so few, estimates tend to be too large and criteria choose poorly."
        ]

    def stored(
        self, y: Floats, eta: Floats, weights: Floats | None, x: Callable[[], Floats]
    ) -> Stored:
        strata = {"strata": np.array(self.strata, str), "levels": np.array(self.classes, str)}
        return Baseline.of(self.likelihood, y, eta, weights, x())._asdict() | strata

    def predict(self, rows: NewRows, stored: Stored, options: PredictOptions, z: float) -> Answer:
        baseline = Baseline(*(stored[name] for name in Baseline._fields))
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
        strata = np.zeros(1, np.int64)
        if len(stored["strata"]):
            strata = _codes(map(rows.read, stored["strata"].tolist()), stored["levels"].tolist())
            if (strata < 0).any():
                warnings.append(
                    "A stratum that the fit never saw has no baseline, and no prediction."
                )
        log_hazard, variance, centres = baseline.at(strata, horizon)
        eta = rows.eta + np.where(strata < 0, np.nan, log_hazard)
        margin = z * np.sqrt(variance + rows.variance(centres))
        bands = {"predictions": eta, "lower": eta - margin, "upper": eta + margin}
        return Answer({name: _chance(own) for name, own in bands.items()}, warnings=warnings)


def _chance(log_hazard: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(LINKS["cloglog"].mean(log_hazard))


def _joined(columns: Iterable[pl.Series]) -> pl.Series:
    names = pl.DataFrame({str(k): level_names(column) for k, column in enumerate(columns)})
    return names.select(pl.concat_str(pl.all(), separator="\x1f")).to_series()


def _codes(columns: Iterable[pl.Series], strata: Iterable[object]) -> np.ndarray:
    """Return each row's place among the strata, or -1."""
    groups, places = groups_of(_joined(columns)), {name: k for k, name in enumerate(strata)}
    return np.array([*(places.get(name, -1) for name in groups.values), -1])[groups.codes]


RESPONSE = TimeToEvent
