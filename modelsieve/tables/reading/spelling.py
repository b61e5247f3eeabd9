"""How people write numbers, dates, units and missing values.

The patterns are shared by Python's `re`, on single cells, and by polars, on whole columns.
"""

import re
from enum import Enum, auto

PADDING = " \t\r\n\x00\x0b\x0c\x1a\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"
NARROWED = dict(
    zip("０１２３４５６７８９．，＋－−–％（）￥＄", "0123456789.,+---%()¥$", strict=True)
)

DASHES = ["-", "–", "—", "－", "−"]
SHEET_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#NV"]
MISSING_TEXT = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", r"\N", *SHEET_ERRORS]
"""These are missing in a column of any type."""
MISSING_VALUE = sorted(
    {word.lower() for word in MISSING_TEXT}
    | {".", "..", "...", "…", "……", "--", "---", "——", ":", "?", "/", "**", "***", "*****", *DASHES}
    | {"n.a.", "n.a", "n.d.", "k.a.", "none", "nat", "missing", "缺失", "-nan"}
)
"""These, in lower case, are missing among numbers, dates and booleans."""
INFINITE = [sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")]
TRUE, FALSE = ["true", "wahr", "vrai"], ["false", "falsch", "faux"]

CURRENCY = r"(?:US|R|A|C|HK)?\$|[€£¥₹₩]|USD|EUR|GBP|CNY|RMB|CHF|JPY"
MEASURE = (
    r"%|‰|°[CF]?|℃|[kmµμ]?g|[kcmnµμ]?m[²³23]?|m?[lL]|t|lbs?|oz|ft|mi|ha|km/h|m/s|mph|m?s|min|h|"
    r"[kMG]?Wh?|k?Pa|k?Hz|kcal|ppm|pcs|[万亿]?(?:元|美元|人|吨|公里|千克|公斤|米)|岁"
)
UNIT = rf"^[-+(]?({CURRENCY})|({CURRENCY}|{MEASURE})\)?$"
"""A currency before a number, or a unit after it."""
_LETTERS = "(?:[bcdefiprsu]{1,3}|[nzEFPR])"
_SIGNS = r"[*†‡#]+|\+|\((?:[a-zA-Z]{1,2}|[0-9])\)|\[\w{1,2}\]|[¹²³⁴⁵ᵃᵇᶜᵉᵖʳ]+\)?"
FLAG = rf"[ \xa0]?(?:{_SIGNS})|[ \xa0]{_LETTERS}"
"""What statistical offices put after a number, for provisional, estimated or see the footnote."""
FLAGGED = rf"^(?:(.*[0-9%])({FLAG})|(.*[.,][0-9]+)([epr]))$"
FLAGGED_MISSING = rf"^(?::|\.\.) ?{_LETTERS}$|^\[[cuxz]\]$|^\((?:d|s|x|na|l)\)$"
GROUP_SPACE = "[ \xa0\u2009\u202f'’]"
SPACED = rf"^[+-]?[0-9]{{1,3}}(?:{GROUP_SPACE}[0-9]{{3}})+(?:[.,][0-9]*)?$"


def plain_number(mark: str) -> str:
    """Return the pattern of a number with no separator of thousands."""
    return rf"(?:[0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"


def _number(mark: str, grouped: str) -> str:
    return rf"^[+-]?(?:{plain_number(mark)}|(?:{grouped})(?:[{mark}][0-9]*)?)$"


_INDIAN = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
NUMBER = {
    ".": _number(".", r"[1-9][0-9]{0,2}(?:,[0-9]{3})+|" + _INDIAN),
    ",": _number(",", r"[1-9][0-9]{0,2}(?:\.[0-9]{3})+"),
}
"""A number, by its decimal mark."""
EITHER_MARK = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
"""1.234 and 1,234 are a different number under each decimal mark."""
WHOLE = r"^[+-]?[0-9]+$"
CODE = r"^0[0-9]+$"
POWER_CODE = r"^[0-9]+[eE][0-9]+$"
"""1E3 may be a code. A program would have written the number with a point or a sign."""
USUAL = r"^(?:0|-?[1-9][0-9]{0,14}|-?(?:0|[1-9][0-9]*)\.[0-9]*[1-9]|[0-9]{4}-[0-9]{2}-[0-9]{2})$"
CODE_NAME = (
    r"(?i:(?:^|[^a-z])(?:id|no|nr|item|section|zip|fips|geoid|nace|icd|isic|key|iso)(?:$|[^a-z])|"
    r"c[oó]d(?:e|igo)|schlüssel|代码|编码|编号|序号)|[a-z]I[Dd]$"
)
"""The name of a column whose numbers are no amounts."""
TIME_NAME = (
    r"(?i:^(?:\w+[_ ])?(?:year|yr|quarter|qtr|month|week|wave|period|date|time|"
    r"jahr|monat|année|annee|mois|año|ano|mes|年份?|月份?|季度|时间)$)"
)

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}\.?"
_CLOCK = (
    r"(?:(?:T|,? +)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]{1,9}))?)?"
    r" ?(?P<half>[AaPp][Mm])? ?(?P<zone>Z|UTC|[+-][0-9]{2}(?::?[0-9]{2})?)?)?$"
)
DATES = [
    r"^(?P<year>[0-9]{4})[-/.年](?P<month>[0-9]{1,2})[-/.月](?P<day>[0-9]{1,2})日?" + _CLOCK,
    r"^(?P<first>[0-9]{1,2})[-/.](?P<next>[0-9]{1,2})[-/.](?P<year>[0-9]{4})" + _CLOCK,
    r"^(?P<first>[0-9]{1,2})/(?P<next>[0-9]{1,2})/(?P<year>[0-9]{2})" + _CLOCK,
    rf"^(?P<day>[0-9]{{1,2}})\.?[- ]?(?P<name>{_MONTH})[- ]?(?P<year>[0-9]{{4}}|[0-9]{{2}})"
    + _CLOCK,
    rf"^(?P<name>{_MONTH}) (?P<day>[0-9]{{1,2}}),? (?P<year>[0-9]{{4}})" + _CLOCK,
]
DATE = "|".join(re.sub(r"\?P<\w+>", "?:", pattern) for pattern in DATES)
TOTAL = r"(?i)^(?:(?:grand )?totals?|sum|summe|insgesamt|gesamt|合 *计|总 *计|全 *国):?$"


