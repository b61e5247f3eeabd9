"""Giving each column of text its type."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modelsieve.errors import InputError
from modelsieve.schemas.reading import DecimalMark, ReadOptions
from modelsieve.tables.periods.scale import YEARS
from modelsieve.tables.reading import spelling
from modelsieve.tables.reading.cells import Cells, Mask
from modelsieve.tables.reading.codes import twin_powers, twin_sections
from modelsieve.tables.reading.dates import read_dates
from modelsieve.tables.reading.finishing import EXACT_INTEGERS, Note, Reading
from modelsieve.words import quoted, shown

_BATCH_CELLS = 500_000
_SAMPLE_ROWS = 1_000
_LABEL = r"^[0-9]+[A-D+]$"


@dataclass
class FileContext:
    """A FileContext holds what the rest of the file tells about its cells."""

    options: ReadOptions
    row_numbers: NDArray[np.intp]
    """Each row's number in the file."""
    delimiter: str = ""
    marks: set[DecimalMark] = field(default_factory=set)
    """The decimal marks that some column can only be read with."""
    dash_is_zero: bool = False
    stores_text: bool = False
    """Whether the format tells text from numbers, so that digits may be text on purpose."""
    decisions: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """For each thing decided, the columns that it was decided for."""
    units: dict[str, str] = field(default_factory=dict)
    """The unit that was taken off each column's numbers."""

    def where(self, name: str, row: int) -> str:
        return f"row {self.row_numbers[row]:,} of column {shown(name)}"


def infer_types(table: pl.DataFrame, context: FileContext, labels: Collection[str] = ()) -> Reading:
    """Turn the table's columns of text into numbers, dates and booleans where they are such.

    Columns such as `1.234, 5.678` wait until all others have had their say on the decimal mark.
    Those named in `labels` stay text.
    """
    columns = {column.name: column for column in table.get_columns()}
    check_text_columns(context.options, columns)
    pending = [column for column in columns.values() if column.dtype == pl.String]
    pending = [column for column in pending if column.name not in labels]
    written = {}
    for last_round in (False, True):
        waiting = []
        for batch in _batches(pending):
            judge = _ColumnBatch(batch, context, last_round)
            for index, column in enumerate(batch):
                typed = judge.typed(index)
                if typed is None:
                    waiting.append(column)
                    continue
                columns[column.name] = typed.alias(column.name)
                if judge.is_respelled(index, typed):
                    written[column.name] = judge.text(index)
        pending = waiting
    notes: list[str] = []
    for decision, names in context.decisions.items():
        units = {name: context.units[name] for name in names if name in context.units}
        notes.append(Note.of(f"{decision} in {quoted(names)}.", units=units))
    return Reading(pl.DataFrame(list(columns.values())), notes, written=written)


def check_text_columns(options: ReadOptions, names: Collection[str]) -> None:
    if unknown := [name for name in options.text_columns if name not in names]:
        raise InputError(f"text: there is no column {shown(unknown[0])}.")


