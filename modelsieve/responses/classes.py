"""What ratings and classes share: how they are read, judged and predicted."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from modelsieve.errors import InputError, LimitError
from modelsieve.responses.base import Answer, Chances, Response, Stored
from modelsieve.schemas.fit import Accuracy
from modelsieve.stats.families.family import Classes
from modelsieve.stats.kernel import Floats
from modelsieve.tables.cells import Cells, level_name
from modelsieve.tables.columns import column_type
from modelsieve.words import counted, percent, shown


class OneOfSeveral(Response):
    lacks = frozenset({"exposure", "absorb"})
    noise_field = "classes"
    most_classes = 0

    @property
    def is_numeric(self) -> bool:
        return False

    @property
    def likelihood(self) -> Classes:
        assert isinstance(self.family, Classes)
        return self.family

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(level_name, self.classes))

    def settled(self, cells: Cells) -> Self:
        if column_type(cells.columns[self.column]) == "date":
            return super().settled(cells)
        if (count := len(cells.groups(self.column).values)) > self.most_classes:
            raise LimitError(
                f"response: column {self.column!r} has {count:,} different values, and "
                f"`{self.family.name}` takes at most {self.most_classes}. Merge some with `derive`."
            )
        return self

    def on(self, cells: Cells, order: Sequence[str] | None) -> Self:
        groups = cells.groups(self.column)
        by_name = dict(zip(groups.levels, groups.values, strict=False))
        names = dict.fromkeys([*(name for name in order or () if name in by_name), *by_name])
        classes = tuple(by_name[name] for name in names)
        return replace(self, classes=classes, family=replace(self.family, classes=len(classes)))

    def check(self, cells: Cells) -> None:
        if len(self.classes) < 3:
            raise InputError(
                f"response: in the rows that can be used, column {self.column!r} has "
                f"{counted(len(self.classes), 'value')}, and `{self.family.name}` needs three. For "
                "two, use `binomial`."
            )
        codes = cells.codes(self.column, self.names)
        if (alone := np.bincount(codes)[codes] == 1).any():
            at = int(alone.argmax())
            raise InputError(
                f"response: in column {self.column!r} only row {cells.rows[at] + 1} holds "
                f"{shown(self.names[codes[at]])}, and a class needs two rows. Correct that cell, "
                "merge the class with another by `derive`, or leave the row out."
            )

    def read(self, cells: Cells) -> Floats:
        return self.likelihood.encode(cells.codes(self.column, self.names))

    def chances(self, y: Floats, eta: Floats, weights: Floats | None) -> Chances:
        return partial(self.likelihood.chances, self.likelihood.own_values(y, eta, weights))

    def accuracy(self, y: Floats, eta: Floats, weights: Floats | None) -> dict[str, float]:
        codes, chances = self.likelihood.decode(y), self.chances(y, eta, weights)(eta)
        weights = None if weights is None else weights[:: self.family.lines]
        return {"accuracy": float(np.average(chances.argmax(axis=1) == codes, weights=weights))}

    def accuracy_phrase(self, accuracy: Accuracy) -> str:
        return f"gives the true class the highest chance {percent(accuracy.accuracy)} of the time"

    def tables(self, y: Floats, eta: Floats, weights: Floats | None) -> dict[str, pl.DataFrame]:
        count, likeliest = len(self.classes), self.chances(y, eta, weights)(eta).argmax(axis=1)
        rows = np.bincount(self.likelihood.decode(y) * count + likeliest, minlength=count**2)
        classes = {
            "observed": np.repeat(self.names, count),
            "predicted": np.tile(self.names, count),
        }
        return {"confusion": pl.DataFrame(classes | {"rows": rows})}

    def stored(
        self, y: Floats, eta: Floats, weights: Floats | None, x: Callable[[], Floats]
    ) -> Stored:
        own = self.likelihood.own_values(y, eta, weights)
        return {"classes": np.array(self.classes), "own": own}

    def _likeliest(self, eta: Floats, stored: Stored) -> Answer:
        chances, classes = self.likelihood.chances(stored["own"], eta), stored["classes"]
        by_class = dict(zip(map(level_name, classes.tolist()), chances.T, strict=True))
        return Answer({"predictions": classes[chances.argmax(axis=1)]}, by_class)
