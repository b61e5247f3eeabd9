"""Periods in the names of columns: `gdp_2024`, `2024年`, `2009/10`, `Jan 2024`, `2023 (est.)`."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from modelsieve.tables.periods.scale import YEAR, NoPeriodError, PeriodCell
from modelsieve.tables.periods.text import MONTH_NAMES, text_scale

_MONTH = rf"(?<![A-Za-z])(?i:{'|'.join(MONTH_NAMES)})(?![A-Za-z])"
_PERIOD = (
    rf"{_MONTH}[-_ ]?(?:{YEAR}|\d\d)|\b[QH][1-4][- ]{YEAR}|"
    rf"(?<!\w)\d\d?[/.]\d\d?[/.](?:{YEAR}|\d\d)|(?<!\w)\d\d?[/.]{YEAR}|"
    rf"{YEAR}(?:[-_ ]?[QqHh][1-4]|[-_ ]?[Ww]\d\d?|年第?[一二三四1-4]季度|[-_ ]{_MONTH}|"
    rf"[-–/]{YEAR}|[-–/Mm年]\d\d?(?:月份?|[-/]\d\d)?|0[1-9]|1[0-2])?"
)
_NAME = re.compile(
    rf"(?P<before>.*?\D)??(?P<period>{_PERIOD})(?:年度?| \[YR\d+\])?[)）]?"
    r"(?P<after>[-_ .(（\[*†‡¹²³]\D*|[a-zA-Z]| ?[(\[]\d[)\]]| \d\))?"
)
_MARK = re.compile(
    r"(?i)[\W_]*(?:[abefpr1-9¹²³]|est\w*|prov\w*|prel\w*|proj\w*|rev|revised|forecast|budget|"
    r"actual|plan(?:ned)?|ytd|vorl\w*|预计|预测|估计|初步\w*)?[\W_]*"
)


@dataclass(frozen=True)
class DatedName:
    """A DatedName holds the parts of a name with a period in it.

    `gdp_2024*` has the stub `gdp` and the period 2024, and is `marked` with a footnote.
    """

    stub: str
    period: PeriodCell
    marked: bool = False


def dated_names(names: Sequence[str]) -> dict[str, DatedName]:
    """Return the parts of each name that holds a period.

    Names of one shape are read together, so that `2009/10` is a fiscal year beside `2010/11`, and
    October beside `2009/11`.
    """
    families = defaultdict(list)
    for name in names:
        if len(name) < 300 and (found := _NAME.fullmatch(name)):
            families[shape(found["period"])].append(found)
    dated, endings = {}, {}
    for family in families.values():
        written = list(dict.fromkeys(found["period"] for found in family))
        with suppress(NoPeriodError):
            cells = dict(zip(written, text_scale(written).cells or written, strict=True))
            for found in family:
                stub = (found["before"] or "").rstrip("-_ .(（")
                dated[found.string] = DatedName(stub, cells[found["period"]])
                endings[found.string] = found["after"] or ""

    # An ending is a footnote's mark unless it tells two columns of one period apart.
    claims = Counter(dated[n] for n, end in endings.items() if _MARK.fullmatch(end) or len(end) < 3)
    telling = {endings[name] for name in dated if claims[dated[name]] > 1}
    for name, ending in endings.items():
        if ending and _MARK.fullmatch(ending) and ending not in telling:
            dated[name] = replace(dated[name], marked=True)
        elif ending:
            dated[name] = replace(dated[name], stub=(dated[name].stub + ending).strip("-_ ."))
    return dated


def shape(name: str) -> str:
    """Return a name with `#` for each number and month in it."""
    return re.sub(rf"[\d一二三四]+|{_MONTH}", "#", name)