def _batches(columns: list[pl.Series]) -> Iterator[list[pl.Series]]:
    size = max(1, _BATCH_CELLS // max(1, len(columns[0]))) if columns else 1
    return (columns[start : start + size] for start in range(0, len(columns), size))


class _ColumnBatch:
    """A _ColumnBatch examines the cells of some columns together, and judges each column."""

    def __init__(self, columns: list[pl.Series], context: FileContext, last_round: bool) -> None:
        self.columns, self.context, self.last_round = columns, context, last_round
        self.cells = Cells(columns, context.options.missing_values)
        self._values: dict[DecimalMark, NDArray[np.float64]] = {}

    def typed(self, index: int) -> pl.Series | None:
        """Return a column in its type, or None if it must wait for the others."""
        if self.columns[index].name in self.context.options.text_columns:
            return self.text(index)
        match self.likely_types[index]:
            case "number":
                return self.numbers(index)
            case "date":
                return self.dates(index)
            case "boolean":
                return self.booleans(index)
        return self.words(index)

    def is_respelled(self, index: int, typed: pl.Series) -> bool:
        """Say whether some cell of a typed column would not be written again as it was."""
        if typed.dtype == pl.String:
            return typed.has_nulls() and typed.null_count() > self.text(index).null_count()
        return bool(self.cells.unusual[index].any())

    @cached_property
    def likely_types(self) -> list[str]:
        """Say what most cells of each column are, judged on a sample so that text costs little."""
        cells = self.cells
        if (step := cells.shape[1] // _SAMPLE_ROWS) > 1:
            # An odd prime stride does not fall in step with a panel's periods.
            rows = np.arange(_SAMPLE_ROWS) * 1_000_003 % cells.shape[1]
            missing = self.context.options.missing_values
            sample = Cells([column.gather(rows) for column in self.columns], missing)
            cells = cells if (~sample.missing).sum(axis=1).min() < min(step, 20) else sample
        numbers = cells.number | cells.infinite
        numbers |= cells.annotated & numbers.any(axis=1, keepdims=True)
        shares = {
            "number": numbers,
            "date": cells.mask(cells.text.str.contains(spelling.DATE)),
            "boolean": cells.among(spelling.TRUE + spelling.FALSE),
        }
        present = (~cells.missing).sum(axis=1)
        majorities = [2 * mask.sum(axis=1) >= present for mask in shares.values()]
        return list(np.select(majorities, list(shares), "text"))

    def numbers(self, index: int) -> pl.Series | None:
        """Return a column as numbers, or as text if it proves to hold labels.

        Return None if its decimal mark must wait for the other columns.
        """
        cells, number = self.cells, self.cells.number[index]
        strays = ~(number | cells.missing[index] | cells.infinite[index])
        unit = None
        if cells.has_unit[index].any():
            units = cells.column(cells.units, index)
            unit = units.drop_nulls().mode().sort()[0]
            if 2 * cells.has_unit[index].sum() < number.sum():
                unit = None
            strays |= number & units.ne_missing(unit).to_numpy() & ~cells.zero[index]
        if not strays.any() and self.are_labels(index, number):
            return self.words(index)
        if kept := self.codes(index, number):
            self.decide(f"Kept codes {kept} as text", index)
            return self.words(index) if strays.any() else self.present(index)
        if strays.any():
            return self.mixed(index, strays, "numbers")
        mark = self.decimal_mark(index, number)
        if mark is None:
            return None
        if unit:
            self.context.units[self.columns[index].name] = unit
            self.decide(f"Took the unit {shown(unit)} off the numbers, without rescaling,", index)
        if cells.flagged[index].any():
            flags = cells.column(cells.flags, index).drop_nulls().unique().sort()
            self.decide(f"Took the marks {quoted(flags)} off the numbers", index)
        if mark not in self._values:
            self._values[mark] = cells.values(mark)
        values = np.where(cells.missing[index], np.nan, self._values[mark][index])
        values[cells.infinite[index]] = np.inf
        if (negative := cells.accounting[index] & number).any():
            if self.is_lower_bound(index, values, negative):
                values = abs(values)
                bound = shown(cells.at(index, int(negative.argmax())))
                self.decide(f"Read {bound} as {values[negative][0]:.15g}", index)
            else:
                self.decide(
                    "Read numbers in brackets or with a minus after them as negative", index
                )
        if (abs(values) >= EXACT_INTEGERS).any() and self.is_integer(index):
            return self.long_integers(index)
        if self.context.dash_is_zero and cells.dash[index].any():
            self.decide("Read '-' as zero (see the option dash)", index)
            values[cells.dash[index]] = 0
        if (marked := cells.marked_missing[index] & np.isnan(values)).any():
            self.decide(f"Read {shown(cells.at(index, int(marked.argmax())))} as missing", index)
        return pl.Series(values, nan_to_null=True)

    def codes(self, index: int, number: Mask) -> str | None:
        """Say what shows that a column's numbers are codes, such as 007, or 1E3 beside 10E2."""
        cells = self.cells
        zeros, powers = cells.code[index], cells.power_code[index]
        if not (zeros | powers).any() or ((cells.whole[index] | powers) != number).any():
            return None
        if zeros.any():
            return "with leading zeros"
        twins = twin_powers(self.text(index).filter(number), self.columns[index].name)
        return f"such as {twins[0]} and {twins[1]}" if twins else None

    def are_labels(self, index: int, number: Mask) -> bool:
        """Say whether a column's numbers are labels.

        Such are (1), (2); the periods 1935-, 1940-; the classes 1 b, 1 c; and 1, 2, 3+.
        """
        cells, name = self.cells, self.columns[index].name
        if number.any() and (cells.accounting[index] >= number).all():
            return True
        if cells.flagged[index].any() and (cells.whole[index] >= number).all():
            flags = set(cells.column(cells.flags, index).drop_nulls())
            if "+" in flags:
                text = self.present(index)
                return text.n_unique() <= 10 and text.str.contains(r"^[0-9]{1,2}\+?$").all()
            return len(flags) > 1 and bool((cells.flagged[index] >= number).all())
        if not cells.may_be_sections[index]:
            return False
        twin, sure = twin_sections(self.present(index), name, self.context.stores_text)
        if twin and sure:
            self.decide(f"Kept codes such as {twin} and {twin}0 as text", index)
        elif twin and not self.context.options.decimal:
            longer = (self.present(index) == f"{twin}0").fill_null(False).to_numpy()
            raise InputError.offering(
                f"decimal: {self.cell(index, longer)} and {twin!r} could be two codes or one "
                "number.",
                f"Give text={name} for codes, or decimal=. for numbers.",
                self.context.options.keeping_as_text(name),
                {"decimal": "."},
            )
        return sure

    def is_lower_bound(self, index: int, values: NDArray[np.float64], negative: Mask) -> bool:
        """Say whether the minus after a number means "or less", as in 1939- and 2,500-."""
        cells, choice = self.cells, self.context.options.trailing_minus
        written = self.text(index).filter(negative)
        if choice == "negative" or not written.str.ends_with("-").all():
            return False
        others = values[~negative & ~np.isnan(values)]
        years = YEARS.start <= np.nanmin(abs(values)) and np.nanmax(abs(values)) < YEARS.stop
        if (choice or years) and (others >= 0).all():
            return True
        bound = -values[negative].min()
        if written.n_unique() > 1 or bound % 1 or (others < bound).any():
            return False
        if "+" in cells.column(cells.flags, index):
            return True
        raise InputError.offering(
            f"trailing_minus: {self.cell(index, negative)} could be a negative number, or mean "
            f"{bound:.15g} or less.",
            "Give trailing_minus=negative or trailing_minus=bound.",
            {"trailing_minus": "negative"},
            {"trailing_minus": "bound"},
        )

    def decimal_mark(self, index: int, number: Mask) -> DecimalMark | None:
        """Return a column's decimal mark, or None if it must wait for the other columns."""
        cells, context = self.cells, self.context
        only: dict[DecimalMark, Mask] = {
            ".": number & ~cells.under_comma[index],
            ",": number & ~cells.under_point[index],
        }
        mark = context.options.decimal
        if mark is None and (only["."].any() or only[","].any()):
            mark = "." if only["."].sum() >= only[","].sum() else ","
            context.marks.add(mark)
        if mark is None and not cells.either[index].any():
            return "."
        if mark is None and not self.last_round:
            return None
        mark = mark or self.mark_from_context(index, number)
        if (misfits := only["," if mark == "." else "."]).any():
            name = self.columns[index].name
            raise InputError.offering(
                f"{self.cell(index, misfits)} is not a number with the decimal mark {mark!r} "
                "that the column is read with.",
                f"Correct the cell, or give text={name} to keep the column as text.",
                context.options.keeping_as_text(name),
            )
        if mark == ",":
            self.decide("Read the comma as the decimal mark", index)
        elif cells.has_comma[index].any():
            self.decide("Read the comma as a thousands separator", index)
        return mark

    def mark_from_context(self, index: int, number: Mask) -> DecimalMark:
        """Return the mark of a column in which every number with one is like 1.234 or 1,234."""
        marks, delimiter = self.context.marks, self.context.delimiter
        either = self.cells.either[index]
        points = not self.cells.has_comma[index].any()
        if points and delimiter not in (";", "") and ("," not in marks or delimiter == ","):
            return "."
        if len(marks) == 1:
            return next(iter(marks))
        # Decimals would show on every number, or else not always in threes.
        enough = either.sum() >= 3 or (either & self.cells.flagged[index]).any()
        if delimiter == "," and not marks and enough and either.sum() < number.sum():
            return "."
        raise InputError.offering(
            f"decimal: {self.cell(index, either)} could have a decimal mark or a thousands "
            "separator.",
            "Give decimal=. or decimal=, for the file's decimal mark.",
            {"decimal": "."},
            {"decimal": ","},
        )

    def is_integer(self, index: int) -> bool:
        return bool((self.cells.whole[index] | self.cells.missing[index]).all())

    def long_integers(self, index: int) -> pl.Series:
        digits = self.cells.column(self.cells.bare, index)
        integers = digits.cast(pl.Int64, strict=False)
        if integers.count() == self.cells.whole[index].sum():
            return integers
        self.decide("Kept integers too long for a number as text", index)
        return self.present(index)

    def dates(self, index: int) -> pl.Series:
        text = self.text(index).alias(self.columns[index].name)
        dates, decisions = read_dates(text, self.context.options)
        if dates.null_count() > text.null_count():
            strays = dates.is_null().to_numpy() & ~self.cells.missing[index]
            if strays.any():
                return self.mixed(index, strays, "dates")
        for decision in decisions:
            self.decide(decision, index)
        return dates

    def booleans(self, index: int) -> pl.Series:
        true, false = self.cells.truths
        if not (true[index] | false[index] | self.cells.missing[index]).all():
            return self.words(index)
        return pl.Series(true[index]).set(pl.Series(self.cells.missing[index]), None)

    def mixed(self, index: int, strays: Mask, kind: str) -> pl.Series:
        """Refuse a few stray words among values. With many, the column is one of labels."""
        text, name = self.text(index), self.columns[index].name
        words = text.filter(strays).unique(maintain_order=True)
        present = int((~self.cells.missing[index]).sum())
        rare = strays.sum() <= max(1, 0.02 * present) < present / 2
        # Cylinders run 4, 6, 8, rotary, and families 135, 136, 136A.
        labels = text.n_unique() <= min(10, present / 5) or words.str.contains(_LABEL).all()
        labels = labels and text.str.contains(r"^[0-9]+$|[^-0-9.,/]").all()
        # Beside flagged numbers, or with only a sign more, the strays are no labels.
        annotated = (self.cells.annotated[index] >= strays).all()
        flagged = (self.cells.column(self.cells.flags, index) != "+").any()
        measured = kind == "numbers" and (
            annotated or (flagged and self.cells.flagged[index].any())
        )
        if measured or (not labels and (rare or (len(words) <= 3 and text.n_unique() > 25))):
            others = f" Other such cells hold {quoted(words[1:6])}." if len(words) > 1 else ""
            raise InputError.offering(
                f"{self.cell(index, strays)} is not like the column's {kind}.{others}",
                f"Correct it, or give missing={words[0][:60]} to read it as missing, or "
                f"text={name} to keep the column as text.",
                self.context.options.reading_as_missing(*words[:6].str.head(60)),
                self.context.options.keeping_as_text(name),
            )
        self.decide(
            f"Kept {kind} as text, because of {shown(words[0])} in row "
            f"{self.context.row_numbers[strays.argmax()]:,},",
            index,
        )
        return self.words(index)

    def words(self, index: int) -> pl.Series:
        """Return a column as text, with words such as NULL missing."""
        text, absent = self.text(index), self.cells.absent_text[index]
        if not absent.any():
            return text
        if self.is_namibia(text, absent):
            self.decide("Kept 'NA' as a code like the others (see the option missing)", index)
            return text
        self.decide(f"Read {shown(text[int(absent.argmax())])} as missing", index)
        return text.set(pl.Series(absent), None)

    @staticmethod
    def is_namibia(text: pl.Series, absent: Mask) -> bool:
        """Say whether NA stands among two-letter codes, where it is Namibia or North America."""
        return text[int(absent.argmax())] == "NA" and text.str.contains("^[A-Z]{2}$").all()

    def text(self, index: int) -> pl.Series:
        return self.cells.column(self.cells.text, index)

    def present(self, index: int) -> pl.Series:
        """Return a column as text, null wherever a column of numbers would be missing."""
        return self.text(index).set(pl.Series(self.cells.missing[index]), None)

    def cell(self, index: int, flags: Mask) -> str:
        """Word the first flagged cell of a column, and its place, for an error."""
        row = int(flags.argmax())
        place = self.context.where(self.columns[index].name, row)
        return f"{shown(self.cells.at(index, row))} in {place}"

    def decide(self, decision: str, index: int) -> None:
        self.context.decisions[decision].append(self.columns[index].name)
