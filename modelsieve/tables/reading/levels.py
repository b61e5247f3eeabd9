"""Labels that are one level spelled in several ways."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import cast

import polars as pl

_MOST_LEVELS = 100_000
_SPACE = r"[\s\x1c-\x1f\u200b\u2060\ufeff]+"
_NEEDLESS_SPACE = re.compile(r"(?<![0-9A-Za-zÀ-ԯ]) | (?![0-9A-Za-zÀ-ԯ])")
_WIDE = re.compile(r"[\uff00-\uffef]+")
# Genotypes such as Aa, and generated ids.
_CASE_MATTERS = re.compile(r"(?i)(?:([a-z])/?\1)+|(?=.*\d)[\w-]{8,}")


def _spacing_key(label: str) -> str:
    """Equal for labels that differ only in spacing, in width or in how accents are encoded."""
    narrow = _WIDE.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), label)
    spaced = re.sub(_SPACE, " ", unicodedata.normalize("NFC", narrow))
    return _NEEDLESS_SPACE.sub("", spaced)


def respellings(column: pl.Series) -> tuple[dict[str, str], list[str], list[str]]:
    """The usual spelling of each label that has another; those of them that were a level of
    their own; and the labels that differ from another in case, but are too common for slips."""
    column = column.alias("")
    if cast(int, column.approx_n_unique()) > _MOST_LEVELS:
        return {}, [], []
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
            apart += [chosen] * (not slip and spelling is not spellings[0])
    return usual, sorted(merged), sorted(apart)


def _look_alikes(labels: pl.Series) -> pl.Series:
    """Rules out most labels at once, by a key that joins all that `_letters` does, and more."""
    key = labels.str.replace_all(_SPACE, "").str.normalize("NFKC")
    return labels.filter(key.str.to_lowercase().str.to_uppercase().is_duplicated())


def _letters(label: str) -> str:
    """Equal for labels that differ in case too, or in any space that is not between digits."""
    return re.sub(r"(?<!\d) | (?!\d)", "", _spacing_key(label)).casefold()


def _grouped(labels: Iterable[str], key: Callable[[str], str]) -> list[list[str]]:
    groups = defaultdict(list)
    for label in labels:
        groups[key(label)].append(label)
    return list(groups.values())
