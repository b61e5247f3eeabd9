"""What the cells of an upload need in any format: codes for missing, and labels spelled alike."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple, cast

import polars as pl

from modelsieve.schemas.reading import ReadOptions
from modelsieve.tables.reading.codes import codes_for_missing, declared_codes, without
from modelsieve.tables.reading.finishing import Reading, finished, working_copy
from modelsieve.tables.reading.spelling import MISSING_TEXT
from modelsieve.words import listing, quoted, shown

_MOST_LEVELS = 100_000
_SPACE = r"[\s\x1c-\x1f\u200b\u2060\ufeff]+"
_NEEDLESS_SPACE = re.compile(r"(?<![0-9A-Za-zÀ-ԯ]) | (?![0-9A-Za-zÀ-ԯ])")
_WIDE = re.compile(r"[\uff00-\uffef]+")
# Genotypes such as Aa, and generated ids.
_CASE_MATTERS = re.compile(r"(?i)(?:([a-z])/?\1)+|(?=.*\d)[\w-]{8,}")


def cleaned(reading: Reading, options: ReadOptions) -> Reading:
    """Return the finished table, with codes for missing emptied and labels spelled alike."""
    declared, as_text = declared_codes(options.missing_values), set(options.text_columns)
    decisions = defaultdict(list)
    columns, written = [], dict(reading.written)
    for column in working_copy(reading.table).get_columns():
        if column.dtype in (pl.Float64, pl.Int64):
            column = without(column, declared)
            if options.missing_codes and (codes := codes_for_missing(column)):
                written.setdefault(column.name, column)
                column = without(column, codes)
                told = listing(f"{code:.15g}" for code in codes)
                decisions[f"Read {told} as missing (see missing_codes)"].append(column.name)
        elif column.dtype == pl.String and column.name not in as_text:
            usual, merged, apart = _respellings(column)
            if usual:
                written.setdefault(column.name, column)
                column = column.replace(usual)
            if merged:
                example = f"{shown(merged[0])} as {shown(usual[merged[0]])}"
                told = f"Merged spellings that differ in spacing, width or case, such as {example},"
                decisions[told].append(column.name)
            if apart:
                told = f"Kept apart labels that differ only in case, such as {shown(apart[0])},"
                decisions[told].append(column.name)
        columns.append(column)
    notes = [f"{decision} in {quoted(names)}." for decision, names in decisions.items()]
    table, notes, *_ = finished(Reading(pl.DataFrame(columns), reading.notes + notes))
    written = {name.removesuffix(" "): cells for name, cells in written.items()}
    return Reading(table, notes, reading.levels, written)


def fragile_labels(column: pl.Series) -> list[str]:
    """Return a column's labels that another file could read as missing, or merge with another."""
    column = column.alias("")
    fragile = [column.filter(column.is_in(MISSING_TEXT)).unique()]
    if cast(int, column.approx_n_unique()) <= _MOST_LEVELS:
        fragile.append(_look_alikes(column.unique().drop_nulls()))
    return pl.concat(fragile).unique().sort().to_list()


class _Respellings(NamedTuple):
    usual: dict[str, str]
    """The usual spelling of each label that has another."""
    merged: list[str]
    """Those of the respelled labels that were a level of their own."""
    apart: list[str]
    """The labels that differ from another only in case, but are too common to be slips."""


def _respellings(column: pl.Series) -> _Respellings:
    """Find the labels of a column that are one level spelled in several ways."""
    column = column.alias("")
    if cast(int, column.approx_n_unique()) > _MOST_LEVELS:
        return _Respellings({}, [], [])
    labels = column.unique().drop_nulls()
    composed = labels.str.normalize("NFC")
    usual = dict(zip(*(x.filter(labels != composed) for x in (labels, composed)), strict=True))
    merged, apart = [], []
    groups = [group for group in _grouped(_look_alikes(labels), _letters) if len(group) > 1]
    counts = dict(column.value_counts().iter_rows()) if groups else {}
    for group in groups:
        group.sort(key=lambda label: (-counts[label], not label.isascii(), len(label), label))
        spellings = sorted(_grouped(group, _spacing_key), key=lambda s: -sum(counts[x] for x in s))
        common = sum(counts[label] for label in spellings[0])
        for spelling in spellings:
            count = sum(counts[label] for label in spelling)
            rare = 4 * count <= common or 1 == count < common
            slip = rare and not _CASE_MATTERS.fullmatch(spelling[0])
            chosen = unicodedata.normalize("NFC", (spellings[0] if slip else spelling)[0])
            merged += [label for label in spelling if label != chosen]
            usual |= {label: chosen for label in spelling if label != chosen}
            if not slip and spelling is not spellings[0]:
                apart.append(chosen)
    return _Respellings(usual, sorted(merged), sorted(apart))


def _look_alikes(labels: pl.Series) -> pl.Series:
    """Return the labels that may be another's spelling, which rules out most at once.

    The key here joins all that `_letters` does, and more.
    """
    key = labels.str.replace_all(_SPACE, "").str.normalize("NFKC")
    return labels.filter(key.str.to_lowercase().str.to_uppercase().is_duplicated())


def _letters(label: str) -> str:
    """Return a key that also ignores case, and any space that is not between digits."""
    return re.sub(r"(?<!\d) | (?!\d)", "", _spacing_key(label)).casefold()


def _grouped(labels: Iterable[str], key: Callable[[str], str]) -> list[list[str]]:
    groups = defaultdict(list)
    for label in labels:
        groups[key(label)].append(label)
    return list(groups.values())


def _spacing_key(label: str) -> str:
    """Return a key that ignores spacing, width and how accents are encoded."""
    narrow = _WIDE.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), label)
    spaced = re.sub(_SPACE, " ", unicodedata.normalize("NFC", narrow))
    return _NEEDLESS_SPACE.sub("", spaced)
