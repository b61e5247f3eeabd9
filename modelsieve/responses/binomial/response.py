"""A column of two values, one value against the rest, the successes in some trials, or a share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from modelsieve.errors import InputError
from modelsieve.responses.base import Chances, FittedRows, Response, refuse, refuse_any
from modelsieve.responses.binomial.family import Binomial
from modelsieve.responses.counts import check_counts, one_sided, pearson_dispersion
from modelsieve.responses.events import affirmative, named_event
from modelsieve.responses.wording import Wording, event_phrase, figure
from modelsieve.schemas.fit import Fit, Test
from modelsieve.stats.kernel import Floats
from modelsieve.tables.cells import Cells, level_name
from modelsieve.tables.columns import column_type
from modelsieve.words import shown

_MODELS = {"logit": "logistic", "probit": "probit", "cloglog": "complementary log-log"}
_FEW_ROWS_PER_EFFECT = 20
"""With fewer, absorbed effects bias the coefficients by over 5%."""


class YesOrNo(Response):
    family_type = Binomial
    title = "binomial"
    takes = frozenset({"event", "trials"})
    noise_field = "trials"

    @property
    def is_numeric(self) -> bool:
        return self.trials is not None or self.family.is_quasi

    def settled(self, cells: Cells) -> Self:
        """Unless it is named, the event is the value that says yes, or else the rarer one."""
        if self.trials is not None or column_type(cells.columns[self.column]) == "date":
            return super().settled(cells)
        if not len(cells) or self._are_shares(cells):
            return self
        groups = cells.groups(self.column)
        if self.event is None or len(groups.values) == 1:
            self._check_two_values(cells)
        if self.event is not None:
            return replace(self, event=named_event(groups, self.column, self.event))
        yes, rarer = affirmative(groups), groups.values[int(groups.codes.mean() <= 0.5)]
        return replace(self, event=rarer if yes is None else yes)

    def on(self, cells: Cells, order: Sequence[str] | None) -> Self:
        return replace(self, family=self.family.quasi()) if self._are_shares(cells) else self

    def _are_shares(self, cells: Cells) -> bool:
        if self.event is not None or self.trials or not cells.columns[self.column].dtype.is_float():
            return False
        values = cells.numbers(self.column)
        return bool(values.min() >= 0 and values.max() <= 1 and (values % 1).any())

    def check(self, cells: Cells) -> None:
        if self.trials is None:
            return
        check_counts(cells, self.column)
        events, trials = cells.numbers(self.column), cells.numbers(self.trials)
        problem = f"which is more than that row's {self.trials!r}."
        refuse_any(cells, "response", self.column, events > trials, problem)
        if (events == trials).all():
            raise InputError(
                f"response: in column {self.column!r} every trial is an event, so nothing varies."
            )

    def read(self, cells: Cells) -> Floats:
        if self.trials is not None:
            return cells.numbers(self.column) / cells.numbers(self.trials)
        if self.family.is_quasi:
            return super().read(cells)
        if self.event is None:  # No row can be used, which the caller will refuse.
            return np.zeros(len(cells))
        return cells.has_level(self.column, level_name(self.event)).astype(np.float64)

    @property
    def wording(self) -> Wording:
        event = self.column if self.family.is_quasi else event_phrase(self.column, self.event)
        subject = f"expected {event}" if self.family.is_quasi else f"probability of {event}"
        if self.family.link == "probit":
            return Wording(subject, f"the probit of {event}")
        measure = "odds" if self.family.link == "logit" else "hazard"
        scale, multiplied = f"the log {measure} of {event}", f"the {measure} of {event}"
        ratio = f"{measure} ratio"
        return Wording(subject, scale, multiplied, ratio, ratio.capitalize())

    @property
    def model_name(self) -> str:
        return "fractional " * self.family.is_quasi + f"{_MODELS[self.family.link]} model"

    @property
    def modelled(self) -> str:
        return self.label if self.event is None else f"the {self.wording.subject}"

    def at_level(self, eta: float) -> str:
        return f"The {self.wording.subject} is {figure(100 * float(self.family.mean(eta)))}%"

    @property
    def has_shape(self) -> bool:
        return self.event is None and not self.family.is_quasi

    @property
    def may_be_saturated(self) -> bool:
        return self.trials is not None

    def diagnostics(self, rows: FittedRows) -> dict[str, Any]:
        if rows.trials is None or not rows.df:
            return {}
        test = _overdispersion(rows.y, rows.family.mean(rows.eta), rows.leverage, rows.trials)
        return {"pearson_dispersion": pearson_dispersion(rows), "overdispersion": test}

    def chances(self, y: Floats, eta: Floats, weights: Floats | None) -> Chances:
        return lambda at: self.family.mean(at)[:, None]

    def cautions(self, fit: Fit, rows: FittedRows) -> list[str]:
        size = len(rows.y) if rows.trials is None else rows.trials.sum()
        if fit.absorbed is None or size >= _FEW_ROWS_PER_EFFECT * fit.absorbed.df:
            return []
        return [
            f"With about {size / fit.absorbed.df:.0f} rows to each absorbed effect, a binomial fit "
            "overstates its coefficients, by roughly one part in that many. A linear model, "
            '`"family": "gaussian"`, has no such bias.'
        ]

    def _check_two_values(self, cells: Cells) -> None:
        name, (codes, values) = self.column, cells.groups(self.column)
        if len(values) == 1:
            raise InputError(
                f"response: column {name!r} holds {shown(level_name(values[0]))} in every row that "
                f"can be used, from row {cells.rows[0] + 1} on, but `binomial` needs both outcomes."
            )
        if len(values) == 2:
            return
        rare = np.argsort(-np.bincount(codes), kind="stable")[2:]
        at = int(np.isin(codes, rare).argmax())
        if values.dtype == pl.String:
            raise InputError(
                f"response: column {name!r} is text with {len(values):,} labels, but `binomial` "
                f"needs two. Row {cells.rows[at] + 1} holds a third, "
                f"{shown(cells.column(name)[at])}. Name the `event`, or use `multinomial`."
            )
        problem = (
            f"one of {len(values):,} different values, but `binomial` needs two, or shares from "
            "0 to 1. For counts of successes, name the column of `trials`."
        )
        refuse("response", name, cells.column(name)[at], cells.rows[at], problem)


def _overdispersion(y: Floats, mu: Floats, leverage: Floats, trials: Floats) -> Test | None:
    """Return Dean's (1992) score test against a probability that varies from row to row."""
    spread, errors = trials * mu * (1 - mu), trials * (y - mu)
    excess = errors**2 - spread * (1 - leverage) - (1 - 2 * mu) * errors
    return one_sided(float(excess.sum()), float(2 * spread**2 @ (1 - 1 / trials)))


RESPONSE = YesOrNo