class CellKind(Enum):
    EMPTY = auto()
    MISSING = auto()
    NUMBER = auto()
    DATE = auto()
    WORD = auto()


_NARROW = str.maketrans(NARROWED)
_MISSING = frozenset(MISSING_VALUE + INFINITE)
_DATE, _UNIT, _FLAGGED = re.compile(DATE), re.compile(UNIT), re.compile(FLAGGED)
_BARE = re.compile(r"-?[0-9]+[.,]?[0-9]*")
_DIGITS = re.compile(rf"[-+( ]*[.,]?[0-9](?:[0-9.,]|{GROUP_SPACE})*(?:[eE][+-]?[0-9]+)?[-)]?")


def kind_of(cell: str) -> CellKind:
    """Say what a cell without padding looks like, closely enough to tell a header from data."""
    if not cell:
        return CellKind.EMPTY
    if len(cell) > 400:
        return CellKind.WORD
    if _BARE.fullmatch(cell):
        return CellKind.NUMBER
    if cell.lower() in _MISSING or re.match(FLAGGED_MISSING, cell.lower()):
        return CellKind.MISSING
    if flagged := _FLAGGED.match(cell):
        cell = flagged[1] or flagged[3]
    if _DATE.match(cell):
        return CellKind.DATE
    if _DIGITS.fullmatch(cell) or _DIGITS.fullmatch(_UNIT.sub("", cell.translate(_NARROW))):
        return CellKind.NUMBER
    return CellKind.WORD
