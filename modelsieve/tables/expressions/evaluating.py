"""This module works out an expression's value in each row, from that row's cells alone."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from functools import reduce

import numpy as np
import polars as pl
from sqlglot import exp

from modelsieve.errors import InputError, LimitError
from modelsieve.schemas.forms import ColumnType
from modelsieve.tables.cells import level_names
from modelsieve.tables.columns import find_column, unnamed
from modelsieve.tables.expressions import functions
from modelsieve.tables.expressions.functions import COMPARISONS, FUNCTIONS, OPERATORS, Function
from modelsieve.tables.expressions.parsing import name_of
from modelsieve.tables.expressions.values import (
    alike,
    as_type,
    computed,
    dates_of,
    days_between,
    mistake,
    moved,
)
from modelsieve.tables.reading.sizes import CELL_BYTES, text_bytes
from modelsieve.words import shown

DIVISION = "a division by zero gives a missing value"
UNDEFINED = "a function or a cast has no result, as for sqrt(-1), and gives a missing value"
UNDECIDED = "a missing value leaves a condition undecided, so a later branch or ELSE applies"

_MOST_WORK_BYTES = 2**34
_FREE_TEXT_BYTES, _TEXT_BYTES_A_ROW = 10_000_000, 200
_FOLDS: dict[str, Callable[..., pl.Expr]] = {
    "coalesce": pl.coalesce,
    "greatest": pl.max_horizontal,
    "least": pl.min_horizontal,
}
_NAMES = [*FUNCTIONS, *_FOLDS, "concat", "if", "nullif", "replace"]
_ACROSS_ROWS = r"avg|mean|median|sum|count|min|max|std\w*|var\w*|lag|lead|rank|row_number"


class Budget:
    """A Budget bounds the time of some expressions, by the bytes that their steps make."""

    def __init__(self) -> None:
        self._left = _MOST_WORK_BYTES

    def require(self, size: int) -> None:
        if size > self._left:
            raise LimitError(
                f"columns: these expressions would work through over {_MOST_WORK_BYTES:,} bytes. "
                "Make fewer or shorter ones at a time, or use fewer rows."
            )

    def spend(self, size: int) -> None:
        self.require(size)
        self._left -= size


class Evaluation:
    """An Evaluation works on one table. `troubles` marks the rows that deserve each note."""

    def __init__(self, table: pl.DataFrame, budget: Budget) -> None:
        self._table, self._budget = table, budget
        # A branch is worked out for every row, but its troubles count only where it is taken.
        self._active = pl.Series([True])
        self.troubles: dict[str, pl.Series] = {}

    def column(self, tree: exp.Expr) -> pl.Series:
        steps = sum(isinstance(node, exp.Binary | exp.Func | exp.Column) for node in tree.walk())
        self._budget.require(steps * self._table.height * CELL_BYTES)
        column = self._spread(self._value(tree))
        if UNDECIDED in self.troubles:
            self.troubles[UNDECIDED] &= column.is_not_null()
        return column

    def _value(self, node: exp.Expr) -> pl.Series:
        value = self._step(node)
        self._budget.spend(CELL_BYTES * len(value) + text_bytes(value))
        return value

    def _step(self, node: exp.Expr) -> pl.Series:
        match node:
            case exp.Paren():
                return self._value(node.this)
            case exp.Column():
                return self._cells(node)
            case exp.Literal() | exp.Boolean() | exp.Null():
                return _constant(node)
            case exp.Anonymous():
                return self._call(node)
            case exp.Add() | exp.Sub():
                return self._sum(node)
            case exp.Pow(this=exp.Neg()):
                raise mistake(node, "-a^b can be read in two ways. Write -(a^b) or (-a)^b.")
            case exp.DPipe():
                return self._joined(node, [node.this, node.expression], skip_missing=False)
            case exp.Between() if not node.args.get("symmetric"):
                value, ends = self._value(node.this), (node.args["low"], node.args["high"])
                above = self._compared(operator.ge, value, node.this, ends[0])
                below = self._compared(operator.le, value, node.this, ends[1])
                return computed(operator.and_, above, below)
            case exp.In() if node.expressions:
                return self._among(node)
            case exp.Like() | exp.ILike():
                return self._like(node)
            case exp.Case():
                branches = [(branch.this, branch.args["true"]) for branch in node.args["ifs"]]
                return self._case(node.this, branches, node.args.get("default"))
            case exp.Cast():
                return self._cast(node)
            case exp.Extract() if node.name.lower() in functions.DATE_PARTS:
                date = self._typed(node.expression, "date")
                return self._applied(FUNCTIONS[node.name.lower()], [date])
        if compare := COMPARISONS.get(type(node)):
            return self._compared(compare, self._value(node.this), node.this, node.expression)
        if function := OPERATORS.get(type(node)):
            operands = [node.this, node.expression][: len(function.types)]
            return self._applied(function, list(map(self._typed, operands, function.types)))
        raise mistake(node, "this part of SQL cannot be used to make a column.")

    def _cells(self, node: exp.Column) -> pl.Series:
        try:
            return unnamed(find_column(self._table, name_of(node), ""))
        except InputError as error:
            advice = " Text goes in single quotes." if node.this.args.get("quoted") else ""
            raise mistake(node, str(error).removeprefix(": ") + advice) from None

    def _typed(self, node: exp.Expr, wanted: ColumnType) -> pl.Series:
        return as_type(self._value(node), wanted, node)

    def _applied(self, function: Function, values: list[pl.Series]) -> pl.Series:
        if any(own != "number" for own in function.types):
            result = computed(function.apply, *values)
            return result.cast(pl.Int64) if result.dtype.is_integer() else result
        # Floats neither overflow nor cut off, but the last digits of a long id must stay exact.
        is_remainder = function is OPERATORS[exp.Mod]
        numbers = [(own if is_remainder else own.cast(float)).fill_null(1) for own in values]
        with np.errstate(all="ignore"):
            result = pl.Series(function.apply(*(own.to_numpy() for own in numbers)))
        known = [result.is_finite(), *(own.is_not_null() for own in values)]
        if function is OPERATORS[exp.Div] or is_remainder:
            known.append(numbers[1] != 0)
            self._note(DIVISION, computed(lambda a, b: a & ~b, known[1], known[-1]))
            values = [values[0], values[1].set(~known[-1], None)]
        result = computed(lambda x, *flags: pl.when(*flags).then(x), result, *known)
        self._note_lost(UNDEFINED, result, *values)
        return result

    def _sum(self, node: exp.Add | exp.Sub) -> pl.Series:
        """Add or subtract. Among dates, numbers are days."""
        nodes, subtracts = (node.this, node.expression), isinstance(node, exp.Sub)
        first, second = self._value(nodes[0]), self._value(nodes[1])
        if not (first.dtype.is_temporal() or second.dtype.is_temporal()):
            numbers = [as_type(first, "number", nodes[0]), as_type(second, "number", nodes[1])]
            return self._applied(OPERATORS[type(node)], numbers)
        if subtracts and (second.dtype.is_temporal() or nodes[1].is_string):
            ends = as_type(first, "date", nodes[0]), as_type(second, "date", nodes[1])
            return days_between(*ends)
        if not first.dtype.is_temporal():
            first, second, nodes = second, first, nodes[::-1]
        days = as_type(second, "number", nodes[1])
        result = moved(first, -days if subtracts else days)
        self._note_lost(UNDEFINED, result, first, days)
        return result

    def _compared(
        self, compare: Callable[..., pl.Expr], value: pl.Series, node: exp.Expr, other: exp.Expr
    ) -> pl.Series:
        if isinstance(other, exp.Null) and compare in (operator.eq, operator.ne):
            raise mistake(node, "nothing equals NULL. Write IS NULL or IS NOT NULL.")
        self._budget.spend(CELL_BYTES * len(value))
        return computed(compare, *alike(value, self._value(other), node, other))

    def _among(self, node: exp.In) -> pl.Series:
        value = self._value(node.this)
        if value.dtype == pl.String and all(item.is_string for item in node.expressions):
            return value.is_in([item.name for item in node.expressions])
        found = (self._compared(operator.eq, value, node.this, item) for item in node.expressions)
        return reduce(lambda a, b: computed(operator.or_, a, b), found)

    def _like(self, node: exp.Like | exp.ILike) -> pl.Series:
        text, pattern = self._typed(node.this, "text"), _written_text(node.expression)
        self._budget.spend(text_bytes(text) * pattern.count("%"))
        parts = [{"%": ".*", "_": "."}.get(sign, pl.escape_regex(sign)) for sign in pattern]
        found = text.str.contains(f"(?s{'i' * isinstance(node, exp.ILike)})^{''.join(parts)}$")
        return ~found if node.args.get("negate") else found

    def _case(
        self,
        subject: exp.Expr | None,
        branches: Iterable[tuple[exp.Expr, exp.Expr]],
        default: exp.Expr | None,
    ) -> pl.Series:
        value = None if subject is None else self._value(subject)
        left, result, first = self._active, pl.Series([None], dtype=pl.Float64), None
        for condition, outcome in [*branches, *([(None, default)] if default else [])]:
            with self._only(left):
                if condition is None:
                    holds = pl.Series([True])
                elif subject is None or value is None:
                    holds = self._typed(condition, "boolean")
                else:
                    holds = self._compared(operator.eq, value, subject, condition)
                self._note(UNDECIDED, holds.is_null())
            taken = computed(lambda a, b: a & b.fill_null(False), left, holds)
            with self._only(taken):
                first = first or outcome
                result, own = alike(result, self._value(outcome), first, outcome)
            self._budget.spend(CELL_BYTES * len(taken))
            result = computed(lambda c, a, b: pl.when(c).then(a).otherwise(b), taken, own, result)
            left = computed(lambda a, b: a & ~b, left, taken)
        return result

    def _cast(self, node: exp.Cast) -> pl.Series:
        value, to = self._value(node.this), node.to
        if to.expressions:
            raise mistake(node, "a type takes no size here. Use round or left.")
        if to.is_type(*exp.DataType.TEXT_TYPES):
            return level_names(value)
        is_text = value.dtype == pl.String
        if to.is_type("date", "timestamp", "datetime"):
            result = dates_of(value) if is_text else as_type(value, "date", node.this)
            result = result.cast(pl.Date if to.is_type("date") else pl.Datetime("us"))
        elif to.is_type("boolean", *exp.DataType.NUMERIC_TYPES):
            result = value if is_text else as_type(value, "number", node.this)
            result = result.cast(pl.Float64, strict=False)
            result = computed(lambda x: pl.when(x.is_finite()).then(x), result)
            if to.is_type(*exp.DataType.INTEGER_TYPES):
                result = result.cast(pl.Int64, strict=False)
            elif to.is_type("boolean"):
                result = result != 0
        else:
            raise mistake(node, "a cast is to DOUBLE, INTEGER, TEXT, BOOLEAN, DATE or TIMESTAMP.")
        self._note_lost(UNDEFINED, result, value)
        return result

    def _call(self, node: exp.Anonymous) -> pl.Series:
        name, arguments = node.name.lower(), node.expressions
        name = functions.SYNONYMS.get(name, name)
        if function := FUNCTIONS.get(name):
            most = len(function.types)
            if most - function.optional <= len(arguments) <= most:
                return self._applied(function, list(map(self._typed, arguments, function.types)))
        match name, arguments:
            case "if", [condition, outcome, default]:
                return self._case(None, [(condition, outcome)], default)
            case "nullif", [first, second]:
                same = self._compared(
                    pl.Expr.eq_missing, value := self._value(first), first, second
                )
                return computed(lambda x, lost: pl.when(~lost).then(x), value, same)
            case "replace", [text, old, new]:
                return self._replaced(node, text, _written_text(old), _written_text(new))
            case "concat", [_, *_]:
                return self._joined(node, arguments, skip_missing=True)
            case _, [first, *others] if name in _FOLDS:
                result = self._value(first)
                for other in others:
                    result = computed(
                        _FOLDS[name], *alike(result, self._value(other), first, other)
                    )
                    self._budget.spend(CELL_BYTES * len(result))
                return result
        raise mistake(node, _no_such_call(name, len(arguments)))

    def _joined(self, node: exp.Expr, parts: list[exp.Expr], skip_missing: bool) -> pl.Series:
        result = pl.Series([""])
        for part in parts:
            text = level_names(self._value(part))
            self._make_room(node, self._size(result) + self._size(text))
            result = computed(operator.add, result, text.fill_null("") if skip_missing else text)
        return result

    def _replaced(self, node: exp.Expr, within: exp.Expr, old: str, new: str) -> pl.Series:
        text = self._typed(within, "text")
        if not old:
            return text
        found = self._spread(text.str.count_matches(old, literal=True)).cast(pl.Int64).sum()
        self._make_room(node, self._size(text) + int(found) * len(new.encode()))
        return text.str.replace_all(old, new, literal=True)

    def _size(self, text: pl.Series) -> int:
        return text_bytes(text) * (self._table.height if len(text) == 1 else 1)

    def _make_room(self, node: exp.Expr, size: int) -> None:
        """Refuse text that would grow past bounds, before any of it is made."""
        if size > _FREE_TEXT_BYTES + _TEXT_BYTES_A_ROW * self._table.height:
            limit = f"{_FREE_TEXT_BYTES / 1e6:.0f} MB and {_TEXT_BYTES_A_ROW} bytes a row"
            raise mistake(node, f"the text would take {size / 1e6:,.0f} MB. The limit is {limit}.")
        self._budget.spend(size)

    def _spread(self, value: pl.Series) -> pl.Series:
        return value.new_from_index(0, self._table.height) if len(value) == 1 else value

    @contextmanager
    def _only(self, rows: pl.Series) -> Iterator[None]:
        outer, self._active = self._active, rows
        yield
        self._active = outer

    def _note_lost(self, trouble: str, result: pl.Series, *values: pl.Series) -> None:
        """Note the rows that have no result, though they had every value."""
        if result.has_nulls():
            given = [value.is_not_null() for value in values]
            self._note(trouble, computed(pl.all_horizontal, result.is_null(), *given))

    def _note(self, trouble: str, rows: pl.Series) -> None:
        if rows.any():
            rows = self._spread(computed(operator.and_, rows, self._active))
            self.troubles[trouble] = self.troubles.get(trouble, rows) | rows


def _constant(node: exp.Literal | exp.Boolean | exp.Null) -> pl.Series:
    if isinstance(node, exp.Null):
        return pl.Series([None], dtype=pl.Float64)
    if isinstance(node, exp.Boolean) or node.is_string:
        return pl.Series([node.this])
    for dtype in (pl.Int64, pl.Float64):
        number = pl.Series([node.this]).cast(dtype, strict=False)
        if number.count() and number.is_finite().all():
            return number
    raise mistake(node, f"{shown(node.this)} is no number that can be held.")


def _written_text(node: exp.Expr) -> str:
    if not node.is_string:
        raise mistake(node, "text in single quotes is needed.")
    return node.name


def _no_such_call(name: str, n_arguments: int) -> str:
    if name in _NAMES:
        return f"{name} does not take {n_arguments} argument{'s' * (n_arguments != 1)}."
    if re.fullmatch(_ACROSS_ROWS, name):
        return (
            f"{name} looks at other rows, which a new row to predict would not have. Write the "
            "number itself, or use least or greatest within a row."
        )
    nearest = get_close_matches(name[:80], _NAMES, n=1)
    return f"there is no function {shown(name)}." + "".join(f" Did you mean {n}?" for n in nearest)
